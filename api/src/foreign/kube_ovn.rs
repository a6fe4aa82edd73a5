//! kube-ovn's Vpc and Subnet.
//!
//! marline writes their lists back whole, so an entry keeps absent keys absent and unknown keys in `other`.

use std::collections::BTreeMap;

use kube::{CustomResource, Resource, api::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A logical router. Unlike the derived [`VpcKind`], it may lack a `spec`, as kube-ovn allows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = VpcKind)]
#[serde(default)]
pub struct Vpc {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What is asked of kube-ovn.
    pub spec: VpcSpec,
    /// What kube-ovn reports.
    pub status: VpcStatus,
}

/// What is asked of a Vpc.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "kubeovn.io", version = "v1", kind = "Vpc", root = "VpcKind", status = "VpcStatus")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct VpcSpec {
    /// Whether the router has a port on the external network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enable_external: bool,
    /// The namespaces whose workloads may use it. This is placement, not ownership.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// Its ends of links to other routers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vpc_peerings: Vec<LinkEnd>,
    /// Its routes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_routes: Vec<StaticRoute>,
    /// Its policies, which run after routing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_routes: Vec<PolicyRoute>,
}

/// What kube-ovn reports of a Vpc.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct VpcStatus {
    /// Whether this is the VPC of the cluster's own pod network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
    /// The Vpcs toward which a port, routes and policies have been written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vpc_peerings: Vec<String>,
}

/// An entry of `vpcPeerings`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkEnd {
    /// The Vpc at the other end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_vpc: Option<String>,
    /// This end's addresses with their masks, separated by commas.
    #[serde(rename = "localConnectIP", skip_serializing_if = "Option::is_none")]
    pub local_connect_ip: Option<String>,
    /// Keys that marline does not know.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: BTreeMap<String, Value>,
}

/// An entry of `staticRoutes`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaticRoute {
    /// `policyDst` (also when empty) or `policySrc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The network that it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cidr: Option<String>,
    /// Where matching packets go.
    #[serde(rename = "nextHopIP", skip_serializing_if = "Option::is_none")]
    pub next_hop_ip: Option<String>,
    /// How several next hops share traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ecmp_mode: Option<String>,
    /// The BFD session that watches the next hop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bfd_id: Option<String>,
    /// The route table; empty for the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route_table: Option<String>,
    /// Keys that marline does not know.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: BTreeMap<String, Value>,
}

/// An entry of `policyRoutes`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyRoute {
    /// The highest matching priority wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
    /// An OVN match expression.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
    /// `allow`, `drop` or `reroute`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Where `reroute` sends packets.
    #[serde(rename = "nextHopIP", skip_serializing_if = "Option::is_none")]
    pub next_hop_ip: Option<String>,
    /// Keys that marline does not know.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: BTreeMap<String, Value>,
}

/// A logical switch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "kubeovn.io", version = "v1", kind = "Subnet", status = "SubnetStatus", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[expect(clippy::struct_excessive_bools, reason = "the fields are kube-ovn's")]
pub struct SubnetSpec {
    /// The Vpc that it belongs to; empty for the default one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub vpc: String,
    /// Its networks, separated by commas.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cidr_block: String,
    /// The router's addresses in them, separated by commas.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub gateway: String,
    /// `<name>.<namespace>.ovn` of the Multus network that attaches workloads to it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub provider: String,
    /// The namespaces whose workloads may use it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// Whether traffic with other networks is dropped unless allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// Whether traffic within it is allowed whatever `acls` below priority 1900 say.
    #[serde(default, rename = "allowEWTraffic", skip_serializing_if = "std::ops::Not::not")]
    pub allow_ew_traffic: bool,
    /// The networks that a private subnet may talk with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_subnets: Vec<String>,
    /// Further ACLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acls: Vec<Acl>,
    /// The route table that its packets are looked up in; empty for the main one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub route_table: String,
    /// The VLAN of an underlay subnet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub vlan: String,
    /// Whether an underlay subnet has the VPC's router as its gateway.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub logical_gateway: bool,
    /// Whether an underlay subnet has a port on the router beside its physical gateway.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub u2o_interconnection: bool,
    /// The addresses that are asked for that port, separated by commas.
    #[serde(default, rename = "u2oInterconnectionIP", skip_serializing_if = "String::is_empty")]
    pub u2o_interconnection_ip: String,
    /// Options of that port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub u2o_features: Option<U2oFeatures>,
    /// Addresses, and ranges such as `10.0.0.1..10.0.0.9`, that no pod is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_ips: Vec<String>,
    /// Virtual addresses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vips: Vec<String>,
    /// `IPv4`, `IPv6` or `Dual`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub protocol: String,
    /// `distributed` or `centralized`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub gateway_type: String,
    /// The MTU of its interfaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mtu: Option<i64>,
    /// Whether what leaves the cluster takes a node's address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nat_outgoing: bool,
    /// Exceptions to that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nat_outgoing_policy_rules: Vec<NatRule>,
    /// The next hops of what leaves the cluster, separated by commas.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub external_egress_gateway: String,
    /// The nodes' route table for that.
    #[serde(default, rename = "policyRoutingTableID", skip_serializing_if = "Option::is_none")]
    pub policy_routing_table_id: Option<i64>,
}

/// Options of an underlay subnet's router port.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct U2oFeatures {
    /// Whether only traffic to overlay subnets uses it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overlay_only_routing: bool,
}

/// An entry of `natOutgoingPolicyRules`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct NatRule {
    /// The packets that it is for.
    #[serde(default, rename = "match")]
    pub matches: NatMatch,
}

/// The packets that a NAT rule is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct NatMatch {
    /// Their sources, separated by commas.
    #[serde(default, rename = "srcIPs", skip_serializing_if = "String::is_empty")]
    pub src_ips: String,
    /// Their destinations, separated by commas.
    #[serde(default, rename = "dstIPs", skip_serializing_if = "String::is_empty")]
    pub dst_ips: String,
}

/// What kube-ovn reports of a Subnet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct SubnetStatus {
    /// `Validated`, `Ready` and `Error`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<SubnetCondition>,
    /// The router's addresses in a subnet with `u2oInterconnection`, separated by commas.
    #[serde(default, rename = "u2oInterconnectionIP", skip_serializing_if = "String::is_empty")]
    pub u2o_interconnection_ip: String,
    /// The IPv4 addresses that workloads hold.
    #[serde(default, rename = "v4usingIPrange", skip_serializing_if = "String::is_empty")]
    pub v4_using_ip_range: String,
    /// The IPv6 addresses that workloads hold.
    #[serde(default, rename = "v6usingIPrange", skip_serializing_if = "String::is_empty")]
    pub v6_using_ip_range: String,
}

/// A condition of a Subnet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct SubnetCondition {
    /// What it is about.
    #[serde(default, rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Why, in a word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// An entry of `acls`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acl {
    /// `to-lport` or `from-lport`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<String>,
    /// The highest matching priority wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
    /// An OVN match expression.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
    /// `allow-related`, `drop` and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Keys that marline does not know.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: BTreeMap<String, Value>,
}
