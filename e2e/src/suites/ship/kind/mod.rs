//! `config/` as shipped, on kind. A cluster is slow to make, so this is one test in steps. Installing,
//! backing up and uninstalling are done by the very commands in `docs/install.md`.

use std::{env, fs, time::Instant};

use anyhow::{Context, Result};

use crate::rig::{kind::Kind, mounts, repo, write_file};

mod effects;
mod envoys;
mod helm;
mod logs;
mod restarts;
mod site;
mod tilt;
mod uninstall;
mod webhooks;

use site::Site;

const SYSTEM: &str = "marline-system";

pub async fn from_install_to_uninstall_and_under_tilt() -> Result<()> {
    let kind = step("create the cluster", Kind::start()).await?;
    let outcome = steps(&kind).await;
    if outcome.is_err() {
        for (name, args) in [
            ("pods", "get pods -A -o wide"),
            ("resources", "get marline -A"),
            ("events", "get events -A --field-selector=type=Warning --sort-by=.lastTimestamp"),
            ("envoy", "logs -n marline-system -l app.kubernetes.io/name=envoy --all-containers --prefix"),
        ] {
            let state = kind.kubectl(args).await.unwrap_or_else(|error| error.to_string());
            write_file(&format!("marline-{name}.log"), state)?;
        }
    }
    outcome
}

async fn steps(kind: &Kind) -> Result<()> {
    // The docs' commands and Tilt write into the checkout and the build's folder.
    mounts::overlay(&repo(""), &kind.scratch().join("checkout"))?;
    if let Some(target) = env::var_os("CARGO_TARGET_DIR").map(|folder| repo("").join(folder)) {
        mounts::overlay(&target, &kind.scratch().join("target"))?;
    }

    let mut site = step("install", Site::install(kind)).await?;
    step("apply the samples", site.apply_samples()).await?;
    step("call the webhooks", webhooks::both_answer(kind)).await?;
    step("restart the operator", restarts::operator(&mut site)).await?;
    step("restart the Envoys", restarts::envoys(&site)).await?;
    step("run a fleet's Envoys", envoys::run_roll_and_go(&site)).await?;
    step("remove the operator first, and restore", uninstall::operator_first(&mut site)).await?;
    step("remove the resources first", uninstall::resources_first(site)).await?;
    step("install, upgrade and uninstall with Helm", helm::from_install_to_uninstall(kind)).await?;
    step("tilt ci", tilt::ci(kind)).await?;
    step("tilt up", tilt::an_edit_reaches_the_pod(kind)).await
}

async fn step<T>(name: &'static str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let started = Instant::now();
    let value = Box::pin(work).await.context(name)?;
    println!("{name}: {:.1?}", started.elapsed());
    Ok(value)
}

/// Runs the first block of commands under a heading of `docs/install.md`.
async fn as_documented(kind: &Kind, heading: &str) -> Result<()> {
    let page = fs::read_to_string(repo("docs/install.md"))?;
    let block = || page.split_once(&format!("# {heading}\n"))?.1.split_once("```sh\n")?.1.split_once("```");
    let (commands, _) =
        block().with_context(|| format!("docs/install.md has no commands under {heading}"))?;
    kind.run("timeout", &["300", "sh", "-euc", commands]).await.map(drop)
}
