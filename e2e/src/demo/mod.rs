//! What `hack/demo` shows.

use anyhow::Result;

use crate::{
    rig::{Cluster, Operator, Upstream},
    tools::Tool,
};

mod cache;
mod priority;

/// The outside programs that the demo runs.
pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy, Tool::Curl];

/// Runs the demo and, with `keep`, a shell after it.
pub async fn run(keep: bool) -> Result<()> {
    println!("Starting etcd, kube-apiserver and marline");
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium).start().await?;
    let _operator = Operator::builder(&cluster).args(priority::OPERATOR_ARGS).start().await?;
    print!("{}", cluster.kubectl(&["api-resources", "--api-group=marline.dev"]).await?);
    priority::show(&cluster).await?;
    cache::show(&cluster).await?;
    if keep {
        cluster.shell().await?;
    }
    Ok(())
}
