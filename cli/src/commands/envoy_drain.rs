//! `marline envoy-drain`. Envoy exits at once on SIGTERM, and its image has no client for its admin socket.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use humantime::format_duration;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Args {
    /// The Unix socket of Envoy's admin interface
    #[arg(long, value_name = "PATH", default_value = "/tmp/envoy-admin.sock")]
    admin_socket: PathBuf,

    /// How long to stay ready, during which load balancers may still send new connections
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    delay: Duration,

    /// The least time to go on serving once unready, during which UDP flows move to other Envoys
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    handover: Duration,

    /// The most time from SIGTERM to the exit
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (least, most) = (args.delay.saturating_add(args.handover), format_duration(args.timeout));
    ensure!(
        least <= args.timeout,
        "--delay and --handover take {} together, but --timeout is {most}: raise it, and the pod's \
         terminationGracePeriodSeconds with it",
        format_duration(least),
    );
    let tokio = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    tokio.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        crate::output::note("waiting for SIGTERM\n");
        anyhow::Ok(terminate.recv().await)
    })?;

    let started = Instant::now();
    crate::output::note(&format!("draining for up to {most}\n"));
    sleep(args.delay);
    // From here on /ready fails and each HTTP response closes its connection. The listeners still accept.
    admin(&args.admin_socket, "POST /healthcheck/fail")?;
    // kube-proxy keeps a UDP flow on a terminating pod until the kubelet has seen that pod's probe fail.
    sleep(args.handover);
    loop {
        let open = connections(&admin(&args.admin_socket, "GET /stats?filter=downstream_cx_active")?);
        if open == 0 || started.elapsed() >= args.timeout {
            crate::output::note(&format!(
                "drained after {:.0?}; connections still open: {open}\n",
                started.elapsed()
            ));
            return Ok(());
        }
        sleep(Duration::from_millis(250));
    }
}

fn admin(socket: &Path, request: &str) -> anyhow::Result<String> {
    let ask = || {
        let mut stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        write!(
            stream,
            "{request} HTTP/1.1\r\nhost: admin\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
        )?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    let reply =
        ask().with_context(|| format!("cannot reach Envoy at --admin-socket {}", socket.display()))?;
    let status = reply.lines().next().unwrap_or("nothing");
    ensure!(status.starts_with("HTTP/1.1 200"), "Envoy answered {request} with {status}");
    Ok(reply)
}

/// The clients' connections, without our own, their second count at an internal listener, and each worker's copy.
fn connections(stats: &str) -> u64 {
    let of_listener = |line: &str| {
        let (listener, count) = line.strip_prefix("listener.")?.split_once(".downstream_cx_active: ")?;
        let counts = !listener.starts_with("admin")
            && !listener.starts_with("internal")
            && !listener.contains(".worker_");
        count.parse::<u64>().ok().filter(|_| counts)
    };
    stats.lines().filter_map(of_listener).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_client_counts_once() {
        let stats = "http.admin.downstream_cx_active: 1\n\
            listener.internal.downstream_cx_active: 2\n\
            listener.admin.downstream_cx_active: 1\n\
            listener.0.0.0.0_10080.downstream_cx_active: 2\n\
            listener.0.0.0.0_10080.worker_0.downstream_cx_active: 2\n\
            listener.[__]_5017.downstream_cx_active: 4\n";
        assert_eq!(super::connections(stats), 6);
    }
}
