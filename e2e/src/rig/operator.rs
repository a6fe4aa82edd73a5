//! Replicas of `marline run`, under the shipped ServiceAccount and RBAC.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use anyhow::{Context, Result, ensure};

use super::{Cluster, Process, Signal, http};

/// One replica. Start several for an election; dropping one kills it and frees its ports for the next.
pub struct Operator {
    process: Process,
    slot: Arc<u16>,
}

/// The arguments and environment of a replica that is yet to start.
#[must_use]
pub struct OperatorBuilder<'a> {
    cluster: &'a Cluster,
    args: Vec<String>,
    env: Vec<(String, String)>,
    /// The binary and the kubeconfig, if they are not this build's.
    other_build: Option<(PathBuf, PathBuf)>,
}

impl OperatorBuilder<'_> {
    /// Adds arguments after `marline run`. An address given here replaces the rig's.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Runs another binary, and leaves the roles to the test.
    pub fn other_build(self, binary: &Path, kubeconfig: &Path) -> Self {
        Self { other_build: Some((binary.into(), kubeconfig.into())), ..self }
    }

    /// Starts the replica and waits until it is ready.
    pub async fn start(self) -> Result<Operator> {
        let operator = self.spawn().await?;
        operator.wait_ready().await?;
        Ok(operator)
    }

    /// Starts the replica without waiting for it.
    pub async fn spawn(self) -> Result<Operator> {
        let (binary, kubeconfig) = match self.other_build {
            Some(other) => other,
            None => (Operator::binary()?, self.cluster.operator_kubeconfig().await?.into()),
        };
        let slot = free_slot()?;
        let name = format!("marline-{slot}");
        let mut command = Command::new(binary);
        command.arg("run").args(&self.args);
        for (flag, port) in [("--http-address", HTTP), ("--xds-address", XDS), ("--webhook-address", WEBHOOK)]
        {
            if !self.args.iter().any(|arg| arg.starts_with(flag)) {
                command.arg(format!("{flag}={}", address(port, *slot)));
            }
        }
        command.env("KUBECONFIG", kubeconfig).env("HOSTNAME", &name).env("POD_NAME", &name).envs(self.env);
        Ok(Operator { process: Process::spawn(&name, command)?, slot })
    }
}

impl Operator {
    /// Starts a replica with the default flags and waits until it is ready.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        Self::builder(cluster).start().await
    }

    /// A replica with more arguments or environment.
    pub fn builder(cluster: &Cluster) -> OperatorBuilder<'_> {
        OperatorBuilder { cluster, args: Vec::new(), env: Vec::new(), other_build: None }
    }

    /// The `marline` binary: `MARLINE_BIN`, or the one beside this program.
    pub fn binary() -> Result<PathBuf> {
        let path = match env::var_os("MARLINE_BIN") {
            Some(path) => path.into(),
            None => env::current_exe()?.with_file_name("marline"),
        };
        ensure!(path.is_file(), "{} is missing; run `cargo build --workspace`", path.display());
        Ok(path)
    }

    /// Waits for `/readyz`.
    pub async fn wait_ready(&self) -> Result<()> {
        self.process.wait_until("is ready", || self.get("/readyz")).await.map(drop)
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn stop(&self) -> Result<ExitStatus> {
        self.process.terminate().await
    }

    /// Sends SIGKILL and waits for the exit.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Sends a signal, such as SIGSTOP or SIGCONT.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.process.signal(signal)
    }

    /// Stops the replica gracefully if it runs, starts it on the same ports, and waits until it is ready.
    pub async fn restart(&mut self) -> Result<()> {
        if self.process.exit_status()?.is_none() {
            self.stop().await?;
        }
        self.process.respawn()?;
        self.wait_ready().await
    }

    /// All that it has logged, across restarts.
    pub fn log(&self) -> Result<String> {
        self.process.log()
    }

    /// GETs a path from its HTTP address.
    pub async fn get(&self, path: &str) -> Result<String> {
        http::get(self.http_address(), path).await
    }

    /// The sum of the samples of metric `name` that carry all of `labels`; an error if there is none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        sum_samples(&self.get("/metrics").await?, name, labels)
            .with_context(|| format!("/metrics has no {name} with {labels:?}"))
    }

    /// Where it serves health and metrics: port 8080 for the first replica.
    pub fn http_address(&self) -> SocketAddr {
        address(HTTP, *self.slot)
    }

    /// Where it serves xDS: port 18000 for the first replica.
    pub fn xds_address(&self) -> SocketAddr {
        address(XDS, *self.slot)
    }

    /// Where it serves admission: port 9443 for the first replica.
    pub fn webhook_address(&self) -> SocketAddr {
        address(WEBHOOK, *self.slot)
    }

    /// Its process, for its exit status, memory and CPU time.
    pub fn process(&self) -> &Process {
        &self.process
    }
}

const HTTP: u16 = 8080;
const XDS: u16 = 18000;
const WEBHOOK: u16 = 9443;

fn address(first_port: u16, slot: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, first_port + slot).into()
}

/// The lowest replica number that no live handle holds.
fn free_slot() -> Result<Arc<u16>> {
    static HELD: Mutex<Vec<Weak<u16>>> = Mutex::new(Vec::new());
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    let taken: Vec<u16> = held.iter().filter_map(|slot| slot.upgrade().as_deref().copied()).collect();
    let slot = Arc::new((0..100).find(|slot| !taken.contains(slot)).context("too many replicas")?);
    held.push(Arc::downgrade(&slot));
    Ok(slot)
}

fn sum_samples(exposition: &str, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
    let value_of = |line: &str| {
        let (found, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let has = |(key, value): &(&str, &str)| {
            ['{', ','].iter().any(|before| found.contains(&format!("{before}{key}=\"{value}\"")))
        };
        let matches = (found.is_empty() || found.starts_with('{')) && labels.iter().all(has);
        value.parse::<f64>().ok().filter(|_| matches)
    };
    exposition.lines().filter_map(value_of).reduce(|sum, value| sum + value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_match_by_whole_name_and_whole_label() {
        let text = "# TYPE a counter\na{kind=\"x\"} 1\na{subkind=\"x\",to=\"y z\"} 2\na_total 4\nb 8\n";
        assert_eq!(sum_samples(text, "a", &[]), Some(3.0));
        assert_eq!(sum_samples(text, "a", &[("kind", "x")]), Some(1.0));
        assert_eq!(sum_samples(text, "b", &[]), Some(8.0));
        assert_eq!(sum_samples(text, "b", &[("kind", "x")]), None);
    }
}
