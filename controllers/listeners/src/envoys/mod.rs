//! The Service, Deployment and disruption budget of the Envoys that marline runs. They match `config/envoy`.

mod drift;
mod pod;

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use kube::{ResourceExt, api::ObjectMeta};
use marline_api::listeners::{EnvoyFleet, Envoys, Reason, ServiceType};
use marline_kit::{Key, Verdict};
use serde_json::{Value, json};

pub(crate) use self::drift::patch;
pub use self::pod::PodSettings;
use crate::source::service_of_fleet;

/// On all that marline makes for a fleet, and on its pods. The value is the name that they share.
pub(crate) const LABEL: &str = "marline.dev/envoys";
/// The name of that fleet, which a label may be too short for.
const FLEET: &str = "marline.dev/fleet";
const FIRST_REPLICAS: u16 = 2;

/// The fleet that an object was made for.
pub(crate) fn fleet_of(meta: &ObjectMeta) -> Option<Key> {
    Some(Key::namespaced(meta.namespace.as_deref()?, meta.annotations.as_ref()?.get(FLEET)?))
}

/// What would become of a fleet's Service, which is stored as given or not at all. `None` if the Envoys are run by
/// hand; an error if the Service is someone else's.
pub fn planned_service(fleet: &EnvoyFleet, stored: Option<&Value>) -> Option<Result<Service, Verdict>> {
    let mut service = service_of(fleet)?;
    if let Some(stored) = stored {
        if stored["metadata"]["annotations"][FLEET] != fleet.name_any()
            || stored["metadata"]["labels"][LABEL].is_null()
        {
            return Some(Err(taken(&format!("Service {}", service_of_fleet(fleet)))));
        }
        let patch = patch(stored, std::mem::replace(&mut service, stored.clone()));
        patch.inspect(|patch| json_patch::merge(&mut service, patch));
    }
    serde_json::from_value(service).ok().map(Ok)
}

pub(crate) fn taken(object: &str) -> Verdict {
    let message =
        format!("{object} exists and is not this fleet's: delete it, or choose another spec.serviceName");
    Verdict::stalled(marline_kit::Reason::FieldContested, message)
}

pub(crate) fn service_of(fleet: &EnvoyFleet) -> Option<Value> {
    let service = fleet.spec.envoys.as_ref()?.service.clone().unwrap_or_default();
    let port = |name: &str, port: u16, target: u16| json!({"name": name, "port": port, "targetPort": target, "protocol": "TCP"});
    let spec = json!({
        "type": service.type_,
        "externalTrafficPolicy": (service.type_ != ServiceType::ClusterIP).then(|| service.external_traffic_policy.unwrap_or_default()),
        "selector": selector(fleet),
        "ports": [port("http", 80, pod::HTTP_PORT), port("https", 443, pod::HTTPS_PORT)],
    });
    let annotations = service.annotations.iter().map(|(key, value)| (key.clone(), value.to_string()));
    Some(manifest(fleet, ["v1", "Service"], annotations.collect(), &spec))
}

/// Unless the fleet says how many there are, only a new Deployment does.
pub(crate) fn deployment_of(
    fleet: &EnvoyFleet,
    envoys: &Envoys,
    settings: &PodSettings,
    exists: bool,
) -> Value {
    let spec = json!({
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "selector": {"matchLabels": selector(fleet)},
        "template": pod::template(fleet, envoys, settings),
    });
    let mut manifest = manifest(fleet, ["apps/v1", "Deployment"], BTreeMap::new(), &spec);
    if let Some(replicas) = envoys.replicas.or((!exists).then_some(FIRST_REPLICAS)) {
        manifest["spec"]["replicas"] = replicas.into();
    }
    manifest
}

pub(crate) fn budget_of(fleet: &EnvoyFleet) -> Value {
    let spec = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": selector(fleet)}});
    manifest(fleet, ["policy/v1", "PodDisruptionBudget"], BTreeMap::new(), &spec)
}

/// What Kubernetes says of a rollout that cannot go on.
pub(crate) fn rollout_failure(deployment: &Deployment) -> Option<Verdict> {
    let status =
        deployment.status.as_ref().filter(|it| it.observed_generation == deployment.metadata.generation)?;
    let failures = [("ReplicaFailure", "True"), ("Progressing", "False")];
    let failure =
        status.conditions.iter().flatten().find(|it| failures.contains(&(&it.type_, &it.status)))?;
    let (key, why) = (Key::of(deployment), failure.message.as_deref().unwrap_or(&failure.type_));
    Some(Verdict::stalled(
        Reason::RolloutFailed,
        format!("Deployment {key} cannot roll out: look at its pods, and correct spec.envoys ({why})"),
    ))
}

fn selector(fleet: &EnvoyFleet) -> Value {
    json!({LABEL: fleet.service_name()})
}

fn manifest(
    fleet: &EnvoyFleet,
    [api_version, kind]: [&str; 2],
    mut annotations: BTreeMap<String, String>,
    spec: &Value,
) -> Value {
    drift::mark(&mut annotations, spec);
    annotations.insert(FLEET.into(), fleet.name_any());
    let labels = json!({LABEL: fleet.service_name(), "app.kubernetes.io/managed-by": "marline"});
    let metadata = json!({"namespace": fleet.metadata.namespace, "name": fleet.service_name(), "labels": labels, "annotations": annotations});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}
