//! Whether cilium-operator may be writing slices too. It deletes every slice that it did not plan, so two
//! writers would undo each other for ever.
//!
//! Its Deployment says what new pods will do, and the rollout whether others are left. Its Lease says whether
//! the one pod that acts has changed. Its writes overrule both.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use marline_api::priority::SliceWriter;
use marline_kit::Verdict;

use super::View;
use crate::{
    author::{Author, last_author, last_write},
    cilium::{Cilium, Duty, OperatorDeployment, SLICES},
    plan::own_writer::{conflict, rival},
};

/// A pod drops out of a rollout's count when it is told to end, a moment before it does.
const LAST_WRITES: Duration = Duration::from_secs(3);
/// How long after a write that nothing explains its writer is believed to be gone.
const QUIET: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub struct Conflict {
    pub verdict: Verdict,
    /// When it ends by itself, if it does.
    pub ends_in: Option<Duration>,
}

#[derive(Default)]
pub enum Guard {
    /// The process has just started.
    #[default]
    Unasked,
    /// Some pod of cilium-operator's may have slices on.
    Theirs,
    Ours(Term),
}

/// What held when no pod of cilium-operator's had slices on.
#[derive(Clone, Default)]
pub struct Term {
    leader: Option<String>,
    last_write: Option<Timestamp>,
    /// Whether pods with slices on may have started since.
    is_ending: bool,
}

impl Guard {
    pub fn conflict(&mut self, view: &View, now: Timestamp) -> Option<Conflict> {
        let cilium = Cilium::of(&view.observed);
        let (duty, operator) = (cilium.duty(), view.observed.cilium_operator());
        let theirs = view.slices.lookup(&Author::index(), Author::CiliumOperator.into());
        let written = theirs.iter().filter_map(|slice| last_write(&slice.metadata)).max().map(|(at, _)| at);
        if matches!(self, Self::Unasked) {
            let term = Term { last_write: written, ..Term::default() };
            *self = if was_ours(view) { Self::Ours(term) } else { Self::Theirs };
        }
        let term = match &*self {
            Self::Ours(term) => Some(term.clone()),
            Self::Unasked | Self::Theirs => None,
        };
        let has_written = written > term.as_ref().and_then(|term| term.last_write);
        let is_rolling_out = cilium.operator().is_some_and(OperatorDeployment::is_rolling_out);

        // A rollout from one template with slices off to another, as at each upgrade, changes nothing.
        let unfinished = (is_rolling_out && term.as_ref().is_none_or(|term| term.is_ending)).then(|| {
            conflict(format!(
                "a pod of cilium-operator's that writes them may still run: wait for the rollout of Deployment {operator}"
            ))
        });
        if let Some(verdict) = rival(&view.observed, &duty).or(unfinished) {
            // Only the leader writes, and this one has slices off: stopping before it goes would leave a gap.
            let leader = view.cilium_leader();
            let term = term
                .filter(|term| is_rolling_out && !has_written && leader.is_some() && term.leader == leader);
            *self = term.map_or(Self::Theirs, |term| Self::Ours(Term { is_ending: true, ..term }));
            return matches!(self, Self::Theirs).then_some(Conflict { verdict, ends_in: None });
        }

        if let Some(slice) = theirs.first().filter(|_| duty == Duty::Unknown) {
            // managedFields shows a past writer. With no Deployment to say that it has stopped, assume not.
            *self = Self::Theirs;
            let verdict = conflict(format!(
                "cilium-operator wrote CiliumEndpointSlice {}: run it with --{SLICES}=false, or drop \
                 --write-endpoint-slices; as there is no Deployment {operator} to show that it has stopped, then \
                 clear the managedFields of its slices",
                slice.name_any()
            ));
            return Some(Conflict { verdict, ends_in: None });
        }

        let is_explained = term.is_none() && duty != Duty::OffByConfigMap;
        let quiet = if is_explained { LAST_WRITES } else { QUIET };
        if let Some(left) = written.filter(|_| has_written).and_then(|at| left(at, quiet, now)) {
            let verdict = conflict(format!(
                "cilium-operator wrote one less than a minute ago: if this lasts, check that no pod of an earlier \
                 Deployment {operator} still runs"
            ));
            return Some(Conflict { verdict, ends_in: Some(left) });
        }
        let last_write = written.max(term.and_then(|term| term.last_write));
        *self = Self::Ours(Term { leader: view.cilium_leader(), last_write, is_ending: false });
        None
    }
}

/// Whether marline was the writer before this process started, by the slices and by each status.
fn was_ours(view: &View) -> bool {
    let policies = view.observed.policies.list();
    let mut reported =
        policies.iter().filter_map(|it| it.status.as_ref()).filter(|it| it.prioritized.is_some());
    last_author(&view.slices) == Some(Author::Marline)
        && reported.all(|status| status.writer == Some(SliceWriter::Marline))
}

fn left(written: Timestamp, quiet: Duration, now: Timestamp) -> Option<Duration> {
    let left = Duration::try_from(now.duration_until(written.checked_add(quiet).ok()?)).ok();
    left.filter(|left| !left.is_zero())
}
