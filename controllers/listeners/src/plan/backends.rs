//! From a Service's port to the addresses that Envoy may dial.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use marline_api::listeners::{Backend, Reason, Transport};
use marline_kit::Key;
use marline_xds::UpstreamProtocol;

use super::{
    Fault,
    balancer::service_ports,
    front::{Front, is_type},
    port::Port,
};
use crate::observed::{AddressType, Observed, Readiness, SLICES_OF_SERVICE};

/// The values of `appProtocol` that mean HTTP/2 without TLS, and those that mean TLS.
const HTTP2: [&str; 4] = ["kubernetes.io/h2c", "h2c", "http2", "grpc"];
const OVER_TLS: [&str; 6] = ["kubernetes.io/wss", "wss", "https", "h2", "grpcs", "tls"];
/// Lets a backend's weight be divided among its endpoints in whole numbers.
const WEIGHT_SCALE: u32 = 10_000;

/// The clouds' metadata services that are not link-local: Alibaba, Azure, Oracle, AWS and Google.
pub(super) const METADATA: [IpAddr; 5] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// What a listener sends to a backend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Payload {
    Requests,
    Stream(Transport),
}

pub(crate) struct Resolved {
    pub protocol: UpstreamProtocol,
    pub addresses: BTreeSet<SocketAddr>,
}

/// The ready endpoints of a backend, less any that are refused. `None` if it is to get no traffic at all.
pub(crate) fn resolve(
    observed: &Observed,
    front: &Front,
    namespace: &str,
    backend: &Backend,
    payload: Payload,
    faults: &mut Vec<Fault>,
) -> Option<Resolved> {
    let (key, known_faults) = (Key::namespaced(namespace, &backend.name), faults.len());
    let mut report =
        |reason, problem: &str| faults.push(Fault::new(reason, format!("Service {key} {problem}")));
    let Some(service) = observed.services.get(&key) else {
        report(Reason::BackendNotFound, "does not exist: create it, or correct the backend's name");
        return None;
    };
    if service.spec.as_ref().is_some_and(|spec| is_type(spec, "ExternalName")) {
        report(Reason::UnsupportedBackend, "is an ExternalName: use a Service with endpoints");
        return None;
    }
    let transport = if let Payload::Stream(transport) = payload { transport } else { Transport::Tcp };
    let wanted = Port { number: backend.port, transport };
    let Some(port) = service_ports(&service).iter().find(|port| Port::of(port) == Some(wanted)) else {
        report(
            Reason::BackendNotFound,
            &format!("has no port {wanted}: add it, or correct the backend's port"),
        );
        return None;
    };

    let declared = port.app_protocol.as_deref().unwrap_or_default();
    let speaks = |names: &[&str]| {
        payload == Payload::Requests && names.iter().any(|it| it.eq_ignore_ascii_case(declared))
    };
    if speaks(&OVER_TLS) {
        let problem = format!(
            "expects TLS on port {wanted}, by its appProtocol {declared}, and routes speak plain HTTP: \
             use a plain port, or a TLS listener in mode Passthrough"
        );
        report(Reason::UnsupportedBackend, &problem);
        return None;
    }

    let mut slices = observed.slices.lookup(&SLICES_OF_SERVICE, &key.to_string());
    slices.retain(|slice| slice.port(port.name.as_deref()).is_some());
    let has_ready = slices.iter().any(|slice| slice.addresses(Readiness::Ready).next().is_some());
    let readiness = if has_ready { Readiness::Ready } else { Readiness::TerminatingButServing };
    slices.retain(|slice| slice.addresses(readiness).next().is_some());
    if slices.iter().any(|slice| slice.address_type == AddressType::Fqdn) {
        report(
            Reason::UnsupportedBackend,
            "has an EndpointSlice of type FQDN, which is not used: list addresses",
        );
    }
    // A dual-stack pod is in a slice of each family, and must not count twice.
    let mut families = front.families.iter().chain(&[AddressType::IPv4, AddressType::IPv6]);
    let family = families.find(|&&family| slices.iter().any(|slice| slice.address_type == family));
    let (mut addresses, mut refused) = (BTreeSet::new(), BTreeSet::new());
    for slice in slices.iter().filter(|slice| Some(&slice.address_type) == family) {
        let Some(number) = slice.port(port.name.as_deref()) else { continue };
        for text in slice.addresses(readiness) {
            match allowed(front, text) {
                Ok(ip) => addresses.extend([SocketAddr::new(ip, number)]),
                Err(why) => refused.extend([(text, why)]),
            }
        }
    }
    if let Some((address, why)) = refused.first() {
        report(
            Reason::UnsupportedBackend,
            &format!("has the endpoint {address}, which is {why} and is not used: remove it"),
        );
    }
    if addresses.is_empty() && faults.len() > known_faults {
        return None;
    }
    if addresses.is_empty() && backend.weight > 0 {
        let message =
            format!("Service {key} has no ready endpoint for port {wanted}: check its pods and its selector");
        faults.push(Fault::new(Reason::NoReadyEndpoints, message));
    }
    let protocol = if speaks(&HTTP2) { UpstreamProtocol::H2c } else { UpstreamProtocol::Plain };
    Some(Resolved { protocol, addresses })
}

/// Weighs endpoints so that each backend gets its share, however many endpoints it has.
pub(crate) fn weigh(backends: &[(Resolved, u32)]) -> BTreeMap<SocketAddr, u32> {
    let mut weights = BTreeMap::new();
    for (backend, weight) in backends {
        let count = u32::try_from(backend.addresses.len()).unwrap_or(u32::MAX).max(1);
        let each = if backends.len() == 1 { 1 } else { (weight.saturating_mul(WEIGHT_SCALE) / count).max(1) };
        for address in &backend.addresses {
            let total: &mut u32 = weights.entry(*address).or_default();
            *total = total.saturating_add(each);
        }
    }
    weights
}

fn allowed(front: &Front, address: &str) -> Result<IpAddr, &'static str> {
    let ip = address.parse::<IpAddr>().map_err(|_| "not an IP address")?.to_canonical();
    if is_special(ip) {
        return Err("a loopback, link-local or metadata address");
    }
    match &front.spec.backend_cidrs {
        Some(ranges) if !ranges.iter().any(|range| range.contains(ip)) => {
            Err("outside the fleet's backendCIDRs")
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
