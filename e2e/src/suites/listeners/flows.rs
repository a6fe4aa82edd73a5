//! UDP flows, which share Envoy's source ports.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::{
    net::UdpSocket,
    time::{MissedTickBehavior, interval, timeout},
};

use super::world::{OPEN, World, stream};

const BATCH: u32 = 20;
const GREEDY: [u16; 4] = [5001, 5002, 5003, 5004];

pub async fn dns_loses_nothing_beside_a_greedy_tenant() -> Result<()> {
    let (world, envoy) = World::start(OPEN).await?;
    world.tenant("dns", &[]).await?;
    world.tenant("greedy", &[]).await?;
    world.serve("dns/site", &[stream("dns", "UDP", 53, "dns")]).await?;
    let hoard =
        GREEDY.map(|port| format!("idleTimeout: 1h, {}", stream(&format!("p{port}"), "UDP", port, "greedy")));
    world.serve("greedy/site", &hoard).await?;
    world.answers(&[("udp://fleet:53", "dns"), ("udp://fleet:5004", "greedy")]).await?;

    // Together these would take every source port.
    let dns = world.fleet.udp(53).await?;
    for port in GREEDY {
        let address = world.fleet.udp(port).await?;
        for client in 0..7200 {
            from(client, address).await?.send(b"mine").await?;
            // An answer shows that Envoy has read what came before.
            if client % 50 == 0 {
                query(client, dns).await?;
            }
        }
        let refused = envoy.stat(&format!("cluster.greedy/site/p{port}.upstream_cx_overflow")).await?;
        ensure!(refused > 0, "port {port} was given every flow that it asked for");
    }

    // 2,000 queries a second for two minutes, each from a new source.
    let mut ticks = interval(Duration::from_millis(10));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for batch in 0..12_000 {
        ticks.tick().await;
        try_join_all((0..BATCH).map(|at| query(batch * BATCH + at, dns))).await?;
    }
    Ok(())
}

async fn from(client: u32, to: SocketAddr) -> Result<UdpSocket> {
    let socket =
        UdpSocket::bind((Ipv4Addr::from_bits(Ipv4Addr::new(127, 16, 0, 1).to_bits() + client), 1053)).await?;
    socket.connect(to).await?;
    Ok(socket)
}

async fn query(client: u32, to: SocketAddr) -> Result<()> {
    let socket = from(client, to).await?;
    socket.send(b"query").await?;
    timeout(Duration::from_secs(10), socket.recv(&mut [0; 64]))
        .await
        .with_context(|| format!("query {client} was lost"))??;
    Ok(())
}
