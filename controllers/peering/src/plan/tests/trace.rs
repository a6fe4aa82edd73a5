//! Each layer as the first to drop a packet, with the edit that is named for it.

use serde_json::json;

use super::world::{GATEWAY, World, key, peer};
use crate::trace::{self, Direction, Layer, Network, Outcome, Packet, Payload};

/// The hub and the spoke, joined by hand in every layer of OVN.
pub fn hand_made() -> World {
    let mut world = World::hub_and_spoke();
    for (vpc, remote, host, far, cidr) in
        [("hub", "spoke", 1, 2, "10.1.0.0/16"), ("spoke", "hub", 2, 1, "10.0.0.0/16")]
    {
        let link = format!("vpcPeerings: [{{remoteVpc: {remote}, localConnectIP: 169.254.9.{host}/30}}]");
        world.patch_vpc(
            vpc,
            &format!("spec: {{{link}, staticRoutes: [{{cidr: {cidr}, nextHopIP: 169.254.9.{far}}}]}}"),
        );
    }
    world.patch_subnet("hub.fw", "spec: {allowSubnets: [10.1.0.0/27]}");
    world.patch_subnet("spoke.apps", "spec: {allowSubnets: [10.0.0.0/27]}");
    world
}

fn dropped(world: &World, pod: Option<&str>, to: &str) -> Option<(Direction, Layer, String)> {
    let pod = pod.map(|routes| {
        let annotations = json!({
            "spoke-apps.a.ovn.kubernetes.io/ip_address": "10.1.0.2",
            "spoke-apps.a.ovn.kubernetes.io/routes": routes,
        });
        serde_json::from_value(
            json!({ "metadata": { "namespace": "a", "name": "web", "annotations": annotations } }),
        )
        .unwrap()
    });
    let packet = Packet {
        source: "10.1.0.2".parse().unwrap(),
        destination: to.parse().unwrap(),
        payload: Payload::Ping,
    };
    let trace = trace::trace(&world.cluster, pod.as_slice(), &key("a/spoke"), packet).unwrap();
    let step = trace.first_drop()?;
    let Outcome::Dropped { fix } = &step.outcome else { unreachable!() };
    Some((step.direction, step.layer, fix.clone()))
}

#[test]
fn each_fault_of_a_hand_made_link_is_found_at_its_layer() {
    use Direction::{Back, There};
    assert_eq!(dropped(&hand_made(), None, "10.0.0.2"), None);
    for (object, patch, direction, layer, fix) in [
        (
            "spoke.apps",
            "allowSubnets: []",
            There,
            Layer::SourceAcl,
            "add 10.0.0.0/27 to spec.allowSubnets of Subnet spoke.apps",
        ),
        ("spoke", "staticRoutes: []", There, Layer::Route, "{cidr: 10.0.0.0/27, nextHopIP: 169.254.9.1}"),
        (
            "spoke",
            "staticRoutes: [{cidr: 10.0.0.0/16, nextHopIP: 169.254.8.1}]",
            There,
            Layer::Route,
            "correct that nextHopIP",
        ),
        (
            "hub",
            "vpcPeerings: [{remoteVpc: spoke, localConnectIP: 169.254.9.1}]",
            There,
            Layer::Link,
            "add the mask",
        ),
        ("hub", "vpcPeerings: []", There, Layer::Link, "{remoteVpc: spoke, localConnectIP: 169.254.9.1/30}"),
        (
            "hub",
            "policyRoutes: [{priority: 31500, match: icmp, action: drop}]",
            There,
            Layer::Policy,
            "spec.policyRoutes[0] of Vpc hub",
        ),
        (
            "hub.fw",
            "allowSubnets: []",
            There,
            Layer::DestinationAcl,
            "add 10.1.0.0/27 to spec.allowSubnets of Subnet hub.fw",
        ),
        (
            "hub.fw",
            "acls: [{direction: to-lport, priority: 2000, match: icmp4, action: drop}]",
            There,
            Layer::DestinationAcl,
            "spec.acls[0]",
        ),
        ("hub", "staticRoutes: []", Back, Layer::Route, "{cidr: 10.1.0.0/27, nextHopIP: 169.254.9.2}"),
    ] {
        let mut world = hand_made();
        let edit = if object.contains('.') { World::patch_subnet } else { World::patch_vpc };
        edit(&mut world, object, &format!("spec: {{{patch}}}"));
        let found = dropped(&world, None, "10.0.0.2").expect(patch);
        assert_eq!((found.0, found.1), (direction, layer), "{patch}");
        assert!(found.2.contains(fix), "{patch}: {}", found.2);
    }
    let (_, layer, fix) = dropped(&hand_made(), Some("[]"), "10.0.0.2").unwrap();
    assert!(
        layer == Layer::GuestRoute && fix.contains(r#"{"dst": "10.0.0.0/16", "gw": "10.1.0.1"}"#),
        "{fix}"
    );
    assert_eq!(dropped(&hand_made(), Some(r#"[{"dst": "10.0.0.0/8", "gw": "10.1.0.1"}]"#), "10.0.0.2"), None);
}

#[test]
fn a_reply_that_takes_another_way_is_lost() {
    let mut world = hand_made();
    let reroute = "{priority: 31500, match: 'ip4.dst == 10.1.0.0/16', action: reroute, nextHopIP: 10.0.0.10}";
    world.patch_vpc("hub", &format!("spec: {{policyRoutes: [{reroute}]}}"));
    assert_eq!(dropped(&world, None, "10.0.0.2").unwrap().0, Direction::Back);
}

#[test]
fn the_rarer_rules_are_read_as_ovn_reads_them() {
    let acl =
        |action| format!("acls: [{{direction: to-lport, priority: 1500, match: ip, action: {action}}}]");
    let reroute = "{priority: 31500, match: ip, action: reroute, nextHopIP: 10.9.9.9}";
    for (object, patch, to, expected) in [
        ("spoke.apps", acl("drop"), "10.1.0.3", Some(Layer::DestinationAcl)),
        ("spoke.apps", format!("allowEWTraffic: true, {}", acl("drop")), "10.1.0.3", None),
        (
            "hub",
            format!("policyRoutes: [{reroute}, {{priority: 31400, match: ip, action: drop}}]"),
            "10.0.0.2",
            Some(Layer::Policy),
        ),
        ("spoke", "enableExternal: true, vpcPeerings: []".into(), "10.0.0.2", Some(Layer::Route)),
        (
            "spoke",
            "staticRoutes: [{cidr: 10.0.0.0/16, nextHopIP: '169.254.9.1,169.254.9.5'}]".into(),
            "10.0.0.2",
            Some(Layer::Route),
        ),
        (
            "hub.fw",
            format!("allowSubnets: [], {}", acl("allow-stateless").replace("ip,", "'ip4.src == 10.1.0.2',")),
            "10.0.0.2",
            Some(Layer::SourceAcl),
        ),
    ] {
        let mut world = hand_made();
        let edit = if object.contains('.') { World::patch_subnet } else { World::patch_vpc };
        edit(&mut world, object, &format!("spec: {{{patch}}}"));
        assert_eq!(dropped(&world, None, to).map(|found| found.1), expected, "{patch}");
    }
}

#[test]
fn a_routing_loop_ends() {
    let mut world = hand_made();
    world.patch_vpc("hub", "spec: {staticRoutes: [{cidr: 0.0.0.0/0, nextHopIP: 169.254.9.2}]}");
    world.patch_subnet("spoke.apps", "spec: {private: false}");
    assert_eq!(dropped(&world, None, "10.0.9.9").unwrap().1, Layer::Route);
}

#[test]
fn where_marline_manages_the_path_the_edit_is_to_a_declaration() {
    let mut world = World::hub_and_spoke();
    let fix = |world: &mut World, pod, to| dropped(world.settle(), pod, to).map(|found| found.2);
    world.offer("a/spoke", "a/hub", "");
    assert_eq!(
        fix(&mut world, None, "10.0.0.40").unwrap(),
        "create a VpcPeering in a with vpcName hub and the peer {tenantNamespace: a, vpcName: spoke}"
    );
    world.offer("a/hub", "a/spoke", "subnets: [fw]");
    assert_eq!(
        fix(&mut world, None, "10.0.0.40").unwrap(),
        "add internal to spec.peers[0].subnets of VpcPeering a/hub-spoke"
    );
    assert_eq!(fix(&mut world, None, "10.0.0.2"), None);
    assert!(fix(&mut world, Some("[]"), "10.0.0.2").unwrap().starts_with("restart pod a/web"));
    assert!(fix(&mut world, None, "203.0.113.9").unwrap().contains("transitTo"));
    world.offer("a/spoke", "a/hub", "transitTo: [203.0.113.0/24]");
    world.vpc("stranger/lab", &[("apps", "203.0.113.0/24")]);
    assert!(fix(&mut world, None, "203.0.113.9").unwrap().contains("TransitNotAllowed"));
}

#[test]
fn connections_are_the_agreed_ones_and_transit_goes_one_way() {
    let mut world = World::hub_and_spoke();
    world.vpc("a/other", &[("apps", "10.2.0.0/27")]).link("a/hub", "a/other");
    let allowed = peer("a/spoke", "subnets: [fw], allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}");
    world.declare("a/hub", &format!("{GATEWAY}, peers: [{allowed}]"));
    world.offer("a/spoke", "a/hub", "transitTo: [0.0.0.0/0]").settle();
    let connections = Network::of(&world.cluster).connections();
    let of_spoke = connections.iter().map(ToString::to_string).filter(|text| text.contains("a/spoke"));
    assert_eq!(
        of_spoke.collect::<Vec<_>>(),
        [
            "a/hub/fw (10.0.0.0/27) -> a/spoke/apps (10.1.0.0/27)",
            "a/spoke/apps (10.1.0.0/27) -> 0.0.0.0/0 through 10.0.0.10 in a/hub/fw",
            "a/spoke/apps (10.1.0.0/27) -> a/hub/fw (10.0.0.0/27)",
        ]
    );
}
