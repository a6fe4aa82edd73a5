//! A real Git repository for Argo CD to read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tokio::process::Command;

use crate::rig::{folder, process::output, repo, write_file};

const NAME: &str = "repository";

/// A work tree in the job's folder.
pub struct Repository(PathBuf);

impl Repository {
    /// An empty one.
    pub async fn init() -> Result<Self> {
        let repository = Self(folder().join(NAME));
        fs::create_dir_all(&repository.0)?;
        repository.git(&["init", "--initial-branch=main"]).await?;
        Ok(repository)
    }

    /// What an Application calls it.
    pub fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }

    /// Its work tree.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Writes a file.
    pub fn write(&self, path: &str, contents: &str) -> Result<()> {
        write_file(&self.0.join(path).to_string_lossy(), contents).map(drop)
    }

    /// Copies a file or a folder of marline's checkout to `path`.
    pub async fn copy(&self, from: &str, path: &str) -> Result<()> {
        let to = self.0.join(path);
        fs::create_dir_all(to.parent().unwrap_or(&self.0))?;
        output(Command::new("cp").arg("-RT").arg(repo(from)).arg(to)).await.map(drop)
    }

    /// Commits every change.
    pub async fn commit(&self, message: &str) -> Result<()> {
        self.git(&["add", "--all"]).await?;
        self.git(&["commit", "--message", message]).await.map(drop)
    }

    /// Reverts the last commit.
    pub async fn revert(&self) -> Result<()> {
        self.git(&["revert", "--no-edit", "HEAD"]).await.map(drop)
    }

    /// The last commit's id.
    pub async fn head(&self) -> Result<String> {
        Ok(self.git(&["rev-parse", "HEAD"]).await?.trim().to_owned())
    }

    async fn git(&self, args: &[&str]) -> Result<String> {
        let mut git = Command::new("git");
        // The user's own settings could ask for a signature or run a hook; a hook's could name another repository.
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&self.0);
        output(git.args(["-c", "user.name=e2e", "-c", "user.email=e2e@example.com"]).args(args)).await
    }
}
