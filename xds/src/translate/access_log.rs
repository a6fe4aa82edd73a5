//! Access logs, and the metrics that are counted as a request is logged.
//!
//! A request's owner is read from its route, which is named after the object, and from its virtual host, unless it
//! is of another namespace than the host's first route. Metadata or statistics on every route would double the time that Envoy takes to rebuild a table.

use envoy_types::{
    pb::{
        envoy::{
            config::accesslog::v3::{AccessLog, access_log::ConfigType},
            extensions::access_loggers::{
                stats::v3::{
                    self as stats,
                    config::{Counter, Histogram, Stat, Tag, histogram::Unit},
                },
                stream::v3::StdoutAccessLog,
            },
            r#type::v3::Scope,
        },
        google::protobuf::{Any, UInt64Value},
    },
    util::pack_any,
};
use prost::Name;

use super::{Context, wire};
use crate::model::{LogFormat, Owner, Path, Route, Traffic};

pub const NAMESPACE: &str = concat!(
    r#"%COALESCE({"operators":[{"command":"METADATA","param":"ROUTE:marline:namespace"},"#,
    r#"{"command":"METADATA","param":"VIRTUAL_HOST:marline:namespace"}]})%"#
);
pub const OBJECT: &str = "%ROUTE_NAME%";

const OF_ALL: [(&str, &str); 6] = [
    ("time", "%START_TIME%"),
    ("client", "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"),
    ("backend", "%UPSTREAM_CLUSTER_RAW%"),
    ("endpoint", "%UPSTREAM_HOST%"),
    ("flags", "%RESPONSE_FLAGS%"),
    ("duration_ms", "%DURATION%"),
];
const OF_TCP: [(&str, &str); 2] = [("bytes_received", "%BYTES_RECEIVED%"), ("bytes_sent", "%BYTES_SENT%")];
const OF_UDP: [(&str, &str); 3] = [
    ("protocol", "UDP"),
    ("bytes_received", "%DYNAMIC_METADATA(udp.proxy.session:bytes_received)%"),
    ("bytes_sent", "%DYNAMIC_METADATA(udp.proxy.session:bytes_sent)%"),
];
/// The query is left out, as it often holds secrets. What the client wrote comes last, where in a line of text
/// it cannot pose as an earlier field.
const OF_REQUESTS: [(&str, &str); 12] = [
    ("kind", "%METADATA(ROUTE:marline:kind)%"),
    ("namespace", NAMESPACE),
    ("name", OBJECT),
    ("listener", "%METADATA(ROUTE:marline:listener)%"),
    ("rule", "%METADATA(ROUTE:marline:rule)%"),
    ("protocol", "%PROTOCOL%"),
    ("status", "%RESPONSE_CODE%"),
    ("backend_ms", "%RESPONSE_DURATION%"),
    ("request_id", "%REQ(X-REQUEST-ID)%"),
    ("method", "%REQ(:METHOD)%"),
    ("host", "%REQ(:AUTHORITY)%"),
    ("path", "%PATH(NQ:PATH)%"),
];

pub fn of_requests(traffic: &Traffic) -> Vec<AccessLog> {
    let lines = traffic.access_log.map(|format| lines(format, OF_TCP.into_iter().chain(OF_REQUESTS)));
    lines.into_iter().map(log).collect()
}

pub fn counting() -> AccessLog {
    log(metrics())
}

pub fn of_connections(context: Context<'_>) -> Vec<AccessLog> {
    of_streams(context, &[[("protocol", "TCP")].as_slice(), &OF_TCP].concat())
}

pub fn of_flows(context: Context<'_>) -> Vec<AccessLog> {
    of_streams(context, &OF_UDP)
}

/// The encoded field `metadata` of a route, in a host of this namespace.
pub fn route_metadata(
    context: Context<'_>,
    owner: &Owner,
    route: &Route,
    namespace: Option<&str>,
) -> Option<Vec<u8>> {
    let rule = match (&route.owner, &route.matches.path) {
        (Some((_, rule)), _) => &**rule,
        (None, Path::Prefix(prefix)) => prefix,
        (None, _) => "",
    };
    let logged = [("kind", owner.kind), ("listener", &owner.listener), ("rule", rule)];
    let own = Some(("namespace", &*owner.namespace)).filter(|(_, own)| Some(*own) != namespace);
    let values: Vec<_> =
        logged.into_iter().filter(|_| context.traffic.access_log.is_some()).chain(own).collect();
    (!values.is_empty()).then(|| metadata(4, values))
}

/// That of a virtual host.
pub fn host_metadata(namespace: &str) -> Vec<u8> {
    metadata(24, [("namespace", namespace)])
}

fn metadata<'a>(number: u32, values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let entry = [wire::field(1, b"marline"), wire::field(2, &wire::structure(values))].concat();
    wire::field(number, &wire::field(1, &entry))
}

fn of_streams(context: Context<'_>, fields: &[(&str, &str)]) -> Vec<AccessLog> {
    let Some(format) = context.traffic.access_log else { return Vec::new() };
    let owner = context.owner.iter().flat_map(|it| {
        [("kind", it.kind), ("namespace", &it.namespace), ("name", &it.name), ("listener", &it.listener)]
    });
    let literal: Vec<_> = owner.map(|(key, text)| (key, wire::literal(text))).collect();
    vec![log(lines(format, literal.iter().map(|(key, text)| (*key, &**text)).chain(fields.iter().copied())))]
}

/// Put together by field number, since the generated types would encode the JSON format in no fixed order.
fn lines<'a>(format: LogFormat, fields: impl Iterator<Item = (&'a str, &'a str)>) -> Any {
    let fields = OF_ALL.into_iter().chain(fields);
    let format = match format {
        LogFormat::Json => wire::field(2, &wire::structure(fields)),
        LogFormat::Text => {
            let pairs: Vec<_> = fields.map(|(key, value)| format!("{key}={value}")).collect();
            wire::field(5, &wire::field(3, format!("{}\n", pairs.join(" ")).as_bytes()))
        }
    };
    wire::any(&StdoutAccessLog::full_name(), wire::field(1, &format))
}

fn metrics() -> Any {
    let stat = |name: &str, more: &[(&str, &str)]| {
        let tags =
            [("resource_namespace", NAMESPACE), ("name", OBJECT)].into_iter().chain(more.iter().copied());
        let tags = tags.map(|(name, format)| Tag {
            name: name.to_owned(),
            value_format: format.to_owned(),
            rules: None,
        });
        Some(Stat { name: name.to_owned(), tags: tags.collect() })
    };
    pack_any(stats::Config {
        stats_scope: Some(Scope {
            prefix: "marline".to_owned(),
            sharing_name: "marline".to_owned(),
            ..Default::default()
        }),
        counters: vec![Counter {
            stat: stat("requests_total", &[("code", "%RESPONSE_CODE%")]),
            value_fixed: Some(UInt64Value { value: 1 }),
            ..Default::default()
        }],
        histograms: vec![Histogram {
            stat: stat("request_duration_milliseconds", &[]),
            unit: Unit::Milliseconds.into(),
            value_format: "%DURATION%".to_owned(),
        }],
        ..Default::default()
    })
}

fn log(config: Any) -> AccessLog {
    AccessLog { config_type: Some(ConfigType::TypedConfig(config)), ..Default::default() }
}
