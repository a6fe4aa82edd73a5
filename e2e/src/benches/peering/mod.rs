//! Peering at scale and under churn. This part: convergence against a bare client, and the largest hub.

use std::{
    collections::HashSet,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use kube::{
    ResourceExt,
    runtime::{WatchStreamExt, wait::await_condition, watcher},
};
use marline_api::peering::VpcPeering;

use self::topology::{Group, Star, TENANT, create};
use crate::{
    rig::{Cluster, Operator, eventually},
    tools::Tool,
};

mod churn;
mod commands;
mod group;
mod replay;
mod topology;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn];

const PARTS: [&str; 5] = ["convergence", "hub", "group", "commands", "churn"];
const RUNS: usize = 5;
const LINKS: Group = Group { hubs: 4, spokes: 250 };
const MIB: u64 = 1 << 20;

/// Runs the parts that are named, or all.
pub async fn run(args: Vec<String>) -> Result<()> {
    ensure!(args.iter().all(|it| PARTS.contains(&it.as_str())), "choose from {}", PARTS.join(", "));
    let mut missed = Vec::new();
    for part in PARTS.into_iter().filter(|part| args.is_empty() || args.iter().any(|it| it == part)) {
        let outcome = match part {
            "convergence" => Box::pin(convergence()).await,
            "hub" => Box::pin(largest_hub()).await,
            "group" => group::run().await,
            "commands" => commands::run(),
            _ => Box::pin(churn::run()).await,
        };
        missed.extend(outcome.err().map(|error| format!("{part}: {error:#}")));
    }
    ensure!(missed.is_empty(), "{}", missed.join("\n"));
    Ok(())
}

async fn convergence() -> Result<()> {
    println!("1,000 links, from the operator's start to every object Ready");
    println!("  operator  writes      CPU  peak, MiB  bare client  writes  ratio");
    let mut is_met = true;
    for _ in 0..RUNS {
        let (cluster, kube_ovn, objects) = LINKS.start().await?;
        let started = Instant::now();
        let (operator, ()) = tokio::try_join!(start(&cluster), all_ready(&cluster, objects))?;
        let converged = started.elapsed();
        kube_ovn.ensure_no_refusals().await?;
        let (peak, cpu) = (operator.process().peak_rss()? / MIB, operator.process().cpu_time()?);
        let made = operator.metric("marline_writes_total", &[]).await?;
        let writes = replay::record(&cluster).await?;
        drop((operator, kube_ovn, cluster));

        let (cluster, _kube_ovn, objects) = LINKS.start().await?;
        // An administrator would be spared the token's check and RBAC.
        let client = cluster.client_as("marline-system", "marline").await?;
        let (count, started) = (writes.iter().map(Vec::len).sum::<usize>(), Instant::now());
        tokio::try_join!(replay::replay(&client, writes), all_ready(&cluster, objects))?;
        let bare = started.elapsed();
        let ratio = converged.div_duration_f64(bare);
        println!(
            "  {converged:>8.2?}  {made:>6}  {cpu:>7.2?}  {peak:>9}  {bare:>11.2?}  {count:>6}  {ratio:>5.2}"
        );
        is_met &= ratio <= 1.25 && peak < 80;
    }
    ensure!(is_met, "missed: within 1.25x the bare client and under 80 MiB, in every run");
    Ok(())
}

async fn start(cluster: &Cluster) -> Result<Operator> {
    Operator::builder(cluster).args(["--controllers=peering"]).start().await
}

fn is_ready(peering: &VpcPeering) -> bool {
    peering.status.as_ref().is_some_and(|status| {
        status.observed_generation == peering.metadata.generation
            && status
                .conditions
                .iter()
                .any(|condition| condition.type_ == "Ready" && condition.status == "True")
    })
}

async fn all_ready(cluster: &Cluster, objects: usize) -> Result<()> {
    let wait = async {
        let mut changes =
            pin!(watcher(cluster.all::<VpcPeering>(), watcher::Config::default()).applied_objects());
        let mut ready = HashSet::new();
        while ready.len() < objects {
            let peering = changes.try_next().await?.context("the watch ended")?;
            if is_ready(&peering) {
                ready.insert(peering.name_any())
            } else {
                ready.remove(&peering.name_any())
            };
        }
        Ok(())
    };
    tokio::time::timeout(Duration::from_mins(5), wait).await.context("waiting for every VpcPeering")?
}

async fn wait_for(cluster: &Cluster, name: &str) -> Result<()> {
    let ready = await_condition(cluster.namespaced(TENANT), name, |one: Option<&VpcPeering>| {
        one.is_some_and(is_ready)
    });
    Ok(tokio::time::timeout(Duration::from_mins(1), ready).await?.map(drop)?)
}

async fn largest_hub() -> Result<()> {
    let (cluster, kube_ovn, _) = Group { hubs: 0, spokes: 0 }.start().await?;
    let objects =
        create(&cluster, Star { hub: "large", spokes: 256, subnets_each: 2, transit: true }).await?;
    let _running = tokio::try_join!(start(&cluster), all_ready(&cluster, objects))?;
    let size = eventually("the hub has all of its links", || async {
        let stored = cluster.kubectl(&["get", "--raw", "/apis/kubeovn.io/v1/vpcs/large"]).await?;
        ensure!(
            stored.matches("\"remoteVpc\"").count() == 256 && stored.matches("\"reroute\"").count() >= 256
        );
        Ok(stored.len())
    });
    println!("A hub with 256 transit peers of two subnets each is stored in {} kB", size.await? / 1000);
    kube_ovn.ensure_no_refusals().await
}
