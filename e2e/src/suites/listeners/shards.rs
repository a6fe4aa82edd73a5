//! `tlsShards`: clients cannot tell, and connections outlast their neighbours' changes.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use tokio::time::sleep;

use super::world::{NOTHING, OPEN, World, https, on_port, same, tls};
use crate::rig::eventually;

const NAMES: [&str; 3] = ["*.shop.test", "*.wild.shop.test", "*.many.test"];

pub async fn clients_cannot_tell() -> Result<()> {
    let (world, envoy) = World::start(OPEN).await?;
    let pod = world.tenant("shop", &NAMES).await?;
    pod.serve_tls(&world.ca.issue(&["through.shop.test"])?).await?;
    world.backend("shop", "other").await?;
    let through = "name: through, protocol: TLS, hostname: through.shop.test, tls: {mode: Passthrough}, backends: [{name: shop, port: 443}]";
    let listeners = [
        https("web", "www.shop.test", "shop"),
        https("wild", "*.wild.shop.test", "shop"),
        https("exact", "exact.wild.shop.test", "other"),
        tls("db", "db.shop.test", "shop"),
        on_port(5443, https("own", "www.shop.test", "other")),
        through.into(),
    ];
    world.serve("shop/site", &listeners).await?;
    for shards in [2, 16] {
        world.apply_fleet(&format!("{OPEN}, traffic: {{tlsShards: {shards}}}")).await?;
        world.fleet_is("Programmed").await?;
        let expected = [
            ("https://www.shop.test", "shop"),
            ("https://WWW.Shop.test", "shop"),
            ("https://a.wild.shop.test", "shop"),
            ("https://exact.wild.shop.test", "other"),
            ("https://www.shop.test:5443", "other"),
            ("tls://db.shop.test", "shop"),
            ("tls://through.shop.test", "shop"),
            ("https://nobody.shop.test", NOTHING),
            ("http://www.shop.test/a", "301 https://www.shop.test/a"),
        ];
        world.answers(&expected).await?;
        ensure!(envoy.admin("/listeners").await?.contains("envoy://"), "there is no internal listener");
        world.set_is("shop/site", "Programmed").await?;

        let mut config = world.ca.client(None)?;
        config.alpn_protocols = vec![b"h2".into()];
        let mut http2 = world.tcp(443).await?.tls(config, "a.wild.shop.test").await?.http2().await?;
        let reply = http2.get("a.wild.shop.test", "/").await?;
        same(
            &["seen-x-real-ip", "seen-x-forwarded-proto", "seen-x-forwarded-port"].map(|it| reply.header(it)),
            &["127.0.0.1", "https", "443"],
        )?;
        same(&http2.get("exact.wild.shop.test", "/").await?.summary(), "421")?;
        same(&http2.get("a.wild.shop.test", "/large").await?.body.len(), &(64 << 20))?;
        let mut socket =
            world.tls(443, "www.shop.test").await?.http().await?.websocket("www.shop.test").await?;
        same(&socket.say("ping").await?, "shop ping")?;
    }
    Ok(())
}

/// `MARLINE_SHARD_ROUNDS` makes a soak of it.
pub async fn hosts_come_and_go_beside_open_connections() -> Result<()> {
    let rounds: usize = std::env::var("MARLINE_SHARD_ROUNDS").map_or(Ok(20), |it| it.parse())?;
    let (world, envoy) = World::start(&format!("{OPEN}, traffic: {{tlsShards: 4}}")).await?;
    world.tenant("shop", &NAMES).await?;
    let hosts: Vec<_> = (0..12).map(|at| format!("steady-{at}.many.test")).collect();
    world
        .serve(
            "shop/steady",
            &hosts
                .iter()
                .enumerate()
                .map(|(at, host)| https(&format!("l{at}"), host, "shop"))
                .collect::<Vec<_>>(),
        )
        .await?;
    world.answers(&[("https://steady-11.many.test", "shop")]).await?;

    let requests = Cell::new(0_u64);
    let talk = async |host: &String| -> Result<()> {
        let mut config = world.ca.client(None)?;
        config.alpn_protocols = vec![b"h2".into()];
        let mut kept = world.tcp(443).await?.tls(config, host).await?.http().await?;
        let address = world.fleet.tcp(443).await?;
        loop {
            let mut new = crate::traffic::connect(address)
                .await?
                .tls(world.ca.client(None)?, host)
                .await?
                .http()
                .await?;
            same(&[kept.get(host, "/").await?.summary(), new.get(host, "/").await?.summary()], &["shop"; 2])?;
            requests.update(|it| it + 2);
            sleep(Duration::from_millis(100)).await;
        }
    };
    let churn = async {
        for round in 0..rounds {
            let names = [round, round + 1].map(|it| format!("churn-{it}.many.test"));
            world
                .serve("shop/churn", &[https("web", &names[0], "shop"), tls("db", &names[1], "shop")])
                .await?;
            world
                .answers(&[
                    (&format!("https://{}", names[0]), "shop"),
                    (&format!("tls://{}", names[1]), "shop"),
                ])
                .await?;
            world.certificate("shop", "tls", &NAMES).await?;
        }
        eventually("what was replaced is gone", || async {
            same(&envoy.stat("listener_manager.total_filter_chains_draining").await?, &0)
        })
        .await
    };
    tokio::select! {
        failed = try_join_all(hosts.iter().map(talk)) => drop(failed?),
        done = churn => done?,
    }
    println!("{rounds} rounds, {} requests, Envoy at {} MiB", requests.get(), envoy.process().rss()? >> 20);
    ensure!(requests.get() > 100, "too few requests were made");
    envoy.process().ensure_running()
}
