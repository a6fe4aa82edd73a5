//! A real control plane: etcd, kube-apiserver and, on request, kube-controller-manager. There are no nodes.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU16, Ordering},
};

use anyhow::Result;
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::APIResource};
use kube::{Api, Client, Resource};
use tokio::{
    process::Command,
    sync::{Mutex, OnceCell},
};

use super::{Process, client, process::output, verdict};

mod accounts;
mod apply;
mod control_plane;
mod crds;
mod etcd;
mod history;

use control_plane::{ControlPlane, Release};
pub use crds::Upstream;

/// A cluster with RBAC and the audit log on. Its processes end when it is dropped.
pub struct Cluster {
    controller_manager: Option<Process>,
    api_server: Process,
    etcd: Process,
    plane: ControlPlane,
    client: Client,
    kubeconfig: PathBuf,
    operator_kubeconfig: OnceCell<PathBuf>,
    kinds: Mutex<HashMap<(String, String), APIResource>>,
}

/// What a cluster starts with.
#[derive(Default)]
#[must_use]
pub struct ClusterBuilder {
    release: Release,
    without_crds: bool,
    upstream: Vec<Upstream>,
    controller_manager: bool,
    api_server_args: Vec<String>,
}

impl ClusterBuilder {
    /// Runs the oldest kube-apiserver that marline supports. The suite must ask for that tool.
    pub fn oldest(mut self) -> Self {
        self.release = Release::Oldest;
        self
    }

    /// Leaves out marline's CRDs.
    pub fn without_crds(mut self) -> Self {
        self.without_crds = true;
        self
    }

    /// Installs another project's CRDs.
    pub fn upstream(mut self, project: Upstream) -> Self {
        self.upstream.push(project);
        self
    }

    /// Runs kube-controller-manager, for garbage collection, namespace deletion, EndpointSlices and the like.
    pub fn controller_manager(mut self) -> Self {
        self.controller_manager = true;
        self
    }

    /// Adds a flag to kube-apiserver.
    pub fn api_server_arg(mut self, arg: &str) -> Self {
        self.api_server_args.push(arg.to_owned());
        self
    }

    /// Starts the cluster and waits until it serves all that was asked for.
    pub async fn start(self) -> Result<Cluster> {
        static STARTED: AtomicU16 = AtomicU16::new(0);
        let plane = ControlPlane::prepare(STARTED.fetch_add(1, Ordering::Relaxed))?;
        let kubeconfig = plane.write_kubeconfig("admin", &plane.admin_token)?;
        let mut cluster = Cluster {
            controller_manager: None,
            etcd: plane.etcd().await?,
            api_server: plane.api_server(self.release, &self.api_server_args)?,
            client: client(&kubeconfig).await?,
            plane,
            kubeconfig,
            operator_kubeconfig: OnceCell::new(),
            kinds: Mutex::default(),
        };
        cluster.wait_for_api_server().await?;
        verdict::watch(&cluster.plane.audit_log);
        if !self.without_crds {
            cluster.install_crds().await?;
        }
        for project in self.upstream {
            cluster.install_upstream(project).await?;
        }
        // Last, so that its garbage collector finds the CRDs now and not at its next discovery.
        if self.controller_manager {
            cluster.controller_manager = Some(cluster.plane.controller_manager()?);
        }
        Ok(cluster)
    }
}

impl Cluster {
    /// An address and a name that the API server's certificate has besides 127.0.0.1.
    pub const OTHER_NAMES: [&str; 2] = ["192.0.2.10", "api.corp.test"];

    /// Starts a cluster with marline's CRDs and no others.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// A cluster with more or less than that.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// An administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// An administrator's view of a cluster-scoped kind, or of a kind across all namespaces.
    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client())
    }

    /// An administrator's view of a kind in one namespace.
    pub fn namespaced<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client(), namespace)
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Runs kubectl as an administrator and returns what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        output(self.command("kubectl").args(args)).await
    }

    /// Hands the terminal to a shell in which kubectl reaches this cluster, until it exits.
    pub async fn shell(&self) -> Result<()> {
        println!("\nkubectl in this shell reaches the cluster. Everything ends when you exit.");
        let binary = super::Operator::binary()?;
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = binary.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
        // Start-up files may reset PATH or KUBECONFIG, and point kubectl at a cluster of the user's own.
        let mut shell = self.command("bash");
        shell
            .arg("--norc")
            .env("PATH", env::join_paths(path)?)
            .env("PS1", "marline demo $ ")
            .status()
            .await?;
        Ok(())
    }

    /// Kills kube-apiserver. etcd keeps the data.
    #[expect(clippy::unused_async, reason = "pairs with start_api_server")]
    pub async fn stop_api_server(&mut self) -> Result<()> {
        self.api_server.ensure_running()?;
        self.api_server.kill();
        Ok(())
    }

    /// Starts kube-apiserver again and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<()> {
        self.api_server.respawn()?;
        self.wait_for_api_server().await
    }

    /// kube-apiserver's process, for signals and resource figures.
    pub fn api_server(&self) -> &Process {
        &self.api_server
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.plane.scratch.join("kubectl"));
        command
    }

    async fn get(&self, path: &str) -> Result<String> {
        Ok(self.client.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }

    async fn wait_for_api_server(&self) -> Result<()> {
        let ready = || async {
            self.get("/readyz").await?;
            self.get("/api/v1/namespaces/default").await
        };
        self.api_server.wait_until("is ready", ready).await.map(drop)
    }
}
