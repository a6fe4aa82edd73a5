//! The archive from `hack/package`.

use std::{env, path::Path};

use anyhow::{Context, Result, ensure};
use marline_api::cache::CacheTrackingPolicy;
use tokio::process::Command;

use crate::rig::{Cluster, Operator, Process, RUN, mounts, process::output, repo, wait_ready};

pub async fn the_archive_runs_outside_the_checkout() -> Result<()> {
    let mut package = Command::new(repo("hack/package"));
    let archive = output(package.arg(RUN).env("MARLINE_BIN", Operator::binary()?).env("TMPDIR", RUN)).await?;
    let archive = archive.trim();
    output(Command::new("sha256sum").args(["--check", &format!("{archive}.sha256")]).current_dir(RUN))
        .await?;
    output(Command::new("tar").args(["-C", RUN, "-xf", archive])).await?;
    let root = Path::new(archive.strip_suffix(".tar.gz").context("the archive has another name")?);

    let cluster = Cluster::builder().without_crds().start().await?;
    cluster
        .kubectl(&["apply", "--server-side", "-k", &root.join("config/default").to_string_lossy()])
        .await?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([root.to_owned()].into_iter().chain(env::split_paths(&inherited)))?;
    let version = output(Command::new("kubectl").args(["marline", "--version"]).env("PATH", path)).await?;
    ensure!(version.contains(env!("CARGO_PKG_VERSION")), "as a kubectl plugin it says {version}");

    let chart = root.join("config/chart");
    let rendered =
        output(Command::new("helm").args(["template", "--kube-version=1.32.0"]).arg(&chart)).await?;
    ensure!(rendered.contains("name: vpcpeerings.marline.dev") && !chart.join("files/crds").is_symlink());
    ensure!(root.join("CHANGELOG.md").is_file());

    // From here on there is no checkout.
    mounts::tmpfs(&repo(""))?;
    let mut run = std::process::Command::new(root.join("marline"));
    run.arg("run")
        .current_dir(root)
        .env("KUBECONFIG", cluster.kubeconfig_as("marline-system", "marline").await?);
    let _operator = Process::spawn("marline", run)?;
    cluster.apply_path(&root.join("config/samples/cache.yaml")).await?;
    wait_ready(&cluster.all::<CacheTrackingPolicy>(), "marline").await.map(drop)
}
