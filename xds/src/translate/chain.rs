//! Filter chains. Any edit to a chain drains its connections, so each holds only what seldom changes, and
//! refers to routes, endpoints and certificates by name.

use std::time::Duration;

use envoy_types::pb::{
    envoy::{
        config::{
            core::v3::RuntimeFeatureFlag,
            listener::v3::{self as pb, FilterChainMatch, Listener},
        },
        extensions::filters::network::{
            connection_limit::v3::ConnectionLimit,
            http_connection_manager::v3::{
                HttpConnectionManager,
                http_connection_manager::{
                    ForwardClientCertDetails, RouteSpecifier, SetCurrentClientCertDetails,
                },
            },
            tcp_proxy::v3::{
                TcpProxy,
                tcp_proxy::{ClusterSpecifier, WeightedCluster, weighted_cluster::ClusterWeight},
            },
        },
    },
    google::protobuf::{BoolValue, UInt64Value},
};
use ipnet::IpNet;
use prost::{Message, Name};

use super::{
    Context, Socket, access_log, host_port,
    http::{self, manager},
    retry::CONNECT_ATTEMPTS,
    tls::terminate,
    wire,
};
use crate::{
    limits::{STREAM_LIMITS, stream_limit_key},
    model::{Cluster, Filter, FilterChain, Proxy, Traffic},
    resource::{Encoded, Form},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
/// Envoy closes a connection whose cluster does not exist.
const NO_CLUSTER: &str = "_none";

/// The chain for the clients from these networks, or for all others.
type Branch<'a> = (Option<&'a [IpNet]>, Filters);

enum Filters {
    Stream(Vec<pb::Filter>),
    /// A manager's own fields, and the rest.
    Http(Vec<u8>, Encoded),
}

/// The chains of a plain HTTP port.
pub fn plain(socket: Socket, traffic: &Traffic, strip_host_port: bool) -> Encoded {
    let mut manager = manager(socket, &socket.name(), None, traffic);
    manager.http_filters.extend(strip_host_port.then(host_port::filter).map(http::filter));
    encode(&pb::FilterChain::default(), None, by_trust(&manager, traffic))
}

pub fn own(
    context: Context<'_>,
    socket: Socket,
    FilterChain { server_name, tls, filter }: &FilterChain,
) -> Encoded {
    let (alpn, branches) = match filter {
        Filter::TcpProxy(proxy) => {
            (&[][..], vec![(proxy.allowed_sources.as_deref(), Filters::Stream(tcp_proxy(context, proxy)))])
        }
        Filter::Close => (&[][..], vec![(None, Filters::Stream(Vec::new()))]),
        Filter::Http { .. } => {
            let mut manager = manager(socket, context.id, server_name.exact(), context.traffic);
            if let Some(tls) = tls.as_ref().filter(|tls| tls.client_cas.is_some()) {
                manager.forward_client_cert_details = ForwardClientCertDetails::SanitizeSet.into();
                // Names that nobody checked would look like ones that were. The backend gets what to check.
                let details = if tls.accepts_any_client {
                    SetCurrentClientCertDetails { cert: true, chain: true, ..Default::default() }
                } else {
                    SetCurrentClientCertDetails {
                        subject: wire::TRUE,
                        dns: true,
                        uri: true,
                        ..Default::default()
                    }
                };
                manager.set_current_client_cert_details = Some(details);
            }
            (&["h2", "http/1.1"][..], by_trust(&manager, context.traffic))
        }
    };
    let chain = pb::FilterChain {
        transport_socket: tls.as_ref().map(|tls| terminate(tls, alpn)),
        transport_socket_connect_timeout: tls.as_ref().map(|_| wire::duration(HANDSHAKE_TIMEOUT)),
        ..Default::default()
    };
    encode(&chain, server_name.given(), branches).packed(Form::Chain)
}

/// For a listener that has no other, since Envoy refuses one without chains. It closes what it gets.
pub fn none() -> Encoded {
    encode(&pb::FilterChain::default(), None, vec![(None, Filters::Stream(Vec::new()))])
}

fn by_trust<'a>(manager: &HttpConnectionManager, traffic: &'a Traffic) -> Vec<Branch<'a>> {
    let proxies = Some(&*traffic.forwarded_headers_from).filter(|all| !all.is_empty());
    let is_sharded = matches!(manager.route_specifier, Some(RouteSpecifier::ScopedRoutes(_)));
    proxies
        .map(Some)
        .into_iter()
        .chain([None])
        .map(|it| (it, Filters::Http(manager.encode_to_vec(), http::rest(it, is_sharded))))
        .collect()
}

/// Sources are judged in the choice of a chain. A filter would judge them only once the client had sent a byte,
/// by which time a backend that speaks first has answered.
fn encode(chain: &pb::FilterChain, server_name: Option<&str>, branches: Vec<Branch<'_>>) -> Encoded {
    let chains = branches.into_iter().map(|(sources, filters)| {
        let choice = FilterChainMatch {
            server_names: server_name.into_iter().map(String::from).collect(),
            source_prefix_ranges: sources.map(wire::ranges).unwrap_or_default(),
            ..Default::default()
        };
        let filter_chain_match = (server_name.is_some() || sources.is_some()).then_some(choice);
        let chain = pb::FilterChain { filter_chain_match, ..chain.clone() };
        let (own, rest) = match filters {
            Filters::Http(own, rest) => (own, rest),
            Filters::Stream(filters) => {
                return Encoded::new(&Listener {
                    filter_chains: vec![pb::FilterChain { filters, ..chain }],
                    ..Default::default()
                });
            }
        };
        let any = wire::any(&HttpConnectionManager::full_name(), Vec::new());
        let filter = pb::Filter { name: HttpConnectionManager::NAME.to_owned(), ..Default::default() };
        // `Any.value`, `Filter.typed_config`, `FilterChain.filters` and `Listener.filter_chains`.
        let outer = [
            (any.encode_to_vec(), 2),
            (filter.encode_to_vec(), 4),
            (chain.encode_to_vec(), 3),
            (Vec::new(), 3),
        ];
        rest.nested(own, outer)
    });
    Encoded::join(&chains.collect::<Vec<_>>())
}

fn tcp_proxy(context: Context<'_>, Proxy { cluster, shares, idle_timeout, .. }: &Proxy) -> Vec<pb::Filter> {
    let limits = STREAM_LIMITS.map(|limit| {
        wire::filter(ConnectionLimit {
            stat_prefix: "streams".to_owned(),
            max_connections: Some(UInt64Value { value: limit }),
            runtime_enabled: Some(RuntimeFeatureFlag {
                default_value: Some(BoolValue { value: false }),
                runtime_key: stream_limit_key(limit),
            }),
            ..Default::default()
        })
    });
    let share = |(cluster, weight): &(Option<Cluster>, u32)| ClusterWeight {
        name: cluster.as_ref().map_or(NO_CLUSTER, |it| &it.name).to_owned(),
        weight: *weight,
        ..Default::default()
    };
    let target = if shares.is_empty() {
        ClusterSpecifier::Cluster(cluster.name.to_string())
    } else {
        ClusterSpecifier::WeightedClusters(WeightedCluster { clusters: shares.iter().map(share).collect() })
    };
    let proxy = wire::filter(TcpProxy {
        stat_prefix: cluster.name.to_string(),
        cluster_specifier: Some(target),
        idle_timeout: Some(wire::duration(*idle_timeout)),
        max_connect_attempts: Some(wire::number(CONNECT_ATTEMPTS)),
        access_log: access_log::of_connections(context),
        ..Default::default()
    });
    limits.into_iter().chain([proxy]).collect()
}
