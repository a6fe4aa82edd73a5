//! `trace` against OVN.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{
    answer, items, text,
    topology::{Host, OUTSIDE, TENANT, Topology, paths},
    wait_at_rest,
};
use crate::rig::{Cluster, KubeOvn, Operator, Ovn, Ping, Trace, Upstream, repo};

const SEEDS: [usize; 3] = [1, 2, 3];

pub async fn agrees_with_ovn_in_random_topologies() -> Result<()> {
    let (cluster, ovn) =
        tokio::try_join!(Cluster::builder().upstream(Upstream::KubeOvn).start(), Ovn::start())?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;
    let _operator = Operator::builder(&cluster).args(["--controllers=peering"]).start().await?;
    let mut outcomes = BTreeSet::new();
    for seed in SEEDS {
        let mut topology = Topology::new(seed);
        for pair in Topology::pairs() {
            if topology.one_in(2) { topology.declare(pair) } else { topology.patch(pair, 8) }
        }
        let hosts = topology.build(&cluster, &ovn, &kube_ovn).await?;
        wait_at_rest(&cluster).await?;
        kube_ovn.settle().await?;

        let inside =
            paths(&hosts).into_iter().map(|(from, source, _, destination)| (from, source, destination));
        for (from, source, destination) in
            inside.chain(hosts.iter().map(|from| (from, &*from.addresses[0], OUTSIDE)))
        {
            outcomes.insert(compare(&cluster, &ovn, from, source, destination).await?);
        }
    }
    // A seed that shows too little would make the agreement cheap.
    let wanted = [
        "subnet",
        "the gateway",
        "there sourceAcl",
        "there route",
        "there policy",
        "there destinationAcl",
        "back route",
    ];
    ensure!(
        wanted.iter().all(|outcome| outcomes.contains(*outcome)),
        "the topologies show only {outcomes:?}"
    );
    Ok(())
}

/// Returns how the packet ended.
async fn compare(
    cluster: &Cluster,
    ovn: &Ovn,
    from: &Host,
    source: &str,
    destination: &str,
) -> Result<String> {
    let command = format!("trace {source} {destination} --live --vpc {TENANT}/{}", from.vpc);
    let (ours, theirs) =
        tokio::try_join!(answer(cluster, &command, &[]), ovn.trace(&from.guest, source, destination))?;
    let arrival = ours["arrival"].as_str();
    let subnet = arrival.and_then(|arrival| arrival.rsplit('/').next());
    ensure!(
        theirs == subnet.map_or(Trace::Dropped, |it| Trace::Delivered(format!("g{it}"))),
        "{command}: OVN says {theirs:?}, and we {ours:#}"
    );

    // ovn-trace says nothing of the reply, so a real packet does.
    let dropped = &ours["dropped"];
    if arrival.is_some_and(|arrival| arrival.starts_with("subnet")) {
        let mut is_answered = false;
        // The first packet over a new link is spent on finding its neighbour.
        for _ in 0..if dropped.is_null() { 5 } else { 1 } {
            is_answered = is_answered || from.guest.ping(destination).await? == Ping::Answered;
        }
        ensure!(
            is_answered == dropped.is_null(),
            "{command}: answered is {is_answered}, and we say {ours:#}"
        );
    }
    Ok(match arrival.filter(|_| dropped.is_null()) {
        Some(arrival) => {
            ["subnet", "the gateway"].into_iter().find(|it| arrival.starts_with(it)).unwrap_or(arrival).into()
        }
        None => format!("{} {}", text(&dropped["direction"]), text(&dropped["layer"])),
    })
}

pub async fn finds_each_gap_in_a_hand_made_link() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    cluster.apply_path(&repo("config/samples/vpcs.yaml")).await?;
    cluster.pod_on("tenant-acme", "web", "spoke01-apps").await?;
    let edit = |kind, name, spec: &str| {
        format!("{{apiVersion: kubeovn.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
    };
    let annotate = |key, value| {
        let annotations = format!("{{spoke01-apps.tenant-acme.ovn.kubernetes.io/{key}: '{value}'}}");
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: web, namespace: tenant-acme, annotations: {annotations}}}}}"
        )
    };
    let link = |remote, address| format!("vpcPeerings: [{{remoteVpc: {remote}, localConnectIP: {address}}}]");
    let route = |cidr, via| format!("staticRoutes: [{{cidr: {cidr}, nextHopIP: {via}}}]");
    cluster.merge(&annotate("ip_address", "10.1.0.2")).await?;
    cluster.merge(&edit("Vpc", "hub", &link("spoke01", "169.254.9.1"))).await?;
    cluster.merge(&edit("Vpc", "spoke01", &link("hub", "169.254.9.2/30"))).await?;

    // Each edit is the one that the trace before it names.
    for (layer, fix, edit) in [
        (
            "guestRoute",
            r#""gw": "10.1.0.1""#,
            annotate("routes", r#"[{"dst": "10.0.0.0/27", "gw": "10.1.0.1"}]"#),
        ),
        (
            "sourceAcl",
            "add 10.0.0.0/27 to spec.allowSubnets of Subnet spoke01-apps",
            edit("Subnet", "spoke01-apps", "allowSubnets: [10.0.0.0/27]"),
        ),
        (
            "route",
            "{cidr: 10.0.0.0/27, nextHopIP: 169.254.9.1}",
            edit("Vpc", "spoke01", &route("10.0.0.0/27", "169.254.9.1")),
        ),
        ("link", "add the mask", edit("Vpc", "hub", &link("spoke01", "169.254.9.1/30"))),
        (
            "destinationAcl",
            "add 10.1.0.0/27 to spec.allowSubnets of Subnet hub-services",
            edit("Subnet", "hub-services", "allowSubnets: [10.1.0.0/27]"),
        ),
        (
            "route",
            "{cidr: 10.1.0.0/27, nextHopIP: 169.254.9.2}",
            edit("Vpc", "hub", &route("10.1.0.0/27", "169.254.9.2")),
        ),
        ("", "", String::new()),
    ] {
        let trace = answer(&cluster, "trace 10.1.0.2 10.0.0.2 --live --vpc tenant-acme/spoke01", &[]).await?;
        let dropped = &trace["dropped"];
        ensure!(
            text(&dropped["layer"]) == layer && text(&dropped["fix"]).contains(fix),
            "expected {layer}: {trace:#}"
        );
        if edit.is_empty() {
            ensure!(items(&trace["steps"]).len() > 8, "{trace:#}");
        } else {
            cluster.merge(&edit).await?;
        }
    }
    Ok(())
}
