//! Finds the files under some paths.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::{Checkout, Location, Refusal};
use crate::finding::{Finding, Reason};

pub const STDIN: &str = "-";
pub const STDIN_NAME: &str = "<stdin>";

/// A file or a folder.
#[derive(Clone)]
pub struct Entry {
    /// With every link resolved.
    pub path: PathBuf,
    /// As it is printed.
    pub name: String,
    /// Whether it was named on the command line.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Listing {
    /// Those that are named as manifests are.
    pub files: Vec<Entry>,
    pub folders: Vec<Entry>,
    pub findings: Vec<Finding>,
    /// Links can lead to one file or folder many times.
    seen: HashSet<PathBuf>,
}

impl Listing {
    /// Adds what lies under `root`, down to `depth`.
    pub fn add(&mut self, root: &Path, depth: usize, checkout: &Checkout) -> Result<(), Refusal> {
        if root == Path::new(STDIN) {
            self.files.push(Entry { path: root.into(), name: STDIN_NAME.into(), is_named: true });
            return Ok(());
        }
        fs::metadata(root).map_err(|error| Refusal::Unreadable(name(root), error))?;
        let walk = WalkDir::new(root).follow_links(true).max_depth(depth).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry));
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.findings.extend(obstacle(&error));
                    continue;
                }
            };
            let (is_folder, is_named) = (entry.file_type().is_dir(), entry.depth() == 0);
            if !(is_folder || is_named || (entry.file_type().is_file() && is_manifest(entry.path()))) {
                continue;
            }
            let path = fs::canonicalize(entry.path()).unwrap_or_else(|_| entry.path().into());
            let name = name(entry.path());
            // A pipe that a shell made is a link too.
            let is_pipe = !is_folder && !entry.file_type().is_file();
            let is_outside =
                entry.path_is_symlink() && !is_pipe && !checkout.allows(entry.path(), &path, is_named);
            self.findings.extend(
                is_outside.then(|| Checkout::outside("this link").at(Location::of_file(name.clone()))),
            );
            if !is_outside && self.seen.insert(path.clone()) {
                let path = if is_pipe { entry.into_path() } else { path };
                if is_folder { &mut self.folders } else { &mut self.files }.push(Entry {
                    path,
                    name,
                    is_named,
                });
            } else if is_folder {
                walk.skip_current_dir();
            }
        }
        Ok(())
    }
}

fn obstacle(error: &walkdir::Error) -> Option<Finding> {
    let path = error.path()?;
    match error.io_error() {
        Some(error) if is_manifest(path) || !path.is_symlink() => Some(unreadable(name(path), error)),
        // A dangling link that is not named as a manifest.
        Some(error) if error.kind() == io::ErrorKind::NotFound => None,
        _ => {
            let message = "this symbolic link leads round in a loop, and is not followed: remove it";
            Some(Finding::warning(Reason::SymlinkLoop, message).at(Location::of_file(name(path))))
        }
    }
}

pub fn unreadable(name: String, error: &io::Error) -> Finding {
    let message = format!("this cannot be read ({error}): correct its permissions or its link, or remove it");
    Finding::error(Reason::UnreadableFile, &message).at(Location::of_file(name))
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

pub(super) fn name(path: &Path) -> String {
    let relative = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    relative.unwrap_or(path).display().to_string()
}
