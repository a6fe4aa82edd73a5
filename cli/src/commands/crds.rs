//! `marline crds`.

use std::{fs, path::PathBuf};

use anyhow::Context;
use kube::ResourceExt;

#[derive(clap::Args)]
pub struct Args {
    /// Write one file for each kind into this folder, and print nothing
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

pub fn main(args: &Args) -> anyhow::Result<String> {
    let mut text = String::new();
    for crd in marline_api::crds() {
        let manifest = marline_api::crd_manifest(&crd)?;
        match &args.output_dir {
            Some(folder) => {
                let file = folder.join(format!("{}.yaml", crd.name_any()));
                fs::create_dir_all(folder)
                    .and_then(|()| fs::write(&file, manifest))
                    .with_context(|| format!("cannot write {}", file.display()))?;
            }
            None => text.extend(["---\n", &manifest]),
        }
    }
    Ok(text)
}
