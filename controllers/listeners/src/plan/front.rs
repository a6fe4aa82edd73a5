//! What a fleet offers: its spec, joined with the ports that its owner put on its Service.
//!
//! The ports that marline adds are left out, so that adding one replans nobody.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use k8s_openapi::{
    api::core::v1::{ServicePort, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use marline_api::listeners::{EnvoyFleet, EnvoyFleetSpec, Reason, Transport};
use marline_kit::Key;

use super::{Fault, balancer::OUR_CLASSES, port::Port, tenant::birth};
use crate::observed::{
    AddressType, FLEETS_OF_CLASS, FLEETS_OF_SERVICE, Observed, SLICES_OF_SERVICE, class_of, held_class,
    service_of_fleet,
};

/// A port of the fleet's Service, and what Envoy binds for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seat {
    pub port: Port,
    /// `None` for a named targetPort that no Envoy pod has given a number yet.
    pub bound: Option<u16>,
}

impl Seat {
    pub fn bound_port(self) -> Option<Port> {
        self.bound.map(|number| Port { number, ..self.port })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Front {
    pub fleet: Key,
    pub spec: EnvoyFleetSpec,
    pub insecure: Option<Seat>,
    pub secure: Option<Seat>,
    /// Every port of the owner's, the shared ones included.
    pub existing: BTreeMap<Port, Seat>,
    pub protocols: Vec<Transport>,
    /// A Service may have a port with no name only while that is its only one.
    pub has_unnamed_port: bool,
    /// The port that redirects name.
    pub external_https: Option<u16>,
    /// Its Service's IP families, the preferred first.
    pub families: Vec<AddressType>,
}

impl Front {
    pub fn observe(observed: &Observed, fleet: &EnvoyFleet) -> Result<Self, Fault> {
        let key = service_of_fleet(fleet);
        let service = observed.services.get(&key);
        let Some((service, spec)) =
            service.as_ref().and_then(|service| Some((service, service.spec.as_ref()?)))
        else {
            let message = format!("Service {key} does not exist: create it, or correct spec.serviceName");
            return Err(Fault::new(Reason::ServiceNotFound, message));
        };
        let own_class = fleet.spec.load_balancer_class.as_deref();
        let is_served =
            class_of(service).is_some_and(|class| class.starts_with(OUR_CLASSES) || own_class == Some(class));
        if is_served || spec.cluster_ip.as_deref() == Some("None") || is_type(spec, "ExternalName") {
            let message = format!(
                "Service {key} is headless, an ExternalName or of a fleet's loadBalancerClass: \
                 the Envoys need an address of their own"
            );
            return Err(Fault::new(Reason::UnsupportedService, message));
        }
        let first = fleet_of_service(observed, &key).as_deref().map(Key::of);
        if let Some(first) = first.filter(|first| *first != Key::of(fleet)) {
            let message = format!("Service {key} belongs to the EnvoyFleet {first}: give each fleet its own");
            return Err(Fault::new(Reason::DuplicateFleet, message));
        }
        Ok(Self::new(observed, fleet, spec))
    }

    fn new(observed: &Observed, fleet: &EnvoyFleet, service: &ServiceSpec) -> Self {
        let owners = || service.ports.iter().flatten().filter(|port| Port::if_added(port).is_none());
        let seat = |port: &ServicePort| {
            Some(Seat { port: Port::of(port)?, bound: target(observed, &service_of_fleet(fleet), port) })
        };
        let named = |name| owners().find(|port| port.name.as_deref() == Some(name));
        let shared = |name| named(name).and_then(seat).filter(|seat| seat.port.transport == Transport::Tcp);
        let existing: BTreeMap<_, _> = owners().filter_map(seat).map(|seat| (seat.port, seat)).collect();
        let carried = [Transport::Tcp, Transport::Udp].into_iter().filter(|&transport| {
            !is_type(service, "LoadBalancer") || existing.keys().any(|port| port.transport == transport)
        });
        let insecure = shared("http");
        let families = service.ip_families.iter().flatten();
        Self {
            fleet: Key::of(fleet),
            spec: fleet.spec.clone(),
            insecure,
            secure: shared("https").filter(|secure| {
                secure.bound.is_none() || secure.bound != insecure.and_then(|seat| seat.bound)
            }),
            protocols: fleet.spec.protocols.clone().unwrap_or_else(|| carried.collect()),
            existing,
            has_unnamed_port: owners().any(|port| port.name.as_deref().is_none_or(str::is_empty)),
            external_https: named("https").and_then(|port| external_port(&fleet.spec, service, port)),
            families: families
                .map(|name| if name == "IPv6" { AddressType::IPv6 } else { AddressType::IPv4 })
                .collect(),
        }
    }

    pub fn is_shared(&self, port: Port) -> bool {
        self.shared().any(|seat| seat.port == port)
    }

    pub fn shared(&self) -> impl Iterator<Item = Seat> {
        self.insecure.into_iter().chain(self.secure)
    }

    /// The address that Envoy binds.
    pub fn any_address(&self) -> IpAddr {
        if self.families.contains(&AddressType::IPv6) {
            Ipv6Addr::UNSPECIFIED.into()
        } else {
            Ipv4Addr::UNSPECIFIED.into()
        }
    }
}

/// The fleet that serves a loadBalancerClass: its holder, else the oldest.
pub(crate) fn fleet_of_class(observed: &Observed, class: &str) -> Option<Key> {
    let (holders, others) = observed
        .fleets
        .lookup(&FLEETS_OF_CLASS, class)
        .into_iter()
        .partition(|fleet| held_class(fleet) == Some(class));
    eldest(holders).or_else(|| eldest(others)).as_deref().map(Key::of)
}

/// The fleet that a Service belongs to.
pub(crate) fn fleet_of_service(observed: &Observed, service: &Key) -> Option<Arc<EnvoyFleet>> {
    eldest(observed.fleets.lookup(&FLEETS_OF_SERVICE, &service.to_string()))
}

/// The port on which clients reach a port of the fleet's Service.
pub(crate) fn external_port(
    fleet: &EnvoyFleetSpec,
    service: &ServiceSpec,
    port: &ServicePort,
) -> Option<u16> {
    let declared = fleet.external_ports.unwrap_or_default();
    let declared = match port.name.as_deref() {
        Some("http") => declared.http,
        Some("https") => declared.https,
        _ => None,
    };
    let node_port = port.node_port.filter(|_| is_type(service, "NodePort"));
    declared.or_else(|| node_port.unwrap_or(port.port).try_into().ok())
}

pub(crate) fn is_type(service: &ServiceSpec, type_: &str) -> bool {
    service.type_.as_deref() == Some(type_)
}

fn eldest(fleets: Vec<Arc<EnvoyFleet>>) -> Option<Arc<EnvoyFleet>> {
    fleets.into_iter().min_by_key(|fleet| birth(&fleet.metadata))
}

fn target(observed: &Observed, service: &Key, port: &ServicePort) -> Option<u16> {
    match &port.target_port {
        None | Some(IntOrString::Int(0)) => port.port.try_into().ok(),
        Some(IntOrString::Int(number)) => (*number).try_into().ok(),
        Some(IntOrString::String(_)) => {
            let slices = observed.slices.lookup(&SLICES_OF_SERVICE, &service.to_string());
            slices.iter().filter_map(|slice| slice.port(port.name.as_deref())).min()
        }
    }
}
