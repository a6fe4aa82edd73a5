//! What a cache knows, and when that is enough to answer. There is no I/O here.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::{BoxFuture, Shared};

use super::{
    Cached, Record, Tracking,
    live::Indexed,
    shelf::{Need, Shelf},
};
use crate::{Error, Key, Version};

/// A live read, which every caller that wants it meanwhile shares.
pub type Flight<K> = Shared<BoxFuture<'static, Result<Option<Arc<K>>, Error>>>;

/// A whole object and its weight.
pub type Whole<K> = (Arc<K>, u64);

/// The index: a [`Record`] of every object of a kind.
#[derive(Default)]
pub struct Records {
    /// Each with the number of the list that it was last seen in or after.
    entries: BTreeMap<Key, (Record, u64)>,
    lists: u64,
    /// The newest version seen since the last list began.
    newest: Version,
}

impl Records {
    /// The record of one object.
    pub fn get(&self, key: &Key) -> Option<&Record> {
        self.entries.get(key).map(|(record, _)| record)
    }

    /// Every record, in the order of the keys.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &Record)> {
        self.entries.iter().map(|(key, (record, _))| (key, record))
    }

    /// The records of one namespace.
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = (&Key, &Record)> {
        let onward = self.entries.range(Key::namespaced(namespace, "")..);
        let within = onward.take_while(move |(key, _)| key.namespace.as_deref() == Some(namespace));
        within.map(|(key, (record, _))| (key, record))
    }
}

/// Whether the index can say which version is current, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// A list has finished, and the watch has not failed since.
    Following,
    /// The first list is running.
    Loading,
    /// The watch has failed, and has not caught up since.
    Broken,
}

/// What a live read has said of an object since the index last changed for it. Such a read is at least as
/// new as the index, so its answer stands even where the two differ.
enum Read<K> {
    Nothing,
    Running(u64, Flight<K>),
    Found(Version),
    NotFound,
}

/// What to do about a `get`.
pub enum Lookup<K> {
    Answer(Option<Arc<K>>),
    AwaitIndex,
    /// A labelled watch is about to bring it.
    AwaitCopy,
    Join(Flight<K>),
    ReadLive,
}

pub struct State<K> {
    pub records: Records,
    pub trust: Trust,
    pub tracking: Option<Tracking>,
    shelf: Shelf,
    in_use: HashMap<Key, Read<K>>,
    /// The last version that a labelled watch brought, whether or not there was room for it.
    offered: HashMap<Key, Version>,
    flights: u64,
}

impl<K: Cached> State<K> {
    pub fn new(shelf: Shelf) -> Self {
        Self {
            records: Records::default(),
            trust: Trust::Loading,
            tracking: None,
            shelf,
            in_use: HashMap::new(),
            offered: HashMap::new(),
            flights: 0,
        }
    }

    /// Puts an object in use, and returns whether that is new.
    pub fn acquire(&mut self, key: &Key) -> bool {
        self.shelf.rank(key, Need::InUse);
        !self.is_in_use(key) && self.in_use.insert(key.clone(), Read::Nothing).is_none()
    }

    pub fn release(&mut self, key: &Key) {
        if self.in_use.remove(key).is_some() {
            self.shelf.rank(key, Need::Labelled);
            self.tidy(key);
        }
    }

    pub fn shed(&self, key: &Key) {
        if !self.is_tracked(key) {
            self.shelf.remove(key);
        }
    }

    pub fn is_current(&self, key: &Key, record: &Record) -> bool {
        self.trust == Trust::Following && self.records.get(key) == Some(record)
    }

    pub fn indexed(&self, key: &Key) -> Indexed {
        match (self.trust, self.records.get(key)) {
            (Trust::Following, Some(_)) => Indexed::Present,
            (Trust::Following, None) => Indexed::Absent,
            _ => Indexed::Unknown,
        }
    }

    pub fn is_in_use(&self, key: &Key) -> bool {
        self.in_use.contains_key(key)
    }

    pub fn in_use(&self) -> Vec<Key> {
        self.in_use.keys().cloned().collect()
    }

    pub fn lookup(&self, key: &Key) -> Lookup<K> {
        let (record, copy) = (self.records.get(key), self.shelf.get::<K>(key));
        let current = copy.as_ref().zip(record).is_some_and(|(copy, record)| record.describes(copy.meta()));
        match (self.trust, self.in_use.get(key).unwrap_or(&Read::Nothing)) {
            (Trust::Loading, _) => Lookup::AwaitIndex,
            (Trust::Following, Read::NotFound) => Lookup::Answer(None),
            (Trust::Following, Read::Found(found)) if self.held_version(key) == Some(*found) => {
                Lookup::Answer(copy)
            }
            (Trust::Following, Read::Nothing | Read::Running(..)) if current => Lookup::Answer(copy),
            (Trust::Following, Read::Nothing) if self.expects(key) => Lookup::AwaitCopy,
            (_, Read::Running(_, flight)) => Lookup::Join(flight.clone()),
            _ => Lookup::ReadLive,
        }
    }

    /// Whether the object is labelled, and its labelled watch has yet to bring this version.
    pub fn expects(&self, key: &Key) -> bool {
        self.is_tracked(key) && self.offered.get(key).copied() != self.records.get(key).map(Record::version)
    }

    /// Starts a live read, which must hand its number to [`State::landed`].
    pub fn take_off(&mut self, key: &Key, start: impl FnOnce(u64) -> Flight<K>) -> Flight<K> {
        self.flights += 1;
        let flight = start(self.flights);
        self.in_use.insert(key.clone(), Read::Running(self.flights, flight.clone()));
        flight
    }

    pub fn landed(&mut self, key: &Key, number: u64, outcome: &Result<Option<Whole<K>>, Error>) {
        let Some(read) = self.in_use.get_mut(key) else { return };
        let undisturbed = matches!(read, Read::Running(running, _) if *running == number);
        if undisturbed {
            *read = match outcome {
                Ok(Some((object, _))) => Read::Found(Version::of(object.meta())),
                Ok(None) => Read::NotFound,
                Err(_) => Read::Nothing,
            };
        }
        if let Ok(Some(whole)) = outcome
            && (undisturbed || self.records.get(key).is_some())
        {
            self.hold(key, whole.clone());
        }
    }

    /// A labelled watch has brought an object.
    pub fn offer(&mut self, key: &Key, whole: Whole<K>) {
        let version = Version::of(whole.0.meta());
        let newest = self.offered.entry(key.clone()).or_default();
        *newest = version.max(*newest);
        self.hold(key, whole);
    }

    /// A labelled watch has lost an object at `version`. That says nothing of whether it still exists.
    pub fn withdraw(&mut self, key: &Key, version: Version) {
        if self.offered.get(key).is_some_and(|offered| *offered < version) {
            self.offered.remove(key);
        }
        if self.held_version(key).is_some_and(|held| held < version) {
            self.shelf.remove(key);
        }
    }

    /// The metadata watch has shown an object, or its end. Returns whether that is news.
    pub fn index(&mut self, key: &Key, record: Option<Record>) -> bool {
        let Records { entries, lists, newest } = &mut self.records;
        let old = match record {
            Some(record) => {
                *newest = record.version().max(*newest);
                entries.insert(key.clone(), (record, *lists))
            }
            None => entries.remove(key),
        };
        if old.as_ref().map(|(old, _)| old) == self.records.get(key) {
            return false;
        }
        if let Some(read) = self.in_use.get_mut(key) {
            *read = Read::Nothing;
        }
        let (old, new) = (old.map(|(old, _)| old.version()), self.records.get(key).map(Record::version));
        if new.is_some() && new < old {
            // The cluster was restored from a backup.
            self.discard(key);
        } else if self.held_version(key) <= new.or(old) {
            // A copy that is ahead of the index is kept for when the index gets there.
            self.tidy(key);
        }
        true
    }

    pub fn listing(&mut self) {
        self.records.lists += 1;
        self.records.newest = Version::default();
        if self.trust == Trust::Following {
            self.trust = Trust::Broken;
        }
    }

    /// Ends a list, and returns the objects that it did not show.
    pub fn listed(&mut self) -> Vec<Key> {
        let Records { entries, lists, .. } = &mut self.records;
        let gone: Vec<_> = entries.extract_if(.., |_, (_, seen)| seen != lists).map(|(key, _)| key).collect();
        for key in &gone {
            self.discard(key);
        }
        self.in_use.values_mut().for_each(|read| *read = Read::Nothing);
        self.trust = Trust::Following;
        self.sweep();
        gone
    }

    /// Drops whatever is outdated or unwanted. What is ahead of the index stays: no watch sends it twice.
    pub fn sweep(&mut self) {
        let indexed = |key: &Key| self.records.get(key).map_or(self.records.newest, Record::version);
        let mut offered = std::mem::take(&mut self.offered);
        offered.retain(|key, version| {
            *version > indexed(key) || (*version == indexed(key) && self.is_tracked(key))
        });
        for key in self.shelf.keys().iter().filter(|key| self.held_version(key) <= Some(indexed(key))) {
            self.tidy(key);
        }
        self.offered = offered;
    }

    fn discard(&mut self, key: &Key) {
        self.offered.remove(key);
        self.shelf.remove(key);
    }

    fn tidy(&self, key: &Key) {
        let Some(copy) = self.shelf.get::<K>(key) else { return };
        let current = self.records.get(key).is_some_and(|record| record.describes(copy.meta()))
            || matches!(self.in_use.get(key), Some(Read::Found(found)) if *found == Version::of(copy.meta()));
        if !current || !(self.is_in_use(key) || self.is_tracked(key)) {
            self.shelf.remove(key);
        }
    }

    /// Shelves an object, unless a newer version is known.
    fn hold(&self, key: &Key, (object, bytes): Whole<K>) {
        let known = self.records.get(key).map(Record::version).max(self.held_version(key));
        if Some(Version::of(object.meta())) >= known {
            self.shelf.put(
                key,
                object,
                bytes,
                if self.is_in_use(key) { Need::InUse } else { Need::Labelled },
            );
        }
    }

    fn held_version(&self, key: &Key) -> Option<Version> {
        self.shelf.get::<K>(key).map(|copy| Version::of(copy.meta()))
    }

    fn is_tracked(&self, key: &Key) -> bool {
        self.tracking
            .as_ref()
            .zip(self.records.get(key))
            .is_some_and(|(tracking, record)| tracking.tracks(record))
    }
}
