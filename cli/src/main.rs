//! The `marline` command: it parses flags and wires the other crates together.

mod crds;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Cluster networking from Git, where nothing fails silently.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Crds(args) => crds::main(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
