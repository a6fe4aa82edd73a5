//! What the caller wants served, in Envoy's own nouns.
//!
//! A [`Fragment`] is one owner's part of Envoy's listeners. The caller settles conflicts first: the fragments on
//! one socket must have one kind of [`Content`], distinct names, and the same [`Traffic`] and external port.

use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroU16, sync::Arc, time::Duration};

use ipnet::IpNet;

use crate::{Termination, UpstreamProtocol, XdsAddress};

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
    /// A chain of its own.
    FilterChain(FilterChain),
    /// Every datagram to the port.
    UdpProxy(Proxy),
}

/// What happens to some of a port's connections.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterChain {
    /// The SNI that chooses it. `None` takes every connection to the port.
    pub server_name: Option<String>,
    /// `None` leaves the bytes as they are.
    pub tls: Option<Termination>,
    /// What reads them.
    pub filter: Filter,
}

/// The last filter of a chain.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// HTTP, with a route table of its own.
    Http {
        /// The hosts that it serves.
        virtual_hosts: Vec<VirtualHost>,
        /// Names under their wildcards that belong to other chains. Like all unknown names, they get 421.
        misdirected: Vec<String>,
    },
    /// A stream.
    TcpProxy(Proxy),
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

/// What happens to the requests under one path.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Matched on segment boundaries: `/a` takes `/a` and `/a/b`, not `/ab`.
    pub prefix: String,
    /// What to do.
    pub action: Action,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Proxy it, or answer 503 when there is no cluster.
    Forward {
        /// Clusters and their weights, each above zero.
        clusters: Vec<(Cluster, u32)>,
        /// The limit on the whole response.
        timeout: Option<Duration>,
        /// How long the request may stay silent.
        idle_timeout: Duration,
    },
    /// Redirect to the same host and path over HTTPS: 301 for GET and HEAD, and otherwise 308.
    RedirectToHttps {
        /// The port that clients reach HTTPS on.
        port: u16,
    },
}

/// A proxied connection or UDP flow.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    /// Changing its name closes open connections; changing its endpoints does not.
    pub cluster: Cluster,
    /// How long it may stay silent; zero is for ever.
    pub idle_timeout: Duration,
    /// Other clients never reach the cluster.
    pub allowed_sources: AllowedSources,
}

/// Backends, less their [`Endpoints`]. Fragments share one by giving it the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// Unique in the fleet.
    pub name: Arc<str>,
    /// What is spoken to it.
    pub protocol: UpstreamProtocol,
    /// Whether each connection starts with a PROXY header of version 2.
    pub sends_proxy_protocol: bool,
}
