//! CiliumEndpoint and CiliumEndpointSlice.

use std::{collections::BTreeMap, sync::Arc};

use kube::{api::ObjectMeta, core::TypeMeta};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Keys that marline does not know, kept because it writes a slice's entries back whole.
pub type Unknown = BTreeMap<String, Value>;

/// One pod, as the agent on its node describes it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CiliumEndpoint {
    /// Its metadata. The pod is among its owners.
    pub metadata: ObjectMeta,
    /// All that there is to know; it has no spec.
    pub status: EndpointStatus,
}

/// The parts of an endpoint that other nodes need.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct EndpointStatus {
    /// Its security identity.
    pub identity: Option<Identity>,
    /// Its addresses.
    pub networking: Option<Networking>,
    /// The key that traffic to it is encrypted with.
    pub encryption: Option<Encryption>,
    /// The ports that policies may name.
    pub named_ports: Vec<NamedPort>,
    /// Its pod's ServiceAccount.
    pub service_account: Option<String>,
}

/// A security identity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// Its number; 0 is none.
    pub id: i64,
}

/// Endpoints of one namespace, which agents watch in place of each endpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CiliumEndpointSlice {
    /// Its `apiVersion` and `kind`, which a new slice needs.
    #[serde(flatten, skip_deserializing)]
    pub types: Option<TypeMeta>,
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The namespace of its endpoints.
    pub namespace: String,
    /// Its entries. One that does not parse keeps only its name, and so compares as out of date.
    #[serde(deserialize_with = "lenient_entries")]
    pub endpoints: Vec<Arc<Entry>>,
}

/// One endpoint in a slice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Entry {
    /// The name of the CiliumEndpoint.
    pub name: String,
    /// The number of its security identity.
    pub id: i64,
    /// The uid of its pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_uid: Option<String>,
    /// Its addresses.
    pub networking: Networking,
    /// The key that traffic to it is encrypted with.
    pub encryption: Encryption,
    /// The ports that policies may name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named_ports: Vec<NamedPort>,
    /// Its pod's ServiceAccount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    /// The other keys.
    #[serde(flatten)]
    pub other: Unknown,
}

/// Where an endpoint is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Networking {
    /// Its own addresses.
    pub addressing: Vec<Addresses>,
    /// The address of its node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The other keys.
    #[serde(flatten)]
    pub other: Unknown,
}

/// An address in either IP family, or in both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Addresses {
    /// The IPv4 one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The IPv6 one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The other keys.
    #[serde(flatten)]
    pub other: Unknown,
}

/// How traffic to an endpoint is encrypted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Encryption {
    /// The index of the key; absent or 0 without encryption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<i64>,
    /// The other keys.
    #[serde(flatten)]
    pub other: Unknown,
}

/// A container's port.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedPort {
    /// Its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its number. Cilium's schema takes any integer, but a number that is no port must not reach a slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// `TCP`, `UDP` and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// The other keys.
    #[serde(flatten)]
    pub other: Unknown,
}

fn lenient_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Arc<Entry>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Parsed {
        Whole(Arc<Entry>),
        Broken {
            #[serde(default)]
            name: String,
        },
    }

    let entries = Vec::deserialize(deserializer)?.into_iter().map(|parsed| match parsed {
        Parsed::Whole(entry) => entry,
        Parsed::Broken { name } => Arc::new(Entry { name, ..Entry::default() }),
    });
    Ok(entries.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_broken_entry_spoils_neither_its_slice_nor_its_neighbour() {
        let good = json!({
            "name": "good", "id": 7, "encryption": {}, "workload": "shop",
            "networking": { "addressing": [{ "ipv4": "10.0.0.1", "zone": "a" }] },
        });
        let bad = json!({ "name": "bad", "id": 8, "named-ports": [{ "port": 70_000 }] });
        let slice = CiliumEndpointSlice::deserialize(json!({ "endpoints": [good, bad] })).unwrap();
        assert_eq!(json!(slice.endpoints[0]), good);
        assert_eq!(*slice.endpoints[1], Entry { name: "bad".into(), ..Entry::default() });
    }
}
