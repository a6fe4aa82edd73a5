//! What `get` answers, and what each answer costs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use marline_api::cache::CacheTrackingPolicy;
use marline_kit::{Key, lean::Lean};
use serde_json::json;

use super::{
    objects::{TRACKED, apply_policy, create, delete, grant, kubectl_replace, patch, requests, secret},
    reader::{Reader, key},
};
use crate::rig::{Cluster, audit::Mark, eventually, stays, wait_ready, wait_reason};

const POLICY: &str = "{labelOnRead: false, alsoTrackLabels: [theirs], maxHeldBytes: 2Mi}";

pub async fn get_is_whole_and_current() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    let reader = Reader::start(&cluster).await?;
    wait_ready(&apply_policy(&cluster, "marline", POLICY).await?, "marline").await?;

    through_every_change(&cluster, &reader).await.context("through every change")?;
    one_live_read_per_version(&cluster, &reader).await.context("one live read per version")?;
    absent_and_released(&cluster, &reader).await.context("absent and released")?;
    other_kinds(&cluster, &reader).await.context("other kinds")?;
    past_the_budget(&cluster, &reader).await.context("past the budget")?;
    while_the_watch_is_broken(&mut cluster, &reader).await.context("while the watch is broken")?;

    let writes = cluster.operator_writes_since(Mark::default()).await?;
    let to_secrets = writes.iter().find(|write| write.object.resource == "secrets");
    ensure!(to_secrets.is_none(), "with labelOnRead false, reading wrote: {to_secrets:?}");
    Ok(())
}

/// One caller checks each settled state; another reads all the while, and must only see real versions.
async fn through_every_change(cluster: &Cluster, reader: &Reader) -> Result<()> {
    let api = cluster.namespaced::<Secret>("default");
    let relabel = |value, data: &str| {
        patch(
            &api,
            "tls",
            json!({ "metadata": { "labels": { TRACKED: value } }, "stringData": { "value": data } }),
        )
    };
    let mut history = vec![Some(create(cluster, &secret("tls", &json!({}), "first")?).await?)];
    let changes = async {
        reader.agrees(cluster, "tls").await?;
        let mut settle = async || {
            history.push(api.get_opt("tls").await?);
            reader.agrees(cluster, "tls").await
        };
        for round in 0..5 {
            // The labelled watch reports the second as a deletion, with the old data at the new version.
            for (label, data) in [(Some("true"), "labelled"), (None, "unlabelled"), (Some("true"), "again")] {
                let before = reader.heard("tls");
                relabel(label, &format!("{data} {round}")).await?;
                reader.hears("tls", before).await?;
                settle().await?;
            }
        }
        kubectl_replace(cluster, &secret("tls", &json!({}), "replaced")?).await?;
        settle().await?;
        for labels in [json!({ TRACKED: "true" }), json!({})] {
            delete(&api, "tls").await?;
            settle().await?;
            create(cluster, &secret("tls", &labels, &format!("recreated {labels}"))?).await?;
            settle().await?;
        }
        anyhow::Ok(())
    };
    let mut answers = Vec::new();
    let reading = async {
        loop {
            answers.push(reader.get("tls").await?);
            answers.dedup();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        outcome = changes => outcome?,
        outcome = reading => return outcome,
    }
    ensure!(answers.len() > history.len() / 2, "the second caller saw only {} versions", answers.len());
    let mut to_come = history.iter();
    for answer in answers {
        ensure!(to_come.any(|version| *version == answer), "never existed, or out of order: {answer:?}");
    }
    Ok(())
}

async fn one_live_read_per_version(cluster: &Cluster, reader: &Reader) -> Result<()> {
    let api = cluster.namespaced::<Secret>("default");
    let empty = Secret { string_data: None, ..secret("empty", &json!({}), "")? };
    let immutable = Secret { immutable: Some(true), ..secret("immutable", &json!({}), "fixed")? };
    let (ours, theirs) = (json!({ TRACKED: "true" }), json!({ "theirs": "any" }));
    for (object, cost) in
        [(empty, 1), (immutable, 1), (secret("ours", &ours, "a")?, 0), (secret("theirs", &theirs, "b")?, 0)]
    {
        let name = create(cluster, &object).await?.name_any();
        for version in 0..2 {
            patch(&api, &name, json!({ "metadata": { "annotations": { "version": version.to_string() } } }))
                .await?;
            let truth = reader.caught_up(cluster, &name).await?;
            reader.secrets.warmed().await;
            let mark = cluster.audit_mark().await?;
            for _ in 0..2 {
                let answers = try_join_all((0..25).map(|_| reader.get(&name))).await?;
                ensure!(answers.iter().all(|answer| *answer == truth), "{name} is not {truth:?}");
            }
            let reads = requests(cluster, mark, "get", &name).await?;
            ensure!(reads == cost, "50 calls for {name} made {reads} live reads, not {cost}");
        }
    }
    Ok(())
}

async fn absent_and_released(cluster: &Cluster, reader: &Reader) -> Result<()> {
    let mark = cluster.audit_mark().await?;
    for name in ["late", "late", "", "../default/secrets/tls", "tls?x"] {
        ensure!(reader.get(name).await?.is_none(), "{name:?} was found");
    }
    ensure!(requests(cluster, mark, "get", "late").await? == 1, "an absence is checked live, and once");
    create(cluster, &secret("late", &json!({}), "here")?).await?;
    reader.hears("late", 0).await?;
    reader.agrees(cluster, "late").await?;

    // Asked for before any watch can have shown it.
    for round in 0..20 {
        let created = create(cluster, &secret(&format!("new-{round}"), &json!({}), "new")?).await?;
        ensure!(reader.get(&created.name_any()).await? == Some(created), "a false NotFound");
    }

    reader.secrets.retain(|key| key.name != "late");
    let (before, mark) = (reader.heard("late"), cluster.audit_mark().await?);
    reader.agrees(cluster, "late").await?;
    ensure!(requests(cluster, mark, "get", "late").await? == 1, "a released Secret was still held");
    reader.secrets.release(&key("late"));
    patch(&cluster.namespaced::<Secret>("default"), "late", json!({ "stringData": { "value": "later" } }))
        .await?;
    reader.caught_up(cluster, "late").await?;
    stays("a released Secret is not reported", Duration::from_millis(300), || async {
        ensure!(reader.heard("late") == before);
        Ok(())
    })
    .await
}

async fn other_kinds(cluster: &Cluster, reader: &Reader) -> Result<()> {
    cluster.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ca}\nbinaryData: {der: AP8=}").await?;
    let truth = cluster.namespaced::<ConfigMap>("default").get("ca").await?;
    ensure!(reader.config_maps.get(&key("ca")).await?.as_deref() == Some(&truth));

    // A custom kind, and not namespaced.
    let policies = Lean::new(&reader.runtime, "test", reader.settings.clone()).cache::<CacheTrackingPolicy>();
    let found = policies.get(&Key::cluster("marline")).await?.context("a false NotFound")?;
    ensure!(found.spec == cluster.all::<CacheTrackingPolicy>().get("marline").await?.spec);
    ensure!(policies.get(&Key::cluster("absent")).await?.is_none());
    Ok(())
}

async fn past_the_budget(cluster: &Cluster, reader: &Reader) -> Result<()> {
    let large = "x".repeat(200_000);
    create(cluster, &secret("needed", &json!({}), &large)?).await?;
    reader.agrees(cluster, "needed").await?;
    let names: Vec<_> = (0..20).map(|index| format!("flood-{index}")).collect();
    for name in &names {
        create(cluster, &secret(name, &json!({ TRACKED: "true" }), &large)?).await?;
    }
    reader.caught_up(cluster, "flood-19").await?;
    reader.secrets.warmed().await;
    let held = *reader.held_bytes.borrow();
    ensure!((1 << 20..=2 << 20).contains(&held), "{held} bytes are held under a budget of 2Mi");

    let mark = cluster.audit_mark().await?;
    reader.agrees(cluster, "needed").await?;
    ensure!(requests(cluster, mark, "get", "needed").await? == 0, "the flood displaced what was in use");
    for name in &names {
        reader.agrees(cluster, name).await?;
        ensure!(*reader.held_bytes.borrow() <= 2 << 20, "reading {name} broke the budget");
    }

    wait_ready(&apply_policy(cluster, "marline", &POLICY.replace("2Mi", "0")).await?, "marline").await?;
    reader.agrees(cluster, "needed").await?;
    ensure!(*reader.held_bytes.borrow() == 0, "a budget of 0 holds something");
    reader.secrets.retain(|_| false);
    wait_ready(&apply_policy(cluster, "marline", POLICY).await?, "marline").await.map(drop)
}

/// The restart ends the watches, and RBAC keeps them from coming back.
async fn while_the_watch_is_broken(cluster: &mut Cluster, reader: &Reader) -> Result<()> {
    let api = cluster.namespaced::<Secret>("default");
    for name in ["tls", "ours", "unborn"] {
        reader.agrees(cluster, name).await?;
    }
    grant(cluster, &["get"], "watch").await?;
    cluster.stop_api_server().await?;
    eventually("with no server, get fails and does not guess", || async {
        ensure!(reader.get("tls").await.is_err() && reader.get("unborn").await.is_err());
        Ok(())
    })
    .await?;
    cluster.start_api_server().await?;

    let changed = patch(&api, "tls", json!({ "stringData": { "value": "in the gap" } })).await?;
    ensure!(reader.get("tls").await? == Some(changed), "an outdated Secret");
    delete(&api, "ours").await?;
    ensure!(reader.get("ours").await?.is_none(), "a deleted Secret");
    let born = create(cluster, &secret("unborn", &json!({}), "born")?).await?;
    ensure!(reader.get("unborn").await? == Some(born), "a false NotFound");
    // No watch ever sees this one, yet its reader must hear that it has gone.
    delete(&api, "unborn").await?;

    let policies = cluster.all::<CacheTrackingPolicy>();
    wait_reason(&policies, "marline", "AwaitingSync").await.context("a lasting outage is reported")?;

    let before = ["tls", "ours", "unborn"].map(|name| (name, reader.heard(name)));
    grant(cluster, &["get", "list", "watch", "patch"], "watch").await?;
    for (name, before) in before {
        reader.hears(name, before).await?;
        reader.agrees(cluster, name).await?;
    }
    wait_ready(&policies, "marline").await.map(drop)
}
