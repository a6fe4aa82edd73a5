//! The `marline` command.
//!
//! [`run`] wires the other crates into the operator. The other [`commands`] put the same planners to files:
//!
//! ```text
//!  files ──layout, render──▶ environments ──input, world──▶ objects ──rehearsal──▶ verdicts ──review──▶ output
//!                                                    ▲ --live, --base
//! ```

mod beside;
mod commands;
mod finding;
mod input;
mod layout;
mod output;
mod rehearsal;
mod render;
mod review;
mod routing;
mod run;
mod sources;
#[cfg(test)]
mod tests;
mod world;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};

use crate::{
    commands::{check, crds, envoy_bootstrap, envoy_drain, graph, import, plan, reach, trace},
    output::{Answer, Palette, escape},
};

// glibc's allocator slows as a heap of many small objects fragments, which made each change cost more in a larger cluster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USER_AGENT: &str = concat!("marline/", env!("CARGO_PKG_VERSION"));
const COULD_NOT_RUN: u8 = 2;

/// Cluster networking from Git, where nothing fails silently.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 fine, 1 findings (for trace, not served or dropped; for reach, not as expected), 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(Box<run::Args>),
    /// Say whether manifests will be Ready, and if not, where and why
    Check(check::Args),
    /// List what will change, first of all who can newly reach whom
    Plan(check::Args),
    /// List who can open what between VPCs, or assert that nobody can
    Reach(reach::Args),
    /// Follow a request to its backend, or a packet between VPCs, and say what stops it
    Trace(trace::Args),
    /// Draw the VPCs, links, listeners and routes with their state
    Graph(graph::Args),
    /// Print the VpcPeerings that say what hand-made or Cozystack's links say today
    Import(import::Args),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print the configuration that an Envoy of a fleet starts with
    EnvoyBootstrap(envoy_bootstrap::Args),
    /// Wait for SIGTERM, then let an Envoy's connections end
    EnvoyDrain(envoy_drain::Args),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let outcome = parse().command.answer(Palette::of_stdout());
    match outcome.and_then(|answer| Ok(output::print(&answer.text).map(|()| answer.passes)?)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            output::note(&format!("error: {}\n", escape::line(&format!("{error:#}"))));
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

impl Command {
    fn answer(self, palette: Palette) -> anyhow::Result<Answer> {
        let text = match self {
            Self::Check(args) => return check::main(&args, palette),
            Self::Plan(args) => return plan::main(&args, palette),
            Self::Reach(args) => return reach::main(&args, palette),
            Self::Trace(args) => return trace::main(args, palette),
            Self::Graph(args) => return graph::main(&args),
            Self::Import(args) => return import::main(&args),
            Self::Run(args) => run::main(&args).map(|()| String::new())?,
            Self::Crds(args) => crds::main(&args)?,
            Self::EnvoyBootstrap(args) => envoy_bootstrap::main(args)?,
            Self::EnvoyDrain(args) => envoy_drain::main(&args).map(|()| String::new())?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "marline", &mut script);
                String::from_utf8(script)?
            }
        };
        Ok(Answer { text, passes: true })
    }
}

/// Parses the command line. A mistake is reported on one line, which is all that a pod's status shows.
fn parse() -> Cli {
    let is_plugin =
        std::env::args_os().next().is_some_and(|path| path.as_encoded_bytes().ends_with(b"kubectl-marline"));
    let command = Cli::command().bin_name(if is_plugin { "kubectl marline" } else { "marline" });
    command.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|error| {
        if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            error.exit();
        }
        let text = error.to_string();
        let advice =
            text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        output::note(&format!(
            "{} (see --help)\n",
            advice.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
        ));
        std::process::exit(COULD_NOT_RUN.into())
    })
}
