//! `reach` against `ovn-trace`, and `trace`'s advice against the operator and OVN.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::Value;

use super::{
    answer, items, text,
    topology::{Host, TENANT, Topology, paths},
    wait_at_rest,
};
use crate::rig::{Cluster, KubeOvn, Operator, Ovn, Trace, Upstream, ovn::Service};

const SEEDS: [usize; 2] = [4, 7];
const SERVICES: [(&str, Service); 4] = [
    ("TCP/80", Service::Tcp(80)),
    ("TCP/5999", Service::Tcp(5999)),
    ("UDP/53", Service::Udp(53)),
    ("ICMP", Service::Ping),
];

pub async fn agrees_with_ovn_in_random_topologies() -> Result<()> {
    let (cluster, ovn) =
        tokio::try_join!(Cluster::builder().upstream(Upstream::KubeOvn).start(), Ovn::start())?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;
    let _operator = Operator::builder(&cluster).args(["--controllers=peering"]).start().await?;
    let mut shown = BTreeSet::new();
    for seed in SEEDS {
        let mut topology = Topology::new(seed);
        for pair in Topology::pairs() {
            if pair[1] == 3 && topology.one_in(2) { topology.patch(pair, 8) } else { topology.declare(pair) }
        }
        topology.add_rules();
        let hosts = topology.build(&cluster, &ovn, &kube_ovn).await?;
        wait_at_rest(&cluster).await?;
        kube_ovn.settle().await?;

        let mut closed = Vec::new();
        for (port, service) in SERVICES {
            let ours = answer(&cluster, &format!("reach --live --port {port}"), &[]).await?;
            ensure!(items(&ours["unjudged"]).is_empty(), "{ours:#}");
            for paths in paths(&hosts).chunks(4) {
                let theirs =
                    try_join_all(paths.iter().map(|path| arrives(&ovn, &hosts, *path, service))).await?;
                for (&path @ (from, source, to, destination), theirs) in paths.iter().zip(theirs) {
                    let is_it =
                        |it: &&Value| is_end(&it["from"], from, source) && is_end(&it["to"], to, destination);
                    let listed = items(&ours["connections"]).iter().find(is_it);
                    ensure!(
                        listed.is_some() == theirs,
                        "seed {seed}, {port} from {source} to {destination}: OVN says {theirs}"
                    );
                    shown.extend(listed.map(|it| text(&it["path"]).to_owned()));
                    closed.extend((!theirs).then_some((path, port, service)));
                }
            }
        }
        // The advice is followed for real, for the first few paths that have any.
        let mut followed = 0;
        for (path @ (from, source, _, destination), port, service) in closed.into_iter().step_by(7) {
            let trace =
                format!("trace {source} {destination} --live --vpc {TENANT}/{} --port {port}", from.vpc);
            let edits = answer(&cluster, &trace, &[]).await?["edits"].take();
            if items(&edits).is_empty() {
                continue;
            }
            try_join_all(items(&edits).iter().map(|peering| cluster.apply_object(peering))).await?;
            wait_at_rest(&cluster).await?;
            kube_ovn.settle().await?;
            ensure!(arrives(&ovn, &hosts, path, service).await?, "{trace} advised in vain: {edits:#}");
            shown.insert("advice".into());
            followed += 1;
            if followed == 2 {
                break;
            }
        }
    }
    // A seed that shows too little would make the agreement cheap.
    ensure!(shown.iter().eq(["advice", "direct", "via"]), "the topologies show only {shown:?}");
    ovn.ensure_matches_parse()
}

fn is_end(end: &Value, host: &Host, address: &str) -> bool {
    text(&end["subnet"]).rsplit('/').next() == Some(&host.subnet)
        && text(&end["addresses"]).contains(':') == address.contains(':')
}

/// Whether a packet gets to its host, at once or after one gateway has passed it on.
async fn arrives(
    ovn: &Ovn,
    hosts: &[Host],
    (from, source, to, destination): (&Host, &str, &Host, &str),
    service: Service,
) -> Result<bool> {
    let mut trace = ovn.trace_to(&from.guest, source, destination, service).await?;
    if let Trace::Delivered(port) = &trace
        && port != to.guest.name()
    {
        let gateway = hosts.iter().find(|host| host.guest.name() == port).context("it reaches a stranger")?;
        trace = ovn.trace_to(&gateway.guest, source, destination, service).await?;
    }
    Ok(trace == Trace::Delivered(to.guest.name().into()))
}
