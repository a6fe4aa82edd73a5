//! An object that claims ports and hostnames, with its listeners and their routes.

use std::{sync::Arc, time::Duration};

use ipnet::IpNet;
use marline_api::listeners::{Hostname, Protocol};
use marline_kit::Key;

use super::{Fault, FleetKey, Object, Origin, Port, Reference};

/// Unique among all listeners. It also names the listener's part of Envoy's configuration.
pub(crate) type ListenerId = Arc<str>;

#[derive(Debug, PartialEq)]
pub(crate) struct Tenant {
    pub object: Object,
    pub uid: Option<String>,
    /// In seconds. An object that has not been created yet is the youngest.
    pub created: i64,
    /// `None` for a Service whose class no fleet has.
    pub fleet: Option<FleetKey>,
    /// The field that chooses the fleet.
    pub fleet_origin: Origin,
    pub listeners: Box<[Arc<Listener>]>,
    pub routes: Box<[Route]>,
    pub serving: Serving,
    /// Whether its listeners share their restrictions, so that one which cannot be honoured closes them all.
    pub closes_whole: bool,
}

/// Whether a tenant may be served in part.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Serving {
    EachListener,
    /// A Service that is not served yet.
    AllOrNothing,
    /// A Service that something other than a rival keeps shut.
    Closed(Fault),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Listener {
    pub id: ListenerId,
    pub origin: Origin,
    pub name: Box<str>,
    pub protocol: Protocol,
    /// `None` is the shared port for its protocol.
    pub port: Option<u16>,
    pub hostname: Option<Hostname>,
    /// `None` also where TLS is passed through.
    pub tls: Option<Tls>,
    pub idle_timeout: Option<Duration>,
    pub allowed_sources: Option<Arc<[IpNet]>>,
    pub sends_proxy_protocol: bool,
}

impl Listener {
    pub fn named_port(&self) -> Option<Port> {
        self.port.map(|number| Port { number, transport: self.protocol.transport() })
    }

    pub fn is_http(&self) -> bool {
        matches!(self.protocol, Protocol::Http | Protocol::Https)
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.tls.iter().flat_map(|tls| std::iter::once(&tls.certificate).chain(&tls.client_cas))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Tls {
    pub certificate: Reference,
    pub client_cas: Option<Reference>,
}

/// Rules that ask to be attached to a listener.
#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    pub origin: Origin,
    pub parent: ListenerId,
    pub rules: Box<[Arc<Rule>]>,
}

/// Where some of a listener's traffic goes. A stream has one rule, for all of it.
#[derive(Debug, PartialEq)]
pub(crate) struct Rule {
    pub origin: Origin,
    pub path_prefix: Box<str>,
    pub permit_insecure: bool,
    pub timeout: Option<Duration>,
    pub backends: Box<[Backend]>,
}

impl Rule {
    pub fn for_stream(origin: Origin, backends: Box<[Backend]>) -> Self {
        Self { origin, path_prefix: Box::default(), permit_insecure: false, timeout: None, backends }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Backend {
    pub origin: Origin,
    pub service: Arc<Key>,
    pub port: u16,
    pub weight: u32,
}

/// What a listener holds, and keeps against any rival for as long as it asks for it and is granted it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Claim {
    pub hostname: Option<Hostname>,
    pub port: Option<(u16, Protocol)>,
}
