//! What a CacheTrackingPolicy declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByteSize, CacheTrackingPolicyStatus};
use crate::{DnsLabel, LabelKey, LabelSelector, LabelValue, ObjectName};

/// The consumer that is marline's own cache.
pub const MARLINE: &str = "marline";

/// Whose cache, and what it holds. One policy governs a consumer: the first by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "CacheTrackingPolicy",
    shortname = "ctp",
    status = "CacheTrackingPolicyStatus",
    derive = "PartialEq",
    doc = "Which Secrets and ConfigMaps an operator holds in memory. marline labels those that the rules \
           choose, takes its labels off again, and never writes their data.",
    printcolumn(name = "Consumer", type_ = "string", json_path = ".spec.consumer"),
    printcolumn(name = "Tracked", type_ = "integer", json_path = ".status.tracked"),
    printcolumn(name = "Untracked", type_ = "integer", json_path = ".status.untracked"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Held-Bytes", type_ = "integer", json_path = ".status.heldBytes", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct CacheTrackingPolicySpec {
    /// Whose cache this steers. For any consumer but marline, marline only applies the track rules and
    /// counts; an operator built on marline-kit reads the other fields itself. Omitted: marline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = MARLINE))]
    pub consumer: Option<DnsLabel>,

    /// The label that means "hold this object whole". Omitted: the key is tracked-by.marline.dev/ and the
    /// consumer's name, and the value is "true".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<TrackingLabel>,

    /// Label keys that others set and that also mean "hold whole", whatever their value. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4), extend("x-kubernetes-list-type" = "set"))]
    pub also_track_labels: Vec<LabelKey>,

    /// The most memory that whole objects may take, Secrets and ConfigMaps together, in bytes or as a size
    /// such as 64Mi. Past it, what is unused goes first and reads go to the API server. Omitted: 64Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_held_bytes: Option<ByteSize>,

    /// If false, an object is never labelled because it was read. Omitted: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_on_read: Option<bool>,

    /// Objects to label ahead of use: those that any one rule matches. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub track: Vec<TrackRule>,
}

impl CacheTrackingPolicySpec {
    /// The consumer, or its default.
    pub fn consumer(&self) -> &str {
        self.consumer.as_deref().unwrap_or(MARLINE)
    }

    /// The key and value of the tracking label, or their defaults.
    pub fn label(&self) -> (String, String) {
        let key = self.label.as_ref().map(|label| label.key.to_string());
        let value = self.label.as_ref().and_then(|label| label.value.as_deref());
        (
            key.unwrap_or_else(|| format!("tracked-by.marline.dev/{}", self.consumer())),
            value.unwrap_or("true").into(),
        )
    }

    /// The byte budget, or its default.
    pub fn max_held_bytes(&self) -> u64 {
        self.max_held_bytes.map_or(64 << 20, |size| size.0)
    }

    /// Whether reading labels, or its default.
    pub fn label_on_read(&self) -> bool {
        self.label_on_read.unwrap_or(true)
    }
}

/// A label.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrackingLabel {
    /// Its key.
    pub key: LabelKey,

    /// Its value. Omitted: "true".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<LabelValue>,
}

const NARROWED: &str = "a rule needs at least one of namespaces, namespaceSelector, selector and names";

/// Chooses objects of one kind. Every field that is set must match.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.namespaces) || has(self.namespaceSelector) || has(self.selector) || has(self.names)",
    "message": NARROWED,
}]))]
pub struct TrackRule {
    /// Secret or ConfigMap.
    pub kind: TrackedKind,

    /// The namespaces that the object may be in. Omitted: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Option<Vec<DnsLabel>>,

    /// The labels that its namespace must have. Omitted or empty: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,

    /// The labels that it must have, not counting those that marline set. Omitted or empty: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// The names that it may have. Omitted: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), extend("x-kubernetes-list-type" = "set"))]
    pub names: Option<Vec<ObjectName>>,
}

/// A kind that can be tracked.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
pub enum TrackedKind {
    /// A Secret, of any type.
    Secret,
    /// A ConfigMap.
    ConfigMap,
}
