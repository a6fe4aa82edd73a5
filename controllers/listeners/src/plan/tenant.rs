//! A ListenerSet or a LoadBalancer Service, in the one form in which both are planned.

use std::fmt;

use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::ResourceExt;
use marline_api::listeners::{Backend, Hostname, Listener, ListenerSet, Protocol, Reason, Transport};
use marline_kit::Key;
use marline_xds::SiteId;

use super::{
    Fault,
    exposure::ingress,
    front::{Port, Seat, fleet_of_class},
    record::Record,
};
use crate::observed::{Observed, class_of, namespace};

/// A Service with such a class is meant for marline, even if no fleet has the class.
pub(crate) const OUR_CLASSES: &str = "marline.dev/";
/// The older spelling of `loadBalancerSourceRanges`.
pub(crate) const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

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
    /// The second stage's finding: what is wrong with its backends and certificates.
    pub bad_reference: Option<Fault>,
    /// Whether Envoy is sent all of it. Without its certificate, it is not.
    pub is_whole: bool,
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
            bad_reference: None,
            is_whole: false,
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

    fn new(meta: &ObjectMeta, fleet: Option<Key>, listeners: impl Iterator<Item = Listener>) -> Self {
        Self {
            uid: meta.uid.clone(),
            revision: revision(meta),
            birth: birth(meta),
            fleet,
            entries: listeners.map(Entry::new).collect(),
            held: None,
            terms: Terms::EachAlone,
        }
    }

    fn of_set(set: &ListenerSet) -> Self {
        let reference = &set.spec.fleet;
        let fleet =
            Key::namespaced(reference.namespace.as_deref().unwrap_or(namespace(set)), &reference.name);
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

    fn of_service(observed: &Observed, service: &Service) -> Option<Self> {
        let class = class_of(service)?;
        let fleet = fleet_of_class(observed, class);
        let record = Record::of(service);
        // A fleet may name any class, but never takes a Service that another provider has given an address.
        let is_anothers = record.is_none() && !ingress(service).is_empty();
        if !class.starts_with(OUR_CLASSES) && (fleet.is_none() || is_anothers) {
            return None;
        }
        let record = record.filter(|record| fleet.as_ref().is_none_or(|fleet| *fleet == record.fleet));
        let listeners = service_ports(service).iter().filter_map(|port| listener(service, Port::of(port)?));
        let mut plan = Self::new(&service.metadata, fleet, listeners);
        let held: Vec<_> = (record.into_iter().flat_map(|record| record.ports))
            .filter(|&port| service_ports(service).iter().any(|entry| Port::of(entry) == Some(port)))
            .map(|port| {
                (port.added_name(), Hold { hostname: None, port: Some((port.number, protocol(port))) })
            })
            .collect();
        let has_sctp = plan.entries.len() < service_ports(service).len();
        plan.terms = match unsupported_setting(service) {
            Some(fault) => Terms::Closed(fault),
            None if !held.is_empty() => Terms::EachAlone,
            None if has_sctp => Terms::Closed(held_back()),
            None => Terms::AllOrNothing,
        };
        Some(Self { held: Some(held), ..plan })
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

/// For a port of a Service with which nothing is wrong but its company.
pub(crate) fn held_back() -> Fault {
    Fault::new(Reason::Invalid, "another port of the Service cannot be served")
}

pub(crate) fn service_ports(service: &Service) -> &[ServicePort] {
    service.spec.as_ref().and_then(|spec| spec.ports.as_deref()).unwrap_or_default()
}

/// The ports of its spec that a Service's status shows as served.
pub(crate) fn served_ports(service: &Service) -> Vec<Port> {
    let listed = || ingress(service).iter().flat_map(|entry| entry.ports.iter().flatten());
    let is_served = |port: &Port| {
        listed()
            .any(|status| status.error.is_none() && Port::parse(status.port, &status.protocol) == Some(*port))
    };
    service_ports(service).iter().filter_map(Port::of).filter(is_served).collect()
}

fn protocol(port: Port) -> Protocol {
    match port.transport {
        Transport::Tcp => Protocol::Tcp,
        Transport::Udp => Protocol::Udp,
    }
}

/// A port of a Service is a listener whose one backend is that same port.
fn listener(service: &Service, port: Port) -> Option<Listener> {
    Some(Listener {
        name: port.added_name().parse().ok()?,
        protocol: protocol(port),
        port: Some(port.number),
        hostname: None,
        tls: None,
        idle_timeout: None,
        routes: None,
        backends: Some(vec![Backend {
            name: service.name_any().parse().ok()?,
            port: port.number,
            weight: 1,
        }]),
    })
}

fn unsupported_setting(service: &Service) -> Option<Fault> {
    let spec = service.spec.as_ref()?;
    let settings = [
        ("spec.loadBalancerSourceRanges", spec.load_balancer_source_ranges.iter().flatten().next().is_some()),
        (SOURCE_RANGES, service.annotations().get(SOURCE_RANGES).is_some_and(|ranges| !ranges.is_empty())),
        ("spec.loadBalancerIP", spec.load_balancer_ip.as_ref().is_some_and(|ip| !ip.is_empty())),
        ("spec.sessionAffinity", spec.session_affinity.as_ref().is_some_and(|affinity| affinity != "None")),
    ];
    let set: Vec<_> = settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect();
    let message =
        format!("the fleet cannot honour {}: remove it, or use another loadBalancerClass", set.join(" or "));
    (!set.is_empty()).then(|| Fault::new(Reason::UnsupportedSetting, message))
}
