//! What a PriorityNamespacePolicy reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;

/// The most entries in each list of the status.
pub const MAX_LISTED: usize = 100;

/// What marline made of the policy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PriorityNamespacePolicyStatus {
    /// The metadata.generation that this status describes; -1 until marline has seen the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready, and Stalled while the owner must change something.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,

    /// How many of the namespaces that this policy chooses are annotated as priority.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prioritized: Option<usize>,

    /// Who writes CiliumEndpointSlices: CiliumOperator or Marline. Absent while nobody does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<SliceWriter>,

    /// The first 100 of the prioritized namespaces by name, each with the reason for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = MAX_LISTED),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub namespaces: Vec<NamespaceStatus>,

    /// The first 100 namespaces of the cluster that someone else annotated as priority. marline never removes
    /// their annotation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 63)))]
    pub unmanaged: Vec<String>,

    /// The first 100 network policies with a peer that means every namespace. Such a peer is not followed;
    /// their other peers are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 352)))]
    pub skipped_peers: Vec<String>,
}

/// A prioritized namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceStatus {
    /// Its name.
    #[schemars(length(max = 63))]
    pub name: String,

    /// Why it was chosen: Listed, Selected or PolicyPeer.
    pub reason: Cause,

    /// For a PolicyPeer, the first network policy that names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 352))]
    pub via: Option<String>,
}

/// Why a namespace was chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Cause {
    /// It is in spec.namespaces.
    Listed,
    /// It matches spec.namespaceSelector.
    Selected,
    /// A network policy of a listed or selected namespace allows traffic to or from it.
    PolicyPeer,
}

/// A writer of CiliumEndpointSlices that honours the annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SliceWriter {
    /// Cilium's own.
    CiliumOperator,
    /// marline's, under --write-endpoint-slices.
    Marline,
}

/// The reasons of a PriorityNamespacePolicy's conditions, besides those that every kind shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Reason {
    /// Every chosen namespace is annotated, and a writer honours that.
    Prioritized,
    /// A listed namespace does not exist yet.
    NamespaceNotFound,
    /// Network policies lead to more namespaces than may be followed.
    TooManyNamespaces,
    /// Cilium does not use slices, so the annotation does nothing.
    SlicesDisabled,
    /// There is no sign of Cilium.
    CiliumNotFound,
    /// marline's slice writer has yet to read the cluster.
    WriterStarting,
    /// cilium-operator writes slices too, so marline has stopped.
    WriterConflict,
    /// cilium-operator is from before 1.17, and ignores the annotation.
    CiliumTooOld,
    /// Cilium is set to keep no CiliumEndpoints, which slices are made from.
    EndpointsDisabled,
    /// The slices were handed back, and cilium-operator's rollout has not ended.
    AwaitingRollout,
    /// marline's slice writer cannot use one of Cilium's settings, and goes by the default.
    InvalidCiliumSetting,
    /// Most or all slices were deleted at once, and marline is rebuilding them.
    SlicesWiped,
}
