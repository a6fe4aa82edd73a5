//! The baseline of `hack/bench cli`: it parses a folder's files into untyped values, and does nothing else.

use std::{env, fs};

use anyhow::{Context, Result};

// The same as marline's, so that the ratio is of the work alone.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let mut documents = Vec::new();
    for entry in fs::read_dir(env::args_os().nth(1).context("give a folder")?)? {
        documents
            .extend(serde_saphyr::from_multiple::<serde_json::Value>(&fs::read_to_string(entry?.path())?)?);
    }
    println!("{} documents", documents.len());
    // `marline check` does not free its objects either.
    std::mem::forget(documents);
    Ok(())
}
