use anyhow::{Result, ensure};
use serde_json::json;

use super::scene::{HUB, HUB_FIREWALL, SPOKE01, SPOKE01_APPS, Scene, manifest, peer};
use crate::rig::{KubeOvn, eventually};

pub async fn two_declarations_make_one_link() -> Result<()> {
    let mut scene = Scene::start().await?;
    let kube_ovn = KubeOvn::status_only(&scene.cluster).await?;
    let untouched = scene.network().await?;

    scene.declare("hub", "spoke01", "").await?;
    let status = scene.expect("hub", "AwaitingRemoteDeclaration").await?;
    let one_sided = scene.network().await?;
    ensure!(status.peers[0].connect_cidr.is_none());
    ensure!(
        [HUB, SPOKE01, SPOKE01_APPS].iter().all(|name| one_sided[name] == untouched[name]),
        "{one_sided:#}"
    );

    kube_ovn.pause().await;
    scene.declare("spoke01", "hub", "").await?;
    scene.expect("spoke01", "AwaitingDataplane").await?;
    kube_ovn.resume().await?;
    scene.expect("hub", "Established").await?;
    scene.expect("spoke01", "Established").await?;
    the_link_is_cozystacks(&scene).await?;

    // lab overlaps spoke01, which has the hub already.
    let linked = scene.network().await?;
    scene
        .cluster
        .apply(&manifest("hub", &format!("peers: [{}, {}]", peer("spoke01", ""), peer("lab", ""))))
        .await?;
    scene.declare("lab", "hub", "").await?;
    let lab = scene.expect("lab", "CIDROverlap").await?;
    ensure!(lab.conditions.iter().any(|condition| condition.type_ == "Stalled"));
    ensure!(!serde_json::to_string(&lab)?.contains("spoke01"), "a third party is named: {lab:?}");
    ensure!(scene.expect("hub", "CIDROverlap").await?.established.as_deref() == Some("1/2"));
    ensure!(scene.network().await?[HUB] == linked[HUB], "the working link was disturbed");

    eventually("each new reason is an Event", || async {
        let events = scene.cluster.kubectl(&["events", "--all-namespaces"]).await?;
        let has = |kind: &str, reason: &str| {
            events.lines().any(|line| line.contains(kind) && line.contains(reason))
        };
        ensure!(has("Normal", "Established") && has("Warning", "CIDROverlap"), events);
        Ok(())
    })
    .await?;

    // Only the marks can tell the operator that there is something to clean up.
    scene.operator.stop().await?;
    for vpc in ["hub", "spoke01", "lab"] {
        scene.withdraw(vpc).await?;
    }
    scene.operator.restart().await?;
    eventually("nothing is left", || async {
        let now = scene.network().await?;
        ensure!(now == untouched, "{now:#}");
        Ok(())
    })
    .await?;
    kube_ovn.ensure_no_refusals().await
}

async fn the_link_is_cozystacks(scene: &Scene) -> Result<()> {
    let network = scene.network().await?;
    let (hub, spoke) = (&network[HUB]["spec"], &network[SPOKE01]["spec"]);
    ensure!(hub["vpcPeerings"] == json!([{ "remoteVpc": SPOKE01, "localConnectIP": "169.254.132.233/30" }]));
    ensure!(spoke["vpcPeerings"] == json!([{ "remoteVpc": HUB, "localConnectIP": "169.254.132.234/30" }]));
    let route = json!({
        "policy": "policyDst", "cidr": "10.1.0.0/27", "nextHopIP": "169.254.132.234",
        "ecmpMode": "", "bfdId": "", "routeTable": "",
    });
    ensure!(hub["staticRoutes"][0] == route, "{hub:#}");
    ensure!(
        network[HUB_FIREWALL]["spec"]["allowSubnets"]
            == json!(["10.0.0.32/27", "10.1.0.0/27", "10.1.0.32/27"])
    );

    let table = scene.cluster.kubectl(&["get", "vpcpeering", "--namespace=tenant-acme"]).await?;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    let expected = [
        ["NAME", "VPC", "ESTABLISHED", "READY", "REASON", "LINK"],
        ["hub", "hub", "1/1", "True", "Established", "169.254.132.233/30"],
        ["spoke01", "spoke01", "1/1", "True", "Established", "169.254.132.234/30"],
    ];
    ensure!(rows == expected, table);
    Ok(())
}
