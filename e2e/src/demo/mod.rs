//! What `hack/demo` shows: `config/samples` applied to real components, and each result at work.

use anyhow::{Result, ensure};

use crate::{
    rig::{Cluster, KubeOvn, Operator, Ovn, Upstream, eventually, repo},
    tools::Tool,
};

mod cache;
mod gateway;
pub(crate) mod listeners;
mod peering;
mod priority;

/// The outside programs that the demo runs.
pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy, Tool::GatewayApi, Tool::Curl];

/// Runs the demo and, with `keep`, a shell after it.
pub async fn run(keep: bool) -> Result<()> {
    println!("Starting etcd, kube-apiserver and OVN");
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium).start();
    let (cluster, ovn) = tokio::try_join!(cluster, Ovn::start())?;
    cluster.install_gateway_api().await?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;

    println!("Starting marline, and applying config/samples");
    let operator = Operator::builder(&cluster).args(priority::OPERATOR_ARGS).start().await?;
    cluster.install_webhooks(&operator).await?;
    cluster.apply_path(&repo("config/samples")).await?;

    priority::show(&cluster).await?;
    cache::show(&cluster).await?;
    let storefront = listeners::start(&cluster, &operator).await?;
    show_resources(&cluster).await?;
    peering::show(&cluster, &ovn, &kube_ovn).await?;
    listeners::show(&cluster, &storefront).await?;
    let _envoy = gateway::show(&cluster, &operator).await?;

    println!("\nEvery sample works.");
    if keep {
        cluster.shell().await?;
    }
    Ok(())
}

async fn show_resources(cluster: &Cluster) -> Result<()> {
    let ready = r#"-o=jsonpath={range .items[*]}{.kind} {.metadata.name} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}"#;
    eventually("every sample is Ready", || async {
        let states = cluster.kubectl(&["get", "marline", "-A", ready]).await?;
        ensure!(!states.is_empty() && states.lines().all(|line| line.ends_with(" True")), states);
        Ok(())
    })
    .await?;
    print!("\n$ kubectl get marline -A\n{}", cluster.kubectl(&["get", "marline", "-A"]).await?);
    Ok(())
}
