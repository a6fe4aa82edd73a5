//! Listeners, put together from the shares of the fragments on a socket.

use std::{collections::BTreeMap, sync::Arc};

use envoy_types::pb::envoy::{
    config::{core::v3::socket_address::Protocol, listener::v3::Listener},
    extensions::filters::listener::tls_inspector::v3::TlsInspector,
};

use super::{Place, Role, Share, Socket, chain, internal, route, scopes, shards, wire};
use crate::{
    bootstrap::Revision,
    limits::BUFFER_BYTES,
    resource::{Encoded, Key, Kind, Resource},
};

/// The resources of a place, for Envoys of this revision. Nothing when no share is on it.
pub(crate) fn assemble(place: &Place, shares: &[&Share], revision: Revision) -> Vec<Arc<Resource>> {
    match place {
        Place::Socket(socket) => listeners(*socket, shares, revision),
        Place::Table(name) if shares.iter().any(|it| it.role == Role::Table) => {
            tables(name, shares, |shares| Encoded::join(shares.iter().map(|it| &it.content)))
        }
        Place::Table(_) => Vec::new(),
    }
}

fn listeners(socket: Socket, shares: &[&Share], revision: Revision) -> Vec<Arc<Resource>> {
    let Some(&Share { ref role, ref traffic, external_port, .. }) = shares.first().copied() else {
        return Vec::new();
    };
    let (is_current, is_proxied) = (revision == Revision::Current, is_proxied(socket, shares[0]));
    // An Envoy that cannot learn the client's address must not judge the load balancer's.
    let shares: Vec<_> =
        shares.iter().copied().filter(|it| is_current || !(is_proxied && it.is_restricted)).collect();
    let shard_count = traffic.tls_shards.filter(|_| is_current);

    let mut resources = Vec::new();
    let mut head = bound(socket);
    if is_proxied && is_current {
        head = internal::behind_proxies(head, &traffic.proxy_protocol_from, &mut resources);
    }
    let body = match (role, shard_count) {
        (Role::SniChain(_) | Role::DefaultChain, Some(count)) => {
            shards::spread(socket, count, &shares, &mut resources)
        }
        (Role::SniChain(_) | Role::DefaultChain | Role::Table | Role::Sole, _) => chains(&shares),
        (Role::RedirectPort | Role::VirtualHost | Role::Redirect(..), _) => {
            let table = route::table(&socket.name(), external_port, traffic, traffic.shards_routes);
            resources.extend(tables(&socket.name(), &shares, |shares| {
                hosts(&table, shares, shard_count.is_some())
            }));
            chain::plain(socket, traffic, shares.iter().any(|share| share.role == Role::RedirectPort))
        }
    };
    if matches!(role, Role::SniChain(_) | Role::DefaultChain) {
        head.listener_filters.push(wire::listener_filter(TlsInspector::default()));
    }
    resources.push(Resource::new(Kind::Listener, &*head.name, Encoded::join([&Encoded::new(&head), &body])));
    resources
}

/// One table, or the scopes and tables that stand for it.
fn tables(name: &str, shares: &[&Share], join: impl Fn(&[&Share]) -> Encoded) -> Vec<Arc<Resource>> {
    if shares.first().is_some_and(|it| it.traffic.shards_routes) {
        scopes::spread(name, shares, join)
    } else {
        vec![Resource::new(Kind::Routes, name, join(shares))]
    }
}

fn tables_of(name: &str, share: &Share) -> Vec<Key> {
    if share.traffic.shards_routes {
        scopes::keys(name, share).collect()
    } else {
        vec![Key { kind: Kind::Routes, name: name.into() }]
    }
}

/// The listeners that a share's connections pass through, and the table that it is part of.
pub(crate) fn needs_of(place: &Place, share: &Share) -> Vec<Key> {
    let socket = match place {
        Place::Socket(socket) => *socket,
        Place::Table(name) => return tables_of(name, share),
    };
    let is_host = matches!(share.role, Role::VirtualHost | Role::Redirect(..) | Role::RedirectPort);
    let last = match (&share.role, share.traffic.tls_shards) {
        (Role::SniChain(name), Some(count)) => Some(shards::listener_of(socket, count, name)),
        _ => None,
    };
    let inner = is_proxied(socket, share).then(|| internal::name(&socket.name()));
    [Some(socket.name()), inner, last]
        .into_iter()
        .flatten()
        .map(|name| Key { kind: Kind::Listener, name: name.into() })
        .chain(is_host.then(|| tables_of(&socket.name(), share)).into_iter().flatten())
        .collect()
}

fn is_proxied(socket: Socket, share: &Share) -> bool {
    matches!(socket, Socket::Tcp(_)) && !share.traffic.proxy_protocol_from.is_empty()
}

pub(super) fn chains(shares: &[&Share]) -> Encoded {
    if shares.is_empty() { chain::none() } else { Encoded::join(shares.iter().map(|share| &share.content)) }
}

/// Envoy rebuilds every host of a table at each change, and thousands of names in one host cost it little.
fn hosts(table: &Encoded, shares: &[&Share], merges_redirects: bool) -> Encoded {
    let (mut own, mut redirected) = (vec![table], BTreeMap::<_, Vec<_>>::new());
    for share in shares {
        match &share.role {
            Role::Redirect(domain, port) if merges_redirects => {
                redirected.entry(*port).or_default().push(&**domain);
            }
            Role::RedirectPort => {}
            _ => own.push(&share.content),
        }
    }
    let merged: Vec<_> = redirected.iter().map(|(&port, domains)| route::redirects(domains, port)).collect();
    Encoded::join(own.into_iter().chain(&merged))
}

fn bound(socket: Socket) -> Listener {
    let (address, per_connection_buffer_limit_bytes) = match socket {
        Socket::Tcp(address) => (wire::address(address, Protocol::Tcp), Some(wire::number(BUFFER_BYTES))),
        Socket::Udp(address) => (wire::address(address, Protocol::Udp), None),
    };
    Listener {
        name: socket.name(),
        address: Some(address),
        per_connection_buffer_limit_bytes,
        ..Default::default()
    }
}
