//! The objects of one kind, with indexes. It has no client, so planners and offline commands can use it.

mod index;
mod packing;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kube::{Resource, api::ObjectMeta};
use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

pub use self::index::Index;
use self::{
    index::Postings,
    packing::{Entry, Packer},
};
use crate::Key;
use crate::watch::CatchUp;

/// Whether a store can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    /// The first list has not finished.
    Loading,
    /// It follows the cluster, or was filled by hand.
    Synced,
    /// The kind's CRD is not installed, or is being removed.
    Missing,
}

/// A point in the history of one kind: a `resourceVersion`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use = "wait with `Store::shows` before planning again"]
pub struct Version(u64);

impl Version {
    /// The version of an object. One that is not a number counts as long past.
    pub fn of(meta: &ObjectMeta) -> Self {
        Self::parse(meta.resource_version.as_deref().unwrap_or_default())
    }

    pub(crate) fn parse(text: &str) -> Self {
        Self(text.parse().unwrap_or_default())
    }
}

/// An object that the server holds and its Rust type rejects.
#[derive(Debug, Clone)]
pub struct Unreadable {
    /// Its metadata, which always parses.
    pub metadata: Box<ObjectMeta>,
    /// What was wrong with the rest.
    pub error: String,
}

/// A shared handle on the objects of one kind.
pub struct Store<K>(Arc<Shared<K>>);

struct Shared<K> {
    contents: RwLock<Contents<K>>,
    availability: watch::Sender<Availability>,
    behind: AtomicBool,
    catch_up: Arc<CatchUp>,
    version: watch::Sender<Version>,
}

struct Contents<K> {
    objects: BTreeMap<Key, Entry<K>>,
    packer: Option<Packer<K>>,
    unreadable: BTreeMap<Key, Unreadable>,
    indexes: HashMap<&'static str, Postings<K>>,
}

impl<K> Contents<K> {
    fn open(&self, entry: &Entry<K>) -> Option<Arc<K>> {
        entry.get(self.packer.as_ref())
    }

    fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.open(self.objects.get(key)?)
    }

    fn lookup(&self, index: &Index<K>, term: &str) -> Option<Vec<Arc<K>>> {
        let keys = self.indexes.get(index.name)?.keys(term);
        Some(keys.filter_map(|key| self.get(key)).collect())
    }
}

impl<K> Clone for Store<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        let contents = Contents {
            objects: BTreeMap::new(),
            packer: None,
            unreadable: BTreeMap::new(),
            indexes: HashMap::new(),
        };
        Self(Arc::new(Shared {
            contents: RwLock::new(contents),
            availability: watch::Sender::new(Availability::Synced),
            behind: AtomicBool::new(false),
            catch_up: Arc::default(),
            version: watch::Sender::default(),
        }))
    }
}

impl<K> Store<K> {
    /// The object under a key.
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.0.contents.read().get(key)
    }

    /// Every object, in the order of their keys.
    pub fn list(&self) -> Vec<Arc<K>> {
        let contents = self.0.contents.read();
        contents.objects.values().filter_map(|it| contents.open(it)).collect()
    }

    /// The objects that are not [packed](Store::packing), which include all that are not quiet.
    pub fn unpacked(&self) -> Vec<Arc<K>> {
        let contents = self.0.contents.read();
        let whole = contents.objects.values().filter(|it| matches!(it, Entry::Whole(_)));
        whole.filter_map(|it| contents.open(it)).collect()
    }

    pub(crate) fn unreadable_keys(&self) -> Vec<Key> {
        self.0.contents.read().unreadable.keys().cloned().collect()
    }

    /// The key of every object, readable or not.
    pub fn keys(&self) -> Vec<Key> {
        let contents = self.0.contents.read();
        contents.objects.keys().chain(contents.unreadable.keys()).cloned().collect()
    }

    /// The objects of one namespace, by name.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let contents = self.0.contents.read();
        let onward = contents.objects.range(Key::namespaced(namespace, "")..);
        let within = onward.take_while(|(key, _)| key.namespace.as_deref() == Some(namespace));
        within.filter_map(|(_, entry)| contents.open(entry)).collect()
    }

    /// The objects filed under a term, in the order of their keys.
    pub fn lookup(&self, index: &Index<K>, term: &str) -> Vec<Arc<K>> {
        let found = self.0.contents.read().lookup(index, term);
        found.unwrap_or_else(|| {
            let mut contents = self.0.contents.write();
            let mut postings = Postings::new(index);
            let objects =
                contents.objects.iter().filter_map(|(key, entry)| Some((key, contents.open(entry)?)));
            objects.for_each(|(key, object)| postings.add(key, &object));
            contents.indexes.insert(index.name, postings);
            contents.lookup(index, term).unwrap_or_default()
        })
    }

    /// How many objects are filed under a term.
    pub fn count(&self, index: &Index<K>, term: &str) -> usize {
        let count = self.0.contents.read().indexes.get(index.name).map(|postings| postings.count(term));
        count.unwrap_or_else(|| self.lookup(index, term).len())
    }

    /// The object under a key, if it exists and does not parse.
    pub fn unreadable(&self, key: &Key) -> Option<Unreadable> {
        self.0.contents.read().unreadable.get(key).cloned()
    }

    /// How many objects do not parse.
    pub fn unreadable_count(&self) -> usize {
        self.0.contents.read().unreadable.len()
    }

    /// Removes an object and returns it.
    pub fn remove(&self, key: &Key) -> Option<Arc<K>> {
        self.replace(key, None)
    }

    /// Whether the contents can be trusted.
    pub fn availability(&self) -> Availability {
        *self.0.availability.borrow()
    }

    /// Follows [`Store::availability`].
    pub fn availabilities(&self) -> watch::Receiver<Availability> {
        self.0.availability.subscribe()
    }

    /// Whether the kind's CRD is absent.
    pub fn is_missing(&self) -> bool {
        self.availability() == Availability::Missing
    }

    /// Whether its watch is broken, so that it may have missed changes. Write nothing on such a view.
    pub fn is_behind(&self) -> bool {
        self.0.behind.load(Ordering::SeqCst)
    }

    /// Returns whether that is news.
    pub(crate) fn set_behind(&self, behind: bool) -> bool {
        self.0.behind.swap(behind, Ordering::SeqCst) != behind
    }

    /// Declares whether the contents can be trusted, and returns whether that is news.
    pub fn set_availability(&self, availability: Availability) -> bool {
        self.0.availability.send_replace(availability) != availability
    }

    /// Waits until the first list has finished, or has found the CRD missing.
    pub async fn loaded(&self) {
        let _ = self.0.availability.subscribe().wait_for(|now| *now != Availability::Loading).await;
    }

    /// Waits until the store has caught up with a write of ours.
    pub async fn shows(&self, version: Version) {
        self.catches_up(|seen| *seen >= version).await;
    }

    /// Waits until it has every change that was made before the call, which takes its watch a second to show.
    /// That is for ever while the watch is broken or the kind is missing.
    pub async fn catch_up(&self) {
        self.0.catch_up.request().await;
    }

    pub(crate) fn catch_up_requests(&self) -> Arc<CatchUp> {
        self.0.catch_up.clone()
    }

    async fn catches_up(&self, has: impl FnMut(&Version) -> bool) {
        // A relist can skip the version. Giving up is safe, as the next write names what it saw.
        const PATIENCE: Duration = Duration::from_secs(5);
        let mut seen = self.0.version.subscribe();
        if tokio::time::timeout(PATIENCE, seen.wait_for(has)).await.is_err() {
            tracing::debug!("the cache has not caught up with a write");
        }
    }

    pub(crate) fn advance(&self, version: Version) {
        self.0.version.send_modify(|seen| *seen = version);
    }

    pub(crate) fn replace(&self, key: &Key, entry: Option<Result<Arc<K>, Unreadable>>) -> Option<Arc<K>> {
        let Contents { objects, packer, unreadable, indexes } = &mut *self.0.contents.write();
        unreadable.remove(key);
        let old = objects.remove(key).and_then(|it| it.get(packer.as_ref()));
        if let Some(old) = &old {
            for postings in indexes.values_mut() {
                postings.remove(key, old);
            }
        }
        match entry {
            Some(Ok(new)) => {
                for postings in indexes.values_mut() {
                    postings.add(key, &new);
                }
                let packed = packer.as_mut().and_then(|it| it.pack(&new));
                objects.insert(key.clone(), packed.unwrap_or(Entry::Whole(new)));
            }
            Some(Err(broken)) => drop(unreadable.insert(key.clone(), broken)),
            None => {}
        }
        old
    }
}

impl<K: Serialize + DeserializeOwned + PartialEq> Store<K> {
    /// A store that keeps small objects compressed, and parses one whenever it is read. `is_quiet` must be false of
    /// any that a metric reports, a stalled one above all, so that a scrape unpacks nothing.
    pub fn packing(is_quiet: fn(&K) -> bool) -> Self {
        let store = Self::default();
        store.0.contents.write().packer = Some(Packer::new(is_quiet));
        store
    }
}

impl<K: Resource> Store<K> {
    /// Adds an object, and returns the one that it replaces.
    pub fn insert(&self, object: K) -> Option<Arc<K>> {
        self.replace(&Key::of(&object), Some(Ok(Arc::new(object))))
    }

    /// Like [`Store::shows`], for a deletion, whose reply has no version.
    pub async fn shows_end_of(&self, deleted: &Arc<K>) {
        let key = Key::of(&**deleted);
        self.catches_up(|_| {
            self.get(&key).is_none_or(|now| Version::of(now.meta()) != Version::of(deleted.meta()))
        })
        .await;
    }
}

impl<K: Resource> FromIterator<K> for Store<K> {
    fn from_iter<I: IntoIterator<Item = K>>(objects: I) -> Self {
        let store = Self::default();
        for object in objects {
            store.insert(object);
        }
        store
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::ResourceExt;

    use super::*;

    const BY_LABEL: Index<ConfigMap> = Index::new("label", |map| map.labels().keys().cloned().collect());

    fn map(namespace: &str, name: &str, label: &str) -> ConfigMap {
        let metadata = serde_json::json!({ "namespace": namespace, "name": name, "labels": { label: "" } });
        ConfigMap { metadata: serde_json::from_value(metadata).unwrap(), ..ConfigMap::default() }
    }

    fn names(found: &[Arc<ConfigMap>]) -> Vec<String> {
        found.iter().map(|map| map.name_any()).collect()
    }

    #[test]
    fn an_index_covers_earlier_objects_and_follows_later_changes() {
        let store = Store::from_iter([map("a", "one", "red"), map("a", "two", "red")]);
        assert_eq!(names(&store.lookup(&BY_LABEL, "red")), ["one", "two"]);

        store.insert(map("a", "one", "blue"));
        store.remove(&Key::namespaced("a", "two"));
        assert!(store.lookup(&BY_LABEL, "red").is_empty());
        assert_eq!(names(&store.lookup(&BY_LABEL, "blue")), ["one"]);
    }

    #[test]
    fn a_namespace_excludes_those_that_start_with_its_name() {
        let store = Store::from_iter([map("a", "z", "x"), map("a-b", "other", "x"), map("a", "b", "x")]);
        assert_eq!(names(&store.in_namespace("a")), ["b", "z"]);
    }

    #[tokio::test(start_paused = true)]
    async fn waiting_for_a_write_ends_when_the_watch_passes_it() {
        let store = Store::<ConfigMap>::default();
        let mut waiting = std::pin::pin!(store.shows(Version(7)));
        store.advance(Version(6));
        assert!(futures::poll!(&mut waiting).is_pending());
        store.advance(Version(8));
        assert!(futures::poll!(&mut waiting).is_ready());
    }
}
