//! What Gateway API adds to tenants and listeners, and its routes and policies.

use std::sync::Arc;

use kube::core::Selector;
use marline_api::listeners::Hostname;
use marline_xds::model::AltName;

use super::{Fault, Object, Origin, Reference, Rule};

/// Of a Gateway, or of a ListenerSet that names one.
#[derive(Debug, PartialEq)]
pub(crate) struct GatewayTenant {
    pub gateway: Object,
    /// Why it is not accepted.
    pub refusal: Option<Fault>,
    /// Why the addresses that it asks for cannot be had.
    pub bad_address: Option<Fault>,
    pub wanted_addresses: Box<[std::net::IpAddr]>,
    pub client_certificate: ClientCertificate,
    /// Whether it serves some clients whose certificate is not valid.
    pub accepts_any_client: bool,
}

/// Of one of their listeners.
#[derive(Debug, PartialEq)]
pub(crate) struct GatewayListener {
    /// The namespace that grants judge, and that holds its hostname: its Gateway's.
    pub namespace: Box<str>,
    pub kinds: Box<[super::Kind]>,
    pub namespaces: Namespaces,
    /// Why it is not served.
    pub refusal: Option<Fault>,
    /// Those of its references that are wrong whatever exists.
    pub faults: Box<[Fault]>,
    pub client_certificate: ClientCertificate,
}

/// Whose routes or ListenerSets may attach.
#[derive(Debug, PartialEq)]
pub(crate) enum Namespaces {
    None,
    Same,
    All,
    Selected(Selector),
}

/// What Envoy presents to backends that it reaches over TLS.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ClientCertificate {
    None,
    Secret(Reference),
    Refused(Box<Fault>),
}

/// A route that is an object of its own.
#[derive(Debug, PartialEq)]
pub(crate) struct RouteObject {
    pub object: Object,
    /// In seconds.
    pub created: i64,
    pub hostnames: Box<[Hostname]>,
    /// One that was refused keeps its matches and has no backend, so that its requests fail.
    pub rules: Box<[Arc<Rule>]>,
    /// Why it is not accepted.
    pub refusal: Option<Box<Fault>>,
    /// Why some of its rules were refused.
    pub dropped: Box<[Fault]>,
    /// Those of its references that are wrong whatever exists.
    pub bad_references: Box<[Fault]>,
}

/// What a route asks to be attached to.
#[derive(Debug, PartialEq)]
pub(crate) struct Parent {
    pub origin: Origin,
    pub object: Object,
    pub section: Option<String>,
    pub port: Option<u16>,
}

/// A BackendTLSPolicy.
#[derive(Debug, PartialEq)]
pub(crate) struct TlsPolicy {
    /// In seconds.
    pub created: i64,
    pub targets: Box<[PolicyTarget]>,
    pub tls: Arc<BackendTls>,
    /// Why it is not accepted. Its Services then get no traffic.
    pub refusal: Option<Fault>,
    pub bad_references: Box<[Fault]>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct PolicyTarget {
    pub origin: Origin,
    pub service: marline_kit::Key,
    /// The name of one of its ports.
    pub section: Option<String>,
}

/// How a backend is verified.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BackendTls {
    pub policy: Object,
    pub server_name: Box<str>,
    pub alt_names: Vec<AltName>,
    /// `None` is the public ones.
    pub authorities: Option<Box<[Reference]>>,
}
