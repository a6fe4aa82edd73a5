//! What a VpcPeering reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;

/// What marline made of the declaration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VpcPeeringStatus {
    /// The metadata.generation that this status describes; -1 until marline has seen the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready, Stalled (only while the owner must change something), Isolated and GuestRoutes; and, only while
    /// they are false, GatewayReserved and Unobstructed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,

    /// How many of the peers are established, such as 2/3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub established: Option<String>,

    /// What the linked peers may open toward this VPC, or "varies" if that is not the same for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub inbound: Option<String>,

    /// What this VPC may open toward the linked peers, or "varies" if that is not the same for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub outbound: Option<String>,

    /// The state of each peer, in the order of the spec, and then of each that acceptPeers chose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 768),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["tenantNamespace", "vpcName"])
    )]
    pub peers: Vec<PeerStatus>,

    /// The pods and VirtualMachines on this VPC's subnets, by the state of their routes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guests: Option<Guests>,
}

/// The state of one peer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeerStatus {
    /// The peer's namespace, as declared.
    #[schemars(length(max = 63))]
    pub tenant_namespace: String,

    /// The peer's VPC, as declared.
    #[schemars(length(max = 253))]
    pub vpc_name: String,

    /// This side's address on the link; for dual stack both, with a comma. Absent while there is no link.
    #[serde(default, rename = "connectCIDR", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 72))]
    pub connect_cidr: Option<String>,

    /// The peer's networks that are routed over the link.
    #[serde(default, rename = "remoteCIDRs", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 49)))]
    pub remote_cidrs: Vec<String>,

    /// What the peer may open toward us: All, None, or a short list such as "TCP/5432, ICMP".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub inbound: Option<String>,

    /// What we may open toward the peer, in the same words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub outbound: Option<String>,

    /// Whether acceptPeers chose it. Such a peer never holds back Ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,

    /// Established, and Transit where transit is asked for or allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,
}

/// Workloads, by the state of their routes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guests {
    /// Those that have a route to everything they may reach.
    pub routed: u32,
    /// Those whose routes are out of date until they are restarted.
    pub pending_restart: u32,
    /// Those that lack routes and were left out: guestRoutes excludes them, or the webhook missed them.
    pub unrouted: u32,
}

/// The reasons of a VpcPeering's conditions, besides those that every kind shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Reason {
    /// Both sides are written, and kube-ovn has acknowledged both.
    Established,
    /// The peer has not consented.
    AwaitingRemoteDeclaration,
    /// kube-ovn has not acknowledged the link.
    AwaitingDataplane,
    /// The namespace has no such VPC.
    #[strum(serialize = "VPCNotFound")]
    VpcNotFound,
    /// The VPC has no such subnet.
    SubnetNotFound,
    /// The peer's VPC does not exist.
    #[strum(serialize = "RemoteVPCNotFound")]
    RemoteVpcNotFound,
    /// A subnet overlaps another in the same router.
    #[strum(serialize = "CIDROverlap")]
    CidrOverlap,
    /// A subnet lies outside what the other side accepts.
    PrefixNotAccepted,
    /// A link would carry too many prefixes, or a Vpc would grow too large.
    TooManyPrefixes,
    /// A VPC would have too many links.
    TooManyPeers,
    /// The pool is spent, or two adopted links share a block on one router.
    LinkAllocationConflict,
    /// The link's router port would overwrite another port.
    PortNameConflict,
    /// Someone else's entry makes kube-ovn reject a whole Vpc or Subnet.
    InvalidForeignEntry,
    /// Another VpcPeering of the same VPC says something else.
    DuplicateDeclaration,
    /// A peer is the VPC itself.
    InvalidPeer,
    /// The peer does not allow the transit that is asked for.
    TransitNotAllowed,
    /// A gateway is unknown, or its address is unusable.
    InvalidGateway,
    /// A route's next hop is unusable, or its destination has another next hop.
    InvalidRoute,
    /// Every subnet is private, and only marline's entries open it.
    Private,
    /// A subnet is not private, or someone else's entry widens it.
    UnmanagedEntries,
    /// The policies that guard a link could not be brought up to date.
    PoliciesOutdated,
    /// Every workload has its routes.
    Routed,
    /// Workloads have stale routes until they restart.
    PendingRestart,
    /// Workloads were left out.
    Unrouted,
    /// Workloads have transit to everywhere, but no route into it.
    NoDefaultRoute,
    /// The two sides do not name the same via.
    PathMismatch,
    /// A rule of inbound names a subnet that is not offered.
    InvalidRule,
    /// The rules of a link would make a Vpc too large, so it carries nothing.
    TooManyRules,
    /// A subnet has no port on its VPC's router.
    SubnetNotAttached,
    /// The two sides offer no IP family in common.
    NoCommonFamily,
    /// kube-ovn may give a gateway's address to any pod.
    AddressNotReserved,
    /// Someone else's router policy may drop or divert what is sent to a peer.
    ForeignPolicy,
}
