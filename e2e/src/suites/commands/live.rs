//! `--live`, as a CI job uses it.

use std::{env, os::unix::fs::symlink};

use anyhow::{Result, ensure};
use marline_api::{listeners::ListenerSet, peering::VpcPeering};
use serde_json::Value;
use tokio::process::Command;

use super::{answer, items, marline_as, name, text};
use crate::{
    rig::{self, Cluster, KubeOvn, Operator, Upstream, process::output, repo, wait_reason, write_file},
    traffic::Fleet,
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

const TENANT: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: dev, namespace: storefront}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dev, namespace: storefront}
rules:
  - {apiGroups: [''], resources: [services, namespaces], verbs: [get, list]}
  - {apiGroups: [marline.dev], resources: [listenersets, vpcpeerings], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: dev, namespace: storefront}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dev}
subjects: [{kind: ServiceAccount, name: dev, namespace: storefront}]
";

pub async fn a_tenant_can_check_with_its_own_rights() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    let operator = Operator::builder(&cluster).args(["--controllers=listeners"]).start().await?;
    for file in ["envoy-fleet.yaml", "listener-set.yaml"] {
        cluster.apply_path(&repo("config/samples").join(file)).await?;
    }
    let set = |name: &str, port: u16, backend: &str| {
        format!(
            "{{apiVersion: marline.dev/v1alpha1, kind: ListenerSet, metadata: {{name: {name}, namespace: storefront}}, \
             spec: {{fleet: {{namespace: marline-system, name: envoy}}, \
             listeners: [{{name: db, protocol: TCP, port: {port}, backends: [{{name: {backend}, port: 5017}}]}}]}}}}"
        )
    };
    cluster.apply(&[TENANT, &set("greedy", 22, "shop")].join("---\n")).await?;
    let _envoy = Fleet::new(&cluster, "marline-system", "envoy").start_envoy(operator.xds_address()).await?;
    wait_reason(&cluster.namespaced::<ListenerSet>("storefront"), "greedy", "NotAllowed").await?;
    let kubeconfig = cluster.kubeconfig_as("storefront", "dev").await?;
    let ask = async |words: &str| -> Result<Value> {
        Ok(serde_json::from_str(
            &marline_as(&kubeconfig, &format!("{words} --live -n storefront -o=json"), &[]).await?.1,
        )?)
    };

    // It cannot see the fleet's grants, so the object's own status tells.
    let report = rig::eventually("the role takes effect", || ask("check")).await?;
    ensure!(
        findings(&report).contains(&"error NotAllowed ListenerSet storefront/greedy".into()),
        "{report:#}"
    );
    let unseen =
        items(&report["findings"]).iter().map(|it| text(&it["cause"])).collect::<Vec<_>>().join("\n");
    ensure!(unseen.contains("envoyfleets") && unseen.contains("were read only in storefront"), unseen);

    let commit = write_file("new.yaml", set("new", 5500, "shopp"))?;
    let plan = ask(&format!("plan {}", commit.display())).await?;
    let of_sets: Vec<_> = findings(&plan).into_iter().filter(|it| it.contains("ListenerSet")).collect();
    let expected = [
        "error BackendNotFound ListenerSet storefront/new",
        "notEvaluated FleetNotFound ListenerSet storefront/new",
    ];
    ensure!(of_sets == expected, "{plan:#}");
    let sections: Vec<_> = items(&plan["changes"]).iter().map(|it| text(&it["section"])).collect();
    ensure!(sections == ["unjudged"], "what it cannot see must not seem to go: {plan:#}");

    let refusal = marline_as(&kubeconfig, "reach --live -n storefront --expect=none", &[]).await.err();
    ensure!(
        refusal.is_some_and(|it| it.to_string().contains("in every namespace")),
        "a part passed for the network"
    );
    Ok(())
}
