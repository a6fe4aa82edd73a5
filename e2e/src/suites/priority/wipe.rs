//! cilium-operator's deletion of all slices: the shipped guard, and what is said when there is none.

use anyhow::{Result, ensure};
use k8s_openapi::api::events::v1::Event;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams},
};

use super::fixture::{
    cilium_config, cluster_with_cilium, is, policy, slice_writer, wait_metric, wait_status,
};
use crate::rig::{
    Cluster, Upstream,
    cilium::{Agents, CiliumOperator, Endpoint},
    eventually, repo,
};

const WIPES: &str = "marline_ces_wipes_total";
/// The check that docs/slice-writer.md gives. Without the guard it goes through, and must delete nothing.
const REHEARSAL: [&str; 5] = [
    "delete",
    "--raw",
    "/apis/cilium.io/v2alpha1/ciliumendpointslices?dryRun=All",
    "--as",
    "system:serviceaccount:kube-system:cilium-operator",
];

pub async fn the_guard_refuses_it_and_nothing_else() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let (cilium, everything) = (CiliumOperator(&cluster), ListParams::default());
    let theirs = cilium.slices_as("kube-system", "cilium-operator").await?;
    cilium.write(1).await?;
    cluster.kubectl(&REHEARSAL).await?;
    theirs.get("ces-theirs").await?;

    let overlay = repo("config/slice-writer");
    cluster
        .kubectl(&["apply", "--server-side", "--force-conflicts", "-k", &overlay.to_string_lossy()])
        .await?;
    let args =
        cluster.kubectl(&["get", "-n=marline-system", "deployment/marline", "-o=jsonpath={..args}"]).await?;
    ensure!(args.contains("--write-endpoint-slices"), "the arguments are {args}");

    eventually("the guard is in force", || async {
        let refusal = cluster.kubectl(&REHEARSAL).await.err().map(|error| error.to_string());
        ensure!(refusal.as_ref().is_some_and(|it| it.contains("marline-slice-guard")), "{refusal:?}");
        Ok(())
    })
    .await?;

    for account in [theirs.clone(), cilium.slices_as("cni", "edge-cilium-operator").await?] {
        let refusal = CiliumOperator::wipe(&account).await.err().map(|error| error.to_string());
        ensure!(refusal.as_ref().is_some_and(|it| it.contains("may not delete them all")), "{refusal:?}");
        ensure!(theirs.get("ces-theirs").await?.metadata.deletion_timestamp.is_none(), "the slice is going");
    }
    theirs.delete("ces-theirs", &DeleteParams::default()).await?;
    for other in [Agents::new(&cluster).slices(), cilium.slices_as("cilium-operator", "janitor").await?] {
        cilium.write(1).await?;
        other.delete_collection(&DeleteParams::default(), &everything).await?;
        ensure!(theirs.list(&everything).await?.items.is_empty(), "a slice is left");
    }
    Ok(())
}

pub async fn one_that_gets_through_is_reported() -> Result<()> {
    // Its garbage collector lets go of the slices, which the wipe only marks.
    let cluster = Cluster::builder().upstream(Upstream::Cilium).controller_manager().start().await?;
    let agents = Agents::new(&cluster);
    let theirs = CiliumOperator(&cluster).slices_as("kube-system", "cilium-operator").await?;
    let namespaces = Agents::namespaces(&cluster, "team", 8).await?;
    let endpoints = || namespaces.iter().map(|namespace| Endpoint::new(namespace, "web", 1000));
    agents.put_all(endpoints()).await?;
    cluster
        .apply(&[cilium_config(true), policy("critical", "{namespaces: [team-0]}")].join("\n---\n"))
        .await?;
    let mut writer = slice_writer(&cluster, 5, 1).start().await?;

    // Neither a first start, nor one lost slice, nor the end of every pod is a wipe.
    let homes = agents.wait_in_step().await?;
    theirs.delete(&homes["team-1/web"], &DeleteParams::default()).await?;
    agents.wait_in_step().await?;
    for namespace in &namespaces {
        agents.delete(namespace, "web").await?;
    }
    agents.wait_in_step().await?;
    agents.put_all(endpoints()).await?;
    let homes = agents.wait_in_step().await?;
    wait_metric(&writer, WIPES, &[], is(0)).await?;
    wait_warnings(&cluster, 0).await?;

    let first = theirs.get(&homes["team-0/web"]).await?.uid();
    CiliumOperator::wipe(&theirs).await?;
    wait_status(&cluster, "critical", "SlicesWiped", "config/slice-guard").await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    ensure!(theirs.get(&homes["team-0/web"]).await?.uid() != first, "Ready came before the slices were back");
    ensure!(agents.wait_in_step().await? == homes, "the rebuilt slices are not the same");
    wait_metric(&writer, WIPES, &[], is(1)).await?;
    wait_warnings(&cluster, 1).await?;

    // While no replica runs.
    writer.stop().await?;
    theirs.delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
    writer.restart().await?;
    wait_warnings(&cluster, 2).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    agents.wait_in_step().await.map(drop)
}

/// Waits until the policy and the slices' CRD have each had this many Warnings of a wipe.
async fn wait_warnings(cluster: &Cluster, expected: usize) -> Result<()> {
    eventually(&format!("{expected} wipes have their Events"), || async {
        let mut events = cluster.all::<Event>().list(&ListParams::default()).await?.items;
        events.retain(|it| {
            (it.reason.as_deref(), it.type_.as_deref()) == (Some("SlicesWiped"), Some("Warning"))
        });
        let about: Vec<_> = events.into_iter().filter_map(|event| event.regarding?.name).collect();
        for name in ["critical", "ciliumendpointslices.cilium.io"] {
            ensure!(about.iter().filter(|it| *it == name).count() == expected, "they are about {about:?}");
        }
        Ok(())
    })
    .await
}
