//! The tests' backend as a program, for a pod on kind: `backend NAME`.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use marline_e2e::traffic::Backend;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let name = std::env::args().nth(1).context("give the name to answer with")?;
    Backend::listen(&name, Ipv4Addr::UNSPECIFIED.into()).await?;
    signal(SignalKind::terminate())?.recv().await;
    Ok(())
}
