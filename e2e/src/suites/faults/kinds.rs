//! The kinds that a run looks at, as plain JSON: an object may be one that no type accepts.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Secret, Service};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use marline_api::{
    cache::CacheTrackingPolicy,
    foreign::{
        gateway::GROUP,
        kube_ovn::{Subnet, Vpc},
    },
    listeners::{EnvoyFleet, ListenerSet},
    peering::VpcPeering,
    priority::PriorityNamespacePolicy,
};

#[derive(Clone)]
pub struct Kind(pub ApiResource);

impl Kind {
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self(ApiResource::erase::<K>(&()))
    }

    pub fn ours() -> [Self; 5] {
        [
            Self::of::<VpcPeering>(),
            Self::of::<EnvoyFleet>(),
            Self::of::<ListenerSet>(),
            Self::of::<PriorityNamespacePolicy>(),
            Self::of::<CacheTrackingPolicy>(),
        ]
    }

    /// Other people's kinds, with lists in which marline keeps entries.
    pub fn shared() -> [Self; 3] {
        [Self::of::<Vpc>(), Self::of::<Subnet>(), Self::of::<Service>()]
    }

    /// Those of Gateway API that a run declares, and that have a status.
    pub fn of_gateway_api() -> [Self; 4] {
        ["GatewayClass", "Gateway", "HTTPRoute", "TCPRoute"]
            .map(|kind| Self(ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind))))
    }

    /// All that marline writes to, but for Cilium's slices, whose names are random, and Envoys' workloads.
    pub fn written() -> impl Iterator<Item = Self> {
        Self::shared()
            .into_iter()
            .chain(Self::ours())
            .chain(Self::of_gateway_api())
            .chain([Self::of::<Secret>(), Self::of::<Namespace>()])
    }

    pub fn api(&self, client: Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.0),
            None => Api::all_with(client, &self.0),
        }
    }

    pub async fn list(&self, client: Client) -> Result<Vec<DynamicObject>> {
        Ok(self.api(client, None).list(&ListParams::default()).await?.items)
    }

    /// Such as `Vpc hub` or `Service edge/envoy`.
    pub fn title(&self, object: &DynamicObject) -> String {
        format!("{} {}", self.0.kind, marline_kit::Key::of(object))
    }
}
