//! What the slice writer knows of the cluster.

use std::sync::Arc;

use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use kube::core::PartialObjectMeta;
use marline_api::{
    foreign::cilium::{CiliumEndpoint, CiliumEndpointSlice},
    priority::{Reason, SliceWriter},
};
use marline_kit::{Availability, Key, Store, crd_name, lanes::Lane};
use tokio::time::Instant;

use super::{SliceName, entry::Endpoint, schema::Fields, shape::Crd, wipes::Wipes};
use crate::plan::{Observed, is_priority};

/// The Lease by which cilium-operator's pods choose the one that acts.
pub const OPERATOR_LEASE: &str = "cilium-operator-resource-lock";

#[derive(Clone)]
pub struct View {
    pub observed: Observed,
    pub endpoints: Store<Endpoint>,
    pub slices: Store<CiliumEndpointSlice>,
    pub endpoint_crds: Store<Crd>,
    pub slice_crds: Store<Crd>,
    pub leases: Store<Lease>,
    pub nodes: Store<PartialObjectMeta<Node>>,
}

impl View {
    pub fn new(observed: Observed) -> Self {
        let (endpoints, slices, endpoint_crds, slice_crds, leases, nodes) = Default::default();
        Self { observed, endpoints, slices, endpoint_crds, slice_crds, leases, nodes }
    }

    /// A kind whose first list has not finished. Without namespaces, priority slices would queue as standard.
    pub fn loading(&self) -> Option<&'static str> {
        let kinds = [
            ("PriorityNamespacePolicies", self.observed.policies.availability()),
            ("Namespaces", self.observed.namespaces.availability()),
            ("ConfigMaps", self.observed.config_maps.availability()),
            ("Deployments", self.observed.deployments.availability()),
            ("DaemonSets", self.observed.daemon_sets.availability()),
            ("CiliumEndpoints", self.endpoints.availability()),
            ("CiliumEndpointSlices", self.slices.availability()),
            ("CustomResourceDefinitions", self.slice_crds.availability()),
            ("CustomResourceDefinitions", self.endpoint_crds.availability()),
            ("Leases", self.leases.availability()),
            ("Nodes", self.nodes.availability()),
        ];
        kinds
            .into_iter()
            .find(|(_, availability)| *availability == Availability::Loading)
            .map(|(kind, _)| kind)
    }

    /// Whether a watch that decides what is written, or whether, is broken.
    pub fn is_behind(&self) -> bool {
        self.endpoints.is_behind()
            || self.slices.is_behind()
            || self.endpoint_crds.is_behind()
            || self.slice_crds.is_behind()
            || self.leases.is_behind()
            || self.observed.config_maps.is_behind()
            || self.observed.deployments.is_behind()
            || self.observed.daemon_sets.is_behind()
    }

    pub fn slice_crd(&self) -> Option<Arc<Crd>> {
        self.slice_crds.get(&Key::cluster(&crd_name::<CiliumEndpointSlice>()))
    }

    /// The fields that endpoints and slices can hold, or the name of a CRD that is missing.
    pub fn fields(&self) -> Result<Fields, String> {
        let name = crd_name::<CiliumEndpoint>();
        let endpoints = self.endpoint_crds.get(&Key::cluster(&name)).filter(|_| !self.endpoints.is_missing());
        let status = endpoints.ok_or(name)?.shape.clone();
        let slices = self.slice_crd().filter(|_| !self.slices.is_missing());
        Ok(Fields { entry: slices.ok_or_else(crd_name::<CiliumEndpointSlice>)?.shape.clone(), status })
    }

    /// The pod of cilium-operator's that acts, under a name that no later process has.
    pub fn cilium_leader(&self) -> Option<String> {
        let lease = self.leases.get(&Key::namespaced(self.observed.cilium_namespace(), OPERATOR_LEASE))?;
        lease.spec.as_ref()?.holder_identity.clone().filter(|holder| !holder.is_empty())
    }

    pub fn record_loss(&self, wipes: &mut Wipes, slice: SliceName) {
        let key = Key::cluster(&slice);
        let among = || 1 + self.slices.keys().iter().filter(|other| **other != key).count();
        wipes.record(slice, among, Instant::now());
    }

    /// Whether endpoints have no slice at all, though a status says that marline was writing them.
    pub fn has_lost_every_slice(&self) -> bool {
        let policies = self.observed.policies.list();
        policies
            .iter()
            .any(|policy| policy.status.as_ref().is_some_and(|it| it.writer == Some(SliceWriter::Marline)))
            && self.slices.keys().is_empty()
            && self.endpoints.list().iter().any(|endpoint| endpoint.entry.is_ok())
    }

    /// Whether a status has this reason, perhaps from before this process started.
    pub fn has_reported(&self, reason: Reason) -> bool {
        let policies = self.observed.policies.list();
        let mut conditions =
            policies.iter().filter_map(|it| it.status.as_ref()).flat_map(|it| &it.conditions);
        conditions.any(|condition| condition.reason == <&str>::from(reason))
    }

    pub fn lane(&self, namespace: &str) -> Lane {
        match self.observed.namespaces.get(&Key::cluster(namespace)) {
            Some(namespace) if is_priority(&namespace) => Lane::Fast,
            _ => Lane::Standard,
        }
    }
}
