//! `docs/tutorial.md`, as its reader would follow it.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::{Tree, outcome};
use crate::rig::{Operator, repo};

pub async fn prints_what_its_page_shows() -> Result<()> {
    let (page, tree, binary) =
        (fs::read_to_string(repo("docs/tutorial.md"))?, Tree::empty("tutorial")?, Operator::binary()?);
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths(binary.parent().map(Into::into).into_iter().chain(env::split_paths(&inherited)))?;
    let run = async |script: &str| {
        outcome(Command::new("sh").args(["-ec", script]).env("PATH", &path).current_dir(&tree.0)).await
    };
    let mut compared = 0;
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(script) = block.strip_prefix("sh\n") {
            let (status, printed) = run(script).await?;
            ensure!(status == 0, "{script}\n{printed}");
        } else if let Some(session) = block.strip_prefix("console\n$ ") {
            let (command, shown) = session.split_once('\n').context("a command has no output")?;
            let (_, printed) = run(command).await?;
            // A line of dots stands for what the page leaves out.
            let mut parts = shown.split("...\n");
            let rest = parts.next().and_then(|first| printed.strip_prefix(first));
            let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
            ensure!(
                rest.is_some_and(|it| it.is_empty() || shown.ends_with("...\n")),
                "{command} prints:\n{printed}"
            );
            compared += 1;
        }
    }
    ensure!(compared >= 5, "only {compared} commands were compared");
    Ok(())
}
