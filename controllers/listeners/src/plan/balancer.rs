//! A LoadBalancer Service of a fleet's class, read as a tenant with a listener for each port.

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;
use marline_api::listeners::{Backend, Listener, Protocol, Reason, Transport};

use super::{
    Fault,
    exposure::ingress,
    front::fleet_of_class,
    port::Port,
    record::Record,
    tenant::{Hold, TenantPlan, Terms},
};
use crate::observed::{Observed, class_of};

/// A Service with such a class is meant for marline, even if no fleet has the class.
pub(crate) const OUR_CLASSES: &str = "marline.dev/";
/// The older spelling of `loadBalancerSourceRanges`.
pub(crate) const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

impl TenantPlan {
    pub(super) fn of_service(observed: &Observed, service: &Service) -> Option<Self> {
        let class = class_of(service)?;
        let fleet = fleet_of_class(observed, class);
        let record = Record::of(service);
        // A fleet may name any class, but never takes a Service that another provider has given an address.
        let is_anothers = record.is_none() && !ingress(service).is_empty();
        if !class.starts_with(OUR_CLASSES) && (fleet.is_none() || is_anothers) {
            return None;
        }
        let record = record.filter(|record| fleet.as_ref().is_none_or(|fleet| *fleet == record.fleet));
        let listeners = service_ports(service).iter().filter_map(|port| listener(service, Port::of(port)?));
        let mut plan = Self::new(&service.metadata, fleet, listeners);
        let held: Vec<_> = (record.into_iter().flat_map(|record| record.ports))
            .filter(|&port| service_ports(service).iter().any(|entry| Port::of(entry) == Some(port)))
            .map(|port| {
                (port.added_name(), Hold { hostname: None, port: Some((port.number, protocol(port))) })
            })
            .collect();
        let has_sctp = plan.entries.len() < service_ports(service).len();
        plan.terms = match unsupported_setting(service) {
            Some(fault) => Terms::Closed(fault),
            None if !held.is_empty() => Terms::EachAlone,
            None if has_sctp => Terms::Closed(held_back()),
            None => Terms::AllOrNothing,
        };
        Some(Self { held: Some(held), ..plan })
    }
}

/// For a port of a Service with which nothing is wrong but its company.
pub(crate) fn held_back() -> Fault {
    Fault::new(Reason::Invalid, "another port of the Service cannot be served")
}

pub(crate) fn service_ports(service: &Service) -> &[ServicePort] {
    service.spec.as_ref().and_then(|spec| spec.ports.as_deref()).unwrap_or_default()
}

/// The ports of its spec that a Service's status shows as served.
pub(crate) fn served_ports(service: &Service) -> Vec<Port> {
    let listed = || ingress(service).iter().flat_map(|entry| entry.ports.iter().flatten());
    let is_served = |port: &Port| {
        listed()
            .any(|status| status.error.is_none() && Port::parse(status.port, &status.protocol) == Some(*port))
    };
    service_ports(service).iter().filter_map(Port::of).filter(is_served).collect()
}

fn protocol(port: Port) -> Protocol {
    match port.transport {
        Transport::Tcp => Protocol::Tcp,
        Transport::Udp => Protocol::Udp,
    }
}

/// A port of a Service is a listener whose one backend is that same port.
fn listener(service: &Service, port: Port) -> Option<Listener> {
    Some(Listener {
        name: port.added_name().parse().ok()?,
        protocol: protocol(port),
        port: Some(port.number),
        hostname: None,
        tls: None,
        idle_timeout: None,
        routes: None,
        backends: Some(vec![Backend {
            name: service.name_any().parse().ok()?,
            port: port.number,
            weight: 1,
        }]),
    })
}

fn unsupported_setting(service: &Service) -> Option<Fault> {
    let spec = service.spec.as_ref()?;
    let settings = [
        ("spec.loadBalancerSourceRanges", spec.load_balancer_source_ranges.iter().flatten().next().is_some()),
        (SOURCE_RANGES, service.annotations().get(SOURCE_RANGES).is_some_and(|ranges| !ranges.is_empty())),
        ("spec.loadBalancerIP", spec.load_balancer_ip.as_ref().is_some_and(|ip| !ip.is_empty())),
        ("spec.sessionAffinity", spec.session_affinity.as_ref().is_some_and(|affinity| affinity != "None")),
    ];
    let set: Vec<_> = settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect();
    let message =
        format!("the fleet cannot honour {}: remove it, or use another loadBalancerClass", set.join(" or "));
    (!set.is_empty()).then(|| Fault::new(Reason::UnsupportedSetting, message))
}
