//! `plan` and `reach` on ten times the VPCs, with transit for every spoke.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::topology::Group;
use crate::rig::{Operator, write_file};

const RUNS: usize = 7;
const GROUPS: [Group; 2] = [Group { hubs: 4, spokes: 24 }, Group { hubs: 4, spokes: 249 }];

pub fn run() -> Result<()> {
    let mut files = Vec::new();
    for group in GROUPS {
        let documents: Vec<_> = group.objects(true).iter().map(ToString::to_string).collect();
        files.push(write_file(&format!("{}.yaml", group.spokes), documents.join("\n---\n"))?);
    }
    println!("Medians of {RUNS}\n  command   100 VPCs   1,000 VPCs   time   answer");
    let mut worst = 0.0_f64;
    for command in ["plan", "reach"] {
        let (mut times, mut bytes) = ([Vec::new(), Vec::new()], [0; 2]);
        for at in (0..RUNS).flat_map(|_| [0, 1]) {
            let started = Instant::now();
            let output = Command::new(Operator::binary()?).arg(command).arg(&files[at]).output()?;
            times[at].push(started.elapsed());
            ensure!(output.status.success(), "{:.2000}", String::from_utf8_lossy(&output.stderr));
            bytes[at] = u32::try_from(output.stdout.len())?;
        }
        let [few, many]: [Duration; 2] = times.map(|mut all| *all.select_nth_unstable(RUNS / 2).1);
        let (time, answer) = (many.div_duration_f64(few), f64::from(bytes[1]) / f64::from(bytes[0]));
        println!("  {command:<7}  {few:>9.1?}  {many:>11.1?}  {time:>4.1}x  {answer:>6.1}x");
        worst = worst.max(time);
    }
    ensure!(worst <= 12.0, "missed: at most 12x for ten times the answer");
    Ok(())
}
