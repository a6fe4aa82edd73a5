//! The conditions of fleets, listeners and Services, as findings.

use marline_api::{
    Condition,
    listeners::{Backend, Listener, ListenerSet, Reason, Warning},
};
use marline_kit::Key;
use marline_listeners::{
    fleet_of,
    plan::{SERVED, Source},
};

use super::Listeners;
use crate::{
    finding::{Finding, Severity},
    input::Field,
    rehearsal::{Verdicts, condition, error_unless, has_reason, of_condition},
    world::{Id, Kind, World},
};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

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
            let severity = error_unless(self.is_unknown(id, amiss));
            self.verdicts.add(self.world, id, &field.into(), of_condition(severity, amiss));
        }
    }

    fn set(&mut self, set: &ListenerSet) {
        let (id, Some(status)) = (Kind::ListenerSet.id(Key::of(set)), self.listeners.status(set)) else {
            return;
        };
        self.verdicts.resource(&id, &status.conditions, "Ready");
        let mut has_no_fleet = false;
        for (at, (listener, status)) in set.spec.listeners.iter().zip(&status.listeners).enumerate() {
            let is_amiss = |condition: &&Condition| {
                (condition.status == "True") == (condition.type_ == "Conflicted")
                    && !has_reason(condition, Reason::Invalid)
            };
            for amiss in status.conditions.iter().filter(is_amiss) {
                if !has_reason(amiss, Reason::FleetNotFound) {
                    let (field, finding) = match amiss.type_.parse() {
                        // Pods are not in Git.
                        Ok(Warning::EndpointsReady | Warning::AddressAssigned) => continue,
                        Ok(Warning::CertificateValid) => {
                            ("tls".into(), of_condition(Severity::Warning, amiss))
                        }
                        Ok(Warning::PathsValid) => ("routes".into(), of_condition(Severity::Warning, amiss)),
                        Err(_) => self.listener(&id, listener, amiss),
                    };
                    let field = Field::from("spec.listeners").index(at).join(&field);
                    self.verdicts.add(
                        self.world,
                        &id,
                        &field,
                        finding.within(format_args!("listener {}", listener.name)),
                    );
                } else if !std::mem::replace(&mut has_no_fleet, true) {
                    let finding = of_condition(error_unless(self.is_unknown(&id, amiss)), amiss);
                    self.verdicts.add(self.world, &id, &"spec.fleet.name".into(), finding);
                }
            }
        }
    }

    fn listener(&self, id: &Id, listener: &Listener, amiss: &Condition) -> (Field, Finding) {
        let (world, namespace) = (self.world, id.key.namespace.as_deref().unwrap_or_default());
        let is_about = |object: &Id| amiss.message.starts_with(&format!("{object} "));

        let services = backends(listener)
            .map(|(field, backend)| (field, Kind::Service.id(Key::namespaced(namespace, &backend.name))));
        let sources = Source::all_of(namespace, listener).map(|source| {
            let field = if matches!(source, Source::Secret(_)) {
                "tls.secretName"
            } else {
                "tls.clientCAConfigMapName"
            };
            (field.into(), Id::from(&source))
        });
        match sources.chain(services).find(|(_, object)| is_about(object)) {
            Some((field, object)) if world.sealed.contains(&object) => {
                let message = format!(
                    "{object} is encrypted or may not be read: check it with --live, and the right to get it"
                );
                (field, Finding::new(Severity::NotEvaluated, &amiss.reason, &message))
            }
            Some((field, object)) if world.may_lack(&object) => {
                let message = format!("{object} is not in the input: add it, or use --live");
                (field, Finding::new(Severity::NotEvaluated, &amiss.reason, &message))
            }
            Some((field, _)) => (field, of_condition(Severity::Error, amiss)),
            None => {
                let names_host =
                    listener.hostname.as_ref().is_some_and(|host| amiss.message.contains(&**host));
                let field = if names_host { "hostname" } else { "port" };
                (field.into(), of_condition(error_unless(self.is_unknown(id, amiss)), amiss))
            }
        }
    }

    /// Whether a condition rests on the absence of something that the cluster may have.
    fn is_unknown(&self, id: &Id, amiss: &Condition) -> bool {
        let (world, observed) = (self.world, &self.listeners.observed);
        let lacks_service = |fleet: &Key| {
            let service = observed
                .fleets
                .get(fleet)
                .map(|it| Key { name: it.spec.service_name.to_string(), ..fleet.clone() });
            service.is_some_and(|service| world.may_lack(&Kind::Service.id(service)))
        };
        if has_reason(amiss, Reason::ServiceNotFound) {
            lacks_service(&id.key)
        } else if has_reason(amiss, Reason::FleetNotFound) {
            match observed
                .sets
                .get(&id.key)
                .filter(|_| id.kind == Kind::ListenerSet)
                .map(|set| fleet_of(&set))
            {
                Some(fleet) => lacks_service(&fleet) || world.may_lack(&Kind::EnvoyFleet.id(fleet)),
                None => {
                    !world.is_whole
                        && world.pruned.iter().all(|pruned| pruned.all(Kind::EnvoyFleet).next().is_none())
                }
            }
        } else {
            !world.is_whole
                && (has_reason(amiss, Reason::Pending)
                    || (has_reason(amiss, Reason::NotAllowed) && self.needs_labels_of(&id.key)))
        }
    }

    /// Whether an object's Namespace is not in the input, while some grant chooses namespaces by their labels.
    fn needs_labels_of(&self, object: &Key) -> bool {
        let observed = &self.listeners.observed;
        let namespace =
            object.namespace.as_ref().and_then(|name| observed.namespaces.get(&Key::cluster(name)));
        namespace.is_none()
            && observed.fleets.list().iter().flat_map(|fleet| &fleet.spec.grants).any(|grant| {
                let selector = &grant.namespace_selector;
                let mut keys =
                    selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key));
                keys.any(|key| **key != *NAMESPACE_NAME)
            })
    }
}

/// Each backend of a listener, with the field that names it.
fn backends(listener: &Listener) -> impl Iterator<Item = (Field, &Backend)> {
    let routes = listener.routes.iter().flatten().enumerate();
    let lists = routes.map(|(at, route)| (Field::from("routes").index(at), &route.backends));
    lists.chain(listener.backends.iter().map(|all| (Field::default(), all))).flat_map(|(owner, all)| {
        all.iter()
            .enumerate()
            .map(move |(at, backend)| (owner.clone().key("backends").index(at).key("name"), backend))
    })
}
