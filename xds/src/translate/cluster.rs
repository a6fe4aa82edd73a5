//! Clusters, and their endpoints as a resource apart, so that a pod's coming and going sends nothing else.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use envoy_types::{
    pb::{
        envoy::{
            config::{
                cluster::v3::{
                    self as pb, CircuitBreakers,
                    circuit_breakers::Thresholds,
                    cluster::{ClusterDiscoveryType, CommonLbConfig, DiscoveryType, EdsClusterConfig},
                },
                core::v3::{
                    self as core, Address, Http1ProtocolOptions, Http2ProtocolOptions, ProxyProtocolConfig,
                    TransportSocket, proxy_protocol_config::Version, socket_address::Protocol,
                },
                endpoint::v3::{
                    ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints,
                    lb_endpoint::HostIdentifier,
                },
            },
            extensions::{
                transport_sockets::{
                    proxy_protocol::v3::ProxyProtocolUpstreamTransport, raw_buffer::v3::RawBuffer,
                },
                upstreams::http::v3::{
                    HttpProtocolOptions,
                    http_protocol_options::{
                        ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig,
                    },
                },
            },
        },
        google::protobuf::Any,
    },
    util::pack_any,
};
use prost::Name as _;

use super::{retry, tls, tracing, wire};
use crate::{
    UpstreamProtocol,
    limits::{BUFFER_BYTES, MAX_HEADERS, MAX_OPEN, STREAM_WINDOW_BYTES, STREAMS_PER_CONNECTION},
    model::{Action, Cluster, Content, Endpoints, Filter, Fragment},
    resource::{Encoded, Form, Kind, Name, Resource},
};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Clients share a connection to a backend. Were its window smaller, a few that do not read would stall the rest.
const CONNECTION_WINDOW_BYTES: u32 = 2 * STREAMS_PER_CONNECTION * STREAM_WINDOW_BYTES;

/// The clusters that one update has encoded, so that each is encoded once however many fragments name it.
#[derive(Default)]
pub(crate) struct Clusters(HashMap<Name, Arc<Resource>>);

impl Clusters {
    /// Takes an equal resource in place of its own.
    pub fn swap(&mut self, resource: &Arc<Resource>) {
        if self.0.get(&resource.key.name) == Some(resource) {
            self.0.remove(&resource.key.name);
            self.0.insert(resource.key.name.clone(), resource.clone());
        }
    }

    pub(super) fn of(&mut self, fragment: &Fragment) -> Vec<Arc<Resource>> {
        let mut named = BTreeMap::new();
        for listener in &fragment.listeners {
            let (host, proxy) = match &listener.content {
                Content::RedirectPort => (None, None),
                Content::VirtualHost(host) | Content::SecureHost(_, host) => (Some(host), None),
                Content::UdpProxy(proxy) => (None, Some(proxy)),
                Content::FilterChain(chain) => match &chain.filter {
                    Filter::Http { virtual_host, .. } => (Some(virtual_host), None),
                    Filter::TcpProxy(proxy) => (None, Some(proxy)),
                    Filter::Close => (None, None),
                },
            };
            let shares = proxy.iter().flat_map(|it| &it.shares).filter_map(|(cluster, _)| cluster.as_ref());
            named.extend(shares.chain(proxy.map(|it| &it.cluster)).map(|cluster| (&cluster.name, cluster)));
            for branch in host.iter().flat_map(|host| &host.routes).flat_map(|route| &route.branches) {
                if let Action::Forward(forward) = &branch.action {
                    let all = forward.clusters.iter().chain(&forward.mirrors);
                    named.extend(all.map(|(cluster, _)| (&cluster.name, cluster)));
                }
            }
        }
        let secrets = named.values().filter_map(|it| it.tls.as_deref()).flat_map(|tls| {
            tls.authorities.iter().map(|it| &it.secret).chain(tls.certificate.iter().map(|it| &it.secret))
        });
        let secrets: Vec<_> = secrets.filter_map(|it| it.offered().cloned()).collect();
        let all = named
            .into_values()
            .flat_map(|cluster| [Some(cluster.clone()), websocket_twin(cluster)])
            .flatten();
        let all = all.map(|cluster| {
            let encode = || {
                let content = Encoded::new(&definition(&cluster)).packed(Form::Cluster);
                Resource::new(Kind::Cluster, cluster.name.clone(), content)
            };
            self.0.entry(cluster.name.clone()).or_insert_with(encode).clone()
        });
        all.chain(secrets).chain(fragment.traffic.tracing.iter().map(tracing::collector)).collect()
    }
}

/// The name of an HTTP/2 cluster's HTTP/1.1 twin. Few servers take a WebSocket over HTTP/2.
pub(crate) fn for_websockets(cluster: &str) -> Name {
    format!("{cluster}/websocket").into()
}

pub fn websocket_twin(cluster: &Cluster) -> Option<Cluster> {
    let twin = || Cluster {
        name: for_websockets(&cluster.name),
        protocol: UpstreamProtocol::Plain,
        ..cluster.clone()
    };
    (cluster.protocol == UpstreamProtocol::H2c).then(twin)
}

pub(crate) fn assignments(
    cluster: &Name,
    protocol: UpstreamProtocol,
    endpoints: &Endpoints,
) -> Vec<Arc<Resource>> {
    let twin = (protocol == UpstreamProtocol::H2c).then(|| for_websockets(cluster));
    let encode = |name: Name| {
        let all = endpoints.iter().map(|(&address, &weight)| (wire::address(address, Protocol::Tcp), weight));
        let content = Encoded::new(&assignment(&name, all));
        Resource::new(Kind::Endpoints, name, content)
    };
    [cluster.clone()].into_iter().chain(twin).map(encode).collect()
}

/// A cluster of marline's own, with one fixed address and no limit but the Envoy's.
pub fn at(name: &str, address: Address) -> pb::Cluster {
    let all = Some(wire::number(u32::MAX));
    let thresholds = Thresholds { max_connections: all, max_pending_requests: all, ..Default::default() };
    pb::Cluster {
        name: name.to_owned(),
        load_assignment: Some(assignment(name, [(address, 1)].into_iter())),
        per_connection_buffer_limit_bytes: Some(wire::number(BUFFER_BYTES)),
        circuit_breakers: Some(CircuitBreakers { thresholds: vec![thresholds], ..Default::default() }),
        ..Default::default()
    }
}

pub fn proxy_protocol() -> TransportSocket {
    let transport = ProxyProtocolUpstreamTransport {
        config: Some(ProxyProtocolConfig { version: Version::V2.into(), ..Default::default() }),
        transport_socket: Some(wire::transport("raw", RawBuffer::default())),
        ..Default::default()
    };
    wire::transport("proxy", transport)
}

pub fn options(protocol: UpstreamProtocol) -> HashMap<String, Any> {
    let protocol = match protocol {
        UpstreamProtocol::Udp { .. } => return HashMap::new(),
        UpstreamProtocol::Plain => ProtocolConfig::HttpProtocolOptions(Http1ProtocolOptions::default()),
        UpstreamProtocol::H2c => ProtocolConfig::Http2ProtocolOptions(Http2ProtocolOptions {
            max_concurrent_streams: Some(wire::number(STREAMS_PER_CONNECTION)),
            initial_stream_window_size: Some(wire::number(STREAM_WINDOW_BYTES)),
            initial_connection_window_size: Some(wire::number(CONNECTION_WINDOW_BYTES)),
            ..Default::default()
        }),
    };
    let explicit = ExplicitHttpConfig { protocol_config: Some(protocol) };
    let common = core::HttpProtocolOptions {
        max_headers_count: Some(wire::number(MAX_HEADERS)),
        ..Default::default()
    };
    let options = HttpProtocolOptions {
        common_http_protocol_options: Some(common),
        upstream_protocol_options: Some(UpstreamProtocolOptions::ExplicitHttpConfig(explicit)),
        ..Default::default()
    };
    [(HttpProtocolOptions::full_name(), pack_any(options))].into()
}

fn definition(cluster: &Cluster) -> pb::Cluster {
    let max_open =
        if let UpstreamProtocol::Udp { max_flows } = cluster.protocol { max_flows } else { MAX_OPEN };
    let limit = Some(wire::number(max_open));
    let thresholds = Thresholds {
        max_connections: limit,
        max_pending_requests: limit,
        max_requests: limit,
        retry_budget: Some(retry::budget()),
        ..Default::default()
    };
    let secured =
        cluster.tls.as_ref().map(|it| tls::originate(it, cluster.protocol == UpstreamProtocol::H2c));
    pb::Cluster {
        name: cluster.name.to_string(),
        cluster_discovery_type: Some(ClusterDiscoveryType::Type(DiscoveryType::Eds.into())),
        eds_cluster_config: Some(EdsClusterConfig { eds_config: Some(wire::ads()), ..Default::default() }),
        connect_timeout: Some(wire::duration(CONNECT_TIMEOUT)),
        per_connection_buffer_limit_bytes: Some(wire::number(BUFFER_BYTES)),
        circuit_breakers: Some(CircuitBreakers { thresholds: vec![thresholds], ..Default::default() }),
        // Envoy would otherwise hold a change of weights back for a second.
        common_lb_config: Some(CommonLbConfig {
            update_merge_window: Some(wire::duration(Duration::ZERO)),
            ..Default::default()
        }),
        typed_extension_protocol_options: options(cluster.protocol),
        transport_socket: secured.or_else(|| cluster.sends_proxy_protocol.then(proxy_protocol)),
        ..Default::default()
    }
}

fn assignment(cluster: &str, endpoints: impl Iterator<Item = (Address, u32)>) -> ClusterLoadAssignment {
    let endpoints = endpoints.map(|(address, weight)| LbEndpoint {
        host_identifier: Some(HostIdentifier::Endpoint(Endpoint {
            address: Some(address),
            ..Default::default()
        })),
        load_balancing_weight: Some(wire::number(weight)),
        ..Default::default()
    });
    ClusterLoadAssignment {
        cluster_name: cluster.to_owned(),
        endpoints: vec![LocalityLbEndpoints { lb_endpoints: endpoints.collect(), ..Default::default() }],
        ..Default::default()
    }
}
