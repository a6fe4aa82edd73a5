//! What a CacheTrackingPolicy reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;

/// What marline made of the policy. Unless the spec changes, the figures refresh at most twice a minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CacheTrackingPolicyStatus {
    /// The metadata.generation that this status describes; -1 until marline has seen the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready, and Stalled while the owner must change something.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,

    /// How many Secrets and ConfigMaps have the label or one of alsoTrackLabels, whoever set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracked: Option<u64>,

    /// How many have none of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untracked: Option<u64>,

    /// The estimated memory that whole objects take in the leading replica. Only for marline's own cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_bytes: Option<u64>,
}

/// The reasons of a CacheTrackingPolicy's conditions, besides those that every kind shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Reason {
    /// The rules are applied, and marline's cache follows the policy.
    Tracking,
    /// The rules are applied, which is all that marline does for another consumer.
    RulesApplied,
    /// Labels are still being set or taken off.
    Labelling,
    /// marline has no current list of the Secrets and ConfigMaps.
    AwaitingSync,
    /// A policy that is earlier by name governs the same consumer.
    DuplicateConsumer,
}
