//! What the validating webhook denies, and what it only warns of.

use super::world::{World, peer, peering, subnet};
use crate::webhook::validate::{self, Judgement};

/// The hub is linked to the spoke, and has declared a lab that overlaps the spoke.
fn world() -> World {
    let mut world = World::hub_and_spoke();
    world.vpc("b/lab", &[("clash", "10.1.0.0/24"), ("fine", "10.9.0.0/24")]);
    world.link("a/hub", "a/spoke").offer("a/hub", "b/lab", "").settle();
    world
}

fn lab(world: &World, terms: &str) -> Judgement {
    let spec = format!("vpcName: lab, peers: [{}]", peer("a/hub", terms));
    validate::peering(&world.cluster, peering("b/lab-hub", &spec))
}

fn warnings(judgement: Judgement) -> Vec<String> {
    let Judgement::Allow { warnings } = judgement else { panic!("{judgement:?}") };
    warnings
}

#[test]
fn a_change_that_adds_an_overlap_is_denied() {
    let mut world = world();
    assert!(
        matches!(lab(&world, ""), Judgement::Deny(why) if why.contains("10.1.0.0/24") && !why.contains("spoke"))
    );
    assert!(warnings(lab(&world, "subnets: [fine]")).is_empty());

    world.withdraw("a/hub-lab");
    assert!(warnings(lab(&world, "")).is_empty(), "nothing is judged, or revealed, without consent");
}

#[test]
fn an_overlap_that_is_there_already_is_a_warning() {
    let mut world = world();
    world.offer("b/lab", "a/hub", "").settle();
    assert!(warnings(lab(&world, "optional: true"))[0].starts_with("CIDROverlap"));
}

#[test]
fn a_subnet_is_denied_only_inside_the_pool() {
    let world = world();
    let judge = |cidr| validate::subnet(&world.cluster, subnet("spoke", "new", cidr), None);
    assert!(matches!(judge("169.254.8.0/24"), Judgement::Deny(_)));
    assert!(warnings(judge("10.0.0.0/24"))[0].starts_with("CIDROverlap"));
    assert!(warnings(judge("10.1.1.0/24")).is_empty());

    let stored = subnet("spoke", "old", "169.254.8.0/24");
    assert!(warnings(validate::subnet(&world.cluster, stored.clone(), Some(&stored))).is_empty());
}

#[test]
fn a_withdrawal_is_not_denied_because_an_overlap_changes_its_holder() {
    let mut world = world();
    world.vpc("b/twin", &[("clash", "10.1.0.0/24")]).withdraw("a/hub-spoke").withdraw("a/hub-lab");
    let hub = |peers: &[&str]| {
        format!("peers: [{}]", peers.iter().map(|name| peer(name, "")).collect::<Vec<_>>().join(","))
    };
    world.declare("a/hub", &hub(&["a/spoke", "b/lab", "b/twin"])).settle();
    world.offer("b/lab", "a/hub", "").offer("b/twin", "a/hub", "").settle();
    let without_the_spoke = peering("a/hub", &hub(&["b/lab", "b/twin"]));
    assert!(warnings(validate::peering(&world.cluster, without_the_spoke))[0].contains("of b/lab"));
}
