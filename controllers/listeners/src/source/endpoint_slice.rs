//! An EndpointSlice.

use k8s_openapi::api::discovery::v1 as discovery;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use marline_kit::Key;
use serde::{Deserialize, Serialize};

/// The label that ties an EndpointSlice to its Service.
pub(crate) const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// The few fields of an EndpointSlice that matter here. A cluster has an endpoint for every pod, and the
/// whole type is ten times the size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Resource)]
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
    #[serde(default)]
    pub(crate) service_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AddressType {
    IPv4,
    IPv6,
    #[serde(other)]
    Fqdn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    addresses: Vec<String>,
    #[serde(default)]
    conditions: EndpointConditions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SlicePort {
    name: Option<String>,
    port: Option<i32>,
}

impl EndpointSlice {
    pub(crate) fn service(&self) -> Option<Key> {
        let name = self.service_name.as_ref().or_else(|| self.labels().get(SERVICE_NAME))?;
        Some(Key::namespaced(self.metadata.namespace.as_deref()?, name))
    }

    /// The number behind each of the Service's ports, by its name.
    pub(crate) fn ports(&self) -> impl Iterator<Item = (&str, u16)> {
        let number = |port: &SlicePort| u16::try_from(port.port?).ok().filter(|&number| number != 0);
        self.ports
            .iter()
            .flatten()
            .filter_map(move |port| Some((port.name.as_deref().unwrap_or_default(), number(port)?)))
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
