//! Spans for HTTP requests, over OTLP.

use std::sync::Arc;

use envoy_types::{
    pb::envoy::{
        config::{
            cluster::v3::{
                Cluster,
                cluster::{ClusterDiscoveryType, DiscoveryType, DnsLookupFamily},
            },
            core::v3::{
                Address, GrpcService, SocketAddress, address,
                grpc_service::{EnvoyGrpc, TargetSpecifier},
                socket_address::PortSpecifier,
            },
            trace::v3::{
                OpenTelemetryConfig,
                tracing::{Http, http::ConfigType},
            },
        },
        extensions::filters::network::http_connection_manager::v3::http_connection_manager as manager,
        r#type::{
            tracing::v3::{CustomTag, custom_tag},
            v3::Percent,
        },
    },
    pb::google::protobuf::BoolValue,
    util::pack_any,
};

use super::{access_log, cluster, wire};
use crate::{
    UpstreamProtocol,
    model::Tracing,
    resource::{Encoded, Kind, Resource},
};

const COLLECTOR: &str = "_collector";

pub fn settings(tracing: &Tracing) -> manager::Tracing {
    let collector = EnvoyGrpc {
        cluster_name: COLLECTOR.to_owned(),
        authority: tracing.endpoint.to_string(),
        ..Default::default()
    };
    let config = OpenTelemetryConfig {
        grpc_service: Some(GrpcService {
            target_specifier: Some(TargetSpecifier::EnvoyGrpc(collector)),
            ..Default::default()
        }),
        service_name: tracing.service.clone(),
        ..Default::default()
    };
    let tag = |(tag, format): (&str, &str)| CustomTag {
        tag: tag.to_owned(),
        r#type: Some(custom_tag::Type::Value(format.to_owned())),
    };
    manager::Tracing {
        random_sampling: Some(Percent { value: tracing.sample_percent }),
        // Otherwise any client could force a trace with a header.
        client_sampling: Some(Percent { value: 0.0 }),
        custom_tags: [("marline.namespace", access_log::NAMESPACE), ("marline.name", access_log::OBJECT)]
            .map(tag)
            .into(),
        provider: Some(Http {
            name: "otlp".to_owned(),
            config_type: Some(ConfigType::TypedConfig(pack_any(config))),
        }),
        ..Default::default()
    }
}

pub fn collector(Tracing { endpoint, .. }: &Tracing) -> Arc<Resource> {
    let socket = SocketAddress {
        address: endpoint.host.clone(),
        port_specifier: Some(PortSpecifier::PortValue(endpoint.port.into())),
        ..Default::default()
    };
    let discovery = if endpoint.is_ip() { DiscoveryType::Static } else { DiscoveryType::StrictDns };
    #[allow(deprecated, reason = "the typed form needs a newer Envoy, and says the same")]
    let cluster = Cluster {
        cluster_discovery_type: Some(ClusterDiscoveryType::Type(discovery.into())),
        dns_lookup_family: DnsLookupFamily::V4Preferred.into(),
        // A name that does not resolve must not hold up the tenants' clusters.
        wait_for_warm_on_init: Some(BoolValue { value: false }),
        typed_extension_protocol_options: cluster::options(UpstreamProtocol::H2c),
        connect_timeout: Some(wire::duration(cluster::CONNECT_TIMEOUT)),
        ..cluster::at(COLLECTOR, Address { address: Some(address::Address::SocketAddress(socket)) })
    };
    Resource::new(Kind::Cluster, COLLECTOR, Encoded::new(&cluster))
}
