//! Finds the files under some paths, and decodes them.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8};
use walkdir::{DirEntry, WalkDir};

use super::{File, Location, MAX_BYTES, Refusal, template};
use crate::finding::{Finding, Reason};

pub const STDIN: &str = "-";
pub const STDIN_NAME: &str = "<stdin>";

pub fn read(paths: &[PathBuf], findings: &mut Vec<Finding>) -> Result<Vec<File>, Refusal> {
    let mut finder = Finder { found: Vec::new(), seen: HashSet::new(), bytes: 0, findings };
    for path in paths {
        finder.add(path)?;
    }
    let (mut files, mut left) = (Vec::new(), MAX_BYTES);
    for (path, is_named) in finder.found {
        let name = if path == Path::new(STDIN) { STDIN_NAME.into() } else { name(&path) };
        match contents(&path, left) {
            Ok(bytes) => {
                left = left.checked_sub(bytes.len()).ok_or_else(|| Refusal::Bytes(name.clone()))?;
                files.extend(decode(name, bytes).map_err(|finding| findings.push(*finding)));
            }
            Err(error) if is_named => return Err(Refusal::Unreadable(name, error)),
            Err(error) => findings.push(unreadable(&path, &error)),
        }
    }
    Ok(files)
}

struct Finder<'f> {
    /// Each with whether it was named on the command line.
    found: Vec<(PathBuf, bool)>,
    /// Links can lead to one file or folder many times.
    seen: HashSet<PathBuf>,
    bytes: u64,
    findings: &'f mut Vec<Finding>,
}

impl Finder<'_> {
    fn add(&mut self, root: &Path) -> Result<(), Refusal> {
        if root == Path::new(STDIN) {
            self.found.push((root.into(), true));
            return Ok(());
        }
        fs::metadata(root).map_err(|error| Refusal::Unreadable(name(root), error))?;
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry));
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.findings.extend(obstacle(&error));
                    continue;
                }
            };
            let (path, is_named) = (entry.path(), entry.depth() == 0);
            if entry.file_type().is_dir() {
                let is_templates = path.ends_with("templates") && path.with_file_name("Chart.yaml").exists();
                self.findings.extend(is_templates.then(|| template(Location::of_file(name(path)))));
                if is_templates || !self.is_new(path) {
                    walk.skip_current_dir();
                }
            } else if (is_named || (entry.file_type().is_file() && is_manifest(path))) && self.is_new(path) {
                self.bytes += entry.metadata().map_or(0, |metadata| metadata.len());
                if self.bytes > MAX_BYTES as u64 {
                    return Err(Refusal::Bytes(name(path)));
                }
                self.found.push((path.into(), is_named));
            }
        }
        Ok(())
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.into()))
    }
}

fn obstacle(error: &walkdir::Error) -> Option<Finding> {
    let path = error.path()?;
    match error.io_error() {
        Some(error) if is_manifest(path) || !path.is_symlink() => Some(unreadable(path, error)),
        // A dangling link that is not named as a manifest.
        Some(error) if error.kind() == io::ErrorKind::NotFound => None,
        _ => {
            let message = "this symbolic link leads round in a loop, and is not followed: remove it";
            Some(Finding::warning(Reason::SymlinkLoop, message).at(Location::of_file(name(path))))
        }
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Finding {
    let message = format!("this cannot be read ({error}): correct its permissions or its link, or remove it");
    Finding::error(Reason::UnreadableFile, &message).at(Location::of_file(name(path)))
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn name(path: &Path) -> String {
    let relative = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    relative.unwrap_or(path).display().to_string()
}

/// One byte more than `most`, if there is, as a pipe has no size to look at first.
fn contents(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new(STDIN) { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// As UTF-8 with line feeds.
fn decode(name: String, bytes: Vec<u8>) -> Result<File, Box<Finding>> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if text.contains('\0') {
        let message = "this is binary, or UTF-16 without a byte-order mark: save it as UTF-8, or move it out of the way";
        return Err(Finding::error(Reason::UnreadableFile, message).at(Location::of_file(name)).into());
    }
    let text =
        if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() };
    drop(bytes);
    let file = File::new(name, text);
    match file.text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        Some(offset) => {
            let message = format!("this byte is not {}: save the file as UTF-8", encoding.name());
            Err(Finding::error(Reason::UnreadableFile, &message).at(file.locate_in_raw_text(offset)).into())
        }
        None => Ok(file),
    }
}
