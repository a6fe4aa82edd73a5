//! From the model to Envoy's resources.

mod access_log;
mod chain;
mod cluster;
mod forwarded;
mod guard;
mod http;
mod internal;
mod listener;
mod retry;
mod route;
mod shards;
mod tls;
mod tracing;
mod udp;
mod wire;

use std::{net::SocketAddr, sync::Arc};

pub(crate) use self::{
    cluster::{Clusters, assignments, for_websockets},
    internal::is_internal,
    listener::{assemble, listeners_of},
};
use crate::{
    Termination,
    model::{
        Action, Content, Filter, FilterChain, Fragment, FragmentId, Listener, Owner, Traffic, VirtualHost,
    },
    resource::{Encoded, Key, Kind, Resource},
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing: it marks the port.
    RedirectPort,
    /// A virtual host of the port's route table.
    VirtualHost,
    /// The same, for a name that is only redirected to this port. A sharded fleet makes one host of all such.
    Redirect(Box<str>, u16),
    /// The filter chains of this server name.
    SniChain(Box<str>),
    /// The only filter of the port's listener.
    Sole,
}

/// A fragment's part of a socket.
#[derive(PartialEq)]
pub(crate) struct Share {
    pub role: Role,
    pub content: Encoded,
    /// The secrets without which it must not be sent.
    pub secrets: Box<[Key]>,
    pub external_port: u16,
    /// Whether it judges clients by their address.
    pub is_restricted: bool,
    pub traffic: Arc<Traffic>,
}

/// A translated fragment.
#[derive(Default)]
pub(crate) struct Parts {
    pub resources: Vec<Arc<Resource>>,
    pub shares: Vec<(Socket, Share)>,
    /// The secrets that only the Envoys may still have.
    pub retained: Vec<Key>,
}

/// What every part of a fragment is translated with.
#[derive(Clone, Copy)]
struct Context<'a> {
    id: &'a FragmentId,
    owner: Option<&'a Owner>,
    traffic: &'a Arc<Traffic>,
}

pub(crate) fn fragment(id: &FragmentId, fragment: &Fragment, clusters: &mut Clusters) -> Parts {
    let context = Context { id, owner: fragment.owner.as_ref(), traffic: &fragment.traffic };
    let mut parts = Parts { resources: clusters.of(fragment), ..Parts::default() };
    for listener in &fragment.listeners {
        parts.add(context, listener);
    }
    parts
}

impl Parts {
    fn add(&mut self, context: Context<'_>, listener: &Listener) {
        let Listener { address, external_port, .. } = *listener;
        let (tcp, mut secrets) = (Socket::Tcp(address), Vec::new());
        let restricts = |host: &VirtualHost| host.allowed_sources.is_some();
        let (socket, role, encoded, is_restricted) = match &listener.content {
            Content::RedirectPort => (tcp, Role::RedirectPort, Encoded::new(&()), false),
            Content::VirtualHost(host) => {
                (tcp, role_of(host), route::plain_host(context, host), restricts(host))
            }
            Content::UdpProxy(proxy) => (Socket::Udp(address), Role::Sole, udp::proxy(context, proxy), false),
            Content::FilterChain(whole @ FilterChain { server_name, tls, filter }) => {
                secrets = tls.iter().flat_map(|tls| self.add_secrets(tls)).collect();
                let is_restricted = match filter {
                    Filter::Http { virtual_hosts, misdirected } => {
                        let table = route::secure_table(context, virtual_hosts, misdirected, external_port);
                        self.resources.push(Resource::new(Kind::Routes, context.id.clone(), table));
                        virtual_hosts.iter().any(restricts)
                    }
                    Filter::TcpProxy(proxy) => proxy.allowed_sources.is_some(),
                };
                let role = server_name.as_deref().map_or(Role::Sole, |name| Role::SniChain(name.into()));
                (tcp, role, chain::own(context, tcp, whole), is_restricted)
            }
        };
        let (secrets, traffic) = (secrets.into(), context.traffic.clone());
        self.shares
            .push((socket, Share { role, content: encoded, secrets, external_port, is_restricted, traffic }));
    }

    /// Returns those that are on offer.
    fn add_secrets(&mut self, tls: &Termination) -> Vec<Key> {
        let mut offered = Vec::new();
        for secret in
            std::iter::once(&tls.certificate.secret).chain(tls.client_cas.iter().map(|cas| &cas.secret))
        {
            match secret {
                Sds::Offered(resource) => {
                    offered.push(resource.key.clone());
                    self.resources.push(resource.clone());
                }
                Sds::Retained(key) => self.retained.push(key.clone()),
            }
        }
        offered
    }
}

fn role_of(host: &VirtualHost) -> Role {
    match (&host.domain, &host.allowed_sources, &host.routes[..]) {
        (Some(domain), None, [only]) if only.prefix == "/" => match only.action {
            Action::RedirectToHttps { port } => Role::Redirect(domain.as_str().into(), port),
            Action::Forward { .. } => Role::VirtualHost,
        },
        _ => Role::VirtualHost,
    }
}
