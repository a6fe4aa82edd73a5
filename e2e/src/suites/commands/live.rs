//! `--live`, as a CI job uses it.

use std::{env, os::unix::fs::symlink};

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;
use serde_json::Value;
use tokio::process::Command;

use super::{answer, items, marline_as, name, text};
use crate::rig::{
    self, Cluster, KubeOvn, Operator, Upstream, process::output, repo, wait_reason, write_file,
};

const REVIEWER: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ci, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ci}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-reviewer}
subjects: [{kind: ServiceAccount, name: ci, namespace: default}]
";

fn findings(report: &Value) -> Vec<String> {
    let describe =
        |it: &Value| format!("{} {} {}", text(&it["severity"]), text(&it["reason"]), name(&it["object"]));
    items(&report["findings"]).iter().map(describe).collect()
}

pub async fn a_reviewer_without_secrets_can_check_through_kubectl() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    cluster.apply(REVIEWER).await?;
    let (kubeconfig, samples) = (cluster.kubeconfig_as("default", "ci").await?, repo("config/samples"));
    let refusal = marline_as(&kubeconfig, "check --live", &[]).await.err().map(|error| error.to_string());
    ensure!(refusal.as_ref().is_some_and(|it| it.contains("needs the right to list")), "{refusal:?}");

    cluster.apply_path(&repo("config/reviewer/role.yaml")).await?;
    symlink(Operator::binary()?, rig::folder().join("kubectl-marline"))?;
    let path = env::join_paths(env::split_paths(&env::var("PATH")?).chain([rig::folder().into()]))?;
    let report = rig::eventually("the role takes effect", || async {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .env("PATH", &path)
            .env("KUBECONFIG", &kubeconfig)
            .args(["marline", "check", "--live", "-o=json"]);
        Ok(serde_json::from_str::<Value>(&output(kubectl.arg(&samples)).await?)?)
    })
    .await?;
    let expected = [
        "notEvaluated SecretNotFound ListenerSet storefront/shop",
        "notEvaluated CiliumNotFound PriorityNamespacePolicy /critical",
        "notEvaluated Forbidden  /",
        "notEvaluated Forbidden  /",
    ];
    ensure!(findings(&report) == expected, "{report:#}");

    // With the right, their absence is certain.
    let report = answer(&cluster, "check --live", &[samples.as_os_str()]).await?;
    ensure!(report["summary"]["errors"] == 2 && report["summary"]["notEvaluated"] == 0, "{report:#}");
    Ok(())
}

pub async fn a_commit_answers_only_for_what_it_causes() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    let kube_ovn = KubeOvn::status_only(&cluster).await?;
    cluster.apply_path(&repo("config/samples/vpcs.yaml")).await?;
    kube_ovn.settle().await?;
    kube_ovn.pause().await;
    let _operator = Operator::builder(&cluster).args(["--controllers=peering"]).start().await?;
    let peering = |name| {
        format!(
            "{{apiVersion: marline.dev/v1alpha1, kind: VpcPeering, metadata: {{name: {name}, namespace: tenant-acme}}, spec: {{vpcName: {name}}}}}"
        )
    };
    cluster.apply(&peering("lost")).await?;
    cluster.apply_path(&repo("config/samples/vpcpeering.yaml")).await?;
    for (name, reason) in
        [("lost", "VPCNotFound"), ("hub", "AwaitingDataplane"), ("spoke01", "AwaitingDataplane")]
    {
        wait_reason(&cluster.namespaced::<VpcPeering>("tenant-acme"), name, reason).await?;
    }

    let as_it_is = findings(&answer(&cluster, "check --live", &[]).await?);
    let expected = [
        "error AwaitingDataplane VpcPeering tenant-acme/hub",
        "error VPCNotFound VpcPeering tenant-acme/lost",
        "error AwaitingDataplane VpcPeering tenant-acme/spoke01",
    ];
    ensure!(as_it_is == expected, "{as_it_is:#?}");

    let withdrawal = write_file("hub.yaml", peering("hub"))?;
    let caused = findings(&answer(&cluster, "check --live", &[withdrawal.as_os_str()]).await?);
    let expected = [
        "error AwaitingRemoteDeclaration VpcPeering tenant-acme/spoke01",
        "warning AwaitingDataplane VpcPeering tenant-acme/hub",
    ];
    ensure!(caused == expected, "{caused:#?}");
    Ok(())
}
