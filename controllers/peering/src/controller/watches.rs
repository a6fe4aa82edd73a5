//! What the controller watches, what it keeps of each object, and which seeds a change sows.

use kube::{Resource, ResourceExt};
use marline_kit::{Change, Controller, Key, Watch, essentials};

use crate::{
    Cluster, Seed,
    observe::{
        indexes::{self, vpc_of},
        names, usage,
    },
    ovn::attachment,
};

pub fn start(controller: &mut Controller<Seed>, cluster: &Cluster) {
    watch_network(controller, cluster);
    watch_workloads(controller, cluster);
}

fn watch_network(controller: &mut Controller<Seed>, cluster: &Cluster) {
    controller.watch(Watch::new(&cluster.peerings).primary(), |change| {
        let mut seeds = vec![Seed::Object(change.key.clone())];
        // A peer that is no longer named cannot be found from here any more.
        if let Some(old) = change.old.filter(|_| change.affects(|peering| &peering.spec)) {
            seeds.push(Seed::Name(names::declared(old)));
            seeds.extend(old.spec.peers.iter().map(|peer| Seed::Name(names::named(peer))));
        }
        seeds
    });

    let (known, queue) = (cluster.clone(), controller.queue());
    controller.watch(Watch::new(&cluster.vpcs), move |change| {
        let mut seeds = vec![Seed::Vpc(change.key.name.clone())];
        if change.both().any(|vpc| vpc.status.default) && change.affects(|vpc| vpc.status.default) {
            queue.add_all();
        }
        if change.affects(|vpc| &vpc.spec.vpc_peerings) {
            let ports = change.both().flat_map(|vpc| usage::BY_PEER_PORT.terms(vpc));
            let sharing = ports.flat_map(|port| known.linked_by_port(&port));
            seeds.extend(sharing.filter(|seed| !matches!(seed, Seed::Vpc(name) if *name == change.key.name)));
        }
        if change.affects(|vpc| (vpc.labels(), &vpc.metadata.deletion_timestamp)) {
            for name in change.both().flat_map(|vpc| names::aliases(vpc, &known.settings.vpc_name_prefix)) {
                let naming_it = known.peerings.lookup(&indexes::BY_PEER, &name.to_string());
                seeds.extend(naming_it.iter().map(|peering| Seed::Object(Key::of(&**peering))));
                seeds.push(Seed::Name(name));
            }
        }
        seeds
    });

    let (known, queue) = (cluster.clone(), controller.queue());
    controller.watch(Watch::new(&cluster.subnets), move |change| {
        // kube-ovn updates a Subnet's status for every address that it hands out.
        if !change.affects(|subnet| (&subnet.spec, subnet.labels(), subnet.annotations())) {
            return Vec::new();
        }
        if change.both().any(|subnet| known.default_vpcs().contains(vpc_of(subnet))) {
            queue.add_all();
        }
        let places = change
            .both()
            .map(|one| [Seed::Vpc(vpc_of(one).into()), Seed::Network(one.spec.provider.clone())]);
        let ports = change.both().flat_map(|one| usage::BY_GATEWAY_PORT.terms(one));
        places.flatten().chain(ports.flat_map(|port| known.linked_by_port(&port))).collect()
    });

    let queue = controller.queue();
    // Kubernetes serves them from 1.33.
    controller.watch(Watch::new(&cluster.service_cidrs).optional(), move |change| {
        if change.affects(|ranges| &ranges.spec) {
            queue.add_all();
        }
        None
    });
}

/// Trouble with a kind of workload must not hold up the withdrawal of a link.
fn watch_workloads(controller: &mut Controller<Seed>, cluster: &Cluster) {
    let namespaces = Watch::new(&cluster.namespaces)
        .trim(|namespace| Some(slim(namespace)).filter(|namespace| !namespace.annotations().is_empty()));
    controller.watch(namespaces, |change| {
        networks(&change, |namespace| {
            namespace
                .annotations()
                .keys()
                .filter_map(|key| attachment::provider_of_routes(key))
                .map(Into::into)
                .collect()
        })
    });

    let pods = Watch::new(&cluster.pods)
        .secondary()
        .configure(|config| config.fields("status.phase!=Succeeded,status.phase!=Failed"))
        .trim(|pod| (!indexes::pod_providers(&pod).is_empty()).then(|| slim(pod)));
    controller.watch(pods, |change| networks(&change, |pod| indexes::PODS_BY_PROVIDER.terms(pod)));

    controller.watch(Watch::new(&cluster.machines).secondary(), |change| {
        let relevant = change.affects(|machine| (&machine.spec, machine.annotations()));
        let machines = change.both().filter(|_| relevant);
        machines
            .flat_map(|machine| indexes::MACHINES_BY_PROVIDER.terms(machine))
            .map(Seed::Network)
            .collect::<Vec<_>>()
    });

    let machines = cluster.machines.clone();
    controller.watch(
        Watch::new(&cluster.instances).secondary().trim(|instance| Some(slim(instance))),
        move |change| {
            let machine = machines.get(change.key);
            networks(&change, |_| {
                machine.iter().flat_map(|machine| attachment::of_machine(machine)).collect()
            })
        },
    );
}

/// Seeds for an object's networks, if its annotations changed.
fn networks<K: Resource>(change: &Change<'_, K>, providers: impl Fn(&K) -> Vec<String>) -> Vec<Seed> {
    let changed = change.both().filter(|_| change.affects(ResourceExt::annotations));
    changed.flat_map(providers).map(Seed::Network).collect()
}

/// Keeps only the metadata that the planner reads.
fn slim<K: Resource>(mut object: K) -> K {
    *object.meta_mut() = essentials(std::mem::take(object.meta_mut()), attachment::is_relevant);
    object
}
