//! Filter chains. Any edit to a chain drains its connections, so each holds only what seldom changes, and
//! refers to routes, endpoints and certificates by name.

use std::time::Duration;

use envoy_types::{
    pb::envoy::{
        config::{
            core::v3::{Http2ProtocolOptions, TransportSocket, transport_socket},
            listener::v3::{Filter, FilterChain, FilterChainMatch, Listener, filter},
        },
        extensions::{
            filters::{
                http::router::v3::Router,
                network::{
                    http_connection_manager::v3::{
                        HttpConnectionManager, HttpFilter, Rds,
                        http_connection_manager::{
                            ForwardClientCertDetails, RouteSpecifier, SetCurrentClientCertDetails,
                            StripPortMode, UpgradeConfig,
                        },
                        http_filter,
                    },
                    tcp_proxy::v3::{TcpProxy, tcp_proxy::ClusterSpecifier},
                },
            },
            transport_sockets::tls::v3::{
                CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
                common_tls_context::ValidationContextType,
            },
        },
    },
    util::pack_any,
};
use prost::{Message, Name};

use super::{Socket, wire};
use crate::{
    Stream, Termination,
    resource::{Encoded, Resource},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
const HEADERS_TIMEOUT: Duration = Duration::from_mins(1);
const MAX_STREAMS_PER_CONNECTION: u32 = 128;

/// The one chain of a plain HTTP port.
pub fn http(socket: Socket, strip_host_port: bool) -> Encoded {
    let manager = HttpConnectionManager {
        strip_port_mode: strip_host_port.then_some(StripPortMode::StripAnyHostPort(true)),
        ..connection_manager(socket, &socket.name())
    };
    encode(FilterChain { filters: vec![filter(manager)], ..Default::default() })
}

pub fn https(socket: Socket, table: &str, hostname: &str, tls: &Termination) -> Encoded {
    let mut manager = connection_manager(socket, table);
    if tls.client_cas.is_some() {
        manager.forward_client_cert_details = ForwardClientCertDetails::SanitizeSet.into();
        manager.set_current_client_cert_details = Some(SetCurrentClientCertDetails {
            subject: wire::TRUE,
            dns: true,
            uri: true,
            ..Default::default()
        });
    }
    by_server_name(hostname, Some(terminate(tls, &["h2", "http/1.1"])), filter(manager))
}

pub fn tls(hostname: &str, tls: Option<&Termination>, stream: &Stream) -> Encoded {
    by_server_name(hostname, tls.map(|tls| terminate(tls, &[])), tcp_proxy(stream))
}

pub fn tcp(stream: &Stream) -> Encoded {
    encode(FilterChain { filters: vec![tcp_proxy(stream)], ..Default::default() })
}

fn by_server_name(hostname: &str, transport_socket: Option<TransportSocket>, filter: Filter) -> Encoded {
    encode(FilterChain {
        filter_chain_match: Some(FilterChainMatch {
            server_names: vec![hostname.to_owned()],
            ..Default::default()
        }),
        filters: vec![filter],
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

fn connection_manager(socket: Socket, table: &str) -> HttpConnectionManager {
    let router = HttpFilter {
        name: Router::NAME.to_owned(),
        config_type: Some(http_filter::ConfigType::TypedConfig(pack_any(Router::default()))),
        ..Default::default()
    };
    HttpConnectionManager {
        // One set of statistics per port: a set per hostname would cost Envoy more than the chains do.
        stat_prefix: socket.name(),
        route_specifier: Some(RouteSpecifier::Rds(Rds {
            config_source: Some(wire::ads()),
            route_config_name: table.to_owned(),
        })),
        http_filters: vec![router],
        http2_protocol_options: Some(Http2ProtocolOptions {
            max_concurrent_streams: Some(wire::number(MAX_STREAMS_PER_CONNECTION)),
            ..Default::default()
        }),
        upgrade_configs: vec![UpgradeConfig { upgrade_type: "websocket".to_owned(), ..Default::default() }],
        request_headers_timeout: Some(wire::duration(HEADERS_TIMEOUT)),
        // Without it a client's own X-Forwarded-Proto is believed.
        use_remote_address: wire::TRUE,
        // Without it `/open/../private` would match the route for `/open`.
        normalize_path: wire::TRUE,
        strip_trailing_host_dot: true,
        ..Default::default()
    }
}

fn tcp_proxy(stream: &Stream) -> Filter {
    filter(TcpProxy {
        stat_prefix: stream.cluster.clone(),
        cluster_specifier: Some(ClusterSpecifier::Cluster(stream.cluster.clone())),
        idle_timeout: Some(wire::duration(stream.idle_timeout)),
        ..Default::default()
    })
}

fn terminate(tls: &Termination, alpn: &[&str]) -> TransportSocket {
    let sds = |secret: &Resource| SdsSecretConfig {
        name: secret.key.name.to_string(),
        sds_config: Some(wire::ads()),
    };
    let client_cas = tls.client_cas.as_ref();
    let context = DownstreamTlsContext {
        common_tls_context: Some(CommonTlsContext {
            tls_certificate_sds_secret_configs: vec![sds(&tls.certificate.0)],
            validation_context_type: client_cas
                .map(|cas| ValidationContextType::ValidationContextSdsSecretConfig(sds(&cas.0))),
            alpn_protocols: alpn.iter().map(|&protocol| protocol.to_owned()).collect(),
            ..Default::default()
        }),
        require_client_certificate: client_cas.and(wire::TRUE),
        ..Default::default()
    };
    TransportSocket {
        name: "tls".to_owned(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(pack_any(context))),
    }
}
