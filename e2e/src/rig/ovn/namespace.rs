//! A network namespace inside the sandbox.

use std::{fs, fs::File, thread};

use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, setns};
use tokio::process::Command;

use crate::rig::{net, process::output};

pub(super) struct Namespace {
    path: String,
}

impl Namespace {
    /// A host that does not forward, and learns no route or address by itself.
    pub async fn create(name: &str) -> Result<Self> {
        net::ip(&format!("netns add {name}")).await?;
        let namespace = Self { path: format!("/run/netns/{name}") };
        // A new namespace inherits the machine's IPv4 settings.
        namespace.set("ipv4/ip_forward", "0")?;
        for scope in ["all", "default"] {
            for key in ["rp_filter", "accept_redirects", "send_redirects"] {
                namespace.set(&format!("ipv4/conf/{scope}/{key}"), "0")?;
            }
            for key in ["accept_ra", "accept_dad", "accept_redirects"] {
                namespace.set(&format!("ipv6/conf/{scope}/{key}"), "0")?;
            }
        }
        namespace.run("ip link set lo up").await?;
        Ok(namespace)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.path)).arg(program).kill_on_drop(true);
        command
    }

    pub async fn run(&self, line: &str) -> Result<String> {
        let mut words = line.split_whitespace();
        output(self.command(words.next().context("the command is empty")?).args(words)).await
    }

    /// Sets a key under `/proc/sys/net`.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.enter(|| fs::write(format!("/proc/sys/net/{key}"), value))
            .with_context(|| format!("setting {key}"))
    }

    /// Runs `work` on a thread in the namespace. A socket made there stays there, wherever it is used later.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> std::io::Result<T> + Send) -> Result<T> {
        let inside = || {
            setns(File::open(&self.path)?, CloneFlags::CLONE_NEWNET)?;
            Ok(work()?)
        };
        thread::scope(|scope| scope.spawn(inside).join()).map_err(|_| anyhow!("a guest's thread panicked"))?
    }
}
