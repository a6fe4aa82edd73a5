//! marline and its Envoy beside Traefik, on the same Gateway and routes, one after the other.

mod load;
mod measure;
mod proxy;

use anyhow::{Result, ensure};
use clap::Parser;
use marline_api::listeners::Protocol;
use serde_json::{Value, json};

use self::{
    measure::{Figures, Scene},
    proxy::{Contender, Proxy},
};
use super::{
    apply_all, judge,
    workload::{self, GATEWAY, Route},
};
use crate::{
    rig::{Cluster, gateway::VERSION},
    tools::Tool,
    traffic::{Authority, Backend},
};

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Envoy, Tool::GatewayApi, Tool::Traefik];

const PORT: u16 = 20_080;
const WILDCARD: &str = "*.example.test";

#[derive(Parser)]
#[command(name = "hack/bench gateway", no_binary_name = true)]
struct Options {
    /// How many routes stand, in rising order. The targets are judged at the last.
    #[arg(long, value_delimiter = ',', default_value = "500,5000")]
    routes: Vec<usize>,
    /// How many changes of each kind are timed.
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u8).range(1..))]
    samples: u8,
    /// Leave marline's shardRoutes off.
    #[arg(long)]
    unsharded: bool,
    /// Leave Traefik out, and judge nothing.
    #[arg(long)]
    alone: bool,
}

pub async fn run(args: Vec<String>) -> Result<()> {
    let Options { routes, samples, unsharded, alone } = Options::try_parse_from(args)?;
    ensure!(routes.is_sorted() && routes.first() > Some(&99), "give --routes in rising order, from 100");
    let (cluster, ca) = (Cluster::start().await?, Authority::new("bench")?);
    cluster.install_gateway_api().await?;
    let leaf = ca.issue(&[WILDCARD])?;
    let namespaces: Vec<_> =
        (0..workload::NAMESPACES).map(|it| workload::namespace(&Route(it).namespace())).collect();
    apply_all(
        &cluster,
        &[namespaces, proxy::classes(!unsharded), vec![leaf.secret("default", GATEWAY)]].concat(),
    )
    .await?;
    let pods = [Backend::start("first").await?, Backend::start("second").await?];
    let mut scene = Scene { cluster, ca, leaf, pods, standing: 0, probes: 0, samples, errors: 0.into() };
    let status = proxy::status_from_traefik(&scene).await?;

    println!(
        "Medians of {samples}. CPU and memory are those of the control plane and the proxy together; the operator's part is in brackets.\n"
    );
    println!("{}", Figures::HEADING);
    let mut rows = Vec::new();
    for &count in &routes {
        scene.grow(count, &status).await?;
        for protocol in [Protocol::Http, Protocol::Https] {
            let mut all = Vec::new();
            let contenders = [Contender::Marline, Contender::Traefik, Contender::MinimalEnvoy];
            for contender in contenders.into_iter().filter(|it| !alone || *it != Contender::Traefik) {
                let proxy = Proxy::start(&scene, contender, protocol).await?;
                let figures = scene.measure(&proxy, protocol).await?;
                println!("{:<12}{:<15}{figures}", format!("{count} {protocol}"), contender.to_string());
                proxy.stop().await?;
                all.push(figures);
            }
            rows.push((protocol, all));
        }
    }
    println!();
    let pairs = rows.iter().zip(&rows[rows.len() - 2..]).filter(|_| !alone);
    judge(
        &pairs
            .flat_map(|((protocol, small), (_, large))| targets(*protocol, &small[0], large))
            .collect::<Vec<_>>(),
    )
}

fn targets(protocol: Protocol, small: &Figures, large: &[Figures]) -> Vec<(bool, String)> {
    let [ours, traefik, minimal] = large else { return Vec::new() };
    let ratios = [
        ("first 200, of Traefik's", ours.first_200 / traefik.first_200, 1.0 / 20.0),
        ("first 200, of our own among the fewest routes", ours.first_200 / small.first_200, 1.5),
        ("CPU for a route, of Traefik's", ours.route_cpu / traefik.route_cpu, 1.0 / 40.0),
        ("CPU for an endpoint, of Traefik's", ours.endpoint_cpu / traefik.endpoint_cpu, 1.0 / 40.0),
        ("memory, of Traefik's", ours.memory / traefik.memory, 0.75),
        ("failed requests", f64::from(ours.failures + small.failures), 0.0),
        ("time for a request, of Traefik's", traefik.load.rate / ours.load.rate, 1.0),
        ("p99, of Traefik's", ours.load.p99 / traefik.load.p99, 1.0),
        ("time for a request, of a minimal Envoy's", minimal.load.rate / ours.load.rate, 1.0 / 0.9),
        ("p99, of a minimal Envoy's", ours.load.p99 / minimal.load.p99, 1.1),
    ];
    ratios
        .map(|(what, ratio, most)| {
            (ratio <= most, format!("{protocol} {what}: {ratio:.3}, against {most:.3}"))
        })
        .into()
}

/// The one Gateway, in a contender's class.
fn gateway(class: &str, protocol: Protocol) -> Value {
    let mut listener = json!({
        "name": "web", "protocol": protocol, "port": PORT, "hostname": WILDCARD, "allowedRoutes": {"namespaces": {"from": "All"}},
    });
    if protocol == Protocol::Https {
        listener["tls"] = json!({"certificateRefs": [{"name": GATEWAY}]});
    }
    json!({
        "apiVersion": VERSION, "kind": "Gateway", "metadata": {"namespace": "default", "name": GATEWAY},
        "spec": {"gatewayClassName": class, "listeners": [listener]},
    })
}
