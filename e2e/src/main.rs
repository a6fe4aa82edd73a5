//! The command behind `hack/test`, `hack/demo`, `hack/bench` and `hack/kind`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use marline_e2e::{
    benches, demo,
    rig::kind,
    runner::{self, Job, Selection},
    tools::{self, Tool},
};

/// Runs marline against real components.
#[derive(Parser)]
enum Command {
    /// Run the end-to-end tests.
    Test(Selection),
    /// Show each kind working.
    Demo {
        /// Leave a shell in which kubectl reaches the cluster.
        #[arg(long)]
        keep: bool,
    },
    /// Run one benchmark.
    Bench {
        name: String,
        /// Passed on to the benchmark.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Manage a kind cluster for development.
    #[command(subcommand)]
    Kind(kind::Action),
    /// Install the outside programs that are missing.
    Install {
        /// All of them when none is named.
        tools: Vec<Tool>,
    },
    #[command(hide = true)]
    Inside { folder: PathBuf, job: String },
}

async fn run(command: Command) -> Result<bool> {
    match command {
        Command::Test(selection) => runner::test(&selection).await,
        Command::Demo { keep } => runner::attached(&Job::Demo { keep }, demo::TOOLS).await,
        Command::Bench { name, args } => {
            let tools = benches::find(&name)?.tools;
            runner::attached(&Job::Bench { name, args }, tools).await
        }
        Command::Kind(action) => action.run().await,
        Command::Install { tools } => {
            tools::ensure(if tools.is_empty() { Tool::value_variants() } else { &tools }).map(|()| true)
        }
        Command::Inside { folder, job } => {
            runner::inside(folder, serde_json::from_str(&job)?).await.map(|()| true)
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Command::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            for cause in error.chain().skip(1) {
                eprintln!("  because: {cause}");
            }
            // Returning would wait for blocking tasks, which a failed test may have left stuck.
            std::process::exit(1)
        }
    }
}
