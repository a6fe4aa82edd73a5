use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::scene::{HUB, HUB_FIREWALL, HUB_INTERNAL, SPOKE01, SPOKE01_APPS, Scene};
use crate::rig::{Guest, KubeOvn, Ovn, Trace, eventually};

const NEW_SUBNET: &str = "
apiVersion: kubeovn.io/v1
kind: Subnet
metadata: {name: added}
spec: {vpc: vpc-ab2587, cidrBlock: 10.1.1.0/27, provider: added.tenant-acme.ovn, private: true}
";

async fn start() -> Result<(Scene, Ovn, KubeOvn)> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("cozystack-vpcs").await?;
    scene.cluster.install_webhooks(&scene.operator).await?;
    Ok((scene, ovn, kube_ovn))
}

async fn closes(ovn: &Ovn, kube_ovn: &KubeOvn, hub: &Guest, spoke: &Guest) -> Result<()> {
    eventually("the path closes", || async {
        kube_ovn.settle().await?;
        ensure!(ovn.trace(spoke, "10.1.0.2", "10.0.0.2").await? == Trace::Dropped);
        ensure!(ovn.trace(hub, "10.0.0.2", "10.1.0.2").await? == Trace::Dropped);
        Ok(())
    })
    .await?;
    tokio::try_join!(spoke.is_blocked_from(hub, "10.0.0.2"), hub.is_blocked_from(spoke, "10.1.0.2")).map(drop)
}

/// Waits until these objects are as in `expected`.
async fn returns_to(scene: &Scene, expected: &Value, names: &[&str]) -> Result<()> {
    eventually("only other people's entries are left", || async {
        let now = scene.network().await?;
        names.iter().try_for_each(|name| {
            ensure!(now[name] == expected[name], "{name} is {:#}", now[name]);
            Ok(())
        })
    })
    .await
}

pub async fn a_path_opens_and_closes_with_consent() -> Result<()> {
    let (scene, ovn, kube_ovn) = start().await?;
    for (vpc, via) in [(HUB, "10.0.0.9"), (SPOKE01, "10.1.0.9")] {
        let route = json!({ "cidr": "192.0.2.0/24", "nextHopIP": via });
        let policy = json!({ "priority": 100, "match": "ip4.dst == 192.0.2.7", "action": "drop" });
        scene
            .patch_vpc(vpc, json!({ "spec": { "staticRoutes": [route], "policyRoutes": [policy] } }))
            .await?;
    }
    let acl =
        json!({ "direction": "to-lport", "priority": 2000, "match": "tcp.dst == 23", "action": "drop" });
    for subnet in [HUB_FIREWALL, SPOKE01_APPS] {
        scene
            .patch_subnet(subnet, json!({ "spec": { "acls": [acl], "allowSubnets": ["192.0.2.0/24"] } }))
            .await?;
    }
    let theirs = scene.network().await?;

    scene.link().await?;
    let hub = scene.cluster.pod_guest(&ovn, "hub", HUB_FIREWALL, &["10.0.0.2/27"]).await?;
    let spoke = scene.cluster.pod_guest(&ovn, "spoke", SPOKE01_APPS, &["10.1.0.2/27"]).await?;
    spoke.reaches(&hub, "10.0.0.2").await?;

    scene.cluster.apply(NEW_SUBNET).await?;
    eventually("the hub routes the new subnet", || async {
        let status = scene.expect("hub", "Established").await?;
        ensure!(status.peers[0].remote_cidrs.contains(&"10.1.1.0/27".into()));
        Ok(())
    })
    .await?;
    let added = scene.cluster.pod_guest(&ovn, "new", "added", &["10.1.1.2/27"]).await?;
    let restarted = scene.cluster.pod_guest(&ovn, "restarted", HUB_FIREWALL, &["10.0.0.3/27"]).await?;
    added.reaches(&restarted, "10.0.0.3").await?;
    restarted.reaches(&added, "10.1.1.2").await?;

    for (leaves, stays, its_objects) in
        [("spoke01", "hub", [SPOKE01, SPOKE01_APPS]), ("hub", "spoke01", [HUB, HUB_FIREWALL])]
    {
        scene.withdraw(leaves).await?;
        scene.expect(stays, "AwaitingRemoteDeclaration").await?;
        closes(&ovn, &kube_ovn, &hub, &spoke).await?;
        returns_to(&scene, &theirs, &[&its_objects[..], &[HUB, SPOKE01]].concat()).await?;
        scene.link().await?;
        spoke.reaches(&hub, "10.0.0.2").await?;
    }

    scene.cluster.kubectl(&["delete", "vpc", SPOKE01, "--wait=false"]).await?;
    scene.expect("hub", "RemoteVPCNotFound").await?;
    scene.expect("spoke01", "VPCNotFound").await?;
    kube_ovn.settle().await?;
    tokio::try_join!(spoke.is_blocked_from(&hub, "10.0.0.2"), hub.is_blocked_from(&spoke, "10.1.0.2"))?;
    returns_to(&scene, &theirs, &[HUB, SPOKE01_APPS]).await?;
    let allowed = &scene.network().await?[HUB_FIREWALL]["spec"];
    ensure!(
        allowed["allowSubnets"] == json!(["192.0.2.0/24", "10.0.0.32/27"]) && allowed["acls"] == json!([acl])
    );
    kube_ovn.ensure_no_refusals().await
}

/// The cut-over from Cozystack's `spec.peers`, in the order that the docs give.
pub async fn a_hand_made_link_is_adopted_and_repaired() -> Result<()> {
    let (scene, ovn, kube_ovn) = start().await?;
    let untouched = scene.network().await?;
    // Cozystack leaves out the mask, so kube-ovn rejects both Vpcs.
    for (vpc, remote, address) in [(HUB, SPOKE01, "169.254.7.2"), (SPOKE01, HUB, "169.254.7.1")] {
        let link = json!({ "remoteVpc": remote, "localConnectIP": address });
        scene.patch_vpc(vpc, json!({ "spec": { "vpcPeerings": [link] } })).await?;
    }
    scene
        .append("vpc", SPOKE01, "staticRoutes", &json!({ "cidr": "10.0.0.0/16", "nextHopIP": "169.254.7.2" }))
        .await?;
    scene.append("subnet", HUB_FIREWALL, "allowSubnets", &json!("10.1.0.0/27")).await?;
    scene.declare("hub", "spoke01", "").await?;
    scene.expect("hub", "InvalidForeignEntry").await?;

    scene.link().await?;
    let address =
        async |vpc| anyhow::Ok(scene.expect(vpc, "Established").await?.peers[0].connect_cidr.clone());
    ensure!(address("hub").await?.as_deref() == Some("169.254.7.2/30"));
    let hub = scene.cluster.pod_guest(&ovn, "hub", HUB_FIREWALL, &["10.0.0.2/27"]).await?;
    let spoke = scene.cluster.pod_guest(&ovn, "spoke", SPOKE01_APPS, &["10.1.0.2/27"]).await?;
    spoke.reaches(&hub, "10.0.0.2").await?;

    // With `peers` gone from its values, Helm removes the lists.
    let adopted = scene.network().await?;
    for vpc in [HUB, SPOKE01] {
        scene.patch_vpc(vpc, json!({ "spec": { "vpcPeerings": null, "staticRoutes": null } })).await?;
    }
    returns_to(&scene, &adopted, &[HUB, SPOKE01]).await?;
    kube_ovn.settle().await?;
    hub.reaches(&spoke, "10.1.0.2").await?;

    scene.withdraw("hub").await?;
    scene.withdraw("spoke01").await?;
    closes(&ovn, &kube_ovn, &hub, &spoke).await?;
    returns_to(&scene, &untouched, &[HUB, SPOKE01, HUB_FIREWALL, HUB_INTERNAL, SPOKE01_APPS]).await
}
