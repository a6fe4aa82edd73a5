//! What the tests of this suite share.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::{api::core::v1::Namespace, jiff::Timestamp};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use marline_api::priority::{PriorityNamespacePolicy, PriorityNamespacePolicyStatus};
use serde_json::{Value, json};

use crate::rig::{
    Cluster, Operator, OperatorBuilder, Upstream,
    audit::{Entry, Mark},
    cilium::{Agents, Endpoint},
    eventually, stays, wait_reason,
};

pub const ANNOTATION: &str = "cilium.io/ces-namespace";
pub const MARK: &str = "marline.dev/prioritized";

pub async fn cluster_with_cilium() -> Result<Cluster> {
    Cluster::builder().upstream(Upstream::Cilium).start().await
}

pub fn operator(cluster: &Cluster) -> OperatorBuilder<'_> {
    Operator::builder(cluster).args(["--controllers=priority"])
}

pub fn slice_writer(cluster: &Cluster, limit: u32, burst: u32) -> OperatorBuilder<'_> {
    let rates = json!([{"nodes": 0, "limit": limit, "burst": burst}]);
    operator(cluster).args(["--write-endpoint-slices".into(), format!("--ces-rate-limits={rates}")])
}

pub fn policy(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: marline.dev/v1alpha1\nkind: PriorityNamespacePolicy\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

/// `rest` is more of the metadata, such as `labels: {tier: critical}`.
pub fn namespace(name: &str, rest: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, {rest}}}\n---\n")
}

pub fn cilium_config(slices: bool) -> String {
    config_map(&format!("enable-cilium-endpoint-slice: '{slices}'"))
}

/// Cilium's ConfigMap with slices on, and more data.
pub fn cilium_config_with(data: &str) -> String {
    config_map(&format!("enable-cilium-endpoint-slice: 'true', {data}"))
}

fn config_map(data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: cilium-config, namespace: kube-system}}\ndata: {{{data}}}"
    )
}

/// Patches a namespace's metadata as `manager`.
pub async fn edit(cluster: &Cluster, manager: &str, name: &str, metadata: Value) -> Result<()> {
    let params = PatchParams { field_manager: Some(manager.into()), ..PatchParams::default() };
    cluster.all::<Namespace>().patch(name, &params, &Patch::Merge(json!({"metadata": metadata}))).await?;
    Ok(())
}

/// Waits until exactly these namespaces, in order of name, are annotated as priority.
pub async fn wait_priority(cluster: &Cluster, expected: &[&str]) -> Result<()> {
    eventually(&format!("the priority namespaces are {expected:?}"), || async {
        let mut all = cluster.all::<Namespace>().list(&ListParams::default()).await?.items;
        all.retain(|namespace| {
            namespace.annotations().get(ANNOTATION).is_some_and(|value| value == "priority")
        });
        let found: Vec<_> = all.iter().map(ResourceExt::name_any).collect();
        ensure!(found == expected, "they are {found:?}");
        Ok(())
    })
    .await
}

/// Waits until a policy has this reason with `words` in its message, and returns its status.
pub async fn wait_status(
    cluster: &Cluster,
    name: &str,
    reason: &str,
    words: &str,
) -> Result<PriorityNamespacePolicyStatus> {
    eventually(&format!("{name} says {words:?}"), || async {
        let policy = wait_reason(&cluster.all::<PriorityNamespacePolicy>(), name, reason).await?;
        let status = policy.status.context("no status")?;
        ensure!(status.conditions.iter().any(|condition| condition.message.contains(words)), "{status:?}");
        Ok(status)
    })
    .await
}

pub async fn wait_metric(
    operator: &Operator,
    name: &str,
    labels: &[(&str, &str)],
    holds: impl Fn(f64) -> bool,
) -> Result<()> {
    eventually(&format!("{name} {labels:?} is as expected"), || async {
        let value = operator.metric(name, labels).await?;
        ensure!(holds(value), "it is {value}");
        Ok(())
    })
    .await
}

pub fn is(expected: u32) -> impl Fn(f64) -> bool {
    move |value| (value - f64::from(expected)).abs() < 0.001
}

pub async fn slice_writes(cluster: &Cluster, since: Mark) -> Result<Vec<Entry>> {
    let mut writes = cluster.operator_writes_since(since).await?;
    writes.retain(|write| write.object.resource == "ciliumendpointslices");
    Ok(writes)
}

/// Fails if, since `mark` or in any window after it, slices were written faster than the limit allows.
pub async fn ensure_within_limit(
    cluster: &Cluster,
    (mark, from): (Mark, Timestamp),
    limit: u32,
    burst: u32,
) -> Result<usize> {
    // Writes that left one by one can arrive together, as many as may be under way at once.
    const UNDER_WAY: u32 = 8;
    let writes = slice_writes(cluster, mark).await?;
    let mut times =
        writes.iter().map(|write| write.received.parse()).collect::<Result<Vec<Timestamp>, _>>()?;
    times.sort();
    let windows = times.iter().enumerate().map(|(first, from)| (first, *from, burst + UNDER_WAY));
    for (first, from, allowance) in [(0, from, burst)].into_iter().chain(windows) {
        for (count, at) in (1..).zip(&times[first..]) {
            let seconds = at.duration_since(from).as_secs_f64();
            let allowed = f64::from(allowance) + f64::from(limit) * seconds;
            ensure!(f64::from(count) <= allowed, "{count} slices were written in {seconds:.3} s");
        }
    }
    Ok(times.len())
}

/// Restarts a converged operator, and fails if it then writes anything but its Lease.
pub async fn ensure_silent_restart(cluster: &Cluster, operator: &mut Operator) -> Result<()> {
    operator.stop().await?;
    let mark = cluster.audit_mark().await?;
    operator.restart().await?;
    wait_metric(
        operator,
        "marline_reconcile_duration_seconds_count",
        &[("controller", "priority")],
        |runs| runs > 0.0,
    )
    .await?;
    stays("a restarted operator is silent", Duration::from_secs(2), || async {
        let writes: Vec<_> =
            cluster.operator_writes_since(mark).await?.iter().map(ToString::to_string).collect();
        ensure!(writes.is_empty(), "it wrote {writes:?}");
        Ok(())
    })
    .await
}

pub async fn wait_entry(agents: &Agents, name: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    eventually(&format!("the entry of {name} is as expected"), || async {
        let (_, entry) = agents.entry("default", name).await?;
        ensure!(holds(&entry), "it is {entry}");
        Ok(entry)
    })
    .await
}

/// Changes an endpoint, and fails if a slice is then written.
pub async fn ensure_no_writes(cluster: &Cluster, endpoint: &Endpoint) -> Result<()> {
    let mark = cluster.audit_mark().await?;
    Agents::new(cluster).put(endpoint).await?;
    stays("no slice is written", Duration::from_secs(1), || async {
        let writes = slice_writes(cluster, mark).await?;
        ensure!(writes.is_empty(), "{writes:?}");
        Ok(())
    })
    .await
}
