//! The oldest Kubernetes that the docs promise.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};
use marline_api::{cache::CacheTrackingPolicy, listeners::ListenerSet, peering::VpcPeering};
use marline_kit::OLDEST_MINOR;

use super::schema;
use crate::rig::{Cluster, KubeOvn, Operator, Upstream, eventually, files_in, repo, wait_ready, wait_reason};

/// Every "Kubernetes 1.N or later" must name the release that is tested here.
fn ensure_the_docs_agree() -> Result<()> {
    let mut stating = Vec::<PathBuf>::new();
    for page in files_in(&repo("docs"), "md")?.into_iter().chain([repo("README.md")]) {
        let text = fs::read_to_string(&page)?;
        for words in text.split_whitespace().collect::<Vec<_>>().windows(4) {
            if let ["Kubernetes", version, "or", later] = words
                && later.starts_with("later")
            {
                ensure!(*version == format!("1.{OLDEST_MINOR}"), "{} says {version}", page.display());
                stating.push(page.clone());
            }
        }
    }
    ensure!(stating.contains(&repo("docs/install.md")), "docs/install.md states no minimum");
    Ok(())
}

pub async fn it_takes_the_manifests_and_runs_the_operator() -> Result<()> {
    ensure_the_docs_agree()?;
    let cluster = Cluster::builder().oldest().without_crds().start().await?;
    let version = cluster.client().apiserver_version().await?;
    ensure!(version.minor == OLDEST_MINOR.to_string(), "hack/tools.yaml gives {}", version.git_version);

    let install = async |folder| {
        cluster
            .kubectl(&[
                "apply",
                "--server-side",
                "--warnings-as-errors",
                "-k",
                &repo(folder).to_string_lossy(),
            ])
            .await
    };
    install("config/default").await?;
    eventually("the fleet is accepted", || install("config/envoy")).await?;
    cluster.install_upstream(Upstream::KubeOvn).await?;
    cluster.install_upstream(Upstream::Cilium).await?;
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    // This release has no ServiceCIDRs, which must not hold the operator or a command up.
    let operator = Operator::builder(&cluster).args(["--write-endpoint-slices"]).start().await?;
    // No Service leads anywhere here, so the webhooks come back with URLs.
    cluster.delete(&fs::read_to_string(repo("config/webhooks/configurations.yaml"))?).await?;
    cluster.install_webhooks(&operator).await?;
    cluster.apply_path(&repo("config/samples")).await?;

    wait_ready(&cluster.namespaced::<VpcPeering>("tenant-acme"), "hub").await?;
    wait_ready(&cluster.all::<CacheTrackingPolicy>(), "marline").await?;
    wait_reason(&cluster.namespaced::<ListenerSet>("storefront"), "shop", "SecretNotFound").await?;
    eventually("each controller has written its statuses", || async {
        let unseen = "-o=jsonpath={.items[?(@.status.observedGeneration==-1)].kind}";
        let unseen = cluster.kubectl(&["get", "marline", "-A", unseen]).await?;
        ensure!(unseen.is_empty(), "not that of {unseen}");
        Ok(())
    })
    .await?;
    let mut graph = tokio::process::Command::new(Operator::binary()?);
    let graph =
        crate::rig::process::output(graph.args(["graph", "--live"]).env("KUBECONFIG", cluster.kubeconfig()));
    ensure!(graph.await?.contains("spoke01"));
    Ok(())
}

/// Its CEL is not that of later releases.
pub async fn it_agrees_with_the_admission_table() -> Result<()> {
    schema::ensure_agreement(&Cluster::builder().oldest().start().await?).await
}
