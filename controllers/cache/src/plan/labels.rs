//! Which labels to set on one object, and which to take off.

use std::collections::{BTreeMap, BTreeSet};

use marline_kit::{
    Obstacle, Reason, Verdict,
    lean::{Cause, Label, Mark},
};
use serde_json::{Value, json};

use super::{Policies, Target, policies::label, rules::Match};

/// The plan for one object.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Relabel {
    /// The labels to set, or with `None` to take off.
    pub labels: BTreeMap<String, Option<String>>,
    /// Likewise the annotations that mark those labels as ours.
    pub annotations: BTreeMap<String, Option<String>>,
    /// The consumers that those changes are for.
    pub consumers: BTreeSet<String>,
    /// What stands in a consumer's way.
    pub troubles: BTreeMap<String, Verdict>,
    /// The consumers for which nothing was decided, because the object's namespace is not known.
    pub undecided: BTreeSet<String>,
}

impl Relabel {
    /// Whether there is nothing to do or to report.
    pub fn is_settled(&self) -> bool {
        self.consumers.is_empty() && self.troubles.is_empty()
    }

    /// The changes as a JSON merge patch, if there are any.
    pub fn patch(&self) -> Option<Value> {
        (!self.consumers.is_empty())
            .then(|| json!({ "metadata": { "labels": self.labels, "annotations": self.annotations } }))
    }

    fn take_off(&mut self, mark: Mark, target: Target<'_>) {
        // A value that someone has changed since is theirs.
        if target.record.has(&mark.label) {
            self.labels.insert(mark.label.key.clone(), None);
        }
        self.annotations.insert(mark.annotation().0, None);
        self.consumers.insert(mark.consumer);
    }

    fn put_on(&mut self, consumer: &str, label: Label, target: Target<'_>) {
        let planned = self.labels.get(&label.key).map(Option::as_deref);
        match planned.unwrap_or_else(|| target.record.label(&label.key)) {
            Some(value) if value == label.value => {}
            Some(value) => {
                let message = format!(
                    "{target} has the label {}={value}, which marline does not overwrite with {:?}: \
                     remove it, leave the object out of spec.track, or choose another spec.label",
                    label.key, label.value
                );
                self.troubles.insert(consumer.into(), Verdict::stalled(Reason::FieldContested, message));
            }
            None => {
                self.labels.insert(label.key.clone(), Some(label.value.clone()));
                let (key, value) = Mark { consumer: consumer.into(), cause: Cause::Rule, label }.annotation();
                self.annotations.insert(key, Some(value));
                self.consumers.insert(consumer.into());
            }
        }
    }
}

/// Plans one object, for all consumers at once: two of them may share a label.
pub fn relabel(policies: &Policies, target: Target<'_>) -> Relabel {
    let mut plan = Relabel::default();
    for mark in target.record.marks().filter(|mark| is_spent(policies, mark, target)) {
        plan.take_off(mark, target);
    }
    for spec in policies.specs() {
        match target.matches(&spec.track) {
            Match::No => {}
            Match::Unknown => drop(plan.undecided.insert(spec.consumer().into())),
            Match::Yes => plan.put_on(spec.consumer(), label(spec), target),
        }
    }
    if target.record.is_paused()
        && let Some(paused) = Obstacle::Paused.verdict(target, "labels")
    {
        plan.troubles.extend(plan.consumers.into_iter().map(|consumer| (consumer, paused.clone())));
        return Relabel { troubles: plan.troubles, undecided: plan.undecided, ..Relabel::default() };
    }
    plan
}

/// Whether the reason for a label has gone.
fn is_spent(policies: &Policies, mark: &Mark, target: Target<'_>) -> bool {
    if policies.may_be_incomplete() {
        return false;
    }
    let Some(policy) = policies.governing(&mark.consumer) else { return true };
    mark.label != label(&policy.spec)
        || (mark.cause == Cause::Rule && target.matches(&policy.spec.track) == Match::No)
}
