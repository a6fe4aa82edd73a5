//! Everything that there is to say of a commit: the controllers' verdicts, and what only a repository can show.

mod gitops;
mod stored;

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::{
    finding::{Finding, Severity},
    rehearsal::{Rehearsal, Resource, Verdicts},
    sources::Sources,
};

#[derive(Serialize)]
pub struct Review {
    pub summary: Summary,
    pub resources: Vec<Resource>,
    /// The worst first, then by place.
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub resources: usize,
    pub ready: usize,
    pub errors: usize,
    pub warnings: usize,
    pub not_evaluated: usize,
}

impl Review {
    /// The review, and the cluster as the operator would leave it.
    pub fn of(sources: &Sources) -> (Self, Rehearsal) {
        let mut verdicts = Verdicts::default();
        let mut rehearsal = Rehearsal::load(&sources.after, &sources.settings, &mut verdicts.findings);
        rehearsal.run(&sources.after, &mut verdicts);
        if sources.after.is_whole {
            stored::add(sources, &mut verdicts);
            leave_out_what_is_not_new(sources, &mut verdicts);
        }
        let Verdicts { mut resources, mut findings } = verdicts;
        resources.retain(|resource| !sources.git.refused.contains(&resource.id));
        findings.extend(sources.findings.iter().cloned());
        findings.extend(gitops::warnings(&sources.git, &rehearsal.peering.cluster));
        findings.sort_by(|a, b| rank(a).cmp(&rank(b)));
        findings.dedup();

        let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let summary = Summary {
            resources: resources.len() + sources.git.refused.len(),
            ready: resources.iter().filter(|resource| resource.ready).count(),
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            not_evaluated: count(Severity::NotEvaluated),
        };
        (Self { summary, resources, findings }, rehearsal)
    }

    pub fn passes(&self, strict: bool) -> bool {
        self.summary.errors == 0 && !(strict && self.summary.not_evaluated > 0)
    }
}

fn rank(finding: &Finding) -> impl Ord {
    let place = finding.location.as_ref().map(|at| (&at.file, at.line, at.column));
    (finding.severity, place.is_none(), place, &finding.object)
}

/// A commit answers for its own objects, and for what it does to others', but not for their older troubles.
fn leave_out_what_is_not_new(sources: &Sources, verdicts: &mut Verdicts) {
    let Some(before) = sources.before.as_ref().filter(|_| !sources.is_as_is) else { return };
    let mut known = Verdicts::default();
    Rehearsal::load(before, &sources.settings, &mut known.findings).run(before, &mut known);
    let gist = |finding: &Finding| (finding.object.clone(), finding.reason.clone(), finding.cause.clone());
    let known: HashSet<_> = known.findings.iter().map(gist).collect();
    verdicts.findings.retain(|finding| finding.location.is_some() || !known.contains(&gist(finding)));

    let affected: BTreeSet<_> =
        verdicts.findings.iter().filter_map(|finding| finding.object.as_ref()).collect();
    verdicts
        .resources
        .retain(|resource| sources.git.world.get(&resource.id).is_some() || affected.contains(&resource.id));
}
