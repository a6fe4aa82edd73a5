//! A port that serves Envoy's metrics to Prometheus, and nothing else of its admin interface.

use std::path::Path;

use serde_json::{Value, json};

const ADMIN: &str = "_admin";

/// A query is refused, so that a client chooses nothing of what is asked.
pub fn routes() -> Value {
    let route = json!({
        "match": {"path": "/metrics", "headers": [{"name": ":method", "string_match": {"exact": "GET"}}]},
        "route": {"cluster": ADMIN, "timeout": "30s", "prefix_rewrite": "/stats/prometheus?usedonly"},
    });
    let refused = json!({
        "match": {"prefix": "/", "headers": [{"name": ":path", "string_match": {"contains": "?"}}]},
        "direct_response": {"status": 404},
    });
    json!({"virtual_hosts": [{"name": "metrics", "domains": ["*"], "routes": [refused, route]}]})
}

pub fn admin_cluster(socket: &Path) -> Value {
    let endpoint = json!({"endpoint": {"address": {"pipe": {"path": socket.to_string_lossy()}}}});
    json!({
        "name": ADMIN,
        "type": "STATIC",
        "connect_timeout": "5s",
        "load_assignment": {"cluster_name": ADMIN, "endpoints": [{"lb_endpoints": [endpoint]}]},
    })
}

/// Labels for the statistics of clusters and streams, whose names start `namespace/name`. A rule's first group is
/// taken out of the name, and its second is the value.
pub fn tags() -> Value {
    let rules = ["cluster", "tcp", "udp"].into_iter().flat_map(|family| {
        let rule = |tag, name| json!({"tag_name": tag, "regex": format!(r"^{family}\.({name}\.)")});
        [rule("resource_namespace", r"([^/._]+)/[^/_]+[/_][^.]+"), rule("name", r"[^/._]+/([^/_]+)[/_][^.]+")]
    });
    json!({"stats_tags": rules.collect::<Vec<_>>()})
}
