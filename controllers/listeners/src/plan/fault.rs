//! Something that is wrong, and whose move it is.

use marline_api::{Condition, listeners::Reason};
use marline_kit::{Verdict, condition};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// What is merely absent may be on its way, in the same sync.
    pub fn is_waiting(&self) -> bool {
        use Reason::{BackendNotFound, FleetNotFound, Pending, SecretNotFound, ServiceNotFound};
        matches!(self.reason, BackendNotFound | FleetNotFound | Pending | SecretNotFound | ServiceNotFound)
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self.reason, Reason::HostnameConflict | Reason::ProtocolConflict)
    }

    pub fn verdict(&self) -> Verdict {
        let verdict = if self.is_waiting() { Verdict::waiting } else { Verdict::stalled };
        verdict(self.reason, self.message.clone())
    }
}

/// One condition for each type of warning, from the first fault of that type.
pub(crate) fn warnings(faults: impl IntoIterator<Item = Fault>) -> Vec<Condition> {
    let mut first = std::collections::BTreeMap::new();
    for fault in faults {
        if let Some(type_) = fault.reason.warning() {
            first.entry(type_).or_insert(fault);
        }
    }
    first
        .into_iter()
        .map(|(type_, fault)| condition(type_.into(), false, fault.reason, fault.message))
        .collect()
}
