//! The benchmarks. Each prints its figures and fails when it misses its target.

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;

use crate::{suites::faults, tools::Tool};

mod cache;
mod cli;
mod idle;
mod listeners;
mod peering;
mod priority;
mod startup;

const ALL: &[Bench] = &[
    Bench { name: "cache", tools: cache::TOOLS, run: |args| Box::pin(cache::run(args)) },
    Bench { name: "cli", tools: &[], run: |_| Box::pin(async { cli::run() }) },
    Bench { name: "render", tools: &[Tool::Renderers], run: |_| Box::pin(async { cli::render::run() }) },
    Bench { name: "limits", tools: &[], run: |_| Box::pin(async { cli::limits::run() }) },
    Bench { name: "priority", tools: priority::TOOLS, run: |args| Box::pin(priority::run(args)) },
    Bench { name: "idle", tools: idle::TOOLS, run: |_| Box::pin(idle::run()) },
    Bench { name: "listeners", tools: listeners::TOOLS, run: |args| Box::pin(listeners::run(args)) },
    Bench {
        name: "neighbours",
        tools: listeners::TOOLS,
        run: |args| Box::pin(listeners::neighbours::run(args)),
    },
    Bench {
        name: "routes",
        tools: listeners::routes::TOOLS,
        run: |args| Box::pin(listeners::routes::run(args)),
    },
    Bench {
        name: "gateway",
        tools: listeners::gateway::TOOLS,
        run: |args| Box::pin(listeners::gateway::run(args)),
    },
    Bench { name: "shards", tools: listeners::TOOLS, run: |args| Box::pin(listeners::shards::run(args)) },
    Bench { name: "peering", tools: peering::TOOLS, run: |args| Box::pin(peering::run(args)) },
    Bench { name: "soak", tools: faults::TOOLS, run: |args| Box::pin(faults::soak::run(args)) },
    Bench { name: "startup", tools: startup::TOOLS, run: |_| Box::pin(startup::run()) },
];

/// A benchmark that `hack/bench NAME` runs.
pub struct Bench {
    /// Its name on the command line.
    pub name: &'static str,
    /// The outside programs that it runs.
    pub tools: &'static [Tool],
    /// Its body, given the arguments after the name.
    pub run: fn(Vec<String>) -> LocalBoxFuture<'static, Result<()>>,
}

/// The benchmark called `name`.
pub fn find(name: &str) -> Result<&'static Bench> {
    ALL.iter().find(|bench| bench.name == name).with_context(|| {
        let names: Vec<_> = ALL.iter().map(|bench| bench.name).collect();
        format!("there is no benchmark {name:?}; choose from {}", names.join(", "))
    })
}
