//! Who may open what, by which path, and who needs no entry of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AllowTransit;
use crate::{Cidr, DnsLabel, LabelSelector, ObjectName, listeners::PortRange};

const RULES_NEED_DENY: &str = "with default: Allow these rules would restrict nothing: set default: Deny";

/// What a peer may open toward this VPC. Replies and related ICMP always pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.default == 'Deny' || !has(self.allow) || size(self.allow) == 0",
    "message": RULES_NEED_DENY,
    "fieldPath": ".allow",
}]))]
pub struct Inbound {
    /// What becomes of a connection that no rule allows: Deny or Allow. It is required, so that a tool
    /// that drops an empty map cannot open a network.
    pub default: DefaultAction,

    /// The connections that the peer may open. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub allow: Vec<InboundRule>,
}

/// What becomes of a connection that no rule allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DefaultAction {
    /// It is dropped.
    Deny,
    /// It is let through.
    Allow,
}

const ICMP_HAS_NO_PORTS: &str = "ICMP has no ports: remove them, or name another protocol";
const PORTS_IN_ORDER: &str = "a port is at most 65535, and a range starts with its lower end";

/// Connections that a peer may open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.protocol != 'ICMP' || !has(self.ports)",
    "message": ICMP_HAS_NO_PORTS,
    "fieldPath": ".ports",
}]))]
pub struct InboundRule {
    /// Our subnets that the rule is for, by name or cozystack.io/subnetName label. Omitted: all that are
    /// offered to the peer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub subnets: Option<Vec<ObjectName>>,

    /// TCP, UDP, SCTP or ICMP, in both IP families.
    pub protocol: Protocol,

    /// Destination ports and ranges, such as "5432" and "9100-9199". Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<OrderedPorts>>", extend("x-kubernetes-list-type" = "set"))]
    #[schemars(length(min = 1, max = 16))]
    pub ports: Option<Vec<PortRange>>,
}

/// The schema of one entry of `ports`. A rule on the whole list would pass CEL's cost limit.
#[derive(JsonSchema)]
#[schemars(inline, description = "One port, or the first and last of a range.")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.contains('-') \
             ? int(self.split('-')[0]) <= int(self.split('-')[1]) && int(self.split('-')[1]) <= 65535 \
             : int(self) <= 65535",
    "message": PORTS_IN_ORDER,
}]))]
struct OrderedPorts(#[expect(dead_code, reason = "only its schema is used")] PortRange);

/// A protocol that a rule can name.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
    /// SCTP.
    Sctp,
    /// ICMP and ICMPv6.
    Icmp,
}

/// The hub whose gateway carries the traffic between two of its spokes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Via {
    /// The namespace that owns the hub.
    pub tenant_namespace: DnsLabel,

    /// The hub, by its name or its cozystack.io/vpcName label.
    pub vpc_name: ObjectName,
}

/// Whether a VPC's private subnets are opened to each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Siblings {
    /// They are.
    #[default]
    Open,
    /// They are not.
    Isolated,
}

/// Standing consent to the VPCs of some namespaces.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AcceptPeers {
    /// The namespaces whose VPCs are accepted when they name this one. An empty selector chooses all.
    pub namespace_selector: LabelSelector,

    /// Where their subnets may lie. It is required, because nobody reviews a newcomer's prefixes.
    #[serde(rename = "acceptCIDRs")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub accept_cidrs: Vec<Cidr>,

    /// Our subnets that they may reach, by name or cozystack.io/subnetName label. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub subnets: Option<Vec<ObjectName>>,

    /// What they may open toward us. Omitted: anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inbound: Option<Inbound>,

    /// Lets them send traffic through one of our gateways. Omitted: they may not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_transit: Option<AllowTransit>,

    /// How many links one namespace gets by standing consent. Omitted: 4.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 256))]
    pub max_per_namespace: Option<u16>,
}

impl AcceptPeers {
    /// `maxPerNamespace`, or what omitting it means.
    pub fn quota(&self) -> usize {
        self.max_per_namespace.unwrap_or(4).into()
    }
}
