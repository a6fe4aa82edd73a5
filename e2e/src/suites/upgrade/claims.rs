//! Hostnames and ports. The rival is older and first by name, so it wins wherever the holder is forgotten.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::api::{Patch, PatchParams};
use marline_api::listeners::ListenerSet;
use serde_json::json;
use tokio::process::Command;

use super::stage::Stage;
use crate::{
    rig::{Envoy, eventually, process::output, wait_condition, wait_ready, wait_reason, write_file},
    traffic::{self, Authority, Backend, Connection, Fleet, Http},
};

const HOST: &str = "www.shop.test";
/// A listener's, for both TCP and UDP, and a LoadBalancer Service's.
const PORTS: [u16; 2] = [5000, 5100];

pub struct Claims {
    pub envoy: Envoy,
    fleet: Fleet,
    authority: Authority,
    _backends: Vec<Backend>,
}

impl Claims {
    pub async fn store(stage: &Stage) -> Result<Self> {
        let cluster = &stage.cluster;
        let address = Patch::Merge(json!({"status": {"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}}}));
        cluster
            .namespaced::<Service>("edge")
            .patch_status("envoy", &PatchParams::default(), &address)
            .await?;
        let (fleet, authority) = (Fleet::new(cluster, "edge", "envoy"), Authority::new("tenants")?);
        let envoy = start_envoy(stage, &fleet).await?;

        let mut backends = Vec::new();
        for (tenant, name, [listener, service]) in
            [("rival", "rival.test", [5001, 5101]), ("shop", HOST, PORTS)]
        {
            let backend = Backend::start(tenant).await?;
            cluster.apply_object(&authority.issue(&[HOST])?.secret(tenant, "tls")).await?;
            cluster.apply_object(&Backend::service(tenant, "app")).await?;
            for owner in ["app", "game"] {
                cluster.apply_object(&Backend::slice(tenant, owner, &[&backend])).await?;
            }
            cluster.apply(&site(tenant, name, listener)).await?;
            cluster.apply(&game(tenant, service)).await?;
            wait_ready(&cluster.namespaced::<ListenerSet>(tenant), "site").await?;
            wait_for_game(stage, tenant, "False").await?;
            backends.push(backend);
        }
        cluster.apply(&[site("rival", HOST, PORTS[0]), game("rival", PORTS[1])].join("\n---\n")).await?;
        wait_reason(&cluster.namespaced::<ListenerSet>("rival"), "site", "HostnameConflict").await?;
        wait_for_game(stage, "rival", "True").await?;
        Ok(Self { envoy, fleet, authority, _backends: backends })
    }

    /// Uses every claim, on new connections.
    pub async fn work(&self) -> Result<()> {
        self.lead_to("shop").await
    }

    /// Waits until Envoy has found the new leader.
    pub async fn wait_for_envoy(&self) -> Result<()> {
        eventually("Envoy is connected", || async {
            ensure!(self.envoy.stat("control_plane.connected_state").await? == 1, "it is not");
            Ok(())
        })
        .await
    }

    /// The Envoy that the release's bootstrap started takes this build's changes.
    pub async fn change(&self, stage: &Stage) -> Result<()> {
        let later = site("shop", "later.shop.test", 5002).replace("name: site", "name: later");
        stage.cluster.apply(&later).await?;
        wait_ready(&stage.cluster.namespaced::<ListenerSet>("shop"), "later").await?;
        eventually("the new port is served", || async {
            echoes(&mut traffic::connect(self.fleet.tcp(5002).await?).await?, "shop").await
        })
        .await?;
        // It lacks what shards need, and must go on without them.
        let shards = r#"{"spec": {"traffic": {"tlsShards": 4}}}"#;
        stage
            .cluster
            .kubectl(&["patch", "-n=edge", "envoyfleet/envoy", "--type=merge", "-p", shards])
            .await?;
        wait_reason(
            &stage.cluster.namespaced::<marline_api::listeners::EnvoyFleet>("edge"),
            "envoy",
            "BootstrapOutdated",
        )
        .await?;
        let stats = self.envoy.admin("/stats?filter=update_rejected").await?;
        ensure!(stats.lines().all(|line| line.ends_with(": 0")), "Envoy rejected an update:\n{stats}");
        Ok(())
    }

    /// The holder leaves, which shows that nothing but its claims kept the rival out.
    pub async fn release(&self, stage: &Stage) -> Result<()> {
        stage.cluster.delete(&[site("shop", HOST, PORTS[0]), game("shop", PORTS[1])].join("\n---\n")).await?;
        eventually("the rival has it all", || self.lead_to("rival")).await
    }

    async fn lead_to(&self, tenant: &str) -> Result<()> {
        answers(&mut self.https().await?, tenant).await?;
        for port in PORTS {
            echoes(&mut traffic::connect(self.fleet.tcp(port).await?).await?, tenant).await?;
        }
        let answer = traffic::datagram(self.fleet.udp(PORTS[0]).await?, "ping").await?;
        ensure!(answer == format!("{tenant} ping"), "UDP gave {answer}");
        Ok(())
    }

    /// Connects to the contested listener's port.
    pub async fn tcp(&self) -> Result<Connection> {
        traffic::connect(self.fleet.tcp(PORTS[0]).await?).await
    }

    pub async fn https(&self) -> Result<Http> {
        let connection = traffic::connect(SocketAddr::from((Ipv4Addr::LOCALHOST, 10443))).await?;
        connection.tls(self.authority.client(None)?, HOST).await?.http().await
    }
}

pub async fn answers(connection: &mut Http, tenant: &str) -> Result<()> {
    let answer = connection.get(HOST, "/").await?.summary();
    ensure!(answer == tenant, "HTTPS gave {answer}");
    Ok(())
}

pub async fn echoes(connection: &mut Connection, tenant: &str) -> Result<()> {
    let answer = connection.say("ping").await?;
    ensure!(answer == format!("{tenant} ping"), "TCP gave {answer}");
    Ok(())
}

/// With the release's own `envoy-bootstrap`, and only the flags that it has.
async fn start_envoy(stage: &Stage, fleet: &Fleet) -> Result<Envoy> {
    let (folder, mut command) = (fleet.mount_secret().await?, Command::new(stage.release.binary()?));
    command.args([
        "envoy-bootstrap",
        "--fleet=edge/envoy",
        "--ready-port=10900",
        &format!("--xds-address={}", stage.xds),
    ]);
    command.arg("--sds-dir").arg(folder.with_extension("sds")).arg("--cert-dir").arg(folder);
    Envoy::start(&write_file("released-bootstrap.json", output(&mut command).await?)?).await
}

async fn wait_for_game(stage: &Stage, tenant: &str, in_error: &str) -> Result<()> {
    let services = stage.cluster.namespaced::<Service>(tenant);
    wait_condition(&services, "game", "LoadBalancerPortsError", in_error, |it| it.status == in_error)
        .await
        .map(drop)
}

fn site(tenant: &str, hostname: &str, port: u16) -> String {
    format!(
        "
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {{name: site, namespace: {tenant}}}
spec:
  fleet: {{namespace: edge, name: envoy}}
  listeners:
    - {{name: web, protocol: HTTPS, hostname: {hostname}, tls: {{secretName: tls}}, routes: [{{backends: [{{name: app, port: 80}}]}}]}}
    - {{name: raw, protocol: TCP, port: {port}, backends: [{{name: app, port: 7}}]}}
    - {{name: voice, protocol: UDP, port: {port}, backends: [{{name: app, port: 7}}]}}"
    )
}

fn game(tenant: &str, port: u16) -> String {
    format!(
        "
apiVersion: v1
kind: Service
metadata: {{name: game, namespace: {tenant}}}
spec: {{type: LoadBalancer, loadBalancerClass: marline.dev/public, ports: [{{name: tcp, port: {port}}}]}}"
    )
}
