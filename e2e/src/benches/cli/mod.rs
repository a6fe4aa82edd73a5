//! `marline check` against only parsing the same files.

pub mod limits;
pub mod render;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};

use crate::rig::{self, Operator};

const SIZES: [usize; 2] = [1_000, 10_000];
const PER_TENANT: usize = 10;
const RUNS: usize = 11;
const MAX_RATIO: f64 = 2.0;
/// Of the cost of one document, from the smaller repository to the larger.
const MAX_GROWTH: f64 = 1.25;

const FLEET: &str = include_str!("../../../fixtures/repository/fleet.yaml");
const TENANT: &str = include_str!("../../../fixtures/repository/tenant.yaml");

pub fn run() -> Result<()> {
    // A child's peak starts from its parent's, so memory goes first, while this process is small.
    let mut cases = Vec::new();
    for documents in SIZES {
        let folder = repository(documents)?;
        check(&folder)?;
        let peak_kib = u32::try_from(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss())?;
        cases.push((u32::try_from(documents)?, folder, f64::from(peak_kib) / 1024.0));
    }

    println!("Medians of {RUNS}\n\ndocuments   check, ms   parsing, ms   ratio   peak, MiB");
    let (mut worst, mut each) = (0.0_f64, Vec::new());
    for (documents, folder, peak) in cases {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            times[0].push(check(&folder)?);
            times[1].push(parse(&folder)?);
        }
        let [ours, parsing] = times.map(median_ms);
        println!("{documents:>9}{ours:>12.1}{parsing:>14.1}{:>8.2}{peak:>12.1}", ours / parsing);
        worst = worst.max(ours / parsing);
        each.push([ours, peak].map(|total| total / f64::from(documents)));
    }
    let [time, memory] = [0, 1].map(|at| each[1][at] / each[0][at]);
    println!("\nAt ten times the size, a document takes {time:.2}x the time and {memory:.2}x the memory.");
    ensure!(worst <= MAX_RATIO, "missed: within {MAX_RATIO}x the time of parsing");
    ensure!(time.max(memory) <= MAX_GROWTH, "missed: linear growth");
    Ok(())
}

/// A file for each tenant. Every document is of a kind that some planner reads.
fn repository(documents: usize) -> Result<PathBuf> {
    rig::write_file(&format!("{documents}/fleet.yaml"), FLEET)?;
    for tenant in 0..documents / PER_TENANT {
        rig::write_file(
            &format!("{documents}/{tenant}.yaml"),
            TENANT.replace("NAME", &format!("team-{tenant}")),
        )?;
    }
    Ok(rig::folder().join(documents.to_string()))
}

fn check(folder: &Path) -> Result<Duration> {
    timed(Command::new(Operator::binary()?).args(["check", "--strict"]).arg(folder))
}

fn parse(folder: &Path) -> Result<Duration> {
    timed(Command::new(env::current_exe()?.with_file_name("parse")).arg(folder))
}

/// The whole process, from its start.
fn timed(command: &mut Command) -> Result<Duration> {
    let started = Instant::now();
    let output = command.output()?;
    let elapsed = started.elapsed();
    ensure!(
        output.status.success(),
        "{:.2000}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    Ok(elapsed)
}

fn median_ms(mut all: Vec<Duration>) -> f64 {
    all.sort();
    all.get(all.len() / 2).map_or(f64::NAN, |it| it.as_secs_f64() * 1e3)
}
