//! The objects that the tests share, and questions about them.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{core::v1::Secret, rbac::v1::ClusterRole},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use marline_api::cache::CacheTrackingPolicy;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::rig::{Cluster, audit::Mark, eventually};

/// marline's own tracking label, by default.
pub const TRACKED: &str = "tracked-by.marline.dev/marline";

/// A Secret in the namespace `default`.
pub fn secret(name: &str, labels: &Value, value: &str) -> Result<Secret> {
    let metadata = json!({ "name": name, "namespace": "default", "labels": labels });
    Ok(serde_json::from_value(json!({ "metadata": metadata, "stringData": { "value": value } }))?)
}

pub async fn create(cluster: &Cluster, secret: &Secret) -> Result<Secret> {
    Ok(cluster.namespaced("default").create(&PostParams::default(), secret).await?)
}

pub async fn patch<K: Clone + Debug + DeserializeOwned>(api: &Api<K>, name: &str, patch: Value) -> Result<K> {
    Ok(api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
}

pub async fn delete<K: Clone + Debug + DeserializeOwned>(api: &Api<K>, name: &str) -> Result<()> {
    Ok(api.delete(name, &DeleteParams::default()).await.map(drop)?)
}

/// Runs `kubectl replace`, which drops the labels and annotations that the manifest lacks.
pub async fn kubectl_replace(cluster: &Cluster, secret: &Secret) -> Result<()> {
    let file = crate::rig::write_file("replacement.json", serde_json::to_vec(secret)?)?;
    cluster.kubectl(&["replace", "--validate=false", "-f", &file.to_string_lossy()]).await.map(drop)
}

pub async fn apply_policy(cluster: &Cluster, name: &str, spec: &str) -> Result<Api<CacheTrackingPolicy>> {
    let head = "apiVersion: marline.dev/v1alpha1\nkind: CacheTrackingPolicy";
    cluster.apply(&format!("{head}\nmetadata: {{name: {name}}}\nspec: {spec}")).await?;
    Ok(cluster.all())
}

/// Fails unless exactly these objects, as `namespace/name`, match a label selector.
pub async fn labelled<K>(cluster: &Cluster, selector: &str, expected: &[&str]) -> Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let list = cluster.all::<K>().list_metadata(&kube::api::ListParams::default().labels(selector)).await?;
    let found: Vec<_> = list
        .iter()
        .map(|one| format!("{}/{}", one.namespace().unwrap_or_default(), one.name_any()))
        .collect();
    ensure!(found == expected, "{selector} is on {found:?}, not on {expected:?}");
    Ok(())
}

/// Waits until exactly these Secrets match a label selector.
pub async fn await_labelled(cluster: &Cluster, selector: &str, expected: &[&str]) -> Result<()> {
    eventually("the labels are as expected", || labelled::<Secret>(cluster, selector, expected)).await
}

/// How often a ServiceAccount has sent `verb` for one Secret.
pub async fn requests(cluster: &Cluster, since: Mark, verb: &str, name: &str) -> Result<usize> {
    let entries = cluster.audit_since(since).await?;
    let ours = entries.iter().filter(|entry| entry.user.username.starts_with("system:serviceaccount:"));
    Ok(ours
        .filter(|one| one.verb == verb && one.object.resource == "secrets" && one.object.name == name)
        .count())
}

/// Leaves the operator these verbs on Secrets and ConfigMaps, and waits until the server agrees on `probe`.
pub async fn grant(cluster: &Cluster, verbs: &[&str], probe: &str) -> Result<()> {
    cluster.allow_denials();
    let roles = cluster.all::<ClusterRole>();
    for name in ["marline-cache", "marline-listeners"] {
        let Some(mut role) = roles.get_opt(name).await? else { continue };
        for rule in role.rules.iter_mut().flatten() {
            if rule.resources.iter().flatten().any(|resource| resource == "secrets") {
                rule.verbs = verbs.iter().map(ToString::to_string).collect();
            }
        }
        roles.replace(name, &PostParams::default(), &role).await?;
    }
    eventually("RBAC takes effect", || async {
        let ask = ["auth", "can-i", probe, "secrets", "--as", crate::rig::audit::OPERATOR];
        ensure!(cluster.kubectl(&ask).await.is_ok() == verbs.contains(&probe), "not yet");
        Ok(())
    })
    .await
}
