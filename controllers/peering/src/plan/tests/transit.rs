//! Transit, gateways and plain routes.

use marline_api::peering::Reason::*;
use marline_kit::Standing::{Stalled, Waiting, Working};

use super::world::{GATEWAY, World, peer};

#[test]
fn transit_needs_both_sides_and_stays_within_what_is_allowed() {
    let allow = "allowTransit: {gateway: fw, destinations: [203.0.113.0/24, 10.0.0.0/8, 'fd00::/8']}";
    for (hub, wanted, reason) in [
        ("", "203.0.113.0/24", TransitNotAllowed),
        (allow, "0.0.0.0/0", TransitNotAllowed),
        (allow, "10.0.0.32/28", TransitNotAllowed),
        (allow, "203.0.113.128/25", Established),
    ] {
        let mut world = World::hub_and_spoke();
        world.declare("a/hub", GATEWAY).offer("a/hub", "a/spoke", hub);
        world.offer("a/spoke", "a/hub", &format!("transitTo: [{wanted}]")).settle();
        let granted = reason == Established;
        world.expect("a/spoke-hub", if granted { Working } else { Stalled }, reason);
        world.expect("a/hub-spoke", Working, Established);
        assert_eq!(world.routes("spoke").contains(&wanted.into()), granted, "{wanted}");
        assert_eq!(world.get_subnet("hub.fw").spec.acls.is_empty(), !granted);

        let conditions = &world.report("a/spoke-hub").status.peers[0].conditions;
        assert_eq!((&*conditions[0].status, &*conditions[1].type_), ("True", "Transit"));
        assert_eq!(conditions[1].reason, <&str>::from(reason));
    }
}

#[test]
fn a_gateway_must_exist_and_have_a_workloads_address() {
    for gateways in [
        "",
        "gateways: [{name: fw, addresses: [10.5.0.10]}]",
        "gateways: [{name: fw, addresses: [10.0.0.1]}]",
        "gateways: [{name: fw, addresses: [10.0.0.31]}]",
    ] {
        let mut world = World::hub_and_spoke();
        let spoke = peer("a/spoke", "allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}");
        world.declare("a/hub", &format!("peers: [{spoke}], {gateways}"));
        world.offer("a/spoke", "a/hub", "transitTo: [0.0.0.0/0]").settle();
        world.expect("a/hub", Stalled, InvalidGateway).expect("a/spoke-hub", Waiting, InvalidGateway);
        assert_eq!(world.routes("spoke"), ["10.0.0.0/27", "10.0.0.32/27"], "{gateways}");
    }
    let local = "gateways: [{name: fw, addresses: [10.0.0.10], localTransit: {subnets: [fw], destinations: [0.0.0.0/0]}}]";
    World::hub_and_spoke().declare("a/hub", local).settle().expect("a/hub", Stalled, InvalidGateway);
}

#[test]
fn a_route_needs_a_reachable_next_hop_and_a_destination_of_its_own() {
    for (route, valid) in [
        ("{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}", true),
        ("{cidr: 192.0.2.0/24, nextHopIP: 10.5.0.11}", false),
        ("{cidr: 10.1.0.0/28, nextHopIP: 10.0.0.11}", false),
        ("{cidr: 10.0.0.32/27, nextHopIP: 10.0.0.11}", false),
        ("{cidr: 198.51.100.0/24, nextHopIP: 10.0.0.11}", false),
    ] {
        let mut world = World::hub_and_spoke();
        world.patch_vpc("hub", "spec: {staticRoutes: [{cidr: 198.51.100.0/24, nextHopIP: 10.0.0.9}]}");
        world.link("a/hub", "a/spoke").settle().declare("a/hub", &format!("routes: [{route}]")).settle();
        let (standing, reason) = if valid { (Working, Established) } else { (Stalled, InvalidRoute) };
        world.expect("a/hub", standing, reason).expect("a/hub-spoke", Working, Established);
        assert_eq!(world.routes("hub").len(), 2 + usize::from(valid), "{route}");
        assert!(world.get_subnet("hub.fw").spec.acls.is_empty(), "a route opens no ACL");
    }
}

#[test]
fn a_destination_stays_with_the_next_hop_that_has_it() {
    let mut world = World::hub_and_spoke();
    world
        .vpc("a/alt", &[("fw", "10.2.0.0/27")])
        .declare("a/alt", "gateways: [{name: fw, addresses: [10.2.0.10]}]");
    let allow = "allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}";
    world.declare("a/hub", GATEWAY).offer("a/alt", "a/spoke", allow).offer("a/spoke", "a/alt", "");
    world.offer("a/hub", "a/spoke", allow).offer("a/spoke", "a/hub", "transitTo: [0.0.0.0/0]").settle();
    world.offer("a/spoke", "a/alt", "transitTo: [0.0.0.0/0]").settle();
    world.expect("a/spoke-hub", Working, Established).expect("a/spoke-alt", Stalled, InvalidRoute);
}

#[test]
fn a_peers_new_subnet_does_not_take_over_a_route_in_place() {
    let local = "gateways: [{name: fw, addresses: [10.0.0.10], localTransit: {subnets: [internal], destinations: [10.50.0.0/16]}}]";
    for spec in [local, "routes: [{cidr: 10.50.1.0/24, nextHopIP: 10.0.0.11}]"] {
        let mut world = World::hub_and_spoke();
        let routes = world.declare("a/hub", spec).link("a/hub", "a/spoke").settle().network()["hub"].clone();
        world.subnet("spoke", "greedy", "10.50.0.0/16").settle();
        world.expect("a/hub", Working, Established).expect("a/spoke-hub", Stalled, CidrOverlap);
        assert_eq!(world.network()["hub"], routes);
    }
}
