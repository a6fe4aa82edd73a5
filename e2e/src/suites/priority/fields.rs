//! Fields that Cilium adds after this build.

use anyhow::{Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::fixture::{cluster_with_cilium, ensure_silent_restart, slice_writer, wait_entry};
use crate::rig::{
    Cluster,
    cilium::{Agents, Endpoint},
    eventually,
};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";

pub async fn new_ones_are_copied_and_never_inherited() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let agents = Agents::new(&cluster);
    let text = json!({"type": "string"});
    let workload = |properties| json!({"type": "object", "properties": properties});
    let entry = |name| format!("{SCHEMA}/endpoints/items/properties/{name}");
    add(&cluster, "ciliumendpointslices", entry("note"), &text).await?;
    add(&cluster, "ciliumendpointslices", entry("workload"), &workload(json!({"name": text}))).await?;
    // The stand-in for this CRD takes any status, and so has no properties to add to.
    let crd = json!(cluster.all::<CustomResourceDefinition>().get("ciliumendpoints.cilium.io").await?);
    if crd.pointer(&format!("{SCHEMA}/status/properties")).is_some() {
        let path = format!("{SCHEMA}/status/properties/workload");
        add(&cluster, "ciliumendpoints", path, &workload(json!({"name": text, "kind": text}))).await?;
    }
    let web = |pod, identity, name: Option<&str>| {
        let mut endpoint = Endpoint::new("default", "web", identity).of_pod(pod);
        if let Some(name) = name {
            endpoint.status["workload"] = json!({"name": name, "kind": "Job"});
        }
        endpoint
    };
    let first = web(1, 1000, Some("shop"));
    eventually("endpoints take the new field", || agents.put(&first)).await?;

    let mut writer = slice_writer(&cluster, 50, 50).start().await?;
    wait_entry(&agents, "web", |entry| entry["workload"] == json!({"name": "shop"})).await?;
    let (slice, _) = agents.entry("default", "web").await?;
    let note = serde_json::from_value(json!([{"op": "add", "path": "/endpoints/0/note", "value": "kept"}]))?;
    agents.slices().patch(&slice, &PatchParams::default(), &Patch::<()>::Json(note)).await?;
    agents.put(&web(1, 1001, Some("till"))).await?;
    let entry = wait_entry(&agents, "web", |entry| entry["id"] == 1001).await?;
    ensure!(entry["note"] == "kept" && entry["workload"]["name"] == "till", "{entry}");
    ensure_silent_restart(&cluster, &mut writer).await?;

    agents.put(&web(2, 1002, None)).await?;
    let entry = wait_entry(&agents, "web", |entry| entry["id"] == 1002).await?;
    ensure!(entry.get("note").is_none() && entry.get("workload").is_none(), "the new pod has {entry}");
    Ok(())
}

async fn add(cluster: &Cluster, plural: &str, pointer: String, schema: &Value) -> Result<()> {
    let patch =
        Patch::<()>::Json(serde_json::from_value(json!([{"op": "add", "path": pointer, "value": schema}]))?);
    let crds = cluster.all::<CustomResourceDefinition>();
    crds.patch(&format!("{plural}.cilium.io"), &PatchParams::default(), &patch).await?;
    Ok(())
}
