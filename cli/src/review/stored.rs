//! What only the running operator knows, taken from the statuses in the cluster.

use std::collections::BTreeSet;

use marline_api::{Condition, cache, foreign::gateway, listeners, peering, priority};
use marline_listeners::SERVED;
use serde::Deserialize;

use crate::{
    finding::{Finding, Reason, Severity},
    rehearsal::{Verdicts, condition},
    sources::Sources,
    world::{Id, Kind},
};

/// Overrules a plan that is Ready where the dataplane or another manager has the last word.
pub fn add(sources: &Sources, verdicts: &mut Verdicts) {
    let told = if sources.is_as_is && !sources.after.is_whole {
        in_place_of_doubt(verdicts)
    } else {
        BTreeSet::new()
    };
    let unforeseeable: [&str; 9] = [
        marline_kit::Reason::FieldContested.into(),
        marline_kit::Reason::WriteRefused.into(),
        peering::Reason::AwaitingDataplane.into(),
        listeners::Reason::Pending.into(),
        listeners::Reason::Rejected.into(),
        priority::Reason::WriterStarting.into(),
        priority::Reason::WriterConflict.into(),
        cache::Reason::Labelling.into(),
        cache::Reason::AwaitingSync.into(),
    ];
    let of_envoys: [&str; 3] = [
        listeners::Reason::NoEnvoys.into(),
        listeners::Reason::RolloutFailed.into(),
        gateway::Reason::NoResources.into(),
    ];
    let mut settled = BTreeSet::new();
    for resource in verdicts.resources.iter_mut().filter(|it| it.ready || told.contains(&it.id)) {
        let is_gateway = matches!(resource.id.kind, Kind::Gateway | Kind::GatewayListenerSet);
        if !is_gateway && !resource.id.kind.is_ours() {
            continue;
        }
        let object =
            sources.after.get(&resource.id).filter(|object| sources.is_as_is || object.origin.is_some());
        let Some(json) = object.filter(|object| !object.is_new).map(|object| &object.json) else { continue };
        let conditions = Vec::<Condition>::deserialize(&json["status"]["conditions"]).unwrap_or_default();
        let generation = &json["metadata"]["generation"];
        let ready = if is_gateway {
            condition(&conditions, SERVED).filter(|it| it.observed_generation == generation.as_i64())
        } else {
            condition(&conditions, "Ready").filter(|_| json["status"]["observedGeneration"] == *generation)
        };
        let is_doubted = !resource.ready;
        if let Some(ready) = ready.filter(|_| is_doubted) {
            settled.insert(resource.id.clone());
            (resource.ready, resource.reason) = (ready.status == "True", ready.reason.clone());
        }
        let is_failing = is_doubted && !resource.ready;
        let is_news = |reason| {
            is_failing || unforeseeable.contains(&reason) || (is_gateway && of_envoys.contains(&reason))
        };
        let finding = match ready {
            Some(ready) if !is_news(ready.reason.as_str()) => continue,
            // The commit may be the cure, so it is not failed for this.
            Some(ready) if !sources.is_as_is => {
                Finding::new(Severity::Warning, &ready.reason, &ready.message).within("in the cluster now")
            }
            Some(ready) => {
                (resource.ready, resource.reason) = (false, ready.reason.clone());
                Finding::new(Severity::Error, &ready.reason, &ready.message)
            }
            None if sources.is_as_is => Finding::warning(
                Reason::NotReconciled,
                "marline has not reported on this version: check that the operator runs",
            ),
            None => continue,
        };
        verdicts
            .findings
            .push(finding.on(&resource.id).at(sources.after.locate(&resource.id, &"metadata.name".into())));
    }
    let is_settled = |it: &Finding| it.object.as_ref().is_some_and(|id| settled.contains(id));
    verdicts.findings.retain(|it| it.severity != Severity::NotEvaluated || !is_settled(it));
}

/// The objects of which a tenant sees too little to judge, so that their own status must tell.
fn in_place_of_doubt(verdicts: &Verdicts) -> BTreeSet<Id> {
    let with = |severity| {
        verdicts.findings.iter().filter(move |it| it.severity == severity).filter_map(|it| it.object.clone())
    };
    &with(Severity::NotEvaluated).collect::<BTreeSet<_>>() - &with(Severity::Error).collect()
}
