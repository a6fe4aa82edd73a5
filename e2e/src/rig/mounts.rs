//! Mounts in the sandbox's own namespace, whose contents go when the job ends.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};

/// Covers `folder` with an empty one in memory.
pub fn tmpfs(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::empty(), None::<&str>)
        .with_context(|| format!("mounting {}", folder.display()))
}

/// Lets this job alone see what it changes under `folder`. The changes are kept in the new folder `layer`.
pub fn overlay(folder: &Path, layer: &Path) -> Result<()> {
    tmpfs(layer)?;
    let (upper, work) = (layer.join("upper"), layer.join("work"));
    fs::create_dir(&upper)?;
    fs::create_dir(&work)?;
    let options =
        format!("lowerdir={},upperdir={},workdir={}", folder.display(), upper.display(), work.display());
    mount(Some("overlay"), folder, Some("overlay"), MsFlags::empty(), Some(options.as_str()))
        .with_context(|| format!("mounting an overlay on {}, which needs Linux 5.11", folder.display()))
}
