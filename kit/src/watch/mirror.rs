//! The sink that keeps a [`Store`](crate::Store).

use std::{collections::HashSet, sync::Arc, time::Duration};

use kube::Resource;
use opentelemetry::KeyValue;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{CatchUp, Change, Decoded, Recovery, Sink, Watch, Watched, source::crd_name};
use crate::{Availability, Key, Unreadable, Version, telemetry};

/// After a CRD is back, how long to wait for the next of the objects that went with it.
const RETURN: Duration = Duration::from_secs(30);

type OnChange<K> = Box<dyn Fn(Change<'_, K>) + Send + Sync>;

pub struct Mirror<K> {
    pub watch: Watch<K>,
    pub on_change: OnChange<K>,
    pub on_availability: Box<dyn Fn() + Send + Sync>,
    /// While a list runs: what it has shown, and the newest version among that.
    pub listing: Option<(HashSet<Key>, Version)>,
    /// After the CRD is back: how many objects are still absent, and since when that many.
    pub absent: Option<(usize, Instant)>,
}

impl<K: Watched> Sink for Mirror<K> {
    type Object = Decoded<K>;

    fn catch_up(&self) -> Arc<CatchUp> {
        self.watch.store.catch_up_requests()
    }

    fn listing(&mut self) {
        self.listing = Some(Default::default());
    }

    fn put(&mut self, mut object: Decoded<K>) {
        let (key, version) = (Key::of(&object), Version::of(object.meta()));
        let meta = object.meta_mut();
        meta.managed_fields.take_if(|_| !self.watch.managed_fields);
        if let Some(annotations) = &mut meta.annotations {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        let entry = match object.0 {
            Ok(object) => (self.watch.trim)(object).map(|object| Ok(Arc::new(object))),
            Err(invalid) => {
                warn!(kind = %K::kind(&()), %key, error = invalid.error, "skipping an object that does not parse");
                Some(Err(invalid))
            }
        };
        self.set(&key, entry);
        match &mut self.listing {
            Some((seen, newest)) => {
                seen.insert(key);
                *newest = version.max(*newest);
            }
            None => self.watch.store.advance(version),
        }
    }

    fn remove(&mut self, object: &Decoded<K>) {
        self.set(&Key::of(object), None);
        self.watch.store.advance(Version::of(object.meta()));
    }

    /// A CRD comes back empty, and its objects a moment later. Taking them for deleted would tear all down.
    fn expects_more(&mut self) -> bool {
        let (store, Some((seen, _))) = (&self.watch.store, &self.listing) else { return false };
        if !self.watch.primary || !store.is_missing() {
            return false;
        }
        let absent = store.keys().iter().filter(|key| !seen.contains(key)).count();
        if absent > 0 && self.absent.is_none() {
            info!(crd = crd_name::<K>(), absent, "the CRD is back; waiting up to {RETURN:?} for its objects");
        }
        self.absent.take_if(|(before, _)| absent < *before);
        let (_, since) = self.absent.get_or_insert((absent, Instant::now()));
        absent > 0 && since.elapsed() < RETURN
    }

    fn listed(&mut self) {
        let (seen, newest) = self.listing.take().unwrap_or_default();
        self.keep_only(&seen);
        self.watch.store.advance(newest);
        self.declare(Availability::Synced);
        self.set_behind(false);
    }

    fn would_lose_objects(&self) -> bool {
        !self.watch.primary && !self.watch.store.keys().is_empty()
    }

    fn missing(&mut self) {
        self.absent = None;
        self.declare(Availability::Missing);
        if !self.watch.primary {
            self.keep_only(&HashSet::new());
        }
        self.set_behind(false);
    }

    fn interrupted(&mut self) -> Recovery {
        self.set_behind(true);
        Recovery::Relist
    }

    fn resumed(&mut self) {
        self.set_behind(false);
    }
}

impl<K: Watched> Mirror<K> {
    fn set(&self, key: &Key, entry: Option<Result<Arc<K>, Unreadable>>) {
        let store = &self.watch.store;
        let concerns_us = entry.is_some() || store.unreadable(key).is_some();
        let new = entry.as_ref().and_then(|entry| entry.as_ref().ok()).cloned();
        let old = store.replace(key, entry);
        if concerns_us || old.is_some() {
            (self.on_change)(Change { key, old: old.as_deref(), new: new.as_deref() });
        }
    }

    fn set_behind(&self, behind: bool) {
        if self.watch.store.set_behind(behind) {
            telemetry::meter()
                .i64_up_down_counter("marline.watches.behind")
                .with_description("Watches that are broken, by kind.")
                .build()
                .add(if behind { 1 } else { -1 }, &[KeyValue::new("kind", K::kind(&()))]);
            (self.on_availability)();
        }
    }

    fn keep_only(&self, keys: &HashSet<Key>) {
        self.watch.store.keys().iter().filter(|key| !keys.contains(key)).for_each(|key| self.set(key, None));
    }

    fn declare(&self, availability: Availability) {
        if !self.watch.store.set_availability(availability) {
            return;
        }
        let crd = crd_name::<K>();
        match availability {
            Availability::Missing if self.watch.is_awaited() => {
                warn!(crd, "the CRD is not installed; its controller waits for it and changes nothing");
            }
            Availability::Missing => info!(crd, "the CRD is not installed; waiting for it"),
            _ => tracing::debug!(kind = %K::kind(&()), "synced"),
        }
        (self.on_availability)();
    }
}
