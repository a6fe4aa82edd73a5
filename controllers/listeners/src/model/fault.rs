//! What can be wrong, as data. `status` puts it into words.
#![allow(missing_docs, reason = "the words in `status` are each variant's documentation")]

use std::sync::Arc;

use marline_api::listeners::{Hostname, Protocol, Transport};
use marline_kit::Key;
use marline_xds::{Cause, SecretError};

use super::{GatewayProblem, Object, Origin, Port, Reference};

/// A problem, at the field to which it is due.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub origin: Origin,
    pub problem: Arc<Problem>,
}

impl Origin {
    pub(crate) fn has(self, problem: impl Into<Arc<Problem>>) -> Fault {
        Fault { origin: self, problem: problem.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    // Of a fleet.
    ServiceMissing(Key),
    ServiceWithoutAddress(Key),
    ServiceTaken {
        service: Key,
        by: Key,
    },
    AddressPending,
    ManyTlsHosts,
    // Of a tenant as a whole.
    NoFleetForClass,
    FleetMissing(Key),
    FleetUnusable(Key),
    UnsupportedSettings(Vec<&'static str>),
    BadSourceRange(String),
    /// Nothing is wrong with this port but its company.
    HeldBack,
    // Of a listener's claim.
    NotGranted {
        fleet: Key,
        namespace: String,
        what: Ungranted,
    },
    SharedPortMisused {
        port: Port,
        protocol: Protocol,
    },
    HostnameRequired,
    SharedPortMissing(&'static str),
    TransportNotCarried {
        fleet: Key,
        transport: Transport,
    },
    UnsupportedProtocol,
    PortNotAddable(Port),
    BoundTwice {
        port: Port,
        target: Port,
    },
    PortTaken {
        port: Port,
        rival: Rival,
    },
    HostnameTaken {
        port: Port,
        hostname: Option<Hostname>,
        rival: Rival,
    },
    HostnameOverlaps(Hostname),
    ClientAddressUnknown {
        fleet: Key,
        protocol: Protocol,
    },
    // Of its port, once claimed.
    CloudRefuses {
        port: Port,
        error: String,
        is_mixed: bool,
    },
    NoNodePort(Port),
    EnvoyRejects(Cause),
    // Of its routes and references.
    LiteralAsterisk(Box<str>),
    DuplicatePath {
        prefix: Box<str>,
        first: Box<str>,
    },
    Backend(Arc<Key>, BackendProblem),
    Certificate(Reference, CertificateProblem),
    Gateway(GatewayProblem),
}

/// What no grant covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ungranted {
    Anything,
    Hostname(Hostname),
    Port(Port),
    PortFor(Port, Hostname),
}

/// Who has what a listener asked for. Nothing of another namespace is named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rival {
    Sibling(Box<str>),
    Neighbour(Object),
    AnotherNamespace,
}

impl Rival {
    /// How `rival` is named to `victim`.
    pub(crate) fn of(rival: &Object, victim: &Object) -> Self {
        if rival.namespace() == victim.namespace() {
            Self::Neighbour(rival.clone())
        } else {
            Self::AnotherNamespace
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendProblem {
    Missing,
    ExternalName,
    NoSuchPort(Port),
    ExpectsTls { port: Port, app_protocol: String },
    FqdnSlice,
    RefusedAddress(String, AddressFlaw),
    NoEndpoints(Port),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressFlaw {
    NotAnAddress,
    Special,
    OutsideBackendCidrs,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CertificateProblem {
    Missing,
    /// With the API server's answer.
    Unreadable(String),
    LacksKey {
        key: &'static str,
        has_last_good: bool,
    },
    Unusable {
        error: SecretError,
        has_last_good: bool,
    },
    NameMismatch(Hostname),
    /// With the second at which it did, or will.
    Expired(i64),
    NotYetValid(i64),
}
