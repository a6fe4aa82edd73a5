//! From a CiliumEndpoint to its entry in a slice.

use std::{net::IpAddr, sync::Arc};

use kube::{Resource, api::ObjectMeta};
use marline_api::foreign::cilium::{CiliumEndpoint, EndpointStatus, Entry, Unknown};
use serde::Deserialize;

use super::{metadata::Metadata, shape::Shape};

/// Fields of a status that no release of Cilium puts in a slice. Holding them would double the memory taken.
const LOCAL: [&str; 8] = [
    "controllers",
    "external-identifiers",
    "health",
    "log",
    "nodeName",
    "policy",
    "state",
    "visibility-policy-status",
];
/// Fields of an entry that never come from a field of that name in the status.
const DERIVED: [&str; 3] = ["id", "name", "pod-uid"];

/// A CiliumEndpoint, reduced to its entry as it is read.
#[derive(Debug, Clone, Deserialize, Resource)]
#[resource(inherit = CiliumEndpoint)]
#[serde(from = "WholeEndpoint")]
pub struct Endpoint {
    pub metadata: Metadata,
    pub entry: Result<Arc<Entry>, Incomplete>,
    /// The uid of its pod, while there is no entry to hold that.
    pub pod_uid: Option<String>,
}

/// Why an endpoint has no entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Incomplete {
    NoIdentity,
    NoAddress,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholeEndpoint {
    metadata: ObjectMeta,
    status: WholeStatus,
}

#[derive(Default, Deserialize)]
struct WholeStatus {
    #[serde(flatten)]
    status: EndpointStatus,
    #[serde(flatten)]
    other: Unknown,
}

impl From<WholeEndpoint> for Endpoint {
    fn from(WholeEndpoint { metadata, status: WholeStatus { status, mut other } }: WholeEndpoint) -> Self {
        other.retain(|name, _| !DERIVED.contains(&name.as_str()));
        let pod = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Pod");
        let entry = Entry {
            name: metadata.name.clone().unwrap_or_default(),
            id: status.identity.unwrap_or_default().id,
            pod_uid: pod.map(|pod| pod.uid.clone()),
            networking: status.networking.unwrap_or_default(),
            encryption: status.encryption.unwrap_or_default(),
            named_ports: status.named_ports,
            service_account: status.service_account.filter(|name| !name.is_empty()),
            other,
        };

        let mut addresses =
            entry.networking.addressing.iter().flat_map(|pair| pair.ipv4.iter().chain(&pair.ipv6));
        let entry = if entry.id <= 0 {
            Err(Incomplete::NoIdentity)
        } else if addresses.any(|address| address.parse::<IpAddr>().is_ok()) {
            Ok(Arc::new(entry))
        } else {
            Err(Incomplete::NoAddress)
        };
        let pod_uid = pod.filter(|_| entry.is_err()).map(|pod| pod.uid.clone());
        Self { metadata: metadata.into(), entry, pod_uid }
    }
}

impl Endpoint {
    /// Without what no slice will need, given the shape of an entry. The store's key names it.
    pub fn trimmed(mut self, shape: Option<&Shape>) -> Self {
        if let Ok(entry) = &mut self.entry {
            let is_needed =
                |name: &str| !LOCAL.contains(&name) || shape.is_some_and(|shape| shape.names(name));
            let other = &mut Arc::make_mut(entry).other;
            // An emptied map would still hold its node.
            *other = std::mem::take(other).into_iter().filter(|(name, _)| is_needed(name)).collect();
        }
        Self { metadata: Metadata::default(), ..self }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn entry(status: &Value) -> Result<Arc<Entry>, Incomplete> {
        let owner =
            |kind| json!({ "apiVersion": "v1", "kind": kind, "name": "web", "uid": format!("{kind}-uid") });
        let metadata = json!({ "name": "web", "ownerReferences": [owner("Node"), owner("Pod")] });
        Endpoint::deserialize(json!({ "metadata": metadata, "status": status })).unwrap().trimmed(None).entry
    }

    fn complete() -> Value {
        json!({
            "id": 12, "identity": { "id": 4711, "labels": ["k8s:app=web"] }, "state": "ready",
            "networking": { "addressing": [{ "ipv6": "fd00::1", "new": 1 }], "node": "192.0.2.1", "new": 2 },
            "encryption": { "key": 3 }, "service-account": "web", "workload": { "name": "shop" },
            "named-ports": [{ "name": "http", "port": 80, "protocol": "TCP" }],
        })
    }

    #[test]
    fn an_entry_has_the_identity_the_pod_and_the_copied_fields() {
        let expected = json!({
            "name": "web", "id": 4711, "pod-uid": "Pod-uid",
            "networking": { "addressing": [{ "ipv6": "fd00::1", "new": 1 }], "node": "192.0.2.1", "new": 2 },
            "encryption": { "key": 3 }, "service-account": "web", "workload": { "name": "shop" },
            "named-ports": [{ "name": "http", "port": 80, "protocol": "TCP" }],
        });
        assert_eq!(json!(entry(&complete()).unwrap()), expected);
    }

    #[test]
    fn an_endpoint_needs_an_identity_and_an_address() {
        for (field, value, expected) in [
            ("identity", json!(null), Incomplete::NoIdentity),
            ("identity", json!({}), Incomplete::NoIdentity),
            ("networking", json!(null), Incomplete::NoAddress),
            ("networking", json!({ "addressing": [] }), Incomplete::NoAddress),
            ("networking", json!({ "addressing": [{}, { "ipv4": "soon" }] }), Incomplete::NoAddress),
        ] {
            let mut status = complete();
            status[field] = value;
            assert_eq!(entry(&status), Err(expected), "{status}");
        }
    }
}
