//! From the model to Envoy's resources.

mod access_log;
mod action;
mod chain;
mod cluster;
mod edits;
mod forwarded;
mod guard;
mod host_port;
mod http;
mod internal;
mod listener;
mod matcher;
mod retry;
mod route;
mod scopes;
mod shards;
mod tls;
mod tracing;
mod udp;
mod wire;

use std::{net::SocketAddr, sync::Arc};

pub(crate) use self::{
    cluster::{Clusters, assignments, for_websockets},
    internal::is_internal,
    listener::{assemble, needs_of},
};
use crate::{
    model::{
        Action, Content, DownstreamTls, Filter, FilterChain, Fragment, FragmentId, Listener, Owner,
        ServerName, Traffic, VirtualHost,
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
}

/// What is put together from the shares of several fragments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Socket(Socket),
    /// The route table of this fragment's chain.
    Table(FragmentId),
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
    /// Those of every other name.
    DefaultChain,
    /// All of a chain's table but for the other fragments' hosts.
    Table,
    /// The only filter of the port's listener.
    Sole,
}

/// A fragment's part of a [`Place`].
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
    /// The one part of a sharded table that it belongs in. `None` is all of them.
    pub shard: Option<u8>,
}

/// A translated fragment.
pub(crate) struct Parts {
    pub resources: Vec<Arc<Resource>>,
    pub shares: Vec<(Place, Box<Share>)>,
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
    let shares = Vec::with_capacity(fragment.listeners.len());
    let mut parts = Parts { resources: clusters.of(fragment), shares, retained: Vec::new() };
    for listener in &fragment.listeners {
        parts.add(context, listener);
    }
    parts
}

impl Parts {
    fn add(&mut self, context: Context<'_>, listener: &Listener) {
        let Listener { address, external_port, .. } = *listener;
        let share = |role, content, is_restricted| Share {
            role,
            content,
            secrets: Box::default(),
            external_port,
            is_restricted,
            traffic: context.traffic.clone(),
            shard: match &listener.content {
                Content::VirtualHost(host) | Content::SecureHost(_, host) => {
                    scopes::shard_of(host.domain.as_deref())
                }
                _ => None,
            },
        };
        let tcp = Place::Socket(Socket::Tcp(address));
        let (place, share) = match &listener.content {
            Content::RedirectPort => (tcp, share(Role::RedirectPort, Encoded::new(&()), false)),
            Content::VirtualHost(host) => {
                (tcp, share(role_of(host), route::host(context, host), host.allowed_sources.is_some()))
            }
            Content::SecureHost(chain, host) => {
                (Place::Table(chain.clone()), share(Role::VirtualHost, route::host(context, host), false))
            }
            Content::UdpProxy(proxy) => {
                (Place::Socket(Socket::Udp(address)), share(Role::Sole, udp::proxy(context, proxy), false))
            }
            Content::FilterChain(whole @ FilterChain { server_name, tls, filter }) => {
                let is_restricted = match filter {
                    Filter::Http { virtual_host, misdirected } => {
                        let is_sharded = scopes::apply_to(server_name.exact(), context.traffic);
                        let table = route::secure_table(
                            context,
                            virtual_host,
                            misdirected,
                            external_port,
                            is_sharded,
                        );
                        if server_name.exact().is_some() {
                            self.resources.push(Resource::new(Kind::Routes, context.id.clone(), table));
                        } else {
                            self.shares.push((
                                Place::Table(context.id.clone()),
                                share(Role::Table, table, false).into(),
                            ));
                        }
                        virtual_host.allowed_sources.is_some()
                    }
                    Filter::TcpProxy(proxy) => proxy.allowed_sources.is_some(),
                    Filter::Close => false,
                };
                let role = match server_name {
                    ServerName::Is(name) => Role::SniChain(name.as_str().into()),
                    ServerName::Other => Role::DefaultChain,
                    ServerName::Unread => Role::Sole,
                };
                let secrets = tls.iter().flat_map(|tls| self.add_secrets(tls)).collect();
                (
                    tcp,
                    Share {
                        secrets,
                        ..share(role, chain::own(context, Socket::Tcp(address), whole), is_restricted)
                    },
                )
            }
        };
        self.shares.push((place, share.into()));
    }

    /// Returns those that are on offer.
    fn add_secrets(&mut self, tls: &DownstreamTls) -> Vec<Key> {
        let mut offered = Vec::new();
        for secret in
            tls.certificates.iter().map(|it| &it.secret).chain(tls.client_cas.iter().map(|it| &it.secret))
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
        (Some(domain), None, [only]) => match only.for_all() {
            Some(&Action::RedirectToHttps { port }) => Role::Redirect(domain.as_str().into(), port),
            _ => Role::VirtualHost,
        },
        _ => Role::VirtualHost,
    }
}
