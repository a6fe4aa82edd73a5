//! The stores that the planner reads, and the record of each reading.

use std::{collections::BTreeMap, fmt, sync::Arc};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Service};
use kube::ResourceExt;
use marline_api::{
    foreign::gateway::ReferenceGrant,
    listeners::{EnvoyFleet, EnvoyProfile, ListenerSet},
};
use marline_kit::{Index, Key, Store};

use super::{EndpointSlice, GatewayStores, gateway::Stored};
use crate::{
    incremental::{Reads, Topic},
    model::{Object, Reference},
};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const SLICES_OF_SERVICE: Index<EndpointSlice> =
    Index::new("service", |slice| slice.service().iter().map(Key::to_string).collect());

/// The objects that listeners depend on, but for those with certificates, which are read one by one.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "each is the store of its kind")]
pub struct Observed {
    pub fleets: Store<EnvoyFleet>,
    pub sets: Store<ListenerSet>,
    pub services: Store<Service>,
    pub slices: Store<EndpointSlice>,
    pub namespaces: Store<Namespace>,
    /// The ConfigMaps in which the operator records what Services and Gateways hold.
    pub ledgers: Store<ConfigMap>,
    pub gateway: GatewayStores,
}

/// Something that was created, changed or deleted.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Input {
    /// An EnvoyFleet.
    Fleet(Key),
    /// A ListenerSet's spec.
    Set(Key),
    /// What a ListenerSet's status says that it holds.
    SetClaims(Key),
    /// A Service.
    Service(Key),
    /// The EndpointSlices of this Service.
    Endpoints(Key),
    /// A namespace's labels.
    Namespace(String),
    /// The existence of one of [`Observed::ledgers`]. A change to an entry is a change of that entry's Service.
    Ledger(Key),
    /// A Secret or ConfigMap with certificates.
    Certificates(Reference),
    /// The spec of an object of Gateway API that has a status.
    Gateway(Object),
    /// Its entry in a ledger.
    GatewayClaims(Object),
    /// The ReferenceGrants of this namespace.
    Grants(String),
    /// An EnvoyProfile.
    Profile(Key),
}

impl Input {
    pub(crate) fn topic(&self) -> Topic {
        Topic::of("input", self)
    }

    pub(crate) fn namespace(&self) -> &str {
        let key = match self {
            Self::Namespace(name) | Self::Grants(name) => return name,
            Self::Gateway(object) | Self::GatewayClaims(object) => object.key(),
            Self::Certificates(reference) => reference.key(),
            Self::Fleet(key)
            | Self::Set(key)
            | Self::SetClaims(key)
            | Self::Service(key)
            | Self::Endpoints(key)
            | Self::Profile(key)
            | Self::Ledger(key) => key,
        };
        key.namespace.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet(key) => write!(f, "EnvoyFleet {key}"),
            Self::Set(key) | Self::SetClaims(key) => write!(f, "ListenerSet {key}"),
            Self::Service(key) => write!(f, "Service {key}"),
            Self::Endpoints(key) => write!(f, "endpoints of {key}"),
            Self::Namespace(name) => write!(f, "Namespace {name}"),
            Self::Ledger(key) => write!(f, "ConfigMap {key}"),
            Self::Certificates(reference) => reference.fmt(f),
            Self::Gateway(object) | Self::GatewayClaims(object) => object.fmt(f),
            Self::Grants(namespace) => write!(f, "ReferenceGrants of {namespace}"),
            Self::Profile(key) => write!(f, "EnvoyProfile {key}"),
        }
    }
}

/// The only way from a stage to the stores.
#[derive(Clone, Copy)]
pub(crate) struct Objects<'a> {
    observed: &'a Observed,
    reads: &'a Reads,
}

impl Observed {
    pub(crate) fn reading<'a>(&'a self, reads: &'a Reads) -> Objects<'a> {
        Objects { observed: self, reads }
    }
}

impl Objects<'_> {
    fn get<K: kube::Resource>(self, store: &Store<K>, input: fn(Key) -> Input, key: &Key) -> Option<Arc<K>> {
        self.reads.note(input(key.clone()).topic());
        store.get(key)
    }

    pub fn fleet(self, key: &Key) -> Option<Arc<EnvoyFleet>> {
        self.get(&self.observed.fleets, Input::Fleet, key)
    }

    /// The fleets filed under `term`. A fleet's change is announced under each of its terms.
    pub fn fleets(self, index: &Index<EnvoyFleet>, term: &str) -> Vec<Arc<EnvoyFleet>> {
        self.reads.note(Topic::of("fleets", term));
        self.observed.fleets.lookup(index, term)
    }

    pub fn set(self, key: &Key) -> Option<Arc<ListenerSet>> {
        self.get(&self.observed.sets, Input::Set, key)
    }

    pub fn set_status(self, key: &Key) -> Option<Arc<ListenerSet>> {
        self.get(&self.observed.sets, Input::SetClaims, key)
    }

    pub fn service(self, key: &Key) -> Option<Arc<Service>> {
        self.get(&self.observed.services, Input::Service, key)
    }

    pub fn ledger(self, key: &Key) -> Option<Arc<ConfigMap>> {
        self.get(&self.observed.ledgers, Input::Ledger, key)
    }

    /// For the entry of one Gateway or ListenerSet.
    pub fn ledger_for(self, object: &Object, key: &Key) -> Option<Arc<ConfigMap>> {
        self.reads.note(Input::GatewayClaims(object.clone()).topic());
        self.observed.ledgers.get(key)
    }

    pub fn document(self, object: &Object) -> Option<Stored> {
        self.reads.note(Input::Gateway(object.clone()).topic());
        self.observed.gateway.get(object)
    }

    pub fn grants(self, namespace: &str) -> Vec<Arc<ReferenceGrant>> {
        self.reads.note(Input::Grants(namespace.into()).topic());
        self.observed.gateway.grants.in_namespace(namespace)
    }

    pub fn profile(self, key: &Key) -> Option<Arc<EnvoyProfile>> {
        self.get(&self.observed.gateway.profiles, Input::Profile, key)
    }

    /// For a Service that has no fleet, whose own change announces that of an entry.
    pub fn ledgers(self) -> Vec<Arc<ConfigMap>> {
        self.observed.ledgers.list()
    }

    pub fn slices(self, service: &Key) -> Vec<Arc<EndpointSlice>> {
        self.depend_on_endpoints(service);
        self.observed.slices.lookup(&SLICES_OF_SERVICE, &service.to_string())
    }

    /// For a caller that still has them from an earlier job.
    pub fn depend_on_endpoints(self, service: &Key) {
        self.reads.note(Input::Endpoints(service.clone()).topic());
    }

    pub fn namespace_labels(self, name: &str) -> BTreeMap<String, String> {
        self.reads.note(Input::Namespace(name.into()).topic());
        let namespace = self.observed.namespaces.get(&Key::cluster(name));
        let mut labels = namespace.map(|namespace| namespace.labels().clone()).unwrap_or_default();
        labels.insert(NAMESPACE_NAME.into(), name.into());
        labels
    }
}
