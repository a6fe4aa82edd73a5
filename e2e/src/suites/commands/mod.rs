//! The commands' answers, held against what the operator and OVN then do.

use std::{ffi::OsStr, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::{
    rig::{Cluster, Operator, eventually},
    runner::{Suite, tests},
    tools::Tool,
};

mod agreement;
mod effects;
pub mod gitops;
mod import;
mod live;
mod reach;
mod schemas;
mod topology;
mod trace;

pub fn suite() -> Suite {
    Suite::new(
        "commands",
        &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy, Tool::GatewayApi],
        tests![
            agreement::the_samples_go_as_planned,
            agreement::the_golden_cases_go_as_planned,
            live::a_reviewer_without_secrets_can_check_through_kubectl,
            live::a_commit_answers_only_for_what_it_causes,
            live::a_tenant_can_check_with_its_own_rights,
            schemas::check_refuses_what_the_api_server_refuses,
            trace::agrees_with_ovn_in_random_topologies => 400,
            reach::agrees_with_ovn_in_random_topologies => 400,
            trace::finds_each_gap_in_a_hand_made_link,
            import::hand_made_links_keep_their_addresses_and_connections => 400,
            import::a_cozystack_repository_keeps_its_addresses,
        ],
    )
}

/// Runs a command whose answer may be "findings", and returns its exit status and what it printed.
async fn marline_as(kubeconfig: &Path, words: &str, paths: &[&OsStr]) -> Result<(i32, String)> {
    let mut command = Command::new(Operator::binary()?);
    let output = command.env("KUBECONFIG", kubeconfig).args(words.split(' ')).args(paths).output().await?;
    let status = output.status.code().context("marline was killed")?;
    ensure!(status < 2, "marline {words}: {}", String::from_utf8_lossy(&output.stderr));
    Ok((status, String::from_utf8(output.stdout)?))
}

async fn answer(cluster: &Cluster, words: &str, paths: &[&OsStr]) -> Result<Value> {
    let (_, text) = marline_as(cluster.kubeconfig(), words, &[paths, &["-o=json".as_ref()]].concat()).await?;
    Ok(serde_json::from_str(&text)?)
}

async fn wait_at_rest(cluster: &Cluster) -> Result<()> {
    eventually("the operator has nothing left to change", || async {
        let changes = &answer(cluster, "plan --live", &[]).await?["changes"];
        ensure!(items(changes).is_empty(), "{changes:#}");
        Ok(())
    })
    .await
}

async fn get(cluster: &Cluster, kinds: &str) -> Result<Vec<Value>> {
    let list: Value = serde_json::from_str(&cluster.kubectl(&["get", kinds, "-A", "-o=json"]).await?)?;
    Ok(items(&list["items"]).to_vec())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `Kind namespace/name`, of an object or of the commands' reference to one.
fn name(object: &Value) -> String {
    let metadata = object.get("metadata").unwrap_or(object);
    format!("{} {}/{}", text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]))
}
