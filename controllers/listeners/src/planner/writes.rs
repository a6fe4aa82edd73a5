//! What should be written. Each answer is `None` while the plan is of an earlier version of its object.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceStatus};
use kube::{ResourceExt, api::ObjectMeta};
use marline_api::listeners::{EnvoyFleet, EnvoyFleetStatus, ListenerSet, ListenerSetStatus};
use marline_kit::{Key, Verdict};
use marline_xds::model::FragmentId;

use super::{Effects, Planner};
use crate::{
    claims::Decided,
    incremental::Reads,
    model::{FleetKey, Kind, Object, Port},
    source::{self, Revision, SERVED, ServiceClaim},
    status::{self, Answers, FleetView, PortTrouble, TenantView},
};

/// The change that overtook the plan is on its way.
struct Outdated;

impl Planner {
    /// A ListenerSet's status.
    pub fn set_status(
        &self,
        set: &ListenerSet,
        answers: &impl Answers,
        now: Timestamp,
    ) -> Option<ListenerSetStatus> {
        Some(self.set_status_until(set, answers, now)?.0)
    }

    /// With the next time at which a certificate's dates change it.
    pub(crate) fn set_status_until(
        &self,
        set: &ListenerSet,
        answers: &impl Answers,
        now: Timestamp,
    ) -> Option<(ListenerSetStatus, Option<Timestamp>)> {
        let view = self.current(&Object::new(Kind::ListenerSet, Key::of(set)), &set.metadata)?;
        Some((status::set_status(&view, set, answers, now), status::next_certificate_date(&view, now)))
    }

    /// An EnvoyFleet's status. `obstacles` are those that the caller met, writing something of the fleet's.
    pub fn fleet_status(
        &self,
        fleet: &EnvoyFleet,
        answers: &impl Answers,
        mut obstacles: Vec<Verdict>,
    ) -> Option<EnvoyFleetStatus> {
        let key = Arc::new(Key::of(fleet));
        let record =
            self.fleet_records.get(&key).filter(|it| it.revision == Revision::of(&fleet.metadata))?;
        obstacles.extend(self.port_trouble.get(&key).and_then(|it| it.obstacle.clone()));
        let view = FleetView {
            fleet: self.fleets.get(&key)?,
            addresses: self.addresses.get(&key),
            class_taken_by: record.class_taken_by.as_ref(),
            cloud_error: record.cloud_error.as_deref(),
            obstacles,
            tls_hosts: self.tls_hosts.count(&key),
        };
        Some(status::fleet_status(&view, fleet, answers))
    }

    /// A Service's status. All that is not marline's stays as it is.
    pub fn service_status(&self, service: &Service, answers: &impl Answers) -> Option<ServiceStatus> {
        let (object, reads) = (Object::new(Kind::Service, Key::of(service)), Reads::default());
        let (objects, mut status) =
            (self.observed.reading(&reads), service.status.clone().unwrap_or_default());
        if self.revisions.contains_key(&object) || source::tenant(objects, &object).is_some() {
            status::serve(&self.current(&object, &service.metadata)?, service, answers, &mut status);
        } else {
            status::withdraw(service, ServiceClaim::stored(objects, service, None).is_some(), &mut status);
        }
        status::repeat_readiness(source::fleet_of_service(objects, object.key()).as_deref(), &mut status);
        Some(status)
    }

    /// The entries of a fleet's ledger, or `None` if it should not exist.
    pub fn ledger(&self, fleet: &Key, answers: &impl Answers) -> Option<BTreeMap<String, String>> {
        let (stored, reads) = (self.observed.ledgers.get(&source::ledger_of(fleet)), Reads::default());
        let (objects, object) = (self.observed.reading(&reads), self.observed.fleets.get(fleet));
        let class = object.as_ref().and_then(|it| it.spec.load_balancer_class.as_deref());
        let of_class = class.into_iter().flat_map(|class| source::services_of_class(&self.observed, class));
        let recorded =
            stored.iter().flat_map(|it| source::services_in(it)).filter_map(|key| objects.service(&key));
        let services: BTreeMap<_, _> = of_class.chain(recorded).map(|it| (Key::of(&*it), it)).collect();
        let entry = |(key, service): (Key, Arc<Service>)| {
            let (class, name) = (source::class_of(&service)?, source::entry_key(&key));
            let view = self.current(&Object::new(Kind::Service, key), &service.metadata);
            let claim = match (
                view.filter(|it| it.tenant.fleet.as_deref() == Some(fleet)),
                source::fleet_of_class(objects, class),
            ) {
                (Some(view), _) => ServiceClaim {
                    uid: service.uid(),
                    class: class.into(),
                    ports: status::claimed_ports(&view, answers),
                },
                (None, Some(other)) if other != *fleet => return None,
                (None, None) if source::condition_of(&service, SERVED).is_none() => return None,
                // It waits for its fleet, or for the plan.
                (None, _) => ServiceClaim::stored(objects, &service, Some(fleet))?,
            };
            Some((name, serde_json::to_string(&claim).ok()?)).filter(|_| !claim.ports.is_empty())
        };
        let entries: BTreeMap<_, _> =
            services.into_iter().filter_map(entry).chain(self.gateway_entries(fleet)).collect();
        (class.is_some() || !entries.is_empty()).then_some(entries)
    }

    /// The next list of ports for a Service, or `None` if it needs no change. It may take a few steps to reach
    /// the last: ask again after each write.
    pub fn service_ports(&self, service: &Service, answers: &impl Answers) -> Option<Vec<ServicePort>> {
        status::next_ports(service, &self.wanted_ports(service, answers).ok()?)
    }

    pub(crate) fn port_additions(&self, service: &Service, answers: &impl Answers) -> Vec<BTreeSet<Port>> {
        status::port_additions(service, &self.wanted_ports(service, answers).unwrap_or_default())
    }

    pub(crate) fn is_news(&self, service: &Service, trouble: &PortTrouble) -> bool {
        let differs =
            |key: FleetKey| self.port_trouble.get(&key).unwrap_or(&PortTrouble::default()) != trouble;
        self.fleet_behind(service).ok().flatten().is_some_and(differs)
    }

    /// Records what keeps marline from writing a Service's ports, or that nothing does.
    pub(crate) fn note_port_trouble(&mut self, service: &Service, trouble: PortTrouble) -> Effects {
        let trouble = Some(trouble).filter(|it| *it != PortTrouble::default());
        if let Some(key) = self
            .fleet_behind(service)
            .ok()
            .flatten()
            .filter(|key| self.port_trouble.get(key) != trouble.as_ref())
        {
            self.effects.fleets.insert(Key::clone(&key));
            self.port_trouble.set(key, trouble, &mut self.jobs);
        }
        self.announce_all()
    }

    /// What depends on the answers to these fragments of a fleet, or on the fleet's Envoys as a whole.
    pub fn concerned_with<'a>(
        &self,
        fleet: &Key,
        fragments: impl IntoIterator<Item = &'a FragmentId>,
    ) -> Effects {
        let mut effects = Effects { fleets: [fleet.clone()].into(), ..Effects::default() };
        for id in fragments {
            let listener = self.attachments.get(id).map(|it| &it.listener.origin.object);
            let of_host = self.members.get(id).into_iter().flat_map(|it| &it.routes).map(|(route, _)| route);
            let of_listener = self.attached_routes.get(id).into_iter().flat_map(|it| &it.routes);
            listener.into_iter().chain(of_host).chain(of_listener).for_each(|it| effects.report_on(it));
        }
        if !effects.services.is_empty() {
            effects.services.extend(self.fleet_records.get(fleet).map(|it| it.service.clone()));
            effects.ledgers.insert(fleet.clone());
        }
        effects
    }

    pub(super) fn current(&self, object: &Object, meta: &ObjectMeta) -> Option<TenantView<'_>> {
        self.view(object, &Reads::default())
            .filter(|_| self.revisions.get(object) == Some(&Revision::of(meta)))
    }

    /// The fleet whose Envoys stand behind a Service.
    fn fleet_behind(&self, service: &Service) -> Result<Option<FleetKey>, Outdated> {
        let Some(fleet) =
            source::fleet_of_service(self.observed.reading(&Reads::default()), &Key::of(service))
        else {
            return Ok(None);
        };
        let (key, record) = self.fleet_records.get_key_value(&Key::of(&*fleet)).ok_or(Outdated)?;
        let now = (Revision::of(&fleet.metadata), Some(Revision::of(&service.metadata)));
        ((record.revision, record.service_revision) == now).then(|| Some(key.clone())).ok_or(Outdated)
    }

    fn wanted_ports(
        &self,
        service: &Service,
        answers: &impl Answers,
    ) -> Result<BTreeMap<Port, &Decided>, Outdated> {
        let wanted = self.fleet_behind(service)?.and_then(|key| {
            let tenants: BTreeSet<_> = self.contests.get(&key)?.contention.on_ports().collect();
            let tenants = tenants.into_iter().filter_map(|it| self.decided.get(it));
            Some(status::wanted_ports(self.fleets.get(&key)?.as_ref().ok()?, service, tenants, answers))
        });
        Ok(wanted.unwrap_or_default())
    }
}
