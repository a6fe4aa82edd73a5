//! An Envoy's pod.

use std::time::Duration;

use marline_api::listeners::{Envoys, Image, Resources, Timeout};
use marline_xds::XdsAddress;
use serde_json::{Value, json};

use super::{LABEL, Workload, credentials_of};

pub(super) const HTTP_PORT: u16 = 10080;
pub(super) const HTTPS_PORT: u16 = 10443;
const READY_PORT: u16 = 10900;
const METRICS_PORT: u16 = 10901;
const DRAIN_TIME: Duration = Duration::from_mins(1);

/// What the operator knows of every fleet's pods.
#[derive(Debug, Clone)]
pub struct PodSettings {
    /// For a fleet that names none.
    pub envoy_image: Image,
    /// marline's own, which writes the bootstrap and drains.
    pub self_image: Image,
    /// Where the pods reach xDS.
    pub xds_address: XdsAddress,
}

pub(super) fn template(workload: &Workload, settings: &PodSettings) -> Value {
    let envoys = &workload.envoys;
    let mut labels = json!({"app.kubernetes.io/name": "marline-envoy"});
    json_patch::merge(&mut labels, &json!(workload.labels));
    json_patch::merge(&mut labels, &json!(envoys.pod_labels));
    labels[LABEL] = workload.key.name.clone().into();
    let mut annotations = json!({"kubectl.kubernetes.io/default-container": "envoy"});
    json_patch::merge(&mut annotations, &json!(workload.annotations));
    json_patch::merge(&mut annotations, &json!(envoys.pod_annotations));
    let mut nodes = json!({"kubernetes.io/os": "linux"});
    json_patch::merge(&mut nodes, &json!(envoys.node_selector));
    let over_nodes = json!([{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}]);
    let mut spread = envoys.topology_spread_constraints.as_ref().map_or(over_nodes, |it| json!(it));
    for constraint in spread.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        constraint.entry("labelSelector").or_insert_with(|| json!({"matchLabels": workload.selector()}));
    }
    let seconds = envoys.drain_time.as_ref().map_or(DRAIN_TIME, Timeout::duration).as_secs();
    let drain = json!({"args": ["envoy-drain", "--admin-socket=/config/admin.sock", "--delay=5s", "--handover=15s", format!("--timeout={seconds}s")]});
    let spec = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": seconds + 10,
        "nodeSelector": nodes,
        "tolerations": envoys.tolerations,
        "affinity": envoys.affinity,
        "topologySpreadConstraints": spread,
        "priorityClassName": envoys.priority_class_name,
        "imagePullSecrets": envoys.image_pull_secrets,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        // Envoy drops every connection on SIGTERM. As a sidecar it gets that only after `drain` has ended.
        "initContainers": [
            container("bootstrap", &settings.self_image, &bootstrap(workload, settings)),
            container("envoy", envoys.image.as_ref().unwrap_or(&settings.envoy_image), &envoy(envoys)),
        ],
        "containers": [container("drain", &settings.self_image, &drain)],
        "volumes": [
            {"name": "config", "emptyDir": {}},
            {"name": "certs", "secret": {"secretName": credentials_of(&workload.fleet).name}},
        ],
    });
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}

fn container(name: &str, image: &Image, fields: &Value) -> Value {
    let mut container = json!({
        "name": name,
        "image": image,
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        "resources": {"requests": {"cpu": "5m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
    });
    json_patch::merge(&mut container, fields);
    container
}

fn bootstrap(workload: &Workload, settings: &PodSettings) -> Value {
    json!({
        "args": [
            "envoy-bootstrap",
            format!("--fleet={}", workload.fleet),
            format!("--xds-address={}", settings.xds_address),
            "--cert-dir=/certs",
            "--sds-dir=/config",
            "--admin-socket=/config/admin.sock",
            format!("--ready-port={READY_PORT}"),
            format!("--metrics-port={METRICS_PORT}"),
            "--output=/config/bootstrap.json",
        ],
        "env": [{
            "name": "MARLINE_ENVOY_MEMORY",
            "valueFrom": {"resourceFieldRef": {"containerName": "envoy", "resource": "limits.memory"}},
        }],
    })
}

fn envoy(envoys: &Envoys) -> Value {
    let Resources { requests, limits } = envoys.resources.unwrap_or_default();
    let (asked, most) = (requests.unwrap_or_default(), limits.unwrap_or_default());
    let memory = most.bytes().unwrap_or(asked.bytes().unwrap_or_default().max(1 << 30));
    let cpu = asked.millicores().unwrap_or(most.millicores().unwrap_or(u64::MAX).min(100));
    let workers = most.millicores().unwrap_or(cpu).div_ceil(1000).clamp(2, 64);
    let ports =
        [("http", HTTP_PORT), ("https", HTTPS_PORT), ("ready", READY_PORT), ("metrics", METRICS_PORT)];
    json!({
        "restartPolicy": "Always",
        "command": ["/usr/local/bin/envoy"],
        "args": [
            "--config-path", "/config/bootstrap.json", "--concurrency", workers.to_string(), "--disable-hot-restart",
            "--file-flush-interval-msec", "1000",
        ],
        "ports": ports.map(|(name, port)| json!({"name": name, "containerPort": port})),
        // No liveness probe: an Envoy that restarts while marline is away has nothing to serve.
        "readinessProbe": {"httpGet": {"path": "/ready", "port": READY_PORT}, "periodSeconds": 2, "timeoutSeconds": 3},
        "volumeMounts": [{"name": "config", "mountPath": "/config"}, {"name": "certs", "mountPath": "/certs", "readOnly": true}],
        "resources": {
            "requests": {"cpu": format!("{cpu}m"), "memory": quantity(asked.bytes().unwrap_or(128 << 20))},
            "limits": {"cpu": most.cpu, "memory": quantity(memory)},
        },
    })
}

fn quantity(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{}Mi", bytes >> 20) } else { bytes.to_string() }
}
