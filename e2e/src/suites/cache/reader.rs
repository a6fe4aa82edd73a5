//! marline's caches and their controller, run in this process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use marline_cache::Caches;
use marline_kit::{
    Key, LeaseSettings, Runtime,
    lean::{LeanCache, Settings},
};
use tokio::sync::watch;

use crate::rig::{Cluster, eventually};

pub struct Reader {
    pub runtime: Runtime,
    pub config_maps: LeanCache<ConfigMap>,
    pub secrets: LeanCache<Secret>,
    pub settings: watch::Receiver<Settings>,
    pub held_bytes: watch::Receiver<u64>,
    /// How often the subscriber has heard of each name.
    heard: Arc<Mutex<HashMap<String, usize>>>,
}

pub fn key(name: &str) -> Key {
    Key::namespaced("default", name)
}

impl Reader {
    /// The first one in a cluster leads.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        cluster.operator_kubeconfig().await?;
        let client = cluster.client_as("marline-system", "marline").await?;
        let lease = LeaseSettings {
            namespace: "marline-system".into(),
            name: "marline".into(),
            duration: Duration::from_secs(15),
        };
        let runtime = Runtime::start(client, lease).await?;
        let (steer, settings) = watch::channel(Settings::default());
        let caches = Caches::start(&runtime, settings.clone());
        marline_cache::spawn(&runtime, &caches, steer);

        let heard = Arc::<Mutex<HashMap<_, _>>>::default();
        let tally = heard.clone();
        caches.secrets.subscribe(move |key| {
            *tally.lock().unwrap_or_else(PoisonError::into_inner).entry(key.name.clone()).or_default() += 1;
        });
        eventually("the caches sync", || async {
            ensure!(runtime.unready().is_empty(), "waiting until {:?}", runtime.unready());
            Ok(())
        })
        .await?;
        let held_bytes = caches.held_bytes();
        let Caches { secrets, config_maps, .. } = caches;
        Ok(Self { runtime, config_maps, secrets, settings, held_bytes, heard })
    }

    pub async fn get(&self, name: &str) -> Result<Option<Secret>> {
        Ok(self.secrets.get(&key(name)).await?.map(Arc::unwrap_or_clone))
    }

    pub fn heard(&self, name: &str) -> usize {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner).get(name).copied().unwrap_or_default()
    }

    /// Waits until the subscriber has heard of a Secret more than `before` times.
    pub async fn hears(&self, name: &str, before: usize) -> Result<()> {
        eventually(&format!("the subscriber hears of {name}"), || async {
            ensure!(self.heard(name) > before, "it has not");
            Ok(())
        })
        .await
    }

    /// Waits until the metadata watch shows what the server holds, without reading, and returns that.
    pub async fn caught_up(&self, cluster: &Cluster, name: &str) -> Result<Option<Secret>> {
        eventually("the metadata watch catches up", || async {
            let truth = cluster.namespaced::<Secret>("default").get_opt(name).await?;
            let key = key(name);
            let indexed =
                self.secrets.records(|all| all.get(&key)?.observed::<Secret>(&key).resource_version());
            ensure!(
                indexed == truth.as_ref().and_then(ResourceExt::resource_version),
                "it is at {indexed:?}"
            );
            Ok(truth)
        })
        .await
    }

    /// Once the metadata watch has caught up, the very first `get` must equal the server's object.
    pub async fn agrees(&self, cluster: &Cluster, name: &str) -> Result<()> {
        let truth = self.caught_up(cluster, name).await?;
        let answer = self.get(name).await?;
        ensure!(answer == truth, "get gave {answer:.300?}, and the server holds {truth:.300?}");
        Ok(())
    }
}
