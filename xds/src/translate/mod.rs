//! From the model to Envoy's resources.

mod chain;
mod cluster;
mod listener;
mod route;
mod wire;

use std::{net::SocketAddr, sync::Arc};

pub(crate) use listener::assemble;

use crate::{
    Binding, Handler, Site, SiteId, Termination,
    resource::{Encoded, Key, Kind, Name, Resource},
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
}

/// A translated site.
#[derive(Default)]
pub(crate) struct Parts {
    pub resources: Vec<Arc<Resource>>,
    pub shares: Vec<(Socket, Share)>,
}

pub(crate) fn site(id: &SiteId, site: &Site) -> Parts {
    let mut parts = Parts::default();
    parts.resources.extend(site.clusters.iter().flat_map(cluster::resources));
    for binding in &site.bindings {
        parts.bind(id, binding);
    }
    parts
}

impl Parts {
    fn bind(&mut self, id: &Name, Binding { address, handler }: &Binding) {
        let tcp = Socket::Tcp(*address);
        let (socket, role, content, tls) = match handler {
            Handler::RedirectPort => (tcp, Role::RedirectPort, Encoded::new(&()), None),
            Handler::Http { hostname, routes } => {
                (tcp, Role::VirtualHost, route::plain_host(id, hostname.as_deref(), routes), None)
            }
            Handler::Https { hostname, except, tls, routes } => {
                let table = route::secure_table(id, hostname, except, routes);
                self.resources.push(Resource::new(Kind::Routes, id.clone(), table));
                (tcp, Role::SniChain, chain::https(tcp, id, hostname, tls), Some(tls))
            }
            Handler::Tls { hostname, tls, stream } => {
                (tcp, Role::SniChain, chain::tls(hostname, tls.as_ref(), stream), tls.as_ref())
            }
            Handler::Tcp(stream) => (tcp, Role::Sole, chain::tcp(stream), None),
            Handler::Udp(stream) => (Socket::Udp(*address), Role::Sole, listener::udp_proxy(stream), None),
        };
        let secrets = || tls.into_iter().flat_map(secrets);
        self.resources.extend(secrets().cloned());
        let secrets = secrets().map(|secret| secret.key.clone()).collect();
        self.shares.push((socket, Share { role, content, secrets }));
    }
}

fn secrets(tls: &Termination) -> impl Iterator<Item = &Arc<Resource>> {
    std::iter::once(&tls.certificate.0).chain(tls.client_cas.iter().map(|cas| &cas.0))
}
