//! The slice writer: what the fast lane gains and costs, and how CPU and memory grow with the cluster.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::{
    rig::{Cluster, Upstream},
    tools::Tool,
};

mod delay;
mod scale;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes];

/// The flags of a writer that never waits for a token.
const UNLIMITED: [&str; 2] =
    ["--write-endpoint-slices", r#"--ces-rate-limits=[{"nodes":0,"limit":10000,"burst":100}]"#];

#[derive(Parser)]
#[command(name = "hack/bench priority", no_binary_name = true)]
struct Options {
    /// Run this part alone.
    part: Option<Part>,
    /// Slices in the standing backlog.
    #[arg(long, default_value_t = 300)]
    backlog: usize,
    /// Priority endpoints whose delay is measured in each mode.
    #[arg(long, default_value_t = 200)]
    probes: u32,
    /// Endpoints in the larger cluster; the smaller has a tenth of them.
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(100..))]
    endpoints: u32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Delay,
    Scale,
}

/// What was asked for, what was measured, and whether that is enough.
struct Target {
    wanted: &'static str,
    measured: String,
    met: bool,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    let options = Options::try_parse_from(args)?;
    let cluster = || Cluster::builder().upstream(Upstream::Cilium).start();
    let mut targets = Vec::new();
    if options.part != Some(Part::Scale) {
        targets.extend(delay::run(&cluster().await?, &options).await?);
    }
    if options.part != Some(Part::Delay) {
        targets.extend(scale::run(&cluster().await?, options.endpoints).await?);
    }
    println!();
    for Target { wanted, measured, met } in &targets {
        println!("{:<8}{wanted}: {measured}", if *met { "met" } else { "MISSED" });
    }
    ensure!(targets.iter().all(|target| target.met), "a target was missed");
    Ok(())
}
