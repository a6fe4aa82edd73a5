//! `marline envoy-drain`, one phase at a time: each run makes one of them outlast the test.

use std::{process::Command, time::Duration};

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use super::world::{OPEN, World, http, same, stream};
use crate::rig::{self, Envoy, Operator, Process, eventually, stays};

const A_WHILE: Duration = Duration::from_secs(1);
const SERVED: &[(&str, &str)] =
    &[("http://www.shop.test", "shop"), ("tcp://fleet:5000", "shop"), ("udp://fleet:5000", "shop")];

pub async fn stays_ready_then_hands_over_then_waits() -> Result<()> {
    let (world, envoy) = World::start(OPEN).await?;
    let _shop = world.tenant("shop", &["*.shop.test"]).await?;
    let listeners = [
        http("web", "www.shop.test", "shop"),
        stream("tcp", "TCP", 5000, "shop"),
        stream("udp", "UDP", 5000, "shop"),
    ];
    world.serve("shop/site", &listeners).await?;
    world.answers(SERVED).await?;

    let delay = terminated("delay", &envoy, "--delay=1h --timeout=2h").await?;
    stays("Envoy is ready during the delay", A_WHILE, ready).await?;
    delay.ensure_running()?;

    let handover = terminated("handover", &envoy, "--delay=0s --handover=1h --timeout=2h").await?;
    eventually("the probe fails", || async {
        let probe = ready().await;
        ensure!(probe.as_ref().is_err_and(|error| error.to_string().contains("503")), "{probe:?}");
        Ok(())
    })
    .await?;
    stays("an idle Envoy is kept for the handover", A_WHILE, || async { handover.ensure_running() }).await?;
    world.answers_now(SERVED).await?;

    let mut open = world.tcp(5000).await?;
    same(&open.say("hello").await?, "shop hello")?;
    let patient = terminated("patient", &envoy, "--delay=0s --handover=0s --timeout=1h").await?;
    let hasty = terminated("hasty", &envoy, "--delay=0s --handover=0s --timeout=2s").await?;
    ends(&hasty, 0, "connections still open: 1").await?;
    patient.ensure_running()?;
    drop(open);
    ends(&patient, 0, "connections still open: 0").await?;

    let no_room = start("no-room", &envoy, "--delay=50s")?;
    ends(&no_room, 2, "--delay and --handover take 1m 5s together, but --timeout is 1m: raise it").await
}

async fn ready() -> Result<()> {
    rig::http::get("127.0.0.1:10900", "/ready").await.map(drop)
}

fn start(name: &str, envoy: &Envoy, flags: &str) -> Result<Process> {
    let mut command = Command::new(Operator::binary()?);
    command.args(["envoy-drain", "--admin-socket"]).arg(envoy.admin_socket()).args(flags.split(' '));
    Process::spawn(&format!("drain-{name}"), command)
}

async fn terminated(name: &str, envoy: &Envoy, flags: &str) -> Result<Process> {
    let drain = start(name, envoy, flags)?;
    drain.wait_until("handles SIGTERM", || async { has_said(&drain, "waiting for SIGTERM") }).await?;
    drain.signal(Signal::SIGTERM)?;
    Ok(drain)
}

async fn ends(drain: &Process, code: i32, words: &str) -> Result<()> {
    same(&drain.wait().await?.code(), &Some(code))?;
    has_said(drain, words)
}

fn has_said(drain: &Process, words: &str) -> Result<()> {
    let log = drain.log()?;
    ensure!(log.contains(words), "the log lacks {words:?}: {log}");
    Ok(())
}
