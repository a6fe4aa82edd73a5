//! The time from sending an endpoint's write to seeing it in a slice, at 10 slice writes a second.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use marline_api::priority::PriorityNamespacePolicy;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Options, Target, UNLIMITED};
use crate::rig::{
    Cluster, Operator,
    cilium::{Agents, Endpoint, History},
    wait_ready,
};

const TOKEN: Duration = Duration::from_millis(100);
const WARM_UP: Duration = Duration::from_secs(5);

/// A load that never lets up, and probes that arrive one by one.
struct Scenario<'a> {
    flags: &'a [&'a str],
    /// Each of these changes an endpoint again as soon as its last change is in the slice.
    load: &'a [String],
    /// These take turns to start a pod.
    probed: &'a [String],
    probes: u32,
    /// The shortest time between two probes; the longest is three times that.
    gap: Duration,
}

struct Figures {
    probes: Delays,
    load: Delays,
    writes_a_second: f64,
    depth: f64,
}

struct Delays(Vec<Duration>);

impl Delays {
    fn percentile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    }

    fn print(&self, mode: &str, class: &str) {
        let [p50, p99, max] = [50, 99, 100].map(|percent| self.percentile(percent).as_millis());
        println!("{mode:<26}{class:<10}{:>8}{p50:>9}{p99:>9}{max:>9}", self.0.len());
    }
}

pub async fn run(cluster: &Cluster, options: &Options) -> Result<Vec<Target>> {
    let standard = Agents::namespaces(cluster, "standard", options.backlog).await?;
    let priority = Agents::namespaces(cluster, "priority", 30).await?;
    let policy = json!({"apiVersion": "marline.dev/v1alpha1", "kind": "PriorityNamespacePolicy",
                        "metadata": {"name": "critical"}, "spec": {"namespaces": priority}});
    cluster.apply_object(&policy).await?;

    println!("{:<26}{:<10}{:>8}{:>9}{:>9}{:>9}", "delay in ms", "class", "samples", "p50", "p99", "max");
    let identities = Cell::new(1000);
    let measure = async |mode, scenario: Scenario<'_>, [probed, loaded]: [&str; 2]| {
        let figures = scenario.measure(cluster, &identities).await?;
        figures.probes.print(mode, probed);
        figures.load.print("", loaded);
        println!("{:<26}{:.2} writes a second, {} slices queued", "", figures.writes_a_second, figures.depth);
        anyhow::Ok(figures)
    };
    let backlog = |flags| Scenario {
        flags,
        load: &standard,
        probed: &priority,
        probes: options.probes,
        gap: TOKEN * 3 / 2,
    };
    let lanes = measure("two lanes", backlog(&[]), ["priority", "standard"]).await?;
    let single =
        measure("--ces-single-queue", backlog(&["--ces-single-queue"]), ["priority", "standard"]).await?;
    let saturated = Scenario {
        flags: &[],
        load: &priority,
        probed: &standard,
        probes: options.probes / 8,
        gap: TOKEN * 10,
    };
    measure("priority saturates", saturated, ["standard", "priority"]).await?;

    let p99 = lanes.probes.percentile(99);
    let gain = single.probes.percentile(99).div_duration_f64(p99);
    let throughput = lanes.writes_a_second / single.writes_a_second;
    Ok(vec![
        Target {
            wanted: "priority p99 under two token intervals",
            measured: format!("{p99:.0?}"),
            met: p99 < 2 * TOKEN,
        },
        Target {
            wanted: "at least 50x lower than in one queue",
            measured: format!("{gain:.0}x"),
            met: gain >= 50.0,
        },
        Target {
            wanted: "throughput within 5% of one queue's",
            measured: format!("{throughput:.3}x"),
            met: (throughput - 1.0).abs() <= 0.05,
        },
    ])
}

impl Scenario<'_> {
    async fn measure(&self, cluster: &Cluster, identities: &Cell<u32>) -> Result<Figures> {
        let agents = Agents::new(cluster);
        catch_up(cluster, &agents).await?;
        let operator = Operator::builder(cluster).args(["--write-endpoint-slices"]).args(self.flags.to_vec());
        let operator = operator.start().await?;
        let history = History::record(&agents).await?;
        let change = async |namespace: &str, name: &str| {
            let (identity, sent) = (identities.replace(identities.get() + 1), Instant::now());
            agents.put(&Endpoint::new(namespace, name, identity)).await?;
            anyhow::Ok(history.wait_for(namespace, name, identity).await?.1.at - sent)
        };

        let load = RefCell::new(Vec::new());
        let keep_busy = async |(place, namespace): (u32, &String)| -> Result<()> {
            sleep(WARM_UP / 500 * place.min(400)).await;
            // The first change meets a queue that is still growing.
            change(namespace, "load").await?;
            loop {
                let delay = change(namespace, "load").await?;
                load.borrow_mut().push(delay);
            }
        };
        let probing = async {
            sleep(WARM_UP).await;
            let (from, arrivals) = (Instant::now(), self.arrivals());
            let probe = async |(number, (after, namespace)): (usize, (&Duration, &String))| {
                sleep_until(from + *after).await;
                change(namespace, &format!("probe-{number}")).await
            };
            let probes =
                try_join_all(arrivals.iter().zip(self.probed.iter().cycle()).enumerate().map(probe)).await?;
            let window = from..from + arrivals.last().copied().unwrap_or_default();
            let writes = history.sightings()?.iter().filter(|seen| window.contains(&seen.at)).count();
            let writes_a_second = f64::from(u32::try_from(writes)?) / (window.end - from).as_secs_f64();
            let depth = operator.metric("marline_ces_queue_depth", &[]).await?;
            Ok(Figures { probes: Delays(probes), load: Delays(load.take()), writes_a_second, depth })
        };
        let figures: Result<_> = tokio::select! {
            figures = probing => figures,
            ended = try_join_all((0..).zip(self.load).map(keep_busy)) => bail!("the load ended: {:?}", ended.err()),
        };
        ensure!(operator.stop().await?.success(), "the operator failed");
        figures
    }

    /// Steps of the golden ratio spread the gaps evenly, so that probes meet every phase of the token clock.
    fn arrivals(&self) -> Vec<Duration> {
        let gaps = (0..self.probes)
            .map(|number| self.gap.mul_f64(1.0 + 2.0 * (f64::from(number) * 0.618_034).fract()));
        gaps.scan(Duration::ZERO, |at, gap| Some(std::mem::replace(at, *at + gap))).collect()
    }
}

/// Clears the backlog that the last scenario left.
async fn catch_up(cluster: &Cluster, agents: &Agents) -> Result<()> {
    let operator = Operator::builder(cluster).args(UNLIMITED).start().await?;
    wait_ready(&cluster.all::<PriorityNamespacePolicy>(), "critical").await?;
    agents.wait_in_step().await?;
    operator.stop().await.map(drop)
}
