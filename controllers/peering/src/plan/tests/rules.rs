//! `inbound`, `siblings`, `via` and `acceptPeers`, judged by who can then open what.

use marline_api::peering::Reason::*;
use marline_kit::Standing::{Stalled, Waiting, Working};

use super::world::{GATEWAY, World, peer, yaml};

const DATABASE: &str = "inbound: {default: Deny, allow: [{subnets: [internal], protocol: TCP, ports: ['5432', '9100-9199']}, {protocol: ICMP}]}";
const SHUT: &str = "inbound: {default: Deny}";
const VIA: &str = "via: {tenantNamespace: a, vpcName: hub}";
const TO_PEERS: &str = "subnets: [fw], allowTransit: {gateway: fw, toPeers: true}";

#[test]
fn inbound_holds_on_any_subnet_and_without_its_acls() {
    for patch in ["private: true", "private: false", "allowSubnets: [10.0.0.0/8]"] {
        let mut world = World::hub_and_spoke();
        world.patch_subnet("hub.internal", &format!("spec: {{{patch}}}"));
        world.offer("a/hub", "a/spoke", DATABASE).offer("a/spoke", "a/hub", SHUT).settle();
        for world in [&world, &world.without_acls()] {
            let expected = ["apps -> fw: ICMP", "apps -> internal: TCP/5432, TCP/9100-9199, ICMP"];
            assert_eq!(world.open("a/spoke", "a/hub"), expected, "{patch}");
            assert_eq!(world.open("a/hub", "a/spoke"), [""; 0], "{patch}");
        }
        let status = world.expect("a/hub-spoke", Working, Established).report("a/hub-spoke").status;
        let words = [&status.inbound, &status.peers[0].inbound, &status.peers[0].outbound];
        let expected = ["TCP/5432, TCP/9100-9199, ICMP", "TCP/5432, TCP/9100-9199, ICMP", "None"];
        assert_eq!(words.map(|it| it.as_deref().unwrap()), expected);
    }
}

#[test]
fn toward_a_side_that_admits_anything_the_router_alone_stops_only_tcp_and_icmp() {
    let mut world = World::hub_and_spoke();
    world.offer("a/hub", "a/spoke", "subnets: [fw]").offer("a/spoke", "a/hub", SHUT).settle();
    assert_eq!(world.open("a/spoke", "a/hub"), ["apps -> fw: All"]);
    assert_eq!(world.open("a/hub", "a/spoke"), [""; 0]);
    assert_eq!(world.without_acls().open("a/hub", "a/spoke"), ["fw -> apps: all but TCP, ICMP"]);
}

#[test]
fn a_rule_for_a_subnet_that_is_not_offered_opens_nothing() {
    for (name, standing, reason) in [("internal", Stalled, InvalidRule), ("typo", Waiting, SubnetNotFound)] {
        let mut world = World::hub_and_spoke();
        let terms = format!(
            "subnets: [fw], inbound: {{default: Deny, allow: [{{subnets: [{name}], protocol: TCP}}]}}"
        );
        world.offer("a/hub", "a/spoke", &terms).offer("a/spoke", "a/hub", "").settle();
        assert_eq!(world.expect("a/hub-spoke", standing, reason).open("a/spoke", "a/hub"), [""; 0]);
        assert_eq!(world.report("a/hub-spoke").findings[0].about, crate::About::Rule(0, 0));
    }
}

#[test]
fn rules_that_do_not_fit_close_their_own_link_and_no_other() {
    let rules = |count: usize| {
        let rule = |at: usize| {
            let ports: Vec<_> = (0..16)
                .map(|n| 10_000 + 100 * at + 4 * n)
                .map(|low| format!("'{low}-{}'", low + 1))
                .collect();
            format!("{{protocol: TCP, ports: [{}]}}", ports.join(","))
        };
        format!(
            "subnets: [fw], inbound: {{default: Deny, allow: [{}]}}",
            (0..count).map(rule).collect::<Vec<_>>().join(",")
        )
    };
    let mut world = World::hub_and_spoke();
    world.offer("a/spoke", "a/hub", "").offer("a/hub", "a/spoke", &rules(1)).settle();
    for spoke in 0..34 {
        let name = format!("a/s{spoke:02}");
        world.vpc(&name, &[("apps", &format!("10.9.{spoke}.0/24"))]).offer(&name, "a/hub", "").offer(
            "a/hub",
            &name,
            &rules(32),
        );
    }
    world.settle().expect("a/hub-s00", Working, Established).expect("a/hub-s33", Stalled, TooManyRules);
    assert_eq!(world.expect("a/s33-hub", Waiting, TooManyRules).open("a/s33", "a/hub"), [""; 0]);
    assert!(world.stored_size("hub") < 1 << 20);

    let working = |world: &World| world.plan().reports.iter().filter(|it| !it.has(TooManyRules)).count();
    let before = working(&world);
    world.offer("a/hub", "a/spoke", &rules(32)).settle().expect("a/hub-spoke", Stalled, TooManyRules);
    assert_eq!(working(&world), before - 2, "the oldest link grew, and only that one is closed");
}

#[test]
fn isolated_siblings_stay_apart_unless_their_owner_opens_them() {
    let mut world = World::hub_and_spoke();
    world.subnet("hub", "third", "10.0.1.0/24").declare("a/hub", "").settle();
    assert_eq!(world.open("a/hub", "a/hub").len(), 6);
    world.declare("a/hub", "siblings: Isolated").settle().expect("a/hub", Working, Established);
    assert_eq!(world.without_acls().open("a/hub", "a/hub"), [""; 0]);

    world.patch_subnet("hub.fw", "spec: {allowSubnets: [10.0.1.0/24]}");
    world.patch_subnet("hub.third", "spec: {allowSubnets: [10.0.0.0/27]}").settle();
    assert_eq!(world.without_acls().open("a/hub", "a/hub"), ["fw -> third: All", "third -> fw: All"]);
    world.declare("a/later", "vpcName: hub, siblings: Open").settle().expect(
        "a/later",
        Stalled,
        DuplicateDeclaration,
    );
}

/// The spoke and `b/api`, each linked to the hub, with all three consents.
fn through_the_hub() -> World {
    let mut world = World::hub_and_spoke();
    world.vpc("b/api", &[("front", "10.2.0.0/27"), ("back", "10.2.0.32/27")]).declare("a/hub", GATEWAY);
    for spoke in ["a/spoke", "b/api"] {
        world.offer("a/hub", spoke, TO_PEERS).offer(spoke, "a/hub", "");
    }
    let rules = "subnets: [front], inbound: {default: Deny, allow: [{protocol: TCP, ports: ['443']}]}";
    world.offer("a/spoke", "b/api", VIA).offer("b/api", "a/spoke", &format!("{VIA}, {rules}")).settle();
    world
}

#[test]
fn two_spokes_meet_at_the_gateway_on_their_own_terms() {
    let mut world = through_the_hub();
    world.expect("a/spoke-api", Working, Established).expect("a/hub-api", Working, Established);
    assert_eq!(world.open("a/spoke", "b/api"), ["apps -> front: TCP/443 through 10.0.0.10"]);
    assert_eq!(world.open("b/api", "a/spoke"), ["front -> apps: All through 10.0.0.10"]);
    assert_eq!(
        (world.address("spoke", "api"), &world.report("a/spoke-api").status.peers[0].connect_cidr),
        (None, &None)
    );
}

#[test]
fn without_any_of_the_three_consents_nothing_passes() {
    let other_gateway = "subnets: [fw], allowTransit: {gateway: other, toPeers: true}";
    for (vpc, to, terms, standing, reason) in [
        ("a/hub", "b/api", Some("subnets: [fw]"), Stalled, TransitNotAllowed),
        (
            "a/hub",
            "b/api",
            Some("allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}"),
            Stalled,
            TransitNotAllowed,
        ),
        ("a/hub", "b/api", Some(other_gateway), Stalled, TransitNotAllowed),
        ("a/hub", "b/api", None, Waiting, TransitNotAllowed),
        ("a/spoke", "a/hub", None, Waiting, TransitNotAllowed),
        ("b/api", "a/spoke", None, Waiting, TransitNotAllowed),
        ("b/api", "a/spoke", Some(""), Stalled, PathMismatch),
        ("b/api", "a/spoke", Some("via: {tenantNamespace: a, vpcName: elsewhere}"), Stalled, PathMismatch),
    ] {
        let mut world = through_the_hub();
        match terms {
            Some(terms) => world.offer(vpc, to, terms),
            None => world.withdraw(&format!("{vpc}-{}", &to[2..])),
        };
        let bare = world.settle().expect("a/spoke-api", standing, reason).without_acls();
        assert_eq!(
            [bare.open("a/spoke", "b/api"), bare.open("b/api", "a/spoke")].concat(),
            [""; 0],
            "{vpc} {terms:?}"
        );
    }
}

#[test]
fn through_a_hub_prefixes_are_judged_as_on_a_link() {
    let mut world = through_the_hub();
    world.offer("b/api", "a/hub", "subnets: [back]").settle().expect(
        "b/api-spoke",
        Stalled,
        TransitNotAllowed,
    );
    world.offer("b/api", "a/hub", "").offer(
        "a/spoke",
        "b/api",
        &format!("{VIA}, acceptCIDRs: [10.3.0.0/16]"),
    );
    assert_eq!(
        world.settle().expect("b/api-spoke", Stalled, PrefixNotAccepted).open("b/api", "a/spoke"),
        [""; 0]
    );

    world.offer("a/spoke", "b/api", VIA).settle();
    world.vpc("a/twin", &[("same", "10.2.0.0/27")]).link("a/spoke", "a/twin").settle();
    world.expect("a/twin-spoke", Stalled, CidrOverlap).expect("a/spoke-api", Working, Established);
}

fn shared_services(more: &str) -> World {
    let mut world = World::hub_and_spoke();
    let entry = "namespaceSelector: {matchLabels: {tier: tenant}}, acceptCIDRs: [10.128.0.0/9], subnets: [fw], \
                 inbound: {default: Deny, allow: [{protocol: UDP, ports: ['53']}]}, maxPerNamespace: 2";
    world.declare("a/hub", &format!("acceptPeers: [{{{entry}}}], {more}")).label("b", "tier: tenant");
    world
}

fn tenant<'w>(world: &'w mut World, name: &str, cidr: &str) -> &'w mut World {
    world.vpc(name, &[("apps", cidr)]).offer(name, "a/hub", "").settle()
}

#[test]
fn standing_consent_follows_the_label_and_yields_to_an_entry() {
    let mut world = shared_services("");
    tenant(&mut world, "b/web", "10.200.0.0/24").expect("b/web-hub", Working, Established);
    tenant(&mut world, "c/lab", "10.201.0.0/24").expect("c/lab-hub", Waiting, AwaitingRemoteDeclaration);
    assert_eq!(world.open("b/web", "a/hub"), ["apps -> fw: UDP/53"]);
    let peers = world.report("a/hub").status.peers;
    assert!(matches!(&peers[..], [only] if only.accepted && only.vpc_name == "web"), "{peers:?}");

    world.offer("a/hub", "b/web", "subnets: [internal]").settle();
    assert_eq!(world.open("b/web", "a/hub"), ["apps -> internal: All"]);
    world.withdraw("a/hub-web").label("b", "").settle().expect(
        "b/web-hub",
        Waiting,
        AwaitingRemoteDeclaration,
    );
    assert_eq!(world.address("hub", "web"), None);
}

#[test]
fn a_newcomer_displaces_nothing_and_never_holds_back_the_host() {
    let local = "gateways: [{name: fw, addresses: [10.0.0.10], localTransit: {subnets: [internal], destinations: [0.0.0.0/0]}}]";
    let mut world =
        shared_services(&format!("routes: [{{cidr: 10.250.0.0/16, nextHopIP: 10.0.0.11}}], {local}"));
    tenant(&mut world, "b/web", "10.200.0.0/24");
    for (name, cidr, reason) in [
        ("b/twin", "10.200.0.0/25", CidrOverlap),
        ("b/inside", "10.250.7.0/24", CidrOverlap),
        ("b/around", "10.248.0.0/13", CidrOverlap),
        ("b/second", "10.7.0.0/24", PrefixNotAccepted),
        ("b/a-third", "10.202.0.0/24", TooManyPeers),
    ] {
        tenant(&mut world, name, cidr).expect(&format!("{name}-hub"), Stalled, reason);
        world.expect("a/hub", Working, Established).expect("b/web-hub", Working, Established);
        assert!(!world.routes("hub").contains(&cidr.into()), "{cidr}");
    }
}

#[test]
fn only_the_first_entry_that_chooses_a_namespace_counts() {
    let mut world = World::hub_and_spoke();
    let entry = |selector, subnet| {
        format!("{{namespaceSelector: {selector}, acceptCIDRs: [10.0.0.0/8], subnets: [{subnet}]}}")
    };
    let by_name = entry("{matchLabels: {kubernetes.io/metadata.name: a}}", "internal");
    world.put(|c| &c.namespaces, yaml("metadata: {name: a}"));
    world.declare("a/hub", &format!("acceptPeers: [{by_name}, {}]", entry("{}", "fw")));
    world.declare("a/spoke", &format!("peers: [{}]", peer("a/hub", ""))).settle();
    assert_eq!(world.open("a/spoke", "a/hub"), ["apps -> internal: All"]);
}
