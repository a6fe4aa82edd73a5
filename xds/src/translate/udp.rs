//! The UDP proxy, which is the whole of its listener.

use std::time::Duration;

use envoy_types::pb::{
    envoy::{
        config::{
            core::v3::UdpSocketConfig,
            listener::v3::{Listener, UdpListenerConfig},
        },
        extensions::{
            filters::udp::udp_proxy::v3::{Route, UdpProxyConfig, udp_proxy_config::RouteSpecifier},
            matching::{common_inputs::network::v3::SourceIpInput, input_matchers::ip::v3::Ip},
        },
    },
    google::protobuf::UInt64Value,
    xds::r#type::matcher::v3::{Matcher, matcher::matcher_list::predicate::single_predicate},
};

use super::{Context, access_log, wire};
use crate::{model::Proxy, resource::Encoded};

/// Envoy's own limit is 1,500 bytes, and it drops larger datagrams without a word. This fits a jumbo frame.
const MAX_DATAGRAM: u64 = 9000;
/// To the UDP proxy alone, a timeout of zero means at once.
const FOR_EVER: Duration = Duration::from_hours(24 * 365);

pub fn proxy(context: Context<'_>, Proxy { cluster, idle_timeout, allowed_sources, .. }: &Proxy) -> Encoded {
    let sizes = UdpSocketConfig {
        max_rx_datagram_size: Some(UInt64Value { value: MAX_DATAGRAM }),
        ..Default::default()
    };
    let forward = wire::action(Route { cluster: cluster.name.to_string() });
    let matcher = match allowed_sources {
        None => Matcher { on_no_match: Some(Box::new(forward)), ..Default::default() },
        Some(sources) => {
            let among =
                wire::extension(Ip { cidr_ranges: wire::ranges(sources), stat_prefix: "sources".to_owned() });
            wire::when(
                wire::predicate(SourceIpInput {}, single_predicate::Matcher::CustomMatch(among)),
                forward,
            )
        }
    };
    let proxy = UdpProxyConfig {
        stat_prefix: cluster.name.to_string(),
        route_specifier: Some(RouteSpecifier::Matcher(matcher)),
        idle_timeout: Some(wire::duration(if idle_timeout.is_zero() { FOR_EVER } else { *idle_timeout })),
        upstream_socket_config: Some(sizes),
        access_log: access_log::of_flows(context),
        ..Default::default()
    };
    Encoded::new(&Listener {
        udp_listener_config: Some(UdpListenerConfig {
            downstream_socket_config: Some(sizes),
            ..Default::default()
        }),
        listener_filters: vec![wire::listener_filter(proxy)],
        ..Default::default()
    })
}
