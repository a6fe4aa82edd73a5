//! What the Envoys answered, as the planner asks for it.

use marline_kit::Key;
use marline_xds::{FleetId, Outcome, Report, Xds};

/// The dataplane's side of a status.
pub trait Answers {
    /// What a fleet's Envoys made of one fragment.
    fn outcome(&self, fleet: &Key, fragment: &str) -> Outcome;

    /// How a fleet's Envoys are.
    fn report(&self, fleet: &Key) -> Report;

    /// How many of them started from an earlier release's bootstrap.
    fn outdated(&self, _fleet: &Key) -> usize {
        0
    }

    /// Whether they may have certificates from an earlier process.
    fn may_retain(&self) -> bool {
        true
    }
}

/// For planning offline: one new Envoy that accepts everything.
pub struct Acknowledged;

impl Answers for Acknowledged {
    fn outcome(&self, _: &Key, _: &str) -> Outcome {
        Outcome::Accepted
    }

    fn report(&self, _: &Key) -> Report {
        Report { envoys: 1, rejections: Vec::new() }
    }

    fn may_retain(&self) -> bool {
        false
    }
}

impl Answers for Xds {
    fn outdated(&self, fleet: &Key) -> usize {
        Xds::outdated(self, &fleet_id(fleet))
    }

    fn outcome(&self, fleet: &Key, fragment: &str) -> Outcome {
        Xds::outcome(self, &fleet_id(fleet), fragment)
    }

    fn report(&self, fleet: &Key) -> Report {
        Xds::report(self, &fleet_id(fleet))
    }
}

pub(crate) fn fleet_id(fleet: &Key) -> FleetId {
    FleetId::new(fleet.namespace.as_deref().unwrap_or_default(), &fleet.name)
}
