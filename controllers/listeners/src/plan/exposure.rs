//! What a fleet's Service shows to clients at present. It never changes a claim.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{LoadBalancerIngress, Service};
use marline_api::listeners::{EnvoyFleetSpec, Reason, Transport};

use super::{
    Fault, PORTS_ERROR,
    front::{external_port, is_type},
    port::Port,
    status::conditions,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Exposure {
    /// Each has an IP or a hostname, and nothing else.
    pub addresses: Vec<LoadBalancerIngress>,
    /// Whether it is a LoadBalancer that has none yet.
    pub awaits_address: bool,
    pub ports: BTreeMap<Port, OpenPort>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenPort {
    pub external: Option<u16>,
    /// What the cloud has against it.
    pub error: Option<Fault>,
}

impl Exposure {
    pub fn observe(fleet: &EnvoyFleetSpec, service: &Service) -> Self {
        let Some(spec) = &service.spec else { return Self::default() };
        let at = |ip: Option<&String>, hostname: Option<&String>| LoadBalancerIngress {
            ip: ip.cloned(),
            hostname: hostname.cloned(),
            ..Default::default()
        };
        let balanced = ingress(service).iter().map(|entry| at(entry.ip.as_ref(), entry.hostname.as_ref()));
        let of = |ips: &[String]| ips.iter().map(|ip| at(Some(ip), None)).collect::<Vec<_>>();
        let is_balanced = is_type(spec, "LoadBalancer");
        let cluster_ips = spec.cluster_ips.as_deref().unwrap_or(spec.cluster_ip.as_slice());
        let candidates = [
            balanced.filter(|entry| entry.ip.is_some() || entry.hostname.is_some()).collect(),
            of(spec.external_ips.as_deref().unwrap_or_default()),
            // Whoever asked for a load balancer would publish this in DNS, where nobody can reach it.
            of(if is_balanced { &[] } else { cluster_ips }),
        ];
        let ports = spec.ports.iter().flatten().filter_map(|entry| {
            let port = Port::of(entry)?;
            let error = cloud_error(service, port, Port::if_added(entry).is_some());
            Some((port, OpenPort { external: external_port(fleet, spec, entry), error }))
        });
        let addresses = candidates.into_iter().find(|addresses| !addresses.is_empty()).unwrap_or_default();
        Self { awaits_address: is_balanced && addresses.is_empty(), addresses, ports: ports.collect() }
    }

    /// The port on which clients reach a port of the Service, or will once it is added.
    pub fn external_port(&self, port: Port) -> u16 {
        self.ports.get(&port).and_then(|open| open.external).unwrap_or(port.number)
    }

    pub fn address_fault(&self) -> Option<Fault> {
        let message = "the fleet's load balancer has no address yet, so only its node ports serve: \
                       see the Events of the fleet's Service";
        self.awaits_address.then(|| Fault::new(Reason::AddressPending, message))
    }

    pub fn address(&self) -> Option<String> {
        self.addresses.first().and_then(|entry| entry.ip.clone().or_else(|| entry.hostname.clone()))
    }

    pub fn ports_that_differ(&self, other: &Self) -> BTreeSet<Port> {
        let all = self.ports.keys().chain(other.ports.keys());
        all.filter(|port| self.ports.get(port) != other.ports.get(port)).copied().collect()
    }
}

pub(crate) fn ingress(service: &Service) -> &[LoadBalancerIngress] {
    let balancer = service.status.as_ref().and_then(|status| status.load_balancer.as_ref());
    balancer.and_then(|balancer| balancer.ingress.as_deref()).unwrap_or_default()
}

fn cloud_error(service: &Service, port: Port, is_added: bool) -> Option<Fault> {
    let mixed: &str = Reason::LoadBalancerMixedProtocolNotSupported.into();
    let listed = || ingress(service).iter().flat_map(|entry| entry.ports.iter().flatten());
    let error = if listed().any(|status| status.error.is_some()) {
        let mut own = listed().filter(|status| Port::parse(status.port, &status.protocol) == Some(port));
        own.find_map(|status| status.error.as_deref())?
    } else {
        // Some clouds set the condition alone. The mix is then the doing of the UDP ports that were added.
        let refuses_mix = conditions(service)
            .iter()
            .any(|c| c.type_ == PORTS_ERROR && c.status == "True" && c.reason == mixed);
        (refuses_mix && is_added && port.transport == Transport::Udp).then_some(mixed)?
    };
    let reason = if error.ends_with(mixed) {
        Reason::LoadBalancerMixedProtocolNotSupported
    } else {
        Reason::PortUnavailable
    };
    Some(Fault::new(
        reason,
        format!(
            "the fleet's load balancer reports {error} for port {port}: use another port, or another fleet"
        ),
    ))
}
