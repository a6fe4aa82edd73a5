//! Hand-made links as declarations.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    trace::hand_made,
    world::{World, yaml},
};
use crate::import::{Import, import};

fn imported(world: &World) -> (Import, Value) {
    let import = import(&world.cluster, &BTreeMap::new());
    let specs = json!(import.peerings.iter().map(|peering| &peering.spec).collect::<Vec<_>>());
    (import, specs)
}

#[test]
fn only_the_subnets_in_use_are_offered_and_a_second_import_adds_nothing() {
    let mut world = hand_made();
    let (import, specs) = imported(&world);
    let expected = "[{vpcName: hub, peers: [{tenantNamespace: a, vpcName: spoke, subnets: [fw]}]}, \
                    {vpcName: spoke, peers: [{tenantNamespace: a, vpcName: hub}]}]";
    assert_eq!(specs, yaml::<Value>(expected));
    assert_eq!(import.inexpressible, [""; 0]);
    assert!(
        import.opened.len() == 2 && import.opened.iter().all(|it| !it.contains("spoke")),
        "the hub's siblings"
    );

    for peering in import.peerings {
        world.put(|cluster| &cluster.peerings, peering);
    }
    assert_eq!(world.settle().address("hub", "spoke").unwrap(), "169.254.9.1/30");
    assert_eq!(imported(&world).1, json!([]));
}

#[test]
fn a_way_through_a_firewall_becomes_transit() {
    let mut world = hand_made();
    let acl = "spec: {acls: [{direction: to-lport, priority: 1500, match: 'ip4.dst == 203.0.113.0/24', action: allow-related}]}";
    world.patch_subnet("hub.fw", acl).patch_subnet("spoke.apps", acl);
    world.patch_vpc("spoke", "spec: {staticRoutes: [{cidr: 203.0.113.0/24, nextHopIP: 169.254.9.1}]}");
    let routes = "{cidr: 10.1.0.0/16, nextHopIP: 169.254.9.2}, {cidr: 203.0.113.0/24, nextHopIP: 10.0.0.10}";
    world.patch_vpc("hub", &format!("spec: {{staticRoutes: [{routes}]}}"));
    let (import, specs) = imported(&world);
    assert_eq!(specs[0]["gateways"], json!([{ "name": "gateway-1", "addresses": ["10.0.0.10"] }]));
    assert_eq!(specs[1]["peers"][0]["transitTo"], json!(["203.0.113.0/24"]));
    assert_eq!(import.inexpressible, [""; 0]);
}

#[test]
fn a_public_range_is_accepted_and_a_path_across_the_hub_is_listed() {
    let mut world = hand_made();
    world.vpc("b/far", &[("apps", "198.51.100.0/24")]);
    let link = |remote, address| format!("{{remoteVpc: {remote}, localConnectIP: 169.254.9.{address}/30}}");
    let route = |cidr, via| format!("{{cidr: {cidr}, nextHopIP: 169.254.9.{via}}}");
    let (links, routes) =
        ([link("spoke", 1), link("far", 5)], [route("10.1.0.0/16", 2), route("198.51.100.0/24", 6)]);
    world.patch_vpc(
        "hub",
        &format!("spec: {{vpcPeerings: [{}], staticRoutes: [{}]}}", links.join(","), routes.join(",")),
    );
    world.patch_vpc(
        "far",
        &format!("spec: {{vpcPeerings: [{}], staticRoutes: [{}]}}", link("hub", 6), route("0.0.0.0/0", 5)),
    );
    world.patch_vpc("spoke", &format!("spec: {{staticRoutes: [{}]}}", route("0.0.0.0/0", 1)));
    for subnet in ["hub.fw", "spoke.apps", "far.apps"] {
        world.patch_subnet(subnet, "spec: {allowSubnets: [0.0.0.0/0]}");
    }
    let (import, specs) = imported(&world);
    assert_eq!(specs[0]["peers"][1]["acceptCIDRs"], json!(["198.51.100.0/24"]));
    let ended: Vec<_> =
        import.inexpressible.iter().filter(|note| note.starts_with("the connection")).collect();
    assert_eq!(
        ended,
        [
            "the connection a/spoke/apps (10.1.0.0/27) -> b/far/apps (198.51.100.0/24) would end",
            "the connection b/far/apps (198.51.100.0/24) -> a/spoke/apps (10.1.0.0/27) would end",
        ]
    );
}

#[test]
fn a_rule_for_one_port_or_host_is_kept_and_what_widens_is_listed() {
    let mut world = hand_made();
    let acl = "{direction: to-lport, priority: 1500, match: 'ip4.src == 10.1.0.0/27 && tcp.dst == 5432', action: allow-related}";
    world.patch_subnet("hub.internal", &format!("spec: {{acls: [{acl}]}}"));
    world.patch_subnet("spoke.apps", "spec: {allowSubnets: [10.0.0.0/27, 10.0.0.40/32]}");
    let drop = "{priority: 31050, match: 'ip4.src == 10.1.0.9 && tcp.dst == 22', action: drop}";
    world.patch_vpc(
        "hub",
        &format!("spec: {{policyRoutes: [{drop}, {{priority: 1, match: 'ip4.src == $set', action: drop}}]}}"),
    );
    let (import, specs) = imported(&world);
    assert_eq!(specs[0]["peers"][0].get("subnets"), None, "internal is in use too");
    for opened in [
        "(10.1.0.9/32) -> a/hub/fw (10.0.0.0/27) on TCP 22",
        "(10.1.0.0/27) -> a/hub/internal (10.0.0.32/27) on all but TCP 5432",
    ] {
        assert!(import.opened.iter().any(|it| it.ends_with(opened)), "{opened}: {:#?}", import.opened);
    }
    assert!(
        matches!(&import.inexpressible[..], [only] if only.contains("$set")),
        "{:#?}",
        import.inexpressible
    );
}

#[test]
fn acls_by_port_become_rules_that_say_the_same() {
    let mut world = hand_made();
    let acl = |ports| {
        format!(
            "{{direction: to-lport, priority: 1500, match: 'ip4.src == 10.1.0.0/27 && {ports}', action: allow-related}}"
        )
    };
    let acls = ["tcp.dst == {80, 443}", "5000 <= udp.dst <= 5999", "icmp4"].map(acl).join(", ");
    world.patch_subnet("hub.fw", &format!("spec: {{allowSubnets: [], acls: [{acls}]}}"));
    let before = world.open("a/spoke", "a/hub");
    let (import, specs) = imported(&world);
    let rules = "{default: Deny, allow: [{protocol: TCP, ports: ['80', '443']}, {protocol: UDP, ports: [5000-5999]}, {protocol: ICMP}]}";
    assert_eq!(specs[0]["peers"][0]["inbound"], yaml::<Value>(rules));
    assert_eq!(specs[1]["peers"][0]["inbound"], json!({ "default": "Deny" }));
    assert_eq!(import.inexpressible, [""; 0]);

    for peering in import.peerings {
        world.put(|cluster| &cluster.peerings, peering);
    }
    world.patch_subnet("hub.fw", "spec: {acls: null}").settle();
    assert_eq!((world.open("a/spoke", "a/hub"), world.open("a/hub", "a/spoke")), (before, Vec::new()));
}
