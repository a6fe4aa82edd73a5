//! What is wrong, and where.

use std::fmt;

/// One step of the path to a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Into a mapping.
    Key(String),
    /// Into a list.
    Index(usize),
}

/// One reason to refuse a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// From the value that was checked to the field.
    pub path: Vec<Step>,
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// The cause and, after the last colon, the fix.
    pub message: String,
}

/// The sorts of fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// The value breaks a rule, or is missing.
    InvalidValue,
    /// The schema has no such field.
    UnknownField,
    /// A rule needs something that only the API server has.
    NotEvaluated,
}

impl Fault {
    /// About the value itself.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), kind: FaultKind::InvalidValue, message: message.into() }
    }

    /// The same, seen from further out.
    #[must_use]
    pub fn under(mut self, path: impl IntoIterator<Item = Step>) -> Self {
        self.path.splice(..0, path);
        self
    }
}

impl Step {
    /// A path as a manifest spells it: `spec.peers[0].vpcName`.
    pub fn spell(path: &[Self]) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            path.iter().enumerate().try_for_each(|(position, step)| match step {
                Self::Key(key) if position == 0 => f.write_str(key),
                Self::Key(key) => write!(f, ".{key}"),
                Self::Index(at) => write!(f, "[{at}]"),
            })
        })
    }
}
