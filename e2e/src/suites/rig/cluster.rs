use std::fmt::Debug;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Resource,
    api::{ListParams, PostParams},
};
use marline_api::{
    cache::CacheTrackingPolicy,
    listeners::{EnvoyFleet, ListenerSet},
    peering::VpcPeering,
    priority::PriorityNamespacePolicy,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::rig::{
    Cluster, Upstream,
    cilium::{Agents, History},
    eventually, verdict,
};

const TENANT: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: tenant}
---
# A document of comments alone is skipped.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: tenant}
data: {colour: blue}
";

pub async fn applies_refuses_and_restarts() -> Result<()> {
    let mut cluster = Cluster::builder().without_crds().controller_manager().start().await?;
    cluster.apply(TENANT).await?;
    let message = cluster.refusal(&TENANT.replace("\ndata:", "\ndada:")).await?;
    ensure!(message.contains("dada"), "the refusal does not name the field: {message}");
    ensure!(cluster.refusal(TENANT).await.is_err(), "a valid manifest counted as refused");

    let settings = cluster.namespaced::<ConfigMap>("tenant");
    eventually("the controller manager publishes the CA", || async {
        Ok(settings.get("kube-root-ca.crt").await?)
    })
    .await?;

    cluster.stop_api_server().await?;
    ensure!(settings.get("settings").await.is_err(), "a stopped API server answered");
    cluster.start_api_server().await?;
    let colour =
        cluster.kubectl(&["get", "cm/settings", "-n", "tenant", "-o=jsonpath={.data.colour}"]).await?;
    ensure!(colour == "blue", "after a restart the colour is {colour:?}");
    Ok(())
}

/// The first call for a custom kind starts its cache, and until that is filled the answer is 429.
pub async fn a_kind_can_be_read_as_soon_as_it_is_installed() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::Cilium).start().await?;
    // One cache often fills in time; five at once do not.
    tokio::try_join!(
        ensure_none::<VpcPeering>(&cluster),
        ensure_none::<EnvoyFleet>(&cluster),
        ensure_none::<ListenerSet>(&cluster),
        ensure_none::<PriorityNamespacePolicy>(&cluster),
        ensure_none::<CacheTrackingPolicy>(&cluster),
    )?;

    let agents = Agents::new(&cluster);
    // Other writes move the revision on while the cache fills.
    let (history, _) = tokio::try_join!(History::record(&agents), Agents::namespaces(&cluster, "busy", 50))?;
    let slice = json!({
        "apiVersion": "cilium.io/v2alpha1",
        "kind": "CiliumEndpointSlice",
        "metadata": {"name": "first"},
        "namespace": "busy-0",
        "endpoints": [{"name": "pod", "id": 7}],
    });
    cluster.apply_object(&slice).await?;
    history.wait_for("busy-0", "pod", 7).await.map(drop)
}

async fn ensure_none<K>(cluster: &Cluster) -> Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let found = cluster.all::<K>().list(&ListParams::default().match_any()).await?;
    ensure!(found.items.is_empty(), "a new cluster holds {found:?}");
    Ok(())
}

const WRITER: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: marline-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: marline, namespace: marline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: writer}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [create, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: writer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: writer}
subjects: [{kind: ServiceAccount, name: marline, namespace: marline-system}]
";

pub async fn the_audit_log_shows_writes_and_denials() -> Result<()> {
    let cluster = Cluster::builder().without_crds().start().await?;
    cluster.apply(WRITER).await?;
    let client = cluster.client_as("marline-system", "marline").await?;
    let maps = kube::Api::<ConfigMap>::default_namespaced(client.clone());
    let named = |name| serde_json::from_value(serde_json::json!({"metadata": {"name": name}}));

    maps.create(&PostParams::default(), &named("before")?).await?;
    let mark = cluster.audit_mark().await?;
    maps.create(&PostParams::default(), &named("after")?).await?;
    maps.list(&ListParams::default()).await?;
    let writes: Vec<_> = cluster.operator_writes_since(mark).await?.iter().map(ToString::to_string).collect();
    ensure!(writes == ["create configmaps default/after (201)"], "the writes are {writes:?}");
    verdict::check()?;

    let denied = kube::Api::<Secret>::all(client).list(&ListParams::default()).await;
    ensure!(denied.is_err(), "RBAC is off");
    ensure!(cluster.audit_since(mark).await?.iter().any(|entry| entry.by_operator() && entry.is_denied()));
    ensure!(verdict::check().is_err(), "a denial would not fail a test");
    cluster.allow_denials();
    Ok(())
}

const PROBE: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: probes.marline.dev}
spec:
  group: marline.dev
  names: {kind: Probe, plural: probes}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: marline.dev/v1
kind: Probe
metadata: {name: one}
";

pub async fn a_status_that_breaks_the_conventions_is_caught() -> Result<()> {
    let cluster = Cluster::builder().without_crds().start().await?;
    cluster.apply(PROBE).await?;
    let patch = r#"--patch={"status": {"observedGeneration": 1}}"#;
    cluster.kubectl(&["patch", "probe/one", "--subresource=status", "--type=merge", patch]).await?;
    cluster.audit_mark().await?;
    let finding = verdict::check().err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(finding.contains("no Ready condition"), "the finding is {finding:?}");
    verdict::forget();
    Ok(())
}
