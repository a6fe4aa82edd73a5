//! The statuses of Gateway API, as findings.

mod faults;

use std::collections::BTreeMap;

use marline_api::{
    Condition,
    foreign::gateway::{CONTROLLER, Reason},
};
use marline_listeners::{GatewayReport, SERVED};
use serde::Deserialize;
use serde_json::Value;

use self::faults::Judge;
use super::Listeners;
use crate::{
    finding::{self, Finding, Severity},
    input::Field,
    rehearsal::{Resource, Verdicts, error_unless, has_reason, of_condition},
    world::{Id, Kind, World},
};

/// How bad the findings so far are. An object comes after those that its faults can be due to.
type Found = BTreeMap<Id, Vec<Severity>>;

pub fn report(listeners: &Listeners, world: &World, verdicts: &mut Verdicts) {
    let mut reports: Vec<_> = listeners.gateway_reports.iter().collect();
    reports.sort_by_key(|(id, _)| id.kind.is_route());
    let mut found = Found::new();
    for finding in &verdicts.findings {
        finding.object.iter().for_each(|id| found.entry(id.clone()).or_default().push(finding.severity));
    }
    for (id, report) in reports {
        let judge = Judge { listeners, world, id, report, found: &found };
        let conditions = judge.conditions();
        let mut findings = judge.of_faults();
        findings.extend(judge.of_missing_parents());
        let amiss = conditions.iter().find(|it| it.status != "True" && !judge.awaits_address(it));
        if findings.iter().all(|it| it.severity == Severity::Warning) {
            findings.extend(amiss.and_then(|it| judge.of_condition(it)));
        }
        let worst =
            findings.iter().filter(|it| it.severity != Severity::Warning).min_by_key(|it| it.severity);
        // A route that is amiss and has no finding waits for a parent that has one.
        let of_parent = <&str>::from(finding::Reason::ParentNotEvaluated);
        let unexplained = amiss.map(|it| if id.kind.is_route() { of_parent } else { &it.reason });
        let trouble = worst.map(|it| &*it.reason).or(unexplained);
        let fine = || {
            conditions
                .first()
                .map(|it| if it.type_ == SERVED { Reason::Programmed } else { Reason::Accepted })
        };
        let reason = trouble.or_else(|| fine().map(<&str>::from)).map(String::from);
        verdicts.resources.extend(reason.map(|reason| Resource {
            id: id.clone(),
            ready: trouble.is_none(),
            reason,
            environment: None,
        }));
        found.insert(id.clone(), findings.iter().map(|it| it.severity).collect());
        verdicts.findings.append(&mut findings);
    }
}

/// The entries of a route's or a policy's status that are marline's.
fn entries(status: &Value) -> impl Iterator<Item = &Value> {
    let all = ["parents", "ancestors"].into_iter().filter_map(|list| status[list].as_array()).flatten();
    all.filter(|it| it["controllerName"] == CONTROLLER)
}

impl Judge<'_> {
    /// Those that must all be true. Another controller's object has none.
    fn conditions(&self) -> Vec<Condition> {
        let GatewayReport { status, .. } = self.report;
        let (holders, types): (Vec<_>, &[&str]) = match self.id.kind {
            Kind::GatewayClass if self.world.is_anothers(self.id) => return Vec::new(),
            Kind::GatewayClass => (vec![status], &["Accepted"]),
            Kind::Gateway | Kind::GatewayListenerSet => (vec![status], &[SERVED]),
            _ => (entries(status).collect(), &["Accepted", "ResolvedRefs", "Programmed"]),
        };
        let all = holders
            .into_iter()
            .flat_map(|it| Vec::<Condition>::deserialize(&it["conditions"]).unwrap_or_default());
        all.filter(|it| types.contains(&&*it.type_)).collect()
    }

    /// Only a cloud gives one, and only once the Service is there.
    fn awaits_address(&self, amiss: &Condition) -> bool {
        let is_applied = self.world.is_live && self.world.get(self.id).is_some_and(|it| !it.is_new);
        has_reason(amiss, Reason::AddressNotAssigned) && !is_applied
    }

    /// For a condition that no fault of the object's own explains.
    fn of_condition(&self, amiss: &Condition) -> Option<Finding> {
        let is_changed = self.world.get(self.id).is_some_and(|it| it.origin.is_some());
        let severity =
            if has_reason(amiss, Reason::AddressNotAssigned) || has_reason(amiss, Reason::AddressNotUsable) {
                // The commit may be the cure.
                if is_changed { Severity::Warning } else { Severity::Error }
            } else if self.id.kind.is_route()
                && self.ancestors().iter().any(|it| self.has(it, Severity::NotEvaluated))
            {
                // Once is enough, for all of a listener's routes.
                return None;
            } else {
                error_unless(!self.world.is_whole && has_reason(amiss, Reason::Pending))
            };
        Some(self.placed(of_condition(severity, amiss), &"metadata.name".into()))
    }

    /// The operator says nothing of these, as it cannot tell whose the object is.
    fn of_missing_parents(&self) -> Vec<Finding> {
        let (world, reason) = (self.world, finding::Reason::ParentNotFound);
        let Some(object) = world.get(self.id) else { return Vec::new() };
        let findings = world.parents(self.id).into_iter().filter_map(|(field, parent)| {
            let missing = self.lineage(&parent).into_iter().find(|it| world.get(it).is_none())?;
            let is_reported =
                self.report.faults.iter().any(|it| Field::from(&*it.origin.field.to_string()) == field);
            let message = format!("{missing} does not exist: create it, or correct the name");
            let finding = match world.doubt_of(&missing) {
                _ if is_reported => return None,
                // Its parent says so.
                _ if missing != parent && world.is_whole => return None,
                Some(doubt) => Finding::not_evaluated(reason, &doubt),
                None if entries(&object.json["status"]).next().is_some() => Finding::error(reason, &message),
                None => Finding::warning(reason, &message),
            };
            (object.origin.is_some() || finding.severity == Severity::Error)
                .then(|| self.placed(finding, &field))
        });
        findings.collect()
    }

    fn placed(&self, finding: Finding, field: &Field) -> Finding {
        finding.on(self.id).at(self.world.locate(self.id, field))
    }

    /// An object, its parents, and theirs.
    fn lineage(&self, id: &Id) -> Vec<Id> {
        let parents = self.world.get(id).map(|_| self.world.parents(id)).into_iter().flatten();
        [id.clone()].into_iter().chain(parents.flat_map(|(_, parent)| self.lineage(&parent))).collect()
    }

    fn ancestors(&self) -> Vec<Id> {
        self.lineage(self.id).split_off(1)
    }

    fn has(&self, id: &Id, severity: Severity) -> bool {
        self.found.get(id).is_some_and(|all| all.contains(&severity))
    }
}
