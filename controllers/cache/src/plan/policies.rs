//! Which policy governs each consumer, and what that means for its cache.

use std::{collections::BTreeMap, sync::Arc};

use marline_api::cache::{CacheTrackingPolicy, CacheTrackingPolicySpec};
use marline_kit::{
    Store,
    lean::{Label, Settings, Tracking},
};

/// The policy that governs each consumer: the first by name.
#[derive(Debug, Clone, Default)]
pub struct Policies {
    governing: BTreeMap<String, Arc<CacheTrackingPolicy>>,
    /// A policy that does not parse could be any consumer's.
    some_unreadable: bool,
}

impl Policies {
    /// Those of a store.
    pub fn of(store: &Store<CacheTrackingPolicy>) -> Self {
        let last_first = store.list().into_iter().rev();
        Self {
            governing: last_first.map(|policy| (policy.spec.consumer().to_owned(), policy)).collect(),
            some_unreadable: store.unreadable_count() > 0,
        }
    }

    /// The policy of one consumer.
    pub fn governing(&self, consumer: &str) -> Option<&CacheTrackingPolicy> {
        self.governing.get(consumer).map(Arc::as_ref)
    }

    /// Whether this policy is the one that governs its consumer.
    pub fn is_governing(&self, policy: &CacheTrackingPolicy) -> bool {
        self.governing(policy.spec.consumer()).is_none_or(|first| first.metadata.name == policy.metadata.name)
    }

    /// The settings of one consumer's lean caches. With no policy they label nothing.
    pub fn settings(&self, consumer: &str) -> Settings {
        self.governing(consumer).map_or_else(Settings::default, |policy| Settings {
            max_held_bytes: policy.spec.max_held_bytes(),
            tracking: Some(tracking(&policy.spec)),
        })
    }

    /// Whether both lead to the same labels.
    pub fn say_the_same(&self, other: &Self) -> bool {
        self.some_unreadable == other.some_unreadable && self.specs().eq(other.specs())
    }

    pub(super) fn specs(&self) -> impl Iterator<Item = &CacheTrackingPolicySpec> {
        self.governing.values().map(|policy| &policy.spec)
    }

    pub(super) fn may_be_incomplete(&self) -> bool {
        self.some_unreadable
    }
}

/// The labels that a policy tracks.
pub fn tracking(spec: &CacheTrackingPolicySpec) -> Tracking {
    Tracking {
        consumer: Some(spec.consumer().into()),
        label: label(spec),
        also_track: spec.also_track_labels.iter().map(ToString::to_string).collect(),
        label_on_read: spec.label_on_read(),
    }
}

pub(super) fn label(spec: &CacheTrackingPolicySpec) -> Label {
    let (key, value) = spec.label();
    Label { key, value }
}
