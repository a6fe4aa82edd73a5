//! One of the shipped Applications, pointed at a test's repository.

use std::fs;

use anyhow::{Result, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{NAMESPACE, Repository};
use crate::rig::{Cluster, eventually, repo};

/// An Application that follows a repository.
pub struct Application<'a> {
    api: Api<DynamicObject>,
    name: String,
    repository: &'a Repository,
}

impl<'a> Application<'a> {
    /// Applies a file of `config/argocd`, with nothing changed but its `repoURL`.
    pub async fn apply(cluster: &Cluster, file: &str, repository: &'a Repository) -> Result<Self> {
        let mut object: Value =
            serde_saphyr::from_str(&fs::read_to_string(repo("config/argocd").join(file))?)?;
        object["spec"]["source"]["repoURL"] = repository.url().into();
        cluster.apply_object(&object).await?;
        Ok(Self::named(cluster, object["metadata"]["name"].as_str().unwrap_or_default(), repository))
    }

    /// One that is made some other way.
    pub fn named(cluster: &Cluster, name: &str, repository: &'a Repository) -> Self {
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk("argoproj.io", "v1alpha1", "Application"));
        Self {
            api: Api::namespaced_with(cluster.client(), NAMESPACE, &resource),
            name: name.into(),
            repository,
        }
    }

    /// Makes Argo CD look at Git and the cluster now, as a Git host's webhook would, and waits until it has.
    pub async fn refresh(&self) -> Result<()> {
        const REFRESH: &str = "argocd.argoproj.io/refresh";
        let patch = Patch::Merge(json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
        self.api.patch(&self.name, &PatchParams::default(), &patch).await?;
        eventually("Argo CD refreshes the Application", || async {
            let annotations = self.api.get(&self.name).await?.metadata.annotations.unwrap_or_default();
            ensure!(!annotations.contains_key(REFRESH), "it has not yet");
            Ok(())
        })
        .await
    }

    /// Its whole status.
    pub async fn status(&self) -> Result<Value> {
        Ok(self.api.get(&self.name).await?.data["status"].take())
    }

    /// Fails unless the last commit has been synced with success, nothing differs, and this is the health.
    pub async fn is_synced(&self, health: &str) -> Result<()> {
        let (status, head) = (self.status().await?, self.repository.head().await?);
        let found = ["/sync/revision", "/sync/status", "/operationState/phase", "/health/status"]
            .map(|path| status.pointer(path).and_then(Value::as_str).unwrap_or("nothing"));
        let mut amiss = status["resources"].as_array().cloned().unwrap_or_default();
        amiss.retain(|it| {
            it["status"] != "Synced" || it.pointer("/health/status").is_some_and(|is| is != "Healthy")
        });
        ensure!(
            found == [&head, "Synced", "Succeeded", health],
            "it is {found:?}: {} {} {}",
            status["operationState"]["message"],
            status["conditions"],
            json!(amiss)
        );
        Ok(())
    }

    /// Refreshes, and waits for [`Application::is_synced`].
    pub async fn syncs_to(&self, health: &str) -> Result<()> {
        self.refresh().await?;
        eventually(&format!("{} is Synced and {health}", self.name), || self.is_synced(health)).await
    }
}
