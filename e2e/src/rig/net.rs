//! The sandbox's own network namespace.

use std::{fmt::Display, net::IpAddr};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::process::output;

/// Runs `ip` with these space-separated arguments.
pub async fn ip(args: &str) -> Result<String> {
    output(Command::new("ip").args(args.split_whitespace())).await
}

/// Makes `address` local, so that a backend can listen where an EndpointSlice may point.
pub async fn add_address(address: impl Display) -> Result<IpAddr> {
    let parsed: IpAddr = address.to_string().parse().with_context(|| format!("parsing {address}"))?;
    ip(&format!("address replace {parsed} dev lo {}", if parsed.is_ipv6() { "nodad" } else { "" })).await?;
    Ok(parsed)
}
