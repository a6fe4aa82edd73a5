//! Gateways that share a fleet with ListenerSets and Services.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use serde_json::json;

use super::world::{EDGE, OPEN, SERVED, SHARED_PORTS, World, http, same, tcp, to};
use crate::{
    rig::{eventually, stays, wait_condition},
    suites::listeners::world as native,
    traffic::Backend,
};

const CLASS: &str = "loadBalancerClass: marline.dev/public";
const ADDRESS: &str = "198.51.100.7";
const HELD: &[(&str, &str)] = &[
    ("http://gateway.shop.test", "shop"),
    ("http://set.shop.test", "shop"),
    ("tcp://fleet:5000", "shop"),
    ("tcp://fleet:5001", "shop"),
];

pub async fn the_holder_keeps_a_name_whichever_api_asked() -> Result<()> {
    let mut world = World::with_gateway_api().await?;
    let _envoy =
        world.open(&format!("type: LoadBalancer, {SHARED_PORTS}"), &format!("{OPEN}, {CLASS}")).await?;
    world.cloud_reports(json!({"loadBalancer": {"ingress": [{"ip": ADDRESS}]}})).await?;

    // The rivals are older and first by name, so only holding can keep them out.
    let rival = world.tenant("rival", &[]).await?;
    world.gateway("rival/elder", "shared", &[http("own", "rival.test")]).await?;
    world.route("rival/all", "name: elder", "", &[to("rival")]).await?;
    world.tcp_route("rival/all", "name: elder", "rival").await?;
    world.serve("rival/elder", &[native::http("own", "elder.test", "rival")]).await?;
    balancer(&world, "rival", 5100, &rival).await?;

    let shop = world.tenant("shop", &[]).await?;
    world.gateway("shop/site", "shared", &[http("web", "gateway.shop.test"), tcp("db", 5000)]).await?;
    world.route("shop/site", "name: site", "", &[to("shop")]).await?;
    world.tcp_route("shop/site", "name: site", "shop").await?;
    world.serve("shop/site", &[native::http("web", "set.shop.test", "shop")]).await?;
    balancer(&world, "shop", 5001, &shop).await?;
    world.answers(HELD).await?;
    let gateway = world.is("Gateway shop/site", SERVED).await?;
    same(&gateway.data["status"]["addresses"], &json!([{"type": "IPAddress", "value": ADDRESS}]))?;
    is_recorded(&world, true).await?;

    covet(&world, &rival).await?;
    the_rivals_lose(&world).await?;
    world.operator.restart().await?;
    // Once this is served, the new process has planned and Envoy has heard it.
    world.route("shop/later", "name: site", "", &[to("shop")]).await?;
    world.is("HTTPRoute shop/later", SERVED).await?;
    the_rivals_lose(&world).await?;

    world.remove("Gateway shop/site").await?;
    world.answers(&[("http://gateway.shop.test", "rival"), ("tcp://fleet:5000", "rival")]).await?;
    world.answers_now(&[("http://set.shop.test", "shop"), ("tcp://fleet:5001", "shop")]).await?;
    is_recorded(&world, false).await?;
    same(&*world.cluster.kubectl(&["get", "deployments", "-A", "-o=name"]).await?, "")
}

async fn covet(world: &World, rival: &Backend) -> Result<()> {
    let listeners = [
        http("own", "rival.test"),
        http("of-gateway", "gateway.shop.test"),
        http("of-set", "set.shop.test"),
        http("wide", "*.shop.test"),
        http("ungranted", "www.example.com"),
        "name: any, protocol: HTTP, port: 80".into(),
        tcp("port-of-gateway", 5000),
        tcp("port-of-service", 5001),
    ];
    world.gateway("rival/elder", "shared", &listeners).await?;
    let of_set =
        [native::http("web", "gateway.shop.test", "rival"), native::stream("db", "TCP", 5000, "rival")];
    world.set("rival/elder", &of_set).await?;
    balancer(world, "rival", 5000, rival).await?;
    let names = "gateway.shop.test, set.shop.test";
    for (route, parent) in [
        ("rival/by-name", "name: elder"),
        ("rival/on-gateway", "namespace: shop, name: site"),
        ("rival/on-set", "group: marline.dev, kind: ListenerSet, namespace: shop, name: site"),
    ] {
        world.route(route, parent, names, &[to("rival")]).await?;
    }
    Ok(())
}

async fn the_rivals_lose(world: &World) -> Result<()> {
    let listeners = [
        "own: Programmed=True",
        "of-gateway: Conflicted=True HostnameConflict",
        "of-set: Conflicted=True HostnameConflict",
        "ungranted: Accepted=False NotAllowed",
        "any: Accepted=False NotAllowed",
        "port-of-gateway: Conflicted=True",
        "port-of-service: Conflicted=True",
    ];
    let elder = world.is("Gateway rival/elder", &listeners).await?;
    ensure!(
        !elder.data["status"].to_string().contains("shop/site"),
        "a rival is told who holds it: {}",
        elder.data["status"]
    );
    world.listener_is("rival/elder", "web", "Conflicted=True HostnameConflict").await?;
    world.listener_is("rival/elder", "db", "Conflicted=True ProtocolConflict").await?;
    let services = world.cluster.namespaced::<Service>("rival");
    wait_condition(&services, "public", "marline.dev/Served", "False", |it| it.status == "False").await?;
    for route in ["HTTPRoute rival/on-gateway", "HTTPRoute rival/on-set"] {
        world.is(route, &["Accepted=False NotAllowedByListeners"]).await?;
    }
    world.is("HTTPRoute rival/by-name", &["Programmed=False"]).await?;
    let others =
        [("http://rival.test", "rival"), ("http://www.example.com", "404"), ("http://nobody.test", "404")];
    let expected = [HELD, &others].concat();
    stays("the holders serve", Duration::from_secs(1), || world.answers_now(&expected)).await
}

async fn balancer(world: &World, namespace: &str, port: u16, pod: &Backend) -> Result<()> {
    world.cluster.apply_object(&Backend::slice(namespace, "public", &[pod])).await?;
    let spec = format!("type: LoadBalancer, {CLASS}, ports: [{{name: tcp, port: {port}}}]");
    world.apply_service(namespace, "public", &spec).await
}

async fn is_recorded(world: &World, expected: bool) -> Result<()> {
    eventually("the ledger follows the shop's Gateway", || async {
        let ledger = world.cluster.namespaced::<ConfigMap>(EDGE).get("envoy-claims").await?;
        same(&ledger.data.iter().flatten().any(|(key, _)| key.starts_with("Gateway_shop_")), &expected)
    })
    .await
}
