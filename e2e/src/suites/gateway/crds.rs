//! Clusters that have less of Gateway API than marline can serve, or give it no right to it.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::world::{OPEN, SERVED, SHARED_PORTS, World, http, same, tcp, to};
use crate::{
    rig::{Cluster, audit::Mark, gateway::CORE, repo, stays},
    suites::listeners::world as native,
    tools::Tool,
};

const NATIVE: (&str, &str) = ("http://set.shop.test", "shop");
const ROUTED: (&str, &str) = ("http://gateway.shop.test", "shop");

/// One process meets each stage in turn, but for a restart among the few CRDs.
pub async fn may_be_absent_partial_or_older() -> Result<()> {
    let (mut world, _envoy) = World::start(OPEN).await?;
    serve_a_set(&world).await?;

    world.cluster.install_gateway_crds(Tool::PreviousGatewayApi, |it| CORE.contains(&it)).await?;
    declare(&world).await?;
    world.is("HTTPRoute shop/site", SERVED).await?;
    world.answers(&[NATIVE, ROUTED]).await?;
    world.operator.restart().await?;
    // With no ReferenceGrant to be had, nothing is granted.
    world.tenant("bank", &[]).await?;
    world.route("shop/site", "name: site", "", &[to("bank, namespace: bank")]).await?;
    world.is("HTTPRoute shop/site", &["ResolvedRefs=False RefNotPermitted"]).await?;
    world.answers(&[NATIVE, (ROUTED.0, "500")]).await?;

    world.cluster.install_gateway_crds(Tool::PreviousGatewayApi, |it| !CORE.contains(&it)).await?;
    let grant = "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}], to: [{group: '', kind: Service}]";
    world.put("ReferenceGrant bank/lend", grant).await?;
    world.tcp_route("shop/db", "name: site", "shop").await?;
    for route in ["TCPRoute shop/db", "HTTPRoute shop/site"] {
        world.is(route, SERVED).await?;
    }
    world.is("GatewayClass shared", &["Accepted=True"]).await?;
    let all = [NATIVE, (ROUTED.0, "bank"), ("tcp://fleet:5000", "shop")];
    world.answers(&all).await?;

    world.cluster.install_gateway_api().await?;
    stays("the upgrade of the CRDs goes unnoticed", Duration::from_secs(3), || world.answers_now(&all))
        .await?;
    world.route("shop/site", "name: site", "", &[format!("retry: {{attempts: 2}}, {}", to("shop"))]).await?;
    world.is("HTTPRoute shop/site", SERVED).await?;
    world.answers(&[ROUTED]).await
}

pub async fn are_left_alone_without_the_role() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.install_gateway_crds(Tool::GatewayApi, |it| CORE.contains(&it)).await?;
    cluster.operator_kubeconfig().await?;
    cluster.kubectl(&["delete", "clusterrole,clusterrolebinding", "marline-gateway"]).await?;
    cluster.allow_denials();
    let world = World::on(cluster, &[]).await?;
    let _envoy = world.open(SHARED_PORTS, OPEN).await?;
    world.namespace("shop", "").await?;
    declare(&world).await?;
    world.gateway("shop/own", "own", &[http("web", "own.shop.test")]).await?;
    serve_a_set(&world).await?;
    stays("the Gateways are not served", Duration::from_secs(2), || async {
        world.operator.get("/readyz").await?;
        world.answers_now(&[NATIVE, (ROUTED.0, "404")]).await
    })
    .await?;
    let mut writes = world.cluster.operator_writes_since(Mark::default()).await?;
    writes.retain(|it| ["gateway.networking.k8s.io", "apps"].contains(&&*it.object.api_group));
    ensure!(writes.is_empty(), "{writes:?}");
    same(&world.fleet.ports().await?.len(), &2)?;

    world.cluster.apply_path(&repo("config/rbac/gateway.yaml")).await?;
    world.answers(&[ROUTED, NATIVE]).await
}

async fn serve_a_set(world: &World) -> Result<()> {
    world.tenant("shop", &[]).await?;
    world.serve("shop/site", &[native::http("web", "set.shop.test", "shop")]).await?;
    world.answers(&[NATIVE]).await
}

async fn declare(world: &World) -> Result<()> {
    world.add_classes().await?;
    world.gateway("shop/site", "shared", &[http("web", "gateway.shop.test"), tcp("db", 5000)]).await?;
    world.route("shop/site", "name: site", "", &[to("shop")]).await
}
