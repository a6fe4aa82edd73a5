//! The long runs behind `hack/soak`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use tokio::time::Instant;

use super::{
    inject::Fault,
    run::{Plan, Run},
};
use crate::rig::Process;

/// How much more the end of the churn may use than its start did.
const MORE_KIB: u64 = 1024;
const MORE_FILES: u64 = 8;

#[derive(Parser)]
#[command(name = "hack/soak", no_binary_name = true)]
struct Args {
    part: Part,
    /// Decides the settings, the churn, and the order and points of the faults.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many SIGKILLs, at least.
    #[arg(long, default_value_t = 200)]
    kills: usize,
    /// For how many seconds the API server, and etcd, stay away.
    #[arg(long, default_value_t = 60)]
    outage: u64,
    /// Inject only these faults.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
    /// How long the churn lasts.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    minutes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Every fault once, among the kills.
    Faults,
    /// No fault, so that memory and open files have time to grow.
    Churn,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    let args = Args::try_parse_from(args).unwrap_or_else(|error| error.exit());
    let (outage, deletes_namespaces) = (Duration::from_secs(args.outage), args.part == Part::Faults);
    let mut run =
        Box::pin(Run::start(&Plan { seed: args.seed, pairs: 3, outage, deletes_namespaces })).await?;
    let started = Instant::now();
    match args.part {
        Part::Faults => faults(&mut run, &args).await?,
        Part::Churn => churn(&mut run, Duration::from_mins(args.minutes)).await?,
    }
    println!(
        "No rule was broken in {:.0?}: {} kills, {} turns of a knob, {} writes by the operator, {} probes",
        started.elapsed(),
        run.kills,
        run.churn.turns,
        run.stage.proxy.writes(),
        run.probes.passed(),
    );
    Ok(())
}

async fn faults(run: &mut Run, args: &Args) -> Result<()> {
    let mut faults = if args.only.is_empty() { Fault::value_variants() } else { &args.only }.to_vec();
    let kills = if faults.contains(&Fault::Killed) { args.kills } else { 0 };
    run.dice.shuffle(&mut faults);
    for (done, fault) in (1..).zip(&faults) {
        run.leg(Some(*fault)).await?;
        while run.kills < kills * done / faults.len() {
            run.leg(Some(Fault::Killed)).await?;
        }
    }
    Ok(())
}

async fn churn(run: &mut Run, duration: Duration) -> Result<()> {
    run.stage.cluster.install_webhooks(&run.stage.replicas[0]).await?;
    run.churn.pace = Duration::from_millis(500);
    let (started, mut samples) = (Instant::now(), [Vec::new(), Vec::new()]);
    while started.elapsed() < duration {
        run.leg(None).await?;
        run.stage.cluster.pod_on("acme", "guest", "hub-front").await?;
        run.stage
            .cluster
            .delete("{apiVersion: v1, kind: Pod, metadata: {namespace: acme, name: guest}}")
            .await?;
        for (samples, replica) in samples.iter_mut().zip(&run.stage.replicas) {
            samples.push(Sample::of(replica.process())?);
        }
    }
    let verdicts = [0, 1].map(|replica| ensure_flat(replica, &samples[replica]));
    verdicts.into_iter().collect()
}

#[derive(Clone, Copy)]
struct Sample {
    /// Without the pages of the program itself, which come and go with the machine's load.
    kib: u64,
    files: u64,
}

impl Sample {
    fn of(process: &Process) -> Result<Self> {
        Ok(Self { kib: process.anonymous_rss()? >> 10, files: process.open_files()? })
    }
}

/// Compares the medians of the second and the last sixth. In the first, pools and buffers fill.
fn ensure_flat(replica: usize, samples: &[Sample]) -> Result<()> {
    ensure!(samples.len() >= 6, "{} samples are too few to judge; give more --minutes", samples.len());
    let medians = |figure: fn(&Sample) -> u64| -> [u64; 6] {
        std::array::from_fn(|sixth| {
            let part = &samples[samples.len() * sixth / 6..samples.len() * (sixth + 1) / 6];
            let mut figures: Vec<_> = part.iter().map(figure).collect();
            figures.sort_unstable();
            figures[figures.len() / 2]
        })
    };
    let (kib, files) = (medians(|sample| sample.kib), medians(|sample| sample.files));
    println!("Replica {replica}, by sixths: {kib:?} KiB of anonymous memory, {files:?} open files");
    ensure!(kib[5] <= kib[1] + MORE_KIB, "the memory of replica {replica} grows");
    ensure!(files[5] <= files[1] + MORE_FILES, "the open files of replica {replica} grow");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_told_from_warming_up_and_from_a_spike() {
        let judge = |sample: fn(u64) -> Sample| ensure_flat(0, &(0..60).map(sample).collect::<Vec<_>>());
        assert!(judge(|at| Sample { kib: 900 * at.min(9), files: if at == 55 { 90 } else { 30 } }).is_ok());
        assert!(judge(|at| Sample { kib: 9000 + 30 * at, files: 30 }).is_err());
        assert!(judge(|at| Sample { kib: 9000, files: 30 + at / 4 }).is_err());
    }
}
