//! The `marline` command: it parses flags and wires the other crates together.

mod crds;
mod envoy_bootstrap;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand, error::ErrorKind};

const COULD_NOT_RUN: u8 = 2;

/// Cluster networking from Git, where nothing fails silently.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(Box<run::Args>),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print the configuration that an Envoy of a fleet starts with
    EnvoyBootstrap(envoy_bootstrap::Args),
}

fn main() -> ExitCode {
    let outcome = match parse().command {
        Command::Run(args) => run::main(&args),
        Command::Crds(args) => crds::main(&args),
        Command::EnvoyBootstrap(args) => envoy_bootstrap::main(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

/// Parses the command line. A mistake is reported on one line, which is all that a pod's status shows.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            error.exit();
        }
        let text = error.to_string();
        let advice =
            text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        eprintln!("{} (see --help)", advice.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "));
        std::process::exit(COULD_NOT_RUN.into())
    })
}
