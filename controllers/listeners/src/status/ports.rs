//! The ports that marline adds to a fleet's Service, and takes off again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use marline_xds::Outcome;

use super::Answers;
use crate::{
    claims::Decided,
    model::{Fleet, Port, Serving},
    source::{is_type, ports_of},
};

/// Each port that should be added, with a tenant that has it.
type Wanted<'a> = BTreeMap<Port, &'a Decided>;

pub(crate) fn wanted_ports<'a>(
    fleet: &Fleet,
    service: &Service,
    tenants: impl Iterator<Item = &'a Decided>,
    answers: &impl Answers,
) -> Wanted<'a> {
    let (present, mut wanted) = (present(service), Wanted::new());
    for decided in tenants {
        // A new Service opens only once Envoy has bound all of its ports.
        let is_new = decided.serving != Serving::EachListener;
        let outcomes: Vec<_> = decided
            .tenant
            .listeners
            .iter()
            .filter(|_| is_new)
            .map(|it| answers.outcome(&fleet.key, &it.id))
            .collect();
        if outcomes.iter().any(|it| matches!(it, Outcome::Rejected(_))) {
            continue;
        }
        let is_bound = !outcomes.contains(&Outcome::Pending);
        let ports = decided.decisions.iter().filter_map(|it| Some(it.port.as_ref().ok()?.port));
        wanted.extend(
            ports
                .filter(|port| !fleet.ports.contains_key(port) && (is_bound || present.contains(port)))
                .map(|port| (port, decided)),
        );
    }
    wanted
}

/// The next list of ports, or `None` if the Service needs no change.
pub(crate) fn next_ports(service: &Service, wanted: &Wanted<'_>) -> Option<Vec<ServicePort>> {
    let (ports, present) = (ports_of(service), present(service));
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

/// The ports that a Service lacks, in the smallest groups that may be added alone. Those that need the fewest
/// new nodePorts come first.
pub(crate) fn port_additions(service: &Service, wanted: &Wanted<'_>) -> Vec<BTreeSet<Port>> {
    let (present, mut groups) = (present(service), BTreeMap::<_, BTreeSet<Port>>::new());
    for (&port, decided) in wanted.iter().filter(|(port, _)| !present.contains(port)) {
        let alone = (decided.serving == Serving::EachListener).then_some(port.number);
        groups.entry((&decided.tenant.object, alone)).or_default().insert(port);
    }
    let numbers = |ports: &BTreeSet<Port>| ports.iter().map(|port| port.number).collect::<BTreeSet<_>>();
    let (mut groups, taken): (Vec<_>, _) = (groups.into_values().collect(), numbers(&present));
    groups.sort_by_cached_key(|group| numbers(group).difference(&taken).count());
    groups
}

/// A Service's ports, and as many of these as one write can add.
pub(crate) fn with_ports<'a>(
    service: &Service,
    more: impl IntoIterator<Item = &'a Port>,
) -> Vec<ServicePort> {
    let mut next = ports_of(service).to_vec();
    let node_ports: HashMap<_, _> = next.iter().rev().map(|it| (it.port, it.node_port)).collect();
    let mut numbers = BTreeSet::new();
    for &port in more {
        // TCP and UDP of one number share a nodePort only if the second asks for the first's.
        if numbers.insert(port.number) || !has_node_ports(service) {
            next.push(added(port, node_ports.get(&port.number.into()).copied().flatten()));
        }
    }
    next
}

fn present(service: &Service) -> BTreeSet<Port> {
    ports_of(service).iter().filter_map(Port::of).collect()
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
