use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use marline_api::priority::SliceWriter;
use serde_json::json;

use super::fixture::{
    cilium_config, edit, ensure_silent_restart, namespace, operator, policy, wait_priority, wait_status,
};
use crate::rig::{Cluster, Upstream, repo};

const CILIUMS_SLICE: &str = "
apiVersion: cilium.io/v2alpha1
kind: CiliumEndpointSlice
metadata: {name: ces-theirs}
namespace: default
endpoints: [{name: web, id: 1000}]
";

pub async fn follow_the_policies_and_need_a_writer() -> Result<()> {
    let cluster = Cluster::start().await?;
    let mut operator = operator(&cluster).start().await?;

    // With no trace of Cilium, not even its CRDs, the annotations are kept all the same.
    cluster.apply_path(&repo("config/samples/priority.yaml")).await?;
    wait_priority(&cluster, &["kube-system", "ledger", "payments"]).await?;
    let status = wait_status(&cluster, "critical", "CiliumNotFound", "--cilium-config").await?;
    let expected = json!([
        {"name": "kube-system", "reason": "Listed"},
        {"name": "ledger", "reason": "PolicyPeer", "via": "NetworkPolicy payments/allow-ledger"},
        {"name": "payments", "reason": "Selected"},
    ]);
    ensure!(json!(status.namespaces) == expected && status.writer.is_none(), "{status:?}");

    cluster.install_upstream(Upstream::Cilium).await?;
    cluster.apply_as("cilium-operator-generic", CILIUMS_SLICE).await?;
    let status = wait_status(&cluster, "critical", "Prioritized", "3 namespaces").await?;
    ensure!(status.writer == Some(SliceWriter::CiliumOperator), "{status:?}");
    cluster.apply(&cilium_config(false)).await?;
    wait_status(&cluster, "critical", "SlicesDisabled", "enable-cilium-endpoint-slice").await?;
    cluster.delete(CILIUMS_SLICE).await?;
    cluster.apply(&cilium_config(true)).await?;
    wait_status(&cluster, "critical", "Prioritized", "3 namespaces").await?;

    let table = cluster.kubectl(&["get", "pnp"]).await?;
    let words: Vec<_> = table.split_whitespace().take(11).collect();
    let expected = "NAME NAMESPACES WRITER READY REASON AGE critical 3 CiliumOperator True Prioritized";
    ensure!(words.join(" ") == expected, "{table}");

    // Policies add up, and a listed namespace is picked up when it appears.
    let second = policy("second", "{namespaces: [ledger, late]}");
    cluster.apply(&second).await?;
    wait_status(&cluster, "second", "NamespaceNotFound", "late").await?;
    cluster.apply(&namespace("late", "")).await?;
    wait_status(&cluster, "second", "Prioritized", "2 namespaces").await?;
    wait_priority(&cluster, &["kube-system", "late", "ledger", "payments"]).await?;
    ensure_silent_restart(&cluster, &mut operator).await?;

    edit(&cluster, "kubectl", "payments", json!({"labels": {"tier": null}})).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    wait_priority(&cluster, &["kube-system", "late", "ledger"]).await?;
    cluster.delete(&second).await?;
    wait_priority(&cluster, &["kube-system"]).await?;
    let left = cluster.all::<Namespace>().get("ledger").await?;
    ensure!(left.annotations().is_empty(), "ledger keeps {:?}", left.annotations());

    // Removing our CRD removes the policies, but tears nothing down.
    cluster.kubectl(&["delete", "crd", "prioritynamespacepolicies.marline.dev"]).await?;
    operator
        .process()
        .wait_until("notices", || async {
            ensure!(operator.log()?.contains("its controller waits for it"), "not logged yet");
            Ok(())
        })
        .await?;
    wait_priority(&cluster, &["kube-system"]).await
}
