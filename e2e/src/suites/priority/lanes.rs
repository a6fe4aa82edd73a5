//! Order is judged by the sequence of writes, never by how long they took.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use serde_json::json;

use super::fixture::{
    ANNOTATION, cluster_with_cilium, edit, ensure_within_limit, is, operator, policy, slice_writer,
    wait_metric, wait_status,
};
use crate::rig::{
    Cluster, Operator,
    cilium::{Agents, Endpoint, History},
    eventually,
};

const DEPTH: &str = "marline_ces_queue_depth";
const FAST: &[(&str, &str)] = &[("lane", "fast")];
const STANDARD: &[(&str, &str)] = &[("lane", "standard")];

/// Half a write a second until a node joins, so that a backlog stands for as long as the test needs it.
const STEPS: &str =
    r#"--ces-rate-limits=[{"nodes":0,"limit":0.5,"burst":1},{"nodes":1,"limit":20,"burst":1}]"#;
const NODE: &str = "apiVersion: v1\nkind: Node\nmetadata: {name: worker}";

struct Scene {
    cluster: Cluster,
    agents: Agents,
    batch: Vec<String>,
    critical: Vec<String>,
}

pub async fn priority_overtakes_within_the_rate_limit() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let batch = Agents::namespaces(&cluster, "batch", 30).await?;
    let critical = Agents::namespaces(&cluster, "critical", 9).await?;
    cluster.apply(&policy("critical", &json!({"namespaces": critical}).to_string())).await?;
    let scene = Scene { agents: Agents::new(&cluster), cluster, batch, critical };

    let operator = operator(&scene.cluster).args(["--write-endpoint-slices", STEPS]).start().await?;
    wait_status(&scene.cluster, "critical", "Prioritized", "9 namespaces").await?;
    scene.overtaking_and_promotion(&operator).await?;
    scene.a_wipe_is_rebuilt_priority_first(&operator).await?;
    operator.stop().await?;

    let order = scene.order_of_a_full_queue("--ces-standard-every=4", 3000).await?;
    ensure!(order.starts_with("FFFsFFFsFFFsss"), "with a floor of one in four the order was {order}");
    let order = scene.order_of_a_full_queue("--ces-standard-every=0", 3001).await?;
    ensure!(order.starts_with("FFFFFFFFFs"), "with strict priority the order was {order}");
    Ok(())
}

impl Scene {
    async fn overtaking_and_promotion(&self, operator: &Operator) -> Result<()> {
        let Self { cluster, agents, batch, .. } = self;
        let history = History::record(agents).await?;
        let since = (cluster.audit_mark().await?, Timestamp::now());
        agents.put_all(batch.iter().map(|namespace| Endpoint::new(namespace, "pod", 2000))).await?;
        agents.put(&Endpoint::new("critical-0", "pod", 2000)).await?;
        let (urgent, _) = history.wait_for("critical-0", "pod", 2000).await?;
        ensure!(urgent < 15, "the priority endpoint waited for {urgent} of 30 standard ones");

        // Annotated by hand, while its slice waits at the back.
        edit(cluster, "kubectl", "batch-29", json!({"annotations": {ANNOTATION: "priority"}})).await?;
        let (promoted, _) = history.wait_for("batch-29", "pod", 2000).await?;
        ensure!(promoted < 20, "the promoted endpoint waited for {promoted} others");
        edit(cluster, "kubectl", "batch-29", json!({"annotations": {ANNOTATION: null}})).await?;
        wait_metric(operator, "marline_ces_writes_total", &[FAST[0], ("outcome", "written")], is(2)).await?;
        wait_metric(operator, "marline_ces_queue_delay_seconds_count", FAST, is(2)).await?;
        wait_metric(operator, DEPTH, STANDARD, |depth| depth > 5.0).await?;
        ensure_within_limit(cluster, since, 1, 1).await?;

        cluster.apply(NODE).await?;
        wait_metric(operator, "marline_ces_rate_limit", &[], is(20)).await?;
        agents.wait_in_step().await?;
        let writes = ensure_within_limit(cluster, since, 20, 1).await?;
        ensure!(writes == 31, "31 slices took {writes} writes");
        wait_metric(operator, "marline_ces_endpoints_per_slice_sum", &[], is(31)).await?;
        wait_metric(operator, DEPTH, &[], is(0)).await
    }

    /// As Cilium 1.19's operator does when it starts with slices off.
    async fn a_wipe_is_rebuilt_priority_first(&self, operator: &Operator) -> Result<()> {
        let Self { cluster, agents, critical, .. } = self;
        agents.put_all(critical.iter().map(|namespace| Endpoint::new(namespace, "pod", 2000))).await?;
        let homes = agents.wait_in_step().await?;
        cluster.delete(NODE).await?;
        wait_metric(operator, "marline_ces_rate_limit", &[], |limit| limit < 1.0).await?;

        agents.slices().delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
        let history = History::record(agents).await?;
        let early = history.sightings()?.len();
        cluster.apply(NODE).await?;
        ensure!(agents.wait_in_step().await? == homes, "the rebuilt slices are not the same");
        let order = order(&history, 2000, homes.len()).await?;
        let last = order.rfind('F').unwrap_or_default();
        // Nine fast writes, the floor's share, and one that may have been under way.
        ensure!(
            last < early + 11,
            "{early} slices were back before the wipe had ended, and the order was {order}"
        );
        Ok(())
    }

    /// Starts a writer on slices that are all out of date.
    async fn order_of_a_full_queue(&self, flag: &str, identity: u32) -> Result<String> {
        let all = self.batch.iter().chain(&self.critical);
        self.agents.put_all(all.map(|namespace| Endpoint::new(namespace, "pod", identity))).await?;
        let history = History::record(&self.agents).await?;
        let operator = slice_writer(&self.cluster, 2, 1).args([flag]).start().await?;
        let order = order(&history, identity, 14).await?;
        operator.stop().await?;
        Ok(order)
    }
}

/// Waits for `count` slices to show this identity, and gives their lanes in order: `F` fast, `s` standard.
async fn order(history: &History, identity: u32, count: usize) -> Result<String> {
    eventually(&format!("{count} slices are written"), || async {
        let mut written = history.sightings()?;
        written.retain(|seen| seen.entries.values().any(|(id, _)| *id == u64::from(identity)));
        ensure!(written.len() >= count, "only {} are", written.len());
        Ok(written
            .iter()
            .map(|seen| if seen.namespace.starts_with("critical") { 'F' } else { 's' })
            .collect())
    })
    .await
}
