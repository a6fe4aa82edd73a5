//! An earlier commit's binary and manifests, built from the Git history and kept in the target folder.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::dependencies;
use crate::rig::repo;

/// A commit.
#[derive(Clone, Copy)]
pub struct Release(pub &'static str);

impl Release {
    /// A path in its checkout.
    pub fn path(self, path: &str) -> Result<PathBuf> {
        Ok(target()?.join("releases").join(self.0).join(path))
    }

    /// Its `marline`, which is put there last.
    pub fn binary(self) -> Result<PathBuf> {
        self.path("marline")
    }

    /// Builds it, unless an earlier run has.
    pub fn build(self) -> Result<()> {
        let (commit, folder, binary) = (self.0, self.path("")?, self.binary()?);
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        if binary.is_file() {
            return Ok(());
        }
        let archive = folder.join("source.tar");
        run(Command::new("git").arg("-C").arg(repo("")).args(["archive", commit, "--output"]).arg(&archive))
            .with_context(|| {
                format!("it needs commit {commit}: run it in a Git clone, after `git fetch --unshallow` if that is shallow")
            })?;
        run(Command::new("tar").arg("-C").arg(&folder).args(["--exclude=e2e", "-xf"]).arg(&archive))?;
        fs::remove_file(archive)?;
        self.share_dependencies(&folder)?;

        eprintln!("building marline at {commit}, once");
        let mut build = cargo();
        build.current_dir(&folder).args([
            "build",
            "--workspace",
            "--bin",
            "marline",
            "--target-dir",
            "target",
        ]);
        // Compiled crates are shared with this checkout's, and only the binary goes elsewhere.
        build.env("CARGO_BUILD_BUILD_DIR", target()?).env("CARGO_INCREMENTAL", "0");
        ensure!(build.status().context("running cargo")?.success(), "commit {commit} does not build");
        Ok(fs::rename(folder.join("target/debug/marline"), binary)?)
    }

    /// Has Cargo choose the dependencies that are compiled already, with the features that they have.
    fn share_dependencies(self, folder: &Path) -> Result<()> {
        fs::copy(repo("Cargo.lock"), folder.join("Cargo.lock"))?;
        let metadata =
            run(cargo().current_dir(repo("")).args(["metadata", "--no-deps", "--format-version=1"]))?;
        fs::create_dir_all(folder.join("e2e/src"))?;
        fs::write(folder.join("e2e/src/lib.rs"), "")?;
        fs::write(folder.join("e2e/Cargo.toml"), dependencies::manifest(&metadata)?)?;

        // Cargo tells a workspace's crates apart by name and version, and would build these over this checkout's.
        let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
        let version =
            manifest.lines().find(|line| line.starts_with("version = ")).context("it has no version")?;
        let marked = format!("{}+{}\"", version.trim_end_matches('"'), self.0);
        Ok(fs::write(folder.join("Cargo.toml"), manifest.replacen(version, &marked, 1))?)
    }
}

fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("this program is in no target folder")?.into())
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| OsString::from("cargo")))
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("running {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
