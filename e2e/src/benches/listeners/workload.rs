//! The objects behind the routes. Nothing is shared: each route has its own ListenerSet, hostname, Service,
//! EndpointSlice and, for HTTPS, Secret.

use anyhow::Result;
use marline_api::listeners::Protocol;
use serde_json::{Value, json};

use crate::{
    rig::gateway::{CONTROLLER, VERSION},
    traffic::{Authority, Backend},
};

pub const NAMESPACES: usize = 50;
pub const CLASS: &str = "marline.dev/bench";
pub const GATEWAY: &str = "bench";

/// One route, by its number.
#[derive(Clone, Copy)]
pub struct Route(pub usize);

impl Route {
    pub fn namespace(self) -> String {
        format!("tenant-{}", self.0 % NAMESPACES)
    }

    pub fn name(self) -> String {
        format!("site-{}", self.0)
    }

    pub fn hostname(self) -> String {
        format!("site-{}.example.test", self.0)
    }

    pub fn backend(self, pod: &Backend) -> [Value; 2] {
        let (namespace, name) = (self.namespace(), self.name());
        let mut service = Backend::service(&namespace, &name);
        // Headless only because handing out cluster IPs is the slowest part of setting up.
        service["spec"] =
            json!({"clusterIP": "None", "selector": {"app": name}, "ports": [service["spec"]["ports"][0]]});
        [service, self.slice(pod)]
    }

    pub fn slice(self, pod: &Backend) -> Value {
        let mut slice = Backend::slice(&self.namespace(), &self.name(), &[pod]);
        slice["ports"] = json!([slice["ports"][0]]);
        // Traefik takes an endpoint with no conditions for one that is not ready.
        slice["endpoints"][0]["conditions"] = json!({"ready": true, "serving": true});
        slice
    }

    pub fn secret(self, ca: &Authority) -> Result<Value> {
        Ok(ca.issue(&[&self.hostname()])?.secret(&self.namespace(), &self.name()))
    }

    pub fn set(self, protocol: Protocol) -> Value {
        let routes = json!([{"backends": [{"name": self.name(), "port": 80}]}]);
        let mut listener =
            json!({"name": "web", "protocol": protocol, "hostname": self.hostname(), "routes": routes});
        if protocol == Protocol::Https {
            listener["tls"] = json!({"secretName": self.name()});
        }
        json!({
            "apiVersion": "marline.dev/v1alpha1", "kind": "ListenerSet",
            "metadata": {"namespace": self.namespace(), "name": self.name()},
            "spec": {"fleet": {"namespace": "default", "name": "envoy"}, "listeners": [listener]},
        })
    }

    /// What [`Route::set`] says for HTTP, on the [`gateway`].
    pub fn http_route(self) -> Value {
        json!({
            "apiVersion": VERSION, "kind": "HTTPRoute",
            "metadata": {"namespace": self.namespace(), "name": self.name()},
            "spec": {
                "parentRefs": [{"namespace": "default", "name": GATEWAY}],
                "hostnames": [self.hostname()],
                "rules": [{"backendRefs": [{"name": self.name(), "port": 80}]}],
            },
        })
    }
}

/// A fleet whose Envoy binds `base` + 80 and `base` + 443, and its Service.
pub fn fleet(base: u16) -> [Value; 2] {
    let metadata = json!({"namespace": "default", "name": "envoy"});
    let ports = [("http", 80), ("https", 443)]
        .map(|(name, port)| json!({"name": name, "port": port, "targetPort": base + port}));
    let spec =
        json!({"serviceName": "envoy", "loadBalancerClass": CLASS, "grants": [{"namespaceSelector": {}}]});
    [
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": ports}}),
        json!({"apiVersion": "marline.dev/v1alpha1", "kind": "EnvoyFleet", "metadata": metadata, "spec": spec}),
    ]
}

/// A Gateway whose own Envoy binds `base` + 80 for every namespace, and its class.
pub fn gateway(base: u16) -> [Value; 2] {
    let listener = json!({"name": "web", "protocol": "HTTP", "port": base + 80, "allowedRoutes": {"namespaces": {"from": "All"}}});
    [
        json!({"apiVersion": VERSION, "kind": "GatewayClass", "metadata": {"name": GATEWAY}, "spec": {"controllerName": CONTROLLER}}),
        json!({
            "apiVersion": VERSION, "kind": "Gateway", "metadata": {"namespace": "default", "name": GATEWAY},
            "spec": {"gatewayClassName": GATEWAY, "listeners": [listener]},
        }),
    ]
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}
