//! The jobs that turn objects into the model.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use marline_api::listeners::ExternalPorts;
use marline_kit::Key;

use super::{Job, Planner};
use crate::{
    incremental::{Reads, Topic},
    model::{Fault, Fleet, FleetKey, Kind, Object, Port, Problem, Tenant, gateway_of},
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

/// A fleet as it was read.
struct Reading {
    fleet: Result<Fleet, Fault>,
    service: Option<Arc<Service>>,
    external_ports: Option<ExternalPorts>,
    record: FleetRecord,
}

impl FleetRecord {
    fn new(revision: Revision, name: Key, service: Option<&Service>) -> Self {
        Self {
            revision,
            service: name,
            service_revision: service.map(|it| Revision::of(&it.metadata)),
            topics: Vec::new(),
            class_taken_by: None,
            cloud_error: None,
            ports: Vec::new(),
        }
    }
}

impl Planner {
    pub(super) fn read_fleet(&mut self, key: &FleetKey, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let (reading, lives) = if let Some(gateway) = gateway_of(key) {
            // Its class may yet give it Envoys of its own.
            let document =
                objects.document(&gateway).filter(|it| source::own_fleet_key(&it.metadata) == *key);
            let reading =
                document.as_ref().zip(source::own_fleet(objects, key)).map(|(document, own)| Reading {
                    record: FleetRecord::new(
                        Revision::of(&document.metadata),
                        source::own_name(gateway.key()),
                        own.service.as_deref(),
                    ),
                    fleet: Ok(own.fleet),
                    service: own.service,
                    external_ports: None,
                });
            (reading, document.is_some())
        } else {
            let reading = objects.fleet(key).map(|object| {
                let name = source::service_of_fleet(&object);
                let (service, class) = (objects.service(&name), object.spec.load_balancer_class.as_ref());
                let record = FleetRecord {
                    topics: source::topics_of_fleet(&object),
                    class_taken_by: class
                        .and_then(|it| source::fleet_of_class(objects, it))
                        .filter(|it| it != &**key),
                    ..FleetRecord::new(Revision::of(&object.metadata), name, service.as_deref())
                };
                Reading {
                    fleet: source::fleet(objects, key, &object),
                    service,
                    external_ports: object.spec.external_ports,
                    record,
                }
            });
            let lives = reading.is_some();
            (reading, lives)
        };
        self.store_fleet(key, reading);
        lives
    }

    fn store_fleet(&mut self, key: &FleetKey, reading: Option<Reading>) {
        let exposed = reading
            .as_ref()
            .filter(|it| it.fleet.is_ok())
            .and_then(|it| Some((it.external_ports, it.service.clone()?)));
        let ports = exposed
            .as_ref()
            .map(|(declared, service)| source::open_ports(*declared, service))
            .unwrap_or_default();
        let (fleet, new) = reading.map(|it| (it.fleet, it.record)).unzip();
        let new = new.map(|record| FleetRecord {
            cloud_error: ports.values().find_map(|it| it.error.clone()),
            ports: ports.keys().copied().collect(),
            ..record
        });
        let (old, jobs) = (self.fleet_records.remove(key), &mut self.jobs);

        for &gone in old.iter().flat_map(|it| &it.ports).filter(|port| !ports.contains_key(port)) {
            self.open_ports.set((key.clone(), gone), None, jobs);
        }
        for (port, open) in ports {
            self.open_ports.set((key.clone(), port), Some(open), jobs);
        }
        self.addresses.set(key.clone(), exposed.map(|(_, service)| source::addresses(&service)), jobs);
        self.fleets.set(key.clone(), fleet, jobs);
        if new.is_none() {
            self.port_trouble.set(key.clone(), None, jobs);
            self.without_envoys.set(key.clone(), None, jobs);
        } else if old.is_none() {
            jobs.add(Job::FleetFragment(key.clone()));
        }
        self.effects.fleets.insert(Key::clone(key));
        self.effects.record_claims_on(key);
        self.effects.services.extend(old.iter().chain(&new).map(|it| it.service.clone()));
        self.fleet_records.extend(new.map(|it| (key.clone(), it)));
    }

    pub(super) fn read_tenant(&mut self, object: &Object, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let (tenant, revision) = source::tenant(objects, object).unzip();
        // A fleet may yet name another provider's class.
        let has_class = object.kind() == Kind::Service
            && objects.service(object.key()).is_some_and(|it| source::class_of(&it).is_some());
        // A class may yet be given to marline, and a Gateway to one of its classes.
        let is_of_gateway_api = matches!(object.kind(), Kind::Gateway | Kind::GatewayListenerSet)
            && objects.document(object).is_some();
        if object.kind() != Kind::ListenerSet {
            let fleets = self
                .tenants
                .get(object)
                .map(|it| &**it)
                .into_iter()
                .chain(&tenant)
                .filter_map(|it| it.fleet.as_deref());
            fleets.for_each(|it| self.effects.record_claims_on(it));
            let is_adrift = |it: &Tenant| {
                it.fleet.is_none() || it.gateway.as_ref().is_some_and(|it| it.refusal.is_some())
            };
            if tenant.as_ref().is_none_or(is_adrift)
                || self.tenants.get(object).is_some_and(|it| is_adrift(it))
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
        revision.is_some() || has_class || is_of_gateway_api
    }
}
