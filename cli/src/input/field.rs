//! The path to a field of a manifest.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Field(pub(super) Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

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

    pub fn contains(&self, inner: &Self) -> bool {
        inner.0.starts_with(&self.0)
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
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Key(key) if position == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(at) => write!(f, "[{at}]"),
        })
    }
}
