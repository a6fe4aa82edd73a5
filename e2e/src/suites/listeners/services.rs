//! LoadBalancer Services of a fleet's class, and Kubernetes' mixed-protocol status.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{core::v1::Service, events::v1::Event};
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::world::{EDGE, NOTHING, OPEN, SHARED_PORTS, World, brief, manifest, same, stream};
use crate::{
    rig::{self, eventually},
    traffic::{self, Backend},
};

const CLASS: &str = "loadBalancerClass: marline.dev/public";
const ADDRESS: &str = "198.51.100.7";

pub async fn are_served_whole_or_explained() -> Result<()> {
    let world = World::without_fleet(&[]).await?;
    let mark = world.cluster.audit_mark().await?;
    let _envoy =
        world.open(&format!("type: LoadBalancer, {SHARED_PORTS}"), &format!("{OPEN}, {CLASS}")).await?;
    world
        .cloud_reports(json!({"loadBalancer": {"ingress": [{"ip": ADDRESS}, {"hostname": "lb.example"}]}}))
        .await?;
    let backend = world.tenant("shop", &[]).await?;
    world.cluster.apply_object(&Backend::slice("shop", "dns", &[&backend])).await?;
    world.apply_service("shop", "classless", "type: LoadBalancer, ports: [{port: 5900}]").await?;
    world
        .apply_service(
            "shop",
            "foreign",
            "type: LoadBalancer, loadBalancerClass: example.com/other, ports: [{port: 5901}]",
        )
        .await?;

    // The fleet's own ports are all TCP, so that is all its load balancer is known to carry.
    let both = [port("tcp", 53, "TCP"), port("udp", 53, "UDP")];
    apply(&world, "dns", "", &both).await?;
    is_refused(&world, "dns", "LoadBalancerMixedProtocolNotSupported", "53/UDP").await?;
    world.added_ports_are(&[]).await?;
    ensure!(traffic::connect(([127, 0, 0, 1], 64565).into()).await.is_err(), "Envoy opened the TCP half");

    world.apply_fleet(&format!("{OPEN}, {CLASS}, protocols: [TCP, UDP]")).await?;
    let ports = json!([{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]);
    let served = json!([{"ip": ADDRESS, "ipMode": "Proxy", "ports": ports}, {"hostname": "lb.example", "ports": ports}]);
    same(&ingress_when(&world, "dns", "LoadBalancerPortsError=False Accepted").await?, &served)?;
    let working = [("tcp://fleet:53", "shop"), ("udp://fleet:53", "shop")];
    world.answers(&working).await?;

    nothing_of_a_bad_service_is_opened(&world).await?;

    // A bad port on a Service that is served costs only that port.
    let with_bad = [&both[..], &[port("sctp", 5200, "SCTP"), port("high", 6000, "TCP")]].concat();
    apply(&world, "dns", "", &with_bad).await?;
    let ingress = ingress_when(&world, "dns", "LoadBalancerPortsError=True UnsupportedProtocol").await?;
    let errors = [0, 1, 2, 3].map(|at| ingress[0]["ports"][at]["error"].as_str());
    same(&errors, &[None, None, Some("marline.dev/UnsupportedProtocol"), Some("marline.dev/NotAllowed")])?;
    same(&ingress[0]["ip"], &json!(ADDRESS))?;
    has_warning(&world, "dns", "UnsupportedProtocol").await?;
    world.answers_now(&working).await?;

    for setting in
        ["loadBalancerSourceRanges: [192.0.2.0/24]", "loadBalancerIP: 192.0.2.1", "sessionAffinity: ClientIP"]
    {
        apply(&world, "dns", &format!("{setting},"), &both).await?;
        is_refused(&world, "dns", "UnsupportedSetting", setting.split(':').next().unwrap_or_default())
            .await?;
        world.answers(&[("tcp://fleet:53", NOTHING)]).await?;
    }
    apply(&world, "dns", "", &both).await?;
    same(&ingress_when(&world, "dns", "LoadBalancerPortsError=False Accepted").await?, &served)?;

    cloud_errors_reach_their_listeners(&world).await?;

    world.apply_service("shop", "dns", "type: ClusterIP, ports: [{port: 53}]").await?;
    eventually("a Service that leaves keeps nothing of ours", || async {
        let status = world.cluster.namespaced::<Service>("shop").get("dns").await?.status;
        same(&json!(status), &json!({"loadBalancer": {}}))
    })
    .await?;
    world.answers(&[("udp://fleet:53", NOTHING)]).await?;
    let writes = world.cluster.operator_writes_since(mark).await?;
    let is_others = |name: &str| ["classless", "foreign", "shop"].contains(&name);
    ensure!(
        !writes.iter().any(|write| is_others(&write.object.name)),
        "another class's Service was written to"
    );
    Ok(())
}

async fn nothing_of_a_bad_service_is_opened(world: &World) -> Result<()> {
    let _squatter = TcpListener::bind("0.0.0.0:5999").await?;
    for (name, good, bad, reason, named) in [
        ("sctp", 5101, port("bad", 5200, "SCTP"), "UnsupportedProtocol", "5200/SCTP"),
        ("taken", 5102, port("bad", 53, "UDP"), "PortUnavailable", "53/UDP"),
        ("shared", 5103, port("bad", 443, "TCP"), "PortUnavailable", "443/TCP"),
        ("ungranted", 5104, port("bad", 6000, "TCP"), "NotAllowed", "6000/TCP"),
        ("unbindable", 5105, port("bad", 5999, "TCP"), "PortUnavailable", "5999/TCP"),
    ] {
        apply(world, name, "", &[port("good", good, "TCP"), bad]).await?;
        is_refused(world, name, reason, named).await?;
        world.added_ports_are(&["tcp-53", "udp-53"]).await?;
    }
    for waiting in ["shop/taken", "shop/unbindable"] {
        world.delete("Service", waiting).await?;
    }
    world
        .apply_service(
            "shop",
            "lost",
            "type: LoadBalancer, loadBalancerClass: marline.dev/typo, ports: [{port: 5106}]",
        )
        .await?;
    is_refused(world, "lost", "FleetNotFound", "5106/TCP").await?;

    // An unopened Service holds nothing, and a served one holds against a ListenerSet too.
    world.set("shop/set", &[stream("free", "TCP", 5101, "shop"), stream("held", "TCP", 53, "shop")]).await?;
    world.listener_is("shop/set", "held", "Conflicted=True ProtocolConflict").await?;
    world.answers(&[("tcp://fleet:5101", "shop")]).await?;
    world.delete("ListenerSet", "shop/set").await
}

async fn cloud_errors_reach_their_listeners(world: &World) -> Result<()> {
    world
        .serve("shop/set", &[stream("hit", "UDP", 5300, "shop"), stream("spared", "TCP", 5300, "shop")])
        .await?;
    let report = |ports: Value| {
        world.cloud_reports(json!({"loadBalancer": {"ingress": [{"ip": ADDRESS, "ports": ports}]}}))
    };
    report(json!([{"port": 5300, "protocol": "UDP", "error": "cloud.example/QuotaExceeded"}, {"port": 5300, "protocol": "TCP"}])).await?;
    let hit = world.listener_is("shop/set", "hit", "Accepted=False PortUnavailable").await?;
    ensure!(
        hit.conditions.iter().any(|each| each.message.contains("cloud.example/QuotaExceeded")),
        "{hit:?}"
    );
    world.listener_is("shop/set", "spared", "Programmed=True Programmed").await?;
    world.fleet_is("PortUnavailable").await?;
    report(json!([])).await?;
    world.set_is("shop/set", "Programmed").await?;
    let services = world.cluster.namespaced::<Service>(EDGE);
    rig::wait_condition(&services, "envoy", "marline.dev/Programmed", "True", |it| it.status == "True")
        .await
        .map(drop)
}

pub async fn a_fight_over_a_status_is_reported() -> Result<()> {
    let (world, _envoy) = World::start(&format!("{OPEN}, {CLASS}")).await?;
    world.namespace("shop", "").await?;
    apply(&world, "game", "", &[port("tcp", 5100, "TCP")]).await?;
    let services = world.cluster.namespaced::<Service>("shop");
    let rival = PatchParams { field_manager: Some("other-provider".into()), ..PatchParams::default() };
    let theirs =
        Patch::Merge(json!({"status": {"conditions": null, "loadBalancer": {"ingress": [{"ip": ADDRESS}]}}}));
    let warnings = ListParams::default().fields("regarding.name=game,reason=FieldContested");
    let warning = eventually("the fight is reported", || async {
        if services.get("game").await?.status.is_some_and(|status| status.conditions.is_some()) {
            services.patch_status("game", &rival, &theirs).await?;
        }
        world.cluster.namespaced::<Event>("shop").list(&warnings).await?.items.pop().context("it is not")
    })
    .await?;
    ensure!(warning.note.as_ref().is_some_and(|note| note.contains("other-provider")), "{warning:?}");
    rig::stays("the operator holds back", Duration::from_secs(2), || async {
        same(&services.get("game").await?.status.and_then(|status| status.conditions), &None)
    })
    .await
}

fn port(name: &str, number: u16, protocol: &str) -> String {
    format!("{{name: {name}, port: {number}, protocol: {protocol}}}")
}

async fn apply(world: &World, name: &str, fields: &str, ports: &[String]) -> Result<()> {
    let spec = format!("type: LoadBalancer, {CLASS}, {fields} ports: [{}]", ports.join(", "));
    world.cluster.apply(&manifest("Service", "shop", name, &spec)).await
}

/// A Service's ingress, once it has a condition.
async fn ingress_when(world: &World, name: &str, expected: &str) -> Result<Value> {
    let services = world.cluster.namespaced::<Service>("shop");
    let service =
        rig::wait_condition(&services, name, "LoadBalancerPortsError", expected, |it| brief(it) == expected)
            .await?;
    Ok(json!(service.status.and_then(|status| status.load_balancer?.ingress)))
}

async fn is_refused(world: &World, name: &str, reason: &str, named: &str) -> Result<()> {
    let services = world.cluster.namespaced::<Service>("shop");
    let explains = |it: &marline_api::Condition| {
        it.status == "True" && it.reason == reason && it.message.contains(named)
    };
    let service = rig::wait_condition(
        &services,
        name,
        "LoadBalancerPortsError",
        &format!("{reason} for {named}"),
        explains,
    )
    .await?;
    same(&service.status.and_then(|status| status.load_balancer?.ingress), &None)?;
    has_warning(world, name, reason).await
}

async fn has_warning(world: &World, name: &str, reason: &str) -> Result<()> {
    eventually(&format!("{name} has a Warning {reason}"), || async {
        let about =
            ListParams::default().fields(&format!("regarding.name={name},reason={reason},type=Warning"));
        world.cluster.namespaced::<Event>("shop").list(&about).await?.items.pop().context("it has none")
    })
    .await
    .map(drop)
}
