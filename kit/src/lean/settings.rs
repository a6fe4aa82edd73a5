//! What steers a lean cache.

use std::fmt;

use serde_json::{Value, json};

use super::{Cause, Mark, Record};

/// The settings of an operator's lean caches. The default holds only what is read, and labels nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// The most memory that whole objects may take, over all kinds.
    pub max_held_bytes: u64,
    /// Which objects are held before they are read.
    pub tracking: Option<Tracking>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_held_bytes: 64 << 20, tracking: None }
    }
}

/// The labels that mean "hold this object whole".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tracking {
    /// The consumer of the policy that these settings come from. What the cache labels then gets a
    /// [`Mark`], and loses the label when that policy goes. With `None`, labels are for good.
    pub consumer: Option<String>,
    /// The consumer's own label.
    pub label: Label,
    /// Label keys that others set, with any value.
    pub also_track: Vec<String>,
    /// Whether an object that is read is given [`Tracking::label`].
    pub label_on_read: bool,
}

impl Tracking {
    /// Whether an object has one of the labels.
    pub fn tracks(&self, record: &Record) -> bool {
        record.has(&self.label) || self.also_track.iter().any(|key| record.label(key).is_some())
    }

    /// The JSON merge patch that an object is due once it is in use, if any.
    pub fn patch_on_read(&self, record: &Record) -> Option<Value> {
        // Another value under our key is someone else's.
        if !self.label_on_read || self.tracks(record) || record.label(&self.label.key).is_some() {
            return None;
        }
        let mut metadata = json!({ "labels": { &self.label.key: self.label.value } });
        if let Some(consumer) = self.consumer.clone() {
            let mark = Mark { consumer, cause: Cause::Read, label: self.label.clone() };
            // Overwriting an earlier mark would orphan its label. The policy's controller removes both first.
            if record.marks().any(|other| other.consumer == mark.consumer && other != mark) {
                return None;
            }
            let (key, value) = mark.annotation();
            metadata["annotations"] = json!({ key: value });
        }
        Some(json!({ "metadata": metadata }))
    }

    /// One for each label, because a selector has no "or".
    pub(super) fn selectors(&self) -> impl Iterator<Item = String> {
        let own = (!self.also_track.contains(&self.label.key)).then(|| self.label.to_string());
        own.into_iter().chain(self.also_track.iter().cloned())
    }
}

/// A label, written `key=value`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: String,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}
