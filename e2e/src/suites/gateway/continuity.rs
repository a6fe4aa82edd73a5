//! What must not be noticed by a client.

use std::cell::Cell;

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use super::world::{SERVED, World, at, http, same, signed, to};
use crate::{rig::eventually, traffic::Backend};

const HOST: &str = "www.shop.test";
/// Backends come and go, weights shift, and one weight is zero.
const BACKENDS: [&[(&str, u32)]; 5] = [
    &[("blue", 1)],
    &[("blue", 9), ("green", 1)],
    &[("blue", 0), ("green", 5), ("shop", 5)],
    &[("blue", 1)],
    &[("green", 1)],
];

pub async fn a_thousand_edits_fail_no_request() -> Result<()> {
    let mut world = World::with_gateway_api().await?;
    let pods = [world.tenant("shop", &[]).await?, Backend::start("shop").await?];
    for name in ["blue", "green"] {
        world.backend("shop", name).await?;
    }
    world.gateway("shop/site", "own", &[http("web", "*.shop.test")]).await?;
    world.put("EnvoyProfile edge/class", "traffic: {accessLog: {format: 'Off'}}").await?;
    let envoy = world.enter("shop", "site").await?;
    world.route("shop/site", "name: site", "", &[to("shop")]).await?;
    world.answers(&[("http://www.shop.test", "shop")]).await?;

    let (world, done) = (&world, &Cell::new(false));
    let load = ["/", "/extra"].map(async |path| {
        let (mut connection, mut requests) = (world.tcp(80).await?.http().await?, 0_u64);
        while !done.get() {
            let reply = connection.get(HOST, path).await?;
            ensure!(reply.status == 200, "request {requests} for {path} got {reply:?}");
            requests += 1;
        }
        Ok(requests)
    });
    let (requests, ()) = tokio::try_join!(try_join_all(load), async {
        edit(world, &pods).await?;
        done.set(true);
        Ok(())
    })?;
    println!("{requests:?} requests during 1,000 edits");
    ensure!(requests.iter().all(|&it| it >= 1000), "only {requests:?} requests were made");
    world.is("HTTPRoute shop/site", SERVED).await?;
    eventually("old clusters are gone", || async {
        same(&envoy.admin("/clusters").await?.contains("shop/blue"), &false)
    })
    .await?;
    ensure!(envoy.admin("/clusters").await?.contains("shop/green"), "the last backend has no cluster");
    Ok(())
}

/// Each edit is seen through before the next, so that none is coalesced away.
async fn edit(world: &World, pods: &[Backend; 2]) -> Result<()> {
    let mut probe = world.tcp(80).await?.http().await?;
    for (number, backends) in BACKENDS.into_iter().cycle().take(1000).enumerate() {
        // The other route names the host, so a virtual host comes and goes with it.
        match number % 14 {
            0 => world.route("shop/extra", "name: site", HOST, &[at("Exact", "/extra", "shop")]).await?,
            3 => {
                world
                    .cluster
                    .apply_object(&Backend::slice("shop", "shop", &[&pods[number / 14 % 2]]))
                    .await?;
            }
            5 => world.remove("HTTPRoute shop/extra").await?,
            _ => {}
        }
        let references: Vec<_> = backends
            .iter()
            .map(|(name, weight)| format!("{{name: {name}, port: 80, weight: {weight}}}"))
            .collect();
        let edit = number.to_string();
        let rule = format!("{}, backendRefs: [{}]", signed(&edit), references.join(", "));
        world.route("shop/site", "name: site", "", &[rule]).await?;
        loop {
            let reply = probe.get(HOST, "/").await?;
            ensure!(reply.status == 200, "edit {edit} gave {reply:?}");
            if reply.header("x-rule") == edit {
                let is_due = backends.iter().any(|&(name, weight)| name == reply.body && weight > 0);
                ensure!(is_due, "{} answered for {backends:?}", reply.body);
                break;
            }
        }
    }
    Ok(())
}
