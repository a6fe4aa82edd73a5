//! `hack/kind`: a cluster that stays until it is taken down.

use std::{env, ffi::OsString};

use anyhow::{Context, Result};

use super::{Kind, prepare};
use crate::tools::{self, Tool};

/// What to do with the cluster `marline`.
#[derive(clap::Subcommand)]
pub enum Action {
    /// Create it, and make it kubectl's current context.
    Up,
    /// Run a command with kubectl, kind and tilt on PATH.
    Run {
        /// Such as tilt.
        program: OsString,
        /// Passed on to it.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Delete it.
    Down,
}

impl Action {
    /// Does it, and says whether it succeeded.
    pub async fn run(self) -> Result<bool> {
        prepare()?;
        let kind = Kind { name: "marline".into(), scratch: env::temp_dir(), settings: Vec::new() };
        match self {
            Self::Up => {
                kind.create().await?;
                println!("The cluster is up, as kubectl's context kind-marline. Next: hack/kind run tilt up");
            }
            Self::Run { program, args } => {
                tools::ensure(&[Tool::Tilt])?;
                // Ctrl-C reaches the command too, which must be left to end in its own time.
                let _interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
                let status = kind.command(&program)?.args(args).status().await;
                return Ok(status.with_context(|| format!("cannot run {}", program.display()))?.success());
            }
            Self::Down => drop(kind.run("kind", &["delete", "cluster"]).await?),
        }
        Ok(true)
    }
}
