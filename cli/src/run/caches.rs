//! The lean caches of Secrets and ConfigMaps.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::{
    Runtime,
    lean::{Lean, LeanCache, Settings},
};
use tokio::sync::watch;

pub fn start(runtime: &Runtime) -> (LeanCache<Secret>, LeanCache<ConfigMap>) {
    let (_, settings) = watch::channel(Settings::default());
    let lean = Lean::new(runtime, "marline-cache", settings);
    (lean.cache(), lean.cache())
}
