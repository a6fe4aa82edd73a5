//! The baseline: a client that knows the final state in advance, and only writes it.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, Request, header};
use k8s_openapi::api::events::v1::Event;
use kube::{
    Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use marline_api::{
    foreign::kube_ovn::{Subnet, Vpc},
    peering::VpcPeering,
};
use serde_json::json;

use super::topology::{AT_ONCE, TENANT};
use crate::rig::Cluster;

/// One request, encoded before the clock starts.
pub struct Write {
    method: Method,
    format: &'static str,
    path: String,
    body: Vec<u8>,
}

/// The writes that the operator needs for what it left changed or made: up to the guards, and from the links on.
pub async fn record(cluster: &Cluster) -> Result<[Vec<Write>; 2]> {
    fn patch<K: Resource<DynamicType = ()>>(object: &K, suffix: &str, body: &serde_json::Value) -> Write {
        let path =
            format!("{}/{}{suffix}", K::url_path(&(), object.meta().namespace.as_deref()), object.name_any());
        let format =
            if body.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        Write { method: Method::PATCH, format, path, body: body.to_string().into() }
    }
    let (all, mut guards, mut writes) = (ListParams::default(), Vec::new(), Vec::new());
    for one in cluster.all::<Vpc>().list(&all).await? {
        let (metadata, spec) = (json!({ "annotations": one.annotations() }), &one.spec);
        guards.push(patch(
            &one,
            "",
            &json!({ "metadata": metadata, "spec": { "policyRoutes": spec.policy_routes } }),
        ));
        writes.push(patch(
            &one,
            "",
            &json!({ "spec": { "vpcPeerings": spec.vpc_peerings, "staticRoutes": spec.static_routes } }),
        ));
    }
    for one in cluster.all::<Subnet>().list(&all).await? {
        let spec = json!({ "allowSubnets": one.spec.allow_subnets, "acls": one.spec.acls });
        guards.push(patch(
            &one,
            "",
            &json!({ "metadata": { "annotations": one.annotations() }, "spec": spec }),
        ));
    }
    for one in cluster.all::<VpcPeering>().list(&all).await? {
        writes.push(patch(
            &one,
            "/status",
            &json!([{ "op": "add", "path": "/status", "value": one.status }]),
        ));
    }
    let events = cluster.namespaced::<Event>(TENANT).list(&all).await?;
    for event in events.into_iter().filter(|event| event.reason.as_deref() == Some("Established")) {
        let metadata = ObjectMeta { name: event.metadata.name.clone(), ..ObjectMeta::default() };
        let body = serde_json::to_vec(&Event { metadata, ..event })?;
        writes.push(Write {
            method: Method::POST,
            format: "application/json",
            path: Event::url_path(&(), Some(TENANT)),
            body,
        });
    }
    Ok([guards, writes])
}

pub async fn replay(client: &Client, [guards, rest]: [Vec<Write>; 2]) -> Result<()> {
    let earliest = tokio::time::sleep(Duration::from_millis(200));
    send(client, guards).await?;
    earliest.await;
    send(client, rest).await
}

async fn send(client: &Client, writes: Vec<Write>) -> Result<()> {
    let sends = stream::iter(writes).map(|Write { method, format, path, body }| async move {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, format)
            .header(header::ACCEPT, "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");
        anyhow::Ok(client.request_text(request.body(body)?).await.map(drop)?)
    });
    sends.buffer_unordered(AT_ONCE).try_collect().await
}
