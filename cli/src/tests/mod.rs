//! The commands as their users call them, short of starting a process.

mod answers;
mod commits;
mod forms;
mod gateways;
mod hostile;
mod imports;
mod reach;
mod requests;

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Parser;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Cli, output::Palette};

const PEERING: &str =
    "apiVersion: marline.dev/v1alpha1\nkind: VpcPeering\nmetadata: {name: hub, namespace: a}\n";

/// A folder of files. In what is printed, its path is left out.
struct Folder(TempDir);

impl Folder {
    fn with<Text: AsRef<[u8]>>(files: &[(&str, Text)]) -> Self {
        let folder = Self(tempfile::Builder::new().prefix("repo").tempdir().unwrap());
        for (name, contents) in files {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), contents).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The exit status and the output. In the command, `@` stands for this folder.
    fn run(&self, command: &str) -> (u8, String) {
        let root = format!("{}/", self.0.path().display());
        let words = command.split(' ').map(|word| word.replacen('@', &root, 1));
        let cli = Cli::try_parse_from(std::iter::once("marline".into()).chain(words)).unwrap();
        let (status, text) = match cli.command.answer(Palette::Plain) {
            Ok(answer) => (u8::from(!answer.passes), answer.text),
            Err(error) => (2, format!("{error:#}")),
        };
        (status, text.replace(&root, ""))
    }

    fn json(&self, command: &str) -> Value {
        let (_, text) = self.run(&format!("{command} --output json"));
        serde_json::from_str(&text).expect(&text)
    }

    /// Each finding of a command, as `file:line:column Reason`.
    fn findings(&self, command: &str) -> Vec<String> {
        let report = self.json(command);
        let describe = |it: &Value| {
            format!("{}:{}:{} {}", it["file"], it["line"], it["column"], it["reason"]).replace('"', "")
        };
        report["findings"].as_array().unwrap().iter().map(describe).collect()
    }
}

fn case(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name)).unwrap()
}

/// These stand apart, as the suite `commands` applies the others to a cluster without Gateway API.
fn gateway_case(name: &str) -> String {
    case(&format!("../gateway-cases/{name}"))
}
