//! What worked at the base and no longer does, and which of the commit's changes is the cause.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use marline_api::{listeners, peering};

use crate::{
    finding::{Change, Finding, Reason, Severity},
    rehearsal::Verdicts,
    sources::Sources,
    world::{Id, World},
};

/// Enough to find a few causes among thousands of changes.
const MOST_TRIALS: usize = 40;

/// How each judged object stands. One that is Ready has no reasons.
struct Standings<'v>(HashMap<&'v Id, Vec<&'v str>>);

struct Victim {
    id: Id,
    /// The reason that is new, or none if marline has stopped judging it.
    symptom: Option<String>,
    was_ready: bool,
}

pub fn add(sources: &Sources, before: &Verdicts, verdicts: &mut Verdicts) {
    let (Some(base), Some(old)) = (&sources.base, &sources.before) else { return };
    let was = Standings::of(before);
    let victims = victims(sources, base, &was, verdicts);
    if victims.is_empty() {
        return;
    }
    let head = &sources.git.world;
    let is_changed = |id: &Id| {
        let [was, is] = [base, head].map(|it| it.get(id).map(|it| (&it.json, it.maker)));
        was != is && (is.is_some() || sources.after.get(id).is_none())
    };
    let changes =
        base.ids().chain(head.ids()).filter(is_changed).collect::<BTreeSet<_>>().into_iter().collect();
    let mut search = Search { sources, old, changes, trials: MOST_TRIALS, causes: BTreeMap::new() };
    search.narrow(0..search.changes.len(), victims.iter().collect());

    let mut own = HashMap::<_, Vec<_>>::new();
    for finding in verdicts.findings.iter_mut().filter(|it| it.severity != Severity::Warning) {
        if let Some(id) = finding.object.clone() {
            own.entry(id).or_default().push(finding);
        }
    }
    let (mut added, mut described) = (Vec::new(), HashMap::<_, Option<Change>>::new());
    for Victim { id, symptom, was_ready } in &victims {
        let cause = search.causes.get(id).unwrap_or(id);
        let caused_by =
            described.entry(cause).or_insert_with(|| base.change_to(head, cause)).clone().map(Box::new);
        let mut findings = own.remove(id).unwrap_or_default();
        findings.retain(|it| !was.has(id, &it.reason));
        if findings.is_empty() {
            let now =
                symptom.as_ref().map_or("marline no longer serves it".into(), |it| format!("is now {it}"));
            let message =
                format!("it was Ready at the base, and {now}: undo the change, or remove this object too");
            let finding = Finding::error(Reason::Regression, &message)
                .on(id)
                .at(head.locate(id, &"metadata.name".into()));
            added.push(Finding { caused_by: caused_by.clone(), ..finding });
        }
        // An error is cause enough.
        let has_an_error = findings.iter().any(|it| it.severity == Severity::Error);
        for finding in findings {
            if !has_an_error && (*was_ready || is_a_lost_anchor(&finding.reason)) {
                finding.fix = finding.fix.take().map(|fix| format!("undo the change; or, to keep it: {fix}"));
                let lead = if *was_ready { "it was Ready at the base" } else { "the base did not lack this" };
                (finding.severity, finding.cause) =
                    (Severity::Error, format!("{lead}, but {}", finding.cause));
            }
            if finding.severity == Severity::Error {
                finding.caused_by.clone_from(&caused_by);
            }
        }
    }
    verdicts.findings.append(&mut added);
}

/// An object that could not be judged whole, as its Secret is elsewhere, can still lose what it hangs on.
fn is_a_lost_anchor(reason: &str) -> bool {
    let anchors: [&str; 4] = [
        listeners::Reason::FleetNotFound.into(),
        peering::Reason::VpcNotFound.into(),
        peering::Reason::RemoteVpcNotFound.into(),
        Reason::ParentNotFound.into(),
    ];
    anchors.contains(&reason)
}

fn victims(sources: &Sources, base: &World, was: &Standings<'_>, verdicts: &Verdicts) -> Vec<Victim> {
    let is = Standings::of(verdicts);
    let errors = verdicts.findings.iter().filter(|it| it.severity == Severity::Error);
    let errors: BTreeSet<_> = errors.filter_map(|it| Some((it.object.as_ref()?, &*it.reason))).collect();
    let victims = was.0.iter().filter_map(|(&id, old)| {
        let (declared, was_ready) = (sources.git.world.get(id)?, old.is_empty());
        let symptom = if let Some(reasons) = is.0.get(id) {
            let counts = |it: &str| was_ready || is_a_lost_anchor(it) || errors.contains(&(id, it));
            let new = reasons.iter().filter(|it| !old.contains(it) && counts(it));
            Some((*new.min_by_key(|it| !errors.contains(&(id, it)))?).to_owned())
        } else if was_ready && base.get(id)?.json == declared.json {
            None
        } else {
            // Its own change has handed it to another controller.
            return None;
        };
        Some(Victim { id: id.clone(), symptom, was_ready })
    });
    victims.collect()
}

impl<'v> Standings<'v> {
    fn of(verdicts: &'v Verdicts) -> Self {
        let mut reasons = HashMap::<_, Vec<_>>::new();
        for finding in verdicts.findings.iter().filter(|it| it.severity != Severity::Warning) {
            finding.object.iter().for_each(|id| reasons.entry(id).or_default().push(&*finding.reason));
        }
        let all = verdicts.resources.iter().map(|it| {
            let own = || reasons.remove(&it.id).unwrap_or_else(|| vec![&it.reason]);
            (&it.id, (!it.ready).then(own).unwrap_or_default())
        });
        Self(all.collect())
    }

    fn has(&self, id: &Id, reason: &str) -> bool {
        self.0.get(id).is_some_and(|all| all.contains(&reason))
    }
}

/// Bisects the commit, by rehearsing a part of it.
struct Search<'s> {
    sources: &'s Sources,
    old: &'s World,
    changes: Vec<Id>,
    trials: usize,
    causes: BTreeMap<Id, Id>,
}

impl Search<'_> {
    /// Each victim is well with the changes before `suspects`, and not with those up to their end.
    fn narrow(&mut self, suspects: std::ops::Range<usize>, victims: Vec<&Victim>) {
        if let [cause] = &self.changes[suspects.clone()] {
            self.causes.extend(victims.iter().map(|it| (it.id.clone(), cause.clone())));
        }
        if suspects.len() < 2 || victims.is_empty() || self.trials == 0 {
            return;
        }
        self.trials -= 1;
        let (middle, mut world) = (suspects.start.midpoint(suspects.end), self.sources.after.clone());
        for id in &self.changes[middle..] {
            match self.old.get(id) {
                Some(object) => world.insert(id.clone(), object.clone()),
                None => world.remove(id),
            };
        }
        let (early, late) = {
            let verdicts = Verdicts::of(&world, &self.sources.settings);
            let is = Standings::of(&verdicts);
            let suffers = |it: &&Victim| {
                it.symptom.as_ref().map_or(!is.0.contains_key(&it.id), |reason| is.has(&it.id, reason))
            };
            victims.into_iter().partition(suffers)
        };
        drop(world);
        self.narrow(suspects.start..middle, early);
        self.narrow(middle..suspects.end, late);
    }
}
