//! From the model to Envoy's resources.

mod chain;
mod cluster;
mod forwarded;
mod http;
mod listener;
mod retry;
mod route;
mod tls;
mod traversal;
mod wire;

use std::{net::SocketAddr, sync::Arc};

pub(crate) use listener::assemble;

use self::route::Routes;
use crate::{
    Binding, Cluster, Handler, Site, SiteId, Termination,
    resource::{Encoded, Key, Kind, Name, Resource},
    secret::Sds,
};

/// One of Envoy's sockets. Its listener is named after it, so that no change of tenant replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Socket {
    Tcp(SocketAddr),
    Udp(SocketAddr),
}

impl Socket {
    pub fn name(self) -> String {
        let (transport, address) = match self {
            Self::Tcp(address) => ("tcp", address),
            Self::Udp(address) => ("udp", address),
        };
        format!("{transport}{}-{}", if address.is_ipv6() { "6" } else { "" }, address.port())
    }

    pub fn key(self, kind: Kind) -> Key {
        Key { kind, name: self.name().into() }
    }
}

/// What a [`Share`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing: it marks the port.
    RedirectPort,
    /// A virtual host of the port's route table.
    VirtualHost,
    /// A filter chain of the port's listener, chosen by server name.
    SniChain,
    /// The only filter of the port's listener.
    Sole,
}

/// A site's part of a socket.
pub(crate) struct Share {
    pub role: Role,
    pub content: Encoded,
    /// The secrets without which it must not be sent.
    pub secrets: Box<[Key]>,
    /// The port on which clients reach the socket.
    pub external_port: u16,
}

/// A translated site.
#[derive(Default)]
pub(crate) struct Parts {
    pub resources: Vec<Arc<Resource>>,
    pub shares: Vec<(Socket, Share)>,
    /// The secrets that only the Envoys may still have.
    pub retained: Vec<Key>,
}

pub(crate) fn site(id: &SiteId, site: &Site) -> Parts {
    let mut parts = Parts::default();
    parts.resources.extend(site.clusters.iter().flat_map(cluster::resources));
    for Binding { address, handler } in &site.bindings {
        parts.bind(id, &site.clusters, *address, address.port(), handler);
    }
    parts
}

impl Parts {
    fn bind(
        &mut self,
        id: &Name,
        clusters: &[Cluster],
        address: SocketAddr,
        external_port: u16,
        handler: &Handler,
    ) {
        let tcp = Socket::Tcp(address);
        let (socket, role, content, tls) = match handler {
            Handler::Behind { external_port, handler } => {
                return self.bind(id, clusters, address, *external_port, handler);
            }
            Handler::RedirectPort => (tcp, Role::RedirectPort, Encoded::new(&()), None),
            Handler::Http { hostname, routes } => {
                let routes = Routes { site: id, routes, clusters };
                (tcp, Role::VirtualHost, routes.plain_host(hostname.as_deref()), None)
            }
            Handler::Https { hostname, except, tls, routes } => {
                let table =
                    Routes { site: id, routes, clusters }.secure_table(hostname, except, external_port);
                self.resources.push(Resource::new(Kind::Routes, id.clone(), table));
                (tcp, Role::SniChain, chain::https(tcp, id, hostname, tls), Some(tls))
            }
            Handler::Tls { hostname, tls, stream } => {
                (tcp, Role::SniChain, chain::tls(hostname, tls.as_ref(), stream), tls.as_ref())
            }
            Handler::Tcp(stream) => (tcp, Role::Sole, chain::tcp(stream), None),
            Handler::Udp(stream) => (Socket::Udp(address), Role::Sole, listener::udp_proxy(stream), None),
        };
        let mut offered = Vec::new();
        for secret in tls.into_iter().flat_map(secrets) {
            match secret {
                Sds::Offered(resource) => {
                    offered.push(resource.key.clone());
                    self.resources.push(resource.clone());
                }
                Sds::Retained(key) => self.retained.push(key.clone()),
            }
        }
        self.shares.push((socket, Share { role, content, secrets: offered.into(), external_port }));
    }
}

fn secrets(tls: &Termination) -> impl Iterator<Item = &Sds> {
    std::iter::once(&tls.certificate.secret).chain(tls.client_cas.iter().map(|cas| &cas.secret))
}
