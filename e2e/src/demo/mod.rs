//! What `hack/demo` shows.

use anyhow::Result;

use crate::{
    rig::{Cluster, Operator, Upstream},
    tools::Tool,
};

mod cache;

/// The outside programs that the demo runs.
pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy, Tool::Curl];

/// Runs the demo and, with `keep`, a shell after it.
pub async fn run(keep: bool) -> Result<()> {
    println!("Starting etcd, kube-apiserver and marline");
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    let _operator = Operator::start(&cluster).await?;
    print!("{}", cluster.kubectl(&["api-resources", "--api-group=marline.dev"]).await?);
    cache::show(&cluster).await?;
    if keep {
        cluster.shell().await?;
    }
    Ok(())
}
