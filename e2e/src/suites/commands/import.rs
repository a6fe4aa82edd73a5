//! `import`, then apply.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;

use super::{
    get, items, marline_as, text,
    topology::{Host, Topology, paths},
    wait_at_rest,
};
use crate::rig::{Cluster, KubeOvn, Operator, Ovn, Trace, Upstream, repo, wait_ready, write_file};

const CLOUDS: &str = "
apiVersion: apps.cozystack.io/v1alpha1
kind: VirtualPrivateCloud
metadata: {name: hub, namespace: tenant-acme}
spec:
  subnets: [{name: firewall, cidr: 10.0.0.0/27}, {name: internal, cidr: 10.0.0.32/27}]
  peers: [{tenantNamespace: tenant-acme, vpcName: spoke01}]
  routes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}]
---
apiVersion: apps.cozystack.io/v1alpha1
kind: VirtualPrivateCloud
metadata: {name: spoke01, namespace: tenant-acme}
spec:
  subnets: [{name: apps, cidr: 10.1.0.0/27}, {name: data, cidr: 10.1.0.32/27}]
  peers: [{tenantNamespace: tenant-acme, vpcName: hub}]
";

pub async fn hand_made_links_keep_their_addresses_and_connections() -> Result<()> {
    let (cluster, ovn) =
        tokio::try_join!(Cluster::builder().upstream(Upstream::KubeOvn).start(), Ovn::start())?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;
    let _operator = Operator::builder(&cluster).args(["--controllers=peering"]).start().await?;
    let mut hosts = Vec::new();
    for seed in [4, 5] {
        let mut topology = Topology::new(seed);
        Topology::pairs()
            .filter(|pair| pair[0] == 0 || pair[1] == 2)
            .for_each(|pair| topology.patch(pair, 16));
        hosts.push(topology.build(&cluster, &ovn, &kube_ovn).await?);
    }
    let (addresses, before) = (link_addresses(&cluster).await?, connections(&ovn, &hosts).await?);

    let (_, manifests) = marline_as(cluster.kubeconfig(), "import --live", &[]).await?;
    cluster.apply(&manifests).await?;
    wait_at_rest(&cluster).await?;
    kube_ovn.ensure_no_refusals().await?;
    let (kept, after) = (link_addresses(&cluster).await?, connections(&ovn, &hosts).await?);
    ensure!(addresses.is_subset(&kept) && addresses.len() > 10, "from {addresses:?} to {kept:?}");

    let (lost, opened) = manifests.split_once("# These open").unwrap_or((&manifests, ""));
    for (notes, changed) in [(lost, before.difference(&after)), (opened, after.difference(&before))] {
        for (from, to, is_v6) in changed {
            let names =
                |part: &str, subnet| part.contains(&format!("/{subnet} (")) && part.contains("::") == *is_v6;
            let is_listed =
                |line: &str| line.split_once(" -> ").is_some_and(|(a, b)| names(a, from) && names(b, to));
            ensure!(notes.lines().any(is_listed), "{from} to {to} changed, and is not listed:\n{manifests}");
        }
    }
    let (still, ended) = (before.intersection(&after).count(), before.difference(&after).count());
    ensure!(still > 10 && ended > 0, "the topologies show too little: {still} kept, {ended} ended");
    Ok(())
}

/// The subnets between which OVN delivers both ways, each with whether that is in IPv6.
async fn connections(ovn: &Ovn, topologies: &[Vec<Host>]) -> Result<BTreeSet<(String, String, bool)>> {
    let mut delivered = BTreeSet::new();
    for (from, source, to, destination) in topologies.iter().flat_map(|hosts| paths(hosts)) {
        if ovn.trace(&from.guest, source, destination).await? == Trace::Delivered(to.guest.name().into()) {
            delivered.insert((from.subnet.clone(), to.subnet.clone(), source.contains(':')));
        }
    }
    let is_answered =
        |(from, to, is_v6): &&(String, String, bool)| delivered.contains(&(to.clone(), from.clone(), *is_v6));
    Ok(delivered.iter().filter(is_answered).cloned().collect())
}

/// Each Vpc's IPv4 address toward each other, without its mask.
async fn link_addresses(cluster: &Cluster) -> Result<BTreeSet<[String; 3]>> {
    let mut addresses = BTreeSet::new();
    for vpc in get(cluster, "vpcs").await? {
        for link in items(&vpc["spec"]["vpcPeerings"]) {
            let address = text(&link["localConnectIP"]).split('/').next().unwrap_or_default();
            addresses.insert(
                [text(&vpc["metadata"]["name"]), text(&link["remoteVpc"]), address].map(String::from),
            );
        }
    }
    Ok(addresses)
}

pub async fn a_cozystack_repository_keeps_its_addresses() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    let _kube_ovn = KubeOvn::status_only(&cluster).await?;
    cluster.apply_path(&repo("e2e/fixtures/cozystack-vpcs.yaml")).await?;
    let render = async |name, spec: &str| {
        cluster
            .merge(&format!(
                "{{apiVersion: kubeovn.io/v1, kind: Vpc, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
            ))
            .await
    };
    let route = "staticRoutes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}]";
    render(
        "vpc-1aa801",
        &format!("vpcPeerings: [{{remoteVpc: vpc-ab2587, localConnectIP: 169.254.132.233}}], {route}"),
    )
    .await?;
    render("vpc-ab2587", "vpcPeerings: [{remoteVpc: vpc-1aa801, localConnectIP: 169.254.132.234}]").await?;
    let addresses = link_addresses(&cluster).await?;

    let repository = write_file("clouds.yaml", CLOUDS)?;
    let (status, manifests) = marline_as(cluster.kubeconfig(), "import", &[repository.as_os_str()]).await?;
    let (_, of_cluster) = marline_as(cluster.kubeconfig(), "import --live", &[]).await?;
    ensure!(status == 0 && manifests == of_cluster, "{manifests}\nand from the cluster:\n{of_cluster}");

    // Another pool, so that only adoption can keep the addresses.
    let flags = ["--controllers=peering", "--interconnect-pool=169.254.192.0/19"];
    let _operator = Operator::builder(&cluster).args(flags).start().await?;
    cluster.apply(&manifests).await?;
    for name in ["hub", "spoke01"] {
        wait_ready(&cluster.namespaced::<VpcPeering>("tenant-acme"), name).await?;
    }
    // What Helm does once spec.peers and spec.routes are gone.
    for name in ["vpc-1aa801", "vpc-ab2587"] {
        render(name, "vpcPeerings: null, staticRoutes: null").await?;
    }
    wait_at_rest(&cluster).await?;
    ensure!(link_addresses(&cluster).await? == addresses);
    ensure!(cluster.kubectl(&["get", "vpc", "vpc-1aa801", "-o=yaml"]).await?.contains("192.0.2.0/24"));
    Ok(())
}
