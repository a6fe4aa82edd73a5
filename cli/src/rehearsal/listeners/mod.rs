//! EnvoyFleets, ListenerSets, and the Services of a fleet's class.

mod findings;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use marline_api::listeners::{EnvoyFleetStatus, ListenerSet, ListenerSetStatus};
use marline_kit::Key;
use marline_listeners::{
    Observed,
    plan::{Acknowledged, Change, Found, Planner, Source},
};
use serde_json::json;

use super::Verdicts;
use crate::{
    finding::Finding,
    world::{Id, Kind, World},
};

/// A Service's ports take a few writes each way; this only guards against a planner that never rests.
const MAX_ROUNDS: usize = 32;

pub struct Listeners {
    pub observed: Observed,
    pub fleet_statuses: BTreeMap<Key, EnvoyFleetStatus>,
    set_statuses: BTreeMap<Key, ListenerSetStatus>,
    /// The Secrets and ConfigMaps that the operator reads.
    pub sources: BTreeSet<Id>,
}

impl Listeners {
    pub fn load(world: &World, findings: &mut Vec<Finding>) -> Self {
        let observed = Observed {
            fleets: world.store(Kind::EnvoyFleet, findings),
            sets: world.store(Kind::ListenerSet, findings),
            services: world.store(Kind::Service, findings),
            slices: world.store(Kind::EndpointSlice, findings),
            // The other parts have reported one that cannot be read.
            namespaces: world.store(Kind::Namespace, &mut Vec::new()),
        };
        Self {
            observed,
            fleet_statuses: BTreeMap::new(),
            set_statuses: BTreeMap::new(),
            sources: BTreeSet::new(),
        }
    }

    /// As planned or, before [`Listeners::run`], as stored.
    pub fn status<'s>(&'s self, set: &'s ListenerSet) -> Option<&'s ListenerSetStatus> {
        self.set_statuses.get(&Key::of(set)).or(set.status.as_ref())
    }

    pub fn run(&mut self, world: &World, verdicts: &mut Verdicts) {
        let (mut planner, mut changes) = (Planner::new(self.observed.clone()), vec![Change::Everything]);
        for _ in 0..MAX_ROUNDS {
            let draft = planner.claim(&changes);
            for source in draft.sources() {
                self.read(world, source, &mut planner, &mut verdicts.findings);
            }
            let services = planner.build(draft).services;
            changes =
                services.into_iter().filter(|key| self.write(&planner, key)).map(Change::Service).collect();
            if changes.is_empty() {
                break;
            }
        }
        for fleet in self.observed.fleets.list() {
            self.fleet_statuses
                .extend(planner.fleet_status(&fleet, &Acknowledged, None).map(|it| (Key::of(&*fleet), it)));
        }
        for set in self.observed.sets.list() {
            self.set_statuses.extend(
                planner.set_status(&set, &Acknowledged, Timestamp::now()).map(|it| (Key::of(&*set), it)),
            );
        }
        findings::Reporter { listeners: self, world, verdicts }.report();
    }

    fn read(&mut self, world: &World, source: &Source, planner: &mut Planner, findings: &mut Vec<Finding>) {
        let id = Id::from(source);
        let mut record = |found: Found<'_>| planner.certificates.record(source, found);
        let read = match (world.get(&id).filter(|_| !world.sealed.contains(&id)), source) {
            (Some(object), Source::Secret(key)) => {
                object.typed::<Secret>(id.kind, key).map(|it| record(Found::Secret(&it)))
            }
            (Some(object), Source::ConfigMap(key)) => {
                object.typed::<ConfigMap>(id.kind, key).map(|it| record(Found::ConfigMap(&it)))
            }
            (None, _) => {
                record(Found::Nothing);
                Ok(())
            }
        };
        if let Err(finding) = read {
            findings.push(*finding);
            record(Found::Nothing);
        }
        self.sources.insert(id);
    }

    /// Makes the next write to a Service, and says whether there was one.
    fn write(&self, planner: &Planner, key: &Key) -> bool {
        let Some(old) = self.observed.services.get(key) else { return false };
        let mut new = Service::clone(&old);
        match planner.service_ports(&old, &Acknowledged) {
            Some(ports) => new.spec.get_or_insert_default().ports = Some(ports),
            None => new.status = planner.service_status(&old, &Acknowledged).or(new.status),
        }
        new != *old && self.observed.services.insert(new).is_some()
    }

    pub fn write_back(&self, world: &mut World) {
        for (key, status) in &self.fleet_statuses {
            world.patch(&Kind::EnvoyFleet.id(key.clone()), &json!({ "status": status }));
        }
        for (key, status) in &self.set_statuses {
            world.patch(&Kind::ListenerSet.id(key.clone()), &json!({ "status": status }));
        }
        for service in self.observed.services.list() {
            let ports = service.spec.as_ref().and_then(|spec| spec.ports.as_ref());
            world.patch(
                &Kind::Service.id(Key::of(&*service)),
                &json!({ "spec": { "ports": ports }, "status": service.status }),
            );
        }
    }
}
