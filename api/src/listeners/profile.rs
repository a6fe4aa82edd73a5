//! What an EnvoyProfile declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Envoys, Traffic};
use crate::{Cidr, ObjectName};

/// How the Envoys of Gateways run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "EnvoyProfile",
    namespaced,
    derive = "PartialEq",
    doc = "Settings for the Envoys that marline runs for each Gateway. A GatewayClass names one for all of its \
           Gateways. A Gateway may name another in its own namespace, with only envoys.replicas, envoys.resources, \
           traffic.clientAddress, traffic.tlsShards and traffic.shardRoutes. Whichever names it reports its faults.",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct EnvoyProfileSpec {
    /// The pods and their Service. Omitted: as each of its fields says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envoys: Option<Envoys>,

    /// Access logs, traces, trusted proxies and TLS shards. Omitted: as each of those says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,

    /// Where backends' addresses may lie. Omitted: anywhere but loopback, link-local and cloud metadata
    /// addresses, which are always refused.
    #[serde(default, rename = "backendCIDRs", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub backend_cidrs: Option<Vec<Cidr>>,

    /// The most replicas that a Gateway's own profile may ask for. Omitted: 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1000))]
    pub max_replicas: Option<u16>,

    /// The prefixes, such as service.beta.kubernetes.io, that the keys of a Gateway's infrastructure labels and
    /// annotations may have. Omitted: only keys with no prefix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub allowed_metadata_prefixes: Vec<ObjectName>,
}
