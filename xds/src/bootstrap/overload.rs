//! What Envoy does as it nears the limits of its pod. Each step gives up less than the next.

use serde_json::{Map, Value, json};

use super::type_url;
use crate::limits::{STREAM_LIMITS, stream_limit_key};

const HEAP: &str = "envoy.resource_monitors.fixed_heap";
const CONNECTIONS: &str = "envoy.resource_monitors.global_downstream_max_connections";
/// Envoy's own code, which is memory but not heap.
const CODE_BYTES: u64 = 48 << 20;
/// An idle TLS connection takes about 20 kB, so these alone cannot fill the heap.
const BYTES_PER_CONNECTION: u64 = 32 << 10;
/// What one backend may have open, as the clusters say.
const BACKEND_LIMIT: u64 = crate::limits::MAX_OPEN as u64;

/// What an Envoy's pod gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pod {
    /// The memory limit of Envoy's container, in bytes.
    pub memory: u64,
    /// The hard limit on open files.
    pub open_files: u64,
    /// Whether the kernel has IPv6 at all.
    pub has_ipv6: bool,
    /// A port on which `GET /metrics` answers Prometheus.
    pub metrics_port: Option<u16>,
}

impl Default for Pod {
    fn default() -> Self {
        Self { memory: 1 << 30, open_files: u64::MAX, has_ipv6: true, metrics_port: None }
    }
}

impl Pod {
    /// With less, Envoy is overloaded at rest.
    pub const LEAST_MEMORY: u64 = 128 << 20;

    /// The rest is for the kernel's socket buffers, and for what arrives between two looks at the heap.
    fn heap(self) -> u64 {
        self.memory.max(Self::LEAST_MEMORY).saturating_sub(CODE_BYTES) / 4 * 3
    }

    /// Each may need a second file, for its backend.
    fn connections(self) -> u64 {
        (self.memory / BYTES_PER_CONNECTION).min(self.open_files / 20 * 9).max(1)
    }

    pub(super) fn overload_manager(self) -> Value {
        let at = |value: f64| json!({"name": HEAP, "threshold": {"value": value}});
        let between = |name, from: f64, to: f64| json!({"name": name, "scaled": {"scaling_threshold": from, "saturation_threshold": to}});
        let action =
            |name, trigger| json!({"name": format!("envoy.overload_actions.{name}"), "triggers": [trigger]});
        let shed =
            |name, trigger| json!({"name": format!("envoy.load_shed_points.{name}"), "triggers": [trigger]});
        json!({
            "refresh_interval": "0.1s",
            "resource_monitors": [
                {"name": HEAP, "typed_config": {
                    "@type": type_url("envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig"),
                    "max_heap_size_bytes": self.heap(),
                }},
                {"name": CONNECTIONS, "typed_config": {
                    "@type": type_url(
                        "envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig"
                    ),
                    "max_active_downstream_connections": self.connections(),
                }},
            ],
            // HTTP/2 streams that hold 32 KiB or more are the ones that can be reset.
            "buffer_factory_config": {"minimum_account_to_track_power_of_two": 15},
            "actions": [
                // Without this, a flood of idle connections would hold every place for an hour.
                {
                    "name": "envoy.overload_actions.reduce_timeouts",
                    "triggers": [between(HEAP, 0.6, 0.75), between(CONNECTIONS, 0.6, 0.8)],
                    "typed_config": {
                        "@type": type_url("envoy.config.overload.v3.ScaleTimersOverloadActionConfig"),
                        "timer_scale_factors": [
                            {"timer": "HTTP_DOWNSTREAM_CONNECTION_IDLE", "min_timeout": "1s"},
                            {"timer": "TRANSPORT_SOCKET_CONNECT", "min_timeout": "3s"},
                            {"timer": "HTTP_DOWNSTREAM_STREAM_IDLE", "min_timeout": "15s"},
                        ],
                    },
                },
                action("reset_high_memory_stream", between(HEAP, 0.7, 0.85)),
                action("shrink_heap", at(0.7)),
                action("disable_http_keepalive", at(0.92)),
                action("stop_accepting_requests", at(0.95)),
            ],
            "loadshed_points": [
                shed("tcp_proxy_upstream_connect", at(0.85)),
                shed("tcp_listener_accept", at(0.95)),
                shed("http1_server_abort_dispatch", at(0.98)),
                shed("http2_server_go_away_on_dispatch", at(0.98)),
            ],
        })
    }

    pub(super) fn runtime(self) -> Value {
        let mut layer = Map::new();
        // One connection's flood of requests and resets takes turns with the other connections.
        layer.insert("http.max_requests_per_io_cycle".into(), json!(1));
        layer.extend(
            ["ready", "metrics"]
                .map(|own| (format!("envoy.resource_limits.listener.{own}.connection_limit"), json!(128))),
        );
        // No stream listener may take more than half of all connections.
        let half = self.connections() / 2;
        let limit = STREAM_LIMITS.into_iter().rfind(|&limit| limit <= half).filter(|_| half < BACKEND_LIMIT);
        layer.extend(limit.map(|limit| (stream_limit_key(limit), json!(true))));
        json!({"layers": [{"name": "marline", "static_layer": layer}]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_listener_gets_at_most_half_of_the_connections() {
        let limit = |memory: u64, open_files| {
            let runtime = Pod { memory: memory << 20, open_files, ..Pod::default() }.runtime();
            STREAM_LIMITS
                .into_iter()
                .find(|&it| runtime["layers"][0]["static_layer"][stream_limit_key(it)] == true)
        };
        assert_eq!(limit(1024, u64::MAX), None);
        assert_eq!(limit(512, u64::MAX), Some(4096));
        assert_eq!(limit(128, u64::MAX), Some(1024));
        assert_eq!(limit(1024, 4096), Some(256));
    }
}
