//! A crate that asks for every dependency of this workspace, with every feature.
//!
//! Cargo compiles a dependency with the features that all members of a workspace ask for. With this crate among
//! them, an earlier workspace comes to the same ones as `cargo build --workspace --all-targets` does here.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: String,
    /// Absent for another member.
    source: Option<String>,
    uses_default_features: bool,
    features: BTreeSet<String>,
}

/// Its `Cargo.toml`, from the output of `cargo metadata`.
pub fn manifest(metadata: &[u8]) -> Result<String> {
    let Metadata { packages } = serde_json::from_slice(metadata)?;
    let mut merged = BTreeMap::<_, (String, bool, BTreeSet<_>)>::new();
    for dependency in packages.into_iter().flat_map(|it| it.dependencies).filter(|it| it.source.is_some()) {
        let (version, defaults, features) = merged.entry(dependency.name).or_default();
        *version = dependency.req;
        *defaults |= dependency.uses_default_features;
        features.extend(dependency.features);
    }
    let mut manifest =
        String::from("[package]\nname = \"marline-e2e\"\nedition = \"2024\"\n\n[dependencies]\n");
    for (name, (version, defaults, features)) in merged {
        let features = json!(features);
        writeln!(
            manifest,
            "{name} = {{ version = {version:?}, default-features = {defaults}, features = {features} }}"
        )?;
    }
    Ok(manifest)
}
