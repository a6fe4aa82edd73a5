//! What one tenant's worst does to another's new route, and to the operator's memory.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use marline_api::listeners::{ListenerSet, Protocol};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Bench, PATIENCE, apply_all, median, workload};
use crate::rig::{Cluster, eventually_within, status::condition};

const NOISY: &str = "noisy";
const SAMPLES: usize = 41;
const LISTENERS: usize = 64;
const ROUTES: usize = 64;
const SERVICES: usize = 200;
const FLAP: Duration = Duration::from_millis(100);

pub async fn run(args: Vec<String>) -> Result<()> {
    ensure!(args.is_empty(), "it takes no arguments");
    let mut bench = Bench::start().await?;
    bench.grow(100, Protocol::Http).await?;
    let quiet = samples(&mut bench).await?;

    let secrets = [bench.ca.issue(&["*.noisy.test"])?, bench.ca.issue(&["*.noisy.test"])?]
        .map(|it| it.secret(NOISY, "tls"));
    bench.cluster.apply_object(&workload::namespace(NOISY)).await?;
    apply_all(
        &bench.cluster,
        &(0..SERVICES)
            .flat_map(|at| [service(at), slice(at, 3)])
            .chain([secrets[0].clone()])
            .collect::<Vec<_>>(),
    )
    .await?;
    let (backends, set) = largest_set(&bench.cluster).await?;
    let sets = bench.cluster.namespaced::<ListenerSet>(NOISY);
    eventually_within("the largest set is ready", PATIENCE, || async {
        sleep(Duration::from_secs(1)).await;
        ensure!(condition(&sets.get_status("largest").await?, "Ready")?.status == "True");
        Ok(())
    })
    .await?;
    println!(
        "The largest set has {LISTENERS} HTTPS listeners of {ROUTES} routes, with {backends} backends each, in {} KiB",
        set.to_string().len() >> 10
    );
    println!("Medians of {SAMPLES}: a new route takes {quiet:.1} ms in quiet\n");

    let (cluster, mut targets) = (bench.cluster.client(), Vec::new());
    let flaps = [
        ("it rests", vec![]),
        ("its Secret flaps", secrets.to_vec()),
        ("an endpoint flaps", vec![slice(0, 2), slice(0, 3)]),
        ("all its endpoints flap", vec![slice(0, 0), slice(0, 3)]),
    ];
    let all = ("both flap", [&flaps[1].1, &flaps[2].1].iter().flat_map(|it| it.iter().cloned()).collect());
    for (case, objects) in flaps.into_iter().chain([all]) {
        let busy = tokio::select! {
            failed = flap(&cluster, &objects) => return failed,
            time = samples(&mut bench) => time?,
        };
        targets.push((
            busy < 2.0 * quiet,
            format!("{busy:.1} ms while {case}: {:.2} times, against 2", busy / quiet),
        ));
    }
    let peak = bench.operator.process().peak_rss()? >> 20;
    bench.operator.restart().await?;
    bench.add(Protocol::Http, FLAP).await?;
    let again = bench.operator.process().peak_rss()? >> 20;
    targets.push((
        peak.max(again) < 100,
        format!("the operator peaks at {peak} MiB, and {again} on a restart, against 100"),
    ));
    let (few, many) = (cost_of_ports(&bench, 20_000, 150).await?, cost_of_ports(&bench, 21_000, 1500).await?);
    targets.push((
        many < 20.0 * few,
        format!(
            "a Service of 1,500 ports takes {many:.0} ms of its CPU, {:.1} times one of 150, against 20",
            many / few
        ),
    ));
    super::judge(&targets)
}

async fn samples(bench: &mut Bench) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        times.push(bench.add(Protocol::Http, Duration::from_millis(1)).await?[0]);
        sleep(Duration::from_millis(37)).await;
    }
    Ok(median(times))
}

/// Returns only to fail.
async fn flap(client: &kube::Client, objects: &[Value]) -> Result<()> {
    for object in objects.iter().cycle() {
        let is_secret = object["kind"] == "Secret";
        let path = if is_secret {
            "/api/v1/namespaces/noisy/secrets"
        } else {
            "/apis/discovery.k8s.io/v1/namespaces/noisy/endpointslices"
        };
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let request = kube::core::Request::new(path).patch(
            name,
            &kube::api::PatchParams::default(),
            &kube::api::Patch::Merge(object),
        )?;
        client.request_text(request).await?;
        sleep(FLAP).await;
    }
    std::future::pending().await
}

/// With as many backends on each route as the API server will store. All routes have the first Service.
async fn largest_set(cluster: &Cluster) -> Result<(usize, Value)> {
    let mut refusal = None;
    for backends in (1..=8).rev() {
        let route = |listener: usize, route: usize| {
            let name = |at| if at == 0 { 0 } else { 1 + (listener * 7 + route + at) % (SERVICES - 1) };
            json!({"pathPrefix": format!("/{route}"), "backends": (0..backends).map(|at| json!({"name": format!("s{}", name(at)), "port": 80})).collect::<Vec<_>>()})
        };
        let listener = |at| {
            json!({
                "name": format!("l{at}"), "protocol": "HTTPS", "hostname": format!("h{at}.noisy.test"), "tls": {"secretName": "tls"},
                "routes": (0..ROUTES).map(|it| route(at, it)).collect::<Vec<_>>(),
            })
        };
        let set = json!({
            "apiVersion": "marline.dev/v1alpha1", "kind": "ListenerSet", "metadata": {"namespace": NOISY, "name": "largest"},
            "spec": {"fleet": {"namespace": "default", "name": "envoy"}, "listeners": (0..LISTENERS).map(listener).collect::<Vec<_>>()},
        });
        match cluster.apply_object(&set).await {
            Ok(()) => return Ok((backends, set)),
            Err(error) => refusal = Some(error),
        }
    }
    Err(refusal.unwrap_or_else(|| anyhow::anyhow!("no set was tried")))
}

fn service(at: usize) -> Value {
    let spec = json!({"clusterIP": "None", "ports": [{"name": "http", "port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": NOISY, "name": format!("s{at}")}, "spec": spec})
}

/// Nothing is ever sent to these pods.
fn slice(at: usize, pods: usize) -> Value {
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4", "ports": [{"name": "http", "port": 80}],
        "metadata": {"namespace": NOISY, "name": format!("s{at}"), "labels": {"kubernetes.io/service-name": format!("s{at}")}},
        "endpoints": (1..=pods).map(|pod| json!({"addresses": [format!("10.245.{at}.{pod}")]})).collect::<Vec<_>>(),
    })
}

/// The operator's CPU, in ms, from the creation of a LoadBalancer Service until it is served.
async fn cost_of_ports(bench: &Bench, first: u16, count: u16) -> Result<f64> {
    let (name, before) = (format!("ports-{count}"), bench.operator.process().cpu_time()?);
    let ports: Vec<_> =
        (first..first + count).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": workload::CLASS, "allocateLoadBalancerNodePorts": false, "ports": ports});
    bench.cluster.apply_object(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "default", "name": name}, "spec": spec})).await?;
    let services = bench.cluster.namespaced::<Service>("default");
    eventually_within("the Service is served", PATIENCE, || async {
        sleep(Duration::from_secs(1)).await;
        ensure!(condition(&services.get(&name).await?, "marline.dev/Served")?.status == "True");
        Ok(())
    })
    .await?;
    Ok(bench.operator.process().cpu_time()?.saturating_sub(before).as_secs_f64() * 1e3)
}
