use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use tokio::process::Command;

use crate::rig::{Cluster, Operator, process::output, repo, write_file};

/// A row of the table that `api/` checks offline.
#[derive(Deserialize)]
struct Case {
    name: String,
    spec: Value,
    refused: Option<String>,
}

fn object(kind: &str, name: &str, spec: &Value) -> String {
    json!({ "apiVersion": "marline.dev/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec })
        .to_string()
}

/// A text without its subscripts.
fn plain(text: &str) -> String {
    text.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect()
}

pub async fn the_server_agrees_with_the_admission_table() -> Result<()> {
    ensure_agreement(&Cluster::start().await?).await
}

pub async fn ensure_agreement(cluster: &Cluster) -> Result<()> {
    let crds = marline_api::crds();
    for kind in crds.iter().map(|crd| &crd.spec.names.kind) {
        let table = std::fs::read_to_string(repo(&format!("api/admission/{kind}.yaml")))?;
        for (row, case) in serde_saphyr::from_str::<Vec<Case>>(&table)?.into_iter().enumerate() {
            let manifest = object(kind, &format!("row-{row}"), &case.spec);
            let verdict = async {
                let Some(field) = &case.refused else { return cluster.apply(&manifest).await };
                let refusal = cluster.refusal(&manifest).await?;
                // Server-side apply finds a repeated key itself, and names entries by key, not by position.
                let by_key = refusal.contains("duplicate entries") && plain(&refusal).contains(&plain(field));
                ensure!(by_key || refusal.contains(field), "the refusal does not name {field}: {refusal}");
                Ok(())
            };
            verdict.await.with_context(|| format!("{kind}, {}", case.name))?;
        }
    }

    // With no operator, a new object must not look finished.
    // A profile has no status.
    let each = "-o=jsonpath={range .items[?(@.kind!='EnvoyProfile')]}{.status.observedGeneration};{end}";
    let generations = cluster.kubectl(&["get", "marline", each]).await?;
    ensure!(generations.starts_with("-1;") && generations.replace("-1;", "").is_empty(), generations);
    let kinds = cluster.kubectl(&["get", "marline", "-o=jsonpath={.items[*].kind}"]).await?;
    ensure!(crds.iter().all(|crd| kinds.contains(&crd.spec.names.kind)), "the category lists only {kinds}");

    let refusal = cluster.refusal(&object("VpcPeering", "row-0", &json!({ "vpcName": "another" }))).await?;
    ensure!(refusal.contains("vpcName cannot be changed"), refusal);
    let explained = cluster.kubectl(&["explain", "vpcp.spec.peers.acceptCIDRs"]).await?;
    ensure!(explained.contains("Omitted"), explained);

    // What `marline crds` prints is what was installed.
    let printed = output(Command::new(Operator::binary()?).arg("crds")).await?;
    let file = write_file("crds.yaml", printed)?;
    cluster
        .kubectl(&["diff", "--server-side", "--field-manager=e2e", "-f", &file.to_string_lossy()])
        .await
        .map(drop)
}
