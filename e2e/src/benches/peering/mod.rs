//! Peering at scale: convergence against a bare client, the cost of one change, and the largest hub.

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
use serde_json::json;

use self::topology::{Star, TENANT, create, peer, peering};
use crate::{
    rig::{Cluster, KubeOvn, Operator, Upstream, eventually},
    tools::Tool,
};

mod replay;
mod topology;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes];

const CHANGES: u32 = 200;
const MIB: u64 = 1 << 20;

pub async fn run() -> Result<()> {
    let (cluster, kube_ovn, objects) = four_hubs(250).await?;
    let started = Instant::now();
    let (operator, ()) = tokio::try_join!(start(&cluster), all_ready(&cluster, objects))?;
    let converged = started.elapsed();
    kube_ovn.ensure_no_refusals().await?;
    let (peak, cpu) = (operator.process().peak_rss()? / MIB, operator.process().cpu_time()?);
    let made = operator.metric("marline_writes_total", &[]).await?;
    let writes = replay::record(&cluster).await?;
    let beside_many = one_change(&cluster, &operator).await?;
    drop((operator, kube_ovn, cluster));

    let (cluster, kube_ovn, objects) = four_hubs(250).await?;
    let (count, started) = (writes.len(), Instant::now());
    tokio::try_join!(replay::replay(&cluster, writes), all_ready(&cluster, objects))?;
    let bare = started.elapsed();
    drop((kube_ovn, cluster));

    let (cluster, kube_ovn, objects) = four_hubs(25).await?;
    let (operator, ()) = tokio::try_join!(start(&cluster), all_ready(&cluster, objects))?;
    let beside_few = one_change(&cluster, &operator).await?;
    let size = largest_hub(&cluster, objects + 2).await?;
    kube_ovn.ensure_no_refusals().await?;

    let convergence = converged.div_duration_f64(bare);
    let cost = beside_many.cpu.div_duration_f64(beside_few.cpu);
    println!("1,000 links, from the operator's start to every object Ready");
    println!(
        "  operator     {converged:>8.2?}  {made} writes, {cpu:.2?} of CPU, peak {peak} MiB (target: under 80)"
    );
    println!("  bare client  {bare:>8.2?}  {count} writes");
    println!("  ratio        {convergence:>8.2}  (target: at most 1.5)");
    println!("One change to a pair of VPCs, mean of {CHANGES}");
    for (links, Cost { cpu, latency }) in [("100", beside_few), ("1,000", beside_many)] {
        println!("  beside {links:>5} links  {cpu:>8.2?} of CPU, {latency:.2?} from apply to Ready");
    }
    println!("  ratio of CPU        {cost:>8.2}  (target: at most 1.5)");
    println!("A hub with 256 transit peers of two subnets each is stored in {} kB", size / 1000);
    ensure!(convergence <= 1.5 && cost <= 1.5 && peak < 80, "a target was missed");
    Ok(())
}

async fn four_hubs(spokes: usize) -> Result<(Cluster, KubeOvn, usize)> {
    // The spokes use all of 10.0.0.0/8, and a Service network there would not be accepted.
    let cluster = Cluster::builder().api_server_arg("--service-cluster-ip-range=192.168.0.0/16");
    let cluster = cluster.upstream(Upstream::KubeOvn).start().await?;
    cluster.operator_kubeconfig().await?;
    let stars = ["a", "b", "c", "d"].map(|hub| Star { hub, spokes, subnets_each: 1, transit: false });
    let objects = create(&cluster, &stars).await?;
    let kube_ovn = KubeOvn::status_only(&cluster).await?;
    Ok((cluster, kube_ovn, objects))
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

#[derive(Clone, Copy)]
struct Cost {
    cpu: Duration,
    latency: Duration,
}

/// Has a spoke offer one or the other of its subnets, which changes both Vpcs, three Subnets and two statuses.
async fn one_change(cluster: &Cluster, operator: &Operator) -> Result<Cost> {
    create(cluster, &[Star { hub: "pair", spokes: 1, subnets_each: 2, transit: false }]).await?;
    let ready = || {
        await_condition(cluster.namespaced(TENANT), "pairs0", |one: Option<&VpcPeering>| {
            one.is_some_and(is_ready)
        })
    };
    tokio::time::timeout(Duration::from_mins(1), ready()).await??;

    let (cpu, started) = (operator.process().cpu_time()?, Instant::now());
    for change in 0..CHANGES {
        let mut hub = peer("pair");
        hub["subnets"] = json!([format!("pairs0n{}", change % 2)]);
        cluster.apply_object(&peering("pairs0", &json!({ "vpcName": "pairs0", "peers": [hub] }))).await?;
        tokio::time::timeout(Duration::from_mins(1), ready()).await??;
    }
    Ok(Cost {
        cpu: operator.process().cpu_time()?.saturating_sub(cpu) / CHANGES,
        latency: started.elapsed() / CHANGES,
    })
}

/// The size of the hub's Vpc as the API server returns it.
async fn largest_hub(cluster: &Cluster, others: usize) -> Result<usize> {
    let objects =
        create(cluster, &[Star { hub: "large", spokes: 256, subnets_each: 2, transit: true }]).await?;
    all_ready(cluster, others + objects).await?;
    eventually("the hub has all of its links", || async {
        let stored = cluster.kubectl(&["get", "--raw", "/apis/kubeovn.io/v1/vpcs/large"]).await?;
        ensure!(
            stored.matches("\"remoteVpc\"").count() == 256 && stored.matches("\"reroute\"").count() == 256
        );
        Ok(stored.len())
    })
    .await
}
