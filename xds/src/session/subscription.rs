//! What one Envoy should hold of one resource type, against what it does hold.

use std::{
    collections::{BTreeSet, HashMap},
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
    slots: HashMap<Name, Slot>,
    pub rejected: HashMap<Name, Cause>,
    /// Where `wanted` and `sent` may differ.
    stale: BTreeSet<Name>,
    /// What Envoy should be told does not exist.
    gone: BTreeSet<Name>,
}

#[derive(Default)]
struct Slot {
    wanted: Option<Arc<Resource>>,
    /// The version last sent, or reported by Envoy when it connected.
    sent: Option<Version>,
    is_asked: bool,
    /// Whether it is due even if Envoy holds this very version.
    is_forced: bool,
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
            slots: HashMap::new(),
            rejected: HashMap::new(),
            stale: BTreeSet::new(),
            gone: BTreeSet::new(),
        }
    }

    pub fn want(&mut self, name: Name, resource: Option<Arc<Resource>>) {
        if resource.is_some() {
            self.gone.remove(&name);
            let slot = self.slots.entry(name.clone()).or_default();
            // Envoy drops its scopes with the last listener that uses them, and does not say so.
            slot.is_forced |= self.kind == Kind::Scope && slot.wanted.is_none();
            slot.wanted = resource;
            self.stale.insert(name);
        } else {
            self.clear(&name, |slot| (slot.wanted, slot.is_forced) = (None, false));
            self.rejected.remove(&name);
            // The other types end with the listener or cluster that asked for them.
            if self.kind.is_wildcard() && self.is_held(&name) {
                self.gone.insert(name);
            }
        }
    }

    pub fn follow(&mut self, request: DeltaDiscoveryRequest) {
        self.is_open = true;
        if !self.kind.is_wildcard() {
            for name in &request.resource_names_unsubscribe {
                self.clear(name, |slot| (slot.is_asked, slot.sent) = (false, None));
                self.rejected.remove(name.as_str());
            }
            for name in &request.resource_names_subscribe {
                let is_held = request.initial_resource_versions.contains_key(name);
                let name = self.shared(name);
                let slot = self.slots.entry(name.clone()).or_default();
                slot.is_asked = true;
                slot.is_forced |= !is_held && slot.wanted.is_some();
                if !is_held && slot.wanted.is_none() {
                    self.gone.insert(name.clone());
                }
                self.stale.insert(name);
            }
        }
        for (name, version) in request.initial_resource_versions {
            let name = self.shared(&name);
            let slot = self.slots.entry(name.clone()).or_default();
            slot.sent = Some(Version::parse(&version));
            if self.kind.is_wildcard() && slot.wanted.is_none() {
                self.gone.insert(name);
            }
        }
    }

    /// Makes the resource due even though it has not changed.
    pub fn resend(&mut self, name: &Name) {
        if let Some(slot) = self.slots.get_mut(name).filter(|slot| slot.wanted.is_some()) {
            slot.is_forced = true;
            self.stale.insert(name.clone());
        }
    }

    /// The resources that Envoy wants and lacks, now counted as sent.
    pub fn take_due(&mut self) -> Vec<Arc<Resource>> {
        if !self.is_open {
            return Vec::new();
        }
        let due = mem::take(&mut self.stale).into_iter().filter_map(|name| {
            let slot = self.slots.get_mut(&name).filter(|slot| self.kind.is_wildcard() || slot.is_asked)?;
            let new = slot.wanted.as_ref()?;
            let held = slot.sent.replace(new.version());
            (mem::take(&mut slot.is_forced) || held != slot.sent).then(|| new.clone())
        });
        due.collect()
    }

    pub fn take_gone(&mut self, is_due: impl Fn(&str) -> bool) -> Vec<Name> {
        let gone: Vec<_> = self.gone.extract_if(.., |name| is_due(name)).collect();
        for name in &gone {
            self.clear(name, |slot| slot.sent = None);
        }
        gone
    }

    pub fn may_have_due(&self) -> bool {
        !self.stale.is_empty()
    }

    pub fn wanted(&self) -> impl Iterator<Item = &Name> {
        self.slots.iter().filter(|(_, slot)| slot.wanted.is_some()).map(|(name, _)| name)
    }

    pub fn holds_any(&self) -> bool {
        self.slots.values().any(|slot| slot.sent.is_some())
    }

    pub fn is_asked(&self, name: &Name) -> bool {
        self.slots.get(name).is_some_and(|slot| slot.is_asked)
    }

    /// Whether Envoy has some version of it.
    pub fn is_held(&self, name: &Name) -> bool {
        self.slots.get(name).is_some_and(|slot| slot.sent.is_some())
    }

    pub fn standing(&self, name: &Name) -> Standing {
        let offer = self.slots.get(name).and_then(|slot| Some((slot.wanted.as_ref()?.version(), slot.sent)));
        match (self.rejected.get(name), offer) {
            (Some(&cause), _) => Standing::Rejected(cause),
            (None, None) => Standing::NotOnOffer,
            (None, Some((wanted, sent))) if sent == Some(wanted) => Standing::Held,
            (None, Some(_)) => Standing::NotAskedFor,
        }
    }

    /// Takes something out of a slot, which goes when nothing is left in it.
    fn clear(&mut self, name: &str, take: impl FnOnce(&mut Slot)) {
        let Some(slot) = self.slots.get_mut(name) else { return };
        take(slot);
        if slot.wanted.is_none() && slot.sent.is_none() && !slot.is_asked {
            self.slots.remove(name);
        }
    }

    /// The name as the fleet already holds it, to save a copy for each Envoy.
    fn shared(&self, name: &str) -> Name {
        self.slots.get_key_value(name).map_or_else(|| name.into(), |(name, _)| name.clone())
    }
}
