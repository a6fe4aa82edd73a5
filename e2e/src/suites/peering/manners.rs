//! The rules that every controller follows, on the one that writes the most.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::scene::{HUB, SPOKE01, Scene};
use crate::rig::{KubeOvn, Signal, eventually, repo, stays};

const A_WHILE: Duration = Duration::from_secs(3);

/// Refuses every change to the hub's Vpc.
const FREEZE: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [kubeovn.io], apiVersions: [v1], resources: [vpcs], operations: [UPDATE]}]
  validations: [{expression: \"object.metadata.name != 'vpc-1aa801'\", message: the hub is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze}
spec: {policyName: freeze, validationActions: [Deny]}
";

async fn hub_routes(scene: &Scene, count: usize) -> Result<()> {
    let routes = scene.vpc(HUB).await?.spec.static_routes;
    ensure!(routes.len() == count, "the hub has {routes:?}");
    Ok(())
}

pub async fn drift_is_repaired_and_a_fight_is_reported() -> Result<()> {
    let scene = Scene::start().await?;
    let _kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    scene.link().await?;
    let erase = || scene.patch_vpc(HUB, json!({ "spec": { "staticRoutes": [] } }));
    let pause = |value: Option<&'static str>| {
        scene.patch_vpc(HUB, json!({ "metadata": { "annotations": { "marline.dev/paused": value } } }))
    };

    pause(Some("true")).await?;
    erase().await?;
    scene.expect("hub", "Paused").await?;
    hub_routes(&scene, 0).await?;
    pause(None).await?;

    for _ in 0..4 {
        eventually("the routes come back", || hub_routes(&scene, 2)).await?;
        erase().await?;
    }
    let status = scene.expect("hub", "FieldContested").await?;
    let message = &status.conditions[0].message;
    ensure!(message.contains("by-hand") && message.contains("spec.staticRoutes"), "{message}");
    stays("the operator holds back", A_WHILE, || hub_routes(&scene, 0)).await?;

    // A truce never delays a change of the declarations.
    scene.declare("spoke01", "hub", "subnets: [apps]").await?;
    scene.expect("hub", "Established").await?;
    hub_routes(&scene, 1).await?;

    scene.cluster.apply(FREEZE).await?;
    eventually("the policy is in force", || async {
        ensure!(pause(None).await.is_err());
        Ok(())
    })
    .await?;
    scene.declare("spoke01", "hub", "").await?;
    let status = scene.expect("hub", "WriteRefused").await?;
    ensure!(status.conditions[0].message.contains("the hub is frozen"), "{status:?}");
    scene.expect("spoke01", "AwaitingDataplane").await?;
    scene.cluster.delete(FREEZE).await?;
    scene.expect("hub", "Established").await.map(drop)
}

pub async fn a_bad_object_or_a_lost_crd_tears_nothing_down() -> Result<()> {
    let mut scene = Scene::start().await?;
    let _kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    scene.link().await?;
    let linked = scene.network().await?;

    // As if it had been stored under a laxer schema.
    let rule = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/vpcName/pattern";
    let laxer = json!([{ "op": "remove", "path": rule }]).to_string();
    scene
        .cluster
        .kubectl(&["patch", "crd", "vpcpeerings.marline.dev", "--type=json", "--patch", &laxer])
        .await?;
    let broken = "{apiVersion: marline.dev/v1alpha1, kind: VpcPeering, metadata: {name: broken}, spec: {vpcName: Not_A_Name}}";
    eventually("the broken object is stored", || scene.cluster.apply(broken)).await?;
    scene.operator.restart().await?;
    eventually("it is reported on itself", || async {
        let ready = "-o=jsonpath={.status.conditions[0].reason}: {.status.conditions[0].message}";
        let ready = scene.cluster.kubectl(&["get", "vpcp", "broken", ready]).await?;
        ensure!(ready.starts_with("Unreadable") && ready.contains("spec.vpcName"), "{ready}");
        Ok(())
    })
    .await?;

    // A restore brings back the objects without their status and managedFields.
    let mark = scene.cluster.audit_mark().await?;
    scene.operator.stop().await?;
    for (name, peer, vpc) in [("hub", "spoke01", HUB), ("spoke01", "hub", SPOKE01)] {
        scene.withdraw(name).await?;
        scene.declare(name, peer, "").await?;
        scene.patch_vpc(vpc, json!({ "metadata": { "managedFields": [{}] } })).await?;
    }
    scene.operator.restart().await?;
    scene.expect("hub", "Established").await?;

    scene.cluster.kubectl(&["delete", "crd", "vpcpeerings.marline.dev"]).await?;
    for restart in [false, true] {
        if restart {
            scene.operator.restart().await?;
        }
        stays("the network is left alone", A_WHILE, || async {
            let writes = scene.cluster.operator_writes_since(mark).await?;
            ensure!(writes.iter().all(|write| write.object.api_group != "kubeovn.io"), "{writes:?}");
            Ok(())
        })
        .await?;
    }
    ensure!(scene.network().await? == linked);
    Ok(())
}

pub async fn a_crd_that_is_replaced_unseen_gets_time_to_fill() -> Result<()> {
    let scene = Scene::start().await?;
    let _kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    scene.link().await?;

    // It wakes to the deletions, and to a CRD that is in good health.
    scene.operator.signal(Signal::SIGSTOP)?;
    scene.cluster.kubectl(&["delete", "crd", "vpcpeerings.marline.dev"]).await?;
    scene.cluster.install_crds().await?;
    scene.operator.signal(Signal::SIGCONT)?;
    scene.declare("hub", "spoke01", "").await?;
    stays("the link waits for its other declaration", 3 * A_WHILE, || hub_routes(&scene, 2)).await?;

    scene.expect("hub", "AwaitingRemoteDeclaration").await?;
    hub_routes(&scene, 0).await
}

pub async fn nothing_is_written_while_the_declarations_cannot_be_seen() -> Result<()> {
    let mut scene = Scene::start().await?;
    let _kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    scene.link().await?;

    // The watch on VpcPeerings breaks and cannot resume, while all the others do.
    scene.cluster.allow_denials();
    let blind = r#"-p=[{"op": "replace", "path": "/rules/0/verbs", "value": ["get"]}]"#;
    scene.cluster.kubectl(&["patch", "clusterrole", "marline-peering", "--type=json", blind]).await?;
    scene.cluster.stop_api_server().await?;
    scene.cluster.start_api_server().await?;
    scene.withdraw("spoke01").await?;
    scene.patch_vpc(HUB, json!({ "spec": { "staticRoutes": [] } })).await?;
    eventually("the operator leads", || async {
        ensure!(scene.operator.metric("marline_leader", &[]).await? > 0.0);
        Ok(())
    })
    .await?;
    stays("routes are not restored on a consent that is gone", 2 * A_WHILE, || hub_routes(&scene, 0)).await?;

    scene.cluster.apply_path(&repo("config/rbac/peering.yaml")).await?;
    scene.expect("hub", "AwaitingRemoteDeclaration").await?;

    // A Subnet of an unrelated Vpc can take a live link's port name: vpc-1aa801-vpc-ab2587.
    scene.link().await?;
    let clash = "{name: ab2587}, spec: {vpc: vpc-1aa801-vpc, cidrBlock: 10.7.0.0/24}";
    scene.cluster.apply(&format!("{{apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {clash}}}")).await?;
    scene.expect("hub", "PortNameConflict").await.map(drop)
}
