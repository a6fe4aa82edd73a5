//! The kinds that some planner reads.

use std::{fmt, sync::LazyLock};

use k8s_openapi::api::{
    apps::v1 as apps, core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use kube::api::ApiResource;
use marline_api::{
    cache::CacheTrackingPolicy,
    foreign::{cilium, gateway, kube_ovn, kubevirt},
    listeners::{EnvoyFleet, EnvoyProfile, ListenerSet},
    peering::VpcPeering,
    priority::PriorityNamespacePolicy,
};
use marline_kit::Key;
use serde::{Serialize, Serializer, ser::SerializeStruct};
use strum::VariantArray;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Kind {
    VpcPeering,
    EnvoyFleet,
    EnvoyProfile,
    ListenerSet,
    PriorityNamespacePolicy,
    CacheTrackingPolicy,
    Vpc,
    Subnet,
    VirtualMachine,
    VirtualMachineInstance,
    Pod,
    #[strum(serialize = "ServiceCIDR")]
    ServiceCidr,
    Namespace,
    Service,
    EndpointSlice,
    Secret,
    ConfigMap,
    NetworkPolicy,
    CiliumNetworkPolicy,
    CiliumClusterwideNetworkPolicy,
    CiliumEndpointSlice,
    Deployment,
    DaemonSet,
    GatewayClass,
    Gateway,
    /// As kubectl tells it from marline's.
    #[strum(serialize = "ListenerSet.gateway.networking.k8s.io")]
    GatewayListenerSet,
    HTTPRoute,
    GRPCRoute,
    TLSRoute,
    TCPRoute,
    UDPRoute,
    ReferenceGrant,
    BackendTLSPolicy,
}

impl Kind {
    pub fn resource(self) -> &'static ApiResource {
        static ALL: LazyLock<Vec<ApiResource>> =
            LazyLock::new(|| Kind::VARIANTS.iter().map(|kind| kind.describe()).collect());
        &ALL[self as usize]
    }

    pub fn named(group: &str, name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|it| it.resource().kind == name && it.resource().group == group)
    }

    pub fn is_of_gateway_api(self) -> bool {
        self.resource().group == gateway::GROUP
    }

    pub fn is_route(self) -> bool {
        matches!(self, Self::HTTPRoute | Self::GRPCRoute | Self::TLSRoute | Self::TCPRoute | Self::UDPRoute)
    }

    /// Whether the way of a request can depend on it. Secrets and ConfigMaps are read by name.
    pub fn is_of_listeners(self) -> bool {
        self.is_of_gateway_api()
            || matches!(
                self,
                Self::EnvoyFleet
                    | Self::EnvoyProfile
                    | Self::ListenerSet
                    | Self::Namespace
                    | Self::Service
                    | Self::EndpointSlice
            )
    }

    pub fn ours() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|kind| kind.is_ours())
    }

    pub fn is_ours(self) -> bool {
        self.resource().group == marline_api::GROUP
    }

    /// Whether each object of it is Ready or not.
    pub fn has_a_verdict(self) -> bool {
        self.is_ours() || self.is_of_gateway_api()
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::PriorityNamespacePolicy
                | Self::CacheTrackingPolicy
                | Self::Vpc
                | Self::Subnet
                | Self::ServiceCidr
                | Self::Namespace
                | Self::CiliumClusterwideNetworkPolicy
                | Self::CiliumEndpointSlice
                | Self::GatewayClass
        )
    }

    /// Whether a trace or an import can depend on it.
    pub fn is_of_the_network(self) -> bool {
        matches!(
            self,
            Self::VpcPeering | Self::Vpc | Self::Subnet | Self::Pod | Self::ServiceCidr | Self::Namespace
        )
    }

    /// For a kind of which only Cilium's own object is read, its name.
    pub fn only_name(self) -> Option<&'static str> {
        match self {
            Self::Deployment => Some(marline_priority::plan::OPERATOR),
            Self::DaemonSet => Some(marline_priority::plan::AGENTS),
            _ => None,
        }
    }

    pub fn id(self, key: Key) -> Id {
        Id { kind: self, key }
    }

    fn describe(self) -> ApiResource {
        let describe = match self {
            Self::VpcPeering => ApiResource::erase::<VpcPeering>,
            Self::EnvoyFleet => ApiResource::erase::<EnvoyFleet>,
            Self::EnvoyProfile => ApiResource::erase::<EnvoyProfile>,
            Self::ListenerSet => ApiResource::erase::<ListenerSet>,
            Self::PriorityNamespacePolicy => ApiResource::erase::<PriorityNamespacePolicy>,
            Self::CacheTrackingPolicy => ApiResource::erase::<CacheTrackingPolicy>,
            Self::Vpc => ApiResource::erase::<kube_ovn::Vpc>,
            Self::Subnet => ApiResource::erase::<kube_ovn::Subnet>,
            Self::VirtualMachine => ApiResource::erase::<kubevirt::VirtualMachine>,
            Self::VirtualMachineInstance => ApiResource::erase::<kubevirt::VirtualMachineInstance>,
            Self::Pod => ApiResource::erase::<core::Pod>,
            Self::ServiceCidr => ApiResource::erase::<networking::ServiceCIDR>,
            Self::Namespace => ApiResource::erase::<core::Namespace>,
            Self::Service => ApiResource::erase::<core::Service>,
            Self::EndpointSlice => ApiResource::erase::<discovery::EndpointSlice>,
            Self::Secret => ApiResource::erase::<core::Secret>,
            Self::ConfigMap => ApiResource::erase::<core::ConfigMap>,
            Self::NetworkPolicy => ApiResource::erase::<networking::NetworkPolicy>,
            Self::CiliumNetworkPolicy => ApiResource::erase::<cilium::CiliumNetworkPolicy>,
            Self::CiliumClusterwideNetworkPolicy => {
                ApiResource::erase::<cilium::CiliumClusterwideNetworkPolicy>
            }
            Self::CiliumEndpointSlice => ApiResource::erase::<cilium::CiliumEndpointSlice>,
            Self::Deployment => ApiResource::erase::<apps::Deployment>,
            Self::DaemonSet => ApiResource::erase::<apps::DaemonSet>,
            Self::GatewayClass => ApiResource::erase::<gateway::GatewayClass>,
            Self::Gateway => ApiResource::erase::<gateway::Gateway>,
            Self::GatewayListenerSet => ApiResource::erase::<gateway::ListenerSet>,
            Self::HTTPRoute => ApiResource::erase::<gateway::HTTPRoute>,
            Self::GRPCRoute => ApiResource::erase::<gateway::GRPCRoute>,
            Self::TLSRoute => ApiResource::erase::<gateway::TLSRoute>,
            Self::TCPRoute => ApiResource::erase::<gateway::TCPRoute>,
            Self::UDPRoute => ApiResource::erase::<gateway::UDPRoute>,
            Self::ReferenceGrant => ApiResource::erase::<gateway::ReferenceGrant>,
            Self::BackendTLSPolicy => ApiResource::erase::<gateway::BackendTLSPolicy>,
        };
        describe(&())
    }
}

/// One object of one kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: Kind,
    pub key: Key,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Id", 4)?;
        // Two kinds are called ListenerSet.
        if self.kind.is_of_gateway_api() {
            fields.serialize_field("group", gateway::GROUP)?;
        }
        fields.serialize_field("kind", &self.kind.resource().kind)?;
        fields.serialize_field("namespace", &self.key.namespace)?;
        fields.serialize_field("name", &self.key.name)?;
        fields.end()
    }
}
