//! Every command but `run`.

pub mod check;
pub mod crds;
pub mod envoy_bootstrap;
pub mod envoy_drain;
pub mod graph;
pub mod import;
pub mod plan;
pub mod reach;
pub mod trace;

use marline_peering::Cluster;

use crate::{
    finding::{Finding, Severity},
    output::{self, Palette},
    rehearsal::Peering,
    sources::{self, Input, Sources},
    world::live::Scope,
};

/// A command that answers another question than `check` does gives no answer from input that it half read.
fn ensure_readable<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> anyhow::Result<()> {
    let mut findings: Vec<_> = findings.into_iter().cloned().collect();
    findings.dedup();
    output::note(&output::findings::text(&findings, Palette::Plain));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    anyhow::ensure!(
        errors == 0,
        "the input has {}: correct the above first",
        output::counted(errors, "error")
    );
    Ok(())
}

/// The input, unless some of it could not be read.
fn readable(sources: &sources::Args, scope: Scope) -> anyhow::Result<Input> {
    let input = sources.load(scope, &[])?;
    ensure_readable(input.environments.iter().flat_map(|it| &it.findings))?;
    Ok(input)
}

/// One environment's VPCs, before the operator has acted.
fn network(sources: &Sources) -> anyhow::Result<Cluster> {
    let mut findings = Vec::new();
    let cluster = Peering::load(&sources.after, &sources.settings, &mut findings).cluster;
    ensure_readable(&findings).map(|()| cluster)
}
