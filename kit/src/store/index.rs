//! Finding objects by something other than their name.

use std::collections::{BTreeSet, HashMap};

use crate::Key;

/// A way to find objects by something other than their name. A store builds it on first use.
pub struct Index<K> {
    pub(super) name: &'static str,
    terms: fn(&K) -> Vec<String>,
}

impl<K> Index<K> {
    /// An index that files each object under its `terms`. The name must be unique for the kind.
    pub const fn new(name: &'static str, terms: fn(&K) -> Vec<String>) -> Self {
        Self { name, terms }
    }

    /// The terms that an object is filed under.
    pub fn terms(&self, object: &K) -> Vec<String> {
        (self.terms)(object)
    }
}

pub(super) struct Postings<K> {
    terms: fn(&K) -> Vec<String>,
    keys: HashMap<String, Filed>,
}

/// The keys under one term. Many terms have only one, and the smallest set takes half a kilobyte.
enum Filed {
    One(Key),
    Many(BTreeSet<Key>),
}

impl Filed {
    fn insert(&mut self, key: &Key) {
        match self {
            Self::One(only) if only == key => {}
            Self::One(only) => *self = Self::Many([only.clone(), key.clone()].into()),
            Self::Many(keys) => drop(keys.insert(key.clone())),
        }
    }

    /// Returns whether that was the last key.
    fn remove(&mut self, key: &Key) -> bool {
        match self {
            Self::One(only) => only == key,
            Self::Many(keys) => keys.remove(key) && keys.is_empty(),
        }
    }

    fn len(&self) -> usize {
        if let Self::Many(keys) = self { keys.len() } else { 1 }
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        let (one, many) = match self {
            Self::One(only) => (Some(only), None),
            Self::Many(keys) => (None, Some(keys)),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

impl<K> Postings<K> {
    pub fn new(index: &Index<K>) -> Self {
        Self { terms: index.terms, keys: HashMap::new() }
    }

    pub fn keys(&self, term: &str) -> impl Iterator<Item = &Key> {
        self.keys.get(term).into_iter().flat_map(Filed::keys)
    }

    pub fn count(&self, term: &str) -> usize {
        self.keys.get(term).map_or(0, Filed::len)
    }

    pub fn add(&mut self, key: &Key, object: &K) {
        for term in (self.terms)(object) {
            self.keys
                .entry(term)
                .and_modify(|keys| keys.insert(key))
                .or_insert_with(|| Filed::One(key.clone()));
        }
    }

    pub fn remove(&mut self, key: &Key, object: &K) {
        for term in (self.terms)(object) {
            if self.keys.get_mut(&term).is_some_and(|keys| keys.remove(key)) {
                self.keys.remove(&term);
            }
        }
    }
}
