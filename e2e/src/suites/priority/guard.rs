use anyhow::{Result, ensure};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::process::Command;

use super::fixture::{
    cilium_config, cluster_with_cilium, ensure_no_writes, is, operator, policy, slice_writer, wait_metric,
    wait_status,
};
use crate::rig::{
    Cluster, Operator,
    cilium::{Agents, CiliumOperator, Endpoint},
    repo,
};

const THEIR_SLICE: &str = "
apiVersion: cilium.io/v2alpha1
kind: CiliumEndpointSlice
metadata: {name: ces-theirs}
namespace: default
endpoints: [{name: second, id: 7}]
";

pub async fn a_second_writer_stops_ours() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let agents = Agents::new(&cluster);
    for manifest in
        [cilium_config(true), CiliumOperator::manifest(""), policy("critical", "{namespaces: [default]}")]
    {
        cluster.apply(&manifest).await?;
    }
    let turned_off = CiliumOperator::manifest(CiliumOperator::OFF);

    // It is set to write, though it has not yet.
    let writer = slice_writer(&cluster, 50, 50).start().await?;
    ensure_stopped(&cluster, "first", "Deployment kube-system/cilium-operator is set").await?;
    wait_metric(&writer, "marline_ces_writer_conflict", &[], is(1)).await?;
    cluster.apply(&turned_off).await?;
    agents.wait_in_step().await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    wait_metric(&writer, "marline_ces_writer_conflict", &[], is(0)).await?;

    // It writes all the same.
    cluster.apply_as("cilium-operator-generic", THEIR_SLICE).await?;
    ensure_stopped(&cluster, "second", "less than a minute ago").await?;

    // It wrote long ago, but nothing shows that it has stopped.
    cluster.delete(&turned_off).await?;
    wait_status(&cluster, "critical", "WriterConflict", "ces-theirs").await?;
    let backdate = json!([
        {"op": "replace", "path": "/metadata/managedFields/0/time", "value": "2020-01-01T00:00:00Z"},
        // The server ignores a change to those times alone.
        {"op": "add", "path": "/metadata/labels", "value": {"age": "old"}},
    ]);
    let backdate = Patch::<()>::Json(serde_json::from_value(backdate)?);
    agents.slices().patch("ces-theirs", &PatchParams::default(), &backdate).await?;
    ensure_stopped(&cluster, "third", "ces-theirs").await?;

    // It wrote long ago and is turned off: a migration.
    cluster.apply(&turned_off).await?;
    ensure!(agents.wait_in_step().await?["default/second"] == "ces-theirs", "its slice was not adopted");

    a_refused_write_is_reported_and_retried(&cluster, &agents).await?;
    cluster.apply(&cilium_config(false)).await?;
    wait_status(&cluster, "critical", "SlicesDisabled", "Cilium does not use slices").await?;

    // Ours is turned off, and theirs never turned back on.
    writer.stop().await?;
    cluster.apply(&cilium_config(true)).await?;
    let _plain = operator(&cluster).start().await?;
    wait_status(&cluster, "critical", "SlicesDisabled", "runs with slices off").await?;
    cluster.delete(&turned_off).await?;
    wait_status(&cluster, "critical", "SlicesDisabled", "no longer does").await.map(drop)
}

async fn ensure_stopped(cluster: &Cluster, endpoint: &str, words: &str) -> Result<()> {
    let status = wait_status(cluster, "critical", "WriterConflict", words).await?;
    ensure!(status.conditions.iter().any(|condition| condition.type_ == "Stalled"), "{status:?}");
    ensure_no_writes(cluster, &Endpoint::new("default", endpoint, 1000)).await
}

async fn a_refused_write_is_reported_and_retried(cluster: &Cluster, agents: &Agents) -> Result<()> {
    cluster.allow_denials();
    let read_only = json!([{"op": "replace", "path": "/rules/1/verbs", "value": ["list"]}]);
    let read_only = Patch::<()>::Json(serde_json::from_value(read_only)?);
    cluster.all::<ClusterRole>().patch("marline-slice-writer", &PatchParams::default(), &read_only).await?;
    agents.put(&Endpoint::new("default", "first", 1001)).await?;
    wait_status(cluster, "critical", "WriteRefused", "forbidden").await?;
    cluster.apply_path(&repo("config/rbac/priority.yaml")).await?;
    agents.wait_in_step().await?;
    wait_status(cluster, "critical", "Prioritized", "1 namespace").await.map(drop)
}

pub async fn a_writer_without_its_role_says_so() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    cluster.allow_denials();
    cluster.operator_kubeconfig().await?;
    cluster.kubectl(&["delete", "clusterrolebinding", "marline-slice-writer"]).await?;
    cluster.apply(&policy("critical", "{namespaces: [default]}")).await?;
    let _writer = slice_writer(&cluster, 50, 50).spawn().await?;
    let status = wait_status(&cluster, "critical", "WriterStarting", "listed CiliumEndpoints").await?;
    ensure!(status.prioritized == Some(1), "the annotation was held back: {status:?}");
    cluster.apply_path(&repo("config/rbac/priority.yaml")).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await.map(drop)
}

pub async fn wrong_flags_are_refused_at_start() -> Result<()> {
    for (args, variable, reason) in [
        (&["--ces-rate-limits=10"][..], None, "write steps such as"),
        (&[r#"--ces-rate-limits=[{"nodes":0,"limit":0,"burst":5}]"#], None, "0 nodes needs a limit"),
        (&[], Some(("MARLINE_CES_RATE_LIMITS", "[]")), "at least one step"),
        (&["--ces-standard-every=1"], None, "write 2 or more"),
        (&["--cilium-config=cilium-config"], None, "NAMESPACE/NAME"),
        (
            &["--controllers=cache"],
            Some(("MARLINE_WRITE_ENDPOINT_SLICES", "true")),
            "needs the priority controller",
        ),
    ] {
        let mut command = Command::new(Operator::binary()?);
        let ended =
            command.arg("run").args(args).envs(variable).env("KUBECONFIG", "/nonexistent").output().await?;
        let said = String::from_utf8_lossy(&ended.stderr);
        ensure!(
            !ended.status.success() && said.contains(reason),
            "{args:?} {variable:?}: {}: {said}",
            ended.status
        );
    }
    Ok(())
}
