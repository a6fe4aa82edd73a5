//! Child processes: daemons with a log file, and commands that run to their end.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    time::clock_getcpuclockid,
    unistd::Pid,
};

use super::eventually;

/// A daemon that logs to `<name>.log` in the job's folder and is killed when dropped.
pub struct Process {
    name: String,
    command: Command,
    log: PathBuf,
    pid: u32,
    child: Mutex<Child>,
}

impl Process {
    /// Starts `command`. A process of the same name continues the same log.
    pub fn spawn(name: &str, mut command: Command) -> Result<Self> {
        let log = super::folder().join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        // In a group of its own, it is spared the Ctrl-C typed into the demo's shell.
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let child =
            command.spawn().with_context(|| format!("starting {}", command.get_program().display()))?;
        Ok(Self { name: name.to_owned(), command, log, pid: child.id(), child: Mutex::new(child) })
    }

    /// Kills the process if it still runs, and starts the same command again.
    pub fn respawn(&mut self) -> Result<()> {
        self.kill();
        let child = self.command.spawn().with_context(|| format!("restarting {}", self.name))?;
        self.pid = child.id();
        self.child = Mutex::new(child);
        Ok(())
    }

    /// Its id inside the sandbox.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        Ok(kill(Pid::from_raw(self.pid.try_into()?), signal)?)
    }

    /// Sends SIGKILL and waits until the process is gone.
    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap_or_else(PoisonError::into_inner);
        child.kill().and_then(|()| child.wait()).ok();
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::SIGTERM)?;
        self.wait().await
    }

    /// Waits for the process to end.
    pub async fn wait(&self) -> Result<ExitStatus> {
        eventually(&format!("{} exits", self.name), || async { self.exit_status()?.context("it still runs") })
            .await
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().unwrap_or_else(PoisonError::into_inner).try_wait()?)
    }

    /// Fails with the end of the log if the process has ended.
    pub fn ensure_running(&self) -> Result<()> {
        match self.exit_status()? {
            None => Ok(()),
            Some(status) => bail!("{} ended with {status}:\n{}", self.name, tail(&self.log, 5)),
        }
    }

    /// Like [`eventually`], but gives up at once if the process ends.
    pub async fn wait_until<T, F>(&self, what: &str, check: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let ended = async {
            loop {
                if let Err(error) = self.ensure_running() {
                    return error;
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let what = format!("{} {what}", self.name);
        tokio::select! {
            outcome = eventually(&what, check) => outcome,
            error = ended => Err(error),
        }
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into_owned())
    }

    /// Resident memory, in bytes.
    pub fn rss(&self) -> Result<u64> {
        self.memory("VmRSS:")
    }

    /// The most resident memory since it started, in bytes.
    pub fn peak_rss(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    /// The part of its resident memory that no file backs, in bytes.
    pub fn anonymous_rss(&self) -> Result<u64> {
        self.memory("RssAnon:")
    }

    /// How many files and sockets it has open.
    pub fn open_files(&self) -> Result<u64> {
        self.ensure_running()?;
        Ok(fs::read_dir(format!("/proc/{}/fd", self.pid))?.count() as u64)
    }

    /// User and system time so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        self.ensure_running()?;
        Ok(clock_getcpuclockid(Pid::from_raw(self.pid.try_into()?))?.now()?.into())
    }

    fn memory(&self, key: &str) -> Result<u64> {
        let status = self.proc_file("status")?;
        let value = status.lines().find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB"));
        Ok(value.with_context(|| format!("/proc shows no {key}"))?.parse::<u64>()? * 1024)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        self.ensure_running()?;
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.pid))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs `command` to its end and returns its standard output; a failure carries all that it printed.
pub async fn output(command: &mut tokio::process::Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.context(program.clone())?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{program} {:.300} ended with {}: {}{stdout}",
        command.as_std().get_args().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>().join(" "),
        output.status,
        String::from_utf8_lossy(&output.stderr),
    );
    Ok(stdout)
}

/// The last lines of a log, each cut to a readable length.
pub(crate) fn tail(log: &Path, count: usize) -> String {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut lines: Vec<_> = text.lines().rev().take(count).map(|line| format!("{line:.400}")).collect();
    lines.reverse();
    lines.join("\n")
}
