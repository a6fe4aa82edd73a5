//! What a policy reports.

use kube::ResourceExt;
use marline_api::cache::{CacheTrackingPolicy, CacheTrackingPolicyStatus, MARLINE, Reason};
use marline_kit::{
    Verdict,
    lean::{Record, Tracking},
};

use super::{Policies, policies::label};

/// How far the labelling for one consumer has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// There is no current list of the objects.
    Unsynced,
    /// Patches are still due.
    Labelling,
    /// Every object is as planned, but for those with these troubles.
    Done(Vec<Verdict>),
}

/// The figures of a status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Figures {
    /// The objects with a tracking label.
    pub tracked: u64,
    /// The others.
    pub untracked: u64,
    /// What the consumer holds, where that is known.
    pub held_bytes: Option<u64>,
}

impl Figures {
    /// Counts more objects.
    pub fn count<'a>(&mut self, tracking: &Tracking, records: impl IntoIterator<Item = &'a Record>) {
        for record in records {
            *if tracking.tracks(record) { &mut self.tracked } else { &mut self.untracked } += 1;
        }
    }

    /// Those that a status shows.
    pub fn shown(status: &CacheTrackingPolicyStatus) -> Option<Self> {
        Some(Self { tracked: status.tracked?, untracked: status.untracked?, held_bytes: status.held_bytes })
    }
}

/// How a policy stands.
pub fn verdict(policies: &Policies, policy: &CacheTrackingPolicy, progress: Progress) -> Verdict {
    let (consumer, label) = (policy.spec.consumer(), label(&policy.spec));
    if let Some(first) = policies.governing(consumer).filter(|_| !policies.is_governing(policy)) {
        let message = format!(
            "CacheTrackingPolicy {} governs the consumer {consumer}, so this one does nothing: \
             move its rules there, or change spec.consumer",
            first.name_any()
        );
        return Verdict::stalled(Reason::DuplicateConsumer, message);
    }
    let troubles = match progress {
        Progress::Done(troubles) => troubles,
        Progress::Labelling => {
            return Verdict::waiting(
                Reason::Labelling,
                format!("bringing {label} up to date; if this lasts, marline's log says why"),
            );
        }
        Progress::Unsynced => {
            let message =
                "marline has no current list of Secrets and ConfigMaps; if this lasts, its log says why";
            return Verdict::waiting(Reason::AwaitingSync, message);
        }
    };
    let others = troubles.len().saturating_sub(1);
    match Verdict::worst(troubles) {
        Some(worst) if others == 0 => worst,
        Some(worst) => Verdict { message: format!("{} (and {others} more)", worst.message), ..worst },
        None if consumer == MARLINE => {
            Verdict::working(Reason::Tracking, format!("marline's cache holds what is labelled {label}"))
        }
        None => Verdict::working(
            Reason::RulesApplied,
            format!(
                "marline labels what spec.track matches with {label} and counts, and that is all it does: \
                 what {consumer} holds in memory is up to {consumer}"
            ),
        ),
    }
}

/// The status that says so.
pub fn status(verdict: &Verdict, figures: Option<Figures>) -> CacheTrackingPolicyStatus {
    CacheTrackingPolicyStatus {
        observed_generation: None,
        conditions: verdict.readiness(),
        tracked: figures.map(|figures| figures.tracked),
        untracked: figures.map(|figures| figures.untracked),
        held_bytes: figures.and_then(|figures| figures.held_bytes),
    }
}
