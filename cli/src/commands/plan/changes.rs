//! The facts that one environment gains and loses.

use std::collections::BTreeSet;

use marline_api::schema::Schema;
use marline_peering::trace::{Network, Reach};

use super::{
    Direction, claims,
    facts::{self, Fact, Section},
    gateways,
    requests::Routing,
};
use crate::{
    finding::{Finding, Severity},
    rehearsal::{Listeners, Rehearsal, Verdicts},
    review::Review,
    sources::Sources,
    world::{Difference, Id, World},
};

pub fn of(sources: &Sources, review: &Review, after: &Rehearsal) -> Vec<(Direction, Fact)> {
    let nothing = World::default();
    let (old_world, new_world) = (sources.before.as_ref().unwrap_or(&nothing), &sources.after);
    let mut before =
        Rehearsal::load(sources.before.as_ref().unwrap_or(new_world), &sources.settings, &mut Vec::new());
    // What a tenant cannot see must be missing on both sides, or it would seem to be removed.
    if old_world.is_live && !old_world.is_whole {
        before.run(old_world, &mut Verdicts::default());
    }
    let Reach { opened, closed, unjudged } =
        Network::of(&before.peering.cluster).compare(&Network::of(&after.peering.cluster));
    let mut served = Listeners::load(old_world, &mut Vec::new());
    served.run(old_world, &mut Verdicts::default());
    let (old, new) = (served.tables(old_world), after.listeners.tables(new_world));
    let [went, go] = Routing::new(&old, old_world).compare(&Routing::new(&new, new_world));
    let [withdrawn, granted] = claims::compare(old_world, new_world);

    let (mut was, mut is) = (facts::of(&before), facts::of(after));
    was.extend(
        closed.iter().map(Fact::from).chain(went).chain(withdrawn).chain(gateways::facts(&old, old_world)),
    );
    is.extend(opened.iter().map(Fact::from).chain(go).chain(granted).chain(gateways::facts(&new, new_world)));
    is.extend(unjudged.iter().flat_map(|it| facts::unjudged(&after.peering.cluster, it)));
    was.retain(|it| !is.remove(it));

    let told: BTreeSet<_> = was.iter().chain(&is).map(|it| it.object.clone()).collect();
    let earlier = sources.verdicts_before.iter().flat_map(|it| &it.findings);
    let removed = earlier.filter(|it| it.object.as_ref().is_some_and(|id| new_world.get(id).is_none()));
    let mut seen = BTreeSet::new();
    for finding in review.findings.iter().chain(removed).filter(|it| it.severity == Severity::NotEvaluated) {
        let id = finding
            .object
            .as_ref()
            .filter(|id| sources.before.is_some() && !told.contains(id) && seen.insert(*id));
        is.extend(id.and_then(|id| in_doubt(id, finding, old_world, new_world)));
    }
    is.into_iter()
        .map(|it| (Direction::Added, it))
        .chain(was.into_iter().map(|it| (Direction::Removed, it)))
        .collect()
}

/// An object that has changed, and of which too little is known to say what follows.
fn in_doubt(id: &Id, finding: &Finding, old: &World, new: &World) -> Option<Fact> {
    let change = match (old.get(id), new.get(id)) {
        (Some(was), Some(is)) => {
            let schema = Schema::of_kind(id.kind.into()).and_then(|it| it.field("spec"));
            let [was, is] = [was, is]
                .map(|it| &it.json["spec"])
                .map(|it| schema.map_or_else(|| it.clone(), |schema| schema.with_defaults(it)));
            let difference = Difference::of("spec".into(), &was, &is);
            if old.is_live && schema.is_none() { difference.without_removals() } else { difference }
                .words()?
        }
        (None, _) => "adds it".into(),
        (_, None) => "removes it".into(),
    };
    let detail = format!("this commit {change}, but {}", finding.cause);
    Some(Fact { section: Section::Unjudged, title: id.to_string(), object: id.clone(), detail })
}
