//! What a ListenerSet declares.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hostname, ListenerSetStatus, PathPrefix, Timeout, Transport};
use crate::{Cidr, DnsLabel, ObjectName};

/// The fleet, and what it should serve.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(
    group = "marline.dev",
    version = "v1alpha1",
    kind = "ListenerSet",
    namespaced,
    shortname = "mls",
    status = "ListenerSetStatus",
    derive = "PartialEq",
    doc = "A tenant's HTTP, HTTPS, TLS, TCP and UDP listeners on a shared EnvoyFleet.",
    printcolumn(name = "Fleet", type_ = "string", json_path = ".status.fleet"),
    printcolumn(name = "Programmed", type_ = "string", json_path = ".status.programmed"),
    printcolumn(name = "Address", type_ = "string", json_path = ".status.address"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ListenerSetSpec {
    /// The EnvoyFleet to serve on. It must grant this namespace what the listeners claim.
    pub fleet: FleetRef,

    /// What to serve. A listener that is refused leaves the others serving.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(min = 1, max = 64))]
    pub listeners: Vec<Listener>,
}

/// Names an EnvoyFleet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FleetRef {
    /// Its namespace. Omitted: this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<DnsLabel>,

    /// Its name.
    pub name: ObjectName,
}

const NEEDS_PORT: &str = "TCP and UDP listeners need a port";
const NEEDS_HOSTNAME: &str =
    "HTTPS and TLS listeners need a hostname, as do HTTP listeners on the shared port";
const TAKES_NO_HOSTNAME: &str = "TCP and UDP carry no hostname: remove it, or use protocol TLS";
const TLS_FITS: &str = "HTTPS and TLS listeners need tls, and the others take none";
const PASSTHROUGH_IS_TLS: &str =
    "Passthrough needs protocol TLS, as Envoy cannot route requests that it cannot read";
const ROUTES_FIT: &str = "only HTTP and HTTPS listeners take routes; the others have backends";
const BACKENDS_FIT: &str =
    "TLS, TCP and UDP listeners need backends; HTTP and HTTPS listeners put them under routes";
const PROXY_FITS: &str =
    "only TCP and TLS listeners can send a PROXY header; HTTP backends get x-forwarded-for";
const SOME_WEIGHT: &str = "at least one backend needs a weight above 0";

/// One port, or one hostname on a port.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.port) || !(self.protocol in ['TCP', 'UDP'])", "message": NEEDS_PORT, "fieldPath": ".port"},
    {
        "rule": "has(self.hostname) || self.protocol in ['TCP', 'UDP'] || (self.protocol == 'HTTP' && has(self.port))",
        "message": NEEDS_HOSTNAME,
        "fieldPath": ".hostname",
    },
    {
        "rule": "!has(self.hostname) || !(self.protocol in ['TCP', 'UDP'])",
        "message": TAKES_NO_HOSTNAME,
        "fieldPath": ".hostname",
    },
    {"rule": "has(self.tls) == (self.protocol in ['HTTPS', 'TLS'])", "message": TLS_FITS, "fieldPath": ".tls"},
    {
        "rule": "!has(self.tls) || self.tls.mode != 'Passthrough' || self.protocol == 'TLS'",
        "message": PASSTHROUGH_IS_TLS,
        "fieldPath": ".tls",
    },
    {"rule": "!has(self.routes) || self.protocol in ['HTTP', 'HTTPS']", "message": ROUTES_FIT, "fieldPath": ".routes"},
    {
        "rule": "has(self.backends) != (self.protocol in ['HTTP', 'HTTPS'])",
        "message": BACKENDS_FIT,
        "fieldPath": ".backends",
    },
    {
        "rule": "!has(self.sendProxyProtocol) || !self.sendProxyProtocol || self.protocol in ['TCP', 'TLS']",
        "message": PROXY_FITS,
        "fieldPath": ".sendProxyProtocol",
    },
]))]
pub struct Listener {
    /// Identifies it in this set and in the status.
    pub name: DnsLabel,

    /// HTTP, HTTPS, TLS, TCP or UDP.
    pub protocol: Protocol,

    /// A port of the fleet's Service, which marline adds if need be. Omitted: the shared insecure port for
    /// HTTP, and the shared secure port for TLS and HTTPS; HTTPS there also gets a redirect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub port: Option<u16>,

    /// The name that clients ask for, or a wildcard such as *.example.com. It belongs to one namespace
    /// across the fleet. Omitted, for HTTP on a port of its own: any name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostname: Option<Hostname>,

    /// The certificate, for HTTPS and TLS. Omit it for the other protocols.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,

    /// How long a connection, request or UDP flow may stay silent, such as 8h; 0s is for ever. Omitted: 1h,
    /// or for UDP, where each flow holds one of Envoy's sockets, 1m, and 5s on port 53.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Timeout>,

    /// The networks that clients may come from. The fleet must know its clients' addresses. Omitted: any.
    #[serde(default, rename = "allowSourceCIDRs", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub allow_source_cidrs: Option<Vec<Cidr>>,

    /// If true, each connection to a backend starts with a PROXY header of version 2, which has the client's
    /// address. For TCP and TLS. Omitted: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub send_proxy_protocol: bool,

    /// Where requests go, for HTTP and HTTPS. The longest matching pathPrefix wins. Omitted: only the
    /// HTTPRoutes and GRPCRoutes that name this set serve here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["pathPrefix"]))]
    #[schemars(length(min = 1, max = 64))]
    pub routes: Option<Vec<Route>>,

    /// Where connections or datagrams go, for TLS, TCP and UDP. Omit it for HTTP and HTTPS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name", "port"],
        "x-kubernetes-validations" = [{"rule": "self.exists(b, b.weight > 0)", "message": SOME_WEIGHT}]
    ))]
    #[schemars(length(min = 1, max = 16))]
    pub backends: Option<Vec<Backend>>,
}

/// What a listener speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Protocol {
    /// Plain HTTP, routed by host and path.
    Http,
    /// HTTP over TLS, routed by server name and path.
    Https,
    /// Any stream over TLS, routed by server name.
    Tls,
    /// Every connection to the port.
    Tcp,
    /// Every datagram to the port.
    Udp,
}

impl Protocol {
    /// What carries it.
    pub fn transport(self) -> Transport {
        if self == Self::Udp { Transport::Udp } else { Transport::Tcp }
    }
}

const SECRET_FITS: &str = "Terminate needs a secretName, and Passthrough takes none";
const CLIENT_CA_TERMINATES: &str = "client certificates can be checked only in mode Terminate";

/// How TLS is handled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.secretName) == (self.mode == 'Terminate')", "message": SECRET_FITS, "fieldPath": ".secretName"},
    {
        "rule": "!has(self.clientCAConfigMapName) || self.mode == 'Terminate'",
        "message": CLIENT_CA_TERMINATES,
        "fieldPath": ".clientCAConfigMapName",
    },
]))]
pub struct Tls {
    /// Terminate, or Passthrough to leave TLS to the backend. Omitted: Terminate.
    #[serde(default)]
    pub mode: TlsMode,

    /// A Secret of this namespace with tls.crt and tls.key. Omit it for Passthrough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<ObjectName>,

    /// A ConfigMap of this namespace with ca.crt. Clients must present a certificate from one of those
    /// authorities. Omitted: they need none.
    #[serde(default, rename = "clientCAConfigMapName", skip_serializing_if = "Option::is_none")]
    pub client_ca_config_map_name: Option<ObjectName>,
}

/// Who ends TLS.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TlsMode {
    /// Envoy does.
    #[default]
    Terminate,
    /// The backend does.
    Passthrough,
}

/// Where the requests under one path go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// Matched on whole segments: /a takes /a and /a/b, but not /ab. A trailing slash is ignored. Omitted: /.
    #[serde(default)]
    pub path_prefix: PathPrefix,

    /// If true, a route of an HTTPS listener on the shared port is served over plain HTTP too, in place of
    /// the redirect, even before the certificate exists. Omitted: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub permit_insecure: bool,

    /// The limit on a whole response, such as 5s. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,

    /// The Services that share the requests.
    #[schemars(extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name", "port"],
        "x-kubernetes-validations" = [{"rule": "self.exists(b, b.weight > 0)", "message": SOME_WEIGHT}]
    ))]
    #[schemars(length(min = 1, max = 16))]
    pub backends: Vec<Backend>,
}

/// A port of a Service in this namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Backend {
    /// The Service's name.
    pub name: DnsLabel,

    /// The Service's port. Give that port appProtocol kubernetes.io/h2c or grpc for gRPC.
    #[schemars(range(min = 1))]
    pub port: u16,

    /// Its share, against the other backends' weights; 0 sends it nothing. Omitted: 1.
    #[serde(default = "one")]
    #[schemars(range(max = 10_000))]
    pub weight: u32,
}

fn one() -> u32 {
    1
}
