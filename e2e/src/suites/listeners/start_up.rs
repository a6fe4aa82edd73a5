//! An Envoy that starts while marline is away, or goes away.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use tokio::{
    io::{AsyncReadExt, copy},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::timeout,
};

use super::world::{EDGE, OPEN, SHARED_PORTS, World, https, same};
use crate::{
    rig::{self, eventually, stays},
    traffic::Leaf,
};

/// Longer than Envoy waits for any resource by default.
const PATIENCE: Duration = Duration::from_secs(18);

pub async fn envoy_is_ready_only_with_all_its_configuration() -> Result<()> {
    let world = World::without_fleet(&[]).await?;
    world.apply_service(EDGE, "envoy", SHARED_PORTS).await?;
    world.apply_fleet(OPEN).await?;
    world.tenant("shop", &[]).await?;
    let Leaf { certificate, key } = world.ca.issue(&["www.shop.test"])?;
    let long = Leaf { certificate: certificate + &world.ca.pem().repeat(90), key };
    world.cluster.apply_object(&long.secret("shop", "tls")).await?;
    world.set("shop/site", &[https("web", "www.shop.test", "shop")]).await?;
    world.set_is("shop/site", "NoEnvoys").await?;

    let (budget, relay) = (watch::Sender::new(0), TcpListener::bind("127.0.0.1:0").await?);
    let address = relay.local_addr()?;
    tokio::spawn(pass_on(relay, world.operator.xds_address(), budget.subscribe()));
    let envoy = world.fleet.start_envoy(address).await?;
    let unready = || async {
        let probe = timeout(Duration::from_secs(1), rig::http::get("127.0.0.1:10900", "/ready")).await;
        ensure!(
            !probe.is_ok_and(|answer| answer.is_ok()) && envoy.admin("/ready").await.is_err(),
            "it is ready"
        );
        Ok(())
    };
    stays("Envoy has nothing", PATIENCE, unready).await?;

    // Enough for the listeners, and not for the long chain.
    budget.send_replace(25_000);
    eventually("Envoy has its listeners", || envoy.stat("sds.shop/tls.update_attempt")).await?;
    stays("Envoy has no certificate", PATIENCE, unready).await?;
    same(&envoy.stat("sds.shop/tls.update_success").await?, &0)?;

    budget.send_replace(u64::MAX);
    eventually("Envoy is ready", || rig::http::get("127.0.0.1:10900", "/ready")).await?;
    world.answers_now(&[("https://www.shop.test", "shop")]).await?;
    rig::http::get("[::1]:10900", "/ready").await.map(drop)
}

/// Ends each connection once the server has sent as many bytes as the budget allows.
async fn pass_on(listener: TcpListener, server: SocketAddr, budget: watch::Receiver<u64>) -> Result<()> {
    loop {
        let (mut from_envoy, mut to_envoy) = listener.accept().await?.0.into_split();
        let (from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
        let mut from_server = from_server.take(*budget.borrow());
        tokio::spawn(async move {
            tokio::select! {
                _ = copy(&mut from_envoy, &mut to_server) => {}
                _ = copy(&mut from_server, &mut to_envoy) => {}
            }
        });
    }
}
