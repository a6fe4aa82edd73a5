//! What marline puts on other people's objects: the priority annotation, cache labels, and Cilium's slices.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use marline_api::{cache::CacheTrackingPolicy, priority::PriorityNamespacePolicy};

use super::stage::Stage;
use crate::rig::{
    Cluster,
    cilium::{Agents, Endpoint},
    eventually, wait_ready,
};

const ANNOTATION: &str = "cilium.io/ces-namespace";
const LABEL: &str = "tracked-by.marline.dev/marline";

fn policies(label: &str) -> String {
    format!(
        "
apiVersion: marline.dev/v1alpha1
kind: PriorityNamespacePolicy
metadata: {{name: critical}}
spec: {{namespaceSelector: {{matchLabels: {{tier: {label}}}}}}}
---
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata: {{name: marline}}
spec:
  track: [{{kind: Secret, selector: {{matchLabels: {{tier: {label}}}}}}}]"
    )
}

pub async fn store(Stage { cluster, .. }: &Stage) -> Result<()> {
    let agents = Agents::new(cluster);
    agents
        .put_all(["shop", "rival"].map(|namespace| Endpoint::new(namespace, "web", 1000).of_pod(1)))
        .await?;
    cluster.apply(&policies("critical")).await?;
    wait_for_marks(cluster, true).await?;
    agents.wait_in_step().await.map(drop)
}

/// This build knows the release's marks for its own, and takes off those alone.
pub async fn release(Stage { cluster, .. }: &Stage) -> Result<()> {
    let agents = Agents::new(cluster);
    let homes = agents.wait_in_step().await?;
    agents.put(&Endpoint::new("shop", "web", 1001).of_pod(1)).await?;
    ensure!(agents.wait_in_step().await? == homes, "an endpoint moved to another slice");
    cluster.apply(&policies("none")).await?;
    wait_for_marks(cluster, false).await
}

async fn wait_for_marks(cluster: &Cluster, expected: bool) -> Result<()> {
    wait_ready(&cluster.all::<PriorityNamespacePolicy>(), "critical").await?;
    wait_ready(&cluster.all::<CacheTrackingPolicy>(), "marline").await?;
    let is_priority = async |name| {
        anyhow::Ok(cluster.all::<Namespace>().get(name).await?.annotations().contains_key(ANNOTATION))
    };
    eventually("the marks follow the policies", || async {
        let secret = cluster.namespaced::<Secret>("shop").get("session-key").await?;
        ensure!(secret.labels().contains_key(LABEL) == expected, "the Secret has {:?}", secret.labels());
        ensure!(is_priority("shop").await? == expected, "the namespace does not");
        ensure!(is_priority("batch").await?, "someone else's annotation is gone");
        Ok(())
    })
    .await
}
