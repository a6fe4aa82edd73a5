//! The resources of one fleet, kept up to date one site at a time.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map},
    sync::Arc,
};

use crate::{
    SiteId,
    resource::{Key, Kind, Resource, Version},
    translate::{self, Parts, Role, Share, Socket},
};

/// What an Envoy must hold to serve a site as it now is.
#[derive(Debug)]
pub(crate) struct Needs {
    pub site: SiteId,
    pub keys: Vec<Key>,
    /// Secrets that are not on offer, and that it must have kept.
    pub retained: Box<[Key]>,
    /// Covers the site's own content but for its endpoints, which change too often to report on.
    pub version: Version,
}

/// What an update changed.
#[derive(Clone, Default)]
pub(crate) struct Dirty {
    pub keys: HashSet<Key>,
    pub sites: HashSet<SiteId>,
}

#[derive(Default)]
pub(crate) struct Config {
    sites: HashMap<SiteId, Placed>,
    /// What sites bring along: clusters, endpoints, secrets and their own route tables.
    brought: HashMap<Key, Entry>,
    sockets: HashMap<Socket, BTreeMap<SiteId, Share>>,
    /// What is put together from the shares of a socket.
    assembled: HashMap<Key, Arc<Resource>>,
}

struct Placed {
    needs: Arc<Needs>,
    sockets: Box<[Socket]>,
}

struct Entry {
    offered: Arc<Resource>,
    users: usize,
    /// Whether an Envoy refused `offered`. Only secrets are treated so.
    refused: bool,
    /// The secret that `offered` replaced.
    fallback: Option<Arc<Resource>>,
}

impl Entry {
    fn served(&self) -> Option<&Arc<Resource>> {
        if self.refused { self.fallback.as_ref() } else { Some(&self.offered) }
    }
}

impl Config {
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Resource>> {
        self.assembled.get(key).or_else(|| self.brought.get(key)?.served())
    }

    pub fn needs(&self, site: &str) -> Option<&Arc<Needs>> {
        self.sites.get(site).map(|placed| &placed.needs)
    }

    pub fn everything(&self) -> Dirty {
        Dirty {
            keys: self.brought.keys().chain(self.assembled.keys()).cloned().collect(),
            sites: self.sites.keys().cloned().collect(),
        }
    }

    pub fn is_refused(&self, key: &Key) -> bool {
        self.brought.get(key).is_some_and(|entry| entry.refused)
    }

    pub fn refused(&self) -> impl Iterator<Item = &Key> {
        self.brought.iter().filter(|(_, entry)| entry.refused).map(|(key, _)| key)
    }

    /// Replaces or removes sites, all at once.
    pub fn update(&mut self, sites: impl IntoIterator<Item = (SiteId, Option<Parts>)>) -> Dirty {
        let mut dirty = Dirty::default();
        let mut sockets = HashSet::new();
        let mut released = Vec::new();
        for (id, parts) in sites {
            let old = self.sites.remove(&id);
            let new = parts.map(|parts| self.place(&id, parts, &mut dirty, &mut sockets));
            let kept = new.as_ref().map_or(&[][..], |new| &new.sockets);
            for socket in old.iter().flat_map(|old| &old.sockets).filter(|socket| !kept.contains(socket)) {
                self.sockets.entry(*socket).or_default().remove(&id);
                sockets.insert(*socket);
            }
            if old.as_ref().map(|old| old.needs.version) != new.as_ref().map(|new| new.needs.version) {
                dirty.sites.insert(id.clone());
            }
            released.extend(old);
            self.sites.extend(new.map(|new| (id, new)));
        }
        // Last, so that a resource which passes from one site to another is never gone in between.
        for key in released.iter().flat_map(|old| &old.needs.keys) {
            self.release(key, &mut dirty);
        }
        for socket in sockets {
            self.assemble(socket, &mut dirty);
        }
        dirty
    }

    /// Stops offering a secret that an Envoy refused. Left in place, it would make Envoy refuse the whole
    /// listener at the next edit of a chain that uses it, and so freeze the port for every tenant.
    pub fn refuse(&mut self, secret: &Resource) -> Dirty {
        let mut dirty = Dirty::default();
        let Some(entry) = self.brought.get_mut(&secret.key) else { return dirty };
        if *entry.offered == *secret {
            entry.refused = true;
        }
        entry.fallback.take_if(|fallback| **fallback == *secret);
        dirty.keys.insert(secret.key.clone());
        let users: Vec<_> =
            self.sites.values().filter(|site| site.needs.keys.contains(&secret.key)).collect();
        dirty.sites.extend(users.iter().map(|site| site.needs.site.clone()));
        let sockets: HashSet<_> = users.iter().flat_map(|site| site.sockets.iter().copied()).collect();
        for socket in sockets {
            self.assemble(socket, &mut dirty);
        }
        dirty
    }

    fn place(
        &mut self,
        id: &SiteId,
        parts: Parts,
        dirty: &mut Dirty,
        changed: &mut HashSet<Socket>,
    ) -> Placed {
        let (mut keys, mut versions, mut sockets) = (Vec::new(), Vec::new(), Vec::new());
        for resource in parts.resources {
            if resource.key.kind != Kind::Endpoints {
                versions.push(resource.version());
            }
            keys.push(self.retain(resource, dirty));
        }
        for (socket, share) in parts.shares {
            versions.extend([Version::of(socket.name().as_bytes()), share.content.version]);
            keys.push(socket.key(Kind::Listener));
            if matches!(share.role, Role::VirtualHost | Role::RedirectPort) {
                keys.push(socket.key(Kind::Routes));
            }
            sockets.push(socket);
            // A new secret may bring back a chain that a refused one kept out.
            let new_secret = share.secrets.iter().any(|secret| dirty.keys.contains(secret));
            let version = (share.content.version, share.external_port);
            let old = self.sockets.entry(socket).or_default().insert(id.clone(), share);
            if new_secret || old.is_none_or(|old| (old.content.version, old.external_port) != version) {
                changed.insert(socket);
            }
        }
        keys.shrink_to_fit();
        Placed {
            needs: Arc::new(Needs {
                site: id.clone(),
                keys,
                retained: parts.retained.into(),
                version: Version::of_all(versions),
            }),
            sockets: sockets.into(),
        }
    }

    /// Returns the stored key, so that users share one copy of the name.
    fn retain(&mut self, resource: Arc<Resource>, dirty: &mut Dirty) -> Key {
        let entry = self.brought.entry(resource.key.clone()).or_insert_with(|| {
            dirty.keys.insert(resource.key.clone());
            Entry { offered: resource.clone(), users: 0, refused: false, fallback: None }
        });
        entry.users += 1;
        if entry.offered != resource {
            dirty.keys.insert(resource.key.clone());
            if resource.key.kind == Kind::Secret {
                entry.fallback = entry.served().cloned();
            }
            (entry.offered, entry.refused) = (resource, false);
        }
        entry.offered.key.clone()
    }

    fn release(&mut self, key: &Key, dirty: &mut Dirty) {
        if let hash_map::Entry::Occupied(mut entry) = self.brought.entry(key.clone()) {
            entry.get_mut().users -= 1;
            if entry.get().users == 0 {
                dirty.keys.insert(entry.remove_entry().0);
            }
        }
    }

    fn assemble(&mut self, socket: Socket, dirty: &mut Dirty) {
        let shares = self.sockets.get(&socket).into_iter().flat_map(BTreeMap::values);
        let shares: Vec<_> =
            shares.filter(|share| share.secrets.iter().all(|secret| self.get(secret).is_some())).collect();
        let resources = translate::assemble(socket, &shares);
        for key in [socket.key(Kind::Listener), socket.key(Kind::Routes)] {
            let new = resources.iter().find(|resource| resource.key == key);
            if self.assembled.get(&key) != new {
                match new {
                    Some(new) => self.assembled.insert(key.clone(), new.clone()),
                    None => self.assembled.remove(&key),
                };
                dirty.keys.insert(key);
            }
        }
        if self.sockets.get(&socket).is_some_and(BTreeMap::is_empty) {
            self.sockets.remove(&socket);
        }
    }
}
