//! A fleet as its pods and its clients meet it.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    os::unix::fs::symlink,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result, bail};
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{Secret, Service, ServicePort},
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::Api;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    process::Command,
};

use super::Leaf;
use crate::rig::{self, Cluster, Envoy, Operator, eventually, process::output};

/// An EnvoyFleet whose Service has the same name, or a Gateway's own Envoys.
pub struct Fleet {
    /// What its Envoys call themselves.
    identity: String,
    /// That of its Service.
    name: String,
    secret: String,
    services: Api<Service>,
    secrets: Api<Secret>,
}

impl Fleet {
    /// A handle on it. It need not exist yet.
    pub fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        let (services, secrets) = (cluster.namespaced(namespace), cluster.namespaced(namespace));
        Self {
            identity: format!("{namespace}/{name}"),
            name: name.into(),
            secret: format!("{name}-xds"),
            services,
            secrets,
        }
    }

    /// A Gateway's, as its pods would be told of it. Waits for the Deployment.
    pub async fn of_gateway(cluster: &Cluster, namespace: &str, gateway: &str) -> Result<Self> {
        let (name, deployments) = (format!("marline-{gateway}"), cluster.namespaced::<Deployment>(namespace));
        let deployment =
            eventually("the Gateway has its Deployment", || async { Ok(deployments.get(&name).await?) })
                .await?;
        let pod = deployment.spec.and_then(|it| it.template.spec).context("the Deployment has no pod")?;
        let mut args = pod.init_containers.iter().flatten().flat_map(|it| it.args.iter().flatten());
        let identity = args.find_map(|it| it.strip_prefix("--fleet=")).context("the pod names no fleet")?;
        let secret = pod.volumes.iter().flatten().find_map(|it| it.secret.as_ref()?.secret_name.clone());
        let secret = secret.context("the pod mounts no Secret")?;
        Ok(Self { identity: identity.into(), secret, ..Self::new(cluster, namespace, &name) })
    }

    /// Starts an Envoy as its pod would, with the fleet's Secret and `marline envoy-bootstrap`.
    pub async fn start_envoy(&self, xds: SocketAddr) -> Result<Envoy> {
        self.start_envoy_with(xds, &[]).await
    }

    /// [`Fleet::start_envoy`], with more flags for the bootstrap.
    pub async fn start_envoy_with(&self, xds: SocketAddr, flags: &[&str]) -> Result<Envoy> {
        let folder = self.mount_secret().await?;
        let mut command = Command::new(Operator::binary()?);
        command.args(["envoy-bootstrap", "--fleet", &self.identity]);
        command.args(["--xds-address", &xds.to_string(), "--ready-port", "10900"]).args(flags);
        command.arg("--cert-dir").arg(&folder).arg("--sds-dir").arg(folder.with_extension("sds"));
        Envoy::start(&rig::write_file(&format!("{}-bootstrap.json", self.name), output(&mut command).await?)?)
            .await
    }

    /// The client certificate and the CA in the fleet's Secret, once that exists.
    pub async fn credentials(&self) -> Result<(Leaf, String)> {
        let secret =
            eventually("the fleet has its Secret", || async { Ok(self.secrets.get(&self.secret).await?) })
                .await?;
        let text = |key| {
            let bytes =
                secret.data.as_ref().and_then(|data| data.get(key)).with_context(|| format!("no {key}"))?;
            anyhow::Ok(String::from_utf8(bytes.0.clone())?)
        };
        Ok((Leaf { certificate: text("tls.crt")?, key: text("tls.key")? }, text("ca.crt")?))
    }

    /// Brings the Secret's volume up to date in the kubelet's way, by moving one link. Returns its folder.
    pub async fn mount_secret(&self) -> Result<PathBuf> {
        static VERSIONS: AtomicUsize = AtomicUsize::new(0);
        let (leaf, ca) = self.credentials().await?;
        let (volume, version) =
            (format!("{}-xds", self.name), format!("..{}", VERSIONS.fetch_add(1, Ordering::Relaxed)));
        let folder = rig::folder().join(&volume);
        for (file, content) in [("tls.crt", leaf.certificate), ("tls.key", leaf.key), ("ca.crt", ca)] {
            rig::write_file(&format!("{volume}/{version}/{file}"), content)?;
            if !folder.join(file).is_symlink() {
                symlink(format!("..data/{file}"), folder.join(file))?;
            }
        }
        symlink(version, folder.join("..next"))?;
        fs::rename(folder.join("..next"), folder.join("..data"))?;
        Ok(folder)
    }

    /// The ports of its Service.
    pub async fn ports(&self) -> Result<Vec<ServicePort>> {
        Ok(self.services.get(&self.name).await?.spec.and_then(|spec| spec.ports).unwrap_or_default())
    }

    /// Where kube-proxy would send a connection to this port of its Service.
    pub async fn tcp(&self, port: u16) -> Result<SocketAddr> {
        self.target(port, "TCP").await
    }

    /// Where kube-proxy would send a datagram to this port of its Service.
    pub async fn udp(&self, port: u16) -> Result<SocketAddr> {
        self.target(port, "UDP").await
    }

    async fn target(&self, number: u16, protocol: &str) -> Result<SocketAddr> {
        let mut ports = self.ports().await?.into_iter();
        let port =
            ports.find(|port| port.port == i32::from(number) && port.protocol.as_deref() == Some(protocol));
        let Some(IntOrString::Int(target)) = port.and_then(|port| port.target_port) else {
            bail!("the fleet's Service has no port {number}/{protocol} with a numbered target");
        };
        Ok((Ipv4Addr::LOCALHOST, u16::try_from(target)?).into())
    }
}

/// Stands in for the Service in front of the operator's replicas: it takes them in turn.
pub struct Balancer {
    /// Where it listens.
    pub address: SocketAddr,
}

impl Balancer {
    /// Runs one until the job ends.
    pub async fn start(replicas: Vec<SocketAddr>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        tokio::spawn(async move {
            for replica in replicas.into_iter().cycle() {
                let Ok((mut client, _)) = listener.accept().await else { break };
                tokio::spawn(async move {
                    copy_bidirectional(&mut client, &mut TcpStream::connect(replica).await?).await
                });
            }
        });
        Ok(Self { address })
    }
}
