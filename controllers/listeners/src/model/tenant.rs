//! An object that claims ports and hostnames, with its listeners and their routes.

use std::{sync::Arc, time::Duration};

use ipnet::IpNet;
use marline_api::listeners::{Hostname, Protocol};
use serde::{Deserialize, Serialize};

use super::{
    ClientCertificate, Fault, FleetKey, GatewayListener, GatewayTenant, Object, Origin, Port, Reference, Rule,
};

/// Unique among all listeners. It also names the listener's part of Envoy's configuration.
pub(crate) type ListenerId = Arc<str>;

#[derive(Debug, PartialEq)]
pub(crate) struct Tenant {
    pub object: Object,
    pub uid: Option<String>,
    /// In seconds. An object that has not been created yet is the youngest.
    pub created: i64,
    /// `None` for a Service whose class no fleet has, and for a ListenerSet that its Gateway does not take.
    pub fleet: Option<FleetKey>,
    /// The field that chooses the fleet.
    pub fleet_origin: Origin,
    pub listeners: Box<[Arc<Listener>]>,
    pub routes: Box<[Route]>,
    pub serving: Serving,
    /// Whether its listeners share their restrictions, so that one which cannot be honoured closes them all.
    pub closes_whole: bool,
    pub gateway: Option<Box<GatewayTenant>>,
}

impl Tenant {
    /// The namespace that grants judge.
    pub fn namespace(&self) -> &str {
        self.gateway.as_ref().map_or(&self.object, |it| &it.gateway).namespace()
    }
}

/// Whether a tenant may be served in part.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Serving {
    EachListener,
    /// A Service that is not served yet.
    AllOrNothing,
    /// A Service that something other than a rival keeps shut.
    Closed(Box<Fault>),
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
    pub gateway: Option<Box<GatewayListener>>,
}

impl Listener {
    pub fn named_port(&self) -> Option<Port> {
        self.port.map(|number| Port { number, transport: self.protocol.transport() })
    }

    pub fn is_http(&self) -> bool {
        matches!(self.protocol, Protocol::Http | Protocol::Https)
    }

    /// The namespace that holds its hostname.
    pub fn namespace(&self) -> &str {
        self.gateway.as_ref().map_or(self.origin.object.namespace(), |it| &it.namespace)
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        let for_backends = self.gateway.iter().filter_map(|it| match &it.client_certificate {
            ClientCertificate::Secret(reference) => Some(reference),
            ClientCertificate::None | ClientCertificate::Refused(_) => None,
        });
        self.tls.iter().flat_map(Tls::references).chain(for_backends)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Tls {
    pub certificates: Box<[Reference]>,
    /// If clients are asked for a certificate. With none of these, nobody is served.
    pub client_cas: Option<Box<[Reference]>>,
    pub accepts_any_client: bool,
}

impl Tls {
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.certificates.iter().chain(self.client_cas.iter().flatten())
    }
}

/// Rules that ask to be attached to a listener.
#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    pub origin: Origin,
    pub parent: ListenerId,
    pub rules: Box<[Arc<Rule>]>,
}

/// What a listener holds, and keeps against any rival for as long as it asks for it and is granted it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub hostname: Option<Hostname>,
    pub port: Option<(u16, Protocol)>,
}
