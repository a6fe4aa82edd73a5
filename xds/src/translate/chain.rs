//! Filter chains. Any edit to a chain drains its connections, so each holds only what seldom changes, and
//! refers to routes, endpoints and certificates by name.

use std::time::Duration;

use envoy_types::{
    pb::{
        envoy::{
            config::{
                core::v3::{RuntimeFeatureFlag, TransportSocket},
                listener::v3::{Filter, FilterChain, FilterChainMatch, Listener, filter},
            },
            extensions::filters::network::{
                connection_limit::v3::ConnectionLimit,
                http_connection_manager::v3::{
                    HttpConnectionManager,
                    http_connection_manager::{
                        ForwardClientCertDetails, SetCurrentClientCertDetails, StripPortMode,
                    },
                },
                tcp_proxy::v3::{TcpProxy, tcp_proxy::ClusterSpecifier},
            },
        },
        google::protobuf::{BoolValue, UInt64Value},
    },
    util::pack_any,
};
use prost::{Message, Name};

use super::{Socket, http::manager, retry::CONNECT_ATTEMPTS, tls::terminate, wire};
use crate::{
    Stream, Termination,
    limits::{STREAM_LIMITS, stream_limit_key},
    resource::Encoded,
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);

/// The one chain of a plain HTTP port.
pub fn http(socket: Socket, strip_host_port: bool) -> Encoded {
    let manager = HttpConnectionManager {
        strip_port_mode: strip_host_port.then_some(StripPortMode::StripAnyHostPort(true)),
        ..manager(socket, &socket.name(), None)
    };
    encode(FilterChain { filters: vec![filter(manager)], ..Default::default() })
}

pub fn https(socket: Socket, table: &str, hostname: &str, tls: &Termination) -> Encoded {
    let mut manager = manager(socket, table, Some(hostname).filter(|name| !name.starts_with('*')));
    if tls.client_cas.is_some() {
        manager.forward_client_cert_details = ForwardClientCertDetails::SanitizeSet.into();
        manager.set_current_client_cert_details = Some(SetCurrentClientCertDetails {
            subject: wire::TRUE,
            dns: true,
            uri: true,
            ..Default::default()
        });
    }
    by_server_name(hostname, Some(terminate(tls, &["h2", "http/1.1"])), vec![filter(manager)])
}

pub fn tls(hostname: &str, tls: Option<&Termination>, stream: &Stream) -> Encoded {
    by_server_name(hostname, tls.map(|tls| terminate(tls, &[])), tcp_proxy(stream))
}

pub fn tcp(stream: &Stream) -> Encoded {
    encode(FilterChain { filters: tcp_proxy(stream), ..Default::default() })
}

fn by_server_name(
    hostname: &str,
    transport_socket: Option<TransportSocket>,
    filters: Vec<Filter>,
) -> Encoded {
    encode(FilterChain {
        filter_chain_match: Some(FilterChainMatch {
            server_names: vec![hostname.to_owned()],
            ..Default::default()
        }),
        filters,
        transport_socket_connect_timeout: transport_socket
            .as_ref()
            .map(|_| wire::duration(HANDSHAKE_TIMEOUT)),
        transport_socket,
        ..Default::default()
    })
}

fn encode(chain: FilterChain) -> Encoded {
    Encoded::new(&Listener { filter_chains: vec![chain], ..Default::default() })
}

fn filter<M: Message + Name>(config: M) -> Filter {
    Filter { name: M::NAME.to_owned(), config_type: Some(filter::ConfigType::TypedConfig(pack_any(config))) }
}

fn tcp_proxy(stream: &Stream) -> Vec<Filter> {
    let limits = STREAM_LIMITS.map(|limit| {
        filter(ConnectionLimit {
            stat_prefix: "streams".to_owned(),
            max_connections: Some(UInt64Value { value: limit }),
            runtime_enabled: Some(RuntimeFeatureFlag {
                default_value: Some(BoolValue { value: false }),
                runtime_key: stream_limit_key(limit),
            }),
            ..Default::default()
        })
    });
    let proxy = filter(TcpProxy {
        stat_prefix: stream.cluster.clone(),
        cluster_specifier: Some(ClusterSpecifier::Cluster(stream.cluster.clone())),
        idle_timeout: Some(wire::duration(stream.idle_timeout)),
        max_connect_attempts: Some(wire::number(CONNECT_ATTEMPTS)),
        ..Default::default()
    });
    limits.into_iter().chain([proxy]).collect()
}
