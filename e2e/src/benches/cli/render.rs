//! What `marline check` adds to a renderer's own time, against only parsing what that prints.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};

use super::{FLEET, MAX_RATIO, PER_TENANT, TENANT, median_ms, parse, repository, timed};
use crate::{
    rig::{self, Operator},
    tools,
};

const RUNS: usize = 7;

pub fn run() -> Result<()> {
    println!("Medians of {RUNS}\n\nrenderer    documents   its own, ms   added, ms   parsing, ms   ratio");
    let mut worst = 0.0_f64;
    // Kustomize's time grows with the square of its input.
    for (renderer, documents) in
        [("kustomize", 1_000), ("kustomize", 3_000), ("helm", 1_000), ("helm", 10_000)]
    {
        let (plain, name) = (repository(documents)?, format!("{renderer}-{documents}"));
        let tenants: Vec<_> = (0..documents / PER_TENANT).map(|at| format!("team-{at}")).collect();
        let write = |file: &str, text: &str| rig::write_file(&format!("{name}/{file}"), text);
        if renderer == "helm" {
            write("Chart.yaml", "{apiVersion: v2, name: tenants, version: 1.0.0}")?;
            write("values.yaml", &format!("tenants: [{}]", tenants.join(", ")))?;
            write("templates/fleet.yaml", FLEET)?;
            let each = TENANT.replace("NAME", "{{ . }}");
            write(
                "templates/tenants.yaml",
                &["{{- range .Values.tenants }}\n---\n", &each, "{{- end }}\n"].concat(),
            )?;
        } else {
            write("base/fleet.yaml", FLEET)?;
            for tenant in &tenants {
                write(&format!("base/{tenant}.yaml"), &TENANT.replace("NAME", tenant))?;
            }
            write(
                "base/kustomization.yaml",
                &format!("resources: [fleet.yaml, {}.yaml]", tenants.join(".yaml, ")),
            )?;
            write("prod/kustomization.yaml", "resources: [../base]")?;
        }
        let log = stopwatch(renderer)?;
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            let mut check = Command::new(Operator::binary()?);
            let whole = timed(
                check
                    .args(["check", "--strict"])
                    .arg(rig::folder().join(&name))
                    .env("PATH", rig::folder().join("bin")),
            )?;
            let own = Duration::from_micros(fs::read_to_string(&log)?.trim().parse()?);
            times[0].push(own);
            times[1].push(whole.checked_sub(own).context("the renderer outlasted marline")?);
            times[2].push(parse(&plain)?);
        }
        let [own, added, parsing] = times.map(median_ms);
        println!(
            "{renderer:<12}{documents:>9}{own:>14.0}{added:>12.1}{parsing:>14.1}{:>8.2}",
            added / parsing
        );
        worst = worst.max(added / parsing);
    }
    ensure!(worst <= MAX_RATIO, "missed: at most {MAX_RATIO}x the time of parsing is added");
    Ok(())
}

/// Puts a script in the renderer's place that times it, as its time varies by more than all that marline adds.
fn stopwatch(renderer: &str) -> Result<impl AsRef<Path>> {
    let (real, log) = (tools::locate(renderer)?, rig::folder().join("microseconds"));
    let script = format!(
        "#!/bin/bash\nstart=${{EPOCHREALTIME/./}}\n'{}' \"$@\" || exit\necho $((${{EPOCHREALTIME/./}} - start)) > '{}'\n",
        real.display(),
        log.display()
    );
    fs::set_permissions(
        rig::write_file(&format!("bin/{renderer}"), script)?,
        fs::Permissions::from_mode(0o755),
    )?;
    Ok(log)
}
