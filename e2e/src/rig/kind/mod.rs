//! A kind cluster: one node with a real kubelet, kube-proxy and CoreDNS, in a Docker container.

use std::{
    env,
    ffi::{OsStr, OsString},
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use kube::Client;
use tokio::process::Command;

use super::{client, eventually, folder, mounts, process::output, repo};
use crate::tools;

mod action;
mod images;

pub use action::Action;
use images::Images;
pub use images::shipped;

/// A handle on a cluster. The runner removes a test's; see `runner/janitor.rs`.
pub struct Kind {
    name: String,
    scratch: PathBuf,
    settings: Vec<(&'static str, OsString)>,
}

/// Installs what a cluster needs, or says why there can be none.
pub fn prepare() -> Result<()> {
    let engine = std::process::Command::new("docker").arg("version").output();
    let engine = engine.context("kind needs a Docker engine, and docker is not on PATH")?;
    let complaint = String::from_utf8_lossy(&engine.stderr);
    ensure!(engine.status.success(), "kind needs a Docker engine: {}", complaint.trim());
    tools::ensure(Images::chosen()?.tools())
}

/// What the job with this folder calls its cluster, its network and its images.
pub fn run_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Kind {
    /// Starts a test's cluster, apart from the user's clusters, kubeconfig and home.
    pub async fn start() -> Result<Self> {
        let (name, scratch) = (run_name(folder()), folder().join("scratch"));
        mounts::tmpfs(&scratch)?;
        let mut settings = vec![("KUBECONFIG", Self::kubeconfig().into())];
        settings.extend(["KIND_EXPERIMENTAL_DOCKER_NETWORK", "MARLINE_RUN"].map(|key| (key, (&name).into())));
        settings.extend(["TMPDIR", "KUBECACHEDIR"].map(|key| (key, (&scratch).into())));
        let kind = Self { name, scratch, settings };
        kind.create().await?;
        Ok(kind)
    }

    async fn create(&self) -> Result<()> {
        let assembled = Images::chosen()? == Images::Assembled;
        let mut create = self.command("kind")?;
        create.args(["create", "cluster", "--name", &self.name, "--config"]);
        if assembled {
            create.args(["hack/node/kind.yaml", "--image", &self.node_image().await?]);
        } else {
            create.arg("kind.yaml");
        }
        println!("Creating the cluster {}", self.name);
        output(&mut create).await?;
        if assembled {
            let image = shipped("config/envoy/deployment.yaml", "envoyproxy/")?;
            self.load_program(&tools::locate("envoy")?, &image).await?;
        }
        // The node is Ready before these are.
        for workload in ["daemonset/kube-proxy", "deployment/coredns"] {
            self.wait_for_rollout("kube-system", workload).await?;
        }
        Ok(())
    }

    /// A command that runs in the checkout, and finds the tools and this cluster.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let wrapper = (Images::chosen()? == Images::Assembled).then(|| repo("hack/node/bin"));
        let tools = tools::search_path()?;
        let mut command = Command::new(program);
        command.env("PATH", env::join_paths(wrapper.into_iter().chain(env::split_paths(&tools)))?);
        command.env("KIND_CLUSTER_NAME", &self.name).envs(self.settings.clone()).current_dir(repo(""));
        Ok(command)
    }

    /// Runs such a command to its end, and returns what it printed.
    pub async fn run(&self, program: &str, args: &[&str]) -> Result<String> {
        output(self.command(program)?.args(args)).await
    }

    /// Runs kubectl with these space-separated arguments.
    pub async fn kubectl(&self, args: &str) -> Result<String> {
        output(self.command("kubectl")?.args(args.split_whitespace())).await
    }

    /// Applies manifests server-side.
    pub async fn apply(&self, manifests: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new_in(&self.scratch)?;
        std::fs::write(&file, manifests)?;
        output(self.command("kubectl")?.args(["apply", "--server-side", "-f"]).arg(file.path())).await
    }

    /// Waits until a workload exists and has rolled out.
    pub async fn wait_for_rollout(&self, namespace: &str, workload: &str) -> Result<()> {
        let get = format!("get -n {namespace} {workload}");
        eventually(&format!("{workload} exists"), || self.kubectl(&get)).await?;
        self.kubectl(&format!("rollout status -n {namespace} {workload} --timeout=3m")).await.map(drop)
    }

    /// An administrator's client of a test's cluster.
    pub async fn client() -> Result<Client> {
        client(&Self::kubeconfig()).await
    }

    /// The node's address on its Docker network.
    pub async fn address(&self) -> Result<IpAddr> {
        let format = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        Ok(self.run("docker", &["inspect", format, &self.node()]).await?.trim().parse()?)
    }

    /// A folder for large files, which goes with the test.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    fn node(&self) -> String {
        format!("{}-control-plane", self.name)
    }

    fn kubeconfig() -> PathBuf {
        folder().join("kubeconfig")
    }
}
