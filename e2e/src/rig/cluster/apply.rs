//! Server-side apply and deletion of manifests, without a kubectl process.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use http::{Request, header::CONTENT_TYPE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::rig::files_in;

/// The part of a manifest that says where it goes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: Names,
}

#[derive(Deserialize)]
struct Names {
    name: String,
    namespace: Option<String>,
}

/// One document. The server gets its text as written, so it sees what it would see from a user.
struct Manifest<'a> {
    head: Head,
    text: &'a str,
}

impl Cluster {
    /// Applies each document of `yaml` in order, as the field manager `e2e`, with force and strict field
    /// validation. Waits for a CRD to be served. A namespaced object without a namespace goes to `default`.
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        self.apply_as("e2e", yaml).await
    }

    /// [`Cluster::apply`] as another field manager.
    pub async fn apply_as(&self, manager: &str, yaml: &str) -> Result<()> {
        self.apply_all(manager, manifests(yaml)?).await
    }

    /// [`Cluster::apply`] for a typed object or a `json!` value.
    pub async fn apply_object(&self, object: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string(object)?;
        self.apply_all("e2e", vec![Manifest { head: serde_json::from_str(&text)?, text: &text }]).await
    }

    /// Applies a file, or the YAML files of a folder but for `kustomization.yaml`. Namespaces go first.
    pub async fn apply_path(&self, path: &Path) -> Result<()> {
        let files = if path.is_dir() { files_in(path, "yaml")? } else { vec![path.to_owned()] };
        let mut texts = Vec::new();
        for file in files.iter().filter(|file| !file.ends_with("kustomization.yaml")) {
            texts.push(fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))?);
        }
        let yaml = texts.join("\n---\n");
        let mut all = manifests(&yaml).with_context(|| format!("reading {}", path.display()))?;
        all.sort_by_key(|manifest| manifest.head.kind != "Namespace");
        self.apply_all("e2e", all).await
    }

    /// Sends one document as a JSON merge patch, which replaces lists whoever owns their entries.
    pub async fn merge(&self, yaml: &str) -> Result<()> {
        let (head, patch) = (head(yaml)?, serde_saphyr::from_str::<serde_json::Value>(yaml)?);
        let request =
            Request::patch(self.url(&head).await?).header(CONTENT_TYPE, "application/merge-patch+json");
        let reply = self.client.request_text(request.body(serde_json::to_vec(&patch)?)?).await;
        reply.map(drop).with_context(|| format!("patching {} {}", head.kind, head.metadata.name))
    }

    /// The message with which the API server refuses `yaml`; an error if it accepts it.
    pub async fn refusal(&self, yaml: &str) -> Result<String> {
        let Err(error) = self.apply(yaml).await else { bail!("the API server accepted:\n{yaml}") };
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code != 404 => Ok(status.message.clone()),
            _ => Err(error),
        }
    }

    /// Deletes the objects that `yaml` names, last first.
    pub async fn delete(&self, yaml: &str) -> Result<()> {
        for Manifest { head, .. } in manifests(yaml)?.iter().rev() {
            let request = Request::delete(self.url(head).await?).body(Vec::new())?;
            let reply = self.client.request_text(request).await;
            reply.with_context(|| format!("deleting {} {}", head.kind, head.metadata.name))?;
        }
        Ok(())
    }

    async fn apply_all(&self, manager: &str, manifests: Vec<Manifest<'_>>) -> Result<()> {
        let mut unserved = Vec::new();
        for Manifest { head, text } in &manifests {
            if head.kind == "CustomResourceDefinition" {
                unserved.push(head.metadata.name.as_str());
            } else {
                self.wait_for_crds(&std::mem::take(&mut unserved)).await?;
            }
            let url =
                format!("{}?fieldManager={manager}&force=true&fieldValidation=Strict", self.url(head).await?);
            let request = Request::patch(url).header(CONTENT_TYPE, "application/apply-patch+yaml");
            let reply = self.client.request_text(request.body(text.as_bytes().to_vec())?).await;
            reply.with_context(|| format!("applying {} {}", head.kind, head.metadata.name))?;
        }
        self.wait_for_crds(&unserved).await
    }

    async fn url(&self, Head { api_version, kind, metadata }: &Head) -> Result<String> {
        let resource = self.resource(api_version, kind).await?;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = if resource.namespaced {
            format!("/namespaces/{}", metadata.namespace.as_deref().unwrap_or("default"))
        } else {
            String::new()
        };
        Ok(format!("/{root}/{api_version}{scope}/{}/{}", resource.name, metadata.name))
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<APIResource> {
        let key = (api_version.to_owned(), kind.to_owned());
        let mut kinds = self.kinds.lock().await;
        if !kinds.contains_key(&key) {
            let list = if api_version.contains('/') {
                self.client.list_api_group_resources(api_version).await
            } else {
                self.client.list_core_api_resources(api_version).await
            };
            let list = list.with_context(|| format!("the cluster does not serve {api_version}"))?;
            for resource in list.resources.into_iter().filter(|resource| !resource.name.contains('/')) {
                kinds.insert((api_version.to_owned(), resource.kind.clone()), resource);
            }
        }
        kinds.get(&key).cloned().with_context(|| format!("{api_version} has no kind {kind}"))
    }
}

fn manifests(yaml: &str) -> Result<Vec<Manifest<'_>>> {
    let has_content = |text: &&str| text.lines().map(str::trim).any(|l| !l.is_empty() && !l.starts_with('#'));
    let documents = yaml.strip_prefix("---").unwrap_or(yaml).split("\n---").filter(has_content);
    documents.map(|text| Ok(Manifest { head: head(text)?, text })).collect()
}

/// Parses no more than it must, as an unoptimised build takes seconds over a large CRD.
fn head(text: &str) -> Result<Head> {
    let before_spec = text.split_once("\nspec:").and_then(|(start, _)| serde_saphyr::from_str(start).ok());
    before_spec.map_or_else(|| serde_saphyr::from_str(text), Ok).context("parsing a manifest")
}
