//! What is printed about a failure.

use std::{fs, path::Path};

use anyhow::anyhow;

use crate::rig::{files_in, process::tail};

/// The file that holds what a test printed, its error chain included.
pub const OUTPUT: &str = "output.txt";

pub fn failure(error: &anyhow::Error, folder: &Path) -> anyhow::Error {
    let output = fs::read(folder.join(OUTPUT)).unwrap_or_default();
    anyhow!("{}{error}\n{}", String::from_utf8_lossy(&output), logs(folder))
}

/// The end of each process's log.
pub fn logs(folder: &Path) -> String {
    let mut parts = Vec::new();
    for path in files_in(folder, "log").unwrap_or_default() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let end = tail(&path, if name.starts_with("marline") { 25 } else { 5 });
        if !end.is_empty() {
            parts.push(format!("---- {name}\n{end}"));
        }
    }
    parts.push(format!("---- everything is kept in {}", folder.display()));
    parts.join("\n")
}
