//! Peering beside kube-ovn's gateways, route tables and underlay subnets.

use anyhow::{Result, ensure};
use serde_json::json;

use super::scene::Scene;
use crate::rig::{Trace, eventually, kube_ovn::Gateway, status};

pub async fn a_link_works_beside_gateways_and_route_tables() -> Result<()> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
    scene.patch_subnet("one-data", json!({ "spec": { "routeTable": "own" } })).await?;
    scene.link().await?;
    kube_ovn.settle().await?;
    let service = ovn.routed_guest("service", "firewall", &["10.0.0.2/27"]).await?;
    let staff = ovn.routed_guest("staff", "internal", &["10.0.0.34/27"]).await?;
    let one = ovn.routed_guest("one", "one-apps", &["10.1.0.2/27"]).await?;
    let data = ovn.routed_guest("data", "one-data", &["10.1.0.34/27"]).await?;
    let gateway = ovn.guest("gateway", "firewall", &["10.0.0.9/27"]).await?;
    kube_ovn.add_gateway(Gateway::Egress, "hub", "10.0.0.0/27", "10.0.0.9").await?;
    kube_ovn.add_gateway(Gateway::Nat, "hub", "10.0.0.32/27", "10.0.0.9").await?;

    let paths = [
        (&service, "10.0.0.2", &one, "10.1.0.2"),
        (&staff, "10.0.0.34", &one, "10.1.0.2"),
        (&data, "10.1.0.34", &service, "10.0.0.2"),
    ];
    let mut lost = Vec::new();
    for (from, source, to, destination) in paths {
        let trace = ovn.trace(from, source, destination).await?;
        lost.extend(
            (trace != Trace::Delivered(to.name().into()))
                .then(|| format!("{source} to {destination}: {trace:?}")),
        );
    }
    ensure!(lost.is_empty(), "{lost:#?}");
    for (from, _, to, destination) in paths {
        from.reaches(to, destination).await?;
    }
    // All else is still the gateway's.
    scene
        .append("vpc", "hub", "staticRoutes", &json!({ "cidr": "0.0.0.0/0", "nextHopIP": "10.0.0.20" }))
        .await?;
    scene.append("subnet", "firewall", "allowSubnets", &json!("203.0.113.0/24")).await?;
    kube_ovn.ensure_no_refusals().await?;
    ensure!(ovn.trace(&service, "10.0.0.2", "203.0.113.9").await? == Trace::Delivered(gateway.name().into()));
    ovn.ensure_matches_parse()
}

pub async fn a_subnet_without_a_router_port_is_withheld() -> Result<()> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
    scene.link().await?;
    let subnet = |name: &str, spec: &str| {
        format!(
            "{{apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {{name: {name}}}, spec: {{vpc: hub, {spec}}}}}"
        )
    };
    let is_routed = async |cidr: &str| {
        anyhow::Ok(scene.expect("spoke01", "Established").await?.peers[0].remote_cidrs.contains(&cidr.into()))
    };
    for (spec, reason) in [("vlan: ten", "SubnetNotAttached"), ("excludeIps: [junk]", "InvalidForeignEntry")]
    {
        let unfit = subnet("unfit", &format!("cidrBlock: 10.0.9.0/24, {spec}"));
        scene.cluster.apply(&unfit).await?;
        scene.expect("hub", reason).await?;
        kube_ovn.settle().await?;
        ensure!(
            !is_routed("10.0.9.0/24").await? && !ovn.nbctl(&["lrp-list", "hub"]).await?.contains("hub-unfit"),
            spec
        );
        scene.cluster.delete(&unfit).await?;
        scene.expect("hub", "Established").await?;
    }

    // One that is refused after an edit keeps its port, and so its peers.
    scene.patch_subnet("internal", json!({ "spec": { "excludeIps": ["junk"] } })).await?;
    scene.expect("hub", "InvalidForeignEntry").await?;
    eventually("kube-ovn refuses it", || async {
        ensure!(
            scene
                .cluster
                .kubectl(&["get", "subnet", "internal", "-o=jsonpath={.status}"])
                .await?
                .contains("False")
        );
        Ok(())
    })
    .await?;
    ensure!(
        is_routed("10.0.0.32/27").await? && ovn.nbctl(&["lrp-list", "hub"]).await?.contains("hub-internal")
    );
    let peering = scene.peerings("hub").get("hub").await?;
    ensure!(status::condition(&peering, "Ready")?.message.contains("excludeIps"));
    Ok(())
}
