//! A real Envoy.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{Process, RUN, http, write_file};

/// Envoy with one worker, a two-second drain and its admin interface on a Unix socket.
pub struct Envoy {
    process: Process,
    admin: PathBuf,
}

impl Envoy {
    /// Starts Envoy from a YAML or JSON bootstrap, whose admin section is replaced. Returns once the admin
    /// interface answers, which may be before any xDS server has.
    pub async fn start(bootstrap: &Path) -> Result<Self> {
        Self::start_with(bootstrap, &[]).await
    }

    /// [`Envoy::start`] with more arguments.
    pub async fn start_with(bootstrap: &Path, args: &[&str]) -> Result<Self> {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("envoy-{}", STARTED.fetch_add(1, Ordering::Relaxed));
        let admin = Path::new(RUN).join(format!("{name}.sock"));

        let text =
            fs::read_to_string(bootstrap).with_context(|| format!("reading {}", bootstrap.display()))?;
        let mut config: Map<String, Value> =
            serde_saphyr::from_str(&text).context("parsing the bootstrap")?;
        // A cluster in the bootstrap may lead to the admin socket, and has to follow it.
        let own = config.get("admin").and_then(|admin| admin.pointer("/address/pipe/path")?.as_str());
        let own = own.map(|path| json!(path).to_string());
        config.insert("admin".into(), json!({"address": {"pipe": {"path": admin}}}));
        let mut config = serde_json::to_string_pretty(&config)?;
        if let Some(own) = own {
            config = config.replace(&own, &json!(admin).to_string());
        }

        let mut command = Command::new("envoy");
        command.arg("--config-path").arg(write_file(&format!("{name}.json"), config)?);
        command.args(["--concurrency", "1", "--drain-time-s", "2", "--disable-hot-restart"]);
        command.args(["--file-flush-interval-msec", "200"]).args(args);
        let envoy = Self { process: Process::spawn(&name, command)?, admin };
        envoy.wait_for_admin().await?;
        Ok(envoy)
    }

    /// Kills Envoy and starts it again with no configuration but its bootstrap.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.respawn()?;
        self.wait_for_admin().await
    }

    /// Waits until Envoy has its first configuration and its workers run.
    pub async fn wait_ready(&self) -> Result<()> {
        self.process.wait_until("is ready", || self.admin("/ready")).await.map(drop)
    }

    /// GETs a path such as `/config_dump` from the admin interface.
    pub async fn admin(&self, path: &str) -> Result<String> {
        http::get_unix(&self.admin, path).await
    }

    /// Where its admin interface listens.
    pub fn admin_socket(&self) -> &Path {
        &self.admin
    }

    /// The counter or gauge with exactly this name.
    pub async fn stat(&self, name: &str) -> Result<u64> {
        let stats = self.admin(&format!("/stats?filter={name}")).await?;
        let value = stats.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        Ok(value.with_context(|| format!("Envoy has no statistic {name}"))?.parse()?)
    }

    /// The JSON lines on its standard output.
    pub fn access_log(&self) -> Result<Vec<Value>> {
        Ok(self.process.log()?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// Its process, for signals, the log and resource figures.
    pub fn process(&self) -> &Process {
        &self.process
    }

    async fn wait_for_admin(&self) -> Result<()> {
        self.process.wait_until("opens its admin socket", || self.admin("/listeners")).await.map(drop)
    }
}
