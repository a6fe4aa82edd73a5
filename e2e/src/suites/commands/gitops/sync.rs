//! A series of good and broken commits: first what the commands say, then what Argo CD and the operator do.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Edit, FIXTURE, Tree, items, text};
use crate::{
    rig::{
        self, Cluster, KubeOvn, Operator, Upstream,
        argocd::{Application, ArgoCd, Repository},
        eventually,
    },
    suites::commands::{effects, get, name},
    traffic::Fleet,
};

const URL: &str = "https://git.example.com/acme/network.git";
const COMPONENT: &str = "network/components/database/kustomization.yaml";
const FLEET: &str = "edge/fleet.yaml";
const VALUES: &str = "charts/shop/values.yaml";

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Healthy,
    /// It syncs, and something is then not Ready.
    NotReady,
    /// It cannot be rendered, or the API server refuses it.
    NotSynced,
}

/// Each with its outcome, and with what `plan` must say. A broken one is reverted before the next.
const COMMITS: [(Edit<'_>, Outcome, &str); 9] = [
    ((COMPONENT, r#"["5432"]"#, r#"["5432", "6379"]"#), Outcome::Healthy, "on TCP 6379"),
    (
        ("network/base/vpcs.yaml", "  labels: {marline.dev/tenant: acme}\n  name: spoke", "  name: spoke"),
        Outcome::NotReady,
        "this commit removes metadata.labels.marline.dev/tenant of Vpc spoke",
    ),
    ((FLEET, "5000-5999", "5000-6999"), Outcome::Healthy, "namespace shop  ports 6000-6999"),
    (("apps/prod.yaml", r#""5432""#, r#""6432""#), Outcome::Healthy, "6432/TCP"),
    ((VALUES, "  namespace: edge\n", ""), Outcome::NotReady, "this commit removes spec.fleet.namespace"),
    (
        (FLEET, "*.shop.example.com", "*.store.example.com"),
        Outcome::NotReady,
        "this commit changes spec.grants[0].hostnames[0]",
    ),
    ((COMPONENT, r#""6379""#, r#""66379""#), Outcome::NotSynced, "error[InvalidValue]"),
    (("network/base/peerings.yaml", "  vpcName: hub\n", "  vpcName: core\n"), Outcome::NotSynced, "vpcName"),
    (
        ("charts/shop/values-prod.yaml", "www.shop.example.com", "''"),
        Outcome::NotSynced,
        "a hostname is required",
    ),
];

pub async fn check_and_plan_agree_with_argo_cd_at_each_commit() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).controller_manager().start().await?;
    let operator = Operator::builder(&cluster).args(["--controllers=peering,listeners"]).start().await?;
    let _others = (ArgoCd::start(&cluster).await?, KubeOvn::status_only(&cluster).await?);
    let git = Repository::init().await?;
    git.copy(FIXTURE, ".").await?;
    let head = Tree(git.folder().into());
    let own = git.url();
    head.edit(&[("apps/prod.yaml", URL, &*own); 3])?;
    git.commit("Start").await?;
    let root = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": { "name": "root", "namespace": "argocd" },
        "spec": {
            "project": "default", "source": { "repoURL": own, "path": "apps", "directory": { "include": "prod.yaml" } },
            "destination": { "server": "https://kubernetes.default.svc" }, "syncPolicy": { "automated": {} },
        },
    });
    cluster.apply_object(&root).await?;
    let all = ["root", "network", "edge", "shop"].map(|it| Application::named(&cluster, it, &git));
    let scene = Scene { cluster: &cluster, applications: &all };
    eventually("the fleet is synced", || cluster.kubectl(&["get", "envoyfleet/envoy", "--namespace=edge"]))
        .await?;
    let _envoy = Fleet::new(&cluster, "edge", "envoy").start_envoy(operator.xds_address()).await?;
    let (status, mut healthy) = head.json("check . --strict -e in-cluster").await?;
    ensure!(status == 0, "{healthy:#}");
    scene.reaches(Outcome::Healthy, &healthy).await?;

    let mut compared = 0;
    for (edit, outcome, told) in COMMITS {
        let (base, before) = (Tree::copy(&head.0, "base").await?, effects::read(&cluster).await?);
        head.edit(&[edit])?;
        let words = format!(". --base {} -e in-cluster --repo-url {own}", base.0.display());
        let ((status, report), (_, plan)) =
            (head.json(&format!("check {words}")).await?, head.json(&format!("plan {words}")).await?);
        let (planned, printed) = head.run(&format!("plan {words}")).await?;
        let expected = i32::from(outcome != Outcome::Healthy);
        ensure!([status, planned] == [expected; 2] && printed.contains(told), "{edit:?}: {status} {printed}");

        git.commit("Change").await?;
        scene.reaches(outcome, if outcome == Outcome::NotSynced { &healthy } else { &report }).await?;
        let agrees = || async { effects::compare(&plan, &before, &effects::read(&cluster).await?) };
        compared += eventually(&format!("the plan for {edit:?} comes true"), agrees).await?;
        if outcome == Outcome::Healthy {
            healthy = report;
        } else {
            git.revert().await?;
            scene.reaches(Outcome::Healthy, &healthy).await?;
            super::super::wait_at_rest(&cluster).await?;
        }
    }
    ensure!(compared > 20, "only {compared} changes were compared");
    Ok(())
}

struct Scene<'s> {
    cluster: &'s Cluster,
    applications: &'s [Application<'s>],
}

impl Scene<'_> {
    /// Waits until Argo CD has come to this outcome, and each resource has the reason that the report gives it.
    async fn reaches(&self, outcome: Outcome, report: &Value) -> Result<()> {
        for application in self.applications {
            eventually("the Application exists", || application.status()).await?;
        }
        futures::future::try_join_all(self.applications.iter().map(Application::refresh)).await?;
        let foretold: BTreeMap<_, _> =
            items(&report["resources"]).iter().map(|it| (name(it), it["reason"].clone())).collect();
        rig::eventually("the cluster is as foretold", || async {
            let mut statuses = Vec::new();
            for application in self.applications {
                statuses.push(application.status().await?);
            }
            let has_failed = |it: &Value| {
                ["Failed", "Error"].contains(&text(&it["operationState"]["phase"]))
                    && it["sync"]["status"] != "Synced"
                    || items(&it["conditions"]).iter().any(|it| it["type"] == "ComparisonError")
            };
            // The rig's CRD for Applications has no schema, so the root sees their statuses as a difference.
            let is_synced = statuses[1..].iter().all(|it| it["sync"]["status"] == "Synced");
            let found = match statuses.iter().all(|it| it["health"]["status"] == "Healthy") {
                _ if statuses.iter().any(has_failed) => Some(Outcome::NotSynced),
                true => is_synced.then_some(Outcome::Healthy),
                false => is_synced.then_some(Outcome::NotReady),
            };
            let brief = |it: &Value| {
                json!([it["sync"]["status"], it["health"], it["operationState"]["message"], it["conditions"]])
            };
            ensure!(found == Some(outcome), "{:#}", statuses.iter().map(brief).collect::<Value>());
            let ready = |it: &Value| {
                items(&it["status"]["conditions"])
                    .iter()
                    .find(|it| it["type"] == "Ready")
                    .map(|it| it["reason"].clone())
            };
            let reported: BTreeMap<_, _> =
                get(self.cluster, "marline").await?.iter().map(|it| (name(it), json!(ready(it)))).collect();
            ensure!(reported == foretold, "the operator reports {reported:#?}, and check {foretold:#?}");
            Ok(())
        })
        .await
    }
}
