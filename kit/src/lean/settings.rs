//! What steers a lean cache.

use std::fmt;

use super::Record;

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
    /// [`Mark`](super::Mark), and loses the label when that policy goes. With `None`, labels are for good.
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
