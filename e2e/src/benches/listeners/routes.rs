//! HTTPRoutes beside native routes: the wait for a new one, the operator's memory, and many at once.
//!
//! Each kind has an Envoy of its own, with as many routes to the same Services. Memory is read before the native
//! routes are added.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ListParams, Patch, PatchParams};
use marline_api::listeners::Protocol;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{
    Bench, FIRST_PROBE, MAX_MEMORY, PATIENCE, WRITERS, apply_all, judge, median,
    workload::{self, Route},
};
use crate::{
    rig::{Cluster, eventually, eventually_within, gateway},
    tools::Tool,
    traffic::Fleet,
};

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Envoy, Tool::GatewayApi];

const PORT_BASE: u16 = 20_000;
const PAUSE: Duration = Duration::from_millis(1);

#[derive(Parser)]
#[command(name = "hack/bench routes", no_binary_name = true)]
struct Options {
    /// How many routes of each kind there are before the measured ones. A fifth of them come at once.
    #[arg(long, default_value_t = 5000)]
    routes: usize,
    /// How many routes of each kind are added and timed.
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u8).range(1..))]
    samples: u8,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    let Options { routes, samples } = Options::try_parse_from(args)?;
    let burst = routes / 5;
    ensure!(burst > 0, "give --routes from 5");
    let cluster = Cluster::start().await?;
    cluster.install_gateway_api().await?;
    let mut bench = Bench::on(cluster).await?;

    // The bare client has the API server to itself, and its routes stay as the first of the whole.
    bench.operator.stop().await?;
    add_backends(&bench, 0..2 * burst).await?;
    let bare = as_a_bare_client(&bench.cluster, 0..burst).await?.as_secs_f64();
    bench.operator.restart().await?;
    apply_all(&bench.cluster, &workload::gateway(PORT_BASE)).await?;
    let fleet = Fleet::of_gateway(&bench.cluster, "default", workload::GATEWAY).await?;
    let _envoy = fleet.start_envoy_with(bench.operator.xds_address(), &["--memory=8Gi"]).await?;
    all_are_programmed(&bench.cluster).await?;

    let started = Instant::now();
    let (written, counted) = add_routes(&bench.cluster, burst..2 * burst).await?;
    all_are_programmed(&bench.cluster).await?;
    println!(
        "{burst} routes at once: created in {written:.2} s, counted in {counted:.2} s, and all seen Programmed in {:.0} s",
        started.elapsed().as_secs_f64()
    );
    println!("A bare client creates as many and writes each one's status in {bare:.2} s");

    add_backends(&bench, 2 * burst..routes).await?;
    add_routes(&bench.cluster, 2 * burst..routes).await?;
    all_are_programmed(&bench.cluster).await?;
    let (resident, peak) = (bench.operator.process().rss()?, bench.operator.process().peak_rss()?);
    bench.operator.restart().await?;
    add_one(&mut bench).await?;
    let restart_peak = bench.operator.process().peak_rss()?;
    let [resident_mib, peak_mib, restart_mib] = [resident, peak, restart_peak].map(|it| it.div_ceil(1 << 20));
    println!(
        "With {routes} HTTPRoutes the operator is resident at {resident_mib} MiB; it peaks at {peak_mib}, and at {restart_mib} on restart"
    );

    // A Gateway's own Envoys log unless told not to, which adds to every route that they are sent.
    let [_, mut fleet] = workload::fleet(super::PORT_BASE);
    fleet["spec"]["traffic"] = json!({"accessLog": {"format": "JSON"}});
    bench.cluster.apply_object(&fleet).await?;
    bench.prepared = routes;
    bench.grow(routes, Protocol::Http).await?;
    let (mut ours, mut native) = (Vec::new(), Vec::new());
    for _ in 0..samples {
        ours.push(add_one(&mut bench).await?);
        native.push(bench.add(Protocol::Http, PAUSE).await?[0]);
    }
    let (ours, native) = (median(ours), median(native));
    println!(
        "First 200, median of {samples}: {ours:.1} ms for an HTTPRoute, and {native:.1} ms for a native route\n"
    );

    let (wait, count) = (ours / native, counted / bare);
    judge(&[
        (wait <= 1.2, format!("{wait:.2} times the wait for a native route, against 1.2")),
        (peak.max(restart_peak) < MAX_MEMORY, format!("{} MiB, against 70", peak_mib.max(restart_mib))),
        (count <= 1.5, format!("counted in {count:.2} times the bare client's time, against 1.5")),
    ])
}

async fn add_backends(bench: &Bench, numbers: Range<usize>) -> Result<()> {
    let objects: Vec<_> = numbers.flat_map(|number| Route(number).backend(&bench.pods[0])).collect();
    apply_all(&bench.cluster, &objects).await
}

/// The least that any controller's statuses cost: each route is created, and gets one at once.
async fn as_a_bare_client(cluster: &Cluster, numbers: Range<usize>) -> Result<Duration> {
    let conditions = ["Accepted", "ResolvedRefs", "Programmed"].map(|type_| {
        json!({"type": type_, "status": "Unknown", "reason": "Pending", "message": "a bare client wrote this",
               "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"})
    });
    let write = async |route: Route| {
        let object = route.http_route();
        cluster.apply_object(&object).await?;
        let parent = json!({"parentRef": object["spec"]["parentRefs"][0], "controllerName": gateway::CONTROLLER, "conditions": conditions});
        let patch = Patch::Merge(json!({"status": {"parents": [parent]}}));
        let routes = cluster.gateway_api("HTTPRoute", Some(&route.namespace()));
        routes.patch_status(&route.name(), &PatchParams::default(), &patch).await?;
        anyhow::Ok(())
    };
    let started = Instant::now();
    stream::iter(numbers).map(Ok).try_for_each_concurrent(WRITERS, |number| write(Route(number))).await?;
    Ok(started.elapsed())
}

/// The seconds from the first write until the last, and until the Gateway counts every route.
async fn add_routes(cluster: &Cluster, numbers: Range<usize>) -> Result<(f64, f64)> {
    let objects: Vec<_> = numbers.clone().map(|number| Route(number).http_route()).collect();
    let (gateways, started) = (cluster.gateway_api("Gateway", Some("default")), Instant::now());
    apply_all(cluster, &objects).await?;
    let written = started.elapsed();
    let counted = async {
        while gateways.get(workload::GATEWAY).await?.data["status"]["listeners"][0]["attachedRoutes"]
            != numbers.end
        {
            sleep(Duration::from_millis(20)).await;
        }
        anyhow::Ok(started.elapsed())
    };
    Ok((written.as_secs_f64(), timeout(PATIENCE, counted).await??.as_secs_f64()))
}

async fn all_are_programmed(cluster: &Cluster) -> Result<()> {
    let routes = cluster.gateway_api("HTTPRoute", None);
    eventually_within("every HTTPRoute is programmed", PATIENCE, || async {
        sleep(Duration::from_secs(2)).await;
        routes
            .list(&ListParams::default())
            .await?
            .iter()
            .try_for_each(|it| gateway::has(it, &["Programmed=True"]))
    })
    .await
}

/// As [`Bench::add`] does for a native route.
async fn add_one(bench: &mut Bench) -> Result<Duration> {
    let route = Route(FIRST_PROBE + bench.probes);
    bench.probes += 1;
    apply_all(&bench.cluster, &bench.references(route)?).await?;
    let object = route.http_route();
    let (time, ()) =
        tokio::try_join!(bench.first_200(route, Protocol::Http, PAUSE), bench.cluster.apply_object(&object))?;
    let routes = bench.cluster.gateway_api("HTTPRoute", Some(&route.namespace()));
    eventually("the route is programmed", || async {
        gateway::has(&routes.get(&route.name()).await?, &["Programmed=True"])
    })
    .await?;
    Ok(time)
}
