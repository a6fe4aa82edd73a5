//! A fleet's Service and status.

use std::{collections::BTreeMap, net::Ipv6Addr, time::Duration};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::world::{EDGE, NOTHING, OPEN, SHARED_PORTS, World, http, manifest, same, stream};
use crate::{
    rig::{self, eventually, stays},
    traffic::{self, Backend},
};

pub async fn ports_are_added_repaired_and_removed() -> Result<()> {
    let mut world = World::without_fleet(&[]).await?;
    let _envoy = world.open(&format!("type: NodePort, {SHARED_PORTS}"), OPEN).await?;
    world.tenant("shop", &[]).await?;
    let [tcp, udp, other] = [
        stream("tcp", "TCP", 53, "shop"),
        stream("udp", "UDP", 53, "shop"),
        stream("other", "TCP", 5000, "shop"),
    ];
    world.serve("shop/site", &[&tcp, &udp]).await?;
    let first = node_ports(&world).await?;
    same(&first["marline-tcp-53"], &first["marline-udp-53"])?;
    let status = world.listener_is("shop/site", "udp", "Programmed=True Programmed").await?;
    same(&status.external_port.map(i32::from), &first["marline-udp-53"])?;

    world.serve("shop/site", &[&udp, &other]).await?;
    world.added_ports_are(&["tcp-5000", "udp-53"]).await?;
    let second = node_ports(&world).await?;
    for survivor in ["http", "https", "marline-udp-53"] {
        same(&second[survivor], &first[survivor])?;
    }

    // The owner takes one of marline's ports as their own; it must then outlive the listener.
    let mut ports = world.fleet.ports().await?;
    ports.iter_mut().filter(|port| port.port == 5000).for_each(|port| port.name = Some("adopted".into()));
    patch(&world, json!({"spec": {"ports": ports}})).await?;
    world.serve("shop/site", &[&udp, &tcp]).await?;
    world.added_ports_are(&["tcp-53", "udp-53"]).await?;
    ensure!(node_ports(&world).await?.contains_key("adopted"), "the owner's port was removed");

    // A restore loses managedFields, and the set goes while nobody is watching.
    world.operator.stop().await?;
    patch(&world, json!({"metadata": {"managedFields": [{}]}})).await?;
    world.set("shop/site", &[&udp]).await?;
    world.operator.restart().await?;
    world.added_ports_are(&["udp-53"]).await?;
    world.answers(&[("udp://fleet:53", "shop")]).await?;

    let paused =
        |value: Value| patch(&world, json!({"metadata": {"annotations": {"marline.dev/paused": value}}}));
    paused(json!("true")).await?;
    world.set("shop/site", &[&udp, &tcp]).await?;
    world.listener_is("shop/site", "tcp", "Programmed=False Paused").await?;
    world.added_ports_are(&["udp-53"]).await?;
    paused(Value::Null).await?;
    world.set_is("shop/site", "Programmed").await?;

    world.apply_fleet(&format!("{OPEN}, addPorts: false")).await?;
    world.set("shop/site", &[&tcp, &udp, &other]).await?;
    world.listener_is("shop/site", "udp", "Accepted=False PortUnavailable").await?;
    world.added_ports_are(&[]).await?;
    world.answers(&[("tcp://fleet:5000", "shop")]).await?;

    world.apply_fleet(OPEN).await?;
    world.set_is("shop/site", "Programmed").await?;
    drift_is_repaired_until_it_is_a_fight(&world).await
}

async fn drift_is_repaired_until_it_is_a_fight(world: &World) -> Result<()> {
    let mut owners = world.fleet.ports().await?;
    owners.retain(|port| port.port != 53);
    for _ in 0..3 {
        patch(world, json!({"spec": {"ports": owners}})).await?;
        world.added_ports_are(&["tcp-53", "udp-53"]).await?;
    }
    world.answers(&[("udp://fleet:53", "shop")]).await?;
    patch(world, json!({"spec": {"ports": owners}})).await?;
    let status = world.listener_is("shop/site", "udp", "Programmed=False FieldContested").await?;
    ensure!(
        status.conditions.iter().any(|each| each.message.contains("spec.ports on Service edge/envoy")),
        "{status:?}"
    );
    world.listener_is("shop/site", "other", "Programmed=True Programmed").await?;
    world.fleet_is("FieldContested").await.map(drop)
}

pub async fn says_what_it_lacks_and_leaves_cleanly() -> Result<()> {
    let world = World::without_fleet(&[]).await?;
    world.tenant("shop", &[]).await?;
    world.certificate(EDGE, "envoy-xds", &["in-the-way"]).await?;
    world.apply_fleet(OPEN).await?;
    world.fleet_is("FieldContested").await?;
    world.delete("Secret", "edge/envoy-xds").await?;
    world.fleet_is("ServiceNotFound").await?;
    world
        .set("shop/site", &[http("web", "www.shop.test", "shop"), stream("raw", "TCP", 5000, "shop")])
        .await?;
    world.set_is("shop/site", "FleetNotFound").await?;

    world.apply_service(EDGE, "envoy", &format!("clusterIP: None, {SHARED_PORTS}")).await?;
    world.fleet_is("UnsupportedService").await?;
    world.delete("Service", "edge/envoy").await?;
    world.apply_service(EDGE, "envoy", "ports: [{name: https, port: 443, targetPort: 10443}]").await?;
    world.fleet_is("SharedPortMissing").await?;
    service_condition_is(&world, "SharedPortMissing").await?;
    world.listener_is("shop/site", "web", "Accepted=False PortUnavailable").await?;

    let named = SHARED_PORTS.replace("10080", "web");
    world.apply_service(EDGE, "envoy", &format!("externalIPs: [192.0.2.9], {named}")).await?;
    let status = world.fleet_is("Pending").await?.status.context("no status")?;
    same(&(status.address.as_deref(), status.connected_envoys), &(Some("192.0.2.9"), Some(0)))?;
    world.listener_is("shop/site", "raw", "Programmed=False Pending").await?;

    // The named targetPort gets its number from the Envoy pod's endpoint, ready or not.
    let envoy = world.fleet.start_envoy(world.operator.xds_address()).await?;
    world.listener_is("shop/site", "raw", "Programmed=True Programmed").await?;
    world.listener_is("shop/site", "web", "Programmed=False Pending").await?;
    let mut slice = Backend::slice(EDGE, "envoy", &[]);
    slice["ports"] = json!([{"name": "http", "port": 10081}]);
    slice["endpoints"] = json!([{"addresses": ["10.244.9.9"], "conditions": {"ready": false}}]);
    world.cluster.apply_object(&slice).await?;
    world.set_is("shop/site", "Programmed").await?;
    eventually("the named port serves", || async {
        let mut connection = traffic::connect(([127, 0, 0, 1], 10081).into()).await?.http().await?;
        same(&connection.get("www.shop.test", "/").await?.summary(), "shop")
    })
    .await?;
    same(&world.fleet_is("Programmed").await?.status.context("no status")?.connected_envoys, &Some(1))?;
    service_condition_is(&world, "Programmed").await?;

    world.cluster.apply(&manifest("EnvoyFleet", EDGE, "second", "serviceName: envoy")).await?;
    rig::wait_reason(
        &world.cluster.namespaced::<marline_api::listeners::EnvoyFleet>(EDGE),
        "second",
        "DuplicateFleet",
    )
    .await?;
    world.delete("EnvoyFleet", "edge/second").await?;

    world.cluster.kubectl(&["delete", "crd", "listenersets.marline.dev"]).await?;
    stays("deleting the CRD tears nothing down", Duration::from_secs(2), || {
        world.answers_now(&[("tcp://fleet:5000", "shop")])
    })
    .await?;
    world.fleet_is("DependencyMissing").await?;
    world.cluster.install_crds().await?;
    world.serve("shop/site", &[stream("raw", "TCP", 5001, "shop")]).await?;

    world.delete("EnvoyFleet", "edge/envoy").await?;
    world.set_is("shop/site", "FleetNotFound").await?;
    world.added_ports_are(&[]).await?;
    world.answers(&[("tcp://fleet:5001", NOTHING)]).await?;
    eventually("nothing of the fleet is left", || async {
        let service = world.cluster.namespaced::<Service>(EDGE).get("envoy").await?;
        same(&service.status.and_then(|status| status.conditions), &None)?;
        same(
            &world.cluster.namespaced::<Secret>(EDGE).list_metadata(&<_>::default()).await?.items.len(),
            &0,
        )?;
        // The one that is left is the bootstrap's own.
        same(&envoy.stat("listener_manager.total_listeners_active").await?, &1)
    })
    .await
}

pub async fn serves_both_families_on_a_dual_stack_service() -> Result<()> {
    let cluster =
        rig::Cluster::builder().api_server_arg("--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112");
    let world = World::on(cluster.start().await?, &[]).await?;
    let _envoy = world.open(&format!("ipFamilyPolicy: RequireDualStack, {SHARED_PORTS}"), OPEN).await?;
    world.namespace("shop", "").await?;
    let backend = Backend::start_at("six", "fd00:244::1".parse()?).await?;
    world.cluster.apply_object(&Backend::service("shop", "six")).await?;
    world.cluster.apply_object(&Backend::slice("shop", "six", &[&backend])).await?;
    world.serve("shop/site", &[stream("tcp", "TCP", 5000, "six"), stream("udp", "UDP", 5000, "six")]).await?;
    world.answers(&[("tcp://fleet:5000", "six"), ("udp://fleet:5000", "six")]).await?;
    let over_v6 = (Ipv6Addr::LOCALHOST, 5000).into();
    same(&traffic::connect(over_v6).await?.say("hello").await?, "six hello")?;
    same(&traffic::datagram(over_v6, "hello").await?, "six hello")
}

async fn node_ports(world: &World) -> Result<BTreeMap<String, Option<i32>>> {
    Ok(world
        .fleet
        .ports()
        .await?
        .into_iter()
        .map(|port| (port.name.unwrap_or_default(), port.node_port))
        .collect())
}

async fn patch(world: &World, patch: Value) -> Result<()> {
    let params = PatchParams { field_manager: Some("the-owner".into()), ..PatchParams::default() };
    world.cluster.namespaced::<Service>(EDGE).patch("envoy", &params, &Patch::Merge(patch)).await?;
    Ok(())
}

async fn service_condition_is(world: &World, reason: &str) -> Result<()> {
    let services = world.cluster.namespaced::<Service>(EDGE);
    rig::wait_condition(&services, "envoy", "marline.dev/Programmed", reason, |it| it.reason == reason)
        .await
        .map(drop)
}
