//! Short ways to say what tenants do with Gateway API. An object is named as in `HTTPRoute shop/site`.

use anyhow::{Context, Result};
use kube::{Api, api::DynamicObject};

pub use crate::suites::listeners::world::{EDGE, NOTHING, OPEN, SHARED_PORTS, World, same};
use crate::{
    rig::{
        Cluster, Envoy, eventually,
        gateway::{self, CONTROLLER, VERSION},
    },
    traffic::{Fleet, Reply},
};

pub const FROM_ALL: &str = "allowedRoutes: {namespaces: {from: All}}";
pub const SERVED: &[&str] = &["Accepted=True", "ResolvedRefs=True", "Programmed=True"];

impl World {
    /// With every CRD, and the classes of [`World::add_classes`].
    pub async fn with_gateway_api() -> Result<Self> {
        let cluster = Cluster::start().await?;
        cluster.install_gateway_api().await?;
        let world = Self::on(cluster, &[]).await?;
        world.add_classes().await?;
        Ok(world)
    }

    /// The Gateways of `shared` are on the fleet `edge/envoy`, and those of `own` follow the profile `edge/class`.
    pub async fn add_classes(&self) -> Result<()> {
        self.put("EnvoyProfile edge/class", "traffic: {accessLog: {format: JSON}}").await?;
        for (class, kind, name) in [("shared", "EnvoyFleet", "envoy"), ("own", "EnvoyProfile", "class")] {
            let parameters = format!("group: marline.dev, kind: {kind}, namespace: {EDGE}, name: {name}");
            let spec = format!("controllerName: {CONTROLLER}, parametersRef: {{{parameters}}}");
            self.put(&format!("GatewayClass {class}"), &spec).await?;
        }
        Ok(())
    }

    pub async fn put(&self, object: &str, spec: &str) -> Result<()> {
        self.cluster.apply(&manifest(object, spec)?).await
    }

    pub async fn remove(&self, object: &str) -> Result<()> {
        self.cluster.delete(&manifest(object, "")?).await
    }

    pub async fn gateway(&self, key: &str, class: &str, listeners: &[impl AsRef<str>]) -> Result<()> {
        let listeners: Vec<_> = listeners.iter().map(|fields| format!("{{{}}}", fields.as_ref())).collect();
        let spec = format!("gatewayClassName: {class}, listeners: [{}]", listeners.join(", "));
        self.put(&format!("Gateway {key}"), &spec).await
    }

    /// An HTTPRoute. Its parent and each rule are the fields of YAML maps, and an empty hostname is none.
    pub async fn route(
        &self,
        key: &str,
        parent: &str,
        hostname: &str,
        rules: &[impl AsRef<str>],
    ) -> Result<()> {
        let rules: Vec<_> = rules.iter().map(|fields| format!("{{{}}}", fields.as_ref())).collect();
        let spec =
            format!("parentRefs: [{{{parent}}}], hostnames: [{hostname}], rules: [{}]", rules.join(", "));
        self.put(&format!("HTTPRoute {key}"), &spec).await
    }

    pub async fn tcp_route(&self, key: &str, parent: &str, backend: &str) -> Result<()> {
        let spec =
            format!("parentRefs: [{{{parent}}}], rules: [{{backendRefs: [{{name: {backend}, port: 7}}]}}]");
        self.put(&format!("TCPRoute {key}"), &spec).await
    }

    /// Starts an Envoy for a Gateway that has its own, and sends [`World::fetch`] there from now on.
    pub async fn enter(&mut self, namespace: &str, gateway: &str) -> Result<Envoy> {
        self.fleet = Fleet::of_gateway(&self.cluster, namespace, gateway).await?;
        self.fleet.start_envoy_with(self.operator.xds_address(), &["--metrics-port=10901"]).await
    }

    pub fn api_of<'a>(&self, object: &'a str) -> Result<(Api<DynamicObject>, &'a str)> {
        let (kind, namespace, name) = split(object)?;
        Ok((self.cluster.gateway_api(kind, namespace), name))
    }

    pub async fn read(&self, object: &str) -> Result<DynamicObject> {
        let (api, name) = self.api_of(object)?;
        Ok(api.get(name).await?)
    }

    /// Waits until it [`gateway::has`] these conditions.
    pub async fn is(&self, object: &str, expected: &[&str]) -> Result<DynamicObject> {
        eventually(&format!("{object} has {expected:?}"), || async {
            let found = self.read(object).await?;
            gateway::has(&found, expected).map(|()| found)
        })
        .await
    }

    /// The whole reply to a GET on port 80.
    pub async fn get(&self, host: &str, path: &str) -> Result<Reply> {
        self.tcp(80).await?.http().await?.get(host, path).await
    }
}

/// The fields of a listener on port 80.
pub fn http(name: &str, hostname: &str) -> String {
    format!("name: {name}, protocol: HTTP, port: 80, hostname: '{hostname}'")
}

/// The same on port 443. `secret` is the fields of a reference.
pub fn https(name: &str, hostname: &str, secret: &str) -> String {
    format!(
        "name: {name}, protocol: HTTPS, port: 443, hostname: '{hostname}', tls: {{certificateRefs: [{{{secret}}}]}}"
    )
}

pub fn tcp(name: &str, port: u16) -> String {
    format!("name: {name}, protocol: TCP, port: {port}")
}

/// The fields of a rule that sends everything to `backend`.
pub fn to(backend: &str) -> String {
    format!("backendRefs: [{{name: {backend}, port: 80}}]")
}

/// The same for one kind of match on the path.
pub fn at(type_: &str, path: &str, backend: &str) -> String {
    format!("matches: [{{path: {{type: {type_}, value: '{path}'}}}}], {}", to(backend))
}

/// The filter with which a rule signs its replies, in the header `x-rule`.
pub fn signed(value: &str) -> String {
    format!(
        "filters: [{{type: ResponseHeaderModifier, responseHeaderModifier: {{set: [{{name: x-rule, value: '{value}'}}]}}}}]"
    )
}

fn manifest(object: &str, spec: &str) -> Result<String> {
    let (kind, namespace, name) = split(object)?;
    let version = if kind == "EnvoyProfile" { "marline.dev/v1alpha1" } else { VERSION };
    let namespace = namespace.map(|it| format!("namespace: {it}, ")).unwrap_or_default();
    Ok(format!(
        "apiVersion: {version}\nkind: {kind}\nmetadata: {{{namespace}name: {name}}}\nspec: {{{spec}}}\n"
    ))
}

fn split(object: &str) -> Result<(&str, Option<&str>, &str)> {
    let (kind, key) = object.split_once(' ').context("expected a kind and a name")?;
    Ok(key.split_once('/').map_or((kind, None, key), |(namespace, name)| (kind, Some(namespace), name)))
}
