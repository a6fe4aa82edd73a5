//! Listeners, put together from the shares of the sites on a socket.

use std::{sync::Arc, time::Duration};

use envoy_types::{
    pb::{
        envoy::{
            config::{
                core::v3::{UdpSocketConfig, socket_address::Protocol},
                listener::v3::{Listener, ListenerFilter, UdpListenerConfig, listener_filter::ConfigType},
            },
            extensions::filters::{
                listener::tls_inspector::v3::TlsInspector,
                udp::udp_proxy::v3::{Route, UdpProxyConfig, udp_proxy_config::RouteSpecifier},
            },
        },
        google::protobuf::UInt64Value,
        xds::r#type::matcher::v3::Matcher,
    },
    util::pack_any,
};
use prost::{Message, Name};

use super::{Role, Share, Socket, chain, route, wire};
use crate::{
    Stream,
    limits::BUFFER_BYTES,
    resource::{Encoded, Kind, Resource},
};

/// Envoy's own limit is 1,500 bytes, and it drops larger datagrams without a word. This fits a jumbo frame.
const MAX_DATAGRAM: u64 = 9000;
/// To the UDP proxy alone, a timeout of zero means at once.
const FOR_EVER: Duration = Duration::from_hours(24 * 365);

/// The listener of a socket and, for plain HTTP, its route table. Nothing when no site is on it.
pub(crate) fn assemble(socket: Socket, shares: &[&Share]) -> Vec<Arc<Resource>> {
    let Some(first) = shares.first() else { return Vec::new() };
    let has = |role| shares.iter().any(|share| share.role == role);
    let joined = |kind, head: Encoded, role| {
        let parts = shares.iter().filter(|share| share.role == role).map(|share| &share.content);
        let parts: Vec<_> = [&head].into_iter().chain(parts).collect();
        Resource::new(kind, socket.name(), Encoded::join(&parts))
    };
    match first.role {
        Role::RedirectPort | Role::VirtualHost => {
            let chain = chain::http(socket, has(Role::RedirectPort));
            let listener = Encoded::join(&[&Encoded::new(&bound(socket)), &chain]);
            vec![
                Resource::new(Kind::Listener, socket.name(), listener),
                joined(Kind::Routes, route::table(&socket.name(), first.external_port), Role::VirtualHost),
            ]
        }
        Role::SniChain => {
            let head = Listener { listener_filters: vec![filter(TlsInspector::default())], ..bound(socket) };
            vec![joined(Kind::Listener, Encoded::new(&head), Role::SniChain)]
        }
        Role::Sole => vec![joined(Kind::Listener, Encoded::new(&bound(socket)), Role::Sole)],
    }
}

/// The share of a UDP site.
pub fn udp_proxy(stream: &Stream) -> Encoded {
    let sizes = UdpSocketConfig {
        max_rx_datagram_size: Some(UInt64Value { value: MAX_DATAGRAM }),
        ..Default::default()
    };
    let proxy = UdpProxyConfig {
        stat_prefix: stream.cluster.clone(),
        route_specifier: Some(RouteSpecifier::Matcher(Matcher {
            on_no_match: Some(Box::new(wire::action(Route { cluster: stream.cluster.clone() }))),
            ..Default::default()
        })),
        idle_timeout: Some(wire::duration(if stream.idle_timeout.is_zero() {
            FOR_EVER
        } else {
            stream.idle_timeout
        })),
        upstream_socket_config: Some(sizes),
        ..Default::default()
    };
    Encoded::new(&Listener {
        udp_listener_config: Some(UdpListenerConfig {
            downstream_socket_config: Some(sizes),
            ..Default::default()
        }),
        listener_filters: vec![filter(proxy)],
        ..Default::default()
    })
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

fn filter<M: Message + Name>(config: M) -> ListenerFilter {
    ListenerFilter {
        name: M::NAME.to_owned(),
        config_type: Some(ConfigType::TypedConfig(pack_any(config))),
        ..Default::default()
    }
}
