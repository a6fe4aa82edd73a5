//! From a Service's port to the addresses that Envoy may dial.

use std::{
    collections::{BTreeSet, HashMap},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{Service, ServicePort};
use marline_api::listeners::Transport;
use marline_kit::Key;
use marline_xds::{UpstreamProtocol, model::Endpoints};

use crate::{
    attach::Upstream,
    model::{
        AddressFlaw, Backend, BackendProblem, BackendTls, ClientCertificate, Family, Fleet, FleetKey, Kind,
        Port, Reference,
    },
    source::{AddressType, EndpointSlice, Objects, Readiness, is_type, ports_of},
};

/// The values of `appProtocol` that mean HTTP/2 without TLS, HTTP/2 with it, and anything with it.
const HTTP2: [&str; 4] = ["kubernetes.io/h2c", "h2c", "http2", "grpc"];
const HTTP2_OVER_TLS: [&str; 2] = ["h2", "grpcs"];
const OVER_TLS: [&str; 6] = ["kubernetes.io/wss", "wss", "https", "h2", "grpcs", "tls"];
/// Lets a backend's weight be divided among its endpoints in whole numbers.
const WEIGHT_SCALE: u32 = 10_000;

/// The clouds' metadata services that are not link-local: Alibaba, Azure, Oracle, AWS and Google.
pub(crate) const METADATA: [IpAddr; 5] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// What a listener sends to a backend.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Payload {
    Requests,
    /// Requests that need HTTP/2, whatever the port declares.
    Calls,
    Stream(Transport),
}

/// A backend, however many routes name it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BackendId {
    pub service: Arc<Key>,
    pub port: u16,
    pub payload: Payload,
    pub fleet: FleetKey,
    /// With the Secret that Envoy presents.
    pub tls: Option<(Arc<BackendTls>, Option<Reference>)>,
}

impl BackendId {
    pub fn of(upstream: &Upstream, backend: &Backend) -> Self {
        let is_grpc = backend.origin.object.kind() == Kind::GRPCRoute;
        let payload =
            upstream.stream.map_or(if is_grpc { Payload::Calls } else { Payload::Requests }, Payload::Stream);
        let secret = |it: &ClientCertificate| {
            if let ClientCertificate::Secret(it) = it { Some(it.clone()) } else { None }
        };
        let tls = backend.tls.clone().zip(upstream.identity.as_ref().map(secret));
        Self {
            service: backend.service.clone(),
            port: backend.port,
            payload,
            fleet: upstream.fleet.clone(),
            tls,
        }
    }

    /// Whether it is a cluster. A stream's other backends are joined into one for their listener.
    pub fn is_cluster(&self) -> bool {
        self.tls.is_some() || !matches!(self.payload, Payload::Stream(_))
    }
}

#[derive(Default)]
pub(crate) struct Resolved {
    /// `None` if it is to get no traffic at all.
    pub protocol: Option<UpstreamProtocol>,
    pub addresses: BTreeSet<SocketAddr>,
    pub problems: Vec<BackendProblem>,
}

/// The ports and slices of the Service that was resolved last. One with thousands of ports is read once for all.
#[derive(Default)]
pub(crate) struct ServiceIndex {
    service: Option<Arc<Service>>,
    ports: HashMap<Port, usize>,
    /// By the name of a port, with its number in each.
    slices: HashMap<String, Vec<(Arc<EndpointSlice>, u16)>>,
}

impl ServiceIndex {
    /// The endpoints of a backend that take traffic, less any that are refused.
    pub fn resolve(&mut self, objects: Objects<'_>, fleet: Option<&Fleet>, backend: &BackendId) -> Resolved {
        let refused = |problem| Resolved { problems: vec![problem], ..Resolved::default() };
        let Some(service) = objects.service(&backend.service) else {
            return refused(BackendProblem::Missing);
        };
        if service.spec.as_ref().is_some_and(|spec| is_type(spec, "ExternalName")) {
            return refused(BackendProblem::ExternalName);
        }
        self.load(objects, &backend.service, &service);
        let transport =
            if let Payload::Stream(transport) = backend.payload { transport } else { Transport::Tcp };
        let port = Port { number: backend.port, transport };
        let Some(entry) = self.ports.get(&port).and_then(|&at| ports_of(&service).get(at)) else {
            return refused(BackendProblem::NoSuchPort(port));
        };
        let declared = entry.app_protocol.as_deref().unwrap_or_default();
        let speaks = |names: &[&str]| {
            !matches!(backend.payload, Payload::Stream(_))
                && names.iter().any(|it| it.eq_ignore_ascii_case(declared))
        };
        if speaks(&OVER_TLS) && backend.tls.is_none() {
            return refused(BackendProblem::ExpectsTls { port, app_protocol: declared.into() });
        }
        let mut resolved = self.endpoints(fleet, entry);
        if resolved.problems.is_empty() || !resolved.addresses.is_empty() {
            let is_http2 = backend.payload == Payload::Calls || speaks(&HTTP2) || speaks(&HTTP2_OVER_TLS);
            resolved.protocol = Some(if is_http2 { UpstreamProtocol::H2c } else { UpstreamProtocol::Plain });
            resolved
                .problems
                .extend(resolved.addresses.is_empty().then_some(BackendProblem::NoEndpoints(port)));
        }
        resolved
    }

    fn load(&mut self, objects: Objects<'_>, key: &Key, service: &Arc<Service>) {
        if self.service.as_ref().is_some_and(|loaded| Arc::ptr_eq(loaded, service)) {
            return objects.depend_on_endpoints(key);
        }
        let ports = ports_of(service).iter().enumerate().filter_map(|(at, port)| Some((Port::of(port)?, at)));
        *self = Self { service: Some(service.clone()), ports: ports.collect(), slices: HashMap::new() };
        for slice in objects.slices(key) {
            slice.ports().for_each(|(name, number)| {
                self.slices.entry(name.into()).or_default().push((slice.clone(), number));
            });
        }
    }

    fn endpoints(&self, fleet: Option<&Fleet>, port: &ServicePort) -> Resolved {
        let all = self.slices.get(port.name.as_deref().unwrap_or_default()).map_or(&[][..], Vec::as_slice);
        let having =
            |readiness| all.iter().filter(move |(slice, _)| slice.addresses(readiness).next().is_some());
        let readiness = if having(Readiness::Ready).next().is_some() {
            Readiness::Ready
        } else {
            Readiness::TerminatingButServing
        };
        let of_type = |type_| having(readiness).filter(move |(slice, _)| slice.address_type == type_);

        let mut resolved = Resolved::default();
        resolved.problems.extend(of_type(AddressType::Fqdn).next().map(|_| BackendProblem::FqdnSlice));
        // A dual-stack pod is in a slice of each family, and must not count twice.
        let families = fleet.into_iter().flat_map(|it| &it.families).chain(&Family::BOTH);
        let mut types =
            families.map(|&family| if family == Family::V4 { AddressType::IPv4 } else { AddressType::IPv6 });
        let mut refused = BTreeSet::new();
        for (slice, number) in
            types.find(|&type_| of_type(type_).next().is_some()).into_iter().flat_map(of_type)
        {
            for text in slice.addresses(readiness) {
                match allowed(fleet, text) {
                    Ok(ip) => resolved.addresses.insert(SocketAddr::new(ip, *number)),
                    Err(flaw) => refused.insert((text, flaw)),
                };
            }
        }
        resolved.problems.extend(
            refused.first().map(|&(address, flaw)| BackendProblem::RefusedAddress(address.into(), flaw)),
        );
        resolved
    }
}

/// Weighs endpoints so that each backend gets its share, however many endpoints it has.
pub(crate) fn weigh(backends: &[(Resolved, u32)]) -> Endpoints {
    // Envoy refuses weights whose sum passes 32 bits.
    let total = backends.iter().fold(1, |sum: u32, (_, weight)| sum.saturating_add(*weight));
    let (scale, mut weights) = (WEIGHT_SCALE.min(u32::MAX / 2 / total), Endpoints::new());
    for (backend, weight) in backends {
        let count = u32::try_from(backend.addresses.len()).unwrap_or(u32::MAX).max(1);
        let each = if backends.len() == 1 { 1 } else { (weight.saturating_mul(scale) / count).max(1) };
        for address in &backend.addresses {
            let total: &mut u32 = weights.entry(*address).or_default();
            *total = total.saturating_add(each);
        }
    }
    weights
}

fn allowed(fleet: Option<&Fleet>, address: &str) -> Result<IpAddr, AddressFlaw> {
    let ip = address.parse::<IpAddr>().map_err(|_| AddressFlaw::NotAnAddress)?.to_canonical();
    if is_special(ip) {
        return Err(AddressFlaw::Special);
    }
    match fleet.and_then(|it| it.backend_cidrs.as_ref()) {
        Some(ranges) if !ranges.iter().any(|range| range.contains(ip)) => {
            Err(AddressFlaw::OutsideBackendCidrs)
        }
        _ => Ok(ip),
    }
}

/// Addresses that mean Envoy's own pod, its node or its cloud.
fn is_special(ip: IpAddr) -> bool {
    let is_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.is_broadcast(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    is_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() || METADATA.contains(&ip)
}
