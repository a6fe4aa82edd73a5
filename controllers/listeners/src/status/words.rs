//! The reason and the message of every problem.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use marline_api::{
    Condition,
    listeners::{Hostname, Protocol, Reason},
};
use marline_kit::{Verdict, condition};
use marline_xds::Cause;

use crate::model::{AddressFlaw, BackendProblem, CertificateProblem, Problem, Rival, Ungranted};

impl Problem {
    /// The reason of the condition that reports it on one of marline's kinds, or on a Service.
    pub fn reason(&self) -> Reason {
        match self {
            Self::ServiceMissing(_) => Reason::ServiceNotFound,
            Self::ServiceWithoutAddress(_) => Reason::UnsupportedService,
            Self::ServiceTaken { .. } => Reason::DuplicateFleet,
            Self::AddressPending => Reason::AddressPending,
            Self::ManyTlsHosts => Reason::ManyTlsHosts,
            Self::NoFleetForClass | Self::FleetMissing(_) | Self::FleetUnusable(_) => Reason::FleetNotFound,
            Self::UnsupportedSettings(_) | Self::BadSourceRange(_) | Self::ClientAddressUnknown { .. } => {
                Reason::UnsupportedSetting
            }
            Self::HeldBack | Self::Gateway(_) => Reason::Invalid,
            Self::NotGranted { .. } | Self::HostnameRequired => Reason::NotAllowed,
            Self::SharedPortMisused { .. } | Self::PortTaken { .. } => Reason::ProtocolConflict,
            Self::HostnameTaken { .. } | Self::HostnameOverlaps(_) => Reason::HostnameConflict,
            Self::TransportNotCarried { .. } | Self::CloudRefuses { is_mixed: true, .. } => {
                Reason::LoadBalancerMixedProtocolNotSupported
            }
            Self::UnsupportedProtocol => Reason::UnsupportedProtocol,
            Self::SharedPortMissing(_)
            | Self::PortNotAddable(_)
            | Self::BoundTwice { .. }
            | Self::CloudRefuses { .. }
            | Self::NoNodePort(_) => Reason::PortUnavailable,
            Self::EnvoyRejects(_) => Reason::Rejected,
            Self::LiteralAsterisk(_) => Reason::LiteralAsterisk,
            Self::DuplicatePath { .. } => Reason::DuplicatePath,
            Self::Backend(_, BackendProblem::Missing | BackendProblem::NoSuchPort(_)) => {
                Reason::BackendNotFound
            }
            Self::Backend(_, BackendProblem::NoEndpoints(_)) => Reason::NoReadyEndpoints,
            Self::Backend(..) => Reason::UnsupportedBackend,
            Self::Certificate(_, problem) => match problem {
                CertificateProblem::Missing | CertificateProblem::Unreadable(_) => Reason::SecretNotFound,
                CertificateProblem::LacksKey { .. } | CertificateProblem::Unusable { .. } => {
                    Reason::InvalidCertificateRef
                }
                CertificateProblem::NameMismatch(_) => Reason::CertificateNameMismatch,
                CertificateProblem::Expired(_) => Reason::CertificateExpired,
                CertificateProblem::NotYetValid(_) => Reason::CertificateNotYetValid,
            },
        }
    }

    /// What is merely absent may be on its way, in the same sync.
    pub(super) fn is_waiting(&self) -> bool {
        use Reason::{BackendNotFound, FleetNotFound, SecretNotFound, ServiceNotFound};
        matches!(self.reason(), BackendNotFound | FleetNotFound | SecretNotFound | ServiceNotFound)
    }

    pub(super) fn is_conflict(&self) -> bool {
        matches!(self.reason(), Reason::HostnameConflict | Reason::ProtocolConflict)
    }

    pub(super) fn verdict(&self) -> Verdict {
        let verdict = if self.is_waiting() { Verdict::waiting } else { Verdict::stalled };
        verdict(self.reason(), self.to_string())
    }
}

/// One condition for each type of warning, from the first problem of that type. Each comes with the name of its
/// listener, where the condition is to say that.
pub(super) fn warnings<'a>(
    problems: impl IntoIterator<Item = (Option<&'a str>, &'a Problem)>,
) -> Vec<Condition> {
    let mut first = BTreeMap::new();
    for (listener, problem) in problems {
        problem.reason().warning().map(|type_| first.entry(type_).or_insert((listener, problem)));
    }
    let message = |listener: Option<&str>, problem: &Problem| {
        listener.map_or_else(|| problem.to_string(), |name| format!("listener {name}: {problem}"))
    };
    first
        .into_iter()
        .map(|(type_, (listener, problem))| {
            condition(type_.into(), false, problem.reason(), message(listener, problem))
        })
        .collect()
}

impl fmt::Display for Problem {
    #[expect(clippy::too_many_lines, reason = "it is one table")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ServiceMissing(key) => write!(f, "Service {key} does not exist: create it, or correct spec.serviceName"),
            Self::ServiceWithoutAddress(key) => write!(
                f,
                "Service {key} is headless, an ExternalName or of a fleet's loadBalancerClass: \
                 the Envoys need an address of their own"
            ),
            Self::ServiceTaken { service, by } => write!(f, "Service {service} belongs to the EnvoyFleet {by}: give each fleet its own"),
            Self::AddressPending => f.write_str(
                "the fleet's load balancer has no address yet, so only its node ports serve: \
                 see the Events of the fleet's Service",
            ),
            Self::ManyTlsHosts => write!(
                f,
                "with over {} TLS hostnames, each change makes Envoy load them all again: \
                 set spec.traffic.tlsShards to 256",
                super::MANY_TLS_HOSTS
            ),
            Self::NoFleetForClass => f.write_str(
                "no EnvoyFleet has this loadBalancerClass: give one spec.loadBalancerClass, or use another class",
            ),
            Self::FleetMissing(key) => write!(f, "EnvoyFleet {key} does not exist: create it, or correct the name"),
            Self::FleetUnusable(key) => write!(f, "EnvoyFleet {key} has no usable Service: its status says why"),
            Self::UnsupportedSettings(fields) => write!(
                f,
                "the fleet cannot honour {}: remove it, or use another loadBalancerClass",
                fields.join(" or ")
            ),
            Self::BadSourceRange(range) => write!(f, "the source range {range:?} is no CIDR: write one such as 192.0.2.0/24"),
            Self::HeldBack => f.write_str("another port of the Service cannot be served"),
            Self::NotGranted { fleet, namespace, what } => write!(
                f,
                "EnvoyFleet {fleet} does not grant namespace {namespace} {what}: ask its owner for a grant"
            ),
            Self::SharedPortMisused { port, protocol } => write!(
                f,
                "port {port} is one of the fleet's shared ports, and does not carry {protocol}: use another"
            ),
            Self::HostnameRequired => f.write_str("a listener on a shared port needs a hostname: give it one"),
            Self::SharedPortMissing(name) => write!(f, "the fleet's Service has no port named {name}: ask its owner to add one"),
            Self::TransportNotCarried { fleet, transport } => write!(
                f,
                "the load balancer of EnvoyFleet {fleet} does not carry {transport} beside its other ports: \
                 use another fleet, or ask its owner about spec.protocols"
            ),
            Self::UnsupportedProtocol => f.write_str("Envoy carries only TCP and UDP: remove the port"),
            Self::PortNotAddable(port) => write!(
                f,
                "port {port} is not on the fleet's Service, and marline may not add to it: ask its owner to"
            ),
            Self::BoundTwice { port, target } => write!(
                f,
                "for port {port} Envoy would bind {target}, which it binds for another port: use another"
            ),
            Self::PortTaken { port, rival } => write!(
                f,
                "port {port} is claimed by {rival}, for traffic that cannot share it: use another port"
            ),
            Self::HostnameTaken { port, hostname, rival } => {
                let hostname = hostname.as_ref().map_or("any hostname", Hostname::as_str);
                write!(f, "{hostname} on port {port} is claimed by {rival}: use another hostname or port")
            }
            Self::HostnameOverlaps(hostname) => write!(
                f,
                "{hostname} overlaps a hostname that another namespace holds on this fleet: use another"
            ),
            Self::ClientAddressUnknown { fleet, protocol } => {
                let or = match protocol {
                    Protocol::Udp => "",
                    Protocol::Tcp | Protocol::Tls => " or spec.traffic.clientAddress.proxyProtocolFrom",
                    Protocol::Http | Protocol::Https => " or spec.traffic.clientAddress",
                };
                write!(
                    f,
                    "EnvoyFleet {fleet} cannot see the address of a {protocol} client, which allowSourceCIDRs and \
                     loadBalancerSourceRanges need: ask its owner for externalTrafficPolicy Local{or}"
                )
            }
            Self::CloudRefuses { port, error, .. } => write!(
                f,
                "the fleet's load balancer reports {error} for port {port}: use another port, or another fleet"
            ),
            Self::NoNodePort(port) => write!(
                f,
                "the cluster has no nodePort left for port {port}: ask the fleet's owner to free one, or to set \
                 allocateLoadBalancerNodePorts to false"
            ),
            Self::EnvoyRejects(cause) => {
                let fix = match cause {
                    Cause::CannotBind => "use another port, or ask the fleet's owner to free it",
                    Cause::BadCertificate => "issue it again; Envoy's log has the detail",
                    Cause::Invalid => "marline's log has the detail",
                };
                write!(f, "{cause}: {fix}")
            }
            Self::LiteralAsterisk(prefix) => write!(
                f,
                "the * in pathPrefix {prefix} is literal, and matches only a *: \
                 leave it out, as a prefix takes every path under it"
            ),
            Self::DuplicatePath { prefix, first } => write!(f, "pathPrefix {prefix} never matches, as {first} is the same path: remove one"),
            Self::Backend(service, problem) => write!(f, "Service {service} {problem}"),
            Self::Certificate(reference, problem) => write!(f, "{reference} {problem}"),
            Self::Gateway(problem) => problem.fmt(f),
        }
    }
}

impl fmt::Display for Ungranted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anything => f.write_str("anything"),
            Self::Hostname(hostname) => write!(f, "the hostname {hostname}"),
            Self::Port(port) => write!(f, "port {port}"),
            Self::PortFor(port, hostname) => write!(f, "port {port} for {hostname}"),
        }
    }
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sibling(name) => write!(f, "the listener {name} beside it"),
            Self::Neighbour(object) => object.fmt(f),
            Self::AnotherNamespace => f.write_str("another namespace"),
        }
    }
}

impl fmt::Display for BackendProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("does not exist: create it, or correct the backend's name"),
            Self::ExternalName => f.write_str("is an ExternalName: use a Service with endpoints"),
            Self::NoSuchPort(port) => write!(f, "has no port {port}: add it, or correct the backend's port"),
            Self::ExpectsTls { port, app_protocol } => write!(
                f,
                "expects TLS on port {port}, by its appProtocol {app_protocol}, and routes speak plain HTTP: \
                 use a plain port, or a TLS listener in mode Passthrough"
            ),
            Self::FqdnSlice => {
                f.write_str("has an EndpointSlice of type FQDN, which is not used: list addresses")
            }
            Self::RefusedAddress(address, flaw) => {
                let why = match flaw {
                    AddressFlaw::NotAnAddress => "not an IP address",
                    AddressFlaw::Special => "a loopback, link-local or metadata address",
                    AddressFlaw::OutsideBackendCidrs => "outside the fleet's backendCIDRs",
                };
                write!(f, "has the endpoint {address}, which is {why} and is not used: remove it")
            }
            Self::NoEndpoints(port) => {
                write!(f, "has no ready endpoint for port {port}: check its pods and its selector")
            }
        }
    }
}

impl fmt::Display for CertificateProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = |second: &i64| Timestamp::from_second(*second).unwrap_or(Timestamp::MAX);
        let mut unusable = |why: &dyn fmt::Display, has_last_good: bool| {
            let meanwhile =
                "; its last good version still serves, but once marline restarts new Envoys will lack it";
            write!(
                f,
                "is not usable, as {why}: correct or issue it again{}",
                if has_last_good { meanwhile } else { "" }
            )
        };
        match self {
            Self::LacksKey { key, has_last_good } => {
                unusable(&format_args!("it has no {key}"), *has_last_good)
            }
            Self::Unusable { error, has_last_good } => unusable(error, *has_last_good),
            Self::Missing => f.write_str("does not exist: create it, or correct its name"),
            Self::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Self::NameMismatch(hostname) => write!(
                f,
                "does not list {hostname} among its DNS names, so clients will refuse it: issue it for that name"
            ),
            Self::Expired(second) => {
                write!(f, "has a certificate that expired at {}: renew it", date(second))
            }
            Self::NotYetValid(second) => write!(
                f,
                "has a certificate that is not valid before {}: check its issuer's clock",
                date(second)
            ),
        }
    }
}
