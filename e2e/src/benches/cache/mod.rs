//! The memory of the whole operator among many or large Secrets and ConfigMaps.
//!
//! `hack/bench cache [large|applied|many|flood]...` runs those workloads, or all, each on a new cluster.

use anyhow::{Result, bail, ensure};

use self::{
    measure::{Memory, baseline, operator},
    workload::Workload,
};
use crate::{
    rig::{Cluster, Upstream},
    tools::Tool,
};

mod measure;
mod workload;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes];

const ALL: [&str; 4] = ["large", "applied", "many", "flood"];
const BUDGET_MIB: f64 = 64.0;
const POLICY: &str =
    "apiVersion: marline.dev/v1alpha1\nkind: CacheTrackingPolicy\nmetadata: {name: marline}\nspec: {}";

pub async fn run(mut names: Vec<String>) -> Result<()> {
    if names.is_empty() {
        names = ALL.map(String::from).into();
    }
    if let Some(unknown) = names.iter().find(|name| !ALL.contains(&name.as_str())) {
        bail!("there is no workload {unknown:?}; choose from {}", ALL.join(", "));
    }
    let mut targets = Targets::default();
    for name in names {
        let mut cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
        cluster.apply(POLICY).await?;
        let cluster = &mut cluster;
        match name.as_str() {
            "large" => beside_reflectors(cluster, &Workload::LARGE, 12.0, &mut targets).await?,
            "applied" => beside_reflectors(cluster, &Workload::APPLIED, 8.0, &mut targets).await?,
            "many" => {
                let (idle, loaded) = beside_idle(cluster, &Workload::MANY, &mut targets).await?;
                let each = (loaded.peak - idle) * 1024.0 * 1024.0 / f64::from(Workload::MANY.objects());
                targets.at_most("bytes per object, at the peak", each, 1024.0);
            }
            _ => {
                let (idle, loaded) = beside_idle(cluster, &Workload::FLOOD, &mut targets).await?;
                targets.at_most("MiB held, by its own count", loaded.held, BUDGET_MIB);
                targets.at_most("MiB above idle, at the peak", loaded.peak - idle, BUDGET_MIB);
            }
        }
    }
    ensure!(targets.missed == 0, "{} targets were missed", targets.missed);
    Ok(())
}

async fn beside_reflectors(
    cluster: &mut Cluster,
    workload: &Workload,
    factor: f64,
    targets: &mut Targets,
) -> Result<()> {
    workload.create(cluster).await?;
    show("plain reflector", &baseline(cluster, &[], workload).await?);
    let stripping = baseline(cluster, &["--strip"], workload).await?;
    show("stripping reflector", &stripping);
    show("metadata-only reflector", &baseline(cluster, &["--metadata"], workload).await?);
    let ours = marline(cluster, workload, targets).await?;
    targets.at_most(
        &format!("MiB at the peak (1/{:.0} of stripping's)", stripping.peak / ours.peak),
        ours.peak,
        stripping.peak / factor,
    );
    Ok(())
}

/// The steady memory before the workload exists, and the memory with it.
async fn beside_idle(
    cluster: &mut Cluster,
    workload: &Workload,
    targets: &mut Targets,
) -> Result<(f64, Memory)> {
    let idle = measure::idle(cluster).await?;
    workload.create(cluster).await?;
    show("metadata-only reflector", &baseline(cluster, &["--metadata"], workload).await?);
    show("marline, empty cluster", &idle);
    targets.at_most("MiB when idle", idle.steady, 30.0);
    Ok((idle.steady, marline(cluster, workload, targets).await?))
}

async fn marline(cluster: &mut Cluster, workload: &Workload, targets: &mut Targets) -> Result<Memory> {
    let ours = operator(cluster, workload).await?;
    show("marline, with a relist", &ours);
    targets.at_most("peak / steady", ours.peak / ours.steady, 1.25);
    Ok(ours)
}

fn show(who: &str, Memory { steady, peak, synced_in, .. }: &Memory) {
    println!("  {who:<26}{steady:>7.1} MiB steady{peak:>8.1} MiB peak   synced in {synced_in:.1?}");
}

#[derive(Default)]
struct Targets {
    missed: u32,
}

impl Targets {
    fn at_most(&mut self, what: &str, figure: f64, most: f64) {
        let met = figure <= most;
        self.missed += u32::from(!met);
        println!("    {} {what}: {figure:.2}, target {most:.2}", if met { "ok    " } else { "MISSED" });
    }
}
