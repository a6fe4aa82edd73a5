//! Sites: a short way to write the common [`Fragment`]s, with their endpoints.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use crate::{
    Certificate, ClientCas,
    model::{
        self, Content, Filter, FilterChain, Forward, Fragment, Listener, Proxy, ServerName, VirtualHost,
    },
};

/// Names a [`Site`] within its fleet.
pub type SiteId = Arc<str>;

/// One tenant listener: the unit that is added, changed, removed and reported on.
///
/// The caller settles conflicts first. Sites on one socket must have handlers of one family (plain HTTP,
/// TLS, or a single TCP or UDP proxy) and distinct hostnames.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    /// At most one per socket.
    pub bindings: Vec<Binding>,
    /// Every cluster that the bindings name. Sites may share one by giving it the same name.
    pub clusters: Vec<Cluster>,
}

/// What a site does on one of Envoy's sockets.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// Where Envoy binds. `[::]` accepts IPv4 too.
    pub address: SocketAddr,
    /// What it does there.
    pub handler: Handler,
}

/// How connections or datagrams are handled. Hostnames are lower case, and may start with `*.`.
#[derive(Clone, Debug, PartialEq)]
pub enum Handler {
    /// Keeps a plain HTTP port open, and drops the port from each `Host` so that redirects can set theirs.
    RedirectPort,
    /// Plain HTTP.
    Http {
        /// `None` takes the requests that no other site on the port does.
        hostname: Option<String>,
        /// Tried in order.
        routes: Vec<Route>,
    },
    /// HTTP over TLS, chosen by SNI.
    Https {
        /// The server name.
        hostname: String,
        /// Names under a wildcard `hostname` that belong to other sites, and so get 421 here.
        except: Vec<String>,
        /// The certificates.
        tls: Termination,
        /// Tried in order.
        routes: Vec<Route>,
    },
    /// A TLS stream, chosen by SNI.
    Tls {
        /// The server name.
        hostname: String,
        /// `None` passes the stream through untouched.
        tls: Option<Termination>,
        /// Where it goes.
        stream: Stream,
    },
    /// Every TCP connection to the port.
    Tcp(Stream),
    /// Every datagram to the port.
    Udp(Stream),
}

/// The certificates with which Envoy ends TLS.
#[derive(Clone, Debug, PartialEq)]
pub struct Termination {
    /// What Envoy presents.
    pub certificate: Certificate,
    /// When set, clients must present a certificate from one of these.
    pub client_cas: Option<ClientCas>,
}

/// A proxied connection or UDP flow.
#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    /// Changing this name closes open connections; changing the cluster's endpoints does not.
    pub cluster: String,
    /// How long it may stay silent; zero is for ever.
    pub idle_timeout: Duration,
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
        /// Cluster names and their weights, each above zero.
        clusters: Vec<(String, u32)>,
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

/// A set of backends.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// Unique in the fleet.
    pub name: String,
    /// What HTTP routes speak to it.
    pub protocol: UpstreamProtocol,
    /// Addresses and their weights, each above zero.
    pub endpoints: BTreeMap<SocketAddr, u32>,
}

/// What Envoy speaks to a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpstreamProtocol {
    /// HTTP/1.1 for routes; the client's own bytes for streams.
    Plain,
    /// HTTP/2 without TLS, as gRPC needs. WebSockets go over HTTP/1.1 all the same.
    H2c,
    /// Datagrams. Each flow takes one of the source ports that all of an Envoy's tenants share.
    Udp {
        /// How many flows one Envoy may have open.
        max_flows: u32,
    },
}

impl Site {
    pub(crate) fn to_fragment(&self) -> Fragment {
        let listener = |Binding { address, handler }: &Binding| Listener {
            address: *address,
            external_port: address.port(),
            content: self.content(handler.clone()),
        };
        Fragment { listeners: self.bindings.iter().map(listener).collect(), ..Fragment::default() }
    }

    fn content(&self, handler: Handler) -> Content {
        let chain = |name: Option<String>, tls: Option<Termination>, filter| {
            let server_name = name.map_or(ServerName::Unread, ServerName::Is);
            Content::FilterChain(FilterChain { server_name, tls: tls.map(Into::into), filter })
        };
        match handler {
            Handler::RedirectPort => Content::RedirectPort,
            Handler::Http { hostname, routes } => Content::VirtualHost(self.host(hostname, routes)),
            Handler::Https { hostname, except, tls, routes } => {
                let virtual_host = self.host(Some(hostname.clone()), routes);
                let misdirected = except.into_iter().chain(["*".into()]).collect();
                chain(Some(hostname), Some(tls), Filter::Http { virtual_host, misdirected })
            }
            Handler::Tls { hostname, tls, stream } => {
                chain(Some(hostname), tls, Filter::TcpProxy(self.proxy(&stream)))
            }
            Handler::Tcp(stream) => chain(None, None, Filter::TcpProxy(self.proxy(&stream))),
            Handler::Udp(stream) => Content::UdpProxy(self.proxy(&stream)),
        }
    }

    fn host(&self, domain: Option<String>, routes: Vec<Route>) -> VirtualHost {
        let route = |Route { prefix, action }: Route| {
            let action = match action {
                Action::RedirectToHttps { port } => model::Action::RedirectToHttps { port },
                Action::Forward { clusters, timeout, idle_timeout } => {
                    let clusters =
                        clusters.iter().map(|(name, weight)| (self.cluster(name), *weight)).collect();
                    model::Action::Forward(Forward { clusters, timeout, idle_timeout, ..Forward::default() })
                }
            };
            model::Route::under(&prefix, action)
        };
        VirtualHost { domain, allowed_sources: None, routes: routes.into_iter().map(route).collect() }
    }

    fn proxy(&self, stream: &Stream) -> Proxy {
        Proxy {
            cluster: self.cluster(&stream.cluster),
            shares: Vec::new(),
            idle_timeout: stream.idle_timeout,
            allowed_sources: None,
        }
    }

    fn cluster(&self, name: &str) -> model::Cluster {
        let protocol =
            self.clusters.iter().find(|it| it.name == name).map_or(UpstreamProtocol::Plain, |it| it.protocol);
        model::Cluster::new(name.into(), protocol)
    }
}
