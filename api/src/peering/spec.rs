//! What a VpcPeering declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AcceptPeers, Inbound, Siblings, Via, VpcPeeringStatus};
use crate::{Address, Cidr, DnsLabel, ObjectName};

/// The VPC, and what it agrees to. Several objects may name one VPC; their peers add up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "VpcPeering",
    namespaced,
    shortname = "vpcp",
    status = "VpcPeeringStatus",
    derive = "PartialEq",
    doc = "One side's consent to connect two kube-ovn VPCs. When both sides declare each other, marline \
           writes the link, its routes, the subnets' allow lists and the guests' routes.",
    printcolumn(name = "VPC", type_ = "string", json_path = ".spec.vpcName"),
    printcolumn(name = "Established", type_ = "string", json_path = ".status.established"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(
        name = "Link",
        type_ = "string",
        json_path = ".status.peers[0].connectCIDR",
        description = "This side's address on the link to the first peer."
    ),
    printcolumn(
        name = "Inbound",
        type_ = "string",
        json_path = ".status.inbound",
        priority = 1,
        description = "What the peers may open toward this VPC."
    ),
    printcolumn(
        name = "Outbound",
        type_ = "string",
        json_path = ".status.outbound",
        priority = 1,
        description = "What this VPC may open toward its peers."
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct VpcPeeringSpec {
    /// A VPC of this namespace, by its name or its cozystack.io/vpcName label. It cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "vpcName cannot be changed: create another VpcPeering for the other VPC",
    }]))]
    pub vpc_name: ObjectName,

    /// The VPCs to connect to. Each must declare this one too. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["tenantNamespace", "vpcName"]))]
    #[schemars(length(max = 256))]
    pub peers: Vec<Peer>,

    /// Standing consent. A VPC that names this one, and has no entry in peers, is linked on the terms of the
    /// first entry that chooses its namespace. Omitted: only peers are linked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub accept_peers: Vec<AcceptPeers>,

    /// Whether this VPC's private subnets are opened to each other: Open or Isolated. Omitted: Open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub siblings: Option<Siblings>,

    /// Workloads of this VPC that forward traffic, such as a firewall. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 16))]
    pub gateways: Vec<Gateway>,

    /// Plain static routes, so that Git need not share the Vpc's list with marline. They open no ACL.
    /// Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["cidr"]))]
    #[schemars(length(max = 256))]
    pub routes: Vec<Route>,

    /// Which workloads are given routes to what they may reach. Omitted: pods only, and no default route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest_routes: Option<GuestRoutes>,
}

const ONE_WAY_TRANSIT: &str = "transit over a link goes one way: set allowTransit or transitTo, not both";
const VIA_HAS_NO_LINK: &str =
    "a peer with via has no link to carry transit: remove allowTransit and transitTo";
const VIA_ITSELF: &str = "via names the peer itself: name the hub, or remove via";

/// Another VPC, and the terms on which this one connects to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.allowTransit) || !has(self.transitTo)",
    "message": ONE_WAY_TRANSIT,
    "fieldPath": ".transitTo",
}, {
    "rule": "!has(self.via) || !has(self.allowTransit) && !has(self.transitTo)",
    "message": VIA_HAS_NO_LINK,
    "fieldPath": ".via",
}, {
    "rule": "!has(self.via) || self.via.tenantNamespace != self.tenantNamespace || self.via.vpcName != self.vpcName",
    "message": VIA_ITSELF,
    "fieldPath": ".via",
}]))]
pub struct Peer {
    /// The namespace that owns the other VPC.
    pub tenant_namespace: DnsLabel,

    /// The other VPC, by its name or its cozystack.io/vpcName label.
    pub vpc_name: ObjectName,

    /// Our subnets that this peer may reach, by name or cozystack.io/subnetName label. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub subnets: Option<Vec<ObjectName>>,

    /// Where the peer's subnets may lie. Omitted: the private ranges, less the cluster's pod and Service
    /// networks.
    #[serde(default, rename = "acceptCIDRs", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub accept_cidrs: Option<Vec<Cidr>>,

    /// What this peer may open toward us. Omitted: anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inbound: Option<Inbound>,

    /// Reaches this peer through the gateway of a hub that both are linked to. The peer must name the same
    /// hub, and the hub must give both allowTransit.toPeers. Omitted: the two have a link of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,

    /// Lets this peer send traffic through one of our gateways. Omitted: it may not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_transit: Option<AllowTransit>,

    /// Destinations that our offered subnets reach through this peer's gateway. They must lie within its
    /// allowTransit. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub transit_to: Option<Vec<Cidr>>,

    /// If true, this peer is reported but does not hold back Ready; for a peer that is declared in another
    /// team's repository. Omitted: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl Peer {
    /// A peer with every other field omitted.
    pub fn new(tenant_namespace: DnsLabel, vpc_name: ObjectName) -> Self {
        Self {
            tenant_namespace,
            vpc_name,
            subnets: None,
            accept_cidrs: None,
            inbound: None,
            via: None,
            allow_transit: None,
            transit_to: None,
            optional: false,
        }
    }
}

impl VpcPeeringSpec {
    /// A spec with every other field omitted.
    pub fn new(vpc_name: ObjectName) -> Self {
        Self {
            vpc_name,
            peers: Vec::new(),
            accept_peers: Vec::new(),
            siblings: None,
            gateways: Vec::new(),
            routes: Vec::new(),
            guest_routes: None,
        }
    }
}

const TRANSIT_TO_NOWHERE: &str = "this allows nothing: list destinations, or set toPeers";

/// Permission for a peer to use a gateway.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.toPeers) && self.toPeers || has(self.destinations) && size(self.destinations) > 0",
    "message": TRANSIT_TO_NOWHERE,
    "fieldPath": ".destinations",
}]))]
pub struct AllowTransit {
    /// The name of one of this VPC's gateways.
    pub gateway: DnsLabel,

    /// Where the peer may send traffic. This VPC's subnets and its other peers are never included. It may be
    /// omitted with toPeers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub destinations: Vec<Cidr>,

    /// Lets the peer reach other peers that have this on the same gateway, where the two name each other with
    /// via. Omitted: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub to_peers: bool,
}

const ONE_PER_FAMILY: &str = "give at most one IPv4 and one IPv6 address";

/// A workload that forwards traffic. A redundant pair shares one floating address.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gateway {
    /// The name that allowTransit refers to.
    pub name: DnsLabel,

    /// Its address in each IP family that it forwards, inside one of this VPC's subnets.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "size(self) < 2 || self[0].contains(':') != self[1].contains(':')",
        "message": ONE_PER_FAMILY,
    }]))]
    #[schemars(length(min = 1, max = 2))]
    pub addresses: Vec<Address>,

    /// Lets this VPC's own subnets use the gateway. Omitted: they do not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local_transit: Option<LocalTransit>,
}

/// Use of a gateway by subnets of its own VPC.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LocalTransit {
    /// The subnets that use it, by name or cozystack.io/subnetName label.
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub subnets: Vec<ObjectName>,

    /// The destinations that they reach through it.
    #[schemars(length(min = 1, max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub destinations: Vec<Cidr>,
}

const SAME_FAMILY: &str = "nextHopIP must be of the same IP family as cidr";

/// A static route in this VPC's router.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.cidr.contains(':') == self.nextHopIP.contains(':')",
    "message": SAME_FAMILY,
    "fieldPath": ".nextHopIP",
}]))]
pub struct Route {
    /// The destination.
    pub cidr: Cidr,

    /// The next hop, inside one of this VPC's subnets or on its external network.
    #[serde(rename = "nextHopIP")]
    pub next_hop_ip: Address,
}

/// Which workloads are given routes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GuestRoutes {
    /// Whether pods are given routes when they are created. Omitted: true.
    pub pods: bool,

    /// Whether KubeVirt VirtualMachines are given routes, on their template. Omitted: false, because
    /// KubeVirt may then advertise a default gateway on that interface.
    pub virtual_machines: bool,

    /// Whether a transit destination of 0.0.0.0/0 or ::/0 becomes the guests' default route. Omitted: false.
    pub default_route: bool,
}

impl Default for GuestRoutes {
    fn default() -> Self {
        Self { pods: true, virtual_machines: false, default_route: false }
    }
}
