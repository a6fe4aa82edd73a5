//! The ports that marline adds to a fleet's Service, and takes off again.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use marline_kit::Key;
use marline_xds::Outcome;

use super::{
    Effects, Envoys, PROGRAMMED, Planner, SERVED, Tenant,
    balancer::service_ports,
    fleet::{FleetPlan, PortTrouble},
    front::{fleet_of_service, is_type},
    port::Port,
    status::conditions,
    tenant::Terms,
};

/// The plan is of an earlier state of things; the change that overtook it is on its way.
struct Outdated;

impl Planner {
    /// The next list of ports for a Service, or `None` if it needs no change. It may take a few steps to
    /// reach the last: ask again after each write.
    pub fn service_ports(&self, service: &Service, envoys: &impl Envoys) -> Option<Vec<ServicePort>> {
        let ports = service_ports(service);
        let present: BTreeSet<_> = ports.iter().filter_map(Port::of).collect();
        let wanted = self.wanted_ports(service, &present, envoys).ok()?;
        // Removals go alone, so that an addition which the server refuses cannot hold them up.
        let kept = ports.iter().filter_map(|entry| match Port::if_added(entry) {
            None => Some(entry.clone()),
            Some(port) => wanted
                .contains_key(&port)
                .then(|| ServicePort { target_port: Some(target(port)), ..entry.clone() }),
        });
        let mut next: Vec<_> = kept.collect();
        if next == ports {
            next = with_ports(service, wanted.keys().filter(|port| !present.contains(port)));
        }
        (next != ports && !next.is_empty()).then_some(next)
    }

    /// The ports that a Service lacks, in the smallest groups that may be added alone. Those that need the
    /// fewest new nodePorts come first.
    pub(crate) fn port_additions(&self, service: &Service, envoys: &impl Envoys) -> Vec<BTreeSet<Port>> {
        let present: BTreeSet<_> = service_ports(service).iter().filter_map(Port::of).collect();
        let mut groups: BTreeMap<_, BTreeSet<Port>> = BTreeMap::new();
        for (port, tenant) in self.wanted_ports(service, &present, envoys).unwrap_or_default() {
            let is_alone = self.tenants.get(tenant).is_some_and(|plan| plan.terms == Terms::EachAlone);
            if !present.contains(&port) {
                groups.entry((tenant, is_alone.then_some(port.number))).or_default().insert(port);
            }
        }
        let numbers = |ports: &BTreeSet<Port>| ports.iter().map(|port| port.number).collect::<BTreeSet<_>>();
        let (mut groups, taken): (Vec<_>, _) = (groups.into_values().collect(), numbers(&present));
        groups.sort_by_cached_key(|group| numbers(group).difference(&taken).count());
        groups
    }

    /// Records what keeps marline from writing a Service's ports, or that nothing does.
    pub(crate) fn note_port_trouble(&mut self, service: &Service, trouble: PortTrouble) -> Effects {
        let mut effects = Effects::default();
        let Ok(Some((key, _))) = self.fleet_behind(service) else { return effects };
        if let Some(fleet) = self.fleets.get_mut(&key).filter(|fleet| fleet.troubles.ports != trouble) {
            fleet.troubles.ports = trouble;
            fleet.contention.on_ports().for_each(|(_, tenant)| effects.report_on(tenant));
            effects.fleets.insert(key);
        }
        effects
    }

    /// The fleet whose Envoys stand behind a Service.
    fn fleet_behind(&self, service: &Service) -> Result<Option<(Key, &FleetPlan)>, Outdated> {
        let Some(fleet) = fleet_of_service(&self.observed, &Key::of(service)) else { return Ok(None) };
        let key = Key::of(&*fleet);
        let plan = self.fleets.get(&key).filter(|plan| plan.is_of(&fleet) && plan.has_seen(service));
        Ok(Some((key, plan.ok_or(Outdated)?)))
    }

    fn wanted_ports(
        &self,
        service: &Service,
        present: &BTreeSet<Port>,
        envoys: &impl Envoys,
    ) -> Result<BTreeMap<Port, &Tenant>, Outdated> {
        let Some((key, fleet)) = self.fleet_behind(service)? else { return Ok(BTreeMap::new()) };
        let is_wanted = |&(port, tenant): &(Port, &Tenant)| {
            let Some(plan) = self.tenants.get(tenant) else { return false };
            let mut outcomes =
                plan.entries.iter().map(|entry| envoys.outcome(&key, &tenant.site(&entry.listener.name)));
            // A new Service opens only once Envoy has bound all of its ports.
            let may_open = |outcome| {
                outcome == Outcome::Accepted || (outcome == Outcome::Pending && present.contains(&port))
            };
            plan.entries.iter().any(|entry| entry.ruling.seat.as_ref().is_ok_and(|seat| seat.port == port))
                && (plan.terms == Terms::EachAlone || outcomes.all(may_open))
        };
        let is_owners =
            |port: &Port| fleet.front.as_ref().is_ok_and(|front| front.existing.contains_key(port));
        Ok(fleet.contention.on_ports().filter(is_wanted).filter(|(port, _)| !is_owners(port)).collect())
    }
}

/// A Service's ports, and as many of these as one write can add.
pub(crate) fn with_ports<'a>(
    service: &Service,
    more: impl IntoIterator<Item = &'a Port>,
) -> Vec<ServicePort> {
    let ports = service_ports(service);
    let mut next = ports.to_vec();
    for &port in more {
        let twin = next.iter().find(|other| other.port == i32::from(port.number));
        // TCP and UDP of one number share a nodePort only if the second asks for the first's.
        let awaits_twin = twin.is_some_and(|twin| twin.node_port.is_none() && !ports.contains(twin));
        if !(awaits_twin && has_node_ports(service)) {
            next.push(added(port, twin.and_then(|twin| twin.node_port)));
        }
    }
    next
}

/// Whether marline has written to a Service, and so may have something to take back.
pub(crate) fn is_marked(service: &Service) -> bool {
    service_ports(service).iter().any(|port| Port::if_added(port).is_some())
        || conditions(service).iter().any(|condition| [PROGRAMMED, SERVED].contains(&&*condition.type_))
}

fn has_node_ports(service: &Service) -> bool {
    service.spec.as_ref().is_some_and(|spec| {
        is_type(spec, "NodePort")
            || (is_type(spec, "LoadBalancer") && spec.allocate_load_balancer_node_ports != Some(false))
    })
}

fn target(port: Port) -> IntOrString {
    IntOrString::Int(port.added_target().into())
}

fn added(port: Port, node_port: Option<i32>) -> ServicePort {
    ServicePort {
        name: Some(port.added_name()),
        port: port.number.into(),
        protocol: Some(port.transport.to_string()),
        target_port: Some(target(port)),
        node_port,
        app_protocol: None,
    }
}
