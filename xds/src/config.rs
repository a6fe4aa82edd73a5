//! The resources of one fleet, kept up to date one fragment at a time.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use crate::{
    Update,
    bootstrap::Revision,
    model::FragmentId,
    offers::Offers,
    resource::{Key, Kind, Name, Resource, Version},
    translate::{self, Parts, Place, Share, is_internal},
};

/// What an Envoy must hold to serve a fragment as it now is.
#[derive(Debug)]
pub(crate) struct Needs {
    pub fragment: FragmentId,
    pub keys: Box<[Key]>,
    /// Secrets that are not on offer, and that it must have kept.
    pub retained: Box<[Key]>,
    /// Covers the fragment's own content but for its endpoints, which change too often to report on.
    pub version: Version,
}

/// What an update changed.
#[derive(Clone, Default)]
pub(crate) struct Dirty {
    pub keys: HashSet<Key>,
    pub fragments: HashSet<FragmentId>,
}

#[derive(Default)]
pub(crate) struct Config {
    fragments: HashMap<FragmentId, Placed>,
    brought: Offers,
    places: HashMap<Place, BTreeMap<FragmentId, Box<Share>>>,
    /// What is put together from the shares of a place.
    assembled: HashMap<Key, Arc<Resource>>,
    /// What an Envoy from an outdated bootstrap gets in its place.
    for_outdated: HashMap<Key, Arc<Resource>>,
    /// The keys of both, for each place.
    assembled_keys: HashMap<Place, Vec<Key>>,
    endpoints: HashMap<Name, Arc<Resource>>,
}

struct Placed {
    needs: Arc<Needs>,
    places: Box<[Place]>,
}

impl Config {
    pub fn is_empty(&self) -> bool {
        self.fragments.is_empty() && self.endpoints.is_empty()
    }

    pub fn get(&self, key: &Key, revision: Revision) -> Option<&Arc<Resource>> {
        if revision == Revision::Outdated && (is_internal(&key.name) || self.for_outdated.contains_key(key)) {
            return self.for_outdated.get(key);
        }
        let apart = || self.endpoints.get(&key.name).filter(|_| key.kind == Kind::Endpoints);
        self.assembled.get(key).or_else(apart).or_else(|| self.brought.served(key))
    }

    /// Swaps each part for the equal one that is held here, if there is one.
    pub fn lend(&self, fragment: &str, parts: &mut Parts) {
        for resource in &mut parts.resources {
            if let Some(held) = self.brought.served(&resource.key).filter(|held| *held == resource) {
                *resource = held.clone();
            }
        }
        for (place, share) in &mut parts.shares {
            let held = self.places.get(place).and_then(|all| all.get(fragment));
            if let Some(held) = held.filter(|held| held.content == share.content) {
                share.content = held.content.clone();
            }
        }
    }

    pub fn endpoints(&self, cluster: &str) -> Option<&Arc<Resource>> {
        self.endpoints.get(cluster)
    }

    pub fn needs(&self, fragment: &str) -> Option<&Arc<Needs>> {
        self.fragments.get(fragment).map(|placed| &placed.needs)
    }

    pub fn everything(&self) -> Dirty {
        Dirty {
            keys: self
                .brought
                .keys()
                .chain(self.assembled.keys())
                .chain(self.endpoints.values().map(|it| &it.key))
                .cloned()
                .collect(),
            fragments: self.fragments.keys().cloned().collect(),
        }
    }

    pub fn refused(&self) -> impl Iterator<Item = &Key> {
        self.brought.refused()
    }

    /// Replaces or removes fragments, all at once.
    pub fn update(&mut self, Update { fragments, endpoints, .. }: Update) -> Dirty {
        let mut dirty = Dirty::default();
        for (name, new) in endpoints {
            let old = match &new {
                Some(new) => self.endpoints.insert(name.clone(), new.clone()),
                None => self.endpoints.remove(&name),
            };
            dirty.keys.extend((old != new).then_some(Key { kind: Kind::Endpoints, name }));
        }
        let mut places = HashSet::new();
        let mut released = Vec::new();
        for (id, parts) in fragments {
            let old = self.fragments.remove(&id);
            let new = parts.map(|parts| self.place(&id, parts, &mut dirty, &mut places));
            let kept = new.as_ref().map_or(&[][..], |new| &new.places);
            for place in old.iter().flat_map(|old| &old.places).filter(|place| !kept.contains(place)) {
                self.places.entry(place.clone()).or_default().remove(&id);
                places.insert(place.clone());
            }
            if old.as_ref().map(|old| old.needs.version) != new.as_ref().map(|new| new.needs.version) {
                dirty.fragments.insert(id.clone());
            }
            released.extend(old);
            self.fragments.extend(new.map(|new| (id, new)));
        }
        // Last, so that a resource which passes from one fragment to another is never gone in between.
        for key in released.iter().flat_map(|old| &old.needs.keys) {
            dirty.keys.extend(self.brought.release(key));
        }
        for place in places {
            self.assemble(&place, &mut dirty);
        }
        dirty
    }

    /// Stops offering a secret that an Envoy refused. Left in place, it would make Envoy refuse the whole
    /// listener at the next edit of a chain that uses it, and so freeze the port for every tenant.
    pub fn refuse(&mut self, secret: &Resource) -> Dirty {
        let mut dirty = Dirty::default();
        if !self.brought.refuse(secret) {
            return dirty;
        }
        dirty.keys.insert(secret.key.clone());
        let users: Vec<_> =
            self.fragments.values().filter(|fragment| fragment.needs.keys.contains(&secret.key)).collect();
        dirty.fragments.extend(users.iter().map(|fragment| fragment.needs.fragment.clone()));
        let places: HashSet<_> = users.iter().flat_map(|fragment| fragment.places.iter().cloned()).collect();
        for place in places {
            self.assemble(&place, &mut dirty);
        }
        dirty
    }

    fn place(
        &mut self,
        id: &FragmentId,
        parts: Parts,
        dirty: &mut Dirty,
        changed: &mut HashSet<Place>,
    ) -> Placed {
        let (mut keys, mut versions) = (Vec::new(), Vec::new());
        let places = parts.shares.iter().map(|(place, _)| place.clone()).collect();
        for resource in parts.resources {
            if resource.key.kind != Kind::Endpoints {
                versions.push(resource.version());
            }
            let (key, is_new) = self.brought.retain(resource);
            dirty.keys.extend(is_new.then(|| key.clone()));
            keys.push(key);
        }
        for (place, share) in parts.shares {
            let needed = translate::needs_of(&place, &share);
            versions.extend(
                needed.iter().map(|key| Version::of(key.name.as_bytes())).chain([share.content.version]),
            );
            // Thousands of fragments name the same few, and share one copy of each name.
            let known = |key| self.assembled.get_key_value(&key).map_or(key, |(known, _)| known.clone());
            keys.extend(needed.into_iter().map(known));
            // A new secret may bring back a chain that a refused one kept out.
            let new_secret = share.secrets.iter().any(|secret| dirty.keys.contains(secret));
            let shares = self.places.entry(place.clone()).or_default();
            if new_secret || shares.get(id) != Some(&share) {
                changed.insert(place);
                shares.insert(id.clone(), share);
            }
        }
        Placed {
            needs: Arc::new(Needs {
                fragment: id.clone(),
                keys: keys.as_slice().into(),
                retained: parts.retained.into(),
                version: Version::of_all(versions),
            }),
            places,
        }
    }

    fn assemble(&mut self, place: &Place, dirty: &mut Dirty) {
        let shares = self.places.get(place).into_iter().flat_map(BTreeMap::values).map(Box::as_ref);
        let shares: Vec<_> = shares
            .filter(|share| share.secrets.iter().all(|secret| self.brought.served(secret).is_some()))
            .collect();
        let for_revision = |revision| -> HashMap<_, _> {
            translate::assemble(place, &shares, revision).into_iter().map(|it| (it.key.clone(), it)).collect()
        };
        let differs = shares.first().is_some_and(|share| share.traffic.needs_internal_listeners());
        let (current, outdated) =
            (for_revision(Revision::Current), differs.then(|| for_revision(Revision::Outdated)));
        let before = self.assembled_keys.remove(place).unwrap_or_default();
        for key in before.iter().chain(current.keys()) {
            let news = [current.get(key), outdated.as_ref().and_then(|all| all.get(key))];
            for (all, new) in [&mut self.assembled, &mut self.for_outdated].into_iter().zip(news) {
                if all.get(key) != new {
                    match new {
                        Some(new) => all.insert(key.clone(), new.clone()),
                        None => all.remove(key),
                    };
                    dirty.keys.insert(key.clone());
                }
            }
        }
        if !current.is_empty() {
            self.assembled_keys.insert(place.clone(), current.into_keys().collect());
        }
        if self.places.get(place).is_some_and(BTreeMap::is_empty) {
            self.places.remove(place);
        }
    }
}
