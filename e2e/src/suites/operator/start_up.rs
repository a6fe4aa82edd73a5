use std::{net::TcpListener, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{process::Command, time::timeout};

use crate::rig::{Cluster, Operator};

/// Runs the operator, which must fail with one line that holds every one of `words`.
async fn fails(kubeconfig: &Path, arguments: &str, env: &[(&str, &str)], words: &[&str]) -> Result<()> {
    let mut command = Command::new(Operator::binary()?);
    command
        .arg("run")
        .args(arguments.split_whitespace())
        .env("KUBECONFIG", kubeconfig)
        .envs(env.iter().copied());
    let output = timeout(Duration::from_secs(30), command.kill_on_drop(true).output()).await;
    let output = output.with_context(|| format!("marline run {arguments} did not fail with {words:?}"))??;
    let said = String::from_utf8_lossy(&output.stderr);
    let is_clear = said.lines().count() == 1
        && said.starts_with("error: ")
        && words.iter().all(|word| said.contains(word));
    ensure!(
        is_clear && output.status.code() == Some(2),
        "marline run {arguments} ended with {}: {said}",
        output.status
    );
    Ok(())
}

pub async fn each_mistake_is_one_clear_line() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    let kubeconfig = &cluster.operator_kubeconfig().await?.to_owned();

    for (arguments, words) in [
        ("--controllers peering,dns", ["--controllers", "dns", "listeners"]),
        ("--lease-duration 15", ["--lease-duration", "15", "such as 15s"]),
        ("--http-address 8080", ["--http-address", "8080", "write :8080"]),
        ("--interconnect-pool 169.254.0.1/16", ["--interconnect-pool", "host bits", "169.254.0.0/16"]),
        ("--interconnect-pool-v6 fe80::/64", ["--interconnect-pool-v6", "fe80::/64", "fc00::/7"]),
        ("--namespac x", ["unexpected", "--namespac", "--namespace"]),
    ] {
        fails(kubeconfig, arguments, &[], &words).await?;
    }
    fails(kubeconfig, "", &[("MARLINE_LOG_FORMAT", "xml")], &["xml", "text, json"]).await?;
    fails(kubeconfig, "", &[("RUST_LOG", "marline=loud")], &["RUST_LOG"]).await?;

    for (flag, port) in [("--http-address", 8080), ("--xds-address", 18000), ("--webhook-address", 9443)] {
        let _taken = TcpListener::bind(("127.0.0.1", port))?;
        fails(kubeconfig, "", &[], &[flag, &port.to_string(), "in use"]).await?;
    }

    fails(Path::new("/run/absent"), "", &[], &["/run/absent", "KUBECONFIG"]).await?;
    fails(cluster.kubeconfig(), "--namespace absent", &[], &["Lease absent/marline", "not found"]).await?;
    cluster.allow_denials();
    fails(kubeconfig, "--namespace default", &[], &["Lease default/marline", "forbidden", "RBAC"]).await?;
    cluster.stop_api_server().await?;
    fails(kubeconfig, "", &[], &["API server at https://127.0.0.1", "refused"]).await
}
