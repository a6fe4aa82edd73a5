//! The commands on a repository of overlays, a chart and Applications, with the real renderers.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::{items, text};
use crate::{
    rig::{self, Operator, process::output, repo},
    runner::{Suite, tests},
    tools::Tool,
};

mod guards;
mod places;
mod sync;
mod tutorial;

const FIXTURE: &str = "e2e/fixtures/gitops";

pub fn suite() -> Suite {
    Suite::new(
        "gitops",
        &[Tool::Kubernetes, Tool::ArgoCd, Tool::Renderers, Tool::Envoy],
        tests![
            sync::check_and_plan_agree_with_argo_cd_at_each_commit => 400,
            places::each_finding_is_where_a_person_would_edit,
            places::environments_are_judged_apart,
            places::references_follow_a_prefix_and_a_namespace,
            tutorial::prints_what_its_page_shows,
            guards::a_repository_cannot_steer_a_renderer,
            guards::a_renderer_has_a_deadline_a_cap_and_no_secrets,
            guards::without_a_renderer_the_files_are_read_as_they_are,
            guards::each_limit_holds_in_two_gibibytes => 400,
        ],
    )
}

/// A file, some text of it, and what takes its place. With no text, the file is written whole.
type Edit<'e> = (&'e str, &'e str, &'e str);

/// A folder that the commands run in.
struct Tree(PathBuf);

impl Tree {
    fn empty(name: &str) -> Result<Self> {
        let folder = rig::folder().join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    async fn copy(from: &Path, name: &str) -> Result<Self> {
        let tree = Self::empty(name)?;
        output(Command::new("cp").arg("-RT").arg(from).arg(&tree.0)).await.map(|_| tree)
    }

    async fn with(edits: &[Edit<'_>]) -> Result<Self> {
        let tree = Self::copy(&repo(FIXTURE), "head").await?;
        tree.edit(edits).map(|()| tree)
    }

    fn edit(&self, edits: &[Edit<'_>]) -> Result<()> {
        for (file, from, to) in edits {
            let path = self.0.join(file);
            let old = if from.is_empty() { String::new() } else { fs::read_to_string(&path)? };
            ensure!(old.contains(from), "{file} has no {from:?}");
            rig::write_file(&path.to_string_lossy(), old.replacen(from, to, 1))?;
        }
        Ok(())
    }

    fn command(&self, words: &str) -> Result<Command> {
        let mut command = Command::new(Operator::binary()?);
        command.current_dir(&self.0).args(words.split(' '));
        Ok(command)
    }

    /// The exit status, and all that was printed.
    async fn run(&self, words: &str) -> Result<(i32, String)> {
        outcome(&mut self.command(words)?).await
    }

    async fn json(&self, words: &str) -> Result<(i32, Value)> {
        let (status, printed) = self.run(&format!("{words} -o=json")).await?;
        Ok((status, serde_json::from_str(&printed).with_context(|| printed.clone())?))
    }

    /// Each finding as its reason, its file, and the line that it points at.
    fn findings(&self, report: &Value) -> Vec<String> {
        let describe = |it: &Value| {
            let (file, at) =
                (text(&it["file"]), it["line"].as_u64().and_then(|it| usize::try_from(it).ok()).unwrap_or(1));
            let contents = fs::read_to_string(self.0.join(file)).unwrap_or_default();
            format!(
                "{} {file} {}",
                text(&it["reason"]),
                contents.lines().nth(at - 1).unwrap_or_default().trim()
            )
        };
        items(&report["findings"]).iter().map(describe).collect()
    }
}

async fn outcome(command: &mut Command) -> Result<(i32, String)> {
    let output = command.output().await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    Ok((output.status.code().with_context(|| format!("marline was killed: {printed:.500}"))?, printed))
}
