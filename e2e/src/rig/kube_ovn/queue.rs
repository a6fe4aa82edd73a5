//! The versions of Vpcs and Subnets that wait to be handled, and those that were.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kube::{
    ResourceExt,
    api::{DynamicObject, ObjectMeta},
    runtime::watcher::Event,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Vpc,
    Subnet,
}

pub type Key = (Kind, String);

#[derive(Default)]
pub struct Queue {
    order: VecDeque<Key>,
    /// `None` for a deletion.
    versions: BTreeMap<Key, VecDeque<Option<DynamicObject>>>,
    /// The last version of each object that was taken.
    handled: BTreeMap<Key, DynamicObject>,
    /// During a relist, the objects that it has not shown yet.
    unlisted: BTreeSet<Key>,
    /// kube-ovn skips to the newest version of an object. While a test holds it up, it must not.
    pub keeps_every_version: bool,
}

impl Queue {
    pub fn observe(&mut self, kind: Kind, event: Event<DynamicObject>) {
        match event {
            Event::Init => {
                let known = self.handled.keys().chain(self.versions.keys());
                self.unlisted.extend(known.filter(|key| key.0 == kind).cloned());
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let key = (kind, object.name_any());
                self.unlisted.remove(&key);
                self.push(key, Some(object));
            }
            Event::InitDone => {
                for key in self.unlisted.extract_if(.., |key| key.0 == kind).collect::<Vec<_>>() {
                    self.push(key, None);
                }
            }
            Event::Delete(object) => self.push((kind, object.name_any()), None),
        }
    }

    fn push(&mut self, key: Key, version: Option<DynamicObject>) {
        let versions = self.versions.entry(key.clone()).or_default();
        if self.keeps_every_version || versions.pop_back().is_none() {
            self.order.push_back(key);
        }
        versions.push_back(version);
    }

    /// Has an object handled once more.
    pub fn again(&mut self, key: Key) {
        if let Some(object) = self.handled.get(&key).filter(|_| !self.versions.contains_key(&key)).cloned() {
            self.push(key, Some(object));
        }
    }

    pub fn pop(&mut self) -> Option<(Key, Option<DynamicObject>)> {
        let key = self.order.pop_front()?;
        let versions = self.versions.get_mut(&key)?;
        let version = versions.pop_front()?;
        if versions.is_empty() {
            self.versions.remove(&key);
        }
        match &version {
            Some(object) => self.handled.insert(key.clone(), object.clone()),
            None => self.handled.remove(&key),
        };
        Some((key, version))
    }

    /// Whether `live` is exactly what has been handled of this kind, and nothing waits.
    pub fn is_level_with<'a>(&self, kind: Kind, live: impl Iterator<Item = &'a ObjectMeta>) -> bool {
        let live: BTreeMap<_, _> = live.map(|meta| (meta.name.as_ref(), &meta.resource_version)).collect();
        let handled = self.handled.iter().filter(|(key, _)| key.0 == kind);
        self.order.is_empty()
            && live.into_iter().eq(handled.map(|((_, name), it)| (Some(name), &it.metadata.resource_version)))
    }
}
