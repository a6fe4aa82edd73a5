//! The priority steps: the annotation, and an endpoint that overtakes a backlog.

use anyhow::{Result, ensure};
use marline_api::priority::PriorityNamespacePolicy;
use tokio::time::Instant;

use crate::rig::{
    Cluster,
    cilium::{Agents, Endpoint, History},
    wait_ready,
};

/// Cilium does not run in the demo, so the operator writes the slices. It needs Cilium's CRDs.
pub const OPERATOR_ARGS: [&str; 1] = ["--write-endpoint-slices"];

const BACKLOG: usize = 100;

/// Shows what the policy in `config/samples` does.
pub async fn show(cluster: &Cluster) -> Result<()> {
    annotations(cluster).await?;
    overtaking(cluster).await
}

async fn annotations(cluster: &Cluster) -> Result<()> {
    println!(
        "\n== PriorityNamespacePolicy: kube-system is listed, payments selected, and ledger is its peer"
    );
    wait_ready(&cluster.all::<PriorityNamespacePolicy>(), "critical").await?;
    let columns =
        r"-o=custom-columns=NAME:.metadata.name,CES-NAMESPACE:.metadata.annotations.cilium\.io/ces-namespace";
    let table = cluster
        .kubectl(&["get", "namespaces", "kube-system", "payments", "ledger", "default", columns])
        .await?;
    print!("{table}");
    let annotated: Vec<_> = table.lines().skip(1).map(|row| row.trim_end().ends_with("priority")).collect();
    ensure!(annotated == [true, true, true, false], "the wrong namespaces are annotated");
    Ok(())
}

async fn overtaking(cluster: &Cluster) -> Result<()> {
    println!(
        "\nPods start in {BACKLOG} batch namespaces, then one in payments; slices are written at 10 a second"
    );
    let agents = Agents::new(cluster);
    let batch = Agents::namespaces(cluster, "batch", BACKLOG).await?;
    let history = History::record(&agents).await?;
    agents.put_all(batch.iter().map(|namespace| Endpoint::new(namespace, "job", 2000))).await?;

    let started = Instant::now();
    agents.put(&Endpoint::new("payments", "api", 1000)).await?;
    let (place, urgent) = history.wait_for("payments", "api", 1000).await?;
    let (mut overtaken, mut last) = (0, urgent.at);
    for namespace in &batch {
        let (later, seen) = history.wait_for(namespace, "job", 2000).await?;
        overtaken += usize::from(later > place);
        last = last.max(seen.at);
    }
    println!(
        "  payments/api was in its slice after {:.0?}, ahead of {overtaken} that were queued before it",
        urgent.at - started
    );
    println!("  the last of those followed after {:.1?}", last - started);
    ensure!(overtaken > 0, "the priority endpoint overtook nothing");
    Ok(())
}
