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
            core::v3::{Http2ProtocolOptions, socket_address::Protocol},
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

use super::wire;
use crate::{
    Cluster, UpstreamProtocol,
    resource::{Encoded, Kind, Name, Resource},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Connections, requests or UDP flows that one Envoy has open to one cluster. Envoy's own 1,024 is soon met.
const MAX_OPEN: u32 = 16_384;

pub fn resources(cluster: &Cluster) -> [Arc<Resource>; 2] {
    let name = Name::from(cluster.name.as_str());
    [
        Resource::new(Kind::Cluster, name.clone(), Encoded::new(&definition(cluster))),
        Resource::new(Kind::Endpoints, name, Encoded::new(&assignment(cluster))),
    ]
}

fn definition(cluster: &Cluster) -> pb::Cluster {
    let limit = Some(wire::number(MAX_OPEN));
    let thresholds = Thresholds {
        max_connections: limit,
        max_pending_requests: limit,
        max_requests: limit,
        ..Default::default()
    };
    let options = (cluster.protocol == UpstreamProtocol::H2c).then(|| {
        let http2 = ProtocolConfig::Http2ProtocolOptions(Http2ProtocolOptions::default());
        let explicit = ExplicitHttpConfig { protocol_config: Some(http2) };
        let options = HttpProtocolOptions {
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
