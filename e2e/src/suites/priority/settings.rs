//! Cilium's own settings, wherever they are given.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::process::Command;

use super::fixture::{
    cilium_config_with, cluster_with_cilium, ensure_no_writes, is, operator, policy, slice_writer,
    slice_writes, wait_metric, wait_status,
};
use crate::rig::{
    Cluster, Operator,
    cilium::{Agents, CiliumOperator, Endpoint},
    repo, stays,
};

const OFF: &str = CiliumOperator::OFF;
const RATE: &str = "marline_ces_rate_limit";

fn daemon_set(container: &str) -> String {
    format!(
        "
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: cilium, namespace: kube-system}}
spec:
  selector: {{matchLabels: {{k8s-app: cilium}}}}
  template:
    metadata: {{labels: {{k8s-app: cilium}}}}
    spec: {{containers: [{{name: cilium-agent, image: cilium, {container}}}]}}"
    )
}

async fn cluster_with_a_policy(data: &str) -> Result<Cluster> {
    let cluster = cluster_with_cilium().await?;
    cluster.apply(&cilium_config_with(data)).await?;
    cluster.apply(&policy("critical", "{namespaces: [default]}")).await?;
    Ok(cluster)
}

pub async fn the_rate_and_the_size_of_slices_are_ciliums() -> Result<()> {
    let steps =
        r#"ces-rate-limits: '[{"burst":20,"limit":10,"nodes":0},{"burst":100,"limit":50,"nodes":2}]'"#;
    let cluster = cluster_with_a_policy(steps).await?;
    let (agents, cilium) = (Agents::new(&cluster), CiliumOperator(&cluster));
    let writer = operator(&cluster).args(["--write-endpoint-slices"]).start().await?;
    wait_metric(&writer, RATE, &[], is(10)).await?;
    for name in ["one", "two"] {
        cluster.apply(&format!("{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}}}")).await?;
    }
    wait_metric(&writer, RATE, &[], is(50)).await?;

    let variable = r#"env: [{name: CILIUM_CES_RATE_LIMITS, value: '[{"limit":30,"burst":5}]'}]"#;
    let flags = "args: [--enable-cilium-endpoint-slice=F, --ces-max-ciliumendpoints-per-ces, '3']";
    cilium.deploy(&format!("{flags}, {variable}"), 2).await?;
    wait_metric(&writer, RATE, &[], is(30)).await?;
    agents.put_all((0..7).map(|number| Endpoint::new("default", &format!("web-{number}"), 1000))).await?;
    agents.wait_in_step().await?;
    let slices = agents.slices().list(&ListParams::default()).await?;
    let mut sizes: Vec<_> =
        slices.iter().filter_map(|it| it.data["endpoints"].as_array().map(Vec::len)).collect();
    sizes.sort_unstable();
    ensure!(sizes == [1, 3, 3], "the slices hold {sizes:?}");

    // A setting that cannot be used stops nothing.
    cilium.deploy(OFF, 2).await?;
    cluster.apply(&cilium_config_with("ces-rate-limits: fast")).await?;
    wait_status(&cluster, "critical", "InvalidCiliumSetting", "sets ces-rate-limits to 'fast'").await?;
    wait_metric(&writer, RATE, &[], is(10)).await?;
    agents.put(&Endpoint::new("default", "late", 1000)).await?;
    agents.wait_in_step().await?;

    writer.stop().await?;
    let writer = slice_writer(&cluster, 200, 200).start().await?;
    wait_metric(&writer, RATE, &[], is(200)).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await.map(drop)
}

pub async fn slices_outlast_the_end_of_endpoints() -> Result<()> {
    let cluster = cluster_with_a_policy("").await?;
    let agents = Agents::new(&cluster);
    let mut writer = slice_writer(&cluster, 50, 50).start().await?;
    let flag = daemon_set("args: [--disable-endpoint-crd]");
    for (off, on, place) in [
        (cilium_config_with("disable-endpoint-crd: 'True'"), cilium_config_with(""), "ConfigMap"),
        (flag, daemon_set(""), "DaemonSet"),
    ] {
        agents.put(&Endpoint::new("default", "web", 1000)).await?;
        agents.wait_in_step().await?;
        wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
        let mark = cluster.audit_mark().await?;
        let is_silent = || async {
            let sent = slice_writes(&cluster, mark).await?;
            ensure!(sent.is_empty(), "{sent:?}");
            Ok(())
        };
        cluster.apply(&off).await?;
        wait_status(&cluster, "critical", "EndpointsDisabled", place).await?;
        agents.delete("default", "web").await?;
        stays("the slice is left alone", Duration::from_secs(1), is_silent).await?;
        writer.stop().await?;
        cluster.apply(&on).await?;
        writer.restart().await?;
        wait_status(&cluster, "critical", "EndpointsDisabled", "restart Cilium's agents").await?;
        stays("the slice waits for the agents", Duration::from_secs(1), is_silent).await?;
    }
    Ok(())
}

pub async fn nothing_is_written_while_they_cannot_be_watched() -> Result<()> {
    let cluster = cluster_with_a_policy("").await?;
    let writer = slice_writer(&cluster, 50, 50).start().await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;

    cluster.allow_denials();
    cluster.kubectl(&["delete", "clusterrolebinding", "marline-cache", "marline-listeners"]).await?;
    let api = cluster.all::<ClusterRole>();
    let mut rules = api.get("marline-priority").await?.rules.unwrap_or_default();
    rules.retain(|rule| rule.resources != Some(vec!["configmaps".into()]));
    api.patch("marline-priority", &PatchParams::default(), &Patch::Merge(json!({"rules": rules}))).await?;
    wait_metric(&writer, "marline_watches_behind", &[("kind", "ConfigMap")], is(1)).await?;
    ensure_no_writes(&cluster, &Endpoint::new("default", "web", 1000)).await?;

    cluster.apply_path(&repo("config/rbac/priority.yaml")).await?;
    Agents::new(&cluster).wait_in_step().await.map(drop)
}

/// Without marline's writer. `check --live` must come to the same reason.
pub async fn a_policy_says_when_cilium_ignores_it() -> Result<()> {
    let cluster = cluster_with_a_policy("").await?;
    let _operator = operator(&cluster).start().await?;
    for (container, agents, reason, words) in [
        ("image: 'cilium/operator-generic:v1.16.5'", "", "CiliumTooOld", "Cilium 1.16"),
        ("image: 'cilium/operator-generic:v1.17.0'", "", "Prioritized", "1 namespace"),
        (OFF, "", "SlicesDisabled", "nobody writes slices"),
        ("args: [--disable-endpoint-crd]", "", "EndpointsDisabled", "ces-controller-mode"),
        ("args: [--disable-endpoint-crd, --ces-controller-mode=slim]", "", "Prioritized", "1 namespace"),
        ("", OFF, "SlicesDisabled", "DaemonSet kube-system/cilium"),
    ] {
        CiliumOperator(&cluster).deploy(container, 2).await?;
        cluster.apply(&daemon_set(agents)).await?;
        wait_status(&cluster, "critical", reason, words).await?;

        let mut check = Command::new(Operator::binary()?);
        let said = check
            .args(["check", "--live", "-o=json"])
            .env("KUBECONFIG", cluster.kubeconfig())
            .output()
            .await?;
        let report: Value = serde_json::from_slice(&said.stdout)?;
        ensure!(report["resources"][0]["reason"] == reason, "with {container}, check says {report:#}");
    }
    Ok(())
}
