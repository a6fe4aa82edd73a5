//! What one Envoy should hold of one resource type, against what it does hold.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use envoy_types::pb::envoy::service::discovery::v3::DeltaDiscoveryRequest;

use crate::{
    Cause,
    resource::{Kind, Name, Resource, Version},
};

pub struct Subscription {
    kind: Kind,
    /// Whether Envoy has asked for this type at all.
    pub is_open: bool,
    /// Whether it has had a response. It waits for one, even an empty one, before it starts.
    pub is_answered: bool,
    /// Responses that it has not answered.
    pub in_flight: usize,
    wanted: HashMap<Name, Arc<Resource>>,
    asked: HashSet<Name>,
    /// The version last sent, or reported by Envoy when it connected.
    sent: HashMap<Name, Version>,
    pub rejected: HashMap<Name, Cause>,
    /// Where `wanted` and `sent` may differ.
    stale: BTreeSet<Name>,
    /// What is due even if Envoy holds this very version.
    forced: HashSet<Name>,
    /// What Envoy should be told does not exist.
    gone: BTreeSet<Name>,
}

/// Where a resource stands once Envoy has answered everything.
pub enum Standing {
    Held,
    NotAskedFor,
    NotOnOffer,
    Rejected(Cause),
}

impl Subscription {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            is_open: false,
            is_answered: false,
            in_flight: 0,
            wanted: HashMap::new(),
            asked: HashSet::new(),
            sent: HashMap::new(),
            rejected: HashMap::new(),
            stale: BTreeSet::new(),
            forced: HashSet::new(),
            gone: BTreeSet::new(),
        }
    }

    pub fn want(&mut self, name: Name, resource: Option<Arc<Resource>>) {
        if let Some(resource) = resource {
            self.gone.remove(&name);
            self.wanted.insert(name.clone(), resource);
            self.stale.insert(name);
        } else {
            self.wanted.remove(&name);
            self.rejected.remove(&name);
            self.forced.remove(&name);
            // The other types end with the listener or cluster that asked for them.
            if self.kind.is_wildcard() && self.sent.contains_key(&name) {
                self.gone.insert(name);
            }
        }
    }

    pub fn follow(&mut self, request: DeltaDiscoveryRequest) {
        self.is_open = true;
        if !self.kind.is_wildcard() {
            for name in &request.resource_names_unsubscribe {
                self.asked.remove(name.as_str());
                self.sent.remove(name.as_str());
                self.rejected.remove(name.as_str());
            }
            for name in &request.resource_names_subscribe {
                let is_held = request.initial_resource_versions.contains_key(name);
                let name = self.shared(name);
                if !is_held && !self.wanted.contains_key(&name) {
                    self.gone.insert(name.clone());
                }
                self.forced.extend((!is_held && self.wanted.contains_key(&name)).then(|| name.clone()));
                self.stale.insert(name.clone());
                self.asked.insert(name);
            }
        }
        for (name, version) in request.initial_resource_versions {
            let name = self.shared(&name);
            if self.kind.is_wildcard() && !self.wanted.contains_key(&name) {
                self.gone.insert(name.clone());
            }
            self.sent.insert(name, Version::parse(&version));
        }
    }

    /// Makes the resource due even though it has not changed.
    pub fn resend(&mut self, name: &Name) {
        if self.wanted.contains_key(name) {
            self.forced.insert(name.clone());
            self.stale.insert(name.clone());
        }
    }

    /// The resources that Envoy wants and lacks, now counted as sent.
    pub fn take_due(&mut self) -> Vec<Arc<Resource>> {
        if !self.is_open {
            return Vec::new();
        }
        let stale = mem::take(&mut self.stale).into_iter();
        stale
            .filter(|name| self.kind.is_wildcard() || self.asked.contains(name))
            .filter_map(|name| self.wanted.get(&name))
            .filter(|new| {
                let held = self.sent.insert(new.key.name.clone(), new.version());
                self.forced.remove(&new.key.name) || held != Some(new.version())
            })
            .cloned()
            .collect()
    }

    pub fn take_gone(&mut self, is_due: impl Fn(&str) -> bool) -> Vec<Name> {
        let gone: Vec<_> = self.gone.extract_if(.., |name| is_due(name)).collect();
        for name in &gone {
            self.sent.remove(name);
        }
        gone
    }

    /// Whether Envoy has some version of it.
    pub fn is_held(&self, name: &Name) -> bool {
        self.sent.contains_key(name)
    }

    pub fn standing(&self, name: &Name) -> Standing {
        match (self.rejected.get(name), self.wanted.get(name)) {
            (Some(&cause), _) => Standing::Rejected(cause),
            (None, None) => Standing::NotOnOffer,
            (None, Some(wanted)) if self.sent.get(name) == Some(&wanted.version()) => Standing::Held,
            (None, Some(_)) => Standing::NotAskedFor,
        }
    }

    /// The name as the fleet already holds it, to save a copy for each Envoy.
    fn shared(&self, name: &str) -> Name {
        self.wanted.get_key_value(name).map_or_else(|| name.into(), |(name, _)| name.clone())
    }
}
