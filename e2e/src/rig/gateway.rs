//! Gateway API's CRDs, and reading the statuses of its kinds.

use std::fs;

use anyhow::{Context, Result, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;

use super::{Cluster, files_in};
use crate::tools::{Tool, gateway_crds};

/// The `apiVersion` of all its kinds.
pub const VERSION: &str = "gateway.networking.k8s.io/v1";
/// The `controllerName` that marline answers to.
pub const CONTROLLER: &str = "marline.dev/gateway";
/// The plurals of the least that serves a request.
pub const CORE: &[&str] = &["gatewayclasses", "gateways", "httproutes"];

impl Cluster {
    /// Installs the standard CRDs of the release that the conformance suite is of.
    pub async fn install_gateway_api(&self) -> Result<()> {
        self.install_gateway_crds(Tool::GatewayApi, |_| true).await
    }

    /// Installs those of a release's standard CRDs whose plural is wanted.
    pub async fn install_gateway_crds(&self, release: Tool, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let mut texts = Vec::new();
        for file in files_in(&gateway_crds(release)?, "yaml")? {
            let plural = file.file_stem().and_then(|it| Some(it.to_str()?.split_once('_')?.1));
            // That admission policy would only forbid going back to an older release.
            if plural.is_some_and(|it| !it.starts_with("vap_") && is_wanted(it)) {
                texts.push(fs::read_to_string(&file)?);
            }
        }
        ensure!(!texts.is_empty(), "found none of the wanted CRDs of Gateway API");
        self.apply(&texts.join("\n---\n")).await
    }

    /// An administrator's view of one of its kinds, in one namespace or across all.
    pub fn gateway_api(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("gateway.networking.k8s.io", "v1", kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
    }
}

/// The entries of a JSON list, or none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// marline's conditions of the current generation, each as `Type=Status Reason`: the object's own, those for
/// each parent, and those of each listener, which have its name and a colon before them.
pub fn conditions(object: &DynamicObject) -> Vec<String> {
    let (status, mut all) = (&object.data["status"], Vec::new());
    let parents = items(&status["parents"]).iter().filter(|it| it["controllerName"] == CONTROLLER);
    for holder in [status].into_iter().chain(parents).chain(items(&status["listeners"])) {
        let listener = holder["name"].as_str().map(|name| format!("{name}: ")).unwrap_or_default();
        for it in items(&holder["conditions"]) {
            let [type_, status, reason] =
                ["type", "status", "reason"].map(|field| it[field].as_str().unwrap_or_default());
            if it["observedGeneration"].as_i64() == object.metadata.generation {
                all.push(format!("{listener}{type_}={status} {reason}"));
            }
        }
    }
    all
}

/// Fails unless each of `expected` begins one of the object's [`conditions`].
pub fn has(object: &DynamicObject, expected: &[&str]) -> Result<()> {
    let found = conditions(object);
    for wanted in expected {
        found.iter().find(|it| it.starts_with(wanted)).with_context(|| {
            let name = object.metadata.name.as_deref().unwrap_or_default();
            format!("{name} lacks {wanted}: it has {found:?}, in {}", object.data["status"])
        })?;
    }
    Ok(())
}
