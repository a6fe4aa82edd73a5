//! A pull request is not trusted, and a renderer may be missing or misbehave.

use std::{
    fs,
    io::ErrorKind,
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::process::Command;

use super::{Tree, outcome};
use crate::rig::{self, Operator, write_file};

const APPS: &str = "apps/prod.yaml";
const PROD: &str = "network/overlays/prod/kustomization.yaml";
const CHART: &str = "charts/shop/Chart.yaml";

pub async fn a_repository_cannot_steer_a_renderer() -> Result<()> {
    let outside = write_file("outside/values.yaml", "hostname: hunter2\n")?;
    let outside = outside.to_string_lossy();
    let written = rig::folder().join("written");
    let server = TcpListener::bind("127.0.0.1:0")?;
    server.set_nonblocking(true)?;
    let url = format!("http://{}/x", server.local_addr()?);
    let helm = |setting: &str| format!("helm:\n      {setting}");
    for (file, from, to, reason) in [
        (APPS, "helm:", helm(&format!("releaseName: --output-dir={}", written.display())), "RenderFailed"),
        (APPS, r#""5432""#, format!("--output-dir={}", written.display()), "InvalidValue"),
        (APPS, "values-prod.yaml", "../../../outside/values.yaml".into(), "OutsideRepository"),
        (APPS, "values-prod.yaml", "link".into(), "OutsideRepository"),
        (APPS, "values-prod.yaml", format!("'{url}'"), "Remote"),
        (APPS, "path: edge", "path: ../outside".into(), "OutsideRepository"),
        (PROD, "../../base", format!("../../base, {outside}"), "OutsideRepository"),
        (PROD, "../../base", format!("../../base, '{url}.yaml'"), "Remote"),
        (
            PROD,
            "patches:",
            format!("configMapGenerator: [{{name: c, files: [{outside}]}}]\npatches:"),
            "OutsideRepository",
        ),
        (PROD, "patches:", format!("helmCharts: [{{name: c, repo: '{url}'}}]\npatches:"), "NotRendered"),
        (
            CHART,
            "name:",
            format!("dependencies: [{{name: c, version: 1.0.0, repository: '{url}'}}]\nname:"),
            "Remote",
        ),
        (
            CHART,
            "name:",
            "dependencies: [{name: c, repository: 'file://../../../outside'}]\nname:".into(),
            "OutsideRepository",
        ),
        ("charts/shop/values.schema.json", "", json!({ "$ref": url }).to_string(), "Remote"),
    ] {
        let tree = Tree::with(&[(file, from, &to)]).await?;
        if to == "link" {
            symlink(&*outside, tree.0.join("charts/shop/link"))?;
        }
        let (status, printed) = tree.run("check . --strict").await?;
        ensure!(
            status == 1 && printed.contains(&format!("[{reason}]")) && !printed.contains("hunter2"),
            "{to}: {printed}"
        );
        ensure!(!written.exists(), "{to} became a flag");
        ensure!(server.accept().is_err_and(|it| it.kind() == ErrorKind::WouldBlock), "{to} was fetched");
    }

    let tree = Tree::with(&[(PROD, "../../base", &format!("../../base, '{url}.yaml'"))]).await?;
    let (status, printed) = tree.run("check . --allow-remote --render-timeout=2s").await?;
    ensure!(status == 1 && server.accept().is_ok(), "--allow-remote fetched nothing: {printed}");
    Ok(())
}

pub async fn a_renderer_has_a_deadline_a_cap_and_no_secrets() -> Result<()> {
    let tree = Tree::with(&[]).await?;
    for (script, status, expected) in [
        ("exec /bin/sleep 600", 1, "--render-timeout"),
        ("exec /bin/cat /dev/zero", 2, "256 MiB"),
        (r#"echo "token=${TOKEN:-none}" >&2; exit 3"#, 1, "token=none"),
    ] {
        let program = write_file("bin/kustomize", format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
        let deadline = if script.contains("sleep") { "1s" } else { "90s" };
        let mut command =
            tree.command(&format!("check network/overlays/prod --render-timeout={deadline}"))?;
        let outcome = outcome(command.env("PATH", rig::folder().join("bin")).env("TOKEN", "hunter2")).await?;
        ensure!(outcome.0 == status && outcome.1.contains(expected), "{script}: {outcome:?}");
    }
    Ok(())
}

pub async fn without_a_renderer_the_files_are_read_as_they_are() -> Result<()> {
    let tree = Tree::with(&[]).await?;
    let words = "check network/base network/overlays/staging charts -n acme";
    let without = outcome(tree.command(words)?.env("PATH", "")).await?;
    let told = "Not rendered, but read as they are: charts/shop, network/base, network/overlays/staging";
    ensure!(
        without.0 == 0 && without.1.contains(told) && without.1.contains("2 of 2 resources Ready"),
        "{without:?}"
    );
    ensure!(tree.run(&format!("{words} --no-render")).await? == without);

    let kubectl = rig::folder().join("bin/kubectl");
    fs::create_dir_all(rig::folder().join("bin"))?;
    symlink(crate::tools::locate("kubectl")?, kubectl)?;
    let (status, printed) =
        outcome(tree.command("check network -n acme --strict")?.env("PATH", rig::folder().join("bin")))
            .await?;
    ensure!(status == 0 && printed.contains("4 of 4 resources Ready"), printed);

    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let status = tree.command("check nowhere")?.stderr(Stdio::from(writer)).status().await?;
    ensure!(status.code() == Some(2), "with standard error closed: {status}");
    Ok(())
}

pub async fn each_limit_holds_in_two_gibibytes() -> Result<()> {
    let tree = Tree::empty("head")?;
    let peering =
        "apiVersion: marline.dev/v1alpha1\nkind: VpcPeering\nmetadata: {name: a}\nspec:\n  vpcName: a\n";
    let keys = (0..200_000).map(|at| format!("  k{at}: 1\n")).collect::<Vec<_>>().concat();
    for (contents, status, expected) in [
        (format!("[{}0]", r#"{"a":[1,2,3]},"#.repeat(80_000_000 / 14)), 0, "0 errors"),
        (format!("{peering}{keys}"), 1, "more faults"),
        (format!(r#"{{"kind":"Dump","items":[{}0]}}"#, "{},".repeat(1_000_000)), 2, "256 MiB once parsed"),
    ] {
        tree.edit(&[
            ("a.yaml", "", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"),
            ("b.yaml", "", &contents),
        ])?;
        let mut capped = Command::new("sh");
        capped
            .args(["-c", r#"ulimit -v 2097152 && exec "$0" check ."#])
            .arg(Operator::binary()?)
            .current_dir(&tree.0);
        let outcome = outcome(&mut capped).await?;
        ensure!(
            outcome.0 == status && outcome.1.contains(expected),
            "{expected}: {} {:.1000}",
            outcome.0,
            outcome.1
        );
    }
    Ok(())
}
