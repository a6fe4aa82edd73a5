//! The status of a Service: Kubernetes' mixed-protocol convention for those of a fleet's class, and one
//! condition for the Service in front of a fleet.

use k8s_openapi::api::core::v1::{
    LoadBalancerIngress, LoadBalancerStatus, PortStatus, Service, ServicePort, ServiceStatus,
};
use marline_api::{
    Condition,
    listeners::{Reason, Warning},
};
use marline_kit::{Key, Verdict, condition};
use marline_xds::Outcome;

use super::{DOMAIN, PORTS_ERROR, PROGRAMMED, Progress, SERVED, conditions, rejection_in};
use crate::{
    observed::class_of,
    plan::{
        Envoys, Fault, Planner, Tenant,
        balancer::{served_ports, service_ports},
        fault::warnings,
        front::fleet_of_service,
        port::Port,
        record::{CLAIMED, Record},
        tenant::{TenantPlan, Terms},
    },
};

const ALL_ACCEPTED: &str = "the fleet accepts every port";

/// How one port of a tenant's Service stands.
enum State {
    Served,
    /// Nothing is wrong with the port itself.
    NotYet(Verdict),
    AtFault(Fault),
}

impl Planner {
    /// What a Service's status should be. All that is not marline's stays as it is.
    pub fn service_status(&self, service: &Service, envoys: &impl Envoys) -> Option<ServiceStatus> {
        let mut status = service.status.clone().unwrap_or_default();
        let tenant = Tenant::Service(Key::of(service));
        match self.progress(&tenant, envoys) {
            Some(progress) if progress.plan.is_of(&service.metadata) => {
                serve(&progress, service, &mut status);
            }
            Some(_) => return None,
            None if TenantPlan::observe(&self.observed, &tenant).is_some() => return None,
            None if conditions(service).iter().any(|condition| condition.type_ == SERVED) => {
                withdraw(service, &mut status);
            }
            None => {}
        }

        let fleet = fleet_of_service(&self.observed, &Key::of(service));
        let ready = fleet
            .as_ref()
            .and_then(|fleet| fleet.status.as_ref()?.conditions.iter().find(|each| each.type_ == "Ready"));
        if ready.is_some() || fleet.is_none() {
            let repeated = ready.map(|ready| Condition {
                type_: PROGRAMMED.into(),
                observed_generation: None,
                ..ready.clone()
            });
            put(&mut status, PROGRAMMED, repeated);
        }
        Some(status)
    }
}

/// Another provider may have the Service by now, and what it wrote must stay.
fn withdraw(service: &Service, status: &mut ServiceStatus) {
    if Record::of(service).is_some() {
        status.load_balancer = Some(LoadBalancerStatus::default());
    }
    let message =
        |type_| conditions(service).iter().find(|each| each.type_ == type_).map(|each| each.message.as_str());
    if [message(SERVED), Some(ALL_ACCEPTED)].contains(&message(PORTS_ERROR)) {
        put(status, PORTS_ERROR, None);
    }
    put(status, SERVED, None);
    put(status, CLAIMED, None);
    put_warnings(status, []);
}

fn put_warnings(status: &mut ServiceStatus, faults: impl IntoIterator<Item = Fault>) {
    let present = warnings(faults);
    for warning in [Warning::AddressAssigned, Warning::EndpointsReady].map(<&str>::from) {
        let type_ = format!("{DOMAIN}{warning}");
        let found = present.iter().find(|condition| condition.type_ == warning);
        put(status, &type_, found.map(|found| Condition { type_: type_.clone(), ..found.clone() }));
    }
}

fn serve(progress: &Progress<'_, impl Envoys>, service: &Service, status: &mut ServiceStatus) {
    let ports: Vec<_> =
        service_ports(service).iter().map(|port| (port, state(progress, service, port))).collect();
    let is_served = |(_, state): &(_, State)| matches!(state, State::Served);
    let is_open = match progress.plan.terms {
        Terms::EachAlone => ports.iter().any(is_served),
        Terms::AllOrNothing | Terms::Closed(_) => ports.iter().all(is_served),
    };
    let addresses = progress.fleet.iter().filter(|_| is_open).flat_map(|fleet| &fleet.exposure.addresses);
    let ingress = addresses.map(|address| LoadBalancerIngress {
        // With the default, VIP, kube-proxy would take the fleet's address for this Service's own.
        ip_mode: address.ip.as_ref().map(|_| "Proxy".into()),
        ports: Some(ports.iter().map(|(port, state)| port_status(port, state)).collect()),
        ..address.clone()
    });
    let ingress: Vec<_> = ingress.collect();
    status.load_balancer = Some(LoadBalancerStatus { ingress: (!ingress.is_empty()).then_some(ingress) });

    let fault = fault(progress.plan, &ports);
    let waiting = ports
        .iter()
        .find_map(|(_, state)| if let State::NotYet(verdict) = state { Some(verdict.clone()) } else { None });
    let bad_backend = progress
        .plan
        .entries
        .iter()
        .find_map(|entry| entry.findings.bad_reference.as_ref())
        .map(Fault::verdict);
    // The address stays while the Envoys are gone, or DNS records would go with it.
    let no_envoys = || progress.no_envoys(conditions(service).iter().find(|it| it.type_ == SERVED));
    let served = (fault.as_ref().map(Fault::verdict).or_else(no_envoys).or(waiting).or(bad_backend))
        .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy serves every port"));
    let ports_error = match fault {
        Some(fault) => Some(condition(PORTS_ERROR, true, fault.reason, fault.message)),
        None => is_open.then(|| condition(PORTS_ERROR, false, Reason::Accepted, ALL_ACCEPTED)),
    };
    put(status, PORTS_ERROR, ports_error);
    put(status, SERVED, Some(served.condition(SERVED)));

    // While no fleet has the class, the record waits for one.
    if let Some((fleet, class)) = progress.plan.fleet.clone().zip(class_of(service)) {
        let holds = progress.plan.entries.iter().filter_map(|entry| entry.ruling.hold.port);
        let holds = holds.filter(|_| is_open || progress.plan.terms != Terms::AllOrNothing);
        let ports =
            holds.map(|(number, protocol)| Port { number, transport: protocol.transport() }).collect();
        put(status, CLAIMED, Record { class: class.into(), fleet, ports }.condition());
    }
    let of_ports = progress.plan.entries.iter().flat_map(|entry| entry.findings.warnings.iter().cloned());
    let no_address = progress.fleet.and_then(|fleet| fleet.exposure.address_fault());
    put_warnings(status, of_ports.chain(no_address).filter(|_| is_open));
}

fn state(progress: &Progress<'_, impl Envoys>, service: &Service, port: &ServicePort) -> State {
    let parsed = Port::of(port);
    let entry = progress
        .plan
        .entries
        .iter()
        .find(|entry| parsed.is_some_and(|port| *entry.listener.name == port.added_name()));
    let (Some(parsed), Some(entry)) = (parsed, entry) else {
        return State::AtFault(Fault::new(
            Reason::UnsupportedProtocol,
            "Envoy carries only TCP and UDP: remove the port",
        ));
    };
    match progress.seat(entry) {
        Err(fault) if fault.reason == Reason::Invalid => State::NotYet(fault.verdict()),
        Err(fault) if fault.is_conflict() => {
            State::AtFault(Fault { reason: Reason::PortUnavailable, ..fault })
        }
        Err(fault) => State::AtFault(fault),
        Ok(_) => match progress.programmed(entry, remembered(progress.plan, service, parsed)) {
            verdict if verdict.is_working() => State::Served,
            verdict if verdict.is(Reason::Rejected) => {
                State::AtFault(Fault::new(Reason::PortUnavailable, verdict.message))
            }
            verdict => State::NotYet(verdict),
        },
    }
}

/// What Envoy told an earlier leader of this port.
fn remembered(plan: &TenantPlan, service: &Service, port: Port) -> Option<Outcome> {
    // With no address there is no ingress to list the ports under.
    let is_whole = conditions(service).iter().any(|it| it.type_ == SERVED && it.status == "True");
    let was_served = served_ports(service).contains(&port)
        || (is_whole && Record::of(service).is_some_and(|record| record.ports.contains(&port)));
    if plan.terms == Terms::EachAlone && was_served {
        return Some(Outcome::Accepted);
    }
    let error = conditions(service).iter().find(|condition| condition.type_ == PORTS_ERROR)?;
    rejection_in(error.message.split("; ").find(|part| part.starts_with(&format!("{port}: ")))?)
}

/// Everything that is wrong, port by port, under the reason of the first.
fn fault(plan: &TenantPlan, ports: &[(&ServicePort, State)]) -> Option<Fault> {
    let of_ports = ports.iter().filter_map(|(port, state)| match state {
        State::AtFault(fault) => {
            Some(Fault::new(fault.reason, format!("{}/{}: {}", port.port, protocol(port), fault.message)))
        }
        _ => None,
    });
    let setting = match &plan.terms {
        Terms::Closed(fault) if fault.reason != Reason::Invalid => Some(fault.clone()),
        _ => None,
    };
    setting
        .into_iter()
        .chain(of_ports)
        .reduce(|all, next| Fault { message: format!("{}; {}", all.message, next.message), ..all })
}

fn port_status(port: &ServicePort, state: &State) -> PortStatus {
    let reason = match state {
        State::Served => None,
        State::NotYet(verdict) => Some(verdict.reason),
        State::AtFault(fault) => Some(fault.reason.into()),
    };
    // Only Kubernetes' own values may go without a domain.
    let is_built_in = reason == Some(Reason::LoadBalancerMixedProtocolNotSupported.into());
    let error = reason.map(|reason| format!("{}{reason}", if is_built_in { "" } else { "marline.dev/" }));
    PortStatus { port: port.port, protocol: protocol(port).into(), error }
}

fn protocol(port: &ServicePort) -> &str {
    port.protocol.as_deref().unwrap_or("TCP")
}

/// Sets or removes one condition, and leaves the others where they are.
fn put(status: &mut ServiceStatus, type_: &str, new: Option<Condition>) {
    let mut all = status.conditions.take().unwrap_or_default();
    match (all.iter().position(|condition| condition.type_ == type_), new) {
        (Some(at), Some(new)) => all[at] = new,
        (Some(at), None) => drop(all.remove(at)),
        (None, new) => all.extend(new),
    }
    status.conditions = (!all.is_empty()).then_some(all);
}
