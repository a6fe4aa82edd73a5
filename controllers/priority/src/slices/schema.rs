//! Which fields the installed CRD of slices has, and fitting an entry to them.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Resource, api::ObjectMeta};
use marline_api::foreign::cilium::{CiliumEndpointSlice, Entry};
use serde::Deserialize;
use serde_json::Value;

/// Which of an entry's later additions the installed CRD has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fields {
    pub pod_uid: bool,
    pub service_account: bool,
    pub named_ports: bool,
}

impl Fields {
    pub const ALL: Self = Self { pod_uid: true, service_account: true, named_ports: true };

    pub fn includes(self, other: Self) -> bool {
        self.pod_uid >= other.pod_uid
            && self.service_account >= other.service_account
            && self.named_ports >= other.named_ports
    }

    /// The entry to write: without what the CRD would prune, and with what we do not know of the one `held`.
    pub fn fit(self, wanted: &Arc<Entry>, held: Option<&Arc<Entry>>) -> Arc<Entry> {
        // What the server holds fits its schema.
        if held.map_or(self == Self::ALL, |held| held == wanted) {
            return wanted.clone();
        }
        let mut entry = Entry::clone(wanted);
        entry.pod_uid.take_if(|_| !self.pod_uid);
        entry.service_account.take_if(|_| !self.service_account);
        entry.named_ports.retain(|_| self.named_ports);
        if let Some(held) = held {
            inherit(&mut entry, held);
        }
        Arc::new(entry)
    }
}

fn inherit(entry: &mut Entry, held: &Entry) {
    entry.other.clone_from(&held.other);
    entry.networking.other.clone_from(&held.networking.other);
    entry.encryption.other.clone_from(&held.encryption.other);
    for pair in &mut entry.networking.addressing {
        let same =
            held.networking.addressing.iter().find(|old| (&old.ipv4, &old.ipv6) == (&pair.ipv4, &pair.ipv6));
        pair.other = same.map(|old| old.other.clone()).unwrap_or_default();
    }
    for port in &mut entry.named_ports {
        let same = held.named_ports.iter().find(|old| old.name == port.name);
        port.other = same.map(|old| old.other.clone()).unwrap_or_default();
    }
}

/// The CRD of slices, reduced to the fields of an entry.
#[derive(Debug, Clone, Deserialize, Resource)]
#[resource(inherit = CustomResourceDefinition)]
#[serde(from = "WholeCrd")]
pub struct SliceCrd {
    metadata: ObjectMeta,
    pub fields: Fields,
}

#[derive(Deserialize)]
struct WholeCrd {
    metadata: ObjectMeta,
    spec: BTreeMap<String, Value>,
}

impl From<WholeCrd> for SliceCrd {
    fn from(WholeCrd { metadata, spec }: WholeCrd) -> Self {
        let mut versions = spec.get("versions").and_then(Value::as_array).into_iter().flatten();
        let ours = versions.find(|version| version["name"] == *CiliumEndpointSlice::version(&()));
        let entry = ours.and_then(|it| it.pointer("/schema/openAPIV3Schema/properties/endpoints/items"));
        let has = |field: &str| {
            entry.is_none_or(|entry| {
                entry["x-kubernetes-preserve-unknown-fields"] == true
                    || entry["properties"].get(field).is_some()
            })
        };
        let fields = Fields {
            pod_uid: has("pod-uid"),
            service_account: has("service-account"),
            named_ports: has("named-ports"),
        };
        Self { metadata, fields }
    }
}
