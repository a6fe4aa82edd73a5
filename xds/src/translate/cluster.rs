//! Clusters, and their endpoints as a resource apart, so that a pod's coming and going sends nothing else.

use std::{sync::Arc, time::Duration};

use envoy_types::{
    pb::envoy::{
        config::{
            cluster::v3::{
                self as pb, CircuitBreakers,
                circuit_breakers::Thresholds,
                cluster::{ClusterDiscoveryType, CommonLbConfig, DiscoveryType, EdsClusterConfig},
            },
            core::v3::{self as core, Http1ProtocolOptions, Http2ProtocolOptions, socket_address::Protocol},
            endpoint::v3::{
                ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints, lb_endpoint::HostIdentifier,
            },
        },
        extensions::upstreams::http::v3::{
            HttpProtocolOptions,
            http_protocol_options::{
                ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig,
            },
        },
    },
    util::pack_any,
};
use prost::Name as _;

use super::{retry, wire};
use crate::{
    Cluster, UpstreamProtocol,
    limits::{BUFFER_BYTES, MAX_HEADERS, MAX_OPEN, STREAM_WINDOW_BYTES, STREAMS_PER_CONNECTION},
    resource::{Encoded, Kind, Name, Resource},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Clients share a connection to a backend. Were its window smaller, a few that do not read would stall the rest.
const CONNECTION_WINDOW_BYTES: u32 = 2 * STREAMS_PER_CONNECTION * STREAM_WINDOW_BYTES;

pub fn resources(cluster: &Cluster) -> Vec<Arc<Resource>> {
    let name = Name::from(cluster.name.as_str());
    let mut all = vec![
        Resource::new(Kind::Cluster, name.clone(), Encoded::new(&definition(cluster))),
        Resource::new(Kind::Endpoints, name, Encoded::new(&assignment(cluster))),
    ];
    if cluster.protocol == UpstreamProtocol::H2c {
        let name = for_websockets(&cluster.name);
        all.extend(resources(&Cluster { name, protocol: UpstreamProtocol::Plain, ..cluster.clone() }));
    }
    all
}

/// The name of an HTTP/2 cluster's HTTP/1.1 twin. Few servers take a WebSocket over HTTP/2.
pub fn for_websockets(cluster: &str) -> String {
    format!("{cluster}/websocket")
}

fn definition(cluster: &Cluster) -> pb::Cluster {
    let (max_open, protocol) = match cluster.protocol {
        UpstreamProtocol::Udp { max_flows } => (max_flows, None),
        UpstreamProtocol::Plain => {
            (MAX_OPEN, Some(ProtocolConfig::HttpProtocolOptions(Http1ProtocolOptions::default())))
        }
        UpstreamProtocol::H2c => {
            let http2 = Http2ProtocolOptions {
                max_concurrent_streams: Some(wire::number(STREAMS_PER_CONNECTION)),
                initial_stream_window_size: Some(wire::number(STREAM_WINDOW_BYTES)),
                initial_connection_window_size: Some(wire::number(CONNECTION_WINDOW_BYTES)),
                ..Default::default()
            };
            (MAX_OPEN, Some(ProtocolConfig::Http2ProtocolOptions(http2)))
        }
    };
    let limit = Some(wire::number(max_open));
    let thresholds = Thresholds {
        max_connections: limit,
        max_pending_requests: limit,
        max_requests: limit,
        retry_budget: Some(retry::budget()),
        ..Default::default()
    };
    let options = protocol.map(|protocol| {
        let explicit = ExplicitHttpConfig { protocol_config: Some(protocol) };
        let options = HttpProtocolOptions {
            common_http_protocol_options: Some(core::HttpProtocolOptions {
                max_headers_count: Some(wire::number(MAX_HEADERS)),
                ..Default::default()
            }),
            upstream_protocol_options: Some(UpstreamProtocolOptions::ExplicitHttpConfig(explicit)),
            ..Default::default()
        };
        (HttpProtocolOptions::full_name(), pack_any(options))
    });
    pb::Cluster {
        name: cluster.name.clone(),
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
        typed_extension_protocol_options: options.into_iter().collect(),
        ..Default::default()
    }
}

fn assignment(cluster: &Cluster) -> ClusterLoadAssignment {
    let endpoints = cluster.endpoints.iter().map(|(&address, &weight)| LbEndpoint {
        host_identifier: Some(HostIdentifier::Endpoint(Endpoint {
            address: Some(wire::address(address, Protocol::Tcp)),
            ..Default::default()
        })),
        load_balancing_weight: Some(wire::number(weight)),
        ..Default::default()
    });
    ClusterLoadAssignment {
        cluster_name: cluster.name.clone(),
        endpoints: vec![LocalityLbEndpoints { lb_endpoints: endpoints.collect(), ..Default::default() }],
        ..Default::default()
    }
}
