//! Hand-made links.

use marline_api::peering::Reason;
use marline_kit::Standing;
use serde_json::json;

use super::world::World;

/// As Cozystack renders it, without masks, and then patched by hand.
fn hand_made() -> World {
    let mut world = World::hub_and_spoke();
    world.patch_vpc(
        "hub",
        "spec:
           vpcPeerings: [{remoteVpc: spoke, localConnectIP: 169.254.7.2}]
           staticRoutes:
             - {cidr: 10.1.0.0/27, nextHopIP: 169.254.7.1}
             - {cidr: 192.0.2.0/24, nextHopIP: 10.0.0.9, future: kept}",
    );
    world.patch_vpc(
        "spoke",
        "spec:
           vpcPeerings: [{remoteVpc: hub, localConnectIP: 169.254.7.1}]
           staticRoutes: [{cidr: 10.0.0.0/16, nextHopIP: 169.254.7.2}]",
    );
    world.patch_subnet("hub.fw", "spec: {allowSubnets: [10.1.0.0/27, 10.0.0.32/27, 172.16.0.0/24]}");
    world
}

#[test]
fn a_link_is_not_touched_until_both_sides_declare_it() {
    let mut world = hand_made();
    let before = world.network();
    let after = world.offer("a/hub", "a/spoke", "").settle().network();
    assert_eq!((&after["hub"], &after["spoke"]), (&before["hub"], &before["spoke"]));
}

#[test]
fn it_keeps_its_addresses_gains_its_masks_and_goes_when_consent_goes() {
    let mut world = hand_made();
    world.link("a/hub", "a/spoke").settle().expect("a/hub-spoke", Standing::Working, Reason::Established);
    assert_eq!(world.address("hub", "spoke").unwrap(), "169.254.7.2/30");
    assert_eq!(world.address("spoke", "hub").unwrap(), "169.254.7.1/30");
    assert_eq!(world.routes("spoke"), ["10.0.0.0/27", "10.0.0.32/27"], "the aggregate gives way");
    assert_eq!(world.network()["hub"]["spec"]["staticRoutes"][0].as_object().unwrap().len(), 6);

    let left = world.withdraw("a/hub-spoke").withdraw("a/spoke-hub").settle().network();
    let foreign =
        json!({ "staticRoutes": [{ "cidr": "192.0.2.0/24", "nextHopIP": "10.0.0.9", "future": "kept" }] });
    assert_eq!(left["hub"], json!({ "marks": {}, "spec": foreign }));
    assert_eq!(left["spoke"], json!({ "marks": {}, "spec": {} }));
    assert_eq!(world.get_subnet("hub.fw").spec.allow_subnets, ["10.0.0.32/27", "172.16.0.0/24"]);
}

#[test]
fn a_route_added_over_our_link_later_is_someone_elses() {
    let mut world = hand_made();
    world.link("a/hub", "a/spoke").settle();
    world.patch_vpc("spoke", "spec: {staticRoutes: [{cidr: 0.0.0.0/0, nextHopIP: 169.254.7.2}]}").settle();
    assert_eq!(world.routes("spoke"), ["0.0.0.0/0", "10.0.0.0/27", "10.0.0.32/27"]);
}

#[test]
fn two_links_on_one_block_are_reported_until_one_is_declared_anew() {
    let mut world = hand_made();
    world.vpc("a/twin", &[("apps", "10.2.0.0/27")]);
    world.patch_vpc("twin", "spec: {vpcPeerings: [{remoteVpc: hub, localConnectIP: 169.254.7.1/30}]}");
    let both = "[{remoteVpc: spoke, localConnectIP: 169.254.7.2/30}, {remoteVpc: twin, localConnectIP: 169.254.7.2/30}]";
    world.patch_vpc("hub", &format!("spec: {{vpcPeerings: {both}}}"));
    world.link("a/hub", "a/spoke").link("a/hub", "a/twin").settle();
    world.expect("a/twin-hub", Standing::Stalled, Reason::LinkAllocationConflict);

    world.withdraw("a/twin-hub").settle().link("a/hub", "a/twin").settle();
    world.expect("a/twin-hub", Standing::Working, Reason::Established);
    assert_eq!(world.address("hub", "spoke").unwrap(), "169.254.7.2/30");
}

#[test]
fn a_wide_mask_does_not_claim_the_routes_of_another_link() {
    let mut world = hand_made();
    world.patch_vpc("spoke", "spec: {vpcPeerings: [{remoteVpc: hub, localConnectIP: 169.254.7.1/24}]}");
    world.patch_vpc(
        "hub",
        "spec:
           vpcPeerings: [{remoteVpc: spoke, localConnectIP: 169.254.7.2/24}, {remoteVpc: other, localConnectIP: 169.254.7.5/30}]
           staticRoutes: [{cidr: 10.1.0.0/16, nextHopIP: 169.254.7.1}, {cidr: 10.2.0.0/16, nextHopIP: 169.254.7.6}]",
    );
    assert_eq!(world.link("a/hub", "a/spoke").settle().routes("hub"), ["10.2.0.0/16", "10.1.0.0/27"]);
}

#[test]
fn an_allow_entry_becomes_ours_only_with_a_hand_made_link_even_after_a_crash() {
    let mut world = World::hub_and_spoke();
    world.patch_subnet("hub.fw", "spec: {allowSubnets: [10.1.0.0/27]}").link("a/hub", "a/spoke").settle();
    world.withdraw("a/spoke-hub").settle();
    assert!(world.get_subnet("hub.fw").spec.allow_subnets.contains(&"10.1.0.0/27".into()));

    let mut world = hand_made();
    let mut writes = 0..;
    let subnets = world.link("a/hub", "a/spoke").plan().subnets.len();
    world.apply(|| writes.next() >= Some(subnets)).settle().withdraw("a/spoke-hub").settle();
    assert!(!world.get_subnet("hub.fw").spec.allow_subnets.contains(&"10.1.0.0/27".into()));
}
