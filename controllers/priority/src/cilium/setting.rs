//! One of Cilium's settings, and where it was given.

use std::fmt;

use marline_kit::Key;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    pub name: &'static str,
    /// Absent if it comes from something that marline does not read, such as a Secret.
    pub value: Option<String>,
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    ConfigMap(Key),
    Deployment(Key),
    DaemonSet(Key),
}

impl Setting {
    /// As Go's `strconv.ParseBool` has it.
    pub fn is_true(&self) -> bool {
        matches!(self.value.as_deref(), Some("true" | "True" | "TRUE" | "t" | "T" | "1"))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, value, place } = self;
        match value {
            Some(value) => write!(f, "{place} sets {name} to '{value:.200}'"),
            None => write!(f, "{place} takes {name} from a source that marline cannot read"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap(key) => write!(f, "ConfigMap {key}"),
            Self::Deployment(key) => write!(f, "Deployment {key}"),
            Self::DaemonSet(key) => write!(f, "DaemonSet {key}"),
        }
    }
}
