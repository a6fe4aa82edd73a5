//! Backends that refuse connections, or close them without an answer.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::world::{OPEN, World, http, same, stream};
use crate::{rig::net, traffic::Backend};

pub async fn what_is_safe_to_repeat_is_repeated() -> Result<()> {
    let (world, envoy) = World::start(OPEN).await?;
    let alive = world.tenant("shop", &[]).await?;
    let mut slice = Backend::slice("shop", "shop", &[&alive, &alive]);
    slice["endpoints"][1]["addresses"] = json!([net::add_address("10.244.7.1").await?]);
    world.cluster.apply_object(&slice).await?;

    let rude = TcpListener::bind((net::add_address("10.244.7.2").await?, 7080)).await?;
    let mut slice = Backend::slice("shop", "rude", &[&alive]);
    slice["endpoints"][0]["addresses"] = json!([rude.local_addr()?.ip()]);
    world.cluster.apply_object(&Backend::service("shop", "rude")).await?;
    world.cluster.apply_object(&slice).await?;
    let (seen, to_drop) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    tokio::spawn(drop_requests(rude, seen.clone(), to_drop.clone()));

    let listeners = [
        http("half", "half.test", "shop"),
        http("rude", "rude.test", "rude"),
        stream("raw", "TCP", 5000, "shop"),
    ];
    world.serve("shop/site", &listeners).await?;
    world
        .answers(&[("http://half.test", "shop"), ("http://rude.test", ""), ("tcp://fleet:5000", "shop")])
        .await?;
    let status = async |method: &str, host: &str, more: &str| {
        let request = format!(
            "{method} / HTTP/1.1\r\nhost: {host}\r\n{more}connection: close\r\ncontent-length: 0\r\n\r\n"
        );
        let answer = world.tcp(80).await?.exchange(&request).await?;
        anyhow::Ok(answer.split(' ').nth(1).unwrap_or_default().to_owned())
    };

    for method in ["GET", "POST"] {
        same(&try_join_all((0..50).map(|_| status(method, "half.test", ""))).await?, &["200"; 50])?;
    }
    world.answers_now(&[("tcp://fleet:5000", "shop"); 20]).await?;
    ensure!(
        envoy.stat("cluster.shop/shop_80.upstream_cx_connect_fail").await? > 0,
        "no connection was refused"
    );

    let table = [
        ("GET", "", 1, "200", 2),
        ("HEAD", "", 1, "200", 2),
        ("PUT", "", 1, "200", 2),
        ("GET", "", 9, "503", 3),
        ("POST", "", 1, "503", 1),
        ("PATCH", "", 1, "503", 1),
        ("POST", "x-envoy-retry-on: reset\r\nx-envoy-max-retries: 9\r\n", 1, "503", 1),
    ];
    for (method, more, drops, expected, attempts) in table {
        seen.store(0, Ordering::SeqCst);
        to_drop.store(drops, Ordering::SeqCst);
        let answer = status(method, "rude.test", more).await?;
        same(&(method, answer.as_str(), seen.load(Ordering::SeqCst)), &(method, expected, attempts))?;
    }
    Ok(())
}

/// Counts requests, closes the connection on the first `to_drop` of them, and answers the others.
async fn drop_requests(listener: TcpListener, seen: Arc<AtomicUsize>, to_drop: Arc<AtomicUsize>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let (seen, to_drop) = (seen.clone(), to_drop.clone());
        tokio::spawn(async move {
            while stream.read(&mut [0; 4096]).await? > 0
                && seen.fetch_add(1, Ordering::SeqCst) >= to_drop.load(Ordering::SeqCst)
            {
                stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await?;
            }
            anyhow::Ok(())
        });
    }
}
