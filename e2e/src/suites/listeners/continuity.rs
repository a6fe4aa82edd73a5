//! What must not be noticed by a client.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::world::{EDGE, OPEN, SHARED_PORTS, World, http, https, same, stream, tls};
use crate::{
    rig::{Envoy, Operator, eventually, stays},
    traffic::{self, Backend, Balancer, Connection, Http, Sent, resources_sent},
};

/// Longer than the rig's Envoy takes to drain.
const DRAIN: Duration = Duration::from_secs(3);

struct Open {
    requests: [(Http, &'static str); 2],
    streams: [Connection; 3],
}

impl Open {
    async fn all(world: &World) -> Result<Self> {
        let https = async || world.tls(443, "www.shop.test").await?.http().await;
        Ok(Self {
            requests: [
                (https().await?, "www.shop.test"),
                (world.tcp(80).await?.http().await?, "plain.shop.test"),
            ],
            streams: [
                world.tcp(5000).await?,
                world.tls(443, "db.shop.test").await?,
                https().await?.websocket("www.shop.test").await?,
            ],
        })
    }

    /// Uses every connection for longer than a drain would let it live.
    async fn survive(&mut self, what: &str) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < DRAIN {
            self.work()
                .await
                .map_err(|error| error.context(format!("a connection did not survive {what}")))?;
            sleep(DRAIN / 10).await;
        }
        self.work().await
    }

    async fn work(&mut self) -> Result<()> {
        for (connection, host) in &mut self.requests {
            same(&connection.get(host, "/").await?.summary(), "shop")?;
        }
        for connection in &mut self.streams {
            same(&connection.say("hello").await?, "shop hello")?;
        }
        Ok(())
    }
}

pub async fn open_connections_survive() -> Result<()> {
    let flags = ["--controllers=listeners", "--lease-duration=5s"];
    let mut world = World::without_fleet(&flags[1..]).await?;
    let standby_address = (world.operator.xds_address().ip(), world.operator.xds_address().port() + 1).into();
    let balancer = Balancer::start(vec![standby_address, world.operator.xds_address()]).await?;
    world.apply_service(EDGE, "envoy", SHARED_PORTS).await?;
    world.apply_fleet(&format!("{OPEN}, loadBalancerClass: marline.dev/public")).await?;
    let envoy = world.fleet.start_envoy(balancer.address).await?;
    let shop = world.tenant("shop", &["*.shop.test"]).await?;
    let other = world.tenant("other", &["*.other.test"]).await?;
    world.serve("other/elder", &[http("web", "elder.other.test", "other")]).await?;
    let mut site = vec![
        https("web", "www.shop.test", "shop"),
        http("plain", "plain.shop.test", "shop"),
        tls("db", "db.shop.test", "shop"),
        stream("raw", "TCP", 5000, "shop"),
    ];
    world.serve("shop/site", &site).await?;
    world.answers(&[("https://www.shop.test", "shop"), ("tcp://fleet:5000", "shop")]).await?;
    let mut open = Open::all(&world).await?;
    open.work().await?;

    // It would win if a new leader forgot who holds what.
    world
        .set("other/elder", &[https("web", "www.shop.test", "other"), stream("raw", "TCP", 5000, "other")])
        .await?;
    world.set_is("other/elder", "HostnameConflict").await?;
    world
        .serve("other/site", &[https("web", "www.other.test", "other"), stream("raw", "UDP", 5000, "other")])
        .await?;
    world
        .serve(
            "other/site",
            &[tls("web", "www.other.test", "other"), http("plain", "plain.other.test", "other")],
        )
        .await?;
    world
        .apply_service(
            "other",
            "game",
            "type: LoadBalancer, loadBalancerClass: marline.dev/public, ports: [{port: 5100}]",
        )
        .await?;
    world.backend("shop", "next").await?;
    site[3] = stream("raw", "TCP", 5000, "next");
    world.serve("shop/site", &site).await?;
    world.answers(&[("tcp://fleet:5000", "next")]).await?;
    let rotated = world.certificate("shop", "tls", &["*.shop.test"]).await?.der()?;
    eventually("the new certificate is served", || async {
        same(&world.tls(443, "www.shop.test").await?.certificate.as_ref(), &Some(&rotated))
    })
    .await?;
    open.survive("another tenant's changes, a change of backends and a rotation").await?;
    world.added_ports_are(&["tcp-5000", "tcp-5100"]).await?;

    let before = resources_sent(&world.operator).await?;
    world.cluster.apply_object(&Backend::slice("other", "other", &[&other, &shop])).await?;
    world.answers(&[("tls://www.other.test", "shop"), ("http://plain.other.test", "shop")]).await?;
    // Two clusters use the Service: the routes' and the stream's.
    same(&resources_sent(&world.operator).await?.since(&before), "2 endpoints")?;

    let mark = world.cluster.audit_mark().await?;
    world.operator.restart().await?;
    wait_for_envoy(&world.operator, &envoy).await?;
    open.survive("a restart").await?;
    same(&resources_sent(&world.operator).await?.since(&Sent::default()), "")?;

    let standby = Operator::builder(&world.cluster).args(flags).start().await?;
    world.operator.kill();
    open.work().await?;
    wait_for_envoy(&standby, &envoy).await?;
    open.survive("a change of leader").await?;
    same(&resources_sent(&standby).await?.since(&Sent::default()), "")?;
    // Past the time that a new leader gives Envoys to come back.
    stays("nothing was written", Duration::from_secs(8), || async {
        let writes = world.cluster.operator_writes_since(mark).await?;
        same(&writes.iter().map(ToString::to_string).collect::<Vec<_>>(), &[""; 0])
    })
    .await?;
    world.serve("other/later", &[https("web", "later.other.test", "other")]).await?;
    open.work().await
}

async fn wait_for_envoy(operator: &Operator, envoy: &Envoy) -> Result<()> {
    eventually("Envoy is served again", || async {
        resources_sent(operator).await?;
        same(&envoy.stat("control_plane.connected_state").await?, &1)
    })
    .await
}

pub async fn a_thousand_backend_switches_fail_no_request() -> Result<()> {
    const HOST: &str = "www.shop.test";
    let (world, envoy) = World::start(OPEN).await?;
    world.tenant("shop", &[]).await?;
    for name in ["blue", "green"] {
        world.backend("shop", name).await?;
    }
    world.serve("shop/site", &[http("web", HOST, "shop")]).await?;
    world.answers(&[("http://www.shop.test", "shop")]).await?;

    let (address, done) = (world.fleet.tcp(80).await?, Arc::new(AtomicBool::new(false)));
    let load = (0..3).map(|_| {
        let done = done.clone();
        tokio::spawn(async move {
            let (mut connection, mut requests) = (traffic::connect(address).await?.http().await?, 0_u64);
            while !done.load(Ordering::Relaxed) {
                let reply = connection.get(HOST, "/").await?;
                ensure!(reply.status == 200, "request {requests} got {reply:?}");
                requests += 1;
            }
            Ok(requests)
        })
    });
    let load: Vec<_> = load.collect();

    // Each switch is seen through before the next, so that none is coalesced away.
    let mut probe = traffic::connect(address).await?.http().await?;
    for backend in ["blue", "green", "shop"].into_iter().cycle().take(1000) {
        world.set("shop/site", &[http("web", HOST, backend)]).await?;
        loop {
            let reply = probe.get(HOST, "/").await?;
            ensure!(reply.status == 200, "the switch to {backend} gave {reply:?}");
            if reply.body == backend {
                break;
            }
        }
    }
    done.store(true, Ordering::Relaxed);
    let requests: u64 = try_join_all(load).await?.into_iter().sum::<Result<_>>()?;
    println!("{requests} requests during 1,000 switches");
    ensure!(requests >= 1000, "only {requests} requests were made");
    ensure!(
        envoy.stat("cluster_manager.cluster_added").await? > 1000,
        "a switch did not bring a new cluster"
    );
    eventually("old clusters are gone", || async {
        same(&envoy.stat("cluster_manager.active_clusters").await?, &2)
    })
    .await
}
