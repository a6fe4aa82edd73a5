//! `shardRoutes`: the same answers with it and without, and no request lost on the way from one to the other.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::world::{OPEN, SERVED, World, http, https, same, to};
use crate::{
    rig::{Envoy, eventually},
    traffic,
};

const ANY: &str = "*.shop.test";

pub async fn clients_cannot_tell_and_lose_no_request() -> Result<()> {
    let world = World::with_gateway_api().await?;
    let envoy = world.open(super::world::SHARED_PORTS, OPEN).await?;
    world.tenant("shop", &[ANY]).await?;
    world.backend("shop", "other").await?;
    let listeners = |secure: &str| [http("plain", ANY), https(secure, ANY, "name: tls")];
    world.gateway("shop/site", "shared", &listeners("secure")).await?;
    world.route("shop/any", "name: site", "", &[to("other")]).await?;
    let hosts: Vec<_> = (0..20).map(|at| format!("h{at}.shop.test")).collect();
    world.route("shop/named", "name: site", &hosts[1..17].join(", "), &[to("shop")]).await?;
    world.is("HTTPRoute shop/named", SERVED).await?;
    let steady = [
        ("http://h1.shop.test", "shop"),
        ("https://h2.shop.test", "shop"),
        ("https://nobody.shop.test", "other"),
    ];
    world.answers(&steady).await?;

    let is_done = Cell::new(false);
    let changes = async {
        for is_sharded in [true, false, true] {
            world.apply_fleet(&format!("{OPEN}, traffic: {{shardRoutes: {is_sharded}}}")).await?;
            world.fleet_is("Programmed").await?;
            // The old chains must be gone, and with the last that is sharded, Envoy's scopes.
            eventually("Envoy has drained", || has_only(&envoy, is_sharded)).await?;
            answers_alike(&world, &hosts[1..17]).await?;
        }
        // A listener under another name is another chain, with other tables.
        world.gateway("shop/site", "shared", &listeners("renamed")).await?;
        world.is("Gateway shop/site", &["Programmed=True"]).await?;
        eventually("Envoy has drained", || has_only(&envoy, true)).await?;
        is_done.set(true);
        anyhow::Ok(())
    };
    let requests = async {
        while !is_done.get() {
            world.answers_now(&steady).await?;
            sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    };
    tokio::try_join!(changes, requests)?;

    let before = traffic::resources_sent(&world.operator).await?;
    world.route("shop/new", "name: site, sectionName: plain", &hosts[19], &[to("shop")]).await?;
    world.answers(&[("http://h19.shop.test", "shop")]).await?;
    same(&traffic::resources_sent(&world.operator).await?.since(&before), "1 routes")
}

async fn has_only(envoy: &Envoy, sharded: bool) -> Result<()> {
    let tables = envoy.admin("/config_dump?resource=dynamic_route_configs&mask=route_config.name").await?;
    let count = tables.matches(r#""name":"#).count();
    ensure!(count == if sharded { 128 } else { 2 }, "it has {count} tables");
    Ok(())
}

async fn answers_alike(world: &World, hosts: &[String]) -> Result<()> {
    for host in hosts {
        for spelt in [host.clone(), host.to_uppercase(), format!("{host}:80"), format!("{host}.")] {
            same(&world.get(&spelt, "/").await?.summary(), "shop")?;
        }
        same(&world.fetch(&format!("https://{host}")).await?, "shop")?;
    }
    for (host, path, expected) in [
        ("a.b.shop.test", "/", "other"),
        ("elsewhere.test", "/", "404"),
        ("[::1]", "/", "404"),
        ("h1.shop.test", "/a/..%2Fb", "403"),
    ] {
        same(&world.get(host, path).await?.summary(), expected)?;
    }
    let forged = [("x-envoy-marline-scope", "0"), ("x-remote-user", "root"), ("x-real-ip", "192.0.2.1")];
    let reply = world.tcp(80).await?.http().await?.get_with("h1.shop.test:80", "/", &forged).await?;
    let seen = ["x-envoy-marline-scope", "x-remote-user", "x-real-ip", "host"]
        .map(|it| reply.header(&format!("seen-{it}")).to_owned());
    same(&seen, &["", "", "127.0.0.1", "h1.shop.test:80"])?;
    let mut socket = world.tls(443, "h1.shop.test").await?.http().await?.websocket("h1.shop.test").await?;
    same(&socket.say("ping").await?, "shop ping")?;
    same(
        &world.tls(443, "h1.shop.test").await?.http().await?.get("elsewhere.test", "/").await?.summary(),
        "421",
    )
}
