//! Everything that there is to say of a commit: the controllers' verdicts, and what only a repository can show.

mod gitops;
mod regression;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;
use strum::VariantArray;

use crate::{
    finding::{Finding, Severity},
    rehearsal::{Rehearsal, Resource, Verdicts},
    sources::{Input, Sources},
    world::Kind,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub summary: Summary,
    /// If the input has several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environments: BTreeMap<String, Summary>,
    pub resources: Vec<Resource>,
    /// The worst first, then by place.
    pub findings: Vec<Finding>,
    /// How many objects of each kind are not marline's to judge.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub skipped: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub not_rendered: BTreeSet<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub resources: usize,
    pub ready: usize,
    pub errors: usize,
    pub warnings: usize,
    pub not_evaluated: usize,
}

impl Review {
    /// The review of one environment, and its cluster as the operator would leave it.
    pub fn of(sources: &Sources) -> (Self, Rehearsal) {
        let mut verdicts = Verdicts::default();
        let mut rehearsal = Rehearsal::load(&sources.after, &sources.settings, &mut verdicts.findings);
        rehearsal.run(&sources.after, &mut verdicts);
        let cluster = sources.before.as_ref().filter(|it| it.is_live && !sources.is_as_is);
        let of_cluster = cluster.map(|it| Verdicts::of(it, &sources.settings));
        if let Some(before) = of_cluster.as_ref().or(sources.verdicts_before.as_ref()) {
            regression::add(sources, before, &mut verdicts);
        }
        if sources.after.is_live {
            stored::add(sources, &mut verdicts);
        }
        if let Some(known) = &of_cluster {
            leave_out_what_is_not_new(sources, known, &mut verdicts);
        }
        let (Verdicts { mut resources, mut findings }, git) = (verdicts, &sources.git);
        resources.retain(|resource| !git.refused.contains(&resource.id));
        findings.extend(sources.findings.iter().cloned());
        findings.extend(gitops::warnings(git, &rehearsal.peering.cluster));

        let mut review = Self { findings, skipped: git.skipped.clone(), ..Self::default() };
        let judged: HashSet<_> =
            resources.iter().map(|it| &it.id).filter(|it| it.kind.is_of_gateway_api()).collect();
        let of_gateways = Kind::VARIANTS.iter().filter(|it| it.is_of_gateway_api());
        for id in of_gateways.flat_map(|kind| git.world.all(*kind).map(|(key, _)| kind.id(key.clone()))) {
            if !judged.contains(&id) && id.kind != Kind::ReferenceGrant {
                *review.skipped.entry(id.kind.to_string()).or_default() += 1;
            }
        }
        review.summary.resources =
            resources.len() + git.refused.iter().filter(|it| it.kind.has_a_verdict()).count();
        review.resources = resources;
        review.tally();
        (review, rehearsal)
    }

    /// Those of an input's environments, as one. A finding that several share stands once.
    pub fn of_all(input: &Input, reviews: Vec<Self>) -> Self {
        let (mut all, mut positions) = (Self::default(), HashMap::new());
        for (sources, review) in input.environments.iter().zip(reviews) {
            let Some(name) = &sources.name else {
                all = review;
                break;
            };
            if sources.git.concerns_marline() || review.summary.resources > 0 {
                all.environments.insert(name.clone(), review.summary);
            }
            all.summary.resources += review.summary.resources;
            all.resources.extend(
                review.resources.into_iter().map(|it| Resource { environment: Some(name.clone()), ..it }),
            );
            review
                .skipped
                .into_iter()
                .for_each(|(kind, count)| *all.skipped.entry(kind).or_default() += count);
            for finding in review.findings {
                let place = finding.location.as_ref().map(ToString::to_string);
                let gist = (finding.severity, finding.object.clone(), place, finding.cause.clone());
                let at = *positions.entry(gist).or_insert_with(|| {
                    all.findings.push(finding);
                    all.findings.len() - 1
                });
                let shared = &mut all.findings[at];
                shared.environments.extend(shared.object.as_ref().map(|_| name.clone()));
            }
        }
        all.not_rendered.clone_from(&input.not_rendered);
        all.tally();
        all
    }

    fn tally(&mut self) {
        self.findings.sort_by(|a, b| rank(a).cmp(&rank(b)));
        self.findings.dedup();
        let count = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        self.summary = Summary {
            resources: self.summary.resources,
            ready: self.resources.iter().filter(|resource| resource.ready).count(),
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            not_evaluated: count(Severity::NotEvaluated),
        };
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
fn leave_out_what_is_not_new(sources: &Sources, known: &Verdicts, verdicts: &mut Verdicts) {
    let gist = |finding: &Finding| (finding.object.clone(), finding.reason.clone(), finding.cause.clone());
    let known: HashSet<_> = known.findings.iter().map(gist).collect();
    verdicts.findings.retain(|finding| finding.location.is_some() || !known.contains(&gist(finding)));

    let affected: BTreeSet<_> =
        verdicts.findings.iter().filter_map(|finding| finding.object.as_ref()).collect();
    verdicts
        .resources
        .retain(|resource| sources.git.world.get(&resource.id).is_some() || affected.contains(&resource.id));
}
