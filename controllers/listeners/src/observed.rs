//! What the planner reads, and the indexes that lead from a change to what it affects.

use k8s_openapi::api::{
    core::v1::{Namespace, Service},
    discovery::v1 as discovery,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use marline_api::listeners::{Backend, EnvoyFleet, Listener, ListenerSet};
use marline_kit::{Index, Key, Store};
use serde::Deserialize;

use crate::plan::Source;

/// The label that ties an EndpointSlice to its Service.
pub(crate) const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// The objects that listeners depend on, but for Secrets and ConfigMaps, which are read one by one.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "each is the store of its kind")]
pub struct Observed {
    pub fleets: Store<EnvoyFleet>,
    pub sets: Store<ListenerSet>,
    pub services: Store<Service>,
    pub slices: Store<EndpointSlice>,
    pub namespaces: Store<Namespace>,
}

/// The few fields of an EndpointSlice that matter here. A cluster has an endpoint for every pod, and the
/// whole type is ten times the size.
#[derive(Debug, Clone, PartialEq, Deserialize, Resource)]
#[resource(inherit = discovery::EndpointSlice)]
#[serde(rename_all = "camelCase")]
pub struct EndpointSlice {
    pub(crate) metadata: ObjectMeta,
    pub(crate) address_type: AddressType,
    #[serde(default)]
    pub(crate) endpoints: Option<Vec<Endpoint>>,
    #[serde(default)]
    pub(crate) ports: Option<Vec<SlicePort>>,
    /// Stands in for the label once that is trimmed away: a map of one entry takes half a kilobyte.
    #[serde(skip)]
    pub(crate) service_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum AddressType {
    IPv4,
    IPv6,
    #[serde(other)]
    Fqdn,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct Endpoint {
    addresses: Vec<String>,
    #[serde(default)]
    conditions: EndpointConditions,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
struct EndpointConditions {
    ready: Option<bool>,
    serving: Option<bool>,
    terminating: Option<bool>,
}

/// Which endpoints take traffic. As in kube-proxy, the second kind does only while there is none of the first.
#[derive(Clone, Copy)]
pub(crate) enum Readiness {
    Ready,
    TerminatingButServing,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct SlicePort {
    name: Option<String>,
    port: Option<i32>,
}

impl EndpointSlice {
    pub(crate) fn service(&self) -> Option<Key> {
        let name = self.service_name.as_ref().or_else(|| self.labels().get(SERVICE_NAME))?;
        Some(Key::namespaced(self.metadata.namespace.as_deref()?, name))
    }

    /// The number behind the Service's port of this name.
    pub(crate) fn port(&self, name: Option<&str>) -> Option<u16> {
        let mut ports = self.ports.iter().flatten();
        let port = ports.find(|port| port.name.as_deref().unwrap_or_default() == name.unwrap_or_default())?;
        port.port?.try_into().ok().filter(|&number| number != 0)
    }

    /// As in kube-proxy, only an endpoint's first address counts, and unknown readiness is readiness.
    pub(crate) fn addresses(&self, readiness: Readiness) -> impl Iterator<Item = &str> {
        let chosen =
            self.endpoints.iter().flatten().filter(move |Endpoint { conditions, .. }| match readiness {
                Readiness::Ready => conditions.ready != Some(false),
                Readiness::TerminatingButServing => {
                    conditions.terminating == Some(true) && conditions.serving != Some(false)
                }
            });
        chosen.filter_map(|endpoint| endpoint.addresses.first().map(String::as_str))
    }
}

pub(crate) const SLICES_OF_SERVICE: Index<EndpointSlice> =
    Index::new("service", |slice| slice.service().iter().map(Key::to_string).collect());

pub(crate) const FLEETS_OF_SERVICE: Index<EnvoyFleet> =
    Index::new("service", |fleet| vec![service_of_fleet(fleet).to_string()]);

pub(crate) const FLEETS_OF_CLASS: Index<EnvoyFleet> =
    Index::new("class", |fleet| fleet.spec.load_balancer_class.iter().map(ToString::to_string).collect());

pub(crate) const SERVICES_OF_CLASS: Index<Service> =
    Index::new("class", |service| class_of(service).into_iter().map(String::from).collect());

pub(crate) const SETS_OF_BACKEND: Index<ListenerSet> = Index::new("backend", |set| {
    let backends = set.spec.listeners.iter().flat_map(backends);
    backends.map(|backend| Key::namespaced(namespace(set), &backend.name).to_string()).collect()
});

pub(crate) const SETS_OF_SOURCE: Index<ListenerSet> = Index::new("source", |set| {
    let sources = set.spec.listeners.iter().flat_map(|listener| Source::all_of(namespace(set), listener));
    sources.map(|source| source.to_string()).collect()
});

pub(crate) fn namespace(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

/// The fleet that a set names.
pub fn fleet_of(set: &ListenerSet) -> Key {
    Key::namespaced(set.spec.fleet.namespace.as_deref().unwrap_or(namespace(set)), &set.spec.fleet.name)
}

pub(crate) fn service_of_fleet(fleet: &EnvoyFleet) -> Key {
    Key::namespaced(namespace(fleet), &fleet.spec.service_name)
}

pub(crate) fn held_class(fleet: &EnvoyFleet) -> Option<&str> {
    fleet.status.as_ref()?.load_balancer_class.as_deref()
}

pub(crate) fn class_of(service: &Service) -> Option<&str> {
    let spec = service.spec.as_ref().filter(|spec| spec.type_.as_deref() == Some("LoadBalancer"))?;
    spec.load_balancer_class.as_deref()
}

/// Every backend of a listener, in its routes or not.
pub(crate) fn backends(listener: &Listener) -> impl Iterator<Item = &Backend> {
    let routed = listener.routes.iter().flatten().flat_map(|route| &route.backends);
    routed.chain(listener.backends.iter().flatten())
}
