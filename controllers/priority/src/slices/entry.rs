//! From a CiliumEndpoint to its entry in a slice.

use std::{net::IpAddr, sync::Arc};

use kube::Resource;
use marline_api::foreign::cilium::{CiliumEndpoint, Entry, Unknown};
use serde::Deserialize;

use super::metadata::Metadata;

/// A CiliumEndpoint, reduced to its entry as it is read.
#[derive(Debug, Clone, Deserialize, Resource)]
#[resource(inherit = CiliumEndpoint)]
#[serde(from = "CiliumEndpoint")]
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

impl From<CiliumEndpoint> for Endpoint {
    fn from(CiliumEndpoint { metadata, status }: CiliumEndpoint) -> Self {
        let pod = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Pod");
        let mut entry = Entry {
            name: metadata.name.clone().unwrap_or_default(),
            id: status.identity.unwrap_or_default().id,
            pod_uid: pod.map(|pod| pod.uid.clone()),
            networking: status.networking.unwrap_or_default(),
            encryption: status.encryption.unwrap_or_default(),
            named_ports: status.named_ports,
            service_account: status.service_account.filter(|name| !name.is_empty()),
            other: Unknown::new(),
        };
        // The slice's schema might prune them, and the entry would then never look written.
        unknowns(&mut entry).for_each(Unknown::clear);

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

fn unknowns(entry: &mut Entry) -> impl Iterator<Item = &mut Unknown> {
    let addresses = entry.networking.addressing.iter_mut().map(|pair| &mut pair.other);
    let ports = entry.named_ports.iter_mut().map(|port| &mut port.other);
    [&mut entry.other, &mut entry.networking.other, &mut entry.encryption.other]
        .into_iter()
        .chain(addresses)
        .chain(ports)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::slices::schema::Fields;

    fn entry(status: &Value) -> Result<Arc<Entry>, Incomplete> {
        let owner =
            |kind| json!({ "apiVersion": "v1", "kind": kind, "name": "web", "uid": format!("{kind}-uid") });
        let metadata = json!({ "name": "web", "ownerReferences": [owner("Node"), owner("Pod")] });
        Endpoint::deserialize(json!({ "metadata": metadata, "status": status })).unwrap().entry
    }

    fn complete() -> Value {
        json!({
            "id": 12, "identity": { "id": 4711, "labels": ["k8s:app=web"] }, "state": "ready",
            "networking": { "addressing": [{ "ipv6": "fd00::1", "new": 1 }], "node": "192.0.2.1", "new": 2 },
            "encryption": { "key": 3 }, "service-account": "web",
            "named-ports": [{ "name": "http", "port": 80, "protocol": "TCP" }],
        })
    }

    #[test]
    fn an_entry_has_the_identity_the_pod_and_the_copied_fields() {
        let expected = json!({
            "name": "web", "id": 4711, "pod-uid": "Pod-uid",
            "networking": { "addressing": [{ "ipv6": "fd00::1" }], "node": "192.0.2.1" },
            "encryption": { "key": 3 }, "service-account": "web",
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

    #[test]
    fn an_entry_loses_what_the_crd_lacks_and_keeps_what_we_do_not_know() {
        let held = json!({
            "name": "web", "id": 1, "workload": "shop", "encryption": { "mode": "a" },
            "networking": { "addressing": [{ "ipv4": "10.0.0.9", "zone": "x" }, { "ipv6": "fd00::1", "zone": "y" }] },
        });
        let old_crd = Fields { pod_uid: false, service_account: false, named_ports: false };
        let fitted = old_crd.fit(&entry(&complete()).unwrap(), Some(&Arc::deserialize(held).unwrap()));
        let expected = json!({
            "name": "web", "id": 4711, "workload": "shop", "encryption": { "key": 3, "mode": "a" },
            "networking": { "addressing": [{ "ipv6": "fd00::1", "zone": "y" }], "node": "192.0.2.1" },
        });
        assert_eq!(json!(fitted), expected);
    }
}
