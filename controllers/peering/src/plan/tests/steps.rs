//! Between any two of kube-ovn's transactions, the router holds what was so before a change and is so after it.

use std::collections::BTreeSet;

use kube::ResourceExt;
use marline_api::foreign::kube_ovn::Vpc;
use proptest::prelude::*;

use super::{random, world::World};
use crate::{
    ovn::{entries::Entry, matches::is_drop},
    plan::steps::{self, Step},
    trace::{Network, Packet, Payload},
};

/// Each write on the way, the last of which is the Vpc as it should be.
fn writes(mut current: Vpc, desired: &Vpc) -> Vec<Vpc> {
    let mut all = Vec::new();
    loop {
        let Step { vpc, pause } = steps::next(&current, desired);
        all.push(vpc.clone());
        if pause.is_none() {
            return all;
        }
        assert!(all.len() < 4, "it does not come to rest");
        current = vpc;
    }
}

/// What OVN has after each transaction of one write. The policies go in the order of their hashes, or its reverse.
fn transactions(from: &Vpc, to: &Vpc, is_reversed: bool) -> Vec<Vpc> {
    let mut now = from.clone();
    now.spec.vpc_peerings.clone_from(&to.spec.vpc_peerings);
    now.spec.static_routes.clone_from(&to.spec.static_routes);
    // As in OVN, a policy of ours stays one of ours for as long as it is there.
    let mut mark: crate::marks::VpcMark = crate::marks::read(to);
    from.spec.policy_routes.iter().for_each(|policy| mark.policies.adopt(policy.hash()));
    crate::marks::write(&mut now, &mark);
    let mut states = vec![now.clone()];
    let mut obsolete: Vec<_> =
        from.spec.policy_routes.iter().filter(|it| !to.spec.policy_routes.contains(it)).collect();
    obsolete.sort_by_key(|policy| policy.hash());
    if is_reversed {
        obsolete.reverse();
    }
    for policy in obsolete {
        now.spec.policy_routes.retain(|other| other != policy);
        states.push(now.clone());
    }
    for policy in to.spec.policy_routes.iter().filter(|it| !from.spec.policy_routes.contains(it)) {
        now.spec.policy_routes.push(policy.clone());
        states.push(now.clone());
    }
    states
}

/// The packets that arrive, each with whether its reply does.
fn delivered(world: &World) -> BTreeSet<(String, bool)> {
    let network = Network::of(&world.cluster);
    let hosts = |last| {
        (0..random::VPCS)
            .flat_map(move |vpc| [0, 1].map(|at| (vpc, [10, u8::try_from(vpc).unwrap(), at, last].into())))
    };
    let mut all = BTreeSet::new();
    for (vpc, source) in hosts(20) {
        for destination in hosts(30).map(|(_, address)| address).chain([[203, 0, 113, 9].into()]) {
            for payload in [Payload::Tcp(22), Payload::Tcp(80)] {
                let packet = Packet { source, destination, payload };
                all.extend(
                    network
                        .fate(&format!("v{vpc}"), packet)
                        .map(|(place, is_answered)| (format!("{packet:?} to {place}"), is_answered)),
                );
            }
        }
    }
    all
}

proptest! {
    #![proptest_config(random::config(10))]

    #[test]
    fn nothing_is_lost_and_nothing_leaks(changes in random::changes(), is_reversed: bool) {
        let mut world = random::world();
        for change in changes {
            let open = delivered(&world);
            change.make(&mut world);
            let settled = world.without_acls();
            settled.cluster.settle();
            let kept = &open & &delivered(&settled.without_acls());
            // One Vpc at a time, with its neighbours as they were, and no ACL to help.
            for update in world.plan().vpcs {
                let bare = world.without_acls();
                let before = delivered(&bare);
                bare.cluster.vpcs.insert(update.desired.clone());
                let after = delivered(&bare);
                let mut current = Vpc::clone(&update.observed);
                for write in writes(current.clone(), &update.desired) {
                    for state in transactions(&current, &write, is_reversed) {
                        bare.cluster.vpcs.insert(state);
                        let now = delivered(&bare);
                        let lost = before.intersection(&after).find(|it| it.1 && kept.contains(it) && !now.contains(it));
                        let leaked = now.iter().find(|it| before.iter().chain(&after).all(|known| known.0 != it.0));
                        prop_assert_eq!((lost, leaked), (None, None), "in {}", write.name_any());
                    }
                    current = write;
                }
                world.cluster.vpcs.insert(update.desired);
            }
            world.settle();
        }
    }
}

#[test]
fn a_links_guards_go_in_a_write_of_their_own_with_the_drops_first() {
    let mut world = World::hub_and_spoke();
    let update = world.link("a/hub", "a/spoke").plan().vpcs.remove(0);
    let [guards, link] = &writes(Vpc::clone(&update.observed), &update.desired)[..] else {
        panic!("not two writes")
    };
    assert!(guards.spec.vpc_peerings.is_empty() && guards.spec.static_routes.is_empty());
    assert_eq!(guards.spec.policy_routes, link.spec.policy_routes);
    assert!(
        link.spec.policy_routes.is_sorted_by_key(|policy| !is_drop(policy))
            && is_drop(&link.spec.policy_routes[0])
    );
}

#[test]
fn a_subnet_that_comes_or_goes_changes_no_other_policy() {
    let mut world = World::hub_and_spoke();
    world.offer("a/hub", "a/spoke", "inbound: {default: Deny, allow: [{protocol: TCP, ports: ['80']}]}");
    let before = world.offer("a/spoke", "a/hub", "").settle().cluster.vpcs.list();
    let after = world.subnet("spoke", "more", "10.1.1.0/24").settle().cluster.vpcs.list();
    for (before, after) in before.iter().zip(&after) {
        assert!(before.spec.policy_routes.iter().all(|policy| after.spec.policy_routes.contains(policy)));
        assert!(before.spec.policy_routes.len() < after.spec.policy_routes.len());
    }
}

#[test]
fn a_hand_made_link_is_never_cut_while_it_is_adopted() {
    let mut world = super::trace::hand_made();
    let update = world.link("a/hub", "a/spoke").plan().vpcs.remove(0);
    let first = writes(Vpc::clone(&update.observed), &update.desired).remove(0);
    for state in transactions(&update.observed, &first, false) {
        world.cluster.vpcs.insert(state);
        assert!(world.open("a/spoke", "a/hub").contains(&"apps -> fw: All".into()));
    }
}
