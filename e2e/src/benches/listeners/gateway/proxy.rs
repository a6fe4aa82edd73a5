//! The three that take turns on the Gateway's port.

use std::{fmt, process::Command, time::Duration};

use anyhow::{Context, Result};
use kube::api::DeleteParams;
use marline_api::listeners::Protocol;
use serde_json::{Value, json};

use super::{PORT, Route, Scene, gateway};
use crate::{
    benches::listeners::{apply_all, workload::GATEWAY},
    rig::{
        self, Envoy, Operator, Process, eventually,
        gateway::{CONTROLLER, VERSION},
    },
    traffic::Fleet,
};

const MINIMAL: &str = include_str!("../../../../fixtures/minimal-envoy.yaml");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Marline,
    Traefik,
    /// One static route, and no control plane.
    MinimalEnvoy,
}

pub enum Proxy {
    Marline(Box<Operator>, Envoy),
    Traefik(Process),
    MinimalEnvoy(Envoy),
}

pub fn classes(is_sharded: bool) -> Vec<Value> {
    let class = |name: &str, spec: Value| json!({"apiVersion": VERSION, "kind": "GatewayClass", "metadata": {"name": name}, "spec": spec});
    let profile =
        json!({"group": "marline.dev", "kind": "EnvoyProfile", "namespace": "default", "name": GATEWAY});
    vec![
        json!({
            "apiVersion": "marline.dev/v1alpha1", "kind": "EnvoyProfile", "metadata": {"namespace": "default", "name": GATEWAY},
            "spec": {"traffic": {"accessLog": {"format": "JSON"}, "shardRoutes": is_sharded}},
        }),
        class("marline", json!({"controllerName": CONTROLLER, "parametersRef": profile})),
        class("traefik", json!({"controllerName": "traefik.io/gateway-controller"})),
    ]
}

/// What Traefik writes on a route. It writes five a second and serves nothing meanwhile, so the others get a copy.
pub async fn status_from_traefik(scene: &Scene) -> Result<Value> {
    let (route, cluster) = (Route(0), &scene.cluster);
    apply_all(cluster, &[&route.backend(&scene.pods[0])[..], &[route.http_route()]].concat()).await?;
    let _traefik = Proxy::start(scene, Contender::Traefik, Protocol::Http).await?;
    let routes = cluster.gateway_api("HTTPRoute", Some(&route.namespace()));
    let status = eventually("Traefik writes a status", || async {
        routes.get(&route.name()).await?.data.get("status").cloned().context("there is none")
    })
    .await?;
    routes.delete(&route.name(), &DeleteParams::default()).await?;
    Ok(status)
}

impl Proxy {
    pub async fn start(scene: &Scene, contender: Contender, protocol: Protocol) -> Result<Self> {
        let cluster = &scene.cluster;
        match contender {
            Contender::Marline => {
                cluster.apply_object(&gateway("marline", protocol)).await?;
                let operator = Operator::builder(cluster)
                    .args(["--controllers=listeners"])
                    .env("RUST_LOG", "warn")
                    .start()
                    .await?;
                let fleet = Fleet::of_gateway(cluster, "default", GATEWAY).await?;
                let envoy = fleet.start_envoy_with(operator.xds_address(), &["--memory=8Gi"]).await?;
                Ok(Self::Marline(operator.into(), envoy))
            }
            Contender::Traefik => {
                cluster.apply_object(&gateway("traefik", protocol)).await?;
                let mut command = Command::new("traefik");
                command
                    .env("KUBECONFIG", cluster.kubeconfig())
                    .arg(format!("--entrypoints.web.address=:{PORT}"))
                    .args([
                        "--providers.kubernetesgateway",
                        "--providers.providersthrottleduration=0s",
                        "--accesslog.format=json",
                        "--accesslog.bufferingsize=100",
                        "--experimental.fastproxy",
                        "--global.checknewversion=false",
                        "--global.sendanonymoususage=false",
                    ]);
                Ok(Self::Traefik(Process::spawn("traefik", command)?))
            }
            Contender::MinimalEnvoy => {
                let mut config: Value =
                    serde_saphyr::from_str(&MINIMAL.replace("BACKEND", &scene.pods[0].address.to_string()))?;
                if protocol == Protocol::Https {
                    let certificate = json!({
                        "certificate_chain": {"inline_string": scene.leaf.certificate}, "private_key": {"inline_string": scene.leaf.key},
                    });
                    let context = json!({
                        "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext",
                        "common_tls_context": {"tls_certificates": [certificate]},
                    });
                    config["static_resources"]["listeners"][0]["filter_chains"][0]["transport_socket"] =
                        json!({"name": "tls", "typed_config": context});
                }
                Ok(Self::MinimalEnvoy(
                    Envoy::start(&rig::write_file("minimal.json", config.to_string())?).await?,
                ))
            }
        }
    }

    /// The last one carries the traffic.
    pub fn processes(&self) -> Vec<&Process> {
        match self {
            Self::Marline(operator, envoy) => vec![operator.process(), envoy.process()],
            Self::Traefik(process) => vec![process],
            Self::MinimalEnvoy(envoy) => vec![envoy.process()],
        }
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        self.processes().into_iter().map(Process::cpu_time).sum()
    }

    /// The operator gives up its Lease, so that the next need not wait for it.
    pub async fn stop(self) -> Result<()> {
        if let Self::Marline(operator, _) = &self {
            operator.stop().await?;
        }
        Ok(())
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Marline => "marline",
            Self::Traefik => "Traefik",
            Self::MinimalEnvoy => "minimal Envoy",
        })
    }
}
