//! What is measured of one contender.

use std::{
    cell::Cell,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use kube::api::{DeleteParams, Patch, PatchParams};
use marline_api::listeners::Protocol;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    PORT, Proxy, Route,
    load::{self, Load},
};
use crate::{
    benches::listeners::{FIRST_PROBE, PATIENCE, WRITERS, apply_all, median},
    rig::Cluster,
    traffic::{self, Authority, Backend, Http, Leaf},
};

const EDITS: usize = 20;

pub struct Scene {
    pub cluster: Cluster,
    pub ca: Authority,
    pub leaf: Leaf,
    pub pods: [Backend; 2],
    pub standing: usize,
    pub probes: usize,
    pub samples: u8,
    /// The answers, while a change was awaited, that were neither 404 nor 200.
    pub errors: Cell<u32>,
}

/// Times are in milliseconds, and memory in MiB.
#[derive(Default)]
pub struct Figures {
    pub first_200: f64,
    pub route_cpu: f64,
    pub endpoint_cpu: f64,
    pub memory: f64,
    pub failures: u32,
    pub load: Load,
    /// The control plane's part of `route_cpu` and `memory`.
    own: [f64; 2],
}

impl Scene {
    pub async fn grow(&mut self, routes: usize, status: &Value) -> Result<()> {
        let (cluster, patch) = (&self.cluster, Patch::Merge(json!({ "status": status })));
        let add = async |route: Route| {
            for object in route.backend(&self.pods[0]).iter().chain([&route.http_route()]) {
                cluster.apply_object(object).await?;
            }
            let routes = cluster.gateway_api("HTTPRoute", Some(&route.namespace()));
            routes.patch_status(&route.name(), &PatchParams::default(), &patch).await?;
            anyhow::Ok(())
        };
        stream::iter(self.standing..routes)
            .map(Ok)
            .try_for_each_concurrent(WRITERS, |it| add(Route(it)))
            .await?;
        self.standing = routes;
        Ok(())
    }

    pub async fn measure(&mut self, proxy: &Proxy, protocol: Protocol) -> Result<Figures> {
        let last = Route(self.standing - 1);
        self.until(last, protocol, "first", Duration::from_millis(200)).await?;
        at_rest(proxy, Duration::from_secs(1)).await?;
        let mut figures = Figures::default();
        if !matches!(proxy, Proxy::MinimalEnvoy(_)) {
            figures = self.changes(proxy, protocol).await?;
        }
        figures.load = load::run(proxy, || self.connect(last, protocol), &last.hostname()).await?;
        Ok(figures)
    }

    async fn changes(&mut self, proxy: &Proxy, protocol: Protocol) -> Result<Figures> {
        let probes: Vec<_> =
            (0..self.samples).map(|at| Route(FIRST_PROBE + self.probes + usize::from(at))).collect();
        self.probes += probes.len();
        apply_all(&self.cluster, &probes.iter().flat_map(|it| it.backend(&self.pods[0])).collect::<Vec<_>>())
            .await?;
        let mut times: [Vec<Duration>; 4] = Default::default();
        self.errors.set(0);
        for &route in &probes {
            let [wait, cpu, own] =
                self.change(proxy, &route.http_route(), (route, protocol), "first").await?;
            let [_, of_endpoint, _] =
                self.change(proxy, &route.slice(&self.pods[1]), (route, protocol), "second").await?;
            times.iter_mut().zip([wait, cpu, of_endpoint, own]).for_each(|(all, time)| all.push(time));
        }
        let sizes =
            proxy.processes().into_iter().map(|it| Ok(f64::from(u32::try_from(it.rss()? >> 10)?) / 1024.0));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let failures = self.errors.get() + self.failures_during_edits(proxy, probes[0], protocol).await?;
        for route in probes {
            self.cluster
                .gateway_api("HTTPRoute", Some(&route.namespace()))
                .delete(&route.name(), &DeleteParams::default())
                .await?;
        }
        at_rest(proxy, Duration::from_millis(300)).await?;
        let [first_200, route_cpu, endpoint_cpu, own] = times.map(median);
        Ok(Figures {
            first_200,
            route_cpu,
            endpoint_cpu,
            memory: sizes.iter().sum(),
            failures,
            own: [own, sizes[0]],
            ..Figures::default()
        })
    }

    /// The wait until a pod answers, and the CPU until all is at rest again: in all, and of the control plane.
    async fn change(
        &self,
        proxy: &Proxy,
        object: &Value,
        (route, protocol): (Route, Protocol),
        pod: &str,
    ) -> Result<[Duration; 3]> {
        let pause = Duration::from_millis(150);
        let (before, own) = (at_rest(proxy, pause).await?, proxy.processes()[0].cpu_time()?);
        let (wait, ()) = tokio::try_join!(
            self.until(route, protocol, pod, Duration::from_millis(1)),
            self.cluster.apply_object(object)
        )?;
        Ok([
            wait,
            at_rest(proxy, pause).await?.saturating_sub(before),
            proxy.processes()[0].cpu_time()?.saturating_sub(own),
        ])
    }

    async fn failures_during_edits(&self, proxy: &Proxy, route: Route, protocol: Protocol) -> Result<u32> {
        let (is_done, failures, host) = (Cell::new(false), Cell::new(0), route.hostname());
        let edits = async {
            for edit in 0..EDITS {
                let mut object = route.http_route();
                // Each standing route of this namespace has a Service.
                let backend = Route(route.0 % 50 + 50 * (edit % 2)).name();
                object["spec"]["rules"][0]["backendRefs"][0]["name"] =
                    if edit % 3 == 0 { route.name() } else { backend }.into();
                self.cluster.apply_object(&object).await?;
                sleep(Duration::from_millis(200)).await;
            }
            is_done.set(true);
            anyhow::Ok(())
        };
        let client = async |_| {
            let mut connection = self.connect(route, protocol).await?;
            while !is_done.get() {
                if !connection.get(&host, "/").await.is_ok_and(|it| it.status == 200) {
                    failures.set(failures.get() + 1);
                    connection = self.connect(route, protocol).await?;
                }
                sleep(Duration::from_millis(1)).await;
            }
            Ok(())
        };
        tokio::try_join!(edits, try_join_all((0..4).map(client)))?;
        at_rest(proxy, Duration::from_millis(300)).await.map(|_| failures.get())
    }

    /// Asks over one connection where it can, as a handshake each time would be most of the CPU.
    async fn until(&self, route: Route, protocol: Protocol, pod: &str, pause: Duration) -> Result<Duration> {
        let (started, host) = (Instant::now(), route.hostname());
        let served = async {
            loop {
                if let Ok(mut connection) = self.connect(route, protocol).await {
                    while let Ok(reply) = connection.get(&host, "/").await {
                        if reply.status == 200 && reply.body == pod {
                            return;
                        }
                        self.errors.update(|it| it + u32::from(![200, 404].contains(&reply.status.as_u16())));
                        // A slow contender is asked less often, so that the asking costs it as little.
                        sleep(pause.max(started.elapsed() / 50)).await;
                    }
                }
                sleep(pause).await;
            }
        };
        timeout(PATIENCE, served).await?;
        Ok(started.elapsed())
    }

    async fn connect(&self, route: Route, protocol: Protocol) -> Result<Http> {
        let mut connection = traffic::connect(([127, 0, 0, 1], PORT).into()).await?;
        if protocol == Protocol::Https {
            connection = connection.tls(self.ca.client(None)?, &route.hostname()).await?;
        }
        connection.http().await
    }
}

/// The CPU time so far, once it has used under a fiftieth of a core for a while.
async fn at_rest(proxy: &Proxy, pause: Duration) -> Result<Duration> {
    let started = Instant::now();
    loop {
        let before = proxy.cpu_time()?;
        sleep(pause).await;
        let now = proxy.cpu_time()?;
        if now < before + pause / 50 {
            return Ok(now);
        }
        ensure!(started.elapsed() < PATIENCE, "it never comes to rest");
    }
}

impl Figures {
    pub const HEADING: &str = "routes      who            first 200, ms   CPU for a route, ms   for an endpoint   memory, MiB   failed   requests/s   p99, ms";
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first_200, route_cpu, endpoint_cpu, memory, failures, load, own: [own_cpu, own_memory] } =
            self;
        let split = |all: f64, own: f64| {
            if own < all - 0.5 { format!("({own:.0}) {all:.1}") } else { format!("{all:.1}") }
        };
        if *memory > 0.0 {
            let (cpu, memory) = (split(*route_cpu, *own_cpu), split(*memory, *own_memory));
            write!(f, "{first_200:>13.1}{cpu:>22}{endpoint_cpu:>18.1}{memory:>14}{failures:>9}")?;
        } else {
            write!(f, "{:76}", "")?;
        }
        write!(f, "{:>13.0}{:>10.2}", load.rate, load.p99)
    }
}
