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

use crate::{
    finding::{Finding, Severity},
    output::{self, Palette},
};

/// A command that answers another question than `check` does gives no answer from input that it half read.
fn ensure_readable(findings: &[Finding]) -> anyhow::Result<()> {
    eprint!("{}", output::findings::text(findings, Palette::Plain));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    anyhow::ensure!(
        errors == 0,
        "the input has {}: correct the above first",
        output::counted(errors, "error")
    );
    Ok(())
}
