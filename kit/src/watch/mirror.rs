//! The sink that keeps a [`Store`](crate::Store).

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
};

use kube::Resource;
use tracing::{info, warn};

use super::{Change, Decoded, Recovery, Sink, Watch, Watched, feed::crd_name};
use crate::{Availability, Key, Unreadable, Version};

type OnChange<K> = Box<dyn Fn(Change<'_, K>) + Send + Sync>;

pub struct Mirror<K> {
    pub watch: Watch<K>,
    pub on_change: OnChange<K>,
    pub on_availability: Box<dyn Fn() + Send + Sync>,
    /// While a list runs: what it has shown, and the newest version among that.
    pub listing: Option<(HashSet<Key>, Version)>,
}

impl<K: Watched> Sink for Mirror<K> {
    type Object = Decoded<K>;

    fn listing(&mut self) {
        self.listing = Some(Default::default());
        self.set_behind(true);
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

    fn listed(&mut self) {
        let (seen, newest) = self.listing.take().unwrap_or_default();
        self.keep_only(&seen);
        self.watch.store.advance(newest);
        self.declare(Availability::Synced);
        self.set_behind(false);
    }

    fn missing(&mut self) {
        self.declare(Availability::Missing);
        if !self.watch.primary {
            self.keep_only(&HashSet::new());
        }
    }

    fn interrupted(&mut self) -> Recovery {
        self.set_behind(true);
        if self.watch.primary { Recovery::Relist } else { Recovery::Resume }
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
        if self.watch.primary && self.watch.behind.swap(behind, Ordering::SeqCst) != behind {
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
            Availability::Missing if self.watch.primary => {
                warn!(crd, "the CRD is not installed; its controller waits for it and changes nothing");
            }
            Availability::Missing => info!(crd, "the CRD is not installed; waiting for it"),
            _ => tracing::debug!(kind = %K::kind(&()), "synced"),
        }
        (self.on_availability)();
    }
}
