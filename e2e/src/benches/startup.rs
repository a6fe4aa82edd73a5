//! What each part of the rig costs a test before it can begin.

use std::time::Instant;

use anyhow::Result;

use crate::{
    rig::{Cluster, Ovn, Upstream},
    tools::Tool,
};

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn];

pub async fn run() -> Result<()> {
    let cluster = timed("etcd and kube-apiserver", Cluster::builder().without_crds().start()).await?;
    println!(
        "{:<28}{:>6.2} s",
        "  kube-apiserver's CPU time",
        cluster.api_server().cpu_time()?.as_secs_f64()
    );
    timed("marline's CRDs", cluster.install_crds()).await?;
    for project in [Upstream::KubeOvn, Upstream::Cilium, Upstream::KubeVirt, Upstream::Multus] {
        timed(&format!("{project:?} CRDs"), cluster.install_upstream(project)).await?;
    }
    timed("OVN", Ovn::start()).await.map(drop)
}

async fn timed<T>(what: &str, step: impl Future<Output = Result<T>>) -> Result<T> {
    let started = Instant::now();
    let value = step.await?;
    println!("{what:<28}{:>6.2} s", started.elapsed().as_secs_f64());
    Ok(value)
}
