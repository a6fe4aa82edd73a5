//! Each policy's status, once the changes have been made.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::ResourceExt;
use marline_api::priority::{
    MAX_LISTED, NamespaceStatus, PriorityNamespacePolicy, PriorityNamespacePolicyStatus, Reason,
};
use marline_kit::{Obstacle, Verdict};

use super::{Action, Namespace, Observed, OwnWriter, Plan, choice::Choice, writer};
use crate::annotation::{self, Annotation, BY_ANNOTATION, UNMANAGED};

/// How one policy stands.
#[derive(Debug, Clone)]
pub struct PolicyPlan {
    /// The policy, as it was observed.
    pub policy: Arc<PriorityNamespacePolicy>,
    /// The worst of what there is to say, which the conditions repeat.
    pub verdict: Verdict,
    /// Its status, with no times or generations yet.
    pub status: PriorityNamespacePolicyStatus,
}

enum Fate {
    Prioritized,
    Blocked(Verdict),
    /// A write failed for a passing reason.
    Undecided,
}

impl Plan {
    /// The reports, if every change was made but for those in `obstacles`, by namespace. A policy that must
    /// wait for a retry to know has none.
    pub fn reports(
        &self,
        observed: &Observed,
        own: &OwnWriter,
        obstacles: &BTreeMap<String, Obstacle>,
    ) -> Vec<PolicyPlan> {
        let (writer, unheeded) = writer::find(observed, own);
        let unmanaged = observed.namespaces.lookup(&BY_ANNOTATION, UNMANAGED);
        let unmanaged: Vec<_> = unmanaged.iter().take(MAX_LISTED).map(|it| it.name_any()).collect();

        let report = |choice: &Choice| {
            let (mut namespaces, mut troubles) = (Vec::new(), Vec::from_iter(unheeded.clone()));
            for (name, chosen) in &choice.chosen {
                match self.fate(name, &chosen.namespace, obstacles) {
                    Fate::Undecided => return None,
                    Fate::Blocked(verdict) => troubles.push(verdict),
                    Fate::Prioritized => namespaces.push(NamespaceStatus {
                        name: name.clone(),
                        reason: chosen.cause,
                        via: chosen.via.clone(),
                    }),
                }
            }
            let prioritized = namespaces.len();
            namespaces.truncate(MAX_LISTED);
            let verdict = Verdict::worst(troubles.into_iter().chain(shortfalls(choice)))
                .unwrap_or_else(|| self.success(choice, obstacles));
            let status = PriorityNamespacePolicyStatus {
                observed_generation: None,
                conditions: verdict.readiness(),
                prioritized: Some(prioritized),
                writer,
                namespaces,
                unmanaged: unmanaged.clone(),
                skipped_peers: choice.skipped.iter().take(MAX_LISTED).cloned().collect(),
            };
            Some(PolicyPlan { policy: choice.policy.clone(), verdict, status })
        };
        self.choices.iter().filter_map(report).collect()
    }

    fn fate(&self, name: &str, namespace: &Namespace, obstacles: &BTreeMap<String, Obstacle>) -> Fate {
        if let Annotation::Other(value) = Annotation::of(namespace) {
            let message = format!(
                "{} set {} to {value:?} on Namespace {name}, and marline leaves that: remove the annotation \
                 from its source, or leave the namespace out of this policy",
                annotation::setter(namespace).unwrap_or("someone else"),
                annotation::KEY,
            );
            return Fate::Blocked(Verdict::stalled(marline_kit::Reason::FieldContested, message));
        }
        match self.obstacle(name, obstacles) {
            None => Fate::Prioritized,
            Some(obstacle) => explain(name, obstacle).map_or(Fate::Undecided, Fate::Blocked),
        }
    }

    /// Why namespaces that no policy chooses keep our annotation. That holds no policy up.
    pub fn leftovers(&self, obstacles: &BTreeMap<String, Obstacle>) -> impl Iterator<Item = String> {
        let demotions = self.changes.iter().chain(&self.paused).filter(|(_, it)| it.action == Action::Demote);
        demotions.filter_map(|(name, _)| {
            let why = explain(name, self.obstacle(name, obstacles)?)?.message;
            Some(format!("no policy chooses {name}, but {why}"))
        })
    }

    fn obstacle<'a>(&self, name: &str, obstacles: &'a BTreeMap<String, Obstacle>) -> Option<&'a Obstacle> {
        self.paused.contains_key(name).then_some(&Obstacle::Paused).or(obstacles.get(name))
    }

    fn success(&self, choice: &Choice, obstacles: &BTreeMap<String, Obstacle>) -> Verdict {
        let mut sentences = vec![match choice.chosen.len() {
            0 => "no namespace matches the selector".into(),
            1 => "1 namespace goes first".into(),
            count => format!("{count} namespaces go first"),
        }];
        if !choice.skipped.is_empty() {
            sentences
                .push(format!("a peer that means every namespace is skipped in {}", some(&choice.skipped)));
        }
        sentences.extend(self.leftovers(obstacles).take(1));
        Verdict::working(Reason::Prioritized, sentences.join("; "))
    }
}

fn explain(namespace: &str, obstacle: &Obstacle) -> Option<Verdict> {
    obstacle.verdict(format!("Namespace {namespace}"), &format!("the annotation {}", annotation::KEY))
}

fn shortfalls(choice: &Choice) -> impl Iterator<Item = Verdict> {
    let follow = choice.policy.spec.follow_network_policies.filter(|_| !choice.left_out.is_empty());
    let too_many = follow.map(|follow| {
        let (most, left_out) = (usize::from(follow.max_namespaces), &choice.left_out);
        let message = format!(
            "network policies lead to {} namespaces and followNetworkPolicies.maxNamespaces is {most}, which \
             leaves out {}: raise it, or narrow the network policies",
            most + left_out.len(),
            some(left_out),
        );
        Verdict::stalled(Reason::TooManyNamespaces, message)
    });
    let missing = (!choice.missing.is_empty()).then(|| {
        let message = format!(
            "there is no namespace {}: it is picked up once it is created; if it is misspelt, correct \
             spec.namespaces",
            some(&choice.missing)
        );
        Verdict::waiting(Reason::NamespaceNotFound, message)
    });
    too_many.into_iter().chain(missing)
}

/// The first few names, and a count of the rest.
fn some(names: &BTreeSet<String>) -> String {
    const SHOWN: usize = 3;
    let shown = names.iter().take(SHOWN).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
