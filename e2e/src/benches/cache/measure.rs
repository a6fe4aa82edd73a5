//! Runs one process until it has synced, and reads its memory from the kernel.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use marline_api::cache::CacheTrackingPolicy;

use super::Workload;
use crate::rig::{Cluster, Operator, Process, audit::Mark, eventually_within, wait_ready};

const PATIENCE: Duration = Duration::from_mins(5);
/// Lets buffers be freed before memory counts as steady.
const SETTLE: Duration = Duration::from_secs(3);

/// In MiB.
pub struct Memory {
    pub steady: f64,
    pub peak: f64,
    /// What marline counts against its budget.
    pub held: f64,
    pub synced_in: Duration,
}

#[expect(clippy::cast_precision_loss, reason = "far below 2^52")]
fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

async fn settled(process: &Process, started: Instant) -> Result<Memory> {
    let synced_in = started.elapsed();
    tokio::time::sleep(SETTLE).await;
    Ok(Memory { steady: mib(process.rss()?), peak: mib(process.peak_rss()?), held: 0.0, synced_in })
}

/// A reflector's start alone: it is spared the relist.
pub async fn baseline(cluster: &Cluster, args: &[&str], workload: &Workload) -> Result<Memory> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("reflector"));
    command.args(args).env("KUBECONFIG", cluster.kubeconfig());
    let started = Instant::now();
    let process = Process::spawn(&format!("reflector{}-{}", args.concat(), workload.objects()), command)?;
    let count: u32 = eventually_within("the reflector syncs", PATIENCE, || async {
        Ok(process.log()?.trim().strip_prefix("synced ").context("it has not")?.parse()?)
    })
    .await?;
    ensure!(count >= workload.objects(), "the reflector holds only {count} objects");
    settled(&process, started).await
}

pub async fn idle(cluster: &Cluster) -> Result<Memory> {
    let started = Instant::now();
    let operator = Operator::start(cluster).await?;
    wait_ready(&cluster.all::<CacheTrackingPolicy>(), "marline").await?;
    let memory = settled(operator.process(), started).await?;
    operator.stop().await?;
    Ok(memory)
}

/// Steady memory is taken before the relist, and the peak after it.
pub async fn operator(cluster: &mut Cluster, workload: &Workload) -> Result<Memory> {
    let (mark, started) = (cluster.audit_mark().await?, Instant::now());
    let operator = Operator::builder(cluster).spawn().await?;
    listed(cluster, mark).await?;
    let mut memory = settled(operator.process(), started).await?;
    let known = operator.metric("marline_cache_known_objects", &[]).await?;
    ensure!(known >= f64::from(workload.objects()), "marline knows only {known} objects");
    memory.held = operator.metric("marline_cache_held_bytes", &[]).await? / f64::from(1 << 20);
    ensure!((memory.held > 0.0) == workload.labelled, "marline holds {} MiB", memory.held);

    // A server that has restarted cannot resume a watch.
    let mark = cluster.audit_mark().await?;
    // It denies everyone until it has read the roles.
    cluster.allow_denials();
    cluster.stop_api_server().await?;
    // Reading 500 MB back can outlast the rig's patience. The wait for the relist has more.
    if cluster.start_api_server().await.is_err() {
        cluster.api_server().ensure_running()?;
    }
    listed(cluster, mark).await?;
    memory.peak = settled(operator.process(), started).await?.peak;
    Ok(memory)
}

/// Waits until the operator has listed both kinds and begun to watch them, with and without the label.
async fn listed(cluster: &Cluster, since: Mark) -> Result<()> {
    eventually_within("marline lists", PATIENCE, || async {
        let mut requests = cluster.audit_since(since).await?;
        requests.retain(|request| request.by_operator() && request.object.namespace.is_empty());
        for (resource, labelled) in
            [("secrets", false), ("secrets", true), ("configmaps", false), ("configmaps", true)]
        {
            let mut ours = requests.iter().filter(|request| {
                request.object.resource == resource && request.uri.contains("tracked-by") == labelled
            });
            let done =
                ours.any(|request| request.verb == "list") && ours.any(|request| request.verb == "watch");
            ensure!(done, "not yet {resource} (labelled: {labelled})");
        }
        Ok(())
    })
    .await
}
