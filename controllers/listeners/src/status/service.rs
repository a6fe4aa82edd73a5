//! The status of a Service: Kubernetes' mixed-protocol convention for those of a fleet's class, and one
//! condition for the Service in front of a fleet.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    LoadBalancerIngress, LoadBalancerStatus, PortStatus, Service, ServicePort, ServiceStatus,
};
use marline_api::{
    Condition,
    listeners::{EnvoyFleet, Reason, Warning},
};
use marline_kit::{Verdict, condition};

use super::{
    Answers, ListenerView, TenantView,
    listener::{Remembered, has_reason},
    words::warnings,
};
use crate::{
    model::{Port, Problem, Serving},
    source::{CLAIMED, PORTS_ERROR, PROGRAMMED, SERVED, class_of, condition_of, ingress, ports_of},
};

/// Leads the types of marline's own conditions on a Service.
const DOMAIN: &str = "marline.dev/";

/// How one port of a tenant's Service stands.
enum State {
    Served,
    /// Nothing is wrong with the port itself.
    NotYet(Verdict),
    AtFault(Verdict),
}

/// Whether marline writes a Service's condition of this type.
pub(crate) fn is_ours(type_: &str) -> bool {
    type_ == PORTS_ERROR || type_.starts_with(DOMAIN)
}

/// A Service's claim in words, unless the whole Service is shut and only keeps its ports from rivals.
pub fn open_claim(service: &Service) -> Option<&str> {
    let shuts = |error: &Condition| {
        has_reason(error, Reason::FleetNotFound) || has_reason(error, Reason::UnsupportedSetting)
    };
    condition_of(service, CLAIMED)
        .filter(|_| !condition_of(service, PORTS_ERROR).is_some_and(shuts))
        .map(|claim| &*claim.message)
}

/// The ports to record for a Service. A new one gets none until Envoy serves them all.
pub(crate) fn claimed_ports(view: &TenantView<'_>, answers: &impl Answers) -> Vec<Port> {
    let is_served = |it| view.programmed(it, None, answers).is_working();
    if *view.serving == Serving::AllOrNothing && !view.listeners.iter().all(is_served) {
        return Vec::new();
    }
    let claims = view.listeners.iter().filter_map(|it| it.decision.claim.port);
    claims.map(|(number, protocol)| Port { number, transport: protocol.transport() }).collect()
}

/// On the Service in front of a fleet.
pub(crate) fn repeat_readiness(fleet: Option<&EnvoyFleet>, status: &mut ServiceStatus) {
    let ready =
        fleet.and_then(|fleet| fleet.status.as_ref()?.conditions.iter().find(|it| it.type_ == "Ready"));
    if ready.is_some() || fleet.is_none() {
        put(
            status,
            PROGRAMMED,
            ready.map(|it| Condition { type_: PROGRAMMED.into(), observed_generation: None, ..it.clone() }),
        );
    }
}

/// Another provider may have the Service by now, and what it wrote must stay.
pub(crate) fn withdraw(service: &Service, has_our_address: bool, status: &mut ServiceStatus) {
    let Some(served) = condition_of(service, SERVED) else { return };
    if has_our_address {
        status.load_balancer = Some(LoadBalancerStatus::default());
    }
    let is_ours = |it: &Condition| {
        has_reason(it, Reason::Accepted) || (&it.reason, &it.message) == (&served.reason, &served.message)
    };
    if condition_of(service, PORTS_ERROR).is_some_and(is_ours) {
        put(status, PORTS_ERROR, None);
    }
    put(status, SERVED, None);
    put(status, CLAIMED, None);
    put_warnings(status, &[]);
}

pub(crate) fn serve(
    view: &TenantView<'_>,
    service: &Service,
    answers: &impl Answers,
    status: &mut ServiceStatus,
) {
    let claim = claim_in_words(view, service, answers);
    let ports = states(view, service, claim.as_deref(), answers);
    let is_open = *view.serving == Serving::EachListener
        && ports.iter().any(|(_, state)| matches!(state, State::Served));
    let addresses = view.addresses.into_iter().filter(|_| is_open).flat_map(|it| &it.all);
    let ingress = addresses.map(|(ip, hostname)| LoadBalancerIngress {
        ip: ip.clone(),
        hostname: hostname.clone(),
        // With the default, VIP, kube-proxy would take the fleet's address for this Service's own.
        ip_mode: ip.as_ref().map(|_| "Proxy".into()),
        ports: Some(ports.iter().map(|(port, state)| port_status(port, state)).collect()),
    });
    status.load_balancer =
        Some(LoadBalancerStatus { ingress: Some(ingress.collect::<Vec<_>>()).filter(|it| !it.is_empty()) });

    let fault = fault(view.serving, &ports);
    let waiting = ports
        .iter()
        .find_map(|(_, state)| if let State::NotYet(verdict) = state { Some(verdict.clone()) } else { None });
    let unrecorded = (!is_open).then(|| {
        Verdict::waiting(
            Reason::Pending,
            "its ports are not recorded yet: if that lasts, the fleet's status says why",
        )
    });
    let bad_backend =
        view.listeners.iter().find_map(ListenerView::bad_reference).map(|it| it.problem.verdict());
    // The address stays while the Envoys are gone, or DNS records would go with it.
    let no_envoys = || view.no_envoys(condition_of(service, SERVED), answers);
    let served = (fault.clone().or_else(no_envoys).or(waiting).or(unrecorded).or(bad_backend))
        .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy serves every port"));
    let ports_error = match fault {
        Some(fault) => Some(condition(PORTS_ERROR, true, fault.reason, fault.message)),
        None => {
            is_open.then(|| condition(PORTS_ERROR, false, Reason::Accepted, "the fleet accepts every port"))
        }
    };
    put(status, PORTS_ERROR, ports_error);
    put(status, SERVED, Some(served.condition(SERVED)));
    // While no fleet has the class, the claim waits for one.
    if view.tenant.fleet.is_some() {
        // Set apart, as a message is otherwise cut short, and the first release reads this one after a rollback.
        put(
            status,
            CLAIMED,
            claim.map(|message| Condition { message, ..condition(CLAIMED, true, Reason::Accepted, "") }),
        );
    }
    let of_ports =
        view.listeners.iter().flat_map(|it| it.warnings(Timestamp::UNIX_EPOCH)).map(|it| &*it.problem);
    put_warnings(
        status,
        &warnings(of_ports.chain(view.address_pending()).filter(|_| is_open).map(|it| (None, it))),
    );
}

fn claim_in_words(view: &TenantView<'_>, service: &Service, answers: &impl Answers) -> Option<String> {
    let ports: Vec<_> = claimed_ports(view, answers).iter().map(Port::to_string).collect();
    let (fleet, class) = view.tenant.fleet.as_ref().zip(class_of(service))?;
    (!ports.is_empty() && *view.serving != Serving::AllOrNothing)
        .then(|| format!("{} on EnvoyFleet {fleet}, by class {class}", ports.join(" ")))
}

fn states<'a>(
    view: &TenantView<'_>,
    service: &'a Service,
    claim: Option<&str>,
    answers: &impl Answers,
) -> Vec<(&'a ServicePort, State)> {
    let listed = ingress(service)
        .iter()
        .take(1)
        .flat_map(|it| it.ports.iter().flatten())
        .filter(|it| it.error.is_none());
    let was_served: HashSet<_> = listed.filter_map(|it| Port::parse(it.port, &it.protocol)).collect();
    // With no address there is no ingress to list the ports under.
    let is_as_it_was = condition_of(service, SERVED).is_some_and(|it| it.status == "True")
        && condition_of(service, CLAIMED).map(|it| &*it.message) == claim;
    let listeners: HashMap<_, _> =
        view.listeners.iter().filter_map(|it| Some((it.listener.named_port()?, it))).collect();
    let unavailable =
        |verdict: Verdict| State::AtFault(Verdict::stalled(Reason::PortUnavailable, verdict.message));
    let state = |port: &ServicePort| {
        let Some((port, listener)) = Port::of(port).and_then(|port| listeners.get_key_value(&port)) else {
            return State::AtFault(Problem::UnsupportedProtocol.verdict());
        };
        let remembered =
            *view.serving == Serving::EachListener && (is_as_it_was || was_served.contains(port));
        match listener.port().map_err(|it| it.problem) {
            Err(problem) if *problem == Problem::HeldBack => State::NotYet(problem.verdict()),
            Err(problem) if problem.is_conflict() => unavailable(problem.verdict()),
            Err(problem) => State::AtFault(problem.verdict()),
            Ok(_) => match view.programmed(listener, remembered.then_some(Remembered::Accepted), answers) {
                verdict if verdict.is_working() => State::Served,
                verdict if verdict.is(Reason::Rejected) => unavailable(verdict),
                verdict => State::NotYet(verdict),
            },
        }
    };
    ports_of(service).iter().map(|port| (port, state(port))).collect()
}

/// Everything that is wrong, port by port, under the reason of the first.
fn fault(serving: &Serving, ports: &[(&ServicePort, State)]) -> Option<Verdict> {
    let of_ports = ports.iter().filter_map(|(port, state)| {
        let State::AtFault(fault) = state else { return None };
        Some(Verdict { message: format!("{}/{}: {}", port.port, protocol(port), fault.message), ..*fault })
    });
    let setting = match serving {
        Serving::Closed(fault) if *fault.problem != Problem::HeldBack => Some(fault.problem.verdict()),
        _ => None,
    };
    setting
        .into_iter()
        .chain(of_ports)
        .reduce(|all, next| Verdict { message: all.message + "; " + &next.message, ..all })
}

fn port_status(port: &ServicePort, state: &State) -> PortStatus {
    let error = match state {
        State::Served => None,
        // Only Kubernetes' own values may go without a domain.
        State::AtFault(verdict) if verdict.is(Reason::LoadBalancerMixedProtocolNotSupported) => {
            Some(verdict.reason.into())
        }
        State::NotYet(verdict) | State::AtFault(verdict) => Some(format!("{DOMAIN}{}", verdict.reason)),
    };
    PortStatus { port: port.port, protocol: protocol(port).into(), error }
}

fn protocol(port: &ServicePort) -> &str {
    port.protocol.as_deref().unwrap_or("TCP")
}

fn put_warnings(status: &mut ServiceStatus, present: &[Condition]) {
    for warning in [Warning::AddressAssigned, Warning::EndpointsReady].map(<&str>::from) {
        let type_ = format!("{DOMAIN}{warning}");
        let found = present.iter().find(|condition| condition.type_ == warning);
        put(status, &type_, found.map(|found| Condition { type_: type_.clone(), ..found.clone() }));
    }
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
