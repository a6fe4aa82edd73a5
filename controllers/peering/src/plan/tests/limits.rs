//! Past a limit the newest is withheld, and a Vpc stays small enough to store.

use marline_api::peering::Reason;
use marline_kit::Standing::{Stalled, Waiting, Working};

use super::world::World;
use crate::Seed;

/// A hub with transit for each of its spokes, which have `subnets` networks each.
fn hub(spokes: usize, subnets: usize, cidr: fn(usize, usize) -> String) -> World {
    let mut world = World::default();
    world.vpc("a/hub", &[("fw", "172.16.0.0/27,fd00::/64"), ("internal", "172.16.0.32/27")]);
    world.declare("a/hub", "gateways: [{name: fw, addresses: [172.16.0.10, 'fd00::10']}]");
    for spoke in 0..spokes {
        let name = format!("a/s{spoke:03}");
        world.vpc(&name, &[]);
        for subnet in 0..subnets {
            world.subnet(&name[2..], &format!("n{subnet}"), &cidr(spoke, subnet));
        }
        let family = if cidr(0, 0).contains(':') { "::/0" } else { "0.0.0.0/0" };
        world.offer(
            "a/hub",
            &name,
            &format!("subnets: [fw], allowTransit: {{gateway: fw, destinations: ['{family}']}}"),
        );
        world.offer(&name, "a/hub", &format!("transitTo: ['{family}']"));
    }
    world
}

fn v4(spoke: usize, subnet: usize) -> String {
    format!("10.{}.{subnet}.{}/25", spoke / 2, spoke % 2 * 128)
}

#[test]
fn a_hub_takes_256_transit_peers_and_no_more() {
    let mut world = hub(257, 2, v4);
    world.settle().expect("a/s255-hub", Working, Reason::Established);
    world.expect("a/hub-s256", Stalled, Reason::TooManyPeers).expect(
        "a/s256-hub",
        Waiting,
        Reason::TooManyPeers,
    );
    assert_eq!(world.get_vpc("hub").spec.vpc_peerings.len(), 256);
    assert!(world.stored_size("hub") < 512 << 10);
}

#[test]
fn a_link_takes_64_prefixes_and_keeps_those_that_it_has() {
    let mut world = hub(1, 64, v4);
    let before = world.settle().routes("hub");
    world.subnet("s000", "a-first-by-name", "10.200.0.0/24").settle();
    world.expect("a/s000-hub", Stalled, Reason::TooManyPrefixes).expect(
        "a/hub-s000",
        Waiting,
        Reason::TooManyPrefixes,
    );
    assert_eq!(world.routes("hub"), before);
}

#[test]
fn a_vpc_never_grows_past_a_mebibyte() {
    let long_v6 =
        |spoke, subnet| format!("fd11:2222:3333:4444:5555:{:x}:{:x}:7700/120", spoke + 4096, subnet + 4096);
    for mut world in [hub(110, 20, v4), hub(80, 20, long_v6)] {
        let size = world.settle().stored_size("hub");
        assert!((512 << 10..1 << 20).contains(&size), "{size}");
        assert!(world.plan().reports.iter().any(|report| report.has(Reason::TooManyPrefixes)));
        world.expect("a/s000-hub", Working, Reason::Established);
    }
}

#[test]
fn a_plan_holds_its_own_group_and_nothing_else() {
    let mut world = hub(5, 1, v4);
    world.vpc("b/one", &[("x", "10.0.0.0/24")]).vpc("b/two", &[]).link("b/one", "b/two").settle();
    let observed = world.cluster.observe([Seed::Vpc("two".into())]);
    assert_eq!((observed.vpcs.len(), observed.subnets.len(), observed.peerings.len()), (2, 1, 2));
}

#[test]
fn naming_another_tenants_vpc_does_not_draw_its_group_in() {
    let mut world = hub(5, 1, v4);
    world.vpc("b/one", &[]).offer("b/one", "a/hub", "");
    assert_eq!(world.cluster.observe([Seed::Vpc("one".into())]).vpcs.len(), 1);
}
