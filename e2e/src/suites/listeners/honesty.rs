//! What the statuses say when everything was accepted, and yet clients are not served.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Service;
use rcgen::CertificateParams;
use serde_json::json;

use super::world::{NOTHING, OPEN, SHARED_PORTS, World, https, same};
use crate::{
    rig::{self, eventually, stays},
    traffic::{Backend, Leaf},
};

const READY: &str = "Ready=True Programmed";
const CLASS: &str = "loadBalancerClass: marline.dev/public";

async fn service_is(world: &World, type_: &str, reason: &str) -> Result<Service> {
    rig::wait_condition(&world.cluster.namespaced("shop"), "game", type_, reason, |it| it.reason == reason)
        .await
}

async fn add_service(world: &World) -> Result<()> {
    world
        .apply_service(
            "shop",
            "game",
            &format!("type: LoadBalancer, {CLASS}, ports: [{{name: tcp, port: 5100}}]"),
        )
        .await
}

fn address(service: Service) -> Option<String> {
    service.status?.load_balancer?.ingress?.pop()?.ip
}

pub async fn what_may_not_work_is_said() -> Result<()> {
    let world = World::without_fleet(&[]).await?;
    let _envoy =
        world.open(&format!("type: LoadBalancer, {SHARED_PORTS}"), &format!("{OPEN}, {CLASS}")).await?;
    let backend = world.tenant("shop", &["www.shop.test"]).await?;
    world.serve("shop/site", &[https("web", "www.shop.test", "shop")]).await?;
    add_service(&world).await?;
    let warns = async |condition: &str| {
        let set = world.conditions_are("shop/site", &[READY, condition]).await?;
        let labels = [("name", "site"), ("reason", condition.rsplit(' ').next().unwrap_or_default())];
        eventually("the metric says so", || async {
            same(&world.operator.metric("marline_resource_warning", &labels).await?, &1.0)
        })
        .await?;
        anyhow::Ok(set)
    };

    same(&warns("AddressAssigned=False AddressPending").await?.status.context("no status")?.address, &None)?;
    same(&world.fleet_is("Programmed").await?.status.context("no status")?.address, &None)?;
    same(&address(service_is(&world, "marline.dev/AddressAssigned", "AddressPending").await?), &None)?;
    service_is(&world, "marline.dev/EndpointsReady", "NoReadyEndpoints").await?;
    world.cloud_reports(json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})).await?;
    same(
        &world.conditions_are("shop/site", &[READY]).await?.status.context("no status")?.address.as_deref(),
        &Some("192.0.2.1"),
    )?;

    let mut slice = Backend::slice("shop", "shop", &[&backend]);
    slice["endpoints"][0]["conditions"] = json!({"ready": false, "serving": false, "terminating": true});
    world.cluster.apply_object(&slice).await?;
    warns("EndpointsReady=False NoReadyEndpoints").await?;
    world.answers(&[("https://www.shop.test", "503")]).await?;
    slice["endpoints"][0]["conditions"]["serving"] = json!(true);
    world.cluster.apply_object(&slice).await?;
    world.answers(&[("https://www.shop.test", "shop")]).await?;

    world.certificate("shop", "tls", &["other.test"]).await?;
    warns("CertificateValid=False CertificateNameMismatch").await?;

    // Nothing changes when it expires but the time.
    let mut params = CertificateParams::new(["www.shop.test".to_owned()])?;
    params.not_after = (SystemTime::now() + Duration::from_secs(8)).into();
    world.cluster.apply_object(&world.ca.sign(&params)?.secret("shop", "tls")).await?;
    warns("CertificateValid=False CertificateExpired").await?;
    let expiry =
        world.operator.metric("marline_certificate_expiry_timestamp_seconds", &[("name", "tls")]).await?;
    same(&expiry.to_string(), &params.not_after.unix_timestamp().to_string())?;
    let refusal =
        world.tls(443, "www.shop.test").await.err().context("a client took an expired certificate")?;
    ensure!(format!("{refusal:#}").contains("expired"), "it is no longer served: {refusal:#}");
    Ok(())
}

pub async fn a_fleet_without_envoys_is_not_ready() -> Result<()> {
    let (mut world, mut envoy) = World::start(&format!("{OPEN}, {CLASS}")).await?;
    world.tenant("shop", &["www.shop.test"]).await?;
    world.serve("shop/site", &[https("web", "www.shop.test", "shop")]).await?;
    add_service(&world).await?;
    let published =
        address(service_is(&world, "marline.dev/Served", "Programmed").await?).context("no address")?;

    envoy.process().kill();
    world.conditions_are("shop/site", &["Ready=False NoEnvoys"]).await?;
    same(&address(service_is(&world, "marline.dev/Served", "NoEnvoys").await?), &Some(published))?;
    same(&world.fleet_is("Pending").await?.status.context("no status")?.connected_envoys, &Some(0))?;

    let mark = world.cluster.audit_mark().await?;
    world.operator.restart().await?;
    stays("a new leader knows no better", Duration::from_secs(4), || async {
        same(&world.cluster.operator_writes_since(mark).await?.len(), &0)
    })
    .await?;

    envoy.restart().await?;
    world.conditions_are("shop/site", &[READY]).await?;
    service_is(&world, "marline.dev/Served", "Programmed").await.map(drop)
}

pub async fn the_last_good_certificate_outlives_the_leader() -> Result<()> {
    let (mut world, mut envoy) = World::start(OPEN).await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    world.tenant("other", &["*.other.test"]).await?;
    let cas = |pem: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "other", "name": "cas"}, "data": {"ca.crt": pem}});
    world.cluster.apply_object(&cas(&world.ca.pem())).await?;
    let staff = https("staff", "staff.other.test", "other")
        .replace("secretName: tls", "secretName: tls, clientCAConfigMapName: cas");
    world.serve("shop/site", &[https("web", "www.shop.test", "shop")]).await?;
    world.serve("other/staff", &[staff]).await?;
    let served = [("https://www.shop.test", "shop"), ("https://staff.other.test", NOTHING)];
    world.answers(&served).await?;

    let broken = Leaf { key: String::new(), ..world.ca.issue(&["*.shop.test"])? };
    world.cluster.apply_object(&broken.secret("shop", "tls")).await?;
    world.cluster.apply_object(&cas("cut short")).await?;
    world.set_is("shop/site", "InvalidCertificateRef").await?;
    world.operator.restart().await?;
    // This sends the port's listener again, and has outlasted the old one's drain by the end.
    world.serve("other/site", &[https("web", "www.other.test", "other")]).await?;
    stays("the running Envoy keeps it", Duration::from_secs(4), || world.answers_now(&served)).await?;
    let status = world.listener_is("shop/site", "web", "Programmed=True Programmed").await?;
    ensure!(
        status
            .conditions
            .iter()
            .any(|it| it.message.contains("keep its last good version, but new Envoys will lack it")),
        "{status:?}"
    );

    envoy.restart().await?;
    world.listener_is("shop/site", "web", "Programmed=False Invalid").await?;
    world.answers(&[("https://www.other.test", "other")]).await?;
    same(&envoy.stat("sds.shop/tls.init_fetch_timeout").await?, &0)?;
    world.answers_now(&[("https://www.shop.test", NOTHING), ("https://staff.other.test", NOTHING)]).await?;

    world.certificate("shop", "tls", &["*.shop.test"]).await?;
    world.set_is("shop/site", "Programmed").await?;
    world.answers(&served).await?;
    world.delete("Secret", "shop/tls").await?;
    world.answers(&[("https://www.shop.test", NOTHING)]).await
}
