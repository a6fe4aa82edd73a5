use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde_json::json;

use super::fixture::{
    ANNOTATION, MARK, cilium_config, edit, ensure_silent_restart, namespace, operator, policy, wait_priority,
    wait_status,
};
use crate::rig::{Cluster, eventually};

pub async fn others_are_respected_and_marks_outlive_the_operator() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&cilium_config(true)).await?;
    let mut operator = operator(&cluster).start().await?;
    another_value_is_left(&cluster).await?;
    a_paused_namespace_is_left(&cluster).await?;
    drift_is_repaired_and_a_fight_reported(&cluster).await?;

    let theirs = format!("annotations: {{{ANNOTATION}: priority}}");
    let plain = ["plain", "restored", "shared"].map(|name| namespace(name, "")).concat();
    cluster.apply(&(plain + &namespace("batch", &theirs))).await?;
    let all = policy("all", "{namespaces: [batch, plain, restored, shared]}");
    cluster.apply(&all).await?;
    let status = wait_status(&cluster, "all", "Prioritized", "4 namespaces").await?;
    ensure!(status.unmanaged == ["batch"], "{status:?}");
    cluster.apply_as("argocd", &namespace("shared", &theirs)).await?;
    edit(&cluster, "velero", "restored", json!({"managedFields": [{}]})).await?;
    let restored = cluster.all::<Namespace>().get("restored").await?;
    ensure!(restored.managed_fields().is_empty(), "the restore kept {:?}", restored.managed_fields());
    ensure_silent_restart(&cluster, &mut operator).await?;

    operator.stop().await?;
    cluster.delete(&all).await?;
    operator.restart().await?;
    wait_priority(&cluster, &["batch", "shared"]).await?;
    for name in ["plain", "restored", "shared"] {
        wait_unmarked(&cluster, name).await?;
    }

    // A namespace that was exported to Git with our mark comes back each time that we clean it.
    cluster.apply(&policy("bystander", "{namespaces: [batch]}")).await?;
    let exported = namespace("exported", &format!("annotations: {{{ANNOTATION}: priority, {MARK}: 'true'}}"));
    for _ in 0..4 {
        cluster.apply_as("argocd", &exported).await?;
        wait_unmarked(&cluster, "exported").await?;
    }
    cluster.apply_as("argocd", &exported).await?;
    wait_status(&cluster, "bystander", "Prioritized", "no policy chooses exported, but").await.map(drop)
}

async fn another_value_is_left(cluster: &Cluster) -> Result<()> {
    let contested = policy("contested", "{namespaces: [slow, fine]}");
    cluster.apply(&(namespace("slow", "") + &namespace("fine", "") + &contested)).await?;
    wait_priority(cluster, &["fine", "slow"]).await?;

    edit(cluster, "helm", "slow", json!({"annotations": {ANNOTATION: "standard"}})).await?;
    let status = wait_status(cluster, "contested", "FieldContested", "helm set").await?;
    ensure!(status.prioritized == Some(1) && status.conditions.len() == 2, "not Stalled at 1: {status:?}");
    wait_unmarked(cluster, "slow").await?;
    cluster.delete(&contested).await?;
    wait_priority(cluster, &[]).await?;
    let slow = cluster.all::<Namespace>().get("slow").await?;
    ensure!(slow.annotations().get(ANNOTATION).is_some_and(|value| value == "standard"), "{slow:?}");
    Ok(())
}

async fn a_paused_namespace_is_left(cluster: &Cluster) -> Result<()> {
    let paused = policy("paused", "{namespaces: [frozen, fine]}");
    cluster.apply(&(namespace("frozen", "annotations: {marline.dev/paused: 'true'}") + &paused)).await?;
    wait_status(cluster, "paused", "Paused", "Namespace frozen").await?;
    wait_priority(cluster, &["fine"]).await?;
    cluster.apply(&namespace("frozen", "")).await?;
    wait_priority(cluster, &["fine", "frozen"]).await?;
    cluster.delete(&paused).await?;
    wait_priority(cluster, &[]).await
}

async fn drift_is_repaired_and_a_fight_reported(cluster: &Cluster) -> Result<()> {
    let fought = policy("fought", "{namespaces: [arena]}");
    cluster.apply(&(namespace("arena", "") + &fought)).await?;
    for round in 0..4 {
        wait_priority(cluster, &["arena"]).await?;
        let revert = json!({"annotations": {ANNOTATION: null, "round": round.to_string()}});
        edit(cluster, "janitor", "arena", revert).await?;
    }
    wait_status(cluster, "fought", "FieldContested", "janitor also sets").await?;
    cluster.delete(&fought).await?;
    wait_unmarked(cluster, "arena").await
}

async fn wait_unmarked(cluster: &Cluster, name: &str) -> Result<()> {
    eventually(&format!("{name} loses our mark"), || async {
        ensure!(!cluster.all::<Namespace>().get(name).await?.annotations().contains_key(MARK), "it is there");
        Ok(())
    })
    .await
}
