//! kit's example operator, as someone who adopts the lean cache would run it.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
use marline_api::cache::CacheTrackingPolicy;
use marline_kit::ShortHash;
use serde_json::json;

use super::objects::{await_labelled, create, delete, patch, secret};
use crate::rig::{Cluster, Operator, Process, Signal, eventually, http, repo, wait_reason};

const LABEL: &str = "tracked-by.marline.dev/reloader";

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, annotations: {reloader.example.com/secret: NAME}}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: shop}]}
";

pub async fn follows_its_policy_through_an_expired_watch() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    let api = cluster.namespaced::<Secret>("default");
    cluster.apply_path(&repo("kit/examples/reloader.yaml")).await?;
    let binary = std::env::current_exe()?.with_file_name("examples").join("reloader");
    ensure!(binary.is_file(), "{} is missing; run `cargo build --workspace --all-targets`", binary.display());
    let mut command = Command::new(binary);
    command.env("KUBECONFIG", cluster.kubeconfig_as("reloader", "reloader").await?);
    let reloader = Process::spawn("reloader", command)?;
    reloader.wait_until("is ready", || http::get("127.0.0.1:8090", "/readyz")).await?;

    create(&cluster, &secret("unread", &json!({}), "u")?).await?;
    for name in ["changed", "late", "recreated"] {
        cluster.apply(&DEPLOYMENT.replace("NAME", name)).await?;
    }
    for name in ["changed", "recreated"] {
        rolled(&cluster, &create(&cluster, &secret(name, &json!({}), "first")?).await?).await?;
    }
    await_labelled(&cluster, LABEL, &["default/changed", "default/recreated"]).await?;
    eventually("the metrics tell", || async {
        let metrics = http::get("127.0.0.1:8090", "/metrics").await?;
        let value = |name: &str| {
            let line = metrics.lines().find(|line| line.starts_with(&format!("marline_cache_{name}{{")));
            line.and_then(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).unwrap_or_default()
        };
        let counts = ["label_patches_total", "held_objects", "known_objects"].map(value);
        let moved = ["hits_total", "live_reads_total", "held_bytes"].map(value);
        ensure!(counts == [2, 2, 3] && !moved.contains(&0), "{metrics}");
        Ok(())
    })
    .await?;

    // A server that has restarted remembers nothing from before, so the frozen watch expires.
    reloader.signal(Signal::SIGSTOP)?;
    let changed = patch(&api, "changed", json!({ "stringData": { "value": "second" } })).await?;
    cluster.stop_api_server().await?;
    cluster.start_api_server().await?;
    delete(&api, "recreated").await?;
    let recreated = create(&cluster, &secret("recreated", &json!({}), "second")?).await?;
    let late = create(&cluster, &secret("late", &json!({}), "first")?).await?;
    reloader.signal(Signal::SIGCONT)?;
    for secret in [changed, recreated, late] {
        rolled(&cluster, &secret).await?;
    }
    ensure!(reloader.log()?.contains("too old resource version"), "no watch expired:\n{}", reloader.log()?);
    await_labelled(&cluster, LABEL, &["default/changed", "default/late", "default/recreated"]).await?;

    // marline counts for it, and cleans up after it.
    let _marline = Operator::builder(&cluster).args(["--controllers=cache"]).start().await?;
    let policies = cluster.all::<CacheTrackingPolicy>();
    let status = wait_reason(&policies, "reloader", "RulesApplied").await?.status.context("no status")?;
    ensure!(status.tracked == Some(3), "{status:?}");
    delete(&policies, "reloader").await?;
    await_labelled(&cluster, LABEL, &[]).await?;
    rolled(&cluster, &patch(&api, "late", json!({ "stringData": { "value": "no policy" } })).await?).await
}

/// Waits until the Deployment of the same name has the digest of this version of a Secret.
async fn rolled(cluster: &Cluster, secret: &Secret) -> Result<()> {
    let name = secret.metadata.name.as_deref().context("no name")?;
    let digest = ShortHash::of(&json!([secret.metadata.uid, secret.data]).to_string()).to_string();
    eventually(&format!("the Deployment {name} rolls"), || async {
        let deployment = json!(cluster.namespaced::<Deployment>("default").get(name).await?);
        let annotations = &deployment["spec"]["template"]["metadata"]["annotations"];
        ensure!(annotations["reloader.example.com/digest"] == digest, "it has {annotations}");
        Ok(())
    })
    .await
}
