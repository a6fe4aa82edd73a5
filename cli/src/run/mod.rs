//! `marline run`: the operator.

mod caches;
mod flags;
pub mod peering;
pub mod priority;

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, anyhow};
pub use flags::Args;
use flags::Controller;
use marline_kit::{LeaseSettings, Runtime, certs, health, telemetry::Telemetry};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

const NAME: &str = "marline";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn main(args: &Args) -> anyhow::Result<()> {
    // Freed pages go back at once. Kept for the usual second, each page of a list would add to the peak.
    if std::env::var_os("MIMALLOC_PURGE_DELAY").is_none() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    // The work is mostly waiting, and each thread costs memory: a large node should not mean more of them.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    tokio.context("cannot start the async runtime")?.block_on(run(args))
}

async fn run(args: &Args) -> anyhow::Result<()> {
    // All that can be wrong with the invocation fails here, before the Lease is taken.
    anyhow::ensure!(
        args.runs(Controller::Priority) || !args.priority.plan.write_endpoint_slices,
        "--write-endpoint-slices needs the priority controller: add it to --controllers"
    );
    let telemetry = Telemetry::install(NAME, args.log_format.unwrap_or_default())?;
    let http = listen("--http-address", args.http_address).await?;
    let webhook =
        listen_if(args.runs(Controller::Peering), "--webhook-address", args.webhook_address).await?;
    let xds = listen_if(args.runs(Controller::Listeners), "--xds-address", args.xds_address).await?;
    let client = marline_kit::connect(crate::USER_AGENT).await?;
    let terminated = termination()?;

    let lease =
        LeaseSettings { namespace: args.namespace(), name: NAME.into(), duration: args.lease_duration };
    let runtime = Runtime::start(client, lease).await?;
    tracing::info!(version = VERSION, controllers = ?args.controllers, "starting");

    let authority = (args.runs(Controller::Peering) || args.runs(Controller::Listeners))
        .then(|| certs::keep_authority(&runtime, "marline-ca"));
    if let (Some(webhook), Some(authority)) = (webhook, &authority) {
        peering::start(&runtime, &args.peering, webhook, authority);
    }
    let caches = (args.runs(Controller::Listeners) || args.runs(Controller::Cache))
        .then(|| caches::start(&runtime, args.runs(Controller::Cache)));
    if let (Some(xds_listener), Some(authority), Some((secrets, config_maps))) = (xds, authority, caches) {
        let certificate_lifetime = args.xds_certificate_lifetime;
        let settings = marline_listeners::Settings {
            xds_listener,
            authority,
            certificate_lifetime,
            secrets,
            config_maps,
            pods: args.pods()?,
        };
        marline_listeners::spawn(&runtime, settings);
    }
    if args.runs(Controller::Priority) {
        marline_priority::spawn(&runtime, args.priority.settings());
    }
    health::serve(&runtime, http, telemetry.registry());

    let outcome = runtime.run_until(terminated).await;
    telemetry.flush().await;
    Ok(outcome?)
}

/// A port is only taken for a controller that runs.
async fn listen_if(needed: bool, flag: &str, address: SocketAddr) -> anyhow::Result<Option<TcpListener>> {
    if needed { listen(flag, address).await.map(Some) } else { Ok(None) }
}

async fn listen(flag: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bound = match TcpListener::bind(address).await {
        // Every interface, on a host without IPv6.
        Err(error) if address.ip().is_unspecified() && error.kind() != ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    bound.map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another {flag}"))
}

/// Resolves on SIGTERM or SIGINT.
fn termination() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
