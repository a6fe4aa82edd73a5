//! What a converged operator costs.

use std::time::Duration;

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;

use crate::{
    rig::{Cluster, KubeOvn, Operator, Upstream, repo, wait_ready},
    tools::Tool,
};

pub const TOOLS: &[Tool] = &[Tool::Kubernetes];

const REST: Duration = Duration::from_secs(35);
const TARGET_KIB: u64 = 30 << 10;

pub async fn run() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium).start().await?;
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    let operator = Operator::start(&cluster).await?;
    // The baseline: the same binary as a follower, with the controller that watches least.
    let least = Operator::builder(&cluster).args(["--controllers=priority"]).start().await?;
    cluster.install_webhooks(&operator).await?;
    cluster.apply_path(&repo("config/samples")).await?;
    wait_ready(&cluster.namespaced::<VpcPeering>("tenant-acme"), "hub").await?;

    // The cache's figures follow within half a minute.
    tokio::time::sleep(REST).await;
    let (mark, cpu) = (cluster.audit_mark().await?, operator.process().cpu_time()?);
    tokio::time::sleep(REST).await;
    let cpu = operator.process().cpu_time()?.saturating_sub(cpu);
    let writes = cluster.operator_writes_since(mark).await?.len();

    let [all, one] = [operator.process().rss()? >> 10, least.process().rss()? >> 10];
    let mib = |kib: u64| format!("{}.{} MiB", kib >> 10, (kib % 1024 * 10) >> 10);
    println!("Every controller, with config/samples applied: {} resident (target: under 30)", mib(all));
    println!("One controller, as a follower: {} resident; the first is {}% of it", mib(one), 100 * all / one);
    println!("In {REST:?} at rest: {cpu:?} of CPU, and {writes} writes besides the Lease");
    ensure!(all < TARGET_KIB && writes == 0, "a target was missed");
    Ok(())
}
