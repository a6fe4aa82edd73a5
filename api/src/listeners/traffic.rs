//! How a fleet treats all of its traffic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cidr, names::checked_string};

/// Logs, traces, the client's address and scale.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    /// A line on Envoy's standard output for each request, connection and UDP flow. Omitted: JSON if marline
    /// runs the Envoys, and otherwise Off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access_log: Option<AccessLog>,

    /// Whose word to take for a client's address. Omitted: it is the peer of the connection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_address: Option<ClientAddress>,

    /// Spans for HTTP requests. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracing: Option<Tracing>,

    /// Spreads each TLS port's hostnames over this many internal listeners, so that adding one among thousands
    /// stays cheap. 256 suits most. Changing it closes open TLS connections after Envoy's drain time. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 2, max = 1024))]
    pub tls_shards: Option<u16>,

    /// Spreads the hostnames of each HTTP port, and of each HTTPS listener for a wildcard, over 64 route tables, so
    /// that a change among thousands stays cheap. Changing it closes open connections after Envoy's drain time.
    /// Omitted: false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard_routes: Option<bool>,
}

/// The access log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccessLog {
    /// JSON, Text or Off. Omitted: JSON.
    #[serde(default)]
    pub format: LogFormat,
}

/// How an access log's lines look.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LogFormat {
    /// One object on each.
    #[default]
    #[serde(rename = "JSON")]
    Json,
    /// Pairs of key and value.
    Text,
    /// There are none.
    Off,
}

/// The proxies in front of a fleet.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientAddress {
    /// The load balancers that start each TCP connection with a PROXY header, of version 1 or 2. They must, and
    /// nobody else can. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub proxy_protocol_from: Vec<Cidr>,

    /// The HTTP proxies whose x-forwarded-* headers are believed, judged by the address after any PROXY header.
    /// Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub forwarded_headers_from: Vec<Cidr>,
}

checked_string!(
    /// A host and a port.
    HostPort,
    max = 259,
    pattern = r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?|\[[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$",
    grammar = "HOST:PORT with no scheme, such as otel-collector.observability:4317"
);

/// Where spans go.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tracing {
    /// A collector that takes OTLP over gRPC without TLS, as HOST:PORT.
    pub endpoint: HostPort,

    /// The share of requests that are traced, unless they bring a decision in traceparent. Omitted: 1.
    #[serde(default = "one")]
    #[schemars(range(min = 0.0, max = 100.0))]
    pub sample_percent: f64,
}

fn one() -> f64 {
    1.0
}
