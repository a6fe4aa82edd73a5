//! EnvoyFleets, ListenerSets, Gateway API, and the Services of a fleet's class.

mod envoys;
mod findings;
mod gateway;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use kube::api::ObjectMeta;
use marline_api::listeners::{EnvoyFleetStatus, ListenerSet, ListenerSetStatus};
use marline_kit::{Key, Store};
use marline_listeners::{
    Acknowledged, Found, GatewayReport, Input, Observed, Planner, Role, Table, is_ledger, ledger_of,
    model::{Fault, Reference},
    references_of,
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
    /// It has planned nothing before [`Listeners::run`].
    planner: Planner,
    pub fleet_statuses: BTreeMap<Key, EnvoyFleetStatus>,
    set_statuses: BTreeMap<Key, ListenerSetStatus>,
    /// For each listener of each set.
    faults: BTreeMap<Key, Vec<Vec<Fault>>>,
    gateway_reports: BTreeMap<Id, GatewayReport>,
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
            ledgers: Store::default(),
            gateway: world.gateway_stores(findings),
        };
        for id in observed.fleets.keys().iter().map(|fleet| Kind::ConfigMap.id(ledger_of(fleet))) {
            let ledger = world
                .get(&id)
                .filter(|_| !world.sealed.contains(&id))
                .and_then(|it| it.typed::<ConfigMap>(id.kind, &id.key).ok());
            let ledger =
                ledger.filter(|it| is_ledger(&it.metadata)).or_else(|| world.ledgers.get(&id.key).cloned());
            ledger.map(|it| observed.ledgers.insert(it));
        }
        Self {
            planner: Planner::new(observed.clone()),
            observed,
            fleet_statuses: BTreeMap::new(),
            set_statuses: BTreeMap::new(),
            faults: BTreeMap::new(),
            gateway_reports: BTreeMap::new(),
            sources: BTreeSet::new(),
        }
    }

    /// As planned or, before [`Listeners::run`], as stored.
    pub fn status<'s>(&'s self, set: &'s ListenerSet) -> Option<&'s ListenerSetStatus> {
        self.set_statuses.get(&Key::of(set)).or(set.status.as_ref())
    }

    pub fn run(&mut self, world: &World, verdicts: &mut Verdicts) {
        let obstacles: BTreeMap<_, _> = self
            .observed
            .fleets
            .list()
            .iter()
            .filter_map(|it| Some((Key::of(&**it), self.run_envoys(world, it)?)))
            .collect();
        let mut planner = Planner::new(self.observed.clone());
        let mut of_gateways = BTreeMap::new();
        planner.start_over(Role::Leader);
        for _ in 0..MAX_ROUNDS {
            let effects = planner.round_now(&mut (), |planner, reference| {
                read(world, reference, planner, &mut verdicts.findings);
                self.sources.insert(Id::from(reference));
            });
            let mut changes: Vec<_> =
                effects.ledgers.iter().filter_map(|fleet| self.record(&planner, fleet)).collect();
            changes.extend(
                effects.services.into_iter().filter(|key| self.write(&planner, key)).map(Input::Service),
            );
            for gateway in self.observed.gateway.gateways.keys() {
                match self.run_own_envoys(&planner, &gateway) {
                    Some(Ok(change)) => changes.push(change),
                    Some(Err(obstacle)) => drop(of_gateways.insert(Kind::Gateway.id(gateway), obstacle)),
                    None => {}
                }
            }
            if changes.is_empty() {
                break;
            }
            for input in &changes {
                planner.changed(input);
            }
        }
        for fleet in self.observed.fleets.list() {
            self.fleet_statuses.extend(
                planner
                    .fleet_status(
                        &fleet,
                        &Acknowledged,
                        obstacles.get(&Key::of(&*fleet)).into_iter().cloned().collect(),
                    )
                    .map(|it| (Key::of(&*fleet), it)),
            );
        }
        for set in self.observed.sets.list() {
            // The operator reads nothing for a listener that it refuses, but a commit's author wants to know.
            for reference in references_of(&set).iter().filter(|it| !self.sources.contains(&Id::from(*it))) {
                read(world, reference, &mut planner, &mut verdicts.findings);
            }
            self.faults.insert(Key::of(&*set), planner.faults(&set, Timestamp::now()));
            self.set_statuses.extend(
                planner.set_status(&set, &Acknowledged, Timestamp::now()).map(|it| (Key::of(&*set), it)),
            );
        }
        for object in self.observed.gateway.objects() {
            let id = Id::from(&object);
            let obstacle = of_gateways.remove(&id);
            let report =
                planner.gateway_status(&object, &Acknowledged, obstacle.as_slice(), Timestamp::now());
            self.gateway_reports.extend(report.map(|it| (id, it)));
        }
        self.planner = planner;
        findings::Reporter { listeners: self, world, verdicts }.report();
        gateway::report(self, world, verdicts);
    }

    /// What Envoy would do with each request. Certificates and endpoints that the input lacks are taken for granted.
    pub fn tables(&self, world: &World) -> Vec<Table> {
        self.planner.tables(&|problem| world.doubt(problem).is_some() || world.may_have_endpoints(problem))
    }

    /// Writes a fleet's ledger, if it has changed.
    fn record(&self, planner: &Planner, fleet: &Key) -> Option<Input> {
        let (key, data) = (ledger_of(fleet), Some(planner.ledger(fleet, &Acknowledged)?));
        let metadata = ObjectMeta {
            namespace: key.namespace.clone(),
            name: Some(key.name.clone()),
            ..ObjectMeta::default()
        };
        let ledger = ConfigMap { metadata, data, ..ConfigMap::default() };
        (self.observed.ledgers.insert(ledger.clone()).as_deref() != Some(&ledger))
            .then_some(Input::Ledger(key))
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
        world
            .ledgers
            .extend(self.observed.ledgers.list().iter().map(|it| (Key::of(&**it), ConfigMap::clone(it))));
        for (id, report) in &self.gateway_reports {
            world.patch(id, &json!({ "status": report.status }));
        }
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

fn read(world: &World, source: &Reference, planner: &mut Planner, findings: &mut Vec<Finding>) {
    let id = Id::from(source);
    let mut record = |found: Found<'_>| planner.record(source, found);
    let read = match (world.get(&id).filter(|_| !world.sealed.contains(&id)), source) {
        (Some(object), _) if object.is_coming() => {
            record(Found::Coming);
            Ok(())
        }
        (Some(object), Reference::Secret(key)) => {
            object.typed::<Secret>(id.kind, key).map(|it| record(Found::Secret(&it)))
        }
        (Some(object), Reference::ConfigMap(key)) => {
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
}
