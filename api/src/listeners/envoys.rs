//! The Envoys that marline runs for a fleet.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, Toleration, TopologySpreadConstraint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Resources, Timeout};
use crate::{LabelValue, ObjectName, names::checked_string, pod_schema::as_in_a_pod, selector::label_keys};

checked_string!(
    /// A container image.
    Image,
    max = 512,
    pattern = "^[A-Za-z0-9][-A-Za-z0-9._/:@]*$",
    grammar = "an image such as envoyproxy/envoy:distroless-v1.40.2"
);

fn metadata_keys() -> Value {
    let not_ours = json!({
        "rule": "self.all(key, !key.startsWith('marline.dev/'))",
        "message": "keys under marline.dev/ are marline's own: use another",
    });
    json!([not_ours, label_keys()])
}

const DRAIN_TIMES: &str = "drainTime goes from 20s to 1h";

/// How the Envoys run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envoys {
    /// How many. Omitted: two at first, and then whatever an autoscaler sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1000))]
    pub replicas: Option<u16>,

    /// Those of Envoy's container. Omitted: requests of 100m and 128Mi, and a limit of 1Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// The Service in front of them. Omitted: a LoadBalancer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<EnvoyService>,

    /// Envoy's image, of version 1.40. Omitted: the operator's --envoy-image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,

    /// Secrets of this namespace with which to pull the images. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 16))]
    pub image_pull_secrets: Vec<PullSecret>,

    /// Labels that their nodes must have. Omitted: any Linux node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = 64))]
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
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = metadata_keys()))]
    pub pod_labels: BTreeMap<String, LabelValue>,

    /// More annotations for the pods. Omitted: none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = metadata_keys()))]
    pub pod_annotations: BTreeMap<String, AnnotationValue>,

    /// The longest that an Envoy waits for its connections when it is shut down. Omitted: 60s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('20s') && duration(self) <= duration('1h')", "message": DRAIN_TIMES}
    ]))]
    pub drain_time: Option<Timeout>,
}

checked_string!(
    /// The value of an annotation.
    AnnotationValue,
    max = 4096,
    pattern = r"^[\s\S]*$",
    grammar = "any text"
);

/// Names a Secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullSecret {
    /// The Secret's name.
    pub name: ObjectName,
}

const POLICY_NEEDS_NODES: &str = "externalTrafficPolicy needs the type LoadBalancer or NodePort";

/// The Service in front of the Envoys.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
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
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = metadata_keys()))]
    pub annotations: BTreeMap<String, AnnotationValue>,

    /// Local keeps each client's address, which allowSourceCIDRs needs. Omitted: Cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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
