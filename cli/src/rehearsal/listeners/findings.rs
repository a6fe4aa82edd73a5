//! The conditions of fleets, listeners and Services, as findings.

use marline_api::{
    Condition,
    listeners::{ListenerSet, Reason},
};
use marline_kit::Key;
use marline_listeners::{
    Observed, SERVED, fleet_of,
    model::{BackendProblem, Fault, Problem},
};

use super::Listeners;
use crate::{
    finding::{Finding, Severity},
    input::Field,
    rehearsal::{Verdicts, condition, error_unless, has_reason, of_condition},
    world::{Id, Kind, World},
};

pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub struct Reporter<'r> {
    pub listeners: &'r Listeners,
    pub world: &'r World,
    pub verdicts: &'r mut Verdicts,
}

impl Reporter<'_> {
    pub fn report(&mut self) {
        let Listeners { observed, fleet_statuses, .. } = self.listeners;
        for (key, status) in fleet_statuses {
            self.whole(&Kind::EnvoyFleet.id(key.clone()), &status.conditions, "Ready", "spec.serviceName");
        }
        for set in observed.sets.list() {
            self.set(&set);
        }
        for service in observed.services.list() {
            let conditions = service.status.as_ref().and_then(|status| status.conditions.as_deref());
            if let Some(conditions) = conditions {
                self.whole(&Kind::Service.id(Key::of(&*service)), conditions, SERVED, "spec.ports");
            }
        }
    }

    /// An object that one condition says all about.
    fn whole(&mut self, id: &Id, conditions: &[Condition], type_: &str, field: &str) {
        self.verdicts.resource(id, conditions, type_);
        if let Some(amiss) = condition(conditions, type_).filter(|condition| condition.status != "True") {
            let severity = error_unless(self.is_unknown(id, &amiss.reason));
            self.verdicts.add(self.world, id, &field.into(), of_condition(severity, amiss));
        }
    }

    fn set(&mut self, set: &ListenerSet) {
        let (id, Some(status)) = (Kind::ListenerSet.id(Key::of(set)), self.listeners.status(set)) else {
            return;
        };
        self.verdicts.resource(&id, &status.conditions, "Ready");
        let mut has_no_fleet = false;
        let faults = self.listeners.faults.get(&id.key).into_iter().flatten();
        for ((listener, status), faults) in set.spec.listeners.iter().zip(&status.listeners).zip(faults) {
            for fault in faults {
                let reason = fault.problem.reason();
                // A condition that tells of this very fault may add to it.
                let own = fault.problem.to_string();
                let told = status
                    .conditions
                    .iter()
                    .find(|it| has_reason(it, reason) && it.message.starts_with(&own));
                let finding = self.finding(&id, fault, told.map_or(&own, |it| &it.message));
                let finding = match reason {
                    // Pods are not in Git.
                    Reason::NoReadyEndpoints => continue,
                    Reason::FleetNotFound if std::mem::replace(&mut has_no_fleet, true) => continue,
                    Reason::FleetNotFound => finding,
                    _ => finding.within(format_args!("listener {}", listener.name)),
                };
                self.verdicts.add(self.world, &id, &field_of(fault), finding);
            }
        }
    }

    fn finding(&self, id: &Id, fault: &Fault, message: &str) -> Finding {
        let reason = fault.problem.reason();
        let doubt = match &*fault.problem {
            Problem::FleetMissing(fleet) => self.world.doubt_of(&Kind::EnvoyFleet.id(fleet.clone())),
            problem => self.world.doubt(problem),
        };
        let (severity, doubt) = match doubt {
            _ if reason.warning().is_some() => (Severity::Warning, None),
            Some(doubt) => (Severity::NotEvaluated, Some(doubt)),
            None => (error_unless(self.is_unknown(id, reason.into())), None),
        };
        self.world.with_a_hint(
            Finding::new(severity, reason.into(), doubt.as_deref().unwrap_or(message)),
            &fault.problem,
        )
    }

    /// Whether a condition rests on the absence of something that the cluster may have.
    fn is_unknown(&self, id: &Id, reason: &str) -> bool {
        let is = |other: Reason| reason == <&str>::from(other);
        let (world, observed) = (self.world, &self.listeners.observed);
        if is(Reason::ServiceNotFound) {
            lacks_service(world, observed, &id.key)
        } else if is(Reason::FleetNotFound) {
            match observed
                .sets
                .get(&id.key)
                .filter(|_| id.kind == Kind::ListenerSet)
                .map(|set| fleet_of(&set))
            {
                Some(fleet) => {
                    lacks_service(world, observed, &fleet) || world.may_lack(&Kind::EnvoyFleet.id(fleet))
                }
                None => {
                    !world.is_whole
                        && world.pruned.iter().all(|pruned| pruned.all(Kind::EnvoyFleet).next().is_none())
                }
            }
        } else {
            !world.is_whole
                && (is(Reason::Pending)
                    || (is(Reason::NotAllowed) && needs_labels_of(observed, id.key.namespace.as_deref())))
        }
    }
}

/// The planner knows a backend by its name.
pub fn field_of(Fault { origin, problem }: &Fault) -> Field {
    let field = origin.field.to_string();
    match &**problem {
        Problem::Backend(_, BackendProblem::NoSuchPort(_)) => {
            Field::from(field.trim_end_matches(".name")).key("port")
        }
        _ => Field::from(&*field),
    }
}

pub fn lacks_service(world: &World, observed: &Observed, fleet: &Key) -> bool {
    let service =
        observed.fleets.get(fleet).map(|it| Key { name: it.service_name().into(), ..fleet.clone() });
    service.is_some_and(|service| world.may_lack(&Kind::Service.id(service)))
}

/// Whether a Namespace is not in the input, while some grant chooses namespaces by their labels.
pub fn needs_labels_of(observed: &Observed, namespace: Option<&str>) -> bool {
    namespace.and_then(|name| observed.namespaces.get(&Key::cluster(name))).is_none()
        && observed.fleets.list().iter().flat_map(|fleet| &fleet.spec.grants).any(|grant| {
            let selector = &grant.namespace_selector;
            let mut keys =
                selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key));
            keys.any(|key| **key != *NAMESPACE_NAME)
        })
}
