//! The lean caches of Secrets and ConfigMaps, and the controller that steers them.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_cache::Caches;
use marline_kit::{
    Runtime,
    lean::{LeanCache, Settings},
};
use tokio::sync::watch;

/// Without the controller the caches keep their default settings, and no policy is read.
pub fn start(runtime: &Runtime, with_controller: bool) -> (LeanCache<Secret>, LeanCache<ConfigMap>) {
    let (steer, settings) = watch::channel(Settings::default());
    let caches = Caches::start(runtime, settings);
    if with_controller {
        marline_cache::spawn(runtime, &caches, steer);
    }
    (caches.secrets, caches.config_maps)
}
