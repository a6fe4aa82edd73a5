//! The Envoys that marline runs for a fleet.

use std::{collections::BTreeMap, time::Duration};

use garde::Validate;
use k8s_openapi::api::core::v1::{Affinity, Toleration, TopologySpreadConstraint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Resources, Timeout};
use crate::{
    LabelKey, LabelValue, ObjectName,
    names::checked_string,
    pod_schema::as_in_a_pod,
    validation::{require, unique},
};

checked_string!(
    /// A container image.
    Image,
    max = 512,
    pattern = "^[A-Za-z0-9][-A-Za-z0-9._/:@]*$",
    grammar = "an image such as envoyproxy/envoy:distroless-v1.40.2"
);

const OWN_KEYS: &str = "keys under marline.dev/ are marline's own: use another";
const NO_OWN_KEYS: &str = "self.all(key, !key.startsWith('marline.dev/'))";
const DRAIN_TIMES: &str = "drainTime goes from 20s to 1h";

/// How the Envoys run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct Envoys {
    /// How many. Omitted: two at first, and then whatever an autoscaler sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(range(max = 1000))]
    pub replicas: Option<u16>,

    /// Those of Envoy's container. Omitted: requests of 100m and 128Mi, and a limit of 1Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub resources: Option<Resources>,

    /// The Service in front of them. Omitted: a LoadBalancer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub service: Option<EnvoyService>,

    /// Envoy's image, of version 1.40. Omitted: the operator's --envoy-image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,

    /// Secrets of this namespace with which to pull the images. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[garde(length(max = 16), custom(|all: &Vec<PullSecret>, _| unique(all.iter().map(|one| &one.name))))]
    pub image_pull_secrets: Vec<PullSecret>,

    /// Labels that their nodes must have. Omitted: any Linux node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = 64))]
    #[garde(custom(|all: &BTreeMap<_, _>, _| require(all.len() <= 64, TOO_MANY)))]
    pub node_selector: BTreeMap<String, LabelValue>,

    /// As in a Pod. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "as_in_a_pod::<Vec<Toleration>>")]
    pub tolerations: Vec<Toleration>,

    /// As in a Pod. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "as_in_a_pod::<Affinity>")]
    pub affinity: Option<Affinity>,

    /// As in a Pod. One with no labelSelector counts these Envoys. Omitted: spread over nodes where possible.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "as_in_a_pod::<Vec<TopologySpreadConstraint>>")]
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,

    /// The pods' PriorityClass. Omitted: the cluster's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<ObjectName>,

    /// More labels for the pods. Omitted: none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [{"rule": NO_OWN_KEYS, "message": OWN_KEYS}]))]
    #[garde(custom(|all, _| check_keys(all)))]
    pub pod_labels: BTreeMap<String, LabelValue>,

    /// More annotations for the pods. Omitted: none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [{"rule": NO_OWN_KEYS, "message": OWN_KEYS}]))]
    #[garde(custom(|all, _| check_keys(all)))]
    pub pod_annotations: BTreeMap<String, AnnotationValue>,

    /// The longest that an Envoy waits for its connections when it is shut down. Omitted: 60s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('20s') && duration(self) <= duration('1h')", "message": DRAIN_TIMES}
    ]))]
    #[garde(custom(|time: &Option<Timeout>, _| {
        let sensible = Duration::from_secs(20)..=Duration::from_hours(1);
        require(time.as_ref().is_none_or(|time| sensible.contains(&time.duration())), DRAIN_TIMES)
    }))]
    pub drain_time: Option<Timeout>,
}

const TOO_MANY: &str = "there may be at most 64";

checked_string!(
    /// The value of an annotation.
    AnnotationValue,
    max = 4096,
    pattern = r"^[\s\S]*$",
    grammar = "any text"
);

fn check_keys<V>(all: &BTreeMap<String, V>) -> garde::Result {
    require(all.len() <= 64, TOO_MANY)?;
    require(all.keys().all(|key| !key.starts_with("marline.dev/")), OWN_KEYS)?;
    all.keys().try_for_each(|key| {
        key.parse::<LabelKey>().map(drop).map_err(|error| garde::Error::new(error.to_string()))
    })
}

/// Names a Secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullSecret {
    /// The Secret's name.
    pub name: ObjectName,
}

const POLICY_NEEDS_NODES: &str = "externalTrafficPolicy needs the type LoadBalancer or NodePort";

/// The Service in front of the Envoys.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.externalTrafficPolicy) || self.type != 'ClusterIP'",
    "message": POLICY_NEEDS_NODES,
    "fieldPath": ".externalTrafficPolicy",
}]))]
pub struct EnvoyService {
    /// LoadBalancer, NodePort or ClusterIP. Omitted: LoadBalancer.
    #[serde(default, rename = "type")]
    pub type_: ServiceType,

    /// Annotations, such as those that configure a cloud's load balancer. Omitted: none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [{"rule": NO_OWN_KEYS, "message": OWN_KEYS}]))]
    #[garde(custom(|all, _| check_keys(all)))]
    pub annotations: BTreeMap<String, AnnotationValue>,

    /// Local keeps each client's address, which allowSourceCIDRs needs. Omitted: Cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(custom(|it: &Option<_>, _| require(it.is_none() || self.type_ != ServiceType::ClusterIP, POLICY_NEEDS_NODES)))]
    pub external_traffic_policy: Option<TrafficPolicy>,
}

/// How a Service is exposed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    /// Through a load balancer.
    #[default]
    LoadBalancer,
    /// On a port of every node.
    NodePort,
    /// Inside the cluster.
    ClusterIP,
}

/// Which nodes take a Service's outside traffic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TrafficPolicy {
    /// All, and they hide the client's address.
    #[default]
    Cluster,
    /// Those with an Envoy.
    Local,
}
