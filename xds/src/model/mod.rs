//! What the caller wants served, in Envoy's own nouns.
//!
//! A [`Fragment`] is one owner's part of Envoy's listeners. The caller settles conflicts first: the fragments on
//! one socket must have one kind of [`Content`], distinct names, and the same [`Traffic`] and external port.

mod expression;
mod route;
mod text;

use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroU16, sync::Arc, time::Duration};

use ipnet::IpNet;

pub use self::{
    expression::{Expression, ExpressionError},
    route::*,
    text::{HeaderName, HeaderValue, UrlPath},
};
use crate::{Certificate, ClientCas, Termination, UpstreamProtocol, XdsAddress};

/// Names a [`Fragment`] within its fleet.
pub type FragmentId = Arc<str>;

/// A cluster's addresses and their weights, each above zero.
pub type Endpoints = BTreeMap<SocketAddr, u32>;

/// The networks that clients may come from. `None` is any.
pub type AllowedSources = Option<Arc<[IpNet]>>;

/// The unit that is added, changed, removed and reported on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fragment {
    /// Whom logs and metrics name for its traffic.
    pub owner: Option<Owner>,
    /// The settings of its fleet.
    pub traffic: Arc<Traffic>,
    /// At most one for each socket.
    pub listeners: Vec<Listener>,
}

/// The object that asked for a fragment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is logged under its name")]
pub struct Owner {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub listener: String,
}

/// How a fleet treats all of its traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// A line on standard output for each request, connection and UDP flow.
    pub access_log: Option<LogFormat>,
    /// The peers that lead each TCP connection with a PROXY header. Nobody else can.
    pub proxy_protocol_from: Vec<IpNet>,
    /// The clients whose `x-forwarded-*` headers are believed.
    pub forwarded_headers_from: Vec<IpNet>,
    /// Spans for HTTP requests.
    pub tracing: Option<Tracing>,
    /// Spreads a TLS port's filter chains over this many internal listeners, so that a change rebuilds only one.
    pub tls_shards: Option<NonZeroU16>,
    /// Spreads the hosts that share a route table over several, so that a change rebuilds only one.
    pub shards_routes: bool,
}

impl Traffic {
    /// Whether an Envoy from an outdated bootstrap has to do without part of it.
    pub fn needs_internal_listeners(&self) -> bool {
        self.tls_shards.is_some() || !self.proxy_protocol_from.is_empty()
    }
}

/// How an access log's lines look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// One object on each.
    Json,
    /// `key=value` pairs.
    Text,
}

/// Where spans go, over OTLP and gRPC.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracing {
    /// The collector.
    pub endpoint: XdsAddress,
    /// The `service.name` of the spans.
    pub service: String,
    /// Of the requests that bring no decision of their own.
    pub sample_percent: f64,
}

/// A fragment's part of one of Envoy's listeners.
#[derive(Clone, Debug, PartialEq)]
pub struct Listener {
    /// Where Envoy binds. `[::]` accepts IPv4 too.
    pub address: SocketAddr,
    /// The port that clients use, which HTTP backends are told.
    pub external_port: u16,
    /// The part.
    pub content: Content,
}

/// What a fragment adds to a listener. Names are lower case, and may start with `*.`.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Keeps a plain HTTP port open, and drops the port from each `Host` so that redirects can set theirs.
    RedirectPort,
    /// A host in the one route table of a plain HTTP port.
    VirtualHost(VirtualHost),
    /// A host in the route table of this other fragment's chain, which must be one for many names.
    SecureHost(FragmentId, VirtualHost),
    /// A chain of its own.
    FilterChain(FilterChain),
    /// Every datagram to the port.
    UdpProxy(Proxy),
}

/// What happens to some of a port's connections.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterChain {
    /// Which of them.
    pub server_name: ServerName,
    /// `None` leaves the bytes as they are.
    pub tls: Option<DownstreamTls>,
    /// What reads them.
    pub filter: Filter,
}

/// How a chain is chosen.
#[derive(Clone, Debug, PartialEq)]
pub enum ServerName {
    /// By this SNI.
    Is(String),
    /// By any that no other chain has, or by none.
    Other,
    /// It is the port's only one, and does not wait for the client to speak.
    Unread,
}

impl ServerName {
    pub(crate) fn given(&self) -> Option<&str> {
        if let Self::Is(name) = self { Some(name) } else { None }
    }

    pub(crate) fn exact(&self) -> Option<&str> {
        self.given().filter(|name| !name.starts_with('*'))
    }
}

/// How Envoy ends a client's TLS.
#[derive(Clone, Debug, PartialEq)]
pub struct DownstreamTls {
    /// At least one. Envoy presents the one that suits the client.
    pub certificates: Vec<Certificate>,
    /// When set, clients are asked for a certificate from one of these.
    pub client_cas: Option<ClientCas>,
    /// Whether a client without a good one is served all the same.
    pub accepts_any_client: bool,
}

impl From<Termination> for DownstreamTls {
    fn from(Termination { certificate, client_cas }: Termination) -> Self {
        Self { certificates: vec![certificate], client_cas, accepts_any_client: false }
    }
}

/// How Envoy starts TLS to a backend.
#[derive(Clone, Debug, PartialEq)]
pub struct UpstreamTls {
    /// The SNI.
    pub server_name: Box<str>,
    /// At least one, of which the backend's certificate must have any.
    pub alt_names: Vec<AltName>,
    /// Who may have signed it. `None` is the public authorities.
    pub authorities: Option<ClientCas>,
    /// What Envoy presents.
    pub certificate: Option<Certificate>,
}

/// A subject alternative name, which is not empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is the type of that name")]
pub enum AltName {
    Dns(Box<str>),
    Uri(Box<str>),
}

/// The last filter of a chain.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// HTTP, with a route table of its own.
    Http {
        /// The host for its server name.
        virtual_host: VirtualHost,
        /// The names that belong to other chains, and get 421. `*` is all that no host here has.
        misdirected: Vec<String>,
    },
    /// A stream.
    TcpProxy(Proxy),
    /// None: the connection is closed, and no wider chain gets it.
    Close,
}

/// The routes of one name.
#[derive(Clone, Debug, PartialEq)]
pub struct VirtualHost {
    /// `None` takes the requests that no other host does.
    pub domain: Option<String>,
    /// Other clients get 403.
    pub allowed_sources: AllowedSources,
    /// Tried in order.
    pub routes: Vec<Route>,
}

/// A proxied connection or UDP flow.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    /// Changing its name closes open connections; changing its endpoints does not.
    pub cluster: Cluster,
    /// For TCP, the clusters that get the connections instead, by weight. Those of `None` are closed.
    pub shares: Vec<(Option<Cluster>, u32)>,
    /// How long it may stay silent; zero is for ever.
    pub idle_timeout: Duration,
    /// Other clients never reach the cluster.
    pub allowed_sources: AllowedSources,
}

/// Backends, less their [`Endpoints`]. Fragments share one by giving it the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// Unique in the fleet.
    pub name: Arc<str>,
    /// What is spoken to it.
    pub protocol: UpstreamProtocol,
    /// Whether each connection starts with a PROXY header of version 2.
    pub sends_proxy_protocol: bool,
    /// `None` leaves the bytes as they are.
    pub tls: Option<Arc<UpstreamTls>>,
}

impl Cluster {
    /// One that gets the bytes as they are.
    pub fn new(name: Arc<str>, protocol: UpstreamProtocol) -> Self {
        Self { name, protocol, sends_proxy_protocol: false, tls: None }
    }
}
