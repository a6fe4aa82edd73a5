//! The two lean caches, as one.

use std::fmt;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_api::cache::{CacheTrackingPolicySpec, MARLINE, TrackedKind};
use marline_kit::{
    Edit, Keeper, Key, Obstacle, Runtime,
    lean::{Cached, Lean, LeanCache, Record, Records, Settings, Trust},
};
use serde_json::Value;
use tokio::sync::watch;

use crate::plan::{Figures, tracking};

pub(super) const MANAGER: &str = "marline-cache";
pub(super) const KINDS: [TrackedKind; 2] = [TrackedKind::Secret, TrackedKind::ConfigMap];

/// A Secret or a ConfigMap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Object {
    pub kind: TrackedKind,
    pub key: Key,
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

/// marline's own caches, under one budget. They work without the controller too.
#[derive(Clone)]
pub struct Caches {
    /// That of Secrets.
    pub secrets: LeanCache<Secret>,
    /// That of ConfigMaps.
    pub config_maps: LeanCache<ConfigMap>,
    lean: Lean,
}

impl Caches {
    /// Starts both.
    pub fn start(runtime: &Runtime, settings: watch::Receiver<Settings>) -> Self {
        let lean = Lean::new(runtime, MANAGER, settings);
        Self { secrets: lean.cache(), config_maps: lean.cache(), lean }
    }

    pub(super) fn trust(&self) -> Trust {
        self.secrets.trust().max(self.config_maps.trust())
    }

    /// Calls `changed` whenever the trust in a cache or the bytes held change, for ever.
    pub(super) async fn monitor(&self, changed: impl Fn()) {
        let mut held_bytes = self.held_bytes();
        loop {
            let (secrets, config_maps) = (self.secrets.trust(), self.config_maps.trust());
            changed();
            tokio::select! {
                Ok(()) = held_bytes.changed() => {}
                () = self.secrets.trust_changes_from(secrets) => {}
                () = self.config_maps.trust_changes_from(config_maps) => {}
            }
        }
    }

    /// The estimated memory of the whole objects in both.
    pub fn held_bytes(&self) -> watch::Receiver<u64> {
        self.lean.held_bytes()
    }

    pub(super) fn observe(&self, changed: impl Fn(Object) + Clone + Send + Sync + 'static) {
        let of = |kind| {
            let changed = changed.clone();
            move |key: &Key| changed(Object { kind, key: key.clone() })
        };
        self.secrets.observe(of(TrackedKind::Secret));
        self.config_maps.observe(of(TrackedKind::ConfigMap));
    }

    pub(super) fn records<T>(&self, kind: TrackedKind, look: impl FnOnce(&Records) -> T) -> T {
        match kind {
            TrackedKind::Secret => self.secrets.records(look),
            TrackedKind::ConfigMap => self.config_maps.records(look),
        }
    }

    /// Patches the version in `record`, and waits until the cache shows that.
    pub(super) async fn patch(
        &self,
        keeper: &Keeper,
        object: &Object,
        record: &Record,
        patch: Value,
    ) -> Result<(), Obstacle> {
        match object.kind {
            TrackedKind::Secret => write(&self.secrets, keeper, &object.key, record, patch).await,
            TrackedKind::ConfigMap => write(&self.config_maps, keeper, &object.key, record, patch).await,
        }
    }

    pub(super) async fn figures(&self, spec: &CacheTrackingPolicySpec) -> Figures {
        let mut figures = Figures::default();
        if spec.consumer() == MARLINE {
            tokio::join!(self.secrets.warmed(), self.config_maps.warmed());
            figures.held_bytes = Some(*self.held_bytes().borrow());
        }
        let tracking = tracking(spec);
        for kind in KINDS {
            self.records(kind, |records| figures.count(&tracking, records.iter().map(|(_, record)| record)));
        }
        figures
    }
}

async fn write<K: Cached>(
    cache: &LeanCache<K>,
    keeper: &Keeper,
    key: &Key,
    record: &Record,
    patch: Value,
) -> Result<(), Obstacle> {
    let version = keeper.write(&record.observed::<K>(key), Edit::Merge(patch)).await?;
    cache.shows(key, version).await;
    Ok(())
}
