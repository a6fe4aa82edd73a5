//! The jobs that turn objects into the model.

use std::sync::Arc;

use marline_kit::Key;

use super::{Job, Planner};
use crate::{
    incremental::{Reads, Topic},
    model::{FleetKey, Kind, Object, Port, Problem},
    source::{self, Revision},
};

/// What only a fleet's own status and ports need.
pub(super) struct FleetRecord {
    pub revision: Revision,
    pub service: Key,
    pub service_revision: Option<Revision>,
    /// The lookups that found it.
    pub topics: Vec<Topic>,
    pub class_taken_by: Option<Key>,
    pub cloud_error: Option<Arc<Problem>>,
    ports: Vec<Port>,
}

impl Planner {
    pub(super) fn read_fleet(&mut self, key: &FleetKey, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let object = objects.fleet(key);
        let service = object.as_ref().and_then(|it| objects.service(&source::service_of_fleet(it)));
        let fleet = object.as_ref().map(|it| source::fleet(objects, key, it));
        let exposed = object.as_ref().zip(service.as_ref()).filter(|_| matches!(fleet, Some(Ok(_))));
        let ports =
            exposed.map(|(object, service)| source::open_ports(&object.spec, service)).unwrap_or_default();
        let new = object.as_ref().map(|object| FleetRecord {
            revision: Revision::of(&object.metadata),
            service: source::service_of_fleet(object),
            service_revision: service.as_ref().map(|it| Revision::of(&it.metadata)),
            topics: source::topics_of_fleet(object),
            class_taken_by: object
                .spec
                .load_balancer_class
                .as_ref()
                .and_then(|class| source::fleet_of_class(objects, class))
                .filter(|it| it != &**key),
            cloud_error: ports.values().find_map(|it| it.error.clone()),
            ports: ports.keys().copied().collect(),
        });
        let (old, jobs) = (self.fleet_records.remove(key), &mut self.jobs);

        for &gone in old.iter().flat_map(|it| &it.ports).filter(|port| !ports.contains_key(port)) {
            self.open_ports.set((key.clone(), gone), None, jobs);
        }
        for (port, open) in ports {
            self.open_ports.set((key.clone(), port), Some(open), jobs);
        }
        self.addresses.set(key.clone(), exposed.map(|(_, service)| source::addresses(service)), jobs);
        self.fleets.set(key.clone(), fleet, jobs);
        if new.is_none() {
            self.port_trouble.set(key.clone(), None, jobs);
            self.without_envoys.set(key.clone(), None, jobs);
        } else if old.is_none() {
            jobs.add(Job::FleetFragment(key.clone()));
        }
        self.effects.fleets.insert(Key::clone(key));
        self.effects.ledgers.insert(Key::clone(key));
        self.effects.services.extend(old.iter().chain(&new).map(|it| it.service.clone()));
        self.fleet_records.extend(new.map(|it| (key.clone(), it)));
        object.is_some()
    }

    pub(super) fn read_tenant(&mut self, object: &Object, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let (tenant, revision) = source::tenant(objects, object).unzip();
        // A fleet may yet name another provider's class.
        let has_class = object.kind() == Kind::Service
            && objects.service(object.key()).is_some_and(|it| source::class_of(&it).is_some());
        if object.kind() == Kind::Service {
            let fleets = self
                .tenants
                .get(object)
                .map(|it| &**it)
                .into_iter()
                .chain(&tenant)
                .filter_map(|it| it.fleet.as_deref());
            self.effects.ledgers.extend(fleets.cloned());
            if tenant.as_ref().is_none_or(|it| it.fleet.is_none())
                || self.tenants.get(object).is_some_and(|it| it.fleet.is_none())
            {
                // It may have an entry from a fleet that is gone.
                self.effects
                    .ledgers
                    .extend(self.observed.ledgers.keys().iter().filter_map(source::fleet_of_ledger));
            }
        }
        match revision {
            Some(revision) if self.revisions.insert(object.clone(), revision).is_none() => {
                self.jobs.add(Job::Admit(object.clone()));
                self.jobs.add(Job::Attach(object.clone()));
                self.jobs.add(Job::Status(object.clone()));
            }
            Some(_) => {}
            None => drop(self.revisions.remove(object)),
        }
        self.tenants.set(object.clone(), tenant.map(Arc::new), &mut self.jobs);
        self.effects.report_on(object);
        revision.is_some() || has_class
    }
}
