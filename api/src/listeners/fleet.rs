//! What an EnvoyFleet declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EnvoyFleetStatus, Envoys, Hostname, PortRange, Traffic};
use crate::{Cidr, DnsLabel, LabelKey, LabelSelector};

/// The Service in front of the Envoys, and who may use them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "EnvoyFleet",
    namespaced,
    shortname = "efleet",
    status = "EnvoyFleetStatus",
    derive = "PartialEq",
    doc = "Some Envoys behind one Service, and the namespaces that may put listeners on them. marline \
           configures the Envoys and adds the Service's ports.",
    printcolumn(name = "Service", type_ = "string", json_path = ".spec.serviceName"),
    printcolumn(name = "Address", type_ = "string", json_path = ".status.address"),
    printcolumn(name = "Envoys", type_ = "integer", json_path = ".status.connectedEnvoys"),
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
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.serviceName) || has(self.envoys)", "message": NEEDS_SERVICE, "fieldPath": ".serviceName"}
]))]
pub struct EnvoyFleetSpec {
    /// The Service in front of the Envoys: in this namespace, and not headless. Its ports named http and
    /// https are the two that all tenants share. Omitted, which needs envoys: the fleet's name.
    #[serde(default = "DnsLabel::omitted", skip_serializing_if = "DnsLabel::is_omitted")]
    pub service_name: DnsLabel,

    /// Has marline run the Envoys, with their Service and disruption budget. Omitted: you run them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envoys: Option<Envoys>,

    /// Access logs, traces, trusted proxies and TLS shards. Omitted: as each of those says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,

    /// What other namespaces may claim. One grant must allow a listener whole. Omitted: only this namespace
    /// uses the fleet; it may always claim anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub grants: Vec<Grant>,

    /// What the load balancer in front can carry together. A port of another protocol is never added.
    /// Omitted: on a LoadBalancer Service the protocols of its own ports, otherwise both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2), extend("x-kubernetes-list-type" = "set"))]
    pub protocols: Option<Vec<Transport>>,

    /// Whether marline adds ports to the Service. If false, a listener's port must be on it already.
    /// Omitted: true.
    #[serde(default = "yes")]
    pub add_ports: bool,

    /// The ports on which clients reach the two shared ports. Omitted: the Service's ports, or their
    /// nodePorts on a Service of type NodePort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_ports: Option<ExternalPorts>,

    /// Whether routes of HTTPS listeners may set permitInsecure. If false, they redirect all the same.
    /// Omitted: true.
    #[serde(default = "yes")]
    pub permit_insecure: bool,

    /// LoadBalancer Services of this class are served on the fleet's address, under the same grants.
    /// Omitted: none are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_balancer_class: Option<LabelKey>,

    /// Where backends' addresses may lie. Omitted: anywhere but loopback, link-local and cloud metadata
    /// addresses, which are always refused.
    #[serde(default, rename = "backendCIDRs", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub backend_cidrs: Option<Vec<Cidr>>,
}

const NEEDS_SERVICE: &str =
    "name the Service in front of your Envoys, or set envoys to have marline run them";

impl EnvoyFleet {
    /// The name of its Service, which `spec.serviceName` may leave out.
    pub fn service_name(&self) -> &str {
        if self.spec.service_name.is_omitted() {
            self.metadata.name.as_deref().unwrap_or_default()
        } else {
            &self.spec.service_name
        }
    }
}

fn yes() -> bool {
    true
}

const PORTS_IN_ORDER: &str = "ports go up to 65535, and a range goes from the lower to the higher";

/// What some namespaces may claim.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// The namespaces, by their labels. An empty selector chooses every namespace.
    pub namespace_selector: LabelSelector,

    /// The hostnames that they may claim. A wildcard allows itself and every name under it. Omitted: any
    /// exact name, and no wildcard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub hostnames: Option<Vec<Hostname>>,

    /// The ports that they may claim besides the two shared ones, such as "53" or "5000-5999". Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "set", "x-kubernetes-validations" = [{
        "rule": "self.all(r, r.matches('^[0-9]+(-[0-9]+)?$') && int(r.substring(r.indexOf('-') + 1)) <= 65535 \
                 && int(r.split('-', 2)[0]) <= int(r.substring(r.indexOf('-') + 1)))",
        "message": PORTS_IN_ORDER,
    }]))]
    #[schemars(length(max = 64))]
    pub ports: Vec<PortRange>,
}

/// The ports on which clients reach the shared ports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExternalPorts {
    /// For plain HTTP. Omitted: as the Service has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub http: Option<u16>,

    /// For HTTPS; redirects name it. Omitted: as the Service has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub https: Option<u16>,
}

/// What a port carries. Each has its own port numbers.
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
#[strum(serialize_all = "UPPERCASE")]
pub enum Transport {
    /// Connections.
    Tcp,
    /// Datagrams.
    Udp,
}
