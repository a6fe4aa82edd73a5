//! The Service, Deployment and disruption budget of the Envoys that marline runs. They match `config/envoy`.

mod drift;
mod pod;

use std::{collections::BTreeMap, net::IpAddr};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use marline_api::{
    LabelValue,
    listeners::{EnvoyFleet, Envoys, Reason, ServiceType},
};
use marline_kit::{Key, Verdict};
use serde_json::{Value, json};

pub(crate) use self::drift::patch;
pub use self::pod::PodSettings;
use crate::{
    model::{Port, gateway_of},
    source::{Infrastructure, MADE_FOR, own_name, service_of_fleet},
};

/// On all that marline makes for a fleet, and on its pods. The value is the name that they share.
pub(crate) const LABEL: &str = "marline.dev/envoys";
const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const CLASS_NAME: &str = "gateway.networking.k8s.io/gateway-class-name";
const FIRST_REPLICAS: u16 = 2;

/// The Envoys of a fleet, or of one Gateway.
pub(crate) struct Workload {
    pub fleet: Key,
    /// That of each object.
    pub key: Key,
    envoys: Envoys,
    /// For the pods too.
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    /// A Gateway's, with what Envoy binds for each. A fleet starts with its two shared ones.
    ports: Option<BTreeMap<Port, u16>>,
    addresses: Vec<IpAddr>,
}

/// What would become of a fleet's Service, which is stored as given or not at all. `None` if the Envoys are run by
/// hand; an error if the Service is someone else's.
pub fn planned_service(fleet: &EnvoyFleet, stored: Option<&Value>) -> Option<Result<Service, Verdict>> {
    let workload = Workload::of_fleet(fleet)?;
    let mut service = workload.service();
    if let Some(stored) = stored {
        if stored["metadata"]["annotations"][MADE_FOR] != workload.fleet.name
            || stored["metadata"]["labels"][LABEL].is_null()
        {
            return Some(Err(workload.taken("Service")));
        }
        let patch = patch(stored, std::mem::replace(&mut service, stored.clone()));
        patch.inspect(|patch| json_patch::merge(&mut service, patch));
    }
    serde_json::from_value(service).ok().map(Ok)
}

/// The Secret with a fleet's xDS certificate. A Gateway's ends in a way that no fleet's does.
pub(crate) fn credentials_of(fleet: &Key) -> Key {
    let of_gateway = gateway_of(fleet).map(|it| format!("{}.xds", own_name(it.key()).name));
    Key { name: of_gateway.unwrap_or_else(|| format!("{}-xds", fleet.name)), ..fleet.clone() }
}

impl Workload {
    /// `None` if they are run by hand.
    pub fn of_fleet(fleet: &EnvoyFleet) -> Option<Self> {
        Some(Self {
            fleet: Key::of(fleet),
            key: service_of_fleet(fleet),
            envoys: fleet.spec.envoys.clone()?,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            ports: None,
            addresses: Vec::new(),
        })
    }

    pub fn of_gateway(
        fleet: &Key,
        gateway: &Key,
        infrastructure: Infrastructure,
        ports: BTreeMap<Port, u16>,
    ) -> Self {
        let Infrastructure { class, envoys, mut labels, annotations, addresses } = infrastructure;
        for (key, name) in [(GATEWAY_NAME, gateway.name.clone()), (CLASS_NAME, class)] {
            labels.remove(key);
            labels.extend(name.parse::<LabelValue>().is_ok().then(|| (key.into(), name)));
        }
        Self {
            fleet: fleet.clone(),
            key: own_name(gateway),
            envoys,
            labels,
            annotations,
            ports: Some(ports),
            addresses,
        }
    }

    pub fn taken(&self, kind: &str) -> Verdict {
        let (whose, fix) = if self.ports.is_some() {
            ("Gateway", "rename the Gateway")
        } else {
            ("fleet", "choose another spec.serviceName")
        };
        let message = format!("{kind} {} exists and is not this {whose}'s: delete it, or {fix}", self.key);
        Verdict::stalled(marline_kit::Reason::FieldContested, message)
    }

    pub fn service(&self) -> Value {
        let service = self.envoys.service.clone().unwrap_or_default();
        let port = |name: &str, port: u16, target: u16| json!({"name": name, "port": port, "targetPort": target, "protocol": "TCP"});
        let mut spec = json!({
            "type": service.type_,
            "externalTrafficPolicy": (service.type_ != ServiceType::ClusterIP).then(|| service.external_traffic_policy.unwrap_or_default()),
            "selector": self.selector(),
            "ports": [port("http", 80, pod::HTTP_PORT), port("https", 443, pod::HTTPS_PORT)],
        });
        if let Some(ports) = &self.ports {
            let entry = |(&Port { number, transport }, target): (&Port, &u16)| {
                let name = format!("{transport}-{number}").to_lowercase();
                json!({"name": name, "port": number, "targetPort": target, "protocol": transport})
            };
            spec["ports"] = ports.iter().map(entry).collect();
            // Never externalIPs, with which a Gateway could capture the traffic to any address.
            spec["loadBalancerIP"] = json!(self.addresses.first());
            if self.addresses.len() > 1 {
                spec["ipFamilyPolicy"] = "PreferDualStack".into();
            }
        }
        let annotations = service.annotations.iter().map(|(key, value)| (key.clone(), value.to_string()));
        self.manifest(["v1", "Service"], annotations, &spec)
    }

    /// Unless it says how many there are, only a new Deployment does.
    pub fn deployment(&self, settings: &PodSettings, exists: bool) -> Value {
        let spec = json!({
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
            "selector": {"matchLabels": self.selector()},
            "template": pod::template(self, settings),
        });
        let mut manifest = self.manifest(["apps/v1", "Deployment"], [], &spec);
        if let Some(replicas) = self.envoys.replicas.or((!exists).then_some(FIRST_REPLICAS)) {
            manifest["spec"]["replicas"] = replicas.into();
        }
        manifest
    }

    pub fn budget(&self) -> Value {
        let spec = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": self.selector()}});
        self.manifest(["policy/v1", "PodDisruptionBudget"], [], &spec)
    }

    /// What Kubernetes says of a rollout that cannot go on.
    pub fn rollout_failure(&self, deployment: &Deployment) -> Option<Verdict> {
        let status = deployment
            .status
            .as_ref()
            .filter(|it| it.observed_generation == deployment.metadata.generation)?;
        let failures = [("ReplicaFailure", "True"), ("Progressing", "False")];
        let failure =
            status.conditions.iter().flatten().find(|it| failures.contains(&(&it.type_, &it.status)))?;
        let (key, why) = (Key::of(deployment), failure.message.as_deref().unwrap_or(&failure.type_));
        let source = if self.ports.is_some() { "the EnvoyProfile" } else { "spec.envoys" };
        Some(Verdict::stalled(
            Reason::RolloutFailed,
            format!("Deployment {key} cannot roll out: look at its pods, and correct {source} ({why})"),
        ))
    }

    fn selector(&self) -> Value {
        json!({LABEL: self.key.name})
    }

    /// Where they have the same key, the annotations of the profile go before those of the Gateway.
    fn manifest(
        &self,
        [api_version, kind]: [&str; 2],
        annotations: impl IntoIterator<Item = (String, String)>,
        spec: &Value,
    ) -> Value {
        let mut annotations: BTreeMap<_, _> =
            self.annotations.clone().into_iter().chain(annotations).collect();
        drift::mark(&mut annotations, &self.labels, spec);
        annotations.insert(MADE_FOR.into(), self.fleet.name.clone());
        let mut labels = json!(self.labels);
        json_patch::merge(
            &mut labels,
            &json!({LABEL: self.key.name, "app.kubernetes.io/managed-by": "marline"}),
        );
        let metadata = json!({"namespace": self.key.namespace, "name": self.key.name, "labels": labels, "annotations": annotations});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}
