//! `marline envoy-bootstrap`.

use std::{
    fs,
    net::{Ipv6Addr, TcpListener},
    num::NonZeroU16,
    path::PathBuf,
};

use anyhow::{Context, ensure};
use marline_api::cache::ByteSize;
use marline_xds::{Bootstrap, FleetId, Pod, XdsAddress};
use nix::sys::resource::{Resource, getrlimit};

#[derive(clap::Args)]
pub struct Args {
    /// The EnvoyFleet that this Envoy is of
    #[arg(long, value_name = "NAMESPACE/NAME")]
    fleet: FleetId,

    /// Where Envoy reaches marline's xDS port
    #[arg(long, value_name = "HOST:PORT")]
    xds_address: XdsAddress,

    /// Where Envoy finds tls.crt, tls.key and ca.crt of the fleet's -xds Secret
    #[arg(long, value_name = "DIR")]
    cert_dir: PathBuf,

    /// Write two small files here, through which Envoy follows a renewed certificate without a restart
    #[arg(long, value_name = "DIR")]
    sds_dir: Option<PathBuf>,

    /// The Unix socket of Envoy's admin interface
    #[arg(long, value_name = "PATH", default_value = "/tmp/envoy-admin.sock")]
    admin_socket: PathBuf,

    /// Answer 200 to GET /ready on this port once Envoy has its configuration, and 503 once it drains
    #[arg(long, value_name = "PORT")]
    ready_port: Option<NonZeroU16>,

    /// Serve Prometheus metrics at /metrics on this port, and nothing else of the admin interface
    #[arg(long, value_name = "PORT")]
    metrics_port: Option<NonZeroU16>,

    /// The memory limit of Envoy's container, within which Envoy keeps itself by shedding load
    #[arg(long, value_name = "SIZE", env = "MARLINE_ENVOY_MEMORY", default_value = "1Gi")]
    memory: ByteSize,

    /// Write the bootstrap to this file, for an init container that has no shell
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn main(args: Args) -> anyhow::Result<String> {
    let Args {
        fleet,
        xds_address,
        cert_dir,
        sds_dir,
        admin_socket,
        ready_port,
        metrics_port,
        memory,
        output,
    } = args;
    ensure!(
        metrics_port.is_none() || metrics_port != ready_port,
        "--metrics-port and --ready-port are the same: give each its own"
    );
    let mut pod = this_pod(memory)?;
    pod.metrics_port = metrics_port.map(NonZeroU16::get);
    if sds_dir.is_none() {
        crate::output::note("note: without --sds-dir, Envoy reads its xDS certificate only when it starts\n");
    }
    let ready_port = ready_port.map(NonZeroU16::get);
    let bootstrap = Bootstrap { fleet, xds_address, cert_dir, sds_dir, admin_socket, ready_port };
    let text = format!("{}\n", bootstrap.render_for(pod));
    for (file, content) in bootstrap.sds_files().into_iter().chain(output.clone().zip(Some(text.clone()))) {
        (file.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&file, content))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(if output.is_none() { text } else { String::new() })
}

/// This command runs in Envoy's pod, so the kernel and the limit on open files are the ones that Envoy will get.
fn this_pod(ByteSize(memory): ByteSize) -> anyhow::Result<Pod> {
    ensure!(
        memory >= Pod::LEAST_MEMORY,
        "--memory is {memory} bytes, and Envoy needs {}Mi: raise it, and the container's limit with it",
        Pod::LEAST_MEMORY >> 20,
    );
    let mut pod = Pod::default();
    pod.memory = memory;
    pod.open_files = getrlimit(Resource::RLIMIT_NOFILE).map_or(pod.open_files, |(_, hard)| hard);
    pod.has_ipv6 = TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
    Ok(pod)
}
