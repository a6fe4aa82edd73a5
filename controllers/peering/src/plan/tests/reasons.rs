//! Each reason: when it is given, to whom, and what is left alone.

use marline_api::peering::Reason::*;
use marline_kit::{
    Availability, Obstacle, Reason as Shared,
    Standing::{Stalled, Waiting, Working},
};

use super::world::{GATEWAY, World, key, peer, yaml};

#[test]
fn one_side_alone_gets_no_link_and_the_other_is_never_touched() {
    let mut world = World::hub_and_spoke();
    let before = world.network();
    world.offer("a/hub", "a/spoke", "").settle().expect("a/hub-spoke", Waiting, AwaitingRemoteDeclaration);
    let after = world.network();
    assert_eq!(after["hub"], before["hub"]);
    assert_eq!((&after["spoke"], &after["spoke.apps"]), (&before["spoke"], &before["spoke.apps"]));
    assert_eq!(world.get_subnet("hub.fw").spec.allow_subnets, ["10.0.0.32/27"], "siblings need no peer");
}

#[test]
fn a_link_is_established_only_once_kube_ovn_lists_it_on_both_sides() {
    let mut world = World::hub_and_spoke();
    world.link("a/hub", "a/spoke").expect("a/hub-spoke", Waiting, AwaitingDataplane);
    world.apply(|| true).patch_vpc("hub", "status: {vpcPeerings: [spoke]}");
    world.expect("a/hub-spoke", Waiting, AwaitingDataplane);
    world.settle().expect("a/hub-spoke", Working, Established).expect("a/spoke-hub", Working, Established);
}

#[test]
fn an_optional_peer_is_reported_but_does_not_hold_back_ready() {
    let mut world = World::hub_and_spoke();
    world.offer("a/hub", "b/elsewhere", "optional: true").settle().expect(
        "a/hub-elsewhere",
        Working,
        Established,
    );
    let status = world.report("a/hub-elsewhere").status;
    assert_eq!(status.established.as_deref(), Some("0/1"));
    assert_eq!(status.peers[0].conditions[0].reason, "AwaitingRemoteDeclaration");
}

#[test]
fn someone_elses_vpc_and_the_default_vpc_are_not_found() {
    let mut world = World::hub_and_spoke();
    world.declare("b/hub", "").expect("b/hub", Waiting, VpcNotFound);
    world.vpc("a/pods", &[]).patch_vpc("pods", "status: {default: true}");
    world.declare("a/pods", "").expect("a/pods", Waiting, VpcNotFound);
    assert!(!world.plan().has_writes());
}

#[test]
fn a_vpc_is_found_by_name_before_label_with_or_without_the_prefix() {
    let mut world = World::hub_and_spoke();
    world.patch_vpc("spoke", "metadata: {labels: {cozystack.io/vpcName: virtualprivatecloud-edge}}");
    world.offer("a/hub", "a/edge", "").offer("a/virtualprivatecloud-edge", "a/hub", "").settle();
    assert!(world.address("hub", "spoke").is_some());

    world.vpc("a/edge", &[]).settle().expect("a/hub-edge", Waiting, AwaitingRemoteDeclaration);
    assert_eq!(world.address("hub", "spoke"), None);
}

#[test]
fn another_tenants_vpc_is_not_revealed_until_it_has_declared_us() {
    let mut world = World::hub_and_spoke();
    world.offer("a/hub", "a/gone", "").settle().expect("a/hub-gone", Waiting, RemoteVpcNotFound);

    let absent = world.offer("a/hub", "b/far", "").report("a/hub-far").status;
    let present = world.vpc("b/far", &[("clash", "10.0.0.0/24")]).report("a/hub-far").status;
    assert_eq!(absent, present);

    world.cluster.vpcs.remove(&key("far"));
    world.offer("b/far", "a/hub", "").expect("a/hub-far", Waiting, RemoteVpcNotFound);
}

#[test]
fn a_missing_subnet_leaves_the_rest_of_the_offer_working() {
    let mut world = World::hub_and_spoke();
    world.link("a/hub", "a/spoke").offer("a/hub", "a/spoke", "subnets: [fw, later]").settle();
    world.expect("a/hub-spoke", Waiting, SubnetNotFound).expect("a/spoke-hub", Working, Established);
    assert_eq!(world.routes("spoke"), ["10.0.0.0/27"]);
}

#[test]
fn a_new_link_that_overlaps_is_refused_whole_and_names_no_third_party() {
    let mut world = World::hub_and_spoke();
    world
        .link("a/hub", "a/spoke")
        .vpc("b/lab", &[("clash", "10.1.0.0/24"), ("fine", "10.9.0.0/24")])
        .settle();
    let hub = world.network()["hub"].clone();
    world.link("a/hub", "b/lab").settle();
    world.expect("b/lab-hub", Stalled, CidrOverlap).expect("a/hub-lab", Waiting, CidrOverlap);
    world.expect("a/spoke-hub", Working, Established);
    assert_eq!(world.network()["hub"], hub);

    let (to_hub, to_lab) = (world.condition("a/hub-lab", "Ready").2, world.condition("b/lab-hub", "Ready").2);
    assert!(to_hub.contains("a/spoke") && to_hub.contains("b/lab"), "{to_hub}");
    assert!(!to_lab.contains("spoke") && !to_lab.contains("/27"), "{to_lab}");
}

#[test]
fn on_a_live_link_only_the_colliding_prefix_is_withheld() {
    let mut world = World::hub_and_spoke();
    world.vpc("a/lab", &[("old", "10.9.0.0/24")]).link("a/hub", "a/lab").link("a/hub", "a/spoke").settle();
    world.subnet("lab", "clash", "10.1.0.0/24").settle();
    world.expect("a/lab-hub", Stalled, CidrOverlap).expect("a/spoke-hub", Working, Established);
    assert_eq!(
        world.routes("hub"),
        ["10.9.0.0/24", "10.1.0.0/27"],
        "routed beats new, even of an older link"
    );

    world.subnet("hub", "own", "10.9.0.0/25").settle();
    assert_eq!(world.routes("hub"), ["10.1.0.0/27"], "an own subnet beats a peer's");

    world.cluster.subnets.remove(&key("lab.clash"));
    world.settle().expect("a/hub-lab", Stalled, CidrOverlap).expect("a/lab-hub", Waiting, CidrOverlap);
}

#[test]
fn a_prefix_is_withheld_if_someone_elses_route_has_it() {
    let mut world = World::hub_and_spoke();
    world.patch_vpc("hub", "spec: {staticRoutes: [{cidr: 10.1.0.0/27, nextHopIP: 10.0.0.9}]}");
    world.link("a/hub", "a/spoke").settle().expect("a/hub-spoke", Waiting, CidrOverlap);
    assert_eq!(world.get_vpc("hub").spec.static_routes.len(), 1);
}

#[test]
fn what_is_accepted() {
    for (cidr, accept, accepted) in [
        ("192.168.7.0/24", "", true),
        ("203.0.113.0/24", "", false),
        ("203.0.113.0/24", "acceptCIDRs: [203.0.113.0/24, 10.0.0.0/8]", true),
        ("10.2.0.0/15", "acceptCIDRs: [10.2.0.0/16, 10.1.0.0/16]", false),
        ("10.16.3.0/24", "", false),
        ("10.16.3.0/24", "acceptCIDRs: [10.0.0.0/8]", true),
        ("10.96.0.0/24", "", false),
        ("100.64.1.0/24", "acceptCIDRs: [0.0.0.0/0]", false),
        ("172.30.0.0/24", "acceptCIDRs: [0.0.0.0/0]", false),
        ("fd6d:6172:6c69::/120", "acceptCIDRs: [0.0.0.0/0, '::/0']", false),
    ] {
        let mut world = World::hub_and_spoke();
        world.subnet("ovn-cluster", "pods", "10.16.0.0/16");
        world.put(|c| &c.subnets, yaml("{metadata: {name: join}, spec: {cidrBlock: 172.30.0.0/16}}"));
        world.put(|c| &c.service_cidrs, yaml("{metadata: {name: k}, spec: {cidrs: [10.96.0.0/12]}}"));
        world
            .subnet("spoke", "extra", cidr)
            .link("a/hub", "a/spoke")
            .offer("a/hub", "a/spoke", accept)
            .settle();
        assert_eq!(world.routes("hub").contains(&cidr.into()), accepted, "{cidr} with {accept:?}");
        assert!(world.routes("hub").contains(&"10.1.0.0/27".into()));
        if !accepted {
            world.expect("a/spoke-hub", Stalled, PrefixNotAccepted).expect(
                "a/hub-spoke",
                Waiting,
                PrefixNotAccepted,
            );
        }
    }
}

#[test]
fn a_port_name_is_never_taken_from_a_gateway_or_another_link() {
    let mut world = World::hub_and_spoke();
    world.put(|c| &c.subnets, yaml("{metadata: {name: spoke}, spec: {vpc: hub, cidrBlock: 10.7.0.0/24}}"));
    world.link("a/hub", "a/spoke").settle().expect("a/hub-spoke", Stalled, PortNameConflict);
    assert_eq!(world.address("hub", "spoke"), None);

    for vpc in ["a/x-y", "a/z", "b/x", "b/y-z"] {
        world.vpc(vpc, &[]);
    }
    world.link("a/x-y", "a/z").link("b/x", "b/y-z").settle();
    world.expect("a/x-y-z", Working, Established).expect("b/x-y-z", Stalled, PortNameConflict);
}

#[test]
fn a_foreign_entry_that_kube_ovn_rejects_is_named_and_kept() {
    for (patch, field) in [
        ("staticRoutes: [{cidr: junk, nextHopIP: 10.0.0.9}]", "spec.staticRoutes[0].cidr"),
        ("staticRoutes: [{cidr: 0.0.0.0/0}]", "spec.staticRoutes[0].nextHopIP"),
        (
            "staticRoutes: [{policy: dst, cidr: 0.0.0.0/0, nextHopIP: 10.0.0.9}]",
            "spec.staticRoutes[0].policy",
        ),
        ("policyRoutes: [{priority: 5, match: ip, action: reroute}]", "spec.policyRoutes[0].nextHopIP"),
        (
            "vpcPeerings: [{remoteVpc: other, localConnectIP: 169.254.3.1}]",
            "spec.vpcPeerings[0].localConnectIP",
        ),
    ] {
        let mut world = World::hub_and_spoke();
        world.patch_vpc("hub", &format!("spec: {{{patch}}}")).link("a/hub", "a/spoke").settle();
        world.expect("a/hub-spoke", Stalled, InvalidForeignEntry);
        assert!(world.condition("a/hub-spoke", "Ready").2.contains(field), "{field}");
    }
    let mut world = World::hub_and_spoke();
    world.patch_subnet("hub.fw", "spec: {allowSubnets: [10.5.0.1]}").declare("a/hub", "").settle();
    world.expect("a/hub", Stalled, InvalidForeignEntry);
}

#[test]
fn identical_repeats_are_fine_and_otherwise_the_first_by_name_stands() {
    let mut world = World::hub_and_spoke();
    let spec = |terms| format!("vpcName: hub, peers: [{}], {GATEWAY}", peer("a/spoke", terms));
    world.offer("a/spoke", "a/hub", "").declare("a/second", &spec("subnets: [fw, internal]"));
    world.declare("a/first", &spec("subnets: [internal, fw]")).settle().expect(
        "a/second",
        Working,
        Established,
    );

    world.declare("a/first", &spec("subnets: [fw]")).settle();
    world.expect("a/first", Working, Established).expect("a/second", Stalled, DuplicateDeclaration);
    assert_eq!(world.routes("spoke"), ["10.0.0.0/27"]);

    for differing in
        ["gateways: [{name: other, addresses: [10.0.0.11]}]", "guestRoutes: {pods: false}", ROUTE]
    {
        world
            .declare("a/first", &format!("{}, guestRoutes: {{}}, {}", spec(""), ROUTE.replace(".11", ".12")));
        world.declare("a/second", &format!("vpcName: hub, {differing}")).settle();
        world.expect("a/first", Working, Established).expect("a/second", Stalled, DuplicateDeclaration);
    }
}

const ROUTE: &str = "routes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}]";

#[test]
fn a_vpc_is_not_its_own_peer() {
    World::hub_and_spoke().offer("a/hub", "a/hub", "").settle().expect("a/hub-hub", Stalled, InvalidPeer);
}

#[test]
fn what_widens_a_subnet_is_reported_but_neither_removed_nor_a_reason_to_be_unready() {
    for (subnet, patch) in [
        (true, "private: false"),
        (true, "allowSubnets: [10.0.0.0/8]"),
        (true, "acls: [{direction: to-lport, priority: 2000, match: ip, action: allow}]"),
        (false, "policyRoutes: [{priority: 32000, match: ip, action: allow}]"),
    ] {
        let mut world = World::hub_and_spoke();
        world.link("a/hub", "a/spoke").settle();
        assert_eq!(world.condition("a/hub-spoke", "Isolated").1, <&str>::from(Private));
        let patch = format!("spec: {{{patch}}}");
        if subnet { world.patch_subnet("hub.fw", &patch) } else { world.patch_vpc("hub", &patch) }.settle();
        assert_eq!(world.condition("a/hub-spoke", "Isolated").1, <&str>::from(UnmanagedEntries), "{patch}");
        world.expect("a/hub-spoke", Working, Established);
    }
}

#[test]
fn a_paused_vpc_is_left_alone_but_the_other_side_can_still_withdraw() {
    let mut world = World::hub_and_spoke();
    world
        .link("a/hub", "a/spoke")
        .settle()
        .patch_vpc("hub", "metadata: {annotations: {marline.dev/paused: 'true'}}");
    world.withdraw("a/spoke-hub").settle().expect("a/hub-spoke", Waiting, Shared::Paused);
    assert!(world.address("hub", "spoke").is_some());
    assert_eq!(world.address("spoke", "hub"), None);
}

#[test]
fn a_write_that_cannot_be_made_is_the_reason() {
    let contested = Obstacle::Contested { manager: "argocd".into(), retry_in: std::time::Duration::ZERO };
    let mut world = World::hub_and_spoke();
    let verdict = contested.verdict("Vpc hub", "spec.staticRoutes").unwrap();
    let report = world.link("a/hub", "a/spoke").block("hub", verdict, "a/hub-spoke");
    assert_eq!(report.status.conditions[0].reason, "FieldContested");
}

#[test]
fn without_kube_ovn_nothing_is_planned() {
    let mut world = World::hub_and_spoke();
    world.link("a/hub", "a/spoke").cluster.subnets.set_availability(Availability::Missing);
    assert!(!world.expect("a/hub-spoke", Waiting, Shared::DependencyMissing).plan().has_writes());
}

#[test]
fn isolation_is_not_claimed_while_the_policies_are_missing() {
    let mut world = World::hub_and_spoke();
    world.link("a/hub", "a/spoke").settle();
    world.patch_vpc(
        "hub",
        "{metadata: {annotations: {marline.dev/paused: 'true'}}, spec: {policyRoutes: null}}",
    );
    assert_eq!(world.settle().condition("a/hub-spoke", "Isolated").1, <&str>::from(PoliciesOutdated));
}

#[test]
fn a_declaration_without_its_vpc_is_news_to_the_peer_that_waits_for_it() {
    let mut world = World::hub_and_spoke();
    world.offer("a/hub", "b/far", "").offer("b/far", "a/hub", "");
    let seed = crate::Seed::Object(super::world::key("b/far-hub"));
    let reports = crate::plan(&world.cluster.observe([seed])).reports;
    assert!(reports.iter().any(|report| report.has(RemoteVpcNotFound)));
}

#[test]
fn the_same_routes_in_another_order_are_no_duplicate() {
    let [one, two] = [1, 2].map(|n| format!("{{cidr: 192.0.{n}.0/24, nextHopIP: 10.0.0.9}}"));
    let mut world = World::hub_and_spoke();
    world.declare("a/hub", &format!("routes: [{one}, {two}]"));
    world.declare("a/later", &format!("vpcName: hub, routes: [{two}, {one}]"));
    world.settle().expect("a/later", Working, Established);
}
