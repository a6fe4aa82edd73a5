//! The steps of docs/slice-writer.md in both directions, with a rollout that the test moves on.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use marline_api::priority::SliceWriter;

use super::fixture::{
    cilium_config, cluster_with_cilium, ensure_no_writes, is, operator, policy, slice_writer, slice_writes,
    wait_metric, wait_status,
};
use crate::rig::{
    cilium::{Agents, CiliumOperator, Endpoint},
    stays,
};

const ON: &str = "";
const OFF: &str = CiliumOperator::OFF;

pub async fn slices_are_taken_over_and_handed_back() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let (agents, cilium) = (Agents::new(&cluster), CiliumOperator(&cluster));
    let follows = async |identity| {
        agents.put(&Endpoint::new("default", "web", identity)).await?;
        ensure!(agents.wait_in_step().await?["default/web"] == "ces-theirs", "its slice was not adopted");
        anyhow::Ok(())
    };
    cluster
        .apply(&[cilium_config(true), policy("critical", "{namespaces: [default]}")].join("\n---\n"))
        .await?;
    cilium.deploy(ON, 2).await?;
    cilium.elect("first").await?;
    let mut writer = slice_writer(&cluster, 50, 50).start().await?;
    wait_status(&cluster, "critical", "WriterConflict", "is set to write them").await?;

    // The old leader is idle, and still the writer until its pod goes.
    for updated in [0, 1] {
        cilium.deploy(OFF, updated).await?;
        wait_status(&cluster, "critical", "WriterConflict", "wait for the rollout").await?;
        ensure_no_writes(&cluster, &Endpoint::new("default", "web", 1000 + updated)).await?;
    }
    writer.restart().await?;
    ensure_no_writes(&cluster, &Endpoint::new("default", "web", 1002)).await?;

    // It is busy, and goes on for a moment after the rollout has stopped counting it.
    let mark = cluster.audit_mark().await?;
    cilium.write(1).await?;
    cilium.roll_to(2).await?;
    let identity = std::cell::Cell::new(1);
    stays("the old leader has the slices to itself", Duration::from_secs(4), || async {
        identity.set(identity.get() + 1);
        cilium.write(identity.get()).await?;
        ensure!(slice_writes(&cluster, mark).await?.is_empty(), "marline wrote beside it");
        Ok(())
    })
    .await?;
    let ended = Timestamp::now();
    cilium.elect("second").await?;
    follows(1003).await?;
    // Far from any deadline: it tells the wait for last writes from that for a writer that nothing explains.
    ensure!(Timestamp::now().duration_since(ended).as_secs() < 45, "the writer sat out the minute");
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;

    // An upgrade of Cilium, with slices off before and after.
    cilium.deploy(&format!("image: 'cilium/operator-generic:v1.20.0', {OFF}"), 0).await?;
    cilium.elect("third").await?;
    follows(1004).await?;
    writer.restart().await?;
    follows(1005).await?;
    cilium.roll_to(2).await?;

    // Back again: the leader has slices off for as long as it stays.
    cilium.deploy(ON, 1).await?;
    follows(1006).await?;
    follows(1007).await?;
    cilium.elect("fourth").await?;
    wait_status(&cluster, "critical", "WriterConflict", "drop --write-endpoint-slices").await?;
    ensure_no_writes(&cluster, &Endpoint::new("default", "web", 1008)).await?;

    writer.stop().await?;
    let _plain = operator(&cluster).start().await?;
    wait_status(&cluster, "critical", "AwaitingRollout", "kube-system/cilium-operator").await?;
    cilium.roll_to(2).await?;
    let status = wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    ensure!(status.writer == Some(SliceWriter::CiliumOperator), "{status:?}");
    Ok(())
}

pub async fn a_wipe_during_the_rollout_is_reported() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let (agents, cilium) = (Agents::new(&cluster), CiliumOperator(&cluster));
    cluster
        .apply(&[cilium_config(true), policy("critical", "{namespaces: [default]}")].join("\n---\n"))
        .await?;
    agents.put(&Endpoint::new("default", "web", 1000)).await?;
    cilium.write(1000).await?;
    cilium.deploy(OFF, 1).await?;
    let writer = slice_writer(&cluster, 50, 50).start().await?;
    wait_status(&cluster, "critical", "WriterConflict", "wait for the rollout").await?;

    agents.slices().delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
    wait_metric(&writer, "marline_ces_wipes_total", &[], is(1)).await?;
    cilium.roll_to(2).await?;
    agents.wait_in_step().await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    wait_metric(&writer, "marline_ces_wipes_total", &[], is(1)).await
}
