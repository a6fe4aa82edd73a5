//! A cluster with the operator, one fleet and its Envoy, and short ways to say what tenants do on it.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::api::{Patch, PatchParams};
use marline_api::{
    Condition,
    listeners::{EnvoyFleet, ListenerSet, ListenerStatus},
};
use serde_json::Value;

use crate::{
    rig::{self, Cluster, Envoy, Operator, eventually},
    traffic::{self, Authority, Backend, Connection, Fleet, Leaf},
};

pub const EDGE: &str = "edge";
pub const SHARED_PORTS: &str =
    "ports: [{name: http, port: 80, targetPort: 10080}, {name: https, port: 443, targetPort: 10443}]";
/// Lets every namespace claim any name under `.test`, and most ports.
pub const OPEN: &str =
    "grants: [{namespaceSelector: {}, hostnames: ['*.test'], ports: ['53', '443', '5000-5999', '64565']}]";

pub struct World {
    pub operator: Operator,
    pub cluster: Cluster,
    pub fleet: Fleet,
    pub ca: Authority,
}

impl World {
    /// With the fleet `edge/envoy`, a ClusterIP Service and these fields of its spec.
    pub async fn start(fleet: &str) -> Result<(Self, Envoy)> {
        let world = Self::without_fleet(&[]).await?;
        let envoy = world.open(SHARED_PORTS, fleet).await?;
        Ok((world, envoy))
    }

    pub async fn without_fleet(flags: &[&str]) -> Result<Self> {
        Self::on(Cluster::start().await?, flags).await
    }

    pub async fn on(cluster: Cluster, flags: &[&str]) -> Result<Self> {
        let operator =
            Operator::builder(&cluster).args(["--controllers=listeners"]).args(flags.iter().copied());
        let (operator, fleet) = (operator.start().await?, Fleet::new(&cluster, EDGE, "envoy"));
        let world = Self { operator, cluster, fleet, ca: Authority::new("tenants")? };
        world.namespace(EDGE, "").await?;
        Ok(world)
    }

    /// Creates the Service and the fleet, and starts an Envoy.
    pub async fn open(&self, service: &str, fleet: &str) -> Result<Envoy> {
        self.apply_service(EDGE, "envoy", service).await?;
        self.apply_fleet(fleet).await?;
        let envoy = self.fleet.start_envoy(self.operator.xds_address()).await?;
        self.fleet_is("Programmed").await?;
        Ok(envoy)
    }

    pub async fn apply_fleet(&self, fields: &str) -> Result<()> {
        self.cluster
            .apply(&manifest("EnvoyFleet", EDGE, "envoy", &format!("serviceName: envoy, {fields}")))
            .await
    }

    pub async fn fleet_is(&self, reason: &str) -> Result<EnvoyFleet> {
        rig::wait_reason(&self.cluster.namespaced(EDGE), "envoy", reason).await
    }

    pub async fn apply_service(&self, namespace: &str, name: &str, spec: &str) -> Result<()> {
        self.cluster.apply(&manifest("Service", namespace, name, spec)).await
    }

    /// Writes a Service's status as a cloud's controller would.
    pub async fn cloud_reports(&self, status: Value) -> Result<()> {
        let patch = Patch::Merge(serde_json::json!({"status": status}));
        self.cluster
            .namespaced::<Service>(EDGE)
            .patch_status("envoy", &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }

    pub async fn namespace(&self, name: &str, labels: &str) -> Result<()> {
        self.cluster
            .apply(&format!(
                "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}, labels: {{{labels}}}}}}}"
            ))
            .await
    }

    /// A namespace with a backend and a Service of the same name, and a Secret `tls` for these names.
    pub async fn tenant(&self, name: &str, hostnames: &[&str]) -> Result<Backend> {
        self.namespace(name, &format!("team: {name}")).await?;
        if !hostnames.is_empty() {
            self.certificate(name, "tls", hostnames).await?;
        }
        self.backend(name, name).await
    }

    pub async fn backend(&self, namespace: &str, name: &str) -> Result<Backend> {
        let backend = Backend::start(name).await?;
        self.cluster.apply_object(&Backend::service(namespace, name)).await?;
        self.cluster.apply_object(&Backend::slice(namespace, name, &[&backend])).await?;
        Ok(backend)
    }

    pub async fn certificate(&self, namespace: &str, name: &str, hostnames: &[&str]) -> Result<Leaf> {
        let leaf = self.ca.issue(hostnames)?;
        self.cluster.apply_object(&leaf.secret(namespace, name)).await?;
        Ok(leaf)
    }

    /// Applies the set `namespace/name`, whose listeners are given as the fields of YAML maps.
    pub async fn set(&self, set: &str, listeners: &[impl AsRef<str>]) -> Result<()> {
        let listeners: Vec<_> = listeners.iter().map(|fields| format!("{{{}}}", fields.as_ref())).collect();
        let spec =
            format!("fleet: {{namespace: {EDGE}, name: envoy}}, listeners: [{}]", listeners.join(", "));
        let (namespace, name) = split(set)?;
        self.cluster.apply(&manifest("ListenerSet", namespace, name, &spec)).await
    }

    /// [`World::set`], and waits until it is ready.
    pub async fn serve(&self, set: &str, listeners: &[impl AsRef<str>]) -> Result<ListenerSet> {
        self.set(set, listeners).await?;
        self.set_is(set, "Programmed").await
    }

    pub async fn delete(&self, kind: &str, object: &str) -> Result<()> {
        let (namespace, name) = split(object)?;
        self.cluster.delete(&manifest(kind, namespace, name, "")).await
    }

    pub async fn set_is(&self, set: &str, reason: &str) -> Result<ListenerSet> {
        let (namespace, name) = split(set)?;
        rig::wait_reason(&self.cluster.namespaced(namespace), name, reason).await.context(set.to_owned())
    }

    /// Waits until a listener's conditions include `expected`, written as `Type=Status Reason`.
    pub async fn listener_is(&self, set: &str, listener: &str, expected: &str) -> Result<ListenerStatus> {
        let (namespace, name) = split(set)?;
        eventually(&format!("{listener} of {set} is {expected}"), || async {
            let set = self.cluster.namespaced::<ListenerSet>(namespace).get(name).await?;
            let status = set.status.filter(|status| status.observed_generation == set.metadata.generation);
            let found =
                status.and_then(|status| status.listeners.into_iter().find(|each| each.name == listener));
            let found = found.context("it has no current status")?;
            ensure!(
                found.conditions.iter().any(|each| brief(each) == expected),
                "it is {:#?}",
                found.conditions
            );
            Ok(found)
        })
        .await
    }

    pub async fn tcp(&self, port: u16) -> Result<Connection> {
        traffic::connect(self.fleet.tcp(port).await?).await
    }

    pub async fn tls(&self, port: u16, server_name: &str) -> Result<Connection> {
        self.tcp(port).await?.tls(self.ca.client(None)?, server_name).await
    }

    /// Waits until a set's own conditions are exactly these, each written as `Type=Status Reason`.
    pub async fn conditions_are(&self, set: &str, expected: &[&str]) -> Result<ListenerSet> {
        let (namespace, name) = split(set)?;
        eventually(&format!("{set} has {expected:?}"), || async {
            let set = self.cluster.namespaced::<ListenerSet>(namespace).get(name).await?;
            let conditions = set.status.iter().flat_map(|status| &status.conditions);
            same(&conditions.map(brief).collect::<Vec<_>>(), expected).map(|()| set.clone())
        })
        .await
    }

    /// Uses a URL of scheme `http`, `https`, `tls`, `tcp` or `udp` on a new connection, through the fleet's
    /// Service. The answer is the name of the backend, or the [`traffic::Reply::summary`].
    pub async fn fetch(&self, url: &str) -> Result<String> {
        let url: http::Uri = url.parse()?;
        let (scheme, host) = url.scheme_str().zip(url.host()).context("not a URL")?;
        let port = url.port_u16().unwrap_or(if scheme == "http" { 80 } else { 443 });
        let name_in = |answer: String| Ok(answer.strip_suffix(" ping").context(answer.clone())?.to_owned());
        let mut connection = match scheme {
            "udp" => return name_in(traffic::datagram(self.fleet.udp(port).await?, "ping").await?),
            "http" | "tcp" => self.tcp(port).await?,
            _ => self.tls(port, host).await?,
        };
        if !scheme.starts_with("http") {
            return name_in(connection.say("ping").await?);
        }
        let authority = url.authority().map_or(host, |authority| authority.as_str());
        let path = url.path_and_query().map_or("/", |path| path.as_str());
        Ok(connection.http().await?.get(authority, path).await?.summary())
    }

    /// Waits until each URL gives its answer. [`NOTHING`] stands for a failure to get any.
    pub async fn answers(&self, expected: &[(&str, &str)]) -> Result<()> {
        for expectation in expected {
            eventually(&format!("{expectation:?}"), || self.answers_now(std::slice::from_ref(expectation)))
                .await?;
        }
        Ok(())
    }

    /// Like [`World::answers`], at the first attempt.
    pub async fn answers_now(&self, expected: &[(&str, &str)]) -> Result<()> {
        for (url, expected) in expected {
            let answer = self.fetch(url).await;
            ensure!(
                answer.as_deref().unwrap_or(NOTHING) == *expected,
                "{url} gave {answer:?}, not {expected}"
            );
        }
        Ok(())
    }

    /// Waits until the ports that marline added to the fleet's Service are exactly these, by name.
    pub async fn added_ports_are(&self, expected: &[&str]) -> Result<()> {
        eventually("the fleet's Service has the right ports", || async {
            let names = self.fleet.ports().await?.into_iter().filter_map(|port| port.name);
            let mut added: Vec<_> =
                names.filter_map(|name| Some(name.strip_prefix("marline-")?.to_owned())).collect();
            added.sort();
            same(&added, expected)
        })
        .await
    }
}

pub const NOTHING: &str = "no answer";

pub fn same<A: PartialEq<B> + Debug + ?Sized, B: Debug + ?Sized>(found: &A, expected: &B) -> Result<()> {
    ensure!(found == expected, "found {found:?}, expected {expected:?}");
    Ok(())
}

pub fn brief(condition: &Condition) -> String {
    format!("{}={} {}", condition.type_, condition.status, condition.reason)
}

pub fn manifest(kind: &str, namespace: &str, name: &str, spec: &str) -> String {
    let version = if matches!(kind, "EnvoyFleet" | "ListenerSet") { "marline.dev/v1alpha1" } else { "v1" };
    format!(
        "apiVersion: {version}\nkind: {kind}\nmetadata: {{namespace: {namespace}, name: {name}}}\nspec: {{{spec}}}\n"
    )
}

/// The fields of an HTTP listener that sends everything to `backend`.
pub fn http(name: &str, hostname: &str, backend: &str) -> String {
    format!(
        "name: {name}, protocol: HTTP, hostname: '{hostname}', routes: [{{backends: [{{name: {backend}, port: 80}}]}}]"
    )
}

/// The same for HTTPS, with the Secret `tls`.
pub fn https(name: &str, hostname: &str, backend: &str) -> String {
    http(name, hostname, backend).replace("protocol: HTTP,", "protocol: HTTPS, tls: {secretName: tls},")
}

/// The same for TLS that Envoy ends.
pub fn tls(name: &str, hostname: &str, backend: &str) -> String {
    format!(
        "name: {name}, protocol: TLS, hostname: '{hostname}', tls: {{secretName: tls}}, backends: [{{name: {backend}, port: 7}}]"
    )
}

/// The same for TCP or UDP.
pub fn stream(name: &str, protocol: &str, port: u16, backend: &str) -> String {
    format!("name: {name}, protocol: {protocol}, port: {port}, backends: [{{name: {backend}, port: 7}}]")
}

pub fn on_port(port: u16, listener: impl AsRef<str>) -> String {
    format!("port: {port}, {}", listener.as_ref())
}

fn split(object: &str) -> Result<(&str, &str)> {
    object.split_once('/').context("expected namespace/name")
}
