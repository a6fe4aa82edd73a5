//! The path to a field of a manifest.

use std::fmt;

use marline_api::schema::Step;
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Field(pub Vec<Step>);

impl Field {
    /// One key, which may hold dots.
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Step::Key(key.into()));
        self
    }

    pub fn index(mut self, at: usize) -> Self {
        self.0.push(Step::Index(at));
        self
    }

    pub fn join(mut self, rest: &Self) -> Self {
        self.0.extend_from_slice(&rest.0);
        self
    }

    /// Its value in a document, or null.
    pub fn of<'v>(&self, document: &'v Value) -> &'v Value {
        self.0.iter().fold(document, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::Index(at) => &value[at],
        })
    }
}

/// From `spec.peers[0].vpcName`.
impl From<&str> for Field {
    fn from(text: &str) -> Self {
        let step = |part: &str| match part.strip_suffix(']').and_then(|digits| digits.parse().ok()) {
            Some(at) => Step::Index(at),
            None => Step::Key(part.into()),
        };
        Self(text.split(['.', '[']).filter(|part| !part.is_empty()).map(step).collect())
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Step::spell(&self.0).fmt(f)
    }
}
