//! From apply to the first 200, against the floor; the operator's memory; and what an endpoint change sends.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use marline_api::listeners::{ListenerSet, Protocol};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use self::workload::Route;
use crate::{
    rig::{Cluster, Envoy, Operator, eventually_within, wait_ready},
    tools::Tool,
    traffic::{self, Authority, Backend, Fleet},
};

mod floor;
pub mod gateway;
pub mod neighbours;
pub mod routes;
pub mod shards;
mod workload;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Envoy];

const PORT_BASE: u16 = 10_000;
const MAX_RATIO: f64 = 2.0;
const MAX_MEMORY: u64 = 70 << 20;
const PATIENCE: Duration = Duration::from_mins(15);
const WRITERS: usize = 8;
/// Routes that are added while the clock runs are numbered from here.
const FIRST_PROBE: usize = 1_000_000;

#[derive(Parser)]
#[command(name = "hack/bench listeners", no_binary_name = true)]
struct Options {
    /// How many routes there are before the measured ones, in rising order.
    #[arg(long, value_delimiter = ',', default_value = "500,5000")]
    routes: Vec<usize>,
    /// How many routes are added and timed in each case.
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u8).range(1..))]
    samples: u8,
}

struct Bench {
    cluster: Cluster,
    operator: Operator,
    envoy: Envoy,
    ca: Authority,
    pods: [Backend; 2],
    /// How many routes have their Service, slice and Secret.
    prepared: usize,
    probes: usize,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    let options = Options::try_parse_from(args)?;
    ensure!(
        options.routes.is_sorted() && options.routes.first() > Some(&0),
        "give --routes in rising order, from 1"
    );
    let mut bench = Bench::start().await?;

    println!("Medians of {} in ms, and the operator's memory in MiB\n", options.samples);
    println!(
        "routes        first 200     API   Envoy   floor   ratio   resident   peak   peak on restart   endpoint change sends"
    );
    let mut missed = Vec::new();
    for &routes in &options.routes {
        for protocol in [Protocol::Http, Protocol::Https] {
            let case = format!("{routes} {protocol}");
            missed.extend(bench.case(&case, routes, protocol, options.samples).await?);
        }
    }
    ensure!(missed.is_empty(), "missed: {}", missed.join("; "));
    println!("\nEvery target is met.");
    Ok(())
}

impl Bench {
    async fn start() -> Result<Self> {
        Self::on(Cluster::start().await?).await
    }

    async fn on(cluster: Cluster) -> Result<Self> {
        let operator = Operator::builder(&cluster)
            .args(["--controllers=listeners"])
            .env("RUST_LOG", "warn")
            .start()
            .await?;
        let tenants = (0..workload::NAMESPACES).map(|number| Route(number).namespace());
        let namespaces = tenants.chain([floor::NAMESPACE.into()]).map(|name| workload::namespace(&name));
        apply_all(&cluster, &namespaces.chain(workload::fleet(PORT_BASE)).collect::<Vec<_>>()).await?;
        let envoy = Fleet::new(&cluster, "default", "envoy")
            .start_envoy_with(operator.xds_address(), &["--memory=8Gi"])
            .await?;
        let pods = [Backend::start("first").await?, Backend::start("second").await?];
        Ok(Self { cluster, operator, envoy, ca: Authority::new("bench")?, pods, prepared: 0, probes: 0 })
    }

    /// Prints one row, and returns the targets that it misses.
    async fn case(
        &mut self,
        case: &str,
        routes: usize,
        protocol: Protocol,
        samples: u8,
    ) -> Result<Vec<String>> {
        self.grow(routes, protocol).await?;
        let mut times: [Vec<Duration>; 3] = Default::default();
        for _ in 0..samples {
            for (all, time) in times.iter_mut().zip(self.sample(protocol).await?) {
                all.push(time);
            }
        }
        let [ours, api, envoy] = times.map(median);
        let sent = self.move_an_endpoint(protocol).await?;
        let (resident, peak) = (self.operator.process().rss()?, self.operator.process().peak_rss()?);
        let restart_peak = self.restart(protocol).await?;

        let (floor, mib) = (api + envoy, |bytes: u64| bytes.div_ceil(1 << 20));
        let (ratio, [resident_mib, peak_mib, restart_mib]) =
            (ours / floor, [resident, peak, restart_peak].map(mib));
        println!(
            "{case:<12}{ours:>11.1}{api:>8.1}{envoy:>8.1}{floor:>8.1}{ratio:>8.2}{resident_mib:>11}{peak_mib:>7}{restart_mib:>18}   {sent}"
        );
        let targets = [
            (ratio <= MAX_RATIO, "within twice the floor"),
            (peak.max(restart_peak) < MAX_MEMORY, "under 70 MiB"),
            (sent == "1 endpoints", "only the endpoints are sent"),
        ];
        Ok(targets.iter().filter(|(met, _)| !met).map(|(_, target)| format!("{target}, at {case}")).collect())
    }

    /// Makes the first `routes` routes all of this protocol, with the operator watching.
    async fn grow(&mut self, routes: usize, protocol: Protocol) -> Result<()> {
        let mut objects = Vec::new();
        for route in (self.prepared..routes).map(Route) {
            objects.extend(self.references(route)?);
        }
        self.prepared = routes;
        objects.extend((0..routes).map(|number| Route(number).set(protocol)));
        apply_all(&self.cluster, &objects).await?;
        self.first_200(Route(routes - 1), protocol, Duration::from_millis(200)).await?;
        let sets = self.cluster.all::<ListenerSet>();
        eventually_within("every set is ready", PATIENCE, || async {
            sleep(Duration::from_secs(2)).await;
            for set in sets.list(&ListParams::default().fields("metadata.namespace!=floor")).await? {
                ensure!(
                    crate::rig::status::condition(&set, "Ready")?.status == "True",
                    "{:?} is not",
                    set.metadata.name
                );
            }
            Ok(())
        })
        .await
    }

    fn references(&self, route: Route) -> Result<Vec<Value>> {
        Ok(route.backend(&self.pods[0]).into_iter().chain([route.secret(&self.ca)?]).collect())
    }

    /// Adds one route through the operator. Returns the time to its first 200, and Envoy's work in that time.
    async fn add(&mut self, protocol: Protocol, pause: Duration) -> Result<[Duration; 2]> {
        let route = Route(FIRST_PROBE + self.probes);
        self.probes += 1;
        apply_all(&self.cluster, &self.references(route)?).await?;
        let (set, before) = (route.set(protocol), floor::work_of(&self.envoy)?);
        let (time, ()) =
            tokio::try_join!(self.first_200(route, protocol, pause), self.cluster.apply_object(&set))?;
        let work = floor::work_of(&self.envoy)?.saturating_sub(before);
        wait_ready(&self.cluster.namespaced::<ListenerSet>(&route.namespace()), &route.name()).await?;
        Ok([time, work])
    }

    /// The time to a new route's first 200, and the two parts of its floor.
    async fn sample(&mut self, protocol: Protocol) -> Result<[Duration; 3]> {
        let route = Route(FIRST_PROBE + self.probes);
        let [ours, envoy] = self.add(protocol, Duration::from_millis(1)).await?;
        Ok([ours, floor::write_and_watch(&self.cluster, route, protocol).await?, envoy])
    }

    async fn first_200(&self, route: Route, protocol: Protocol, pause: Duration) -> Result<Duration> {
        let started = Instant::now();
        let served = async {
            while self.get(route, protocol).await.is_err() {
                sleep(pause).await;
            }
        };
        timeout(PATIENCE, served).await?;
        Ok(started.elapsed())
    }

    /// The name of the pod that answers on a new connection.
    async fn get(&self, route: Route, protocol: Protocol) -> Result<String> {
        let (host, is_secure) = (route.hostname(), protocol == Protocol::Https);
        let mut connection =
            traffic::connect(([127, 0, 0, 1], PORT_BASE + if is_secure { 443 } else { 80 }).into()).await?;
        if is_secure {
            connection = connection.tls(self.ca.client(None)?, &host).await?;
        }
        let reply = connection.http().await?.get(&host, "/").await?;
        ensure!(reply.status == 200, "{host} answers {}", reply.status);
        Ok(reply.body)
    }

    /// Says how many resources of each type the operator sent for it.
    async fn move_an_endpoint(&self, protocol: Protocol) -> Result<String> {
        let route = Route(FIRST_PROBE + self.probes - 1);
        let before = traffic::resources_sent(&self.operator).await?;
        self.cluster.apply_object(&route.slice(&self.pods[1])).await?;
        eventually_within("the other pod answers", PATIENCE, || async {
            ensure!(self.get(route, protocol).await? == "second");
            Ok(())
        })
        .await?;
        Ok(traffic::resources_sent(&self.operator).await?.since(&before))
    }

    /// The peak memory of a new process that has taken everything over and added one more route.
    async fn restart(&mut self, protocol: Protocol) -> Result<u64> {
        self.operator.restart().await?;
        self.sample(protocol).await?;
        self.operator.process().peak_rss()
    }
}

async fn apply_all(cluster: &Cluster, objects: &[Value]) -> Result<()> {
    stream::iter(objects)
        .map(Ok)
        .try_for_each_concurrent(WRITERS, |object| cluster.apply_object(object))
        .await
}

/// In milliseconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn judge(targets: &[(bool, String)]) -> Result<()> {
    for (is_met, figure) in targets {
        println!("{}: {figure}", if *is_met { "met" } else { "MISSED" });
    }
    ensure!(targets.iter().all(|(is_met, _)| *is_met), "a target is missed");
    Ok(())
}
