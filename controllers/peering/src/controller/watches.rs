//! What the controller watches, what it keeps of each object, and which seeds a change sows.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Resource, ResourceExt};
use marline_api::{
    foreign::kube_ovn::{Subnet, SubnetSpec, Vpc},
    peering::VpcPeering,
};
use marline_kit::{Change, Controller, Key, Queue, Watch, essentials, is_paused};

use crate::{
    Cluster, Seed, marks,
    observe::{
        NamespaceMeta,
        indexes::{self, vpc_of},
        names, usage,
    },
    ovn::{attachment, rejected},
};

pub fn start(controller: &mut Controller<Seed>, cluster: &Cluster) {
    watch_network(controller, cluster);
    watch_workloads(controller, cluster);
}

fn watch_network(controller: &mut Controller<Seed>, cluster: &Cluster) {
    let known = cluster.clone();
    controller.watch(Watch::new(&cluster.peerings).primary(), move |change| {
        let mut seeds = known.noting(of_declaration(change.old, change.new));
        let is_news = change.affects(|it| (&it.metadata.uid, it.metadata.generation, &it.status))
            || change.new.is_none();
        seeds.extend(is_news.then(|| Seed::Object(change.key.clone())));
        seeds
    });

    let (known, queue) = (cluster.clone(), controller.queue());
    controller.watch(Watch::new(&cluster.vpcs), move |change| {
        if change.both().any(|vpc| vpc.status.default)
            && change.affects(|vpc| (vpc.status.default, vpc.labels()))
        {
            everything(&known, &queue);
        }
        known.noting(of_vpc(&known, &change))
    });

    let (known, queue) = (cluster.clone(), controller.queue());
    controller.watch(Watch::new(&cluster.subnets).trim(|subnet| Some(steady(subnet))), move |change| {
        if change.affects(|it| (&it.spec.vpc, &it.spec.cidr_block))
            && change.both().any(|subnet| known.default_vpcs().contains(vpc_of(subnet)))
        {
            everything(&known, &queue);
        }
        known.noting(of_subnet(&known, &change))
    });

    let (known, queue) = (cluster.clone(), controller.queue());
    // Kubernetes serves them from 1.33.
    controller.watch(Watch::new(&cluster.service_cidrs).optional(), move |change| {
        if change.affects(|ranges| &ranges.spec) {
            everything(&known, &queue);
        }
        None
    });

    let known = cluster.clone();
    let namespaces = Watch::new(&cluster.namespaces).trim(|mut namespace: NamespaceMeta| {
        let labels = namespace.metadata.labels.take();
        let mut namespace = slim(namespace);
        // Every namespace has the label with its name, and most have no other.
        namespace.metadata.labels = labels.filter(|labels| labels.len() > 1);
        Some(namespace)
    });
    controller.watch(namespaces, move |change| {
        let mut seeds = known.noting(of_namespace(&known, &change));
        seeds.extend(networks(&change, |namespace| {
            namespace
                .annotations()
                .keys()
                .filter_map(|key| attachment::provider_of_routes(key))
                .map(Into::into)
                .collect()
        }));
        seeds
    });
}

fn everything(cluster: &Cluster, queue: &Queue<Seed>) {
    cluster.note_change();
    queue.add_all();
}

/// The VPC, and the peers of which it now says something else.
pub fn of_declaration(old: Option<&VpcPeering>, new: Option<&VpcPeering>) -> Vec<Seed> {
    let [was, is] = [old, new].map(|it| it.map(|it| (&it.spec, &it.metadata.creation_timestamp)));
    if was == is {
        return Vec::new();
    }
    let [was, is] = [old, new].map(|it| it.map(|it| &it.spec));
    let for_all = [was, is].map(|spec| {
        spec.map(|it| (&it.vpc_name, &it.gateways, &it.accept_peers))
            .filter(|it| !it.1.is_empty() || !it.2.is_empty())
    });
    let own = if for_all[0] == for_all[1] { Seed::Name } else { Seed::Around };
    let entries = [was, is].map(|spec| {
        let peers =
            spec.into_iter().flat_map(|spec| spec.peers.iter().map(move |peer| (&spec.vpc_name, peer)));
        peers
            .map(|(own, peer)| ((own, &peer.tenant_namespace, &peer.vpc_name), peer))
            .collect::<BTreeMap<_, _>>()
    });
    let changed = entries.iter().flatten().filter(|(key, _)| entries[0].get(key) != entries[1].get(key));
    let others = changed.flat_map(|(_, peer)| peer.via.iter().map(names::hub).chain([names::named(peer)]));
    old.into_iter().chain(new).map(names::declared).map(own).chain(others.map(Seed::Name)).collect()
}

pub fn of_vpc(cluster: &Cluster, change: &Change<'_, Vpc>) -> Vec<Seed> {
    let mut seeds = Vec::new();
    let is_new = change
        .affects(|it| (&it.metadata.uid, it.labels(), &it.metadata.deletion_timestamp, &it.spec.namespaces));
    if is_new || change.affects(|vpc| (&vpc.spec, &vpc.status, marks::text(vpc), is_paused(vpc))) {
        seeds.push(Seed::Vpc(change.key.name.clone()));
    }
    if change.affects(|vpc| &vpc.spec.vpc_peerings) {
        let ports = [change.old, change.new]
            .map(|vpc| vpc.iter().flat_map(|vpc| usage::BY_PEER_PORT.terms(vpc)).collect());
        let [was, is]: [BTreeSet<_>; 2] = ports;
        seeds.extend(was.symmetric_difference(&is).flat_map(|port| cluster.linked_by_port(port)));
    }
    if is_new {
        seeds.extend(change.both().flat_map(|vpc| around(cluster, vpc)));
    }
    seeds
}

pub fn of_subnet(cluster: &Cluster, change: &Change<'_, Subnet>) -> Vec<Seed> {
    let vpc = |subnet: &Subnet| cluster.vpcs.get(&Key::cluster(vpc_of(subnet)));
    // All that its VPC's peers depend on, which our own entries are not.
    let is_reshaped = change.affects(|subnet| {
        let siblings = cluster.subnets.lookup(&indexes::BY_VPC, vpc_of(subnet));
        let detached = vpc(subnet).and_then(|vpc| rejected::detached(subnet, &vpc, siblings.iter()));
        let spec = SubnetSpec { allow_subnets: Vec::new(), acls: Vec::new(), ..subnet.spec.clone() };
        (&subnet.metadata.uid, spec, subnet.labels(), detached)
    });
    let router_address =
        |it: &Subnet| it.status.as_ref().map(|it| it.u2o_interconnection_ip.clone()).unwrap_or_default();
    let mut seeds = Vec::new();
    if is_reshaped || change.affects(|it| (&it.spec, marks::text(it), is_paused(it), router_address(it))) {
        seeds.extend(change.both().map(|subnet| Seed::Vpc(vpc_of(subnet).into())));
    }
    for subnet in change.both().filter(|_| is_reshaped) {
        seeds.extend(attachment::networks_of(subnet).into_iter().map(Seed::Network));
        seeds.extend(
            usage::BY_GATEWAY_PORT.terms(subnet).iter().flat_map(|port| cluster.linked_by_port(port)),
        );
        seeds.extend(vpc(subnet).iter().flat_map(|vpc| around(cluster, vpc)));
    }
    seeds
}

/// The VPCs of a namespace, if its labels may decide whether they are accepted.
pub fn of_namespace(cluster: &Cluster, change: &Change<'_, NamespaceMeta>) -> Vec<Seed> {
    if !change.affects(ResourceExt::labels) || !cluster.has_any_standing_consent() {
        return Vec::new();
    }
    cluster
        .peerings
        .in_namespace(&change.key.name)
        .iter()
        .map(|it| Seed::Around(names::declared(it)))
        .collect()
}

fn around(cluster: &Cluster, vpc: &Vpc) -> impl Iterator<Item = Seed> + use<> {
    names::aliases(vpc, &cluster.settings.vpc_name_prefix).into_iter().map(Seed::Around)
}

/// Trouble with a kind of workload must not hold up the withdrawal of a link.
fn watch_workloads(controller: &mut Controller<Seed>, cluster: &Cluster) {
    let pods = Watch::new(&cluster.pods)
        .secondary()
        .configure(|config| config.fields("status.phase!=Succeeded,status.phase!=Failed"))
        .trim(|pod| (!indexes::attachments(&pod).is_empty()).then(|| slim(pod)));
    controller.watch(pods, |change| networks(&change, |pod| indexes::PODS_BY_NETWORK.terms(pod)));

    controller.watch(Watch::new(&cluster.machines).secondary(), |change| {
        let relevant = change.affects(|machine| (&machine.spec, machine.annotations()));
        let machines = change.both().filter(|_| relevant);
        machines
            .flat_map(|machine| indexes::MACHINES_BY_NETWORK.terms(machine))
            .map(Seed::Network)
            .collect::<Vec<_>>()
    });

    let machines = cluster.machines.clone();
    controller.watch(
        Watch::new(&cluster.instances).secondary().trim(|instance| Some(slim(instance))),
        move |change| {
            let machine = machines.get(change.key);
            networks(&change, |_| {
                machine.iter().flat_map(|machine| indexes::MACHINES_BY_NETWORK.terms(machine)).collect()
            })
        },
    );
}

/// Seeds for an object's networks, if its annotations changed.
fn networks<K: Resource>(change: &Change<'_, K>, networks: impl Fn(&K) -> Vec<String>) -> Vec<Seed> {
    let changed = change.both().filter(|_| change.affects(ResourceExt::annotations));
    changed.flat_map(networks).map(Seed::Network).collect()
}

/// Keeps only the metadata that the planner reads.
fn slim<K: Resource>(mut object: K) -> K {
    *object.meta_mut() = essentials(std::mem::take(object.meta_mut()), attachment::is_relevant);
    object
}

/// Of the addresses in use, which can be thousands, it matters only whether there are any.
fn steady(mut subnet: Subnet) -> Subnet {
    for range in
        subnet.status.iter_mut().flat_map(|it| [&mut it.v4_using_ip_range, &mut it.v6_using_ip_range])
    {
        *range = range.chars().take(1).collect();
    }
    subnet
}
