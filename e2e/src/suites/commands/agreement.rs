//! `check` and `plan` before an apply, against the operator after it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{answer, effects, get, items, name, text, wait_at_rest};
use crate::{
    rig::{Cluster, KubeOvn, Operator, Upstream, eventually, repo, write_file},
    traffic::Fleet,
};

pub async fn the_samples_go_as_planned() -> Result<()> {
    goes_as_planned(&repo("config/samples"), "marline-system").await
}

pub async fn the_golden_cases_go_as_planned() -> Result<()> {
    goes_as_planned(&repo("cli/cases"), "edge").await
}

async fn goes_as_planned(folder: &Path, fleet_namespace: &str) -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium).start().await?;
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    cluster.operator_kubeconfig().await?;
    let (paths, before) = ([folder.as_os_str()], effects::read(&cluster).await?);
    let (offline, live) =
        (answer(&cluster, "plan", &paths).await?, answer(&cluster, "plan --live", &paths).await?);
    // Offline, the cluster's own namespaces are not known.
    let changes = |plan: &Value| {
        let known = items(&plan["changes"]).iter().filter(|it| it["object"]["name"] != "kube-system");
        known.cloned().collect::<Vec<_>>()
    };
    ensure!(changes(&offline) == changes(&live), "offline: {offline:#}\nlive: {live:#}");

    let folder_name = folder.display().to_string();
    // As users do when a file comes before the one with its namespace.
    let apply = ["apply", "--server-side", "-Rf", &folder_name];
    if cluster.kubectl(&apply).await.is_err() {
        cluster.kubectl(&apply).await?;
    }
    let operator = Operator::start(&cluster).await?;
    let _envoy = Fleet::new(&cluster, fleet_namespace, "envoy").start_envoy(operator.xds_address()).await?;
    let after = eventually("the operator says and does what was foretold", || async {
        for report in [&offline, &live, &answer(&cluster, "check --live", &[]).await?] {
            ensure_reported(&cluster, report).await?;
        }
        let after = effects::read(&cluster).await?;
        effects::ensure_planned(&live, &before, &after).map(|()| after)
    })
    .await?;
    wait_at_rest(&cluster).await?;
    let again = answer(&cluster, "plan --live", &paths).await?;
    ensure!(items(&again["changes"]).is_empty(), "the same commit would change {:#}", again["changes"]);

    // And back: a commit that removes every resource of marline's.
    let all = cluster.kubectl(&["create", "--dry-run=client", "-o=json", "-Rf", &folder_name]).await?;
    let all = serde_json::Deserializer::from_str(&all).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let rest: Vec<_> = all.iter().filter(|it| !text(&it["apiVersion"]).starts_with("marline.dev")).collect();
    let head =
        write_file("rest.json", json!({ "apiVersion": "v1", "kind": "List", "items": rest }).to_string())?;
    let removal = answer(&cluster, "plan --live --base", &[folder.as_os_str(), head.as_os_str()]).await?;
    cluster.kubectl(&["delete", "marline", "--all", "-A"]).await?;
    eventually("the operator takes back what was foretold", || async {
        effects::ensure_planned(&removal, &after, &effects::read(&cluster).await?)
    })
    .await
}

/// Each object has the reason that the report gives it, and the report has a finding for each condition amiss.
async fn ensure_reported(cluster: &Cluster, report: &Value) -> Result<()> {
    let foretold: BTreeMap<_, _> =
        items(&report["resources"]).iter().map(|it| (name(it), it["reason"].clone())).collect();
    let findings: BTreeSet<_> =
        items(&report["findings"]).iter().map(|it| (name(&it["object"]), text(&it["reason"]))).collect();
    let mut reported = BTreeMap::new();
    for object in get(cluster, "marline,services").await? {
        let status = &object["status"];
        let is_main = |it: &&Value| it["type"] == "Ready" || it["type"] == "marline.dev/Served";
        let Some(main) = items(&status["conditions"]).iter().find(is_main) else { continue };
        reported.insert(name(&object), main["reason"].clone());

        let parts = [&status["peers"], &status["listeners"]].into_iter().flat_map(items);
        for condition in parts.chain([status]).flat_map(|part| items(&part["conditions"])) {
            let is_bad_if_true =
                ["Conflicted", "Stalled", "LoadBalancerPortsError"].contains(&text(&condition["type"]));
            // `Invalid` only points at another condition, and neither pods nor load balancers are in Git.
            let is_unforeseeable =
                ["Invalid", "NoReadyEndpoints", "AddressPending"].contains(&text(&condition["reason"]));
            let is_amiss = (condition["status"] == "True") == is_bad_if_true && !is_unforeseeable;
            let finding = (name(&object), text(&condition["reason"]));
            ensure!(!is_amiss || findings.contains(&finding), "check did not foretell {finding:?}");
        }
    }
    ensure!(reported == foretold, "the operator reports {reported:#?}, and check {foretold:#?}");
    Ok(())
}
