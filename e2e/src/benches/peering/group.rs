//! What a new peer and a new pod cost, as the connected group around them grows.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
};
use marline_api::peering::VpcPeering;
use serde_json::json;
use tokio::time::sleep;

use super::{
    all_ready, start,
    topology::{Group, TENANT, peer, peering, vpc},
    wait_for,
};
use crate::rig::{Cluster, Operator, eventually};

const PEERS: u32 = 30;
const PODS: u32 = 100;
const SMALL: Group = Group { hubs: 4, spokes: 24 };
const MORE_HUBS: Group = Group { hubs: 40, spokes: 24 };
const LARGER_HUBS: Group = Group { hubs: 4, spokes: 249 };

struct Cost {
    peer: Duration,
    /// Of pods on as many spokes as there are, and of pods on a hub.
    pods: [Duration; 2],
}

pub async fn run() -> Result<()> {
    let mut costs = Vec::new();
    println!(
        "CPU for a new peer of a hub (mean of {PEERS}), and for admitting each of {PODS} pods at once, just after a change"
    );
    println!("  hubs  spokes each   new peer   ratio   pod of a spoke   pod of a hub");
    for group in [SMALL, MORE_HUBS, LARGER_HUBS] {
        costs.push(Box::pin(measure(group)).await?);
        let (Cost { peer, pods: [spoke, hub] }, first) = (&costs[costs.len() - 1], costs[0].peer);
        let ratio = peer.div_duration_f64(first);
        println!(
            "  {:>4}  {:>11}  {peer:>9.1?}  {ratio:>6.2}  {spoke:>15.2?}  {hub:>13.2?}",
            group.hubs, group.spokes
        );
    }
    println!("Targets: a ratio of at most 1.5, and under 5 ms for a pod. Every pod got its routes.");
    let is_met = |cost: &Cost| {
        cost.peer.div_duration_f64(costs[0].peer) <= 1.5
            && cost.pods.iter().all(|it| *it < Duration::from_millis(5))
    };
    ensure!(costs.iter().all(is_met), "a target was missed");
    Ok(())
}

async fn measure(group: Group) -> Result<Cost> {
    let (cluster, kube_ovn, objects) = group.start().await?;
    let (operator, ()) = tokio::try_join!(start(&cluster), all_ready(&cluster, objects))?;
    cluster.install_webhooks(&operator).await?;
    try_join_all(vpc("new", ["10.255.0.0/24".into()]).iter().map(|object| cluster.apply_object(object)))
        .await?;
    let sides = [("new", "h1"), ("h1", "new")].map(|(own, other)| {
        peering(&format!("{own}-{other}"), &json!({ "vpcName": own, "peers": [peer(other)] }))
    });

    let mut peer = Duration::ZERO;
    for _ in 0..PEERS {
        let before = at_rest(&operator).await?;
        for side in &sides {
            cluster.apply_object(side).await?;
        }
        tokio::try_join!(wait_for(&cluster, "new-h1"), wait_for(&cluster, "h1-new"))?;
        peer += at_rest(&operator).await?.saturating_sub(before) / PEERS;
        for name in ["new-h1", "h1-new"] {
            cluster.namespaced::<VpcPeering>(TENANT).delete(name, &DeleteParams::default()).await?;
        }
    }

    let on_spokes =
        |number: usize| format!("h{}s{}n0", number % group.hubs, number / group.hubs % group.spokes);
    let mut pods = [Duration::ZERO; 2];
    for (at, network) in [&on_spokes as &dyn Fn(usize) -> String, &|_| "h1n0".into()].into_iter().enumerate()
    {
        // A change makes the webhook forget what it knew.
        cluster.apply_object(&vpc(&format!("change{at}"), [])[0]).await?;
        let before = at_rest(&operator).await?;
        create_pods(&cluster, network, true).await?;
        pods[at] = at_rest(&operator).await?.saturating_sub(before) / PODS;
    }
    create_pods(&cluster, &on_spokes, false).await?;
    kube_ovn.ensure_no_refusals().await?;
    Ok(Cost { peer, pods })
}

/// A dry run costs the operator the admission alone, and no new status.
async fn create_pods(cluster: &Cluster, network: &dyn Fn(usize) -> String, dry_run: bool) -> Result<()> {
    let create = async |number: u32| {
        let network = network(number.try_into()?);
        let metadata = json!({ "name": format!("pod{number}"), "annotations": { "k8s.v1.cni.cncf.io/networks": network } });
        let pod: Pod = serde_json::from_value(
            json!({ "metadata": metadata, "spec": { "containers": [{ "name": "a", "image": "none" }] } }),
        )?;
        let pod =
            cluster.namespaced(TENANT).create(&PostParams { dry_run, ..PostParams::default() }, &pod).await?;
        ensure!(
            pod.annotations().contains_key(&format!("{network}.{TENANT}.ovn.kubernetes.io/routes")),
            "a pod has no routes"
        );
        Ok(())
    };
    try_join_all((0..PODS).map(create)).await.map(drop)
}

/// The operator's CPU time, once it has stood still for longer than it waits between two writes.
async fn at_rest(operator: &Operator) -> Result<Duration> {
    eventually("the operator is at rest", || async {
        let before = operator.process().cpu_time()?;
        sleep(Duration::from_millis(400)).await;
        ensure!(operator.process().cpu_time()? < before + Duration::from_millis(2));
        Ok(before)
    })
    .await
}
