use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, Patch, PatchParams};
use marline_api::priority::SliceWriter;
use serde_json::{Value, json};

use super::fixture::{
    ensure_silent_restart, is, policy, slice_writer, slice_writes, wait_entry, wait_metric, wait_status,
};
use crate::rig::{
    Cluster, Operator, Upstream,
    cilium::{Agents, Endpoint},
    eventually,
};

pub async fn existing_slices_are_adopted_and_bad_endpoints_skipped() -> Result<()> {
    let cluster = Cluster::start().await?;
    let mut operator = slice_writer(&cluster, 50, 50).start().await?;
    cluster.apply(&policy("critical", "{namespaces: [default]}")).await?;
    let status = wait_status(&cluster, "critical", "DependencyMissing", "ciliumendpoints.cilium.io").await?;
    ensure!(status.prioritized == Some(1), "missing CRDs held the annotation back: {status:?}");
    cluster.install_upstream(Upstream::Cilium).await?;
    let status = wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    ensure!(status.writer == Some(SliceWriter::Marline), "{status:?}");

    let agents = Agents::new(&cluster);
    adopts(&cluster, &agents, &mut operator).await?;
    skips(&agents, &operator).await?;
    repairs_unless_paused(&cluster, &agents).await?;
    reports_a_fight(&cluster, &agents).await?;
    follows_the_crd(&cluster, &agents, &mut operator).await
}

async fn adopts(cluster: &Cluster, agents: &Agents, operator: &mut Operator) -> Result<()> {
    operator.stop().await?;
    let endpoint = |name| Endpoint::new("default", name, 1000);
    agents.put_all(["a", "b", "c", "d", "e", "f", "new"].map(endpoint)).await?;
    let entry = |name| {
        let mut entry = endpoint(name).status;
        entry
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, _| key != "state" && key != "identity"));
        (entry["name"], entry["id"]) = (json!(name), json!(1000));
        entry
    };
    let broken = json!({"name": "f", "id": 1000, "named-ports": [{"port": 70_000}]});
    for (name, entries) in [
        ("a-right", json!([entry("b"), entry("a")])),
        ("b-duplicate", json!([entry("a"), entry("c"), entry("c")])),
        ("c-dead", json!([entry("gone")])),
        ("d-outdated", json!([{"name": "d", "id": 7}, entry("e"), broken, entry("gone-too")])),
    ] {
        let slice = json!({"apiVersion": "cilium.io/v2alpha1", "kind": "CiliumEndpointSlice",
                           "metadata": {"name": name}, "namespace": "default", "endpoints": entries});
        cluster.apply_object(&slice).await?;
    }

    let mark = cluster.audit_mark().await?;
    operator.restart().await?;
    let homes: Vec<_> = agents.wait_in_step().await?.into_values().collect();
    let fullest = "d-outdated";
    ensure!(homes == ["a-right", "a-right", "b-duplicate", fullest, fullest, fullest, fullest], "{homes:?}");
    let writes = slice_writes(cluster, mark).await?;
    let made: BTreeSet<_> = writes.iter().map(|write| (&*write.verb, &*write.object.name)).collect();
    let expected = BTreeSet::from([("patch", "b-duplicate"), ("delete", "c-dead"), ("patch", "d-outdated")]);
    ensure!(made == expected && writes.len() == 3, "adoption wrote {writes:?}");
    Ok(())
}

async fn skips(agents: &Agents, operator: &Operator) -> Result<()> {
    let spoilt = |name, field: &str, value: Value| {
        let mut endpoint = Endpoint::new("default", name, 1000);
        endpoint.status[field] = value;
        endpoint
    };
    let no_port = json!([{"name": "http", "port": 70_000}]);
    let bad = [
        spoilt("anonymous", "identity", json!({})),
        spoilt("homeless", "networking", json!({"addressing": []})),
        spoilt("garbled", "named-ports", no_port.clone()),
        Endpoint { status: json!({}), ..Endpoint::new("default", "empty", 1000) },
    ];
    agents.put_all(bad.into_iter().chain([Endpoint::new("default", "good", 1001)])).await?;
    ensure!(agents.wait_in_step().await?.len() == 8, "a bad endpoint is in a slice");
    let counts = |counts: [u32; 3]| async move {
        for (reason, count) in ["no_identity", "no_address", "unreadable"].into_iter().zip(counts) {
            wait_metric(operator, "marline_ces_skipped_endpoints", &[("reason", reason)], is(count)).await?;
        }
        anyhow::Ok(())
    };
    counts([2, 1, 1]).await?;

    // An endpoint that stops parsing keeps its last entry, also when its slice is rewritten, until it goes.
    agents.put(&spoilt("a", "named-ports", no_port)).await?;
    agents.put(&Endpoint::new("default", "b", 1002)).await?;
    wait_entry(agents, "b", |entry| entry["id"] == 1002).await?;
    wait_entry(agents, "a", |entry| entry["named-ports"][0]["port"] == 8080).await?;
    agents.delete("default", "a").await?;
    agents
        .put_all(["anonymous", "homeless", "garbled"].map(|name| Endpoint::new("default", name, 1003)))
        .await?;
    ensure!(agents.wait_in_step().await?.len() == 10, "a mended endpoint is in no slice");
    counts([1, 0, 0]).await
}

async fn repairs_unless_paused(cluster: &Cluster, agents: &Agents) -> Result<()> {
    let (slices, homes) = (agents.slices(), agents.wait_in_step().await?);
    let edit =
        async |patch: Value| slices.patch("a-right", &PatchParams::default(), &Patch::Merge(patch)).await;
    edit(json!({"namespace": "elsewhere", "endpoints": [{"name": "intruder", "id": 1}]})).await?;
    slices.delete("b-duplicate", &DeleteParams::default()).await?;
    ensure!(agents.wait_in_step().await? == homes, "a repair moved endpoints");

    edit(json!({"metadata": {"annotations": {"marline.dev/paused": "true"}}})).await?;
    agents.put(&Endpoint::new("default", "b", 1004)).await?;
    wait_status(cluster, "critical", "Paused", "CiliumEndpointSlice a-right").await?;
    ensure!(agents.entry("default", "b").await?.1["id"] == 1002, "a paused slice was written");
    edit(json!({"metadata": {"annotations": null}})).await?;
    agents.wait_in_step().await?;
    wait_status(cluster, "critical", "Prioritized", "1 namespace").await.map(drop)
}

async fn reports_a_fight(cluster: &Cluster, agents: &Agents) -> Result<()> {
    let janitor = PatchParams { field_manager: Some("janitor".into()), ..PatchParams::default() };
    let revert = Patch::Merge(json!({"endpoints": [{"name": "b", "id": 1}]}));
    agents.put(&Endpoint::new("default", "b", 2000)).await?;
    for _ in 0..4 {
        agents.wait_in_step().await?;
        agents.slices().patch("a-right", &janitor, &revert).await?;
    }
    wait_status(cluster, "critical", "FieldContested", "janitor also sets endpoints").await?;
    // News is never held back.
    agents.put(&Endpoint::new("default", "b", 2001)).await?;
    for _ in 0..4 {
        agents.wait_in_step().await?;
        agents.slices().delete("a-right", &DeleteParams::default()).await?;
    }
    wait_status(cluster, "critical", "FieldContested", "keeps deleting CiliumEndpointSlice a-right").await?;
    agents.put(&Endpoint::new("default", "b", 2002)).await?;
    agents.wait_in_step().await?;
    wait_status(cluster, "critical", "Prioritized", "1 namespace").await.map(drop)
}

/// A CRD that is older than marline in one field and newer in another, and then an upgrade.
async fn follows_the_crd(cluster: &Cluster, agents: &Agents, operator: &mut Operator) -> Result<()> {
    let field = |name| {
        format!("/spec/versions/0/schema/openAPIV3Schema/properties/endpoints/items/properties/{name}")
    };
    let add = |name| json!({"op": "add", "path": field(name), "value": {"type": "string"}});
    let change = async |operations: Value| {
        let (crds, patch) = (cluster.all::<CustomResourceDefinition>(), serde_json::from_value(operations)?);
        crds.patch("ciliumendpointslices.cilium.io", &PatchParams::default(), &Patch::<()>::Json(patch))
            .await?;
        anyhow::Ok(())
    };
    operator.stop().await?;
    change(json!([{"op": "remove", "path": field("pod-uid")}, add("workload")])).await?;
    let annotate = json!([{"op": "add", "path": "/endpoints/0/workload", "value": "shop"}]);
    eventually("the new schema is served", || async {
        let patch = Patch::<()>::Json(serde_json::from_value(annotate.clone())?);
        let slice = agents.slices().patch("a-right", &PatchParams::default(), &patch).await?;
        ensure!(slice.data["endpoints"][0]["workload"] == "shop", "the field was pruned");
        Ok(())
    })
    .await?;

    operator.restart().await?;
    agents.put(&Endpoint::new("default", "b", 1005).of_pod(1)).await?;
    let entry = wait_entry(agents, "b", |entry| entry["id"] == 1005).await?;
    ensure!(entry["workload"] == "shop" && entry.get("pod-uid").is_none(), "{entry}");
    ensure_silent_restart(cluster, operator).await?;

    change(json!([add("pod-uid")])).await?;
    wait_entry(agents, "b", |entry| entry["workload"] == "shop" && entry["pod-uid"].is_string()).await?;
    let troubled = operator.metric("marline_ces_writes_total", &[("outcome", "refused")]).await;
    ensure!(troubled.is_err(), "the upgrade led to writes that changed nothing");

    // A field that the server always drops is a refusal, however often, and no fight.
    change(json!([{"op": "remove", "path": field("encryption")}])).await?;
    operator.restart().await?;
    wait_metric(operator, "marline_ces_writes_total", &[("outcome", "refused")], |count| count >= 15.0)
        .await?;
    ensure!(
        operator.metric("marline_ces_writes_total", &[("outcome", "held")]).await.is_err(),
        "a fight was seen"
    );
    wait_status(cluster, "critical", "WriteRefused", "the change was dropped").await.map(drop)
}
