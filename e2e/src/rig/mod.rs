//! The real components that a test starts, and ways to wait on them.
//!
//! Everything here runs inside one job's sandbox, so ports are fixed and nothing needs cleaning up. Dropping
//! a handle ends its processes: bind it to a name (`let _operator = ...`) for as long as it should run.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

pub mod argocd;
pub mod audit;
pub mod cilium;
mod cluster;
mod envoy;
pub mod gateway;
pub mod http;
pub mod kind;
pub mod kube_ovn;
pub mod mounts;
pub mod net;
mod operator;
pub mod ovn;
pub mod process;
pub mod status;
pub mod verdict;
mod wait;
mod webhooks;

pub use cluster::{Cluster, ClusterBuilder, Upstream};
pub use envoy::Envoy;
pub use kube_ovn::KubeOvn;
pub use nix::sys::signal::Signal;
pub use operator::{Operator, OperatorBuilder};
pub use ovn::{Guest, Ovn, Ping, Trace};
pub use process::Process;
pub use status::{wait_condition, wait_ready, wait_reason};
pub use wait::{eventually, eventually_within, stays};

/// A tmpfs private to the sandbox, with a path short enough for Unix sockets.
pub const RUN: &str = "/run";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

pub(crate) fn set_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

/// This job's folder, which holds the logs and is kept when the job fails.
pub fn folder() -> &'static Path {
    FOLDER.get_or_init(std::env::temp_dir)
}

/// Writes a file under the job's folder and returns its path.
pub fn write_file(name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    let path = folder().join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder()))?;
    fs::write(&path, contents).with_context(|| format!("writing {}", path.display()))?;
    Ok(path)
}

/// A path in the checkout that this program was built from.
pub fn repo(path: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package).join(path)
}

/// The files in `folder` with this extension, by name.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("listing {}", folder.display()))? {
        files.push(entry?.path());
    }
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

async fn client(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(Client::try_from(config)?)
}
