//! Every replica serves xDS, and only the leader writes.

use std::time::Duration;

use anyhow::{Result, ensure};
use marline_api::listeners::EnvoyFleet;
use nix::sys::signal::Signal;
use tokio::net::TcpListener;

use super::world::{EDGE, OPEN, SHARED_PORTS, World, http, same, stream};
use crate::{
    rig::{Operator, eventually, status::ANOTHERS, stays},
    traffic::{Backend, Balancer},
};

/// So long that nothing here is the doing of a new leader.
const FLAGS: [&str; 2] = ["--controllers=listeners", "--lease-duration=10m"];

async fn two_replicas(flags: &[&str]) -> Result<(World, Operator)> {
    let world = World::without_fleet(flags).await?;
    world.apply_service(EDGE, "envoy", SHARED_PORTS).await?;
    world.apply_fleet(OPEN).await?;
    world.fleet_is("Pending").await?;
    let follower =
        Operator::builder(&world.cluster).args(FLAGS[..1].iter().chain(flags).copied()).start().await?;
    Ok((world, follower))
}

pub async fn the_leader_hears_what_other_replicas_envoys_answer() -> Result<()> {
    let (world, follower) = two_replicas(&["--lease-duration=4s"]).await?;
    let _envoy = world.fleet.start_envoy(follower.xds_address()).await?;
    world.fleet_is("Programmed").await?;
    world.tenant("shop", &[]).await?;
    let squatter = TcpListener::bind("0.0.0.0:5001").await?;
    world
        .set("shop/site", &[stream("free", "TCP", 5000, "shop"), stream("taken", "TCP", 5001, "shop")])
        .await?;
    world.listener_is("shop/site", "free", "Programmed=True Programmed").await?;
    world.listener_is("shop/site", "taken", "Programmed=False Rejected").await?;
    drop(squatter);
    world.set_is("shop/site", "Programmed").await?;
    same(&follower.metric("marline_leader", &[]).await?, &0.0)?;

    // What only the leader has planned, no Envoy has acknowledged.
    follower.signal(Signal::SIGSTOP)?;
    world.set("shop/later", &[http("web", "later.test", "shop")]).await?;
    world.listener_is("shop/later", "web", "Programmed=False Pending").await?;
    follower.signal(Signal::SIGCONT)?;
    world.set_is("shop/later", "Programmed").await?;

    world.operator.kill();
    world.serve("shop/last", &[http("web", "last.test", "shop")]).await?;
    world.answers_now(&[("http://last.test", "shop"), ("tcp://fleet:5001", "shop")]).await?;
    let fleet = world.cluster.namespaced::<EnvoyFleet>(EDGE).get("envoy").await?;
    same(&fleet.status.and_then(|it| it.connected_envoys), &Some(1))
}

pub async fn changes_and_new_envoys_need_no_leader() -> Result<()> {
    let (world, follower) = two_replicas(&FLAGS[1..]).await?;
    let service = Balancer::start(vec![world.operator.xds_address(), follower.xds_address()]).await?;
    let mut envoy = world.fleet.start_envoy(service.address).await?;
    world.tenant("shop", &[]).await?;
    world.serve("shop/site", &[http("web", "www.shop.test", "shop")]).await?;

    world.operator.signal(Signal::SIGSTOP)?;
    let (moved, started) = (Backend::start("moved").await?, std::time::Instant::now());
    world.cluster.apply_object(&Backend::slice("shop", "shop", &[&moved])).await?;
    world.answers(&[("http://www.shop.test", "moved")]).await?;
    println!("the change arrived after {:.1?}", started.elapsed());
    world.set("shop/new", &[http("web", "new.shop.test", "shop")]).await?;
    envoy.restart().await?;
    world.answers(&[("http://www.shop.test", "moved"), ("http://new.shop.test", "moved")]).await?;

    // The leader wakes with an old plan, and is the only replica left.
    follower.kill();
    world.cluster.api_server().signal(Signal::SIGSTOP)?;
    world.operator.signal(Signal::SIGCONT)?;
    let is_as_it_was = async || {
        let reply = crate::traffic::connect(([127, 0, 0, 1], 10080).into())
            .await?
            .http()
            .await?
            .get("new.shop.test", "/")
            .await?;
        same(&reply.summary(), "moved")
    };
    stays("Envoy does not go back", Duration::from_secs(8), is_as_it_was).await?;
    world.cluster.api_server().signal(Signal::SIGCONT)?;
    eventually("Envoy is connected again", || async {
        ensure!(envoy.stat("control_plane.connected_state").await? == 1);
        is_as_it_was().await
    })
    .await?;
    world.set_is("shop/new", "Programmed").await.map(drop)
}

pub async fn other_controllers_conditions_stay() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &[]).await?;
    world.serve("shop/site", &[http("web", "www.shop.test", "shop")]).await?;
    let theirs = |type_| serde_json::json!({"type": type_, "status": "True", "reason": ANOTHERS, "message": "it is done", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let patch = serde_json::json!([
        {"op": "add", "path": "/status/conditions/-", "value": theirs("DNSPublished")},
        {"op": "add", "path": "/status/listeners/0/conditions/-", "value": theirs("dns.example/Published")},
    ]);
    world
        .cluster
        .kubectl(&[
            "patch",
            "-n=shop",
            "mls/site",
            "--subresource=status",
            "--type=json",
            "-p",
            &patch.to_string(),
        ])
        .await?;
    for (backend, reason) in [("none", "BackendNotFound"), ("shop", "Programmed")] {
        world.set("shop/site", &[http("web", "www.shop.test", backend)]).await?;
        world.listener_is("shop/site", "web", &format!("dns.example/Published=True {ANOTHERS}")).await?;
        world
            .conditions_are(
                "shop/site",
                &[
                    &format!("Ready={} {reason}", if backend == "shop" { "True" } else { "False" }),
                    &format!("DNSPublished=True {ANOTHERS}"),
                ],
            )
            .await?;
    }
    Ok(())
}
