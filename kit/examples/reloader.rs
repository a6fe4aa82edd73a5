//! A small operator on the lean cache: it rolls a Deployment when the Secret that it names changes.
//!
//! ```text
//! kubectl apply -f kit/examples/reloader.yaml
//! cargo run --example reloader
//! kubectl annotate deployment shop reloader.example.com/secret=shop-credentials
//! ```
//!
//! It holds only the Secrets that Deployments name, and follows the CacheTrackingPolicy whose consumer is
//! `reloader`. The policy is optional: an operator can send [`Settings`] from its flags, with no `consumer`.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
use kube::ResourceExt;
use marline_api::cache::CacheTrackingPolicy;
use marline_kit::{
    Controller, Index, Key, LeaseSettings, Next, Outcome, Reconciler, Runtime, ShortHash, Store, Watch,
    Writer, health,
    lean::{Label, Lean, LeanCache, Settings, Tracking},
    telemetry::{LogFormat, Telemetry},
};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

const NAME: &str = "reloader";
const NAMES_SECRET: &str = "reloader.example.com/secret";
const DIGEST: &str = "reloader.example.com/digest";

const BY_SECRET: Index<Deployment> =
    Index::new("secret", |deployment| secret_of(deployment).iter().map(Key::to_string).collect());

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let telemetry = Telemetry::install(NAME, LogFormat::default())?;
    let http = TcpListener::bind("127.0.0.1:8090").await?;
    let lease = LeaseSettings {
        namespace: NAME.into(),
        name: NAME.into(),
        duration: std::time::Duration::from_secs(15),
    };
    let runtime = Runtime::start(marline_kit::connect(NAME).await?, lease).await?;

    let secrets = Lean::new(&runtime, NAME, follow_policy(&runtime)).cache::<Secret>();
    let deployments = Store::default();

    // The unit of work is a Secret. It is due when it changes, and when a Deployment that names it does.
    let mut controller = Controller::new(&runtime, NAME);
    let queue = controller.queue();
    secrets.subscribe(move |key| queue.add(key.clone()));
    controller
        .watch(Watch::new(&deployments), |change| change.both().filter_map(secret_of).collect::<Vec<_>>());
    controller.spawn(Arc::new(Reloader { secrets, deployments, writer: runtime.writer(NAME) }), 4);

    health::serve(&runtime, http, telemetry.registry());
    Ok(runtime.run_until(async { drop(tokio::signal::ctrl_c().await) }).await?)
}

/// The settings of the first policy by name for this consumer. Without one, or without the CRD, the cache
/// works and labels nothing.
fn follow_policy(runtime: &Runtime) -> watch::Receiver<Settings> {
    let (steer, settings) = watch::channel(Settings::default());
    let policies = Store::<CacheTrackingPolicy>::default();
    let known = policies.clone();
    let update = move || {
        let ours = known.list().into_iter().find(|policy| policy.spec.consumer() == NAME);
        steer.send_replace(ours.map_or_else(Settings::default, |policy| {
            let (key, value) = policy.spec.label();
            let tracking = Tracking {
                consumer: Some(NAME.into()),
                label: Label { key, value },
                also_track: policy.spec.also_track_labels.iter().map(ToString::to_string).collect(),
                label_on_read: policy.spec.label_on_read(),
            };
            Settings { max_held_bytes: policy.spec.max_held_bytes(), tracking: Some(tracking) }
        }));
    };
    Watch::new(&policies).spawn(runtime, move |_| update(), || ());
    settings
}

fn secret_of(deployment: &Deployment) -> Option<Key> {
    Some(Key::namespaced(&deployment.namespace()?, deployment.annotations().get(NAMES_SECRET)?))
}

struct Reloader {
    secrets: LeanCache<Secret>,
    deployments: Store<Deployment>,
    writer: Writer,
}

impl Reconciler for Reloader {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        self.deployments.list().iter().filter_map(|deployment| secret_of(deployment)).collect()
    }

    async fn reconcile(&self, key: &Key) -> Outcome {
        let users = self.deployments.lookup(&BY_SECRET, &key.to_string());
        if users.is_empty() {
            self.secrets.release(key);
            return Ok(Next::OnChange);
        }
        // A Secret that does not exist is in use too, so the subscriber hears when it appears.
        let Some(secret) = self.secrets.get(key).await? else { return Ok(Next::OnChange) };
        // Of the data, so that a new label rolls nothing.
        let digest = ShortHash::of(&json!([secret.metadata.uid, secret.data]).to_string()).to_string();

        for deployment in users {
            let template = deployment.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref());
            if template.and_then(|meta| meta.annotations.as_ref()?.get(DIGEST)) != Some(&digest) {
                let patch =
                    json!({ "spec": { "template": { "metadata": { "annotations": { DIGEST: digest } } } } });
                self.deployments.shows(self.writer.merge(&*deployment, patch).await?).await;
            }
        }
        Ok(Next::OnChange)
    }
}
