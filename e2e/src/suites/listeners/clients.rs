//! Requests that real clients send and real backends expect, and that Envoy's defaults refuse.

use anyhow::{Result, ensure};
use serde_json::json;

use super::world::{OPEN, World, http, https, same};
use crate::{
    rig::eventually,
    traffic::{Backend, grpc},
};

pub async fn ordinary_clients_are_served() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    world.backend("shop", "other").await?;
    let any_host = "name: any, protocol: HTTP, port: 5080, routes: [{backends: [{name: shop, port: 80}]}]";
    let site =
        [http("plain", "plain.shop.test", "shop"), https("web", "www.shop.test", "shop"), any_host.into()];
    world.serve("shop/site", &site).await?;
    world.answers(&[("https://www.shop.test", "shop"), ("http://any:5080", "shop")]).await?;
    first_lines(&world).await?;
    many_headers(&world).await?;
    prefixes(&world).await?;
    app_protocols(&world).await
}

async fn first_lines(world: &World) -> Result<()> {
    let upgrade = |to| {
        format!("GET / HTTP/1.1\r\nhost: plain.shop.test\r\nconnection: upgrade, close\r\nupgrade: {to}")
    };
    let insecure = |method| {
        format!("{method} /a HTTP/1.1\r\nhost: www.shop.test\r\nconnection: close\r\ncontent-length: 0")
    };
    let mut table = vec![
        (80, "GET / HTTP/1.0\r\nhost: plain.shop.test".to_owned(), "HTTP/1.0 200"),
        (5080, "OPTIONS / HTTP/1.0".to_owned(), "HTTP/1.0 200"),
        (80, "GET / HTTP/1.0".to_owned(), "HTTP/1.0 404"),
    ];
    table.extend(
        ["TLS/1.2", "tls/1.3", "TLS/1.0, HTTP/1.1", "h2c", "SPDY/3.1", "webtransport"]
            .map(|to| (80, upgrade(to), "HTTP/1.1 200")),
    );
    table.extend(["GET", "HEAD"].map(|method| (80, insecure(method), "HTTP/1.1 301")));
    table.extend(
        ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"].map(|method| (80, insecure(method), "HTTP/1.1 308")),
    );
    for (port, request, expected) in table {
        let answer = world.tcp(port).await?.exchange(&format!("{request}\r\n\r\n")).await?;
        ensure!(
            answer.starts_with(expected) && !answer.contains("seen-upgrade"),
            "{request:?} got {answer:?}"
        );
        ensure!(
            !expected.contains(" 30") || answer.contains("location: https://www.shop.test/a\r\n"),
            "{answer:?}"
        );
    }
    Ok(())
}

/// The backend repeats each, so the response has as many.
async fn many_headers(world: &World) -> Result<()> {
    for (count, expected) in [(110, "shop"), (900, "shop"), (1001, "431")] {
        let names: Vec<_> = (0..count).map(|number| format!("h{number}")).collect();
        let headers: Vec<_> = names.iter().map(|name| (name.as_str(), "x")).collect();
        let reply = world.tcp(80).await?.http().await?.get_with("plain.shop.test", "/", &headers).await?;
        same(&reply.summary(), expected)?;
        ensure!(expected != "shop" || reply.headers.len() > count, "headers were lost");
    }
    Ok(())
}

async fn prefixes(world: &World) -> Result<()> {
    let prefixes = ["/%7Euser", "/caf%C3%A9", "/a/../b", "/x%20y", "/api/*"];
    let routes =
        prefixes.map(|prefix| format!("{{pathPrefix: '{prefix}', backends: [{{name: other, port: 80}}]}}"));
    let listener =
        format!("name: web, protocol: HTTP, hostname: paths.shop.test, routes: [{}]", routes.join(", "));
    world.serve("shop/paths", &[listener]).await?;
    for path in [
        "/%7Euser",
        "/~user/a",
        "/%7euser",
        "/caf%C3%A9",
        "/caf%c3%a9/a",
        "/a/../b",
        "/b",
        "/x%20y",
        "/api/*",
    ] {
        world.answers(&[(&format!("http://paths.shop.test{path}"), "other")]).await?;
    }
    world.answers_now(&[("http://paths.shop.test/api/v1", "404")]).await?;
    world
        .conditions_are("shop/paths", &["Ready=True Programmed", "PathsValid=False LiteralAsterisk"])
        .await
        .map(drop)
}

async fn app_protocols(world: &World) -> Result<()> {
    let mut service = Backend::service("shop", "other");
    service["spec"]["ports"][0]["appProtocol"] = json!("kubernetes.io/h2c");
    service["spec"]["ports"][1]["appProtocol"] = json!("grpc");
    service["spec"]["ports"][2]["appProtocol"] = json!("https");
    world.cluster.apply_object(&service).await?;
    let listeners = [
        https("h2c", "h2c.shop.test", "other"),
        http("grpc", "grpc.shop.test", "other").replace("port: 80", "port: 81"),
        http("secure", "secure.shop.test", "other").replace("port: 80", "port: 7"),
        super::world::stream("raw", "TCP", 5000, "other"),
    ];
    world.set("shop/protocols", &listeners).await?;
    world.listener_is("shop/protocols", "secure", "ResolvedRefs=False UnsupportedBackend").await?;
    world
        .answers(&[
            ("http://secure.shop.test", "503"),
            ("tcp://fleet:5000", "other"),
            ("https://h2c.shop.test", "other"),
        ])
        .await?;
    let address = world.fleet.tcp(80).await?;
    same(&eventually("gRPC is served", || grpc::call(address, "grpc.shop.test")).await?, "other")?;

    let dial = async || world.tls(443, "h2c.shop.test").await?.http().await;
    // Only an HTTP/2 request has its scheme in its target.
    let reply = dial().await?.get("h2c.shop.test", "/").await?;
    same(
        &[reply.header("seen-target"), reply.header("seen-x-forwarded-proto")],
        &["http://h2c.shop.test/", "https"],
    )?;
    same(&dial().await?.websocket("h2c.shop.test").await?.say("hello").await?, "other hello")
}
