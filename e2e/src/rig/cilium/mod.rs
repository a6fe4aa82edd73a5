//! A stand-in for Cilium's agents: it writes CiliumEndpoints, and reads slices as they would.
//!
//! It works on plain JSON and shares no code with the slice writer, so that it can judge it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
};
use marline_api::foreign::cilium::{CiliumEndpoint, CiliumEndpointSlice};
use serde_json::{Value, json};

use super::{Cluster, eventually};

mod history;
mod operator;

pub use history::{History, Sighting};
pub use operator::CiliumOperator;

const AT_ONCE: usize = 8;

/// An endpoint to write.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The uid of the pod that owns it. No such pod exists, so leave it out under a garbage collector.
    pub pod: Option<String>,
    /// Its whole status.
    pub status: Value,
}

impl Endpoint {
    /// A complete endpoint with this security identity.
    pub fn new(namespace: &str, name: &str, identity: u32) -> Self {
        let [_, high, middle, low] = identity.to_be_bytes();
        let address =
            json!({"ipv4": format!("10.{high}.{middle}.{low}"), "ipv6": format!("fd00::{middle:x}:{low:x}")});
        let status = json!({
            "id": 17,
            "state": "ready",
            "identity": {"id": identity, "labels": [format!("k8s:io.kubernetes.pod.namespace={namespace}")]},
            "networking": {"addressing": [address], "node": "192.0.2.1"},
            "encryption": {"key": 3},
            "named-ports": [{"name": "http", "port": 8080, "protocol": "TCP"}],
            "service-account": "default",
        });
        Self { namespace: namespace.into(), name: name.into(), pod: None, status }
    }

    /// The same, owned by the pod with this number.
    #[must_use]
    pub fn of_pod(self, number: u32) -> Self {
        Self { pod: Some(format!("00000000-0000-4000-8000-{number:012}")), ..self }
    }
}

/// The agents of a cluster.
#[derive(Clone)]
pub struct Agents(Client);

impl Agents {
    /// Cilium's CRDs must be installed.
    pub fn new(cluster: &Cluster) -> Self {
        Self(cluster.client())
    }

    /// Creates the namespaces `prefix-0` and so on, and returns their names.
    pub async fn namespaces(cluster: &Cluster, prefix: &str, count: usize) -> Result<Vec<String>> {
        let names: Vec<_> = (0..count).map(|number| format!("{prefix}-{number}")).collect();
        let create = |name| async move {
            cluster
                .apply_object(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
                .await
        };
        stream::iter(&names).map(Ok).try_for_each_concurrent(AT_ONCE, create).await?;
        Ok(names)
    }

    /// The slices.
    pub fn slices(&self) -> Api<DynamicObject> {
        Api::all_with(self.0.clone(), &ApiResource::erase::<CiliumEndpointSlice>(&()))
    }

    fn endpoints(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.0.clone(), namespace, &ApiResource::erase::<CiliumEndpoint>(&()))
    }

    /// Creates or changes an endpoint.
    pub async fn put(&self, Endpoint { namespace, name, pod, status }: &Endpoint) -> Result<()> {
        let owner =
            pod.iter().map(|uid| json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}));
        let metadata = json!({"name": name, "ownerReferences": owner.collect::<Vec<_>>()});
        let object = json!({"apiVersion": "cilium.io/v2", "kind": "CiliumEndpoint", "metadata": metadata, "status": status});
        let params = PatchParams::apply("cilium-agent").force();
        self.endpoints(namespace).patch_metadata(name, &params, &Patch::Apply(object)).await?;
        Ok(())
    }

    /// Creates or changes many.
    pub async fn put_all(&self, endpoints: impl IntoIterator<Item = Endpoint>) -> Result<()> {
        let put = |endpoint| async move { self.put(&endpoint).await };
        stream::iter(endpoints).map(Ok).try_for_each_concurrent(AT_ONCE, put).await
    }

    /// Deletes an endpoint.
    pub async fn delete(&self, namespace: &str, name: &str) -> Result<()> {
        self.endpoints(namespace).delete(name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// The name of the slice that holds an endpoint, and its entry there.
    pub async fn entry(&self, namespace: &str, name: &str) -> Result<(String, Value)> {
        let slices = self.slices().list(&ListParams::default()).await?;
        let mut held =
            slices.iter().filter(|slice| slice.data["namespace"] == namespace).filter_map(|slice| {
                Some((slice.name_any(), entries(slice).iter().find(|entry| entry["name"] == name)?.clone()))
            });
        held.next().with_context(|| format!("no slice holds {namespace}/{name}"))
    }

    /// Waits until each complete endpoint is in exactly one slice with the right fields, and slices hold
    /// nothing else but the last entries of pods that turned incomplete.
    /// Returns the slice of each complete `namespace/name`.
    pub async fn wait_in_step(&self) -> Result<BTreeMap<String, String>> {
        eventually("the slices match the endpoints", || self.in_step()).await
    }

    async fn in_step(&self) -> Result<BTreeMap<String, String>> {
        let all = Api::<DynamicObject>::all_with(self.0.clone(), &ApiResource::erase::<CiliumEndpoint>(&()));
        let key = |it: &DynamicObject| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any());
        let endpoints = all.list(&ListParams::default()).await?;
        let mut due: BTreeMap<_, _> =
            endpoints.iter().filter_map(|it| Some((key(it), expected_entry(it)?))).collect();
        let mut incomplete: BTreeMap<_, _> = endpoints.iter().map(|it| (key(it), it)).collect();
        incomplete.retain(|key, _| !due.contains_key(key));
        let mut homes = BTreeMap::new();
        for slice in self.slices().list(&ListParams::default()).await? {
            let (name, held) = (slice.name_any(), entries(&slice));
            ensure!((1..=100).contains(&held.len()), "{name} has {} entries", held.len());
            for entry in held {
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                let key = format!("{}/{}", text(&slice.data["namespace"]), text(&entry["name"]));
                if let Some(endpoint) = incomplete.remove(&key) {
                    let pod = json!(endpoint.owner_references().first().map(|pod| &pod.uid));
                    let was_complete =
                        entry["id"].as_u64() > Some(0) && entry["networking"]["addressing"][0].is_object();
                    ensure!(
                        was_complete && entry["pod-uid"] == pod,
                        "{name} holds {entry} for an incomplete endpoint"
                    );
                    continue;
                }
                let expected =
                    due.remove(&key).with_context(|| format!("{key} in {name} is dead or a duplicate"))?;
                ensure!(*entry == expected, "{name} holds {entry} in place of {expected}");
                homes.insert(key, name.clone());
            }
        }
        ensure!(due.is_empty(), "{} endpoints are in no slice, such as {:?}", due.len(), due.keys().next());
        Ok(homes)
    }
}

fn entries(slice: &DynamicObject) -> &[Value] {
    slice.data["endpoints"].as_array().map(Vec::as_slice).unwrap_or_default()
}

fn expected_entry(endpoint: &DynamicObject) -> Option<Value> {
    let status = &endpoint.data["status"];
    status["networking"]["addressing"].get(0)?;
    u16::try_from(status["named-ports"][0]["port"].as_i64().unwrap_or_default()).ok()?;
    let mut entry = json!({"name": endpoint.name_any(), "id": status["identity"].get("id")?});
    for field in ["networking", "encryption", "named-ports", "service-account"] {
        entry[field] = status[field].clone();
    }
    if let Some(pod) = endpoint.owner_references().first() {
        entry["pod-uid"] = json!(pod.uid);
    }
    Some(entry)
}
