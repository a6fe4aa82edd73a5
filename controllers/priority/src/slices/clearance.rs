//! Whether slices may be written now, and on what terms.

use std::time::Duration;

use jiff::Timestamp;
use marline_api::priority::Reason;
use marline_kit::{Patience, Verdict};
use tokio::time::Instant;

use super::{
    Supervisor, View,
    guard::{Conflict, Guard},
    schema::Fields,
    tuning::Tuning,
};
use crate::{cilium::Cilium, failures::PASSES_WITHIN, plan::own_writer::no_endpoints};

/// For this long, statuses stand while the watches load, so that a restart changes none.
const USUAL_START: Duration = Duration::from_secs(30);
/// For the waits whose end sends no signal.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub struct Terms {
    pub fields: Fields,
    pub tuning: Tuning,
}

/// Why nothing may be written.
#[derive(Default)]
pub struct Hold {
    /// Absent while it is too early to say.
    pub verdict: Option<Verdict>,
    pub ends_in: Option<Duration>,
}

pub struct Clearance {
    started: Instant,
    /// For how long a watch has been broken.
    behind: Patience<()>,
    guard: Guard,
    /// From when CiliumEndpoints are turned off until there are some again.
    awaits_endpoints: bool,
}

impl Clearance {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            behind: Patience::new(PASSES_WITHIN),
            guard: Guard::default(),
            awaits_endpoints: false,
        }
    }

    pub fn ask(&mut self, Supervisor { view, metrics, settings, .. }: &Supervisor) -> Result<Terms, Hold> {
        self.has_current(view)?;
        let (cilium, conflict) = (Cilium::of(&view.observed), self.guard.conflict(view, Timestamp::now()));
        metrics.conflict(conflict.is_some());
        self.has_endpoints(view, &cilium)?;
        if let Some(Conflict { verdict, ends_in }) = conflict {
            return Err(Hold { verdict: Some(verdict), ends_in });
        }
        let fields = view.fields().map_err(|crd| {
            let message = format!(
                "marline cannot write slices without the CRD {crd}: install it from your Cilium release"
            );
            Hold {
                verdict: Some(Verdict::waiting(marline_kit::Reason::DependencyMissing, message)),
                ends_in: None,
            }
        })?;
        Ok(Terms { fields, tuning: Tuning::of(&cilium, settings.rates.as_ref()) })
    }

    fn has_current(&self, view: &View) -> Result<(), Hold> {
        let hold = |is_late: bool, when: &str| {
            let message = format!(
                "marline writes no slices {when}: see its log, and check that the ClusterRole marline-slice-writer \
                 is bound"
            );
            let verdict = is_late.then(|| Verdict::waiting(Reason::WriterStarting, message));
            Err(Hold { verdict, ends_in: Some(LOOK_AGAIN) })
        };
        if let Some(kind) = view.loading() {
            return hold(self.started.elapsed() > USUAL_START, &format!("until it has listed {kind}"));
        }
        let is_behind = view.is_behind();
        let is_late = self.behind.left(&(), is_behind).is_none();
        if is_behind { hold(is_late, "while one of its watches is broken") } else { Ok(()) }
    }

    fn has_endpoints(&mut self, view: &View, cilium: &Cilium) -> Result<(), Hold> {
        if let Some(verdict) = no_endpoints(cilium) {
            self.awaits_endpoints = true;
            return Err(Hold { verdict: Some(verdict), ends_in: None });
        }
        // Agents read the setting only as they start. Until then, going on would delete every slice.
        self.awaits_endpoints = (self.awaits_endpoints || view.has_reported(Reason::EndpointsDisabled))
            && view.endpoints.keys().is_empty()
            && !view.slices.keys().is_empty();
        if self.awaits_endpoints {
            let message = "marline writes no slices, because CiliumEndpoints were turned off and none has come back: \
                           restart Cilium's agents";
            let verdict = Verdict::stalled(Reason::EndpointsDisabled, message);
            return Err(Hold { verdict: Some(verdict), ends_in: Some(LOOK_AGAIN * 10) });
        }
        Ok(())
    }
}
