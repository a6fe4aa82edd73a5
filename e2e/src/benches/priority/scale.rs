//! The operator's CPU time for one endpoint change, and its memory, in a small and a large cluster.
//!
//! Each change waits for its slice, so each costs a whole write of a full slice: the worst case.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::ListParams;

use super::{Target, UNLIMITED};
use crate::rig::{
    Cluster, Operator,
    cilium::{Agents, Endpoint, History},
    eventually,
};

const NAMESPACES: usize = 10;
const CHANGES: u32 = 500;
const MIB: u64 = 1 << 20;

pub async fn run(cluster: &Cluster, endpoints: u32) -> Result<Vec<Target>> {
    let (agents, namespaces) = (Agents::new(cluster), Agents::namespaces(cluster, "team", NAMESPACES).await?);
    let endpoint = |number: u32, identity| {
        let name = format!("checkout-7d9c6b5f48-{number:05}");
        Endpoint::new(&namespaces[number as usize % NAMESPACES], &name, identity).of_pod(number)
    };
    println!(
        "\n{:>9}{:>20}{:>18}{:>20}",
        "endpoints", "CPU per change, ms", "peak MiB, fill", "peak MiB, adoption"
    );
    let (mut costs, mut peak, mut filled) = (Vec::new(), 0, 0);
    for size in [endpoints / 10, endpoints] {
        agents.put_all((filled..size).map(|number| endpoint(number, 1000 + number))).await?;
        filled = size;
        let mut operator = Operator::builder(cluster).args(UNLIMITED).start().await?;
        eventually("the slices are filled", || async {
            let slices = agents.slices().list_metadata(&ListParams::default()).await?.items.len();
            ensure!(slices >= size as usize / 100, "{size} endpoints are in {slices} slices");
            Ok(())
        })
        .await?;
        wait_idle(&operator).await?;
        let after_fill = operator.process().peak_rss()?;

        operator.restart().await?;
        wait_idle(&operator).await?;
        let (history, before) = (History::record(&agents).await?, operator.process().cpu_time()?);
        for change in 0..CHANGES {
            let identity = 100 * size + change;
            let changed = endpoint(change * 7919 % size, identity);
            agents.put(&changed).await?;
            history.wait_for(&changed.namespace, &changed.name, identity).await?;
        }
        let cost = operator.process().cpu_time()?.saturating_sub(before) / CHANGES;
        let after_changes = operator.process().peak_rss()?;
        operator.stop().await?;
        let [fill, adoption] = [after_fill, after_changes].map(|bytes| bytes.div_ceil(MIB));
        println!(
            "{size:>9}{:>20.2}{fill:>18}{adoption:>20}",
            cost.div_duration_f64(Duration::from_millis(1))
        );
        costs.push(cost);
        peak = peak.max(fill).max(adoption);
    }
    let growth = costs[1].div_duration_f64(costs[0]);
    Ok(vec![
        Target {
            wanted: "CPU per change within 1.25x at ten times the size",
            measured: format!("{growth:.2}x"),
            met: growth <= 1.25,
        },
        Target { wanted: "memory under 60 MiB", measured: format!("{peak} MiB"), met: peak < 60 },
    ])
}

async fn wait_idle(operator: &Operator) -> Result<()> {
    eventually("the writer has caught up", || async {
        // The limit is first reported when a session starts, and the depth with it.
        operator.metric("marline_ces_rate_limit", &[]).await?;
        let count = async |name| operator.metric(name, &[]).await.unwrap_or_default();
        let started = count("marline_ces_queue_delay_seconds_count").await;
        let busy = count("marline_ces_queue_depth").await + started - count("marline_ces_writes_total").await;
        ensure!(busy.abs() < 0.5, "{busy} slices are waiting or under way");
        Ok(())
    })
    .await
}
