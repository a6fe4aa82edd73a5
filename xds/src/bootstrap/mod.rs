//! The configuration that an Envoy starts with.

mod metrics;
mod overload;

use std::{
    fmt,
    net::IpAddr,
    path::{Path, PathBuf},
    str::FromStr,
};

use envoy_types::pb::envoy::config::core::v3::Node;
use serde_json::{Value, json};

pub use self::overload::Pod;
use crate::{FleetId, SERVER_NAME, resource::Kind};

const XDS_CLUSTER: &str = "marline-xds";
const CERTIFICATE: &str = "xds-certificate";
const CA: &str = "xds-ca";

/// The key in a node's metadata by which a bootstrap says that it has internal listeners.
const INTERNAL_LISTENERS: &str = "marline.dev/internal-listeners";

/// Which bootstrap an Envoy started from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revision {
    /// One without internal listeners.
    Outdated,
    Current,
}

impl Revision {
    pub fn of(node: Option<&Node>) -> Self {
        let metadata = node.and_then(|node| node.metadata.as_ref());
        if metadata.is_some_and(|it| it.fields.contains_key(INTERNAL_LISTENERS)) {
            Self::Current
        } else {
            Self::Outdated
        }
    }
}

/// Where Envoy dials a gRPC server: `HOST:PORT`, with an IPv6 address in brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct XdsAddress {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl XdsAddress {
    pub(crate) fn is_ip(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

impl fmt::Display for XdsAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl FromStr for XdsAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (host, port) = text.rsplit_once(':')?;
            let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            let host = match host.strip_prefix('[') {
                Some(ip) => ip.strip_suffix(']').filter(|ip| ip.parse::<IpAddr>().is_ok())?,
                None => Some(host).filter(|host| !host.is_empty() && host.chars().all(is_name))?,
            };
            Some(Self { host: host.to_owned(), port: port.parse().ok().filter(|&port| port != 0)? })
        };
        parse().ok_or("expected HOST:PORT, such as marline.marline-system:18000")
    }
}

/// How an Envoy finds its fleet's configuration. Paths are as Envoy will see them.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    /// Names the node in Envoy's statistics. The certificate decides what it is sent.
    pub fleet: FleetId,
    /// The xDS server.
    pub xds_address: XdsAddress,
    /// Holds `tls.crt`, `tls.key` and `ca.crt`.
    pub cert_dir: PathBuf,
    /// Holds the [`sds_files`](Self::sds_files). Without them Envoy reads `cert_dir` only when it starts.
    pub sds_dir: Option<PathBuf>,
    /// The admin interface, on a Unix socket so that no tenant's backend can point at it.
    pub admin_socket: PathBuf,
    /// A port that answers 200 once Envoy has its configuration, and 503 once it drains.
    pub ready_port: Option<u16>,
}

impl Bootstrap {
    /// The bootstrap for a pod of 1 GiB, as JSON.
    pub fn render(&self) -> String {
        self.render_for(Pod::default())
    }

    /// The bootstrap, as JSON.
    pub fn render_for(&self, pod: Pod) -> String {
        // An Envoy that gave up waiting would report itself ready with nothing to serve.
        let ads = json!({"ads": {}, "resource_api_version": "V3", "initial_fetch_timeout": "0s"});
        // A replica that is starting or behind turns Envoy away, and the next try may reach another.
        let retries = json!({"retry_back_off": {"base_interval": "0.1s", "max_interval": "1s"}});
        let ready =
            self.ready_port.map(|port| own_listener("ready", port, pod, &json!({}), Some(health_check())));
        let metrics =
            pod.metrics_port.map(|port| own_listener("metrics", port, pod, &metrics::routes(), None));
        let admin = pod.metrics_port.map(|_| metrics::admin_cluster(&self.admin_socket));
        let bootstrap = json!({
            "node": {"id": self.fleet.to_string(), "cluster": self.fleet.to_string(), "metadata": {INTERNAL_LISTENERS: true}},
            "bootstrap_extensions": [{"name": "envoy.bootstrap.internal_listener", "typed_config": {
                "@type": type_url("envoy.extensions.bootstrap.internal_listener.v3.InternalListener"),
                "buffer_size_kb": crate::limits::BUFFER_BYTES >> 10,
            }}],
            "stats_config": metrics::tags(),
            "admin": {
                "address": {"pipe": {"path": self.admin_socket.to_string_lossy(), "mode": 0o600}},
                "ignore_global_conn_limit": true,
            },
            "overload_manager": pod.overload_manager(),
            "layered_runtime": pod.runtime(),
            "dynamic_resources": {
                "ads_config": {
                    "api_type": "DELTA_GRPC",
                    "transport_api_version": "V3",
                    "set_node_on_first_message_only": true,
                    "grpc_services": [{"envoy_grpc": {"cluster_name": XDS_CLUSTER, "retry_policy": retries}}],
                },
                "cds_config": ads,
                "lds_config": ads,
            },
            // A cluster's statistics are most of its memory, and most clusters are idle on any one Envoy.
            "deferred_stat_options": {"enable_deferred_creation_stats": true},
            "static_resources": {
                "clusters": std::iter::once(self.xds_cluster()).chain(admin).collect::<Vec<_>>(),
                "listeners": ready.into_iter().chain(metrics).collect::<Vec<_>>(),
            },
        });
        format!("{bootstrap:#}")
    }

    /// The files to put in `sds_dir`, with their content. Envoy follows a renewed certificate only when it
    /// learns of it through such a file.
    pub fn sds_files(&self) -> Vec<(PathBuf, String)> {
        let Some(dir) = &self.sds_dir else { return Vec::new() };
        let file = |name, field: &str, mut content: Value| {
            content["watched_directory"] = json!({"path": self.cert_dir.to_string_lossy()});
            let response =
                json!({"resources": [{"@type": Kind::Secret.type_url(), "name": name, field: content}]});
            (sds_path(dir, name), format!("{response:#}\n"))
        };
        vec![
            file(CERTIFICATE, "tls_certificate", self.certificate()),
            file(CA, "validation_context", self.ca()),
        ]
    }

    fn xds_cluster(&self) -> Value {
        let XdsAddress { host, port } = &self.xds_address;
        let address = json!({"socket_address": {"address": host, "port_value": port}});
        let options = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
        json!({
            "name": XDS_CLUSTER,
            "type": if self.xds_address.is_ip() { "STATIC" } else { "STRICT_DNS" },
            "dns_lookup_family": "V4_PREFERRED",
            // With the keep-alive below, Envoy leaves a frozen replica for another within ten seconds.
            "connect_timeout": "1.5s",
            "load_assignment": {
                "cluster_name": XDS_CLUSTER,
                "endpoints": [{"lb_endpoints": [{"endpoint": {"address": address}}]}],
            },
            "typed_extension_protocol_options": {options: {
                "@type": type_url(options),
                "explicit_http_config": {"http2_protocol_options": {
                    "connection_keepalive": {"interval": "1s", "timeout": "3s"},
                }},
            }},
            "transport_socket": {"name": "tls", "typed_config": {
                "@type": type_url("envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext"),
                "sni": SERVER_NAME,
                "common_tls_context": self.tls_context(),
            }},
        })
    }

    fn tls_context(&self) -> Value {
        let mut context = match &self.sds_dir {
            None => json!({"tls_certificates": [self.certificate()], "validation_context": self.ca()}),
            Some(dir) => {
                let sds = |name| {
                    let source = json!({"path": sds_path(dir, name).to_string_lossy()});
                    json!({"name": name, "sds_config": {"path_config_source": source, "resource_api_version": "V3"}})
                };
                json!({
                    "tls_certificate_sds_secret_configs": [sds(CERTIFICATE)],
                    "validation_context_sds_secret_config": sds(CA),
                })
            }
        };
        context["alpn_protocols"] = json!(["h2"]);
        context["tls_params"] =
            json!({"tls_minimum_protocol_version": "TLSv1_3", "tls_maximum_protocol_version": "TLSv1_3"});
        context
    }

    fn certificate(&self) -> Value {
        json!({"certificate_chain": self.file("tls.crt"), "private_key": self.file("tls.key")})
    }

    fn ca(&self) -> Value {
        json!({
            "trusted_ca": self.file("ca.crt"),
            "match_typed_subject_alt_names": [{"san_type": "DNS", "matcher": {"exact": SERVER_NAME}}],
        })
    }

    fn file(&self, name: &str) -> Value {
        json!({"filename": self.cert_dir.join(name).to_string_lossy()})
    }
}

/// Envoy accepts on no listener, this one included, until its first configuration is whole.
fn own_listener(name: &str, port: u16, pod: Pod, routes: &Value, filter: Option<Value>) -> Value {
    let last = json!({"name": "router", "typed_config": {"@type": type_url("envoy.extensions.filters.http.router.v3.Router")}});
    // A socket for each family, since Envoy keeps a tenant's listener off this port only if their addresses are equal.
    let on = |any| json!({"socket_address": {"address": any, "port_value": port}});
    json!({
        "name": name,
        // `envoy-drain` waits for no connection of these.
        "stat_prefix": format!("admin_{name}"),
        "address": on("0.0.0.0"),
        "additional_addresses": Vec::from_iter(pod.has_ipv6.then(|| json!({"address": on("::")}))),
        // An overloaded Envoy that turned unready would pass its load on to the others, and overload them too.
        "ignore_global_conn_limit": true,
        "bypass_overload_manager": true,
        "filter_chains": [{"filters": [{"name": "http", "typed_config": {
            "@type": type_url("envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager"),
            "stat_prefix": name,
            "route_config": routes,
            "common_http_protocol_options": {"idle_timeout": "10s"},
            "request_headers_timeout": "10s",
            "http_filters": filter.into_iter().chain([last]).collect::<Vec<_>>(),
        }}]}],
    })
}

/// Unlike a route's fixed answer, this one follows the admin interface's /healthcheck/fail.
fn health_check() -> Value {
    json!({"name": "health", "typed_config": {
        "@type": type_url("envoy.extensions.filters.http.health_check.v3.HealthCheck"),
        "pass_through_mode": false,
        "headers": [{"name": ":path", "string_match": {"prefix": "/ready"}}],
    }})
}

fn sds_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}.json"))
}

fn type_url(name: &str) -> String {
    format!("type.googleapis.com/{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        let parsed = |text: &str| text.parse::<XdsAddress>().ok().map(|address| (address.host, address.port));
        assert_eq!(parsed("marline.system:18000"), Some(("marline.system".into(), 18000)));
        assert_eq!(parsed("[fd00::1]:1"), Some(("fd00::1".into(), 1)));
        for bad in ["marline", ":18000", "a:0", "a:70000", "fd00::1:80", "[a]:1", "https://a:1"] {
            assert_eq!(parsed(bad), None, "{bad}");
        }
    }
}
