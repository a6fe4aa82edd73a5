//! The conversation with one Envoy, as a state machine with no I/O.
//!
//! A set of changes goes out in four steps, each waiting for Envoy's answer to the one before:
//!
//! 1. clusters, endpoints and secrets;
//! 2. listeners, which would otherwise name a cluster that is not warm, and the secrets that they ask for;
//! 3. scopes and route tables, without which a new Envoy does not turn ready;
//! 4. the removal of clusters, scopes and internal listeners, which by then nothing names.

mod scopes;
mod subscription;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    sync::Arc,
};

use envoy_types::pb::envoy::service::discovery::v3::DeltaDiscoveryRequest;
use subscription::{Standing, Subscription};

use crate::{
    Cause,
    config::Needs,
    model::FragmentId,
    resource::{Key, Kind, Name, Resource},
    response::Response,
    translate::is_internal,
};

/// How much of Envoy's complaint is logged. It can quote a whole resource.
const LOGGED_CHARS: usize = 300;

/// What changed in the fleet; `None` is a removal.
#[derive(Default)]
pub(crate) struct Changes {
    pub resources: Vec<(Key, Option<Arc<Resource>>)>,
    pub fragments: Vec<(FragmentId, Option<Arc<Needs>>)>,
}

/// What Envoy made of the changes.
#[derive(Default)]
pub(crate) struct Answers {
    /// Fragments, each with the cause if it was rejected.
    pub verdicts: Vec<(Arc<Needs>, Option<Cause>)>,
    /// All that it now rejects, if that has changed.
    pub rejected: Option<BTreeMap<Key, Cause>>,
    pub refused_secrets: Vec<Arc<Resource>>,
}

pub(crate) struct Session {
    subscriptions: [Subscription; Kind::ALL.len()],
    in_flight: HashMap<String, Vec<Arc<Resource>>>,
    last_nonce: u64,
    outbox: Vec<Response>,
    /// Fragments that Envoy has not acknowledged whole, with the cause last reported for each.
    unsettled: HashMap<FragmentId, (Arc<Needs>, Option<Cause>)>,
    reported: BTreeMap<Key, Cause>,
    /// The scopes that were sent ahead of the listeners.
    early_scopes: Vec<Name>,
    answers: Answers,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            subscriptions: Kind::ALL.map(Subscription::new),
            in_flight: HashMap::new(),
            last_nonce: 0,
            outbox: Vec::new(),
            unsettled: HashMap::new(),
            reported: BTreeMap::new(),
            early_scopes: Vec::new(),
            answers: Answers::default(),
        }
    }
}

impl Session {
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Takes on changes, and says whether there were any.
    pub fn adopt(&mut self, Changes { resources, fragments }: Changes) -> bool {
        let any = !resources.is_empty() || !fragments.is_empty();
        for (key, resource) in resources {
            self.of(key.kind).want(key.name, resource);
        }
        for (fragment, needs) in fragments {
            match needs {
                Some(needs) => self.unsettled.insert(fragment, (needs, None)),
                None => self.unsettled.remove(&fragment),
            };
        }
        any
    }

    pub fn receive(&mut self, mut request: DeltaDiscoveryRequest) {
        let Some(kind) = Kind::from_type_url(&request.type_url) else { return };
        if let Some(resources) = self.in_flight.remove(&request.response_nonce) {
            let subscription = self.of(kind);
            subscription.in_flight = subscription.in_flight.saturating_sub(1);
            if let Some(error) = request.error_detail.take() {
                self.pin_rejection(kind, resources, &error.message);
            } else {
                for resource in resources {
                    subscription.rejected.remove(&resource.key.name);
                }
                if kind == Kind::Secret {
                    // A listener may have been rejected for the secret that this one replaces.
                    self.retry_listeners(Cause::Invalid);
                }
            }
        }
        // Envoy asks for clusters first, unless one is still warming from an earlier session. That one would
        // wait for ever for endpoints which Envoy reports as held.
        if kind == Kind::Endpoints && !self.of(Kind::Cluster).is_open {
            request.initial_resource_versions.clear();
        }
        self.of(kind).follow(request);
    }

    /// Whether Envoy failed to bind a port. It tries again only when it is sent the listener again.
    pub fn has_unbound(&self) -> bool {
        self.rejected_listeners(Cause::CannotBind).next().is_some()
    }

    pub fn retry_listeners(&mut self, cause: Cause) {
        for name in self.rejected_listeners(cause).cloned().collect::<Vec<_>>() {
            self.of(Kind::Listener).resend(&name);
        }
    }

    /// Whatever may be sent now.
    pub fn responses(&mut self) -> Vec<Response> {
        for kind in [Kind::Cluster, Kind::Endpoints, Kind::Secret] {
            self.send_due(kind);
        }
        let warming = self.of(Kind::Cluster).in_flight + self.of(Kind::Endpoints).in_flight;
        if self.of(Kind::Cluster).is_open && warming == 0 && self.lead_with_scopes() {
            if self.is_new_to_scopes() {
                self.send_one_listener();
            } else {
                self.send_due(Kind::Listener);
            }
            if self.of(Kind::Listener).in_flight + self.of(Kind::Secret).in_flight == 0 {
                self.send_due(Kind::Scope);
                self.send_due(Kind::Routes);
            }
        }
        if self.is_idle() && self.settle() {
            // Once sharding is turned off, the connections that drain still need their scopes.
            let scopes = self.of(Kind::Scope).wanted().next().map(|_| Kind::Scope);
            for kind in [Kind::Listener, Kind::Cluster].into_iter().chain(scopes) {
                let gone = self.of(kind).take_gone(|_| true);
                if !gone.is_empty() {
                    self.send(kind, Vec::new(), &gone);
                }
            }
        }
        mem::take(&mut self.outbox)
    }

    pub fn take_answers(&mut self) -> Option<Answers> {
        let Answers { verdicts, rejected, refused_secrets } = &self.answers;
        let any = !verdicts.is_empty() || rejected.is_some() || !refused_secrets.is_empty();
        any.then(|| mem::take(&mut self.answers))
    }

    fn of(&mut self, kind: Kind) -> &mut Subscription {
        &mut self.subscriptions[kind as usize]
    }

    fn rejected_listeners(&self, cause: Cause) -> impl Iterator<Item = &Name> {
        let rejected = &self.subscriptions[Kind::Listener as usize].rejected;
        rejected.iter().filter(move |(_, why)| **why == cause).map(|(name, _)| name)
    }

    fn send_due(&mut self, kind: Kind) {
        let subscription = self.of(kind);
        let awaits_first = kind.is_wildcard() && subscription.is_open && !subscription.is_answered;
        let mut due = subscription.take_due();
        let gone =
            subscription.take_gone(|name| !matches!(kind, Kind::Cluster | Kind::Scope) && !is_internal(name));
        if kind == Kind::Secret {
            // Envoy stops at the first bad secret of a response, and loses the good ones after it.
            for secret in mem::take(&mut due) {
                self.send(kind, vec![secret], &[]);
            }
        }
        if awaits_first || !due.is_empty() || !gone.is_empty() {
            self.send(kind, due, &gone);
        }
    }

    fn send(&mut self, kind: Kind, resources: Vec<Arc<Resource>>, gone: &[Name]) {
        if kind == Kind::Cluster {
            // A changed cluster warms until it gets its endpoints again, and Envoy does not ask for them.
            for cluster in &resources {
                self.of(Kind::Endpoints).resend(&cluster.key.name);
            }
        }
        self.last_nonce += 1;
        let nonce = self.last_nonce.to_string();
        self.outbox.push(Response {
            kind,
            nonce: nonce.clone(),
            resources: resources.clone(),
            gone: gone.to_vec(),
        });
        self.in_flight.insert(nonce, resources);
        self.of(kind).in_flight += 1;
        self.of(kind).is_answered = true;
    }

    /// A NACK covers a whole response, so its halves are sent again until it covers one resource. That also
    /// delivers the good ones, which Envoy may have dropped with the bad.
    fn pin_rejection(&mut self, kind: Kind, mut resources: Vec<Arc<Resource>>, complaint: &str) {
        if resources.len() > 1 {
            let half = resources.split_off(resources.len() / 2);
            self.send(kind, resources, &[]);
            self.send(kind, half, &[]);
        } else if let Some(resource) = resources.pop() {
            let unbound = ["cannot bind", "duplicate address"].iter().any(|text| complaint.contains(text));
            let (cause, complaint) = match kind {
                Kind::Secret => (Cause::BadCertificate, "see Envoy's log"),
                Kind::Listener if unbound => (Cause::CannotBind, complaint),
                _ => (Cause::Invalid, complaint),
            };
            if self.of(kind).rejected.insert(resource.key.name.clone(), cause).is_none() {
                let complaint: String = complaint.chars().take(LOGGED_CHARS).collect();
                tracing::warn!(resource = %resource.key, complaint, "Envoy rejected a resource");
            }
            self.answers.refused_secrets.extend((kind == Kind::Secret).then_some(resource));
        }
    }

    /// Gives a verdict on each fragment that Envoy has fully answered. Returns whether Envoy is known to hold
    /// the present listeners and routes, and so to have no use for older clusters.
    fn settle(&mut self) -> bool {
        let mut is_current = self.of(Kind::Listener).is_answered;
        self.unsettled.retain(|_, (needs, reported)| {
            let (mut cause, mut waiting) = (None, false);
            for key in &needs.keys {
                let of = |kind: Kind| self.subscriptions[kind as usize].standing(&key.name);
                // A cluster serves once its endpoints have come too.
                let standing = match of(key.kind) {
                    Standing::Held if key.kind == Kind::Cluster => of(Kind::Endpoints),
                    other => other,
                };
                match standing {
                    // Only a refused secret, and what cannot be sent without it, is needed but not on offer.
                    Standing::NotOnOffer if key.kind != Kind::Cluster && !is_internal(&key.name) => {
                        cause = Some(Cause::BadCertificate);
                    }
                    Standing::Held | Standing::NotOnOffer => {}
                    Standing::NotAskedFor => waiting = true,
                    Standing::Rejected(rejected) => cause = Some(rejected),
                }
            }
            let secrets = &self.subscriptions[Kind::Secret as usize];
            if !needs.retained.iter().all(|key| secrets.is_held(&key.name)) {
                cause = Some(Cause::BadCertificate);
            }
            if cause.is_none() && waiting {
                is_current = false;
                return true;
            }
            if cause.is_none() || cause != *reported {
                self.answers.verdicts.push((needs.clone(), cause));
            }
            *reported = cause;
            cause.is_some()
        });
        self.unsettled.shrink_to(64);
        self.in_flight.shrink_to(64);

        let rejected = Kind::ALL.into_iter().zip(&self.subscriptions).flat_map(|(kind, subscription)| {
            subscription.rejected.iter().map(move |(name, &cause)| (Key { kind, name: name.clone() }, cause))
        });
        let rejected: BTreeMap<_, _> = rejected.collect();
        if rejected != self.reported {
            self.reported.clone_from(&rejected);
            self.answers.rejected = Some(rejected);
        }
        // After a rejected update Envoy serves the older table, with the older clusters.
        is_current && self.of(Kind::Routes).rejected.is_empty()
    }
}
