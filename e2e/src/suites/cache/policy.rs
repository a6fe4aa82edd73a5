//! The controller, in the real operator.

#![expect(clippy::float_cmp, reason = "the metrics are whole numbers")]

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, ListParams},
};
use marline_api::cache::{CacheTrackingPolicy, CacheTrackingPolicyStatus};
use serde_json::json;

use super::objects::{TRACKED, apply_policy, await_labelled, create, delete, grant, labelled, patch, secret};
use crate::rig::{
    Cluster, Operator, OperatorBuilder, audit::Mark, eventually, repo, status::condition, stays, wait_ready,
    wait_reason,
};

const CRD: &str = "cachetrackingpolicies.marline.dev";
const PASSWORD: &str = "correct-horse-battery";
/// The same, in base64.
const ENCODED: &str = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";

const RULES: &str = "
  alsoTrackLabels: [theirs]
  track:
    - {kind: Secret, namespaces: [shop], selector: {matchLabels: {app: shop}}}
    - {kind: ConfigMap, namespaceSelector: {matchLabels: {tier: gold}}, names: [settings]}";

fn operator(cluster: &Cluster) -> OperatorBuilder<'_> {
    Operator::builder(cluster).args(["--controllers=cache"])
}

/// Applied by kubectl, so that the metadata carries the data too.
async fn tenants(cluster: &Cluster) -> Result<()> {
    let mut items = vec![];
    for (name, tier) in [("shop", "gold"), ("blog", "tin")] {
        items.push(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name, "labels": { "tier": tier } } }));
    }
    for (kind, namespace, name, labels) in [
        ("Secret", "shop", "db", json!({ "app": "shop" })),
        ("Secret", "shop", "other", json!({})),
        ("Secret", "shop", "own", json!({ "app": "shop", TRACKED: "true" })),
        ("Secret", "blog", "db", json!({ "app": "shop", "theirs": "x" })),
        ("ConfigMap", "shop", "settings", json!({})),
        ("ConfigMap", "blog", "settings", json!({})),
    ] {
        let metadata = json!({ "namespace": namespace, "name": name, "labels": labels });
        items.push(json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata, "data": { "password": ENCODED } }));
    }
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": items });
    let file = crate::rig::write_file("tenants.json", list.to_string())?;
    cluster.kubectl(&["apply", "--validate=false", "-f", &file.to_string_lossy()]).await.map(drop)
}

fn status(policy: CacheTrackingPolicy) -> CacheTrackingPolicyStatus {
    policy.status.unwrap_or_default()
}

/// Every Secret, less what any write changes.
async fn contents(cluster: &Cluster) -> Result<Vec<Secret>> {
    let mut secrets = cluster.all::<Secret>().list(&ListParams::default()).await?.items;
    for secret in &mut secrets {
        (secret.metadata.resource_version, secret.metadata.managed_fields) = (None, None);
    }
    Ok(secrets)
}

pub async fn rules_label_and_leave_cleanly() -> Result<()> {
    let cluster = Cluster::start().await?;
    tenants(&cluster).await?;
    let original = contents(&cluster).await?;
    let mut operator = operator(&cluster).env("RUST_LOG", "trace").start().await?;

    let policies = apply_policy(&cluster, "marline", RULES).await?;
    let figures = status(wait_reason(&policies, "marline", "Tracking").await?);
    labelled::<Secret>(&cluster, TRACKED, &["shop/db", "shop/own"]).await?;
    labelled::<ConfigMap>(&cluster, TRACKED, &["shop/settings"]).await?;
    let total = original.len() + cluster.all::<ConfigMap>().list(&ListParams::default()).await?.items.len();
    ensure!((figures.tracked, figures.untracked) == (Some(4), Some(total as u64 - 4)), "{figures:?}");
    let held = operator.metric("marline_cache_held_bytes", &[]).await?;
    ensure!(
        figures.held_bytes.map(|bytes| bytes.to_string()) == Some(held.to_string()) && held > 0.0,
        "{figures:?}"
    );
    let table = cluster.kubectl(&["get", "ctp"]).await?;
    let words: Vec<_> = table.split_whitespace().collect();
    ensure!(
        words.starts_with(&[
            "NAME",
            "CONSUMER",
            "TRACKED",
            "UNTRACKED",
            "READY",
            "REASON",
            "AGE",
            "marline",
            "marline",
            "4"
        ]),
        "{table}"
    );

    rules_follow_labels(&cluster).await.context("rules follow labels")?;
    obstacles_are_reported(&cluster).await.context("obstacles are reported")?;
    other_consumers(&cluster).await.context("other consumers")?;

    // The duplicate takes over, with a label of its own, when the first policy goes.
    apply_policy(&cluster, "second", "{label: {key: held, value: ''}, track: [{kind: Secret, names: [db]}]}")
        .await?;
    let duplicate = wait_reason(&policies, "second", "DuplicateConsumer").await?;
    condition(&duplicate, "Stalled")?;
    labelled::<Secret>(&cluster, "held", &[]).await?;
    delete(&policies, "marline").await?;
    wait_reason(&policies, "second", "Tracking").await?;
    labelled::<Secret>(&cluster, "held=", &["blog/db", "shop/db"]).await?;
    labelled::<Secret>(&cluster, TRACKED, &["shop/own"]).await?;
    labelled::<ConfigMap>(&cluster, TRACKED, &[]).await?;

    operator.stop().await?;
    delete(&policies, "second").await?;
    operator.restart().await?;
    await_labelled(&cluster, "held", &[]).await.context("a deletion while the operator was down")?;
    ensure!(contents(&cluster).await? == original, "the Secrets are not as they were");
    ensure!(
        operator.metric("marline_cache_held_objects", &[]).await? == 0.0,
        "objects are held with no policy"
    );

    losing_a_policy_by_accident_removes_nothing(&cluster).await?;
    let log = operator.log()?;
    ensure!(
        log.contains("TRACE") && !log.contains(PASSWORD) && !log.contains(ENCODED),
        "the log holds Secret data"
    );
    Ok(())
}

async fn rules_follow_labels(cluster: &Cluster) -> Result<()> {
    let (secrets, namespaces) = (cluster.namespaced::<Secret>("shop"), cluster.all::<Namespace>());
    let set = |key: &str, value: Option<&str>| json!({ "metadata": { "labels": { key: value } } });
    patch(&secrets, "other", set("app", Some("shop"))).await?;
    await_labelled(cluster, TRACKED, &["shop/db", "shop/other", "shop/own"]).await?;
    patch(&secrets, "other", set("app", None)).await?;
    patch(&secrets, "db", set(TRACKED, None)).await?;
    await_labelled(cluster, TRACKED, &["shop/db", "shop/own"]).await?;

    patch(&namespaces, "blog", set("tier", Some("gold"))).await?;
    patch(&namespaces, "shop", set("tier", None)).await?;
    eventually("the label moves", || labelled::<ConfigMap>(cluster, TRACKED, &["blog/settings"])).await
}

async fn obstacles_are_reported(cluster: &Cluster) -> Result<()> {
    let (api, policies) = (cluster.namespaced::<Secret>("default"), cluster.all::<CacheTrackingPolicy>());
    let reports = async |reason| {
        let message = condition(&wait_reason(&policies, "tricky", reason).await?, "Ready")?.message;
        ensure!(message.contains("Secret default/tricky"), "{reason} does not name the object: {message}");
        Ok(())
    };
    let set = |value: Option<&str>, paused: Option<&str>| {
        let metadata = json!({ "labels": { "k": value }, "annotations": { "marline.dev/paused": paused } });
        patch(&api, "tricky", json!({ "metadata": metadata }))
    };
    create(cluster, &secret("tricky", &json!({ "k": "theirs" }), PASSWORD)?).await?;
    apply_policy(
        cluster,
        "tricky",
        "{consumer: tricky, label: {key: k}, track: [{kind: Secret, names: [tricky]}]}",
    )
    .await?;
    reports("FieldContested").await?;
    set(None, Some("true")).await?;
    reports("Paused").await?;
    grant(cluster, &["get", "list", "watch"], "patch").await?;
    set(None, None).await?;
    reports("WriteRefused").await?;
    grant(cluster, &["get", "list", "watch", "patch"], "patch").await?;
    set(None, Some("false")).await?;
    wait_ready(&policies, "tricky").await?;

    for _ in 0..4 {
        await_labelled(cluster, "k=true", &["default/tricky"]).await?;
        set(None, None).await?;
    }
    reports("FieldContested").await.context("a fight")?;
    labelled::<Secret>(cluster, "k", &[]).await?;
    delete(&api, "tricky").await?;
    wait_ready(&policies, "tricky").await?;
    delete(&policies, "tricky").await
}

async fn other_consumers(cluster: &Cluster) -> Result<()> {
    let policies = cluster.all::<CacheTrackingPolicy>();
    let samples = [
        ("argocd-operator", "argocd", "argocd-server-tls", "operator.argoproj.io/tracked-by=argocd"),
        ("cert-manager", "cert-manager", "issuer-key", "controller.cert-manager.io/fao=true"),
    ];
    for (policy, namespace, name, label) in samples {
        cluster.apply(&format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {namespace}}}")).await?;
        let manifest =
            format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, namespace: {namespace}}}");
        cluster.apply(&manifest).await?;
        cluster.apply_path(&repo(&format!("config/samples/consumers/{policy}.yaml"))).await?;
        await_labelled(cluster, label, &[&format!("{namespace}/{name}")]).await?;
        let ready = wait_reason(&policies, policy, "RulesApplied").await?;
        ensure!(condition(&ready, "Ready")?.message.contains("that is all it does"));
        ensure!(matches!(
            status(ready),
            CacheTrackingPolicyStatus { tracked: Some(_), held_bytes: None, .. }
        ));
        delete(&policies, policy).await?;
        await_labelled(cluster, label, &[]).await?;
        cluster.delete(&manifest).await?;
    }
    Ok(())
}

async fn losing_a_policy_by_accident_removes_nothing(cluster: &Cluster) -> Result<()> {
    wait_ready(&apply_policy(cluster, "marline", RULES).await?, "marline").await?;
    let still_labelled = || labelled::<Secret>(cluster, TRACKED, &["shop/db", "shop/own"]);

    // As if a later version's CRD had let it in.
    let pattern = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/maxHeldBytes/pattern";
    let loosen = json!([{ "op": "remove", "path": pattern }]).to_string();
    cluster.kubectl(&["patch", "crd", CRD, "--type=json", "-p", &loosen]).await?;
    let unreadable = format!("{RULES}\n  maxHeldBytes: plenty");
    eventually("the server takes it", || apply_policy(cluster, "marline", &unreadable)).await?;
    let untyped =
        Api::<DynamicObject>::all_with(cluster.client(), &ApiResource::erase::<CacheTrackingPolicy>(&()));
    let ready = condition(&wait_reason(&untyped, "marline", "Unreadable").await?, "Ready")?;
    ensure!(ready.message.contains("spec.maxHeldBytes"), "{}", ready.message);
    stays("the labels outlive a policy that does not parse", Duration::from_secs(1), still_labelled).await?;
    wait_ready(&apply_policy(cluster, "marline", RULES).await?, "marline").await?;

    cluster.kubectl(&["delete", "crd", CRD]).await?;
    stays("the labels outlive the CRD", Duration::from_secs(2), still_labelled).await
}

pub async fn figures_are_paced_and_a_restart_is_silent() -> Result<()> {
    let cluster = Cluster::start().await?;
    tenants(&cluster).await?;
    let mut leader = operator(&cluster).start().await?;
    let standby = operator(&cluster).start().await?;
    let applied = Instant::now();
    let policies = apply_policy(&cluster, "marline", RULES).await?;
    let first = status(wait_ready(&policies, "marline").await?);
    eventually("the standby holds what is labelled too", || async {
        ensure!(standby.metric("marline_cache_held_objects", &[]).await? == 4.0);
        Ok(())
    })
    .await?;
    ensure!(standby.metric("marline_writes_total", &[]).await.is_err(), "the standby wrote");
    ensure!(leader.metric("marline_writes_total", &[("kind", "Secret")]).await? == 1.0);
    standby.stop().await?;

    // More than one pass of the controller, and than one page of the list.
    let mark = cluster.audit_mark().await?;
    for index in 0..150 {
        let mut object = secret(&format!("many-{index}"), &json!({ "app": "shop" }), "m")?;
        object.metadata.namespace = Some("shop".into());
        cluster.apply_object(&object).await?;
    }
    eventually("the figures refresh", || async {
        let now = status(policies.get("marline").await?);
        ensure!(now.tracked == Some(154) && now.held_bytes > first.held_bytes, "{now:?}");
        Ok(())
    })
    .await?;
    let statuses = status_writes(&cluster, mark).await?;
    ensure!(
        statuses as u64 <= applied.elapsed().as_secs() / 30,
        "{statuses} refreshes in {:?}",
        applied.elapsed()
    );

    let mark = cluster.audit_mark().await?;
    leader.restart().await?;
    // Long enough for the new leader to count for itself.
    stays("a restart writes only the Lease", Duration::from_secs(33), || async {
        let writes = cluster.operator_writes_since(mark).await?;
        ensure!(writes.is_empty(), "{}", writes[0]);
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    })
    .await?;
    ensure!(leader.metric("marline_leader", &[]).await? == 1.0, "it was silent because it did not lead");

    let mark = cluster.audit_mark().await?;
    wait_ready(&apply_policy(&cluster, "marline", "{}").await?, "marline").await?;
    labelled::<Secret>(&cluster, TRACKED, &["shop/own"]).await.context("Ready came before the last label")?;
    ensure!(status_writes(&cluster, mark).await? <= 2, "more statuses than Labelling and Tracking");
    Ok(())
}

async fn status_writes(cluster: &Cluster, since: Mark) -> Result<usize> {
    let writes = cluster.operator_writes_since(since).await?;
    Ok(writes.iter().filter(|write| write.object.subresource == "status").count())
}

/// Nothing listens on that port, so every change to a Secret fails with a 500.
const DEAD_WEBHOOK: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
  - name: dead.example.com
    clientConfig: {url: 'https://127.0.0.1:1'}
    rules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]
    sideEffects: None
    admissionReviewVersions: [v1]
";

pub async fn a_label_that_keeps_failing_ends_ready() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(DEAD_WEBHOOK).await?;
    let _operator = operator(&cluster).start().await?;
    let policies = apply_policy(&cluster, "marline", "{track: [{kind: Secret, names: [stuck]}]}").await?;
    wait_ready(&policies, "marline").await?;
    create(&cluster, &secret("stuck", &json!({}), "s")?).await?;
    wait_reason(&policies, "marline", "Labelling").await?;
    delete(&cluster.namespaced::<Secret>("default"), "stuck").await?;
    wait_ready(&policies, "marline").await.map(drop)
}
