//! What a new HTTPS host costs Envoy, with shards and without.

use std::time::Duration;

use anyhow::{Result, ensure};
use marline_api::listeners::Protocol;
use serde_json::json;
use tokio::time::sleep;

use super::{Bench, median, workload};
use crate::rig::eventually_within;

const SHARDS: u16 = 256;
const ADDITIONS: usize = 100;
/// Without shards each addition takes seconds.
const UNSHARDED_ADDITIONS: usize = 7;

struct Cost {
    cpu_ms: f64,
    first_200_ms: f64,
    growth: f64,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    ensure!(args.is_empty(), "it takes no arguments");
    let mut bench = Bench::start().await?;
    println!(
        "HTTPS hosts   shards   Envoy's CPU for each, ms   first 200, ms   Envoy's memory before and after, MiB"
    );
    let small = measure(&mut bench, 500, Some(SHARDS)).await?;
    let large = measure(&mut bench, 5000, Some(SHARDS)).await?;
    let operator = bench.operator.process().peak_rss()? >> 20;
    let unsharded = measure(&mut bench, 5000, None).await?;
    let without = bench.operator.process().peak_rss()? >> 20;

    let (cpu, time) = (unsharded.cpu_ms / large.cpu_ms, large.first_200_ms / small.first_200_ms);
    let targets = [
        (cpu >= 20.0, format!("1/{cpu:.0} of the CPU without shards, against 1/20")),
        (
            large.growth <= 1.2,
            format!("{:.2} times the memory after {ADDITIONS} additions, against 1.2", large.growth),
        ),
        (time <= 3.0, format!("{time:.2} times the wait among 500, against 3")),
        (
            without < 70,
            format!("the operator peaks at {operator} MiB, and {without} without shards, against 70"),
        ),
    ];
    super::judge(&targets)
}

#[expect(clippy::cast_precision_loss, reason = "the numbers are small")]
async fn measure(bench: &mut Bench, hosts: usize, shards: Option<u16>) -> Result<Cost> {
    let [_, mut fleet] = workload::fleet(super::PORT_BASE);
    if let Some(shards) = shards {
        fleet["spec"]["traffic"] = json!({"tlsShards": shards});
    }
    bench.cluster.apply_object(&fleet).await?;
    bench.grow(hosts, Protocol::Https).await?;
    // A new Envoy has no memory left over from the loading, in which additions could hide.
    bench.envoy.restart().await?;
    eventually_within("Envoy is ready", super::PATIENCE, || bench.envoy.admin("/ready")).await?;
    sleep(Duration::from_secs(10)).await;

    let additions = if shards.is_some() { ADDITIONS } else { UNSHARDED_ADDITIONS };
    let (cpu, before) = (bench.envoy.process().cpu_time()?, bench.envoy.process().rss()?);
    let mut times = Vec::new();
    for _ in 0..additions {
        times.push(
            bench.add(Protocol::Https, Duration::from_millis(if shards.is_some() { 2 } else { 20 })).await?
                [0],
        );
    }
    let (cpu, after) = (bench.envoy.process().cpu_time()?.saturating_sub(cpu), bench.envoy.process().rss()?);
    let cost = Cost {
        cpu_ms: cpu.as_secs_f64() * 1e3 / additions as f64,
        first_200_ms: median(times),
        growth: after as f64 / before as f64,
    };
    println!(
        "{hosts:<11}{:>9}{:>27.1}{:>16.1}{:>31}{:>8}",
        shards.unwrap_or_default(),
        cost.cpu_ms,
        cost.first_200_ms,
        before >> 20,
        after >> 20
    );
    Ok(cost)
}
