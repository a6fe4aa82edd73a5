//! The commands near each limit, under a cap of 2 GiB, against a tenth of the same input.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::{FLEET, TENANT};
use crate::rig::{self, Operator};

const MAX_GROWTH: f64 = 12.0;
const RUNS: usize = 3;
const PEERING: &str =
    "---\napiVersion: marline.dev/v1alpha1\nkind: VpcPeering\nmetadata: {name: pAT}\nspec:\n  vpcName: vAT\n";

/// What it is, the command, the larger size, and a file of a size.
type Case = (&'static str, &'static str, usize, fn(usize) -> String);

const CASES: [Case; 9] = [
    ("ordinary objects", "check head", 60_000, tenants),
    ("the same, with a base", "plan head --base base", 45_000, tenants),
    ("objects that are not Ready", "check head", 80_000, |count| each(count, PEERING)),
    ("objects that are refused", "check head", 80_000, |count| {
        each(count, &PEERING.replace("vpcName", "vpcNme"))
    }),
    ("unknown fields of one object", "check head", 200_000, |count| {
        PEERING.replace("AT", "") + &each(count, "  kAT: 1\n")
    }),
    ("documents that are no YAML", "check head", 190_000, |count| each(count, "---\na: b: AT\n")),
    ("objects of other kinds", "check head", 190_000, |count| {
        each(count, "--- {apiVersion: v1, kind: KAT}\n")
    }),
    ("MB of JSON that is no manifest", "check head", 250, |count| {
        format!("[{}0]", r#"{"a":[1,2,3]},"#.repeat(count * 71_428))
    }),
    ("MB of YAML that is no manifest", "check head", 250, |count| {
        "- {a: [1, 2, 3], b: c}\n".repeat(count * 43_478)
    }),
];

pub fn run() -> Result<()> {
    println!(
        "The best of {RUNS}\n\n{:<40}{:>9}{:>11}{:>13}{:>15}",
        "input", "time, s", "peak, MiB", "x the time", "x the memory"
    );
    let mut worst = 0.0_f64;
    for (name, words, size, make) in CASES {
        let [small, large] = [size / 10, size].map(|size| {
            let text = make(size);
            rig::write_file("head/fleet.yaml", FLEET)?;
            rig::write_file("head/all.yaml", &text)?;
            if words.contains("--base") {
                rig::write_file("base/fleet.yaml", FLEET.replace("tier: tenant}}\n---", "tier: old}}\n---"))?;
                rig::write_file("base/all.yaml", &text)?;
            }
            let runs = (0..RUNS).map(|_| capped(words)).collect::<Result<Vec<_>>>()?;
            anyhow::Ok([0, 1].map(|at| runs.iter().map(|it| it[at]).fold(f64::MAX, f64::min)))
        });
        let (small, large) = (small?, large?);
        let [time, memory] = [0, 1].map(|at| large[at] / small[at]);
        println!(
            "{:<40}{:>9.2}{:>11.0}{time:>13.1}{memory:>15.1}",
            format!("{size} {name}"),
            large[0],
            large[1]
        );
        worst = worst.max(time).max(memory);
    }
    ensure!(worst <= MAX_GROWTH, "missed: at most {MAX_GROWTH}x for ten times the input");
    Ok(())
}

fn tenants(count: usize) -> String {
    each(count / super::PER_TENANT, &format!("---\n{}", TENANT.replace("NAME", "team-AT")))
}

fn each(count: usize, text: &str) -> String {
    (0..count).map(|at| text.replace("AT", &at.to_string())).collect()
}

/// Seconds, and MiB at the peak. The command must give an answer.
fn capped(words: &str) -> Result<[f64; 2]> {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"ulimit -v 2097152 && exec "$0" {words}"#)]).arg(Operator::binary()?);
    let (started, mut child) =
        (Instant::now(), command.current_dir(rig::folder()).stdout(Stdio::null()).spawn()?);
    let mut peak_kib = 0.0;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(matches!(status.code(), Some(0 | 1)), "marline {words}: {status}");
            return Ok([started.elapsed().as_secs_f64(), peak_kib / 1024.0]);
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let now =
            status.lines().find_map(|it| it.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak_kib = now.unwrap_or(peak_kib);
        thread::sleep(Duration::from_millis(1));
    }
}
