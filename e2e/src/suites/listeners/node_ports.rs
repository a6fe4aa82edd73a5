//! Tenants whose ports share the fleet's Service.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;

use super::world::{OPEN, SHARED_PORTS, World, stream};
use crate::rig::{self, Cluster};

pub async fn a_spent_range_holds_up_only_the_ports_that_need_it() -> Result<()> {
    let cluster = Cluster::builder().api_server_arg("--service-node-port-range=30000-30004");
    let world = World::on(cluster.start().await?, &[]).await?;
    let class = "loadBalancerClass: marline.dev/public";
    let _envoy = world.open(&format!("type: NodePort, {SHARED_PORTS}"), &format!("{OPEN}, {class}")).await?;
    for tenant in ["a", "b"] {
        world.tenant(tenant, &[]).await?;
    }
    world.apply_service("b", "hog", "type: NodePort, ports: [{port: 80}]").await?;
    let first = stream("first", "TCP", 5000, "b");
    world.serve("b/site", &[&first]).await?;

    // One is left. A Service that needs two gets neither, and does not keep it from the set that comes later.
    let two = "ports: [{name: a, port: 5001}, {name: b, port: 5002}], allocateLoadBalancerNodePorts: false";
    world.apply_service("a", "pair", &format!("type: LoadBalancer, {class}, {two}")).await?;
    let services = world.cluster.namespaced::<Service>("a");
    rig::wait_condition(&services, "pair", "LoadBalancerPortsError", "PortUnavailable", |it| {
        it.reason == "PortUnavailable"
    })
    .await?;
    let second = stream("second", "TCP", 5003, "b");
    world.serve("b/site", &[&first, &second]).await?;

    world.set("a/site", &[stream("late", "TCP", 5004, "a")]).await?;
    world.listener_is("a/site", "late", "Accepted=False PortUnavailable").await?;
    // UDP shares the nodePort of its number's TCP.
    world.serve("b/site", &[first, second, stream("twin", "UDP", 5003, "b")]).await?;
    world.added_ports_are(&["tcp-5000", "tcp-5003", "udp-5003"]).await?;
    world.fleet_is("Programmed").await?;

    world.delete("Service", "b/hog").await?;
    world.set_is("a/site", "Programmed").await?;
    world.answers(&[("tcp://fleet:5004", "a"), ("udp://fleet:5003", "b")]).await
}

pub async fn a_tenants_own_edits_are_no_fight() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &[]).await?;
    let mark = world.cluster.audit_mark().await?;
    for port in [5000, 5001, 5002, 5003, 5004, 5000, 5001, 5000, 5001, 5000] {
        world.serve("shop/site", &[stream("raw", "TCP", port, "shop")]).await?;
        world.added_ports_are(&[&format!("tcp-{port}")]).await?;
    }
    let writes = format!(
        "{:?}",
        world
            .cluster
            .operator_writes_since(mark)
            .await?
            .iter()
            .map(rig::audit::Entry::written_object)
            .collect::<Vec<_>>()
    );
    ensure!(writes.contains("Programmed") && !writes.contains("FieldContested"), "{writes}");
    Ok(())
}
