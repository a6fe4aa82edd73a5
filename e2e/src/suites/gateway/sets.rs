//! Routes on marline's own ListenerSets, and on the shared port that they and native routes have in common.

use anyhow::Result;

use super::world::{NOTHING, OPEN, SERVED, SHARED_PORTS, World, at, http, same, to};
use crate::suites::listeners::world as native;

const SET: &str = "group: marline.dev, kind: ListenerSet, name: site";
const TOKEN: &str = "/.well-known/acme-challenge/token";

pub async fn routes_serve_beside_native_ones() -> Result<()> {
    let world = World::with_gateway_api().await?;
    let _envoy = world.open(SHARED_PORTS, OPEN).await?;
    world.tenant("shop", &[]).await?;
    for name in ["solver", "api"] {
        world.backend("shop", name).await?;
    }
    let bare = "name: web, protocol: HTTPS, hostname: www.shop.test, tls: {secretName: tls}";
    world.set("shop/site", &[bare.into(), native::http("plain", "plain.shop.test", "shop")]).await?;
    world.route("shop/site", &format!("{SET}, sectionName: web"), "", &[to("shop")]).await?;
    a_certificate_is_issued(&world).await?;

    // The listener's own routes rank as an older route's would.
    let plain = format!("{SET}, sectionName: plain");
    world.route("shop/api", &plain, "", &[at("PathPrefix", "/api", "api"), to("api")]).await?;
    world
        .answers(&[("http://plain.shop.test/api/v1", "api"), ("http://plain.shop.test/apiary", "shop")])
        .await?;
    world.answers_now(&[("https://www.shop.test/api", "shop")]).await?;
    only_gateway_api_keeps_the_port_in_host(&world).await?;

    world.route("shop/stray", &plain, "other.test", &[to("api")]).await?;
    world.is("HTTPRoute shop/stray", &["Accepted=False NoMatchingListenerHostname"]).await?;
    world.remove("HTTPRoute shop/site").await?;
    world.answers(&[("https://www.shop.test", "404"), ("http://other.test", "404")]).await
}

/// As cert-manager's HTTP-01 solver goes about it.
async fn a_certificate_is_issued(world: &World) -> Result<()> {
    let (plain, secure) = (format!("http://www.shop.test{TOKEN}"), "https://www.shop.test");
    world
        .route("shop/solver", &format!("{SET}, port: 80"), "www.shop.test", &[at("Exact", TOKEN, "solver")])
        .await?;
    world.is("HTTPRoute shop/solver", &["Accepted=True"]).await?;
    world.answers(&[(&plain, "solver")]).await?;
    world.answers_now(&[(secure, NOTHING)]).await?;

    world.certificate("shop", "tls", &["www.shop.test"]).await?;
    world.set_is("shop/site", "Programmed").await?;
    world.is("HTTPRoute shop/site", SERVED).await?;
    world
        .answers(&[
            (secure, "shop"),
            (&plain, "solver"),
            ("http://www.shop.test/cart", "301 https://www.shop.test/cart"),
        ])
        .await?;
    world.remove("HTTPRoute shop/solver").await?;
    world.answers(&[(&plain, &format!("301 {secure}{TOKEN}"))]).await
}

async fn only_gateway_api_keeps_the_port_in_host(world: &World) -> Result<()> {
    world.gateway("shop/site", "shared", &[http("web", "gateway.shop.test")]).await?;
    world.route("shop/shared", "name: site", "", &[to("shop")]).await?;
    world.answers(&[("http://gateway.shop.test", "shop")]).await?;
    for (host, path, seen) in [
        ("gateway.shop.test:8080", "/", "gateway.shop.test:8080"),
        ("gateway.shop.test", "/", "gateway.shop.test"),
        ("plain.shop.test:8080", "/api", "plain.shop.test:8080"),
        ("plain.shop.test:8080", "/", "plain.shop.test"),
    ] {
        same(&(host, path, world.get(host, path).await?.header("seen-host")), &(host, path, seen))?;
    }
    same(&world.get("www.shop.test:8080", "/cart").await?.summary(), "301 https://www.shop.test/cart")
}
