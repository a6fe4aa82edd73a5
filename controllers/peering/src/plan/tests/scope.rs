//! A plan for what one change touches comes to what a plan for everything would.

use std::{collections::BTreeMap, sync::Arc};

use kube::Resource;
use marline_api::peering::VpcPeeringStatus;
use marline_kit::{Change, Key};
use proptest::prelude::*;

use super::{random, world::World};
use crate::{
    Cluster, Seed,
    controller::{unsettled::Unsettled, watches},
    observe::until_whole,
    plan,
};

/// The seeds of every difference between two lists of objects.
fn sown<K: Resource>(old: &[Arc<K>], new: &[Arc<K>], sow: impl Fn(&Change<'_, K>) -> Vec<Seed>) -> Vec<Seed> {
    let [old, new] =
        [old, new].map(|all| all.iter().map(|it| (Key::of(&**it), &**it)).collect::<BTreeMap<_, _>>());
    let keys = old.keys().chain(new.keys());
    keys.flat_map(|key| sow(&Change { key, old: old.get(key).copied(), new: new.get(key).copied() }))
        .collect()
}

/// Runs `act`, and returns the seeds that the watches would sow.
fn watching(world: &mut World, act: impl FnOnce(&mut World)) -> Vec<Seed> {
    let lists = |it: &Cluster| (it.peerings.list(), it.vpcs.list(), it.subnets.list(), it.namespaces.list());
    let old = lists(&world.cluster);
    act(world);
    let (cluster, new) = (&world.cluster, lists(&world.cluster));
    [
        sown(&old.0, &new.0, |change| watches::of_declaration(change.old, change.new)),
        sown(&old.1, &new.1, |change| watches::of_vpc(cluster, change)),
        sown(&old.2, &new.2, |change| watches::of_subnet(cluster, change)),
        sown(&old.3, &new.3, |change| watches::of_namespace(cluster, change)),
    ]
    .concat()
}

#[derive(Default)]
struct Operator {
    unsettled: Unsettled,
    statuses: BTreeMap<Key, VpcPeeringStatus>,
    /// The most Vpcs that one plan was for.
    widest: usize,
}

impl Operator {
    fn run(&mut self, world: &mut World, mut seeds: Vec<Seed>) {
        for _ in 0..10 {
            let observe =
                |seeds: &[Seed]| self.unsettled.widen(seeds, |it| world.cluster.observe(it.iter().cloned()));
            let planned = until_whole(seeds, observe, plan);
            self.unsettled.note(&planned);
            self.widest = self.widest.max(planned.focus.len());
            self.statuses.extend(planned.reports.into_iter().map(|it| (Key::of(&*it.peering), it.status)));
            seeds = watching(world, |world| {
                for mut vpc in planned.vpcs.into_iter().map(|update| update.desired) {
                    vpc.status.vpc_peerings =
                        vpc.spec.vpc_peerings.iter().filter_map(|it| it.remote_vpc.clone()).collect();
                    world.cluster.vpcs.insert(vpc);
                }
                planned
                    .subnets
                    .into_iter()
                    .for_each(|update| drop(world.cluster.subnets.insert(update.desired)));
            });
            if seeds.is_empty() {
                return;
            }
        }
        panic!("it does not come to rest");
    }

    fn follow(&mut self, world: &mut World, act: impl FnOnce(&mut World)) {
        let seeds = watching(world, act);
        self.run(world, seeds);
        let whole = world.plan();
        assert!(!whole.has_writes(), "left undone: {:#?} {:#?}", whole.vpcs, whole.subnets);
        for report in whole.reports {
            assert_eq!(self.statuses.get(&Key::of(&*report.peering)), Some(&report.status));
        }
    }
}

proptest! {
    #![proptest_config(random::config(40))]

    #[test]
    fn following_each_change_leaves_nothing_to_do(changes in random::changes(), more in random::changes()) {
        let (mut world, mut operator) = (random::world(), Operator::default());
        let seeds = world.cluster.seeds();
        operator.run(&mut world, seeds);
        for change in changes.into_iter().chain(more) {
            operator.follow(&mut world, |world| change.make(world));
        }
    }
}

#[test]
fn a_new_peer_in_a_chain_of_hubs_is_planned_with_its_hub_alone() {
    let mut world = World::default();
    for hub in 0..4 {
        world.vpc(&format!("a/h{hub}"), &[("x", &format!("172.16.{hub}.0/24"))]);
        for spoke in 0..5 {
            let name = format!("a/h{hub}s{spoke}");
            world.vpc(&name, &[("x", &format!("10.{spoke}.0.0/24"))]).link(&format!("a/h{hub}"), &name);
        }
    }
    world
        .link("a/h0", "a/h1")
        .link("a/h1", "a/h2")
        .link("a/h2", "a/h3")
        .vpc("a/new", &[("x", "10.99.0.0/24")])
        .settle();
    let statuses = world.plan().reports.into_iter().map(|it| (Key::of(&*it.peering), it.status));
    let mut operator = Operator { statuses: statuses.collect(), ..Operator::default() };
    operator.follow(&mut world, |world| _ = world.link("a/h1", "a/new"));
    assert_eq!(operator.widest, 2);

    let annotate = |world: &mut World| _ = world.patch_vpc("h1s1", "metadata: {annotations: {note: x}}");
    assert_eq!(watching(&mut world, annotate), []);
}
