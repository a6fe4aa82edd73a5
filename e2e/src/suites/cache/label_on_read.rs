//! The labels that reading sets.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::ListParams};
use marline_kit::lean::{Label, Lean, Settings, Tracking};
use serde_json::json;

use super::{
    objects::{
        TRACKED, apply_policy, await_labelled, create, delete, grant, kubectl_replace, labelled, patch,
        requests, secret,
    },
    reader::{Reader, key},
};
use crate::rig::{Cluster, audit::Mark, eventually, stays, wait_ready};

const A_WHILE: Duration = Duration::from_secs(1);

pub async fn labels_heal_and_a_refusal_is_no_error() -> Result<()> {
    let cluster = Cluster::start().await?;
    let api = cluster.namespaced::<Secret>("default");
    let (leader, standby) = (Reader::start(&cluster).await?, Reader::start(&cluster).await?);
    let mut paused = secret("paused", &json!({}), "p")?;
    paused.annotations_mut().insert("marline.dev/paused".into(), "true".into());
    let fixed =
        create(&cluster, &Secret { immutable: Some(true), ..secret("fixed", &json!({}), "f")? }).await?;
    for object in [paused, secret("tls", &json!({}), "t")?, secret("unread", &json!({}), "u")?] {
        create(&cluster, &object).await?;
    }
    create(&cluster, &secret("opted-out", &json!({ TRACKED: "false" }), "o")?).await?;
    for name in ["fixed", "opted-out", "paused", "tls"] {
        leader.agrees(&cluster, name).await?;
    }
    let ours = &format!("{TRACKED}=true");
    stays("with no policy nothing is labelled", A_WHILE, || labelled::<Secret>(&cluster, ours, &[])).await?;

    let policies = apply_policy(&cluster, "marline", "{}").await?;
    let in_use = ["default/fixed", "default/tls"];
    await_labelled(&cluster, ours, &in_use).await.context("a new policy covers what is in use already")?;
    eventually("the standby follows the policy", || async {
        standby.settings.borrow().tracking.clone().context("it tracks nothing")
    })
    .await?;
    standby.agrees(&cluster, "unread").await?;
    stays("only the leader labels", A_WHILE, || labelled::<Secret>(&cluster, ours, &in_use)).await?;

    kubectl_replace(&cluster, &secret("tls", &json!({}), "replaced")?).await?;
    await_labelled(&cluster, ours, &in_use).await.context("the label heals")?;
    let mark = cluster.audit_mark().await?;
    patch(&api, "tls", json!({ "stringData": { "value": "rotated" } })).await?;
    leader.agrees(&cluster, "tls").await?;
    ensure!(requests(&cluster, mark, "get", "tls").await? == 0, "the label did not save the live read");

    labels_without_a_policy_are_left_alone(&cluster, &leader).await?;
    a_deleted_secret_stays_deleted(&cluster, &leader).await?;
    a_refused_patch_is_no_error(&cluster, &leader).await?;

    leader.secrets.retain(|_| false);
    wait_ready(&apply_policy(&cluster, "marline", "{labelOnRead: false}").await?, "marline").await?;
    labelled::<Secret>(&cluster, ours, &in_use).await.context("they stay as long as the policy")?;
    delete(&policies, "marline").await?;
    await_labelled(&cluster, TRACKED, &["default/opted-out"]).await?;
    let after = api.get("fixed").await?;
    ensure!(
        after.data == fixed.data && after.labels().is_empty() && after.annotations().is_empty(),
        "{after:?}"
    );
    Ok(())
}

/// Another cache, whose settings come from its flags.
async fn labels_without_a_policy_are_left_alone(cluster: &Cluster, leader: &Reader) -> Result<()> {
    let label = Label { key: "flagged".into(), value: "true".into() };
    let tracking = Tracking { consumer: None, label, also_track: Vec::new(), label_on_read: true };
    let (_, settings) =
        tokio::sync::watch::channel(Settings { tracking: Some(tracking), ..Settings::default() });
    let (other, mark) =
        (Lean::new(&leader.runtime, "other", settings).cache::<Secret>(), cluster.audit_mark().await?);
    other.get(&key("unread")).await?;
    await_labelled(cluster, "flagged", &["default/unread"]).await?;
    stays("marline leaves the label", A_WHILE, || async {
        ensure!(requests(cluster, mark, "patch", "unread").await? == 1, "they fight");
        Ok(())
    })
    .await
}

/// Each deletion races the patch that its read sets off.
async fn a_deleted_secret_stays_deleted(cluster: &Cluster, reader: &Reader) -> Result<()> {
    let api = cluster.namespaced::<Secret>("default");
    let names: Vec<_> = (0..30).map(|round| format!("brief-{round}")).collect();
    for name in &names {
        create(cluster, &secret(name, &json!({}), "b")?).await?;
        reader.caught_up(cluster, name).await?;
        tokio::try_join!(delete(&api, name), reader.get(name))?;
    }
    stays("none is recreated", A_WHILE, || async {
        let all = api.list_metadata(&ListParams::default()).await?;
        ensure!(all.iter().all(|secret| !names.contains(&secret.name_any())), "one is back");
        Ok(())
    })
    .await?;
    let writes = cluster.operator_writes_since(Mark::default()).await?;
    let lost = writes.iter().filter(|write| write.object.resource == "secrets" && write.response.code == 404);
    ensure!(lost.count() > 0, "no patch came after its deletion, so nothing was proved");
    Ok(())
}

async fn a_refused_patch_is_no_error(cluster: &Cluster, reader: &Reader) -> Result<()> {
    grant(cluster, &["get", "list", "watch"], "patch").await?;
    let mark = cluster.audit_mark().await?;
    create(cluster, &secret("locked", &json!({}), "l")?).await?;
    for version in 1..=2 {
        stays("reads succeed", A_WHILE, || reader.agrees(cluster, "locked")).await?;
        for verb in ["get", "patch"] {
            let sent = requests(cluster, mark, verb, "locked").await?;
            ensure!(sent == version, "{version} versions cost {sent} requests to {verb}");
        }
        if version == 1 {
            patch(
                &cluster.namespaced::<Secret>("default"),
                "locked",
                json!({ "stringData": { "value": "m" } }),
            )
            .await?;
        }
    }
    reader.secrets.release(&key("locked"));
    grant(cluster, &["get", "list", "watch", "patch"], "patch").await
}
