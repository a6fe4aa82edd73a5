//! The one way to write: as the leader, within a deadline, and only to the version that was observed.

use hyper::{Request, header};
use k8s_openapi::{
    api::events::v1::Event,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{
    Client, Resource,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    core::request,
};
use opentelemetry::{KeyValue, metrics::Counter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::{debug, warn};

use crate::{Error, Key, Leadership, Version, status::shorten, telemetry};

/// Spares the server from sending back, and us from parsing, what was just written.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The type of an Event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Severity {
    /// Things are going as they should.
    Normal,
    /// Someone should look.
    Warning,
}

/// Writes under one field manager. Each method takes the object as it was observed, and fails with
/// [`Error::Stale`] if it has changed, gone or been replaced since.
#[derive(Clone)]
pub struct Writer {
    client: Client,
    leadership: Leadership,
    manager: &'static str,
    identity: String,
    writes: Counter<u64>,
}

impl Writer {
    pub(crate) fn new(client: Client, leadership: Leadership, manager: &'static str, identity: &str) -> Self {
        let writes = telemetry::meter()
            .u64_counter("marline.writes")
            .with_description("Writes to the API server, by kind and outcome.")
            .build();
        Self { client, leadership, manager, identity: identity.into(), writes }
    }

    /// Applies these fields, unforced, and withdraws those that this manager applied before.
    pub async fn apply<K: Kind>(&self, observed: &K, fields: Value) -> Result<Version, Error> {
        let patch = Patch::Apply(manifest(observed, fields));
        self.send(observed, collection(observed).patch(name(observed), &self.params(), &patch)).await
    }

    /// Compare-and-swap: a JSON merge patch, in which a list replaces the whole list and null removes a key.
    pub async fn merge<K: Kind>(&self, observed: &K, patch: Value) -> Result<Version, Error> {
        let patch = Patch::Merge(pinned(observed.meta(), patch));
        self.send(observed, collection(observed).patch(name(observed), &self.params(), &patch)).await
    }

    /// Replaces the whole `status`.
    pub async fn replace_status<K: Kind>(&self, observed: &K, status: Value) -> Result<Version, Error> {
        let meta = observed.meta();
        let operations = serde_json::from_value(json!([
            { "op": "replace", "path": "/metadata/uid", "value": meta.uid },
            { "op": "replace", "path": "/metadata/resourceVersion", "value": meta.resource_version },
            { "op": "add", "path": "/status", "value": status },
        ]))?;
        self.patch_status(observed, &Patch::Json(operations)).await
    }

    /// Creates an object. If its name is taken, the view was stale.
    pub async fn create<K: Kind + Serialize>(&self, object: &K) -> Result<Version, Error> {
        let params = PostParams { field_manager: Some(self.manager.into()), ..PostParams::default() };
        self.send(object, collection(object).create(&params, serde_json::to_vec(object)?)).await
    }

    /// Deletes an object.
    pub async fn delete<K: Kind>(&self, observed: &K) -> Result<(), Error> {
        let ObjectMeta { uid, resource_version, .. } = observed.meta().clone();
        let params = DeleteParams::default().preconditions(Preconditions { resource_version, uid });
        self.send(observed, collection(observed).delete(name(observed), &params)).await.map(drop)
    }

    /// Emits an Event. Events are a courtesy, so a failure is only logged.
    pub async fn event<K: Kind>(&self, about: &K, severity: Severity, reason: &str, note: &str) {
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", name(about))),
                namespace: Some(about.meta().namespace.clone().unwrap_or_else(|| "default".into())),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            regarding: Some(about.object_ref(&())),
            type_: Some(severity.to_string()),
            action: Some("Reconcile".into()),
            reason: Some(reason.into()),
            note: Some(shorten(note.into(), 1024)),
            reporting_controller: Some(self.manager.into()),
            reporting_instance: Some(shorten(self.identity.clone(), 128)),
            ..Event::default()
        };
        match self.create(&event).await {
            Err(Error::Refused(error)) if !error.contains("being terminated") => {
                warn!(about = %Key::of(about), error, "an Event was refused");
            }
            _ => {}
        }
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    pub(crate) fn manager(&self) -> &'static str {
        self.manager
    }

    fn params(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.manager.into()), ..PatchParams::default() }
    }

    async fn patch_status<K: Kind>(&self, observed: &K, patch: &Patch<Value>) -> Result<Version, Error> {
        self.send(
            observed,
            collection(observed).patch_subresource("status", name(observed), &self.params(), patch),
        )
        .await
    }

    async fn send<K: Kind>(
        &self,
        object: &K,
        request: Result<Request<Vec<u8>>, request::Error>,
    ) -> Result<Version, Error> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            metadata: ObjectMeta,
        }

        let mut request = request.map_err(|error| Error::Refused(error.to_string()))?;
        request.headers_mut().insert(header::ACCEPT, header::HeaderValue::from_static(METADATA_ONLY));
        let reply = self.leadership.call(self.client.request::<Reply>(request)).await;
        let outcome = reply.as_ref().map_or_else(Error::outcome, |_| "written");
        debug!(kind = %K::kind(&()), key = %Key::of(object), outcome, "write");
        self.writes.add(1, &[KeyValue::new("kind", K::kind(&())), KeyValue::new("outcome", outcome)]);
        reply.map(|reply| Version::of(&reply.metadata))
    }
}

/// A kind that is known at compile time.
pub trait Kind: Resource<DynamicType = ()> + Sync {}
impl<K: Resource<DynamicType = ()> + Sync> Kind for K {}

pub(crate) fn collection<K: Kind>(object: &K) -> request::Request {
    request::Request::new(K::url_path(&(), object.meta().namespace.as_deref()))
}

fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

/// Without the uid, applying to an object that is gone would create it.
fn pinned(meta: &ObjectMeta, body: Value) -> Value {
    let mut pinned = json!({ "metadata": { "uid": meta.uid, "resourceVersion": meta.resource_version } });
    if let (Some(pinned), Value::Object(body)) = (pinned.as_object_mut(), body) {
        for (key, value) in body {
            match (pinned.get_mut(&key), value) {
                (Some(Value::Object(pins)), Value::Object(metadata)) => pins.extend(metadata),
                (_, value) => drop(pinned.insert(key, value)),
            }
        }
    }
    pinned
}

fn manifest<K: Kind>(observed: &K, fields: Value) -> Value {
    let mut manifest = pinned(observed.meta(), fields);
    let identity = json!({ "apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": { "name": name(observed) } });
    json_patch::merge(&mut manifest, &identity);
    manifest
}
