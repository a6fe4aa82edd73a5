//! Which block a link gets, and that it keeps it.

use marline_api::peering::Reason;
use marline_kit::Standing;

use super::world::World;
use crate::Settings;

/// The pair of Cozystack's test vector.
fn cozystack() -> World {
    let mut world = World::default();
    world.vpc("a/vpc-1aa801", &[("one", "10.0.0.0/27")]).vpc("a/vpc-ab2587", &[("two", "10.1.0.0/27")]);
    world
}

fn addresses(world: &World) -> [String; 2] {
    [("vpc-1aa801", "vpc-ab2587"), ("vpc-ab2587", "vpc-1aa801")]
        .map(|(vpc, to)| world.address(vpc, to).unwrap())
}

fn link(world: &mut World) -> &mut World {
    world.link("a/vpc-1aa801", "a/vpc-ab2587").settle()
}

fn occupy(world: &mut World, block: &str) {
    let patch = format!("spec: {{vpcPeerings: [{{remoteVpc: nobody, localConnectIP: {block}}}]}}");
    world.vpc("z/unrelated", &[]).patch_vpc("unrelated", &patch);
}

#[test]
fn the_first_choice_is_cozystacks() {
    assert_eq!(addresses(link(&mut cozystack())), ["169.254.132.233/30", "169.254.132.234/30"]);
}

#[test]
fn a_block_used_anywhere_in_the_cluster_is_passed_over() {
    for (used, next) in
        [("169.254.132.234/30", "169.254.132.237/30"), ("169.254.132.1/24", "169.254.133.1/30")]
    {
        let mut world = cozystack();
        occupy(&mut world, used);
        assert_eq!(addresses(link(&mut world))[0], next);
    }
}

#[test]
fn a_spent_pool_is_reported_and_the_metadata_address_is_never_used() {
    let mut world =
        World::with(Settings { pool: "169.254.169.248/29".parse().unwrap(), ..Settings::default() });
    world.vpc("a/hub", &[]).vpc("a/one", &[]).vpc("a/two", &[]);
    world.link("a/hub", "a/two").settle().link("a/hub", "a/one").settle();
    assert_eq!(world.address("hub", "two").unwrap(), "169.254.169.249/30");
    assert_eq!(world.address("one", "hub"), None);
    world.expect("a/one-hub", Standing::Stalled, Reason::LinkAllocationConflict);

    world.withdraw("a/two-hub").apply(|| true).settle().expect(
        "a/one-hub",
        Standing::Working,
        Reason::Established,
    );
}

#[test]
fn a_link_outlives_erased_lists_and_a_better_block_coming_free() {
    let mut world = cozystack();
    occupy(&mut world, "169.254.132.233/30");
    let held = addresses(link(&mut world));
    occupy(&mut world, "169.254.1.1/30");
    for vpc in ["vpc-1aa801", "vpc-ab2587"] {
        world.patch_vpc(vpc, "spec: {vpcPeerings: null, staticRoutes: null}");
    }
    assert_eq!(addresses(world.settle()), held);
    for vpc in ["vpc-1aa801", "vpc-ab2587"] {
        world.patch_vpc(vpc, "metadata: {annotations: null}");
    }
    assert_eq!(addresses(world.settle()), held);
}

#[test]
fn a_half_written_link_is_completed_only_if_its_block_is_free() {
    for (elsewhere, expected) in
        [("169.254.1.1/30", "169.254.9.2/30"), ("169.254.9.1/30", "169.254.132.233/30")]
    {
        let mut world = cozystack();
        world.patch_vpc(
            "vpc-ab2587",
            "spec: {vpcPeerings: [{remoteVpc: vpc-1aa801, localConnectIP: 169.254.9.1/30}]}",
        );
        occupy(&mut world, elsewhere);
        assert_eq!(addresses(link(&mut world))[0], expected);
    }
}

#[test]
fn ipv6_adds_a_block_that_then_stays() {
    let mut world = cozystack();
    link(&mut world).subnet("vpc-1aa801", "six", "fd00:1::/64").settle();
    let dual = addresses(&world);
    assert_eq!(dual[0], "169.254.132.233/30,fd6d:6172:6c69::1fe:84e9/126");
    world.cluster.subnets.remove(&super::world::key("vpc-1aa801.six"));
    assert_eq!(addresses(world.settle()), dual);
}

#[test]
fn one_side_cannot_choose_a_network_for_the_other() {
    for chosen in ["10.2.0.1/30", "169.254.9.1/24"] {
        let mut world = cozystack();
        let half = format!("spec: {{vpcPeerings: [{{remoteVpc: vpc-1aa801, localConnectIP: {chosen}}}]}}");
        world.patch_vpc("vpc-ab2587", &half);
        assert_eq!(addresses(link(&mut world)), ["169.254.132.233/30", "169.254.132.234/30"]);
    }
}

#[test]
fn a_mask_that_covers_the_pool_ends_the_search_at_once() {
    let mut world = cozystack();
    occupy(&mut world, "'fd00::1/8'");
    world.subnet("vpc-1aa801", "six", "fd00:1::/64");
    link(&mut world).expect("a/vpc-1aa801-vpc-ab2587", Standing::Stalled, Reason::LinkAllocationConflict);
}
