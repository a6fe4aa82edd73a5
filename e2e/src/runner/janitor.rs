//! Containers belong to Docker's engine, so the end of a sandbox does not end them. This does.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// It waits for its input to close, which happens however the runner ends, SIGKILL included.
const SCRIPT: &str = r#"read -r _
docker rm --force --volumes "$0-control-plane"
docker network rm "$0"
docker images --quiet --filter "label=dev.marline.run=$0" | sort -u | xargs docker rmi --force"#;

/// Removes the cluster, the network and the images of one run when it is dropped.
pub(super) struct Janitor(Child);

impl Janitor {
    pub(super) fn start(run: &str) -> Result<Self> {
        // In a session of its own, it is spared whatever signal ends the runner.
        let mut command = Command::new("setsid");
        command.args(["sh", "-c", SCRIPT, run]);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self).context("install util-linux, for setsid")
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // This closes its input first.
        self.0.wait().ok();
    }
}
