//! As many requests as one core of a proxy can carry. The client and the backend have the other core.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::{process::Command, time::sleep};

use super::Proxy;
use crate::{rig::process::output, traffic::Http};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Load {
    /// Requests a second.
    pub rate: f64,
    /// In milliseconds.
    pub p99: f64,
}

/// The best of a few rounds, as all noise is a loss.
pub async fn run<F: Future<Output = Result<Http>>>(
    proxy: &Proxy,
    connect: impl Fn() -> F,
    host: &str,
) -> Result<Load> {
    let all = format!("0-{}", std::thread::available_parallelism()?.get() - 1);
    pin(proxy.processes().last().context("no process")?.pid(), "1").await?;
    pin(std::process::id(), "0").await?;
    // Go looks once a second at how many cores it has.
    sleep(Duration::from_millis(1200)).await;
    let mut best = Load { rate: 0.0, p99: f64::MAX };
    for _ in 0..ROUNDS {
        let connections = try_join_all((0..CONNECTIONS).map(|_| connect())).await?;
        let started = Instant::now();
        let client = async |mut connection: Http| {
            let mut times = Vec::new();
            while started.elapsed() < ROUND {
                let sent = Instant::now();
                ensure!(connection.get(host, "/").await?.status == 200, "a request failed under load");
                times.push(sent.elapsed());
            }
            Ok(times)
        };
        let mut times = try_join_all(connections.into_iter().map(client)).await?.concat();
        best.rate = best.rate.max(f64::from(u32::try_from(times.len())?) / started.elapsed().as_secs_f64());
        times.sort();
        best.p99 = best
            .p99
            .min(times.get(times.len() * 99 / 100).context("no request was made")?.as_secs_f64() * 1e3);
    }
    pin(std::process::id(), &all).await.map(|()| best)
}

async fn pin(pid: u32, cores: &str) -> Result<()> {
    output(Command::new("taskset").args(["--all-tasks", "--cpu-list", "--pid", cores, &pid.to_string()]))
        .await
        .map(drop)
}
