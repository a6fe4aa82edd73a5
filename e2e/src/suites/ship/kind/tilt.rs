//! The development loop, on a cluster with nothing of marline's in it.

use std::{
    fs,
    net::TcpListener,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::SYSTEM;
use crate::rig::{Process, eventually, eventually_within, kind::Kind, repo};

/// Enough for a build from cold, which a run outside `hack/test` may need.
const PATIENCE: Duration = Duration::from_mins(8);
const EDITED: &str = "controllers/priority/src/lib.rs";
const GENERATED: [&str; 2] = ["crds/vpcpeerings.marline.dev.yaml", "docs/reference.md"];

/// Tilt calls its makers' service at start-up. It gets a port of ours in that one's place.
fn tilt(kind: &Kind, command: &str) -> Result<(Process, TcpListener)> {
    let cloud = TcpListener::bind("127.0.0.1:0")?;
    let mut tilt = kind.command("tilt")?;
    tilt.args(command.split(' ')).args(["--port=0"]);
    tilt.env("TILT_CLOUD_ADDRESS", cloud.local_addr()?.to_string()).env("TILT_DISABLE_ANALYTICS", "1");
    for name in ["TILT_DEV_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"] {
        tilt.env(name, kind.scratch().join("tilt"));
    }
    Ok((Process::spawn("marline-tilt", tilt.into_std())?, cloud))
}

pub async fn ci(kind: &Kind) -> Result<()> {
    // A new cluster would not have these either.
    kind.kubectl("delete crds vpcs.kubeovn.io subnets.kubeovn.io").await?;
    let (tilt, _cloud) = tilt(kind, "ci")?;
    let ended = || async { tilt.exit_status()?.context("it still runs") };
    let status = eventually_within("tilt ci ends", PATIENCE, ended).await?;
    ensure!(status.success(), "tilt ci ended with {status}");
    kind.kubectl("wait -A --all efleet,mls,ctp,pnp --for=condition=Ready --timeout=60s").await.map(drop)
}

pub async fn an_edit_reaches_the_pod(kind: &Kind) -> Result<()> {
    let (tilt, _cloud) = tilt(kind, "up --stream")?;
    let earlier = tilt.log()?.len();
    let deployed = || async {
        let log = tilt.log()?;
        let is_envoys = |line: &str| line.trim_start().starts_with("envoy │") && line.contains("DONE IN");
        ensure!(
            log.get(earlier..).unwrap_or_default().lines().any(is_envoys),
            "it has not reached the Envoys"
        );
        Ok(())
    };
    eventually_within("Tilt has deployed everything", PATIENCE, deployed).await?;
    kind.wait_for_rollout(SYSTEM, "deployment/marline").await?;

    let current = GENERATED.map(|file| fs::read_to_string(repo(file)).unwrap_or_default());
    for (file, text) in GENERATED.iter().zip(&current) {
        fs::write(repo(file), format!("{text}# stale\n"))?;
    }
    let source = fs::read_to_string(repo(EDITED))?;
    let body = source.find("pub fn spawn(").and_then(|at| Some(at + source[at..].find("{\n")? + 2));
    let (before, after) = source.split_at(body.with_context(|| format!("{EDITED} has no spawn"))?);
    let saved = Instant::now();
    fs::write(repo(EDITED), format!("{before}    tracing::info!(\"edited under Tilt\");\n{after}"))?;

    let logs = format!("logs -n {SYSTEM} -l app.kubernetes.io/name=marline --tail=-1");
    eventually_within("the pod logs the new line", PATIENCE, || async {
        ensure!(kind.kubectl(&logs).await?.contains("edited under Tilt"));
        Ok(())
    })
    .await?;
    println!("  from save to running: {:.1?}", saved.elapsed());
    kind.wait_for_rollout(SYSTEM, "deployment/marline").await?;
    eventually("the generated files are current again", || async {
        ensure!(GENERATED.map(|file| fs::read_to_string(repo(file)).unwrap_or_default()) == current);
        Ok(())
    })
    .await
}
