//! A ListenerSet or a LoadBalancer Service, in the one form in which both are planned.

use std::fmt;

use kube::api::ObjectMeta;
use marline_api::listeners::{Hostname, Listener, ListenerSet, Protocol, Reason};
use marline_kit::Key;
use marline_xds::{SiteId, Validity};

use super::{Fault, Source, front::Seat};
use crate::observed::{Observed, fleet_of};

/// An object that claims ports and hostnames.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tenant {
    /// A ListenerSet.
    Set(Key),
    /// A LoadBalancer Service of a fleet's class.
    Service(Key),
}

impl Tenant {
    /// The object's key.
    pub fn key(&self) -> &Key {
        let (Self::Set(key) | Self::Service(key)) = self;
        key
    }

    pub(crate) fn namespace(&self) -> &str {
        self.key().namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn site(&self, listener: &str) -> SiteId {
        match self {
            Self::Set(key) => format!("{key}/{listener}").into(),
            Self::Service(key) => format!("{key}/service/{listener}").into(),
        }
    }

    pub(crate) fn of_site(site: &str) -> Option<Self> {
        match site.split('/').collect::<Vec<_>>()[..] {
            [namespace, name, _] => Some(Self::Set(Key::namespaced(namespace, name))),
            [namespace, name, _, _] => Some(Self::Service(Key::namespaced(namespace, name))),
            _ => None,
        }
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(key) => write!(f, "ListenerSet {key}"),
            Self::Service(key) => write!(f, "Service {key}"),
        }
    }
}

/// What a listener has, and keeps against any rival for as long as it asks for it and is granted it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Hold {
    pub hostname: Option<Hostname>,
    pub port: Option<(u16, Protocol)>,
}

/// The first stage's decision on a listener.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Ruling {
    pub seat: Result<Seat, Fault>,
    pub hold: Hold,
    /// Whether it also answers on the insecure port.
    pub redirects: bool,
    /// The names under its wildcard that other listeners on its port have.
    pub except: Vec<Hostname>,
}

impl Ruling {
    pub fn refused(fault: Fault, hold: Hold) -> Self {
        Self { seat: Err(fault), hold, redirects: false, except: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    pub listener: Listener,
    /// The seat that it would have if it had no rival.
    pub wanted: Result<Seat, Fault>,
    /// Whether a grant covers its hostname, whatever else is wrong.
    pub may_hold_hostname: bool,
    /// Its seat on a port of its own, if a grant covers that port, whatever else is wrong.
    pub may_hold_seat: Option<Seat>,
    pub ruling: Ruling,
    pub findings: Findings,
}

/// What the second stage found.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Findings {
    /// The worst that is wrong with its backends and certificates.
    pub bad_reference: Option<Fault>,
    /// Whether Envoy is sent all of it. Without its certificate, it is not.
    pub is_whole: bool,
    /// Whether it is served only by Envoys that kept a certificate from an earlier leader.
    pub is_retained: bool,
    /// The first for each reason.
    pub warnings: Vec<Fault>,
    pub validities: Vec<(Source, Validity)>,
}

impl Entry {
    fn new(listener: Listener) -> Self {
        let undecided = Fault::new(Reason::Pending, "");
        Self {
            listener,
            wanted: Err(undecided.clone()),
            may_hold_hostname: false,
            may_hold_seat: None,
            ruling: Ruling::refused(undecided, Hold::default()),
            findings: Findings::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TenantPlan {
    pub uid: Option<String>,
    /// See [`revision`].
    pub revision: Option<i64>,
    pub birth: i64,
    /// `None` for a Service whose class no fleet has.
    pub fleet: Option<Key>,
    pub entries: Vec<Entry>,
    /// What it held before, by listener name, until it has been ruled on.
    pub held: Option<Vec<(String, Hold)>>,
    pub terms: Terms,
    /// The flows that each of its UDP listeners may have open.
    pub flow_share: u32,
}

/// Whether a tenant may be served in part.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Terms {
    EachAlone,
    /// A Service that is not served yet.
    AllOrNothing,
    /// A Service that something other than a rival keeps shut.
    Closed(Fault),
}

impl TenantPlan {
    /// Reads the object, with the holds that its status records. `None` if it is gone or not for marline.
    pub fn observe(observed: &Observed, tenant: &Tenant) -> Option<Self> {
        match tenant {
            Tenant::Set(key) => observed.sets.get(key).as_deref().map(Self::of_set),
            Tenant::Service(key) => Self::of_service(observed, observed.services.get(key)?.as_ref()),
        }
    }

    pub fn holds(&self) -> Vec<(String, Hold)> {
        let ruled =
            self.entries.iter().map(|entry| (entry.listener.name.to_string(), entry.ruling.hold.clone()));
        self.held.clone().unwrap_or_else(|| ruled.collect())
    }

    /// Whether this was planned from the object as it now is.
    pub fn is_of(&self, meta: &ObjectMeta) -> bool {
        self.uid == meta.uid && self.revision == revision(meta)
    }

    pub(super) fn new(
        meta: &ObjectMeta,
        fleet: Option<Key>,
        listeners: impl Iterator<Item = Listener>,
    ) -> Self {
        Self {
            uid: meta.uid.clone(),
            revision: revision(meta),
            birth: birth(meta),
            fleet,
            entries: listeners.map(Entry::new).collect(),
            held: None,
            terms: Terms::EachAlone,
            flow_share: 0,
        }
    }

    fn of_set(set: &ListenerSet) -> Self {
        let fleet = fleet_of(set);
        let status = set.status.iter().filter(|status| status.fleet == Some(fleet.to_string()));
        let held = status.flat_map(|status| &status.listeners).map(|listener| {
            let hold =
                Hold { hostname: listener.hostname.clone(), port: listener.port.zip(listener.protocol) };
            (listener.name.clone(), hold)
        });
        Self {
            held: Some(held.collect()),
            ..Self::new(&set.metadata, Some(fleet), set.spec.listeners.iter().cloned())
        }
    }
}

/// The generation or, for a Service, which is stored without one, the resourceVersion.
fn revision(meta: &ObjectMeta) -> Option<i64> {
    meta.generation.or_else(|| meta.resource_version.as_ref()?.parse().ok())
}

/// An object that has not been created yet is the youngest.
pub(crate) fn birth(meta: &ObjectMeta) -> i64 {
    meta.creation_timestamp.as_ref().map_or(i64::MAX, |time| time.0.as_second())
}
