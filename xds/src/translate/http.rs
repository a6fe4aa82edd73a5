//! The HTTP connection manager.
//!
//! Its filters are empty here and configured in the route table. A port has one manager for each TLS hostname,
//! and Envoy reads them all again whenever one changes. A sharded chain has many tables, so there it is the other
//! way round.

use std::{sync::LazyLock, time::Duration};

use envoy_types::{
    pb::envoy::{
        config::{
            core::v3::{
                Http1ProtocolOptions, Http2ProtocolOptions, HttpProtocolOptions, SchemeHeaderTransformation,
            },
            route::v3::RouteConfiguration,
        },
        extensions::filters::{
            http::router::v3::Router,
            network::http_connection_manager::v3::{
                HttpConnectionManager, HttpFilter, Rds,
                http_connection_manager::{RouteSpecifier, UpgradeConfig},
                http_filter::ConfigType,
            },
        },
    },
    pb::google::protobuf::Any,
    util::pack_any,
};
use ipnet::IpNet;

use super::{Socket, access_log, edits, forwarded, guard, retry, scopes, tracing, wire};
use crate::{
    limits::{MAX_HEADERS, STREAM_WINDOW_BYTES, STREAMS_PER_CONNECTION},
    model::Traffic,
    resource::Encoded,
};

const HEADERS_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION_WINDOW_BYTES: u32 = 1 << 20;
/// The host of an HTTP/1.0 request that names none, so that a listener for any name can take it.
const NO_HOST: &str = "no-host.invalid";
/// All but `websocket`. A server may ignore an offer to upgrade, where Envoy would answer 403.
const OTHER_UPGRADES: &str = r"(?i)(?:[^w]|w[^e]|we[^b]|web[^s])\C*";

/// An HTTP filter, as the manager and the route table each have it.
pub struct Filter {
    pub name: &'static str,
    pub idle: Any,
    pub in_table: Any,
    /// The two in one, for a manager whose tables have no part of it.
    pub whole: Any,
}

static FILTERS: LazyLock<[Filter; 3]> =
    LazyLock::new(|| [guard::filter(), forwarded::filter(), retry::filter()]);

/// The part of every route table that sets the filters to work. A map is encoded in no fixed order, so each of
/// its entries is encoded alone.
pub static FILTER_SETTINGS: LazyLock<Encoded> = LazyLock::new(|| {
    let entries = FILTERS.each_ref().map(|filter| {
        let typed_per_filter_config = [(filter.name.to_owned(), filter.in_table.clone())].into();
        Encoded::new(&RouteConfiguration { typed_per_filter_config, ..Default::default() })
    });
    Encoded::join(&entries)
});

/// What one chain's manager has of its own. `hostname` is the only one that it serves, if there is such a one.
pub fn manager(
    socket: Socket,
    table: &str,
    hostname: Option<&str>,
    traffic: &Traffic,
) -> HttpConnectionManager {
    let is_sharded = scopes::apply_to(hostname, traffic);
    let own =
        || RouteSpecifier::Rds(Rds { config_source: Some(wire::ads()), route_config_name: table.to_owned() });
    HttpConnectionManager {
        // One set of statistics per port: a set per hostname would cost Envoy more than the chains do.
        stat_prefix: socket.name(),
        route_specifier: Some(if is_sharded { scopes::specifier() } else { own() }),
        http_filters: is_sharded.then(|| filter(scopes::filter(table))).into_iter().collect(),
        access_log: access_log::of_requests(traffic),
        tracing: traffic.tracing.as_ref().map(tracing::settings),
        http_protocol_options: Some(Http1ProtocolOptions {
            default_host_for_http_10: hostname.unwrap_or(NO_HOST).to_owned(),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// The rest. `proxies` are the trusted ones, if it is for their connections.
pub fn rest(proxies: Option<&[IpNet]>, is_sharded: bool) -> Encoded {
    // Thousands of chains share one copy.
    static DIRECT: LazyLock<[Encoded; 2]> = LazyLock::new(|| {
        // Without the second, a client's own X-Forwarded-Proto is believed.
        [false, true].map(|is_sharded| {
            Encoded::new(&HttpConnectionManager {
                early_header_mutation_extensions: vec![forwarded::early_mutation()],
                use_remote_address: wire::TRUE,
                ..common(is_sharded)
            })
        })
    });
    proxies.map_or_else(
        || DIRECT[usize::from(is_sharded)].clone(),
        |it| Encoded::new(&forwarded::trusting(common(is_sharded), it)),
    )
}

pub fn filter((name, config): (&str, Any)) -> HttpFilter {
    HttpFilter {
        name: name.to_owned(),
        config_type: Some(ConfigType::TypedConfig(config)),
        ..Default::default()
    }
}

fn common(is_sharded: bool) -> HttpConnectionManager {
    let filters = FILTERS
        .iter()
        .map(|filter| (filter.name, if is_sharded { &filter.whole } else { &filter.idle }.clone()));
    let last = [(edits::CORS, edits::cors_filter()), ("Router", pack_any(Router::default()))];
    HttpConnectionManager {
        http_filters: filters.chain(last).map(filter).collect(),
        access_log: vec![access_log::counting()],
        common_http_protocol_options: Some(HttpProtocolOptions {
            max_headers_count: Some(wire::number(MAX_HEADERS)),
            ..Default::default()
        }),
        http_protocol_options: Some(Http1ProtocolOptions {
            accept_http_10: true,
            ignore_http_11_upgrade: vec![wire::regex(OTHER_UPGRADES)],
            ..Default::default()
        }),
        http2_protocol_options: Some(Http2ProtocolOptions {
            max_concurrent_streams: Some(wire::number(STREAMS_PER_CONNECTION)),
            initial_stream_window_size: Some(wire::number(STREAM_WINDOW_BYTES)),
            initial_connection_window_size: Some(wire::number(CONNECTION_WINDOW_BYTES)),
            ..Default::default()
        }),
        upgrade_configs: vec![UpgradeConfig { upgrade_type: "websocket".to_owned(), ..Default::default() }],
        request_headers_timeout: Some(wire::duration(HEADERS_TIMEOUT)),
        // Some servers reset a stream whose :scheme is not their connection's.
        scheme_header_transformation: Some(SchemeHeaderTransformation {
            match_upstream: true,
            ..Default::default()
        }),
        // Without it `/open/../private` would match the route for `/open`.
        normalize_path: wire::TRUE,
        strip_trailing_host_dot: true,
        ..Default::default()
    }
}
