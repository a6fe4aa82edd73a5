//! The copy that a renderer works on.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::input::{Reader, Refusal};

/// A temporary folder. Its `files` mirror the file system, so relative paths between them hold.
pub struct Stage {
    _folder: TempDir,
    home: PathBuf,
    files: PathBuf,
    /// How what lies outside it is named.
    here: String,
    limits: Reader,
}

impl Stage {
    pub fn new() -> Result<Self, Refusal> {
        let make = || {
            let folder = tempfile::Builder::new().prefix("marline").tempdir()?;
            let home = fs::canonicalize(folder.path())?;
            let here = format!("{}/", std::env::current_dir().unwrap_or_default().display());
            Ok(Self { files: home.join("files"), home, here, _folder: folder, limits: Reader::default() })
        };
        make().map_err(Refusal::Staging)
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn place_of(&self, real: &Path) -> PathBuf {
        self.files.join(real.strip_prefix("/").unwrap_or(real))
    }

    pub fn write(at: &Path, contents: impl AsRef<[u8]>) -> Result<(), Refusal> {
        create(at, || fs::write(at, contents))
    }

    pub fn copy(&mut self, real: &Path, to: &Path) -> Result<(), Refusal> {
        let name = real.display().to_string();
        let unreadable = |error| Refusal::Unreadable(name.clone(), error);
        let metadata = fs::metadata(real).map_err(unreadable)?;
        if !metadata.is_file() || to.exists() {
            return Ok(());
        }
        self.limits.spend(&name, usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
        Self::write(to, fs::read(real).map_err(unreadable)?)
    }

    /// Keeps a link of the repository a link, as Kustomize judges where it leads.
    pub fn link(&self, spelt: &Path, real: &Path) -> Result<(), Refusal> {
        let at = self.place_of(spelt);
        if spelt == real || at.symlink_metadata().is_ok() {
            return Ok(());
        }
        create(&at, || symlink(self.place_of(real), &at))
    }

    /// A message with the paths of the copies turned into those of the files.
    pub fn unstaged(&self, message: &str) -> String {
        let real = message.replace(&*self.files.to_string_lossy(), "");
        let real = real.replace(&format!("{}/", self.home.display()), "");
        if self.here.len() > 2 { real.replace(&self.here, "") } else { real }
    }
}

fn create(at: &Path, make: impl FnOnce() -> io::Result<()>) -> Result<(), Refusal> {
    at.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make()).map_err(Refusal::Staging)
}
