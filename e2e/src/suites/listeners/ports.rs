//! Which port a listener gets, and which port a redirect names.

use anyhow::{Context, Result, ensure};

use super::world::{EDGE, NOTHING, OPEN, SHARED_PORTS, World, http, https, on_port, same, stream, tls};
use crate::{rig, traffic};

pub async fn every_row_of_the_port_table() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    let backend = world.tenant("shop", &["*.shop.test"]).await?;
    backend.serve_tls(&world.ca.issue(&["through.shop.test"])?).await?;
    let through = "protocol: TLS, hostname: through.shop.test, tls: {mode: Passthrough}, backends: [{name: shop, port: 443}]";
    let listeners = [
        https("https", "a.shop.test", "shop"),
        on_port(443, https("https-443", "b.shop.test", "shop")),
        on_port(80, https("https-80", "c.shop.test", "shop")),
        http("http", "d.shop.test", "shop"),
        on_port(80, http("http-80", "e.shop.test", "shop")),
        tls("tls", "f.shop.test", "shop"),
        on_port(443, tls("tls-443", "g.shop.test", "shop")),
        format!("name: through, {through}"),
        on_port(5443, https("https-own", "h.shop.test", "shop")),
        on_port(5443, tls("tls-own", "i.shop.test", "shop")),
        format!("name: through-own, port: 5443, {through}"),
        on_port(5080, http("http-own", "j.shop.test", "shop")),
        "name: any-host, protocol: HTTP, port: 5081, routes: [{backends: [{name: shop, port: 80}]}]".into(),
        stream("tcp", "TCP", 53, "shop"),
        stream("udp", "UDP", 53, "shop"),
        stream("udp-443", "UDP", 443, "shop"),
    ];
    let set = world.serve("shop/all", &listeners).await?.status.context("no status")?;
    same(&set.programmed.as_deref(), &Some("16/16"))?;
    let ports: Vec<_> = set.listeners.iter().filter_map(|listener| listener.port).collect();
    same(&ports, &[443, 443, 443, 80, 80, 443, 443, 443, 5443, 5443, 5443, 5080, 5081, 53, 53, 443])?;
    world.added_ports_are(&["tcp-5080", "tcp-5081", "tcp-53", "tcp-5443", "udp-443", "udp-53"]).await?;
    world
        .answers(&[
            ("https://a.shop.test", "shop"),
            ("https://b.shop.test", "shop"),
            ("https://c.shop.test", "shop"),
            ("http://a.shop.test/cart?id=1", "301 https://a.shop.test/cart?id=1"),
            ("http://b.shop.test:80/", "301 https://b.shop.test/"),
            ("http://c.shop.test", "301 https://c.shop.test/"),
            ("http://d.shop.test", "shop"),
            ("http://e.shop.test", "shop"),
            ("https://d.shop.test", NOTHING),
            ("tls://f.shop.test", "shop"),
            ("tls://g.shop.test", "shop"),
            ("tls://through.shop.test", "shop"),
            ("http://f.shop.test", "404"),
            ("https://h.shop.test:5443", "shop"),
            ("tls://i.shop.test:5443", "shop"),
            ("tls://through.shop.test:5443", "shop"),
            ("http://h.shop.test", "404"),
            ("https://h.shop.test", NOTHING),
            ("http://j.shop.test:5080", "shop"),
            ("http://d.shop.test:5080", "404"),
            ("http://whatever.example:5081", "shop"),
            ("tcp://fleet:53", "shop"),
            ("udp://fleet:53", "shop"),
            ("udp://fleet:443", "shop"),
        ])
        .await?;

    same(&world.fleet.udp(53).await?.port(), &64565)?;
    for large in [4000, 8990].map(|length| "x".repeat(length)) {
        same(&traffic::datagram(world.fleet.udp(53).await?, &large).await?, &format!("shop {large}"))?;
    }

    shared_ports_carry_nothing_else(&world).await?;
    redirects_name_the_external_port(&world).await?;
    let table = world.cluster.kubectl(&["get", "mls,efleet", "-A"]).await?;
    let columns = table.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(columns.contains("FLEET PROGRAMMED ADDRESS READY REASON AGE shop listenerset.marline.dev/all edge/envoy 16/16 10.96."), "{table}");
    rig::http::get("127.0.0.1:10900", "/ready").await.map(drop)
}

async fn shared_ports_carry_nothing_else(world: &World) -> Result<()> {
    let misfits = [
        on_port(443, http("http", "k.shop.test", "shop")),
        on_port(80, tls("tls", "l.shop.test", "shop")),
        stream("tcp-80", "TCP", 80, "shop"),
        stream("tcp-443", "TCP", 443, "shop"),
        http("sibling", "m.shop.test", "shop"),
    ];
    world.set("shop/misfits", &misfits).await?;
    for listener in ["http", "tls", "tcp-80", "tcp-443"] {
        world.listener_is("shop/misfits", listener, "Conflicted=True ProtocolConflict").await?;
    }
    world
        .answers(&[
            ("http://m.shop.test", "shop"),
            ("http://k.shop.test", "404"),
            ("tls://l.shop.test", NOTHING),
        ])
        .await
}

async fn redirects_name_the_external_port(world: &World) -> Result<()> {
    let redirect_is = async |port: u16| {
        let expected = format!("301 https://a.shop.test:{port}/");
        rig::eventually("the redirect names the port", || async {
            same(
                &world.tcp(80).await?.http().await?.get("a.shop.test:8000", "/").await?.summary(),
                &expected,
            )?;
            let status = world.listener_is("shop/all", "https", "Programmed=True Programmed").await?;
            same(&status.external_port, &Some(port))
        })
        .await
    };
    world.apply_fleet(&format!("{OPEN}, externalPorts: {{http: 8000, https: 6443}}")).await?;
    redirect_is(6443).await?;

    world.apply_fleet(OPEN).await?;
    world.apply_service(EDGE, "envoy", &SHARED_PORTS.replace("port: 443", "port: 8443")).await?;
    redirect_is(8443).await?;
    world.answers(&[("https://a.shop.test:8443", "shop")]).await?;

    let node_ports = SHARED_PORTS.replace("port: 443", "port: 443, nodePort: 30443");
    world.apply_service(EDGE, "envoy", &format!("type: NodePort, {node_ports}")).await?;
    redirect_is(30443).await?;
    world.set_is("shop/all", "Programmed").await.map(drop)
}
