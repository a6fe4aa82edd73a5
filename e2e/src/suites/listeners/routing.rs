//! What happens to a request once it is on the right port.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::world::{NOTHING, OPEN, World, http, https, on_port, same, stream, tls};
use crate::{
    rig::{eventually, eventually_within},
    traffic::{Authority, Backend, Http, Leaf, grpc},
};

pub async fn hosts_paths_and_protocols() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    let shop = world.tenant("shop", &["*.shop.test", "*.deep.shop.test"]).await?;
    let other = world.backend("shop", "other").await?;
    hostnames(&world).await?;
    paths_and_timeouts(&world).await?;
    weights(&world).await?;
    websocket_and_grpc(&world).await?;
    insecure_routes(&world).await?;
    client_certificates(&world).await?;
    only_ready_endpoints(&world, &shop, &other).await
}

async fn hostnames(world: &World) -> Result<()> {
    let listeners = [
        https("wild", "*.shop.test", "other"),
        https("www", "www.shop.test", "shop"),
        https("both", "both.shop.test", "shop"),
        http("both-plain", "both.shop.test", "other"),
        on_port(5080, http("own", "own.shop.test", "shop")),
    ];
    world.serve("shop/hosts", &listeners).await?;
    world
        .answers(&[
            ("https://www.shop.test", "shop"),
            ("https://any.shop.test", "other"),
            ("https://any.deep.shop.test", "other"),
            ("http://any.shop.test", "301 https://any.shop.test/"),
            ("http://shop.test", "404"),
            ("https://WWW.Shop.TEST", "shop"),
            ("http://BOTH.shop.test.:80", "other"),
            ("https://both.shop.test", "shop"),
            ("http://own.shop.test.:5080", "shop"),
        ])
        .await?;

    let mut www = world.tls(443, "www.shop.test").await?.http().await?;
    let reply = www.get("WWW.shop.test.:6443", "/").await?;
    same(&(reply.summary().as_str(), reply.header("seen-host")), &("shop", "WWW.shop.test:6443"))?;
    same(&www.get("both.shop.test", "/").await?.summary(), "421")?;
    let mut wild = world.tls(443, "any.shop.test").await?.http().await?;
    same(&wild.get("www.shop.test", "/").await?.summary(), "421")?;

    let mut plain = world.tcp(80).await?.http().await?;
    let claims_https = plain.get_with("www.shop.test", "/", &[("x-forwarded-proto", "https")]).await?;
    same(&claims_https.summary(), "301 https://www.shop.test/")?;
    world.delete("ListenerSet", "shop/hosts").await?;
    world.answers(&[("https://www.shop.test", NOTHING), ("http://www.shop.test", "404")]).await
}

async fn paths_and_timeouts(world: &World) -> Result<()> {
    let routes = "name: web, protocol: HTTP, hostname: paths.shop.test, routes: [
        {pathPrefix: /api, backends: [{name: other, port: 80}]},
        {pathPrefix: /api/v2/, backends: [{name: shop, port: 80}]},
        {pathPrefix: /hasty, timeout: 200ms, backends: [{name: shop, port: 80}]}]";
    let idle = format!("idleTimeout: 1s, {}", stream("idle", "TCP", 5001, "shop"));
    world.serve("shop/paths", &[routes.replace('\n', ""), idle]).await?;
    world.answers(&[("tcp://fleet:5001", "shop"), ("http://paths.shop.test/api", "other")]).await?;
    let mut silent = world.tcp(5001).await?;
    silent.say("once").await?;
    world
        .answers_now(&[
            ("http://paths.shop.test/api/v1?x", "other"),
            ("http://paths.shop.test/api/v2", "shop"),
            ("http://paths.shop.test/api/v22", "other"),
            ("http://paths.shop.test/apiary", "404"),
            ("http://paths.shop.test/hasty/slow", "504"),
            ("http://paths.shop.test/api/slow", "other"),
        ])
        .await?;
    ensure!(silent.say("again").await.is_err(), "a connection outlived its idleTimeout");
    Ok(())
}

async fn weights(world: &World) -> Result<()> {
    let backends =
        |port| format!("backends: [{{name: shop, port: {port}, weight: 3}}, {{name: other, port: {port}}}]");
    let web = format!("name: web, protocol: HTTP, hostname: split.shop.test, routes: [{{{}}}]", backends(80));
    let raw = format!("name: raw, protocol: TCP, port: 5002, {}", backends(7));
    world.serve("shop/weights", &[&web, &raw]).await?;
    for url in ["http://split.shop.test", "tcp://fleet:5002"] {
        world.answers(&[(url, "other")]).await?;
        let mut to_shop = 0;
        for _ in 0..300 {
            to_shop += usize::from(world.fetch(url).await? == "shop");
        }
        // Five standard deviations either side of 225.
        ensure!((187..=263).contains(&to_shop), "{url} sent {to_shop} of 300 to a backend of weight 3 in 4");
    }
    world
        .serve("shop/weights", &[web, raw].map(|listener| listener.replace("weight: 3", "weight: 0")))
        .await?;
    for url in ["http://split.shop.test", "tcp://fleet:5002"] {
        eventually("a weight of 0 gets nothing", || async { world.answers_now(&[(url, "other"); 20]).await })
            .await?;
    }
    Ok(())
}

async fn websocket_and_grpc(world: &World) -> Result<()> {
    let grpc = http("grpc", "grpc.shop.test", "shop").replace("port: 80", "port: 81");
    world.serve("shop/protocols", &[https("web", "ws.shop.test", "shop"), grpc]).await?;
    world.answers(&[("https://ws.shop.test", "shop")]).await?;
    let mut socket = world.tls(443, "ws.shop.test").await?.http().await?.websocket("ws.shop.test").await?;
    same(&socket.say("hello").await?, "shop hello")?;

    let mut config = world.ca.client(None)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    let mut http2 = world.tcp(443).await?.tls(config, "ws.shop.test").await?.http().await?;
    ensure!(matches!(http2, Http::Two(_)), "Envoy does not offer HTTP/2");
    same(&http2.get("ws.shop.test", "/").await?.summary(), "shop")?;

    let address = world.fleet.tcp(80).await?;
    same(&grpc::call(address, "grpc.shop.test").await?, "shop")?;
    // A changed cluster that is not sent its endpoints again would take Envoy 15 s to give up on.
    let mut service = Backend::service("shop", "shop");
    for (app_protocol, works) in [("http", false), ("kubernetes.io/h2c", true)] {
        service["spec"]["ports"][1]["appProtocol"] = json!(app_protocol);
        world.cluster.apply_object(&service).await?;
        eventually_within("gRPC follows appProtocol", Duration::from_secs(12), || async {
            same(&grpc::call(address, "grpc.shop.test").await.is_ok(), &works)
        })
        .await?;
    }
    Ok(())
}

async fn insecure_routes(world: &World) -> Result<()> {
    let listener = "name: web, protocol: HTTPS, hostname: new.shop.test, tls: {secretName: issued}, routes: [
        {backends: [{name: shop, port: 80}]},
        {pathPrefix: /.well-known, permitInsecure: true, backends: [{name: other, port: 80}]},
        {pathPrefix: /.well-known/private, backends: [{name: shop, port: 80}]}]";
    world.set("shop/acme", &[listener.replace('\n', "")]).await?;
    world.set_is("shop/acme", "SecretNotFound").await?;
    world
        .answers(&[
            ("http://new.shop.test/.well-known/acme-challenge/token", "other"),
            ("http://new.shop.test/.well-known/private", "301 https://new.shop.test/.well-known/private"),
            ("http://new.shop.test/.well-known/../admin", "301 https://new.shop.test/admin"),
            ("https://new.shop.test", NOTHING),
        ])
        .await?;
    world.certificate("shop", "issued", &["new.shop.test"]).await?;
    world.set_is("shop/acme", "Programmed").await?;
    world
        .answers(&[("https://new.shop.test", "shop"), ("https://new.shop.test/.well-known", "other")])
        .await?;

    world.apply_fleet(&format!("{OPEN}, permitInsecure: false")).await?;
    world.answers(&[("http://new.shop.test/.well-known", "301 https://new.shop.test/.well-known")]).await
}

async fn client_certificates(world: &World) -> Result<()> {
    let require = |listener: String| {
        listener.replace("secretName: tls", "secretName: tls, clientCAConfigMapName: staff")
    };
    let listeners = [https("web", "staff.shop.test", "shop"), tls("db", "db.shop.test", "shop")];
    world.serve("shop/staff", &listeners).await?;
    world.answers(&[("https://staff.shop.test", "shop"), ("tls://db.shop.test", "shop")]).await?;
    world.set("shop/staff", &listeners.map(require)).await?;
    world.set_is("shop/staff", "SecretNotFound").await?;
    let shut = [("https://staff.shop.test", NOTHING), ("tls://db.shop.test", NOTHING)];
    world.answers(&shut).await?;

    let staff = Authority::new("staff")?;
    let metadata = json!({"namespace": "shop", "name": "staff"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca.crt": staff.pem()}});
    world.cluster.apply_object(&map).await?;
    world.set_is("shop/staff", "Programmed").await?;
    let dial = async |leaf: &Leaf, name| world.tcp(443).await?.tls(world.ca.client(Some(leaf))?, name).await;
    let get = async |leaf: &Leaf| {
        let forged = [("x-forwarded-client-cert", "DNS=forged")];
        dial(leaf, "staff.shop.test").await?.http().await?.get_with("staff.shop.test", "/", &forged).await
    };
    let (member, stranger) = (staff.issue(&["member"])?, Authority::new("staff")?.issue(&["member"])?);
    let reply = eventually("a member gets in", || get(&member)).await?;
    let told = reply.header("seen-x-forwarded-client-cert");
    ensure!(told.contains("CN=member") && !told.contains("forged"), "the backend was told {told}");
    same(&dial(&member, "db.shop.test").await?.say("hello").await?, "shop hello")?;
    ensure!(get(&stranger).await.is_err(), "a certificate of another authority got in");
    world.answers_now(&shut).await
}

async fn only_ready_endpoints(world: &World, ready: &Backend, unready: &Backend) -> Result<()> {
    let mut slice = Backend::slice("shop", "other", &[ready, unready]);
    slice["endpoints"][1]["conditions"] = json!({"ready": false});
    world.cluster.apply_object(&slice).await?;
    let url = "http://paths.shop.test/api";
    eventually("only the ready one answers", || async { world.answers_now(&[(url, "shop"); 10]).await })
        .await?;
    world.cluster.apply_object(&Backend::slice("shop", "other", &[])).await?;
    world.answers(&[(url, "503")]).await
}
