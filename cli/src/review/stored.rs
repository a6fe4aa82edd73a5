//! What only the running operator knows, taken from the statuses in the cluster.

use marline_api::{Condition, cache, listeners, peering, priority};
use serde::Deserialize;

use crate::{
    finding::{Finding, Reason, Severity},
    rehearsal::{Verdicts, condition},
    sources::Sources,
};

/// Overrules a plan that is Ready where the dataplane or another manager has the last word.
pub fn add(sources: &Sources, verdicts: &mut Verdicts) {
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
    for resource in
        verdicts.resources.iter_mut().filter(|resource| resource.ready && resource.id.kind.is_ours())
    {
        let object =
            sources.after.get(&resource.id).filter(|object| sources.is_as_is || object.origin.is_some());
        let Some(json) = object.filter(|object| !object.is_new).map(|object| &object.json) else { continue };
        let conditions = Vec::<Condition>::deserialize(&json["status"]["conditions"]).unwrap_or_default();
        let is_current = json["status"]["observedGeneration"] == json["metadata"]["generation"];
        let finding = match condition(&conditions, "Ready").filter(|_| is_current) {
            Some(ready) if !unforeseeable.contains(&&*ready.reason) => continue,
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
}
