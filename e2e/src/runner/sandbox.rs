//! Both sides of the sandbox: the command that makes the namespaces, and what runs first inside them.
//!
//! The job is PID 1 of its namespace, so the kernel ends all that it started when it ends. It in turn is
//! killed when `unshare` dies, and `unshare` when the runner does, however that happens.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::Suite;
use crate::{benches, demo, rig, suites, tools};

/// Settings that would point a program in the sandbox at something outside it.
const OUTSIDE_SETTINGS: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "KUBECONFIG",
    "KUBERNETES_",
    "OTEL_",
    "OVN_",
    "OVS_",
    "ETCD_",
];

/// What a sandbox runs.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// One test.
    Test {
        /// Its full name.
        name: String,
    },
    /// One test that uses Docker's engine, and so shares the machine's network and `/run`.
    DockerTest {
        /// Its full name.
        name: String,
    },
    /// The demo.
    Demo {
        /// Whether a shell follows it.
        keep: bool,
    },
    /// One benchmark.
    Bench {
        /// Its name.
        name: String,
        /// Its arguments.
        args: Vec<String>,
    },
}

/// A new folder for a job's logs and files.
pub(super) fn folder() -> Result<TempDir> {
    // The sandbox covers /run with a folder of its own.
    let parent = Some(env::temp_dir()).filter(|dir| !dir.starts_with(rig::RUN)).unwrap_or("/tmp".into());
    tempfile::Builder::new().prefix("marline-e2e-").tempdir_in(parent).context("making a temporary folder")
}

fn unshare(own_network: bool) -> std::process::Command {
    let mut command = std::process::Command::new("setpriv");
    command.args(["--pdeathsig", "KILL", "unshare"]);
    if !geteuid().is_root() {
        command.args(["--user", "--map-root-user"]);
    }
    command.args(own_network.then_some("--net")).args(["--mount", "--pid", "--mount-proc", "--kill-child"]);
    command
}

/// Fails with the reason when this machine does not allow the namespaces.
pub(super) fn probe() -> Result<()> {
    let output = unshare(true).arg("true").output().context("install util-linux, for setpriv and unshare")?;
    ensure!(
        output.status.success(),
        "cannot make namespaces ({}); run as root, or allow unprivileged user namespaces",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

/// The command that runs `job`. Spawn it from the main thread: it dies with the thread that started it.
pub(super) fn command(job: &Job, folder: &Path) -> Result<tokio::process::Command> {
    let mut command = tokio::process::Command::from(unshare(!matches!(job, Job::DockerTest { .. })));
    command.arg(env::current_exe()?).arg("inside").arg(folder).arg(serde_json::to_string(job)?);
    command.env("PATH", tools::search_path()?).kill_on_drop(true);
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if OUTSIDE_SETTINGS.iter().any(|prefix| upper.starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    Ok(command)
}

/// Furnishes the new namespaces, runs `job`, and then the checks that every job gets.
pub async fn inside(folder: PathBuf, job: Job) -> Result<()> {
    ensure!(std::process::id() == 1, "`inside` is the runner's own command; use test, demo or bench");
    rig::set_folder(folder);
    if !matches!(job, Job::DockerTest { .. }) {
        rig::mounts::tmpfs(Path::new(rig::RUN))?;
        rig::net::ip("link set lo up").await?;
    }
    #[expect(deprecated, reason = "ring is the provider that kube brings")]
    rustls::crypto::ring::default_provider().install_default().ok();

    let outcome = match job {
        Job::Test { name } | Job::DockerTest { name } => {
            let suites = suites::all();
            let test = suites.iter().flat_map(Suite::tests).find(|test| test.name == name);
            (test.with_context(|| format!("there is no test {name}"))?.body)().await
        }
        Job::Demo { keep } => demo::run(keep).await,
        Job::Bench { name, args } => (benches::find(&name)?.run)(args).await,
    };
    // A denial is often why a test timed out, so it is reported beside the test's own error.
    match (outcome, rig::verdict::check()) {
        (Err(error), Err(finding)) => Err(error.context(format!("{finding:#}\nand the run itself failed"))),
        (outcome, verdict) => outcome.and(verdict),
    }
}
