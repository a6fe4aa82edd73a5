//! What a PriorityNamespacePolicy declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PriorityNamespacePolicyStatus;
use crate::{DnsLabel, LabelSelector};

const CHOOSES_SOMETHING: &str = "give namespaces, namespaceSelector or both";
const NOT_EVERYTHING: &str = "an empty selector would make every namespace priority: give it a term";

/// The namespaces that go first. Names and selector add up, and so do several policies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "PriorityNamespacePolicy",
    shortname = "pnp",
    status = "PriorityNamespacePolicyStatus",
    derive = "PartialEq",
    doc = "Namespaces whose CiliumEndpointSlices are written ahead of all others, so that their network \
           policy is enforced promptly while other pods churn.",
    printcolumn(name = "Namespaces", type_ = "integer", json_path = ".status.prioritized"),
    printcolumn(name = "Writer", type_ = "string", json_path = ".status.writer"),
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
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.namespaces) && size(self.namespaces) > 0) || has(self.namespaceSelector)",
    "message": CHOOSES_SOMETHING,
    "fieldPath": ".namespaces",
}, {
    "rule": "!has(self.namespaceSelector) \
             || has(self.namespaceSelector.matchLabels) && size(self.namespaceSelector.matchLabels) > 0 \
             || has(self.namespaceSelector.matchExpressions) && size(self.namespaceSelector.matchExpressions) > 0",
    "message": NOT_EVERYTHING,
    "fieldPath": ".namespaceSelector",
}]))]
pub struct PriorityNamespacePolicySpec {
    /// Namespaces by name. One that does not exist yet is picked up when it appears. Omitted: only those
    /// that namespaceSelector matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Vec<DnsLabel>,

    /// Namespaces by their labels. It may not be empty. Omitted: only those that are listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,

    /// Adds the namespaces that the network policies of the listed and selected ones allow traffic to or
    /// from. Write {} for the default limit. Omitted: network policies are not followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_network_policies: Option<FollowNetworkPolicies>,
}

/// How far network policies are followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FollowNetworkPolicies {
    /// The most namespaces to add. Past it, the first by name are added and the policy is Stalled.
    /// Omitted: 20.
    #[schemars(range(min = 1, max = 256))]
    pub max_namespaces: u16,
}

impl Default for FollowNetworkPolicies {
    fn default() -> Self {
        Self { max_namespaces: 20 }
    }
}
