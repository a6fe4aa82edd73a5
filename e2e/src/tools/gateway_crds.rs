//! Gateway API's standard CRDs, which `hack/gateway-crds` fetches.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use super::Tool;
use crate::rig::repo;

/// Their folder, for [`Tool::GatewayApi`] or [`Tool::PreviousGatewayApi`]. A sandbox has no network, so a job
/// that calls this must ask for that tool.
pub fn gateway_crds(release: Tool) -> Result<PathBuf> {
    let output = Command::new(repo("hack/gateway-crds"))
        .args((release == Tool::PreviousGatewayApi).then_some("previous"))
        .env("MARLINE_TOOLS", super::folder())
        .output()
        .context("running hack/gateway-crds")?;
    ensure!(output.status.success(), "hack/gateway-crds: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}
