use anyhow::{Context, Result, ensure};
use kube::{CustomResourceExt, ResourceExt};
use marline_api::{
    foreign::kubevirt::{VirtualMachine, VirtualMachineInstance},
    peering::Guests,
};
use serde_json::{Value, json};

use super::scene::{SPOKE01_APPS, Scene, manifest, peer};
use crate::rig::{Cluster, KubeOvn, Upstream, eventually};

const ROUTES: &str = "subnet-10b34ed7.tenant-acme.ovn.kubernetes.io/routes";

async fn expect(scene: &Scene, reason: &str, [routed, pending_restart, unrouted]: [u32; 3]) -> Result<()> {
    eventually(&format!("GuestRoutes is {reason}"), || async {
        let status = scene.expect("spoke01", "Established").await?;
        let condition = status.conditions.iter().find(|condition| condition.type_ == "GuestRoutes");
        let counted = status.guests == Some(Guests { routed, pending_restart, unrouted });
        ensure!(counted && condition.is_some_and(|condition| condition.reason == reason), "{status:#?}");
        Ok(())
    })
    .await
}

fn machine(name: &str, annotations: &Value) -> Value {
    let spec = json!({ "domain": { "devices": {} }, "networks": [{ "name": "vpc", "multus": { "networkName": SPOKE01_APPS } }] });
    json!({
        "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine",
        "metadata": { "namespace": "tenant-acme", "name": name },
        "spec": { "template": { "metadata": { "annotations": annotations }, "spec": spec } },
    })
}

async fn template(scene: &Scene, name: &str) -> Result<Value> {
    let machine = scene.cluster.namespaced::<VirtualMachine>("tenant-acme").get(name).await?;
    Ok(json!(machine.spec.template.metadata.and_then(|metadata| metadata.annotations)))
}

/// Does KubeVirt's part: starts the machine from its template as it is now.
async fn boot(scene: &Scene, name: &str) -> Result<()> {
    let metadata =
        json!({ "namespace": "tenant-acme", "name": name, "annotations": template(scene, name).await? });
    let instance = json!({ "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "metadata": metadata, "spec": {} });
    scene.cluster.apply_object(&instance).await
}

fn via_router(destinations: &[&str]) -> Vec<Value> {
    destinations.iter().map(|destination| json!({ "dst": destination, "gw": "10.1.0.1" })).collect()
}

pub async fn pods_and_machines_get_routes() -> Result<()> {
    let scene = Scene::on(Cluster::builder().upstream(Upstream::KubeVirt), "cozystack-vpcs").await?;
    // KubeVirt publishes no CRD file for this kind; only its metadata is read.
    scene.cluster.apply_object(&VirtualMachineInstance::crd()).await?;
    let _kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    scene.link().await?;
    pods(&scene).await?;
    machines(&scene).await
}

async fn pods(scene: &Scene) -> Result<()> {
    let cluster = &scene.cluster;
    let routes_of = async |name| -> Result<Value> {
        let pod = cluster.pod_on("tenant-acme", name, SPOKE01_APPS).await?;
        Ok(serde_json::from_str(pod.annotations().get(ROUTES).context("the pod has no routes")?)?)
    };
    cluster.install_webhooks(&scene.operator).await?;
    ensure!(routes_of("first").await? == json!(via_router(&["10.0.0.0/27", "10.0.0.32/27", "10.1.0.32/27"])));
    let elsewhere = cluster.pod_on("tenant-globex", "undeclared", "subnet-59682667").await?;
    ensure!(elsewhere.annotations().len() == 1, "a pod of a VPC that nothing names was changed");
    expect(scene, "Routed", [1, 0, 0]).await?;

    scene.declare("hub", "spoke01", "subnets: [firewall]").await?;
    let inherited = format!("{ROUTES}={}", json!(via_router(&["192.0.2.0/24"])));
    cluster.kubectl(&["annotate", "namespace", "tenant-acme", &inherited]).await?;
    expect(scene, "PendingRestart", [0, 1, 0]).await?;
    let wanted = json!(via_router(&["192.0.2.0/24", "10.0.0.0/27", "10.1.0.32/27"]));
    eventually("a new pod gets the new routes", || async {
        cluster
            .kubectl(&["delete", "pod", "second", "--namespace=tenant-acme", "--ignore-not-found"])
            .await?;
        ensure!(routes_of("second").await? == wanted);
        Ok(())
    })
    .await?;
    expect(scene, "PendingRestart", [1, 1, 0]).await?;

    cluster.kubectl(&["delete", "mutatingwebhookconfiguration", "marline"]).await?;
    eventually("a pod slips past the webhook", || async {
        cluster
            .kubectl(&["delete", "pod", "missed", "--namespace=tenant-acme", "--ignore-not-found"])
            .await?;
        ensure!(routes_of("missed").await.is_err());
        Ok(())
    })
    .await?;
    expect(scene, "Unrouted", [1, 1, 1]).await?;
    cluster.kubectl(&["delete", "pods", "--all", "--namespace=tenant-acme"]).await?;
    expect(scene, "Routed", [0, 0, 0]).await
}

async fn machines(scene: &Scene) -> Result<()> {
    let from_git = machine("vm", &json!({ "from": "git" }));
    scene.cluster.apply_object(&from_git).await?;
    boot(scene, "vm").await?;
    expect(scene, "Unrouted", [0, 0, 1]).await?;

    let opted_in = format!("peers: [{}], guestRoutes: {{virtualMachines: true}}", peer("hub", ""));
    scene.cluster.apply(&manifest("spoke01", &opted_in)).await?;
    expect(scene, "PendingRestart", [0, 1, 0]).await?;
    let routes =
        [vec![json!({ "dst": "10.0.0.0/32" })], via_router(&["192.0.2.0/24", "10.0.0.0/27", "10.1.0.32/27"])];
    let expected = json!({ "from": "git", ROUTES: json!(routes.concat()).to_string() });
    scene.cluster.apply_object(&from_git).await?;
    ensure!(template(scene, "vm").await? == expected, "the routes did not survive a sync");
    boot(scene, "vm").await?;
    expect(scene, "Routed", [1, 0, 0]).await?;

    let owned_by_git = json!({ ROUTES: json!(via_router(&["198.51.100.0/24"])).to_string() });
    scene.cluster.apply_object(&machine("owned", &owned_by_git)).await?;
    expect(scene, "FieldContested", [1, 0, 1]).await?;

    scene.withdraw("spoke01").await?;
    eventually("the machine loses our routes", || async {
        ensure!(template(scene, "vm").await? == json!({ "from": "git" }));
        Ok(())
    })
    .await?;
    ensure!(template(scene, "owned").await? == owned_by_git);
    Ok(())
}
