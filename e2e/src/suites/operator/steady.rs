use std::time::Duration;

use anyhow::{Result, ensure};
use marline_api::{cache::CacheTrackingPolicy, peering::VpcPeering};

use crate::rig::{
    Cluster, KubeOvn, Operator, Upstream,
    audit::{Mark, OPERATOR},
    eventually, files_in, repo, stays, wait_ready, wait_reason,
};

const QUIET: Duration = Duration::from_secs(5);

async fn is_silent(cluster: &Cluster, since: Mark) -> Result<()> {
    let writes = cluster.operator_writes_since(since).await?;
    ensure!(writes.is_empty(), "{}", writes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
    Ok(())
}

pub async fn a_missing_crd_is_a_status_and_a_converged_operator_is_silent() -> Result<()> {
    let cluster = Cluster::start().await?;
    let mut operator = Operator::start(&cluster).await?;
    let mut samples = String::new();
    for file in
        files_in(&repo("config/samples"), "yaml")?.iter().filter(|file| !file.ends_with("kustomization.yaml"))
    {
        samples.extend(["\n---\n", &std::fs::read_to_string(file)?]);
    }
    let (namespaces, rest): (Vec<_>, Vec<_>) =
        samples.split("\n---").partition(|one| one.contains("\nkind: Namespace\n"));
    let without_kube_ovn: Vec<_> =
        namespaces.into_iter().chain(rest).filter(|one| !one.contains("kubeovn.io/v1")).collect();
    cluster.apply(&without_kube_ovn.join("\n---")).await?;

    let peerings = cluster.namespaced::<VpcPeering>("tenant-acme");
    wait_reason(&peerings, "hub", "DependencyMissing").await?;
    wait_ready(&cluster.all::<CacheTrackingPolicy>(), "marline").await?;

    cluster.install_upstream(Upstream::KubeOvn).await?;
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    cluster.apply_path(&repo("config/samples")).await?;
    cluster.install_webhooks(&operator).await?;
    for name in ["hub", "spoke01"] {
        wait_ready(&peerings, name).await?;
    }

    // The cache's figures are refreshed half a minute after a start at the earliest, so not during what follows.
    operator.restart().await?;
    eventually("the operator comes to rest", || async {
        let mark = cluster.audit_mark().await?;
        stays("no write", QUIET, || is_silent(&cluster, mark)).await
    })
    .await?;
    let unseen = cluster
        .kubectl(&["get", "marline", "-A", "-o=jsonpath={.items[?(@.status.observedGeneration==-1)].kind}"])
        .await?;
    ensure!(unseen.is_empty(), "no controller has looked at {unseen}");

    let mark = cluster.audit_mark().await?;
    operator.restart().await?;
    stays("a restart writes nothing", QUIET, || is_silent(&cluster, mark)).await?;
    for controller in ["peering", "listeners", "priority", "cache"] {
        operator.metric("marline_reconcile_duration_seconds_count", &[("controller", controller)]).await?;
    }
    let renewals = cluster.audit_since(mark).await?;
    ensure!(
        renewals
            .iter()
            .any(|entry| entry.by_operator() && entry.is_write() && entry.object.resource == "leases")
    );
    Ok(())
}

pub async fn peering_alone_needs_no_other_role() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    cluster.operator_kubeconfig().await?;
    for file in files_in(&repo("config/rbac"), "yaml")? {
        if !["operator.yaml", "peering.yaml", "kustomization.yaml"].iter().any(|kept| file.ends_with(kept)) {
            cluster.delete(&std::fs::read_to_string(file)?).await?;
        }
    }
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    let _operator = Operator::builder(&cluster).env("MARLINE_CONTROLLERS", "peering").start().await?;
    for sample in ["vpcs", "vpcpeering"] {
        cluster.apply_path(&repo(&format!("config/samples/{sample}.yaml"))).await?;
    }
    wait_ready(&cluster.namespaced::<VpcPeering>("tenant-acme"), "hub").await?;

    let can = ["auth", "can-i", "get", "secrets", "-n=tenant-acme", "--as", OPERATOR];
    let answer = cluster.kubectl(&can).await.err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(answer.trim_end().ends_with("no"), "peering's roles reach a tenant's Secrets: {answer}");
    Ok(())
}
