//! The metadata watch, which keeps the index and tells subscribers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kube::{Api, core::PartialObjectMeta, runtime::watcher};

use super::{
    Cached, LeanCache, Record,
    state::{State, Trust},
};
use crate::{
    Key,
    watch::{CatchUp, Feed, Presence, Recovery, Sink},
};

/// A page is in memory three times over while it is parsed, and kubectl's annotation can take 256 KiB.
const PAGE: u32 = 20;

pub fn spawn<K: Cached>(cache: &LeanCache<K>) {
    let runtime = &cache.0.lean.runtime;
    let loaded = Arc::new(AtomicBool::new(false));
    let indexer = Indexer { cache: cache.clone(), loaded: loaded.clone() };
    runtime.ready_when(format!("the metadata of {} has synced", K::plural(&())), move || {
        loaded.load(Ordering::Relaxed)
    });
    let config = watcher::Config::default().page_size(PAGE);
    runtime.spawn(
        "metadata watch",
        Feed::new(Api::all(runtime.client()), config, Presence::default(), indexer).run(),
    );
}

struct Indexer<K> {
    cache: LeanCache<K>,
    /// Whether a list has ever finished.
    loaded: Arc<AtomicBool>,
}

impl<K: Cached> Indexer<K> {
    fn index(&self, key: &Key, record: Option<Record>) {
        let (news, in_use) = self.cache.update(|state| {
            (state.index(key, record), state.trust == Trust::Following && state.is_in_use(key))
        });
        if news {
            self.tell_observers(key);
        }
        if news && in_use {
            self.tell_subscribers(key);
        }
    }

    fn tell_observers(&self, key: &Key) {
        if self.loaded.load(Ordering::Relaxed) {
            self.cache.0.observers.read().iter().for_each(|changed| changed(key));
        }
    }

    fn tell_subscribers(&self, key: &Key) {
        self.cache.consider_labelling(key);
        self.cache.0.subscribers.read().iter().for_each(|changed| changed(key));
    }
}

impl<K: Cached> Sink for Indexer<K> {
    type Object = PartialObjectMeta<K>;

    fn catch_up(&self) -> Arc<CatchUp> {
        self.cache.0.catch_up.clone()
    }

    fn listing(&mut self) {
        self.cache.update(State::listing);
    }

    fn put(&mut self, object: Self::Object) {
        self.index(&Key::of(&object), Some(Record::of(&object.metadata)));
    }

    fn remove(&mut self, object: &Self::Object) {
        self.index(&Key::of(object), None);
    }

    fn listed(&mut self) {
        let (gone, in_use) = self.cache.update(|state| (state.listed(), state.in_use()));
        for key in &gone {
            self.tell_observers(key);
        }
        self.loaded.store(true, Ordering::Relaxed);
        // A live read during the gap may have seen a version that no list ever shows.
        for key in &in_use {
            self.tell_subscribers(key);
        }
    }

    fn would_lose_objects(&self) -> bool {
        self.cache.records(|records| records.iter().len() > 0)
    }

    /// Without its CRD, a kind has no objects.
    fn missing(&mut self) {
        if self.cache.trust() != Trust::Following || self.would_lose_objects() {
            self.listing();
            self.listed();
        }
    }

    fn interrupted(&mut self) -> Recovery {
        self.cache.update(|state| state.trust = Trust::Broken);
        Recovery::Relist
    }

    /// As after a list that showed every record.
    fn resumed(&mut self) {
        self.listed();
    }
}
