//! Beside kube-ovn's other features, and beside what it refuses.

use marline_api::peering::Reason::*;
use marline_kit::Standing::{Stalled, Waiting, Working};

use super::world::{GATEWAY, World, yaml};

#[test]
fn what_goes_to_a_peer_passes_a_gateway_but_not_a_rule_that_is_meant() {
    let reroute = "match: ip4.src == 10.0.0.32/27, action: reroute, nextHopIP: 10.0.0.9";
    for (policy, open) in [
        (format!("priority: 29100, {reroute}"), Some("All")),
        (format!("priority: 29200, {reroute}"), Some("All")),
        ("priority: 100, match: ip4.dst == 192.0.2.0/24, action: drop".into(), Some("All")),
        (
            "priority: 100, match: 'ip4.dst == 10.1.0.0/16 && tcp.dst == 22', action: drop".into(),
            Some("all but TCP/22"),
        ),
        ("priority: 30000, match: ip4.src == 10.0.0.32/27, action: drop".into(), None),
    ] {
        let mut world = World::hub_and_spoke();
        world
            .patch_vpc("hub", &format!("spec: {{policyRoutes: [{{{policy}}}]}}"))
            .link("a/hub", "a/spoke")
            .settle();
        let expected = open.map(|services| format!("internal -> apps: {services}"));
        assert_eq!(world.open("a/hub/internal", "a/spoke"), Vec::from_iter(expected), "{policy}");
        let is_told =
            world.expect("a/hub-spoke", Working, Established).report("a/hub-spoke").has(ForeignPolicy);
        assert_eq!(is_told, open != Some("All"), "{policy}");
    }
}

#[test]
fn a_subnet_with_a_route_table_reaches_peers_and_gateways() {
    let mut world = World::hub_and_spoke();
    for subnet in ["hub.fw", "hub.internal", "spoke.apps"] {
        world.patch_subnet(subnet, &format!("spec: {{routeTable: of-{subnet}}}"));
    }
    world.declare("a/hub", "gateways: [{name: fw, addresses: [10.0.0.10], localTransit: {subnets: [internal], destinations: [192.0.2.0/24]}}]");
    world.offer(
        "a/hub",
        "a/spoke",
        "subnets: [internal], allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}",
    );
    world.offer("a/spoke", "a/hub", "transitTo: [203.0.113.0/24]").settle();
    let open: Vec<_> =
        crate::trace::Network::of(&world.cluster).connections().iter().map(ToString::to_string).collect();
    for expected in [
        "apps (10.1.0.0/27) -> a/hub/internal",
        "-> a/spoke/apps",
        "-> 203.0.113.0/24 through",
        "-> 192.0.2.0/24 through",
    ] {
        assert!(open.iter().any(|line| line.contains(expected)), "{expected}: {open:#?}");
    }
    assert_eq!(world.withdraw("a/hub").withdraw("a/hub-spoke").settle().routes("hub"), [""; 0]);
}

#[test]
fn a_subnet_without_a_router_port_is_withheld() {
    let refused = "conditions: [{type: Validated, status: 'False', message: no such vlan}]";
    let attached = "metadata: {finalizers: [kubeovn.io/kube-ovn-controller]}";
    for (patch, reason, is_routed) in [
        ("spec: {vlan: ten}".into(), SubnetNotAttached, false),
        ("spec: {vlan: ten, logicalGateway: true}".into(), Established, true),
        ("spec: {vlan: ten, u2oInterconnection: true}".into(), Established, true),
        ("spec: {provider: macvlan.a}".into(), SubnetNotAttached, false),
        (format!("status: {{{refused}}}"), SubnetNotAttached, false),
        (format!("status: {{{refused}, v4usingIPrange: 10.0.0.34}}"), Established, true),
        ("spec: {gatewayType: nonsense}".into(), InvalidForeignEntry, false),
        (format!("{{{attached}, spec: {{gatewayType: nonsense}}}}"), InvalidForeignEntry, true),
        (format!("{{{attached}, spec: {{cidrBlock: 10.0.0.0/26}}}}"), SubnetNotAttached, false),
    ] {
        let (mut world, patch): (_, String) = (World::hub_and_spoke(), patch);
        world.patch_subnet("hub.internal", &patch).link("a/hub", "a/spoke").settle();
        world.expect("a/hub-spoke", if reason == Established { Working } else { Stalled }, reason);
        assert_eq!(
            world.expect("a/spoke-hub", Working, Established).routes("spoke").len(),
            1 + usize::from(is_routed),
            "{patch}"
        );
    }
}

#[test]
fn each_value_that_kube_ovn_rejects_is_named() {
    let underlay = "vlan: v, u2oInterconnection: true";
    let subnets = [
        ("gateway: 10.9.9.1", "gateway"),
        ("gateway: 10.0.0.63", "gateway"),
        ("cidrBlock: 224.0.0.0/24", "reserved"),
        ("cidrBlock: 10.7.0.1/32", "single address"),
        ("cidrBlock: '10.7.0.0/24,10.8.0.0/24'", "cidrBlock"),
        ("cidrBlock: 010.7.0.0/24", "cidrBlock"),
        ("excludeIps: [10.0.0.40..10.0.0.35]", "excludeIps"),
        ("excludeIps: ['FD00::1']", "excludeIps"),
        ("allowSubnets: [10.05.0.0/16]", "allowSubnets"),
        ("protocol: ipv4", "protocol"),
        ("cidrBlock: 'fd07::/64', mtu: 1200", "mtu"),
        ("natOutgoing: true, externalEgressGateway: 192.0.2.1", "natOutgoing"),
        ("externalEgressGateway: 'fd00::1'", "externalEgressGateway"),
        ("vips: [10.9.9.9]", "vips"),
        (&format!("{underlay}, logicalGateway: true"), "logicalGateway"),
        (&format!("{underlay}, gateway: 10.0.0.33, u2oInterconnectionIP: 10.0.0.33"), "u2oInterconnectionIP"),
        ("u2oFeatures: {overlayOnlyRouting: true}", "u2oFeatures"),
        (
            "natOutgoingPolicyRules: [{match: {srcIPs: 10.0.0.0/8, dstIPs: 'fd00::1'}}]",
            "natOutgoingPolicyRules[0]",
        ),
        ("namespaces: [elsewhere]", "namespaces"),
        ("acls: [{direction: in, priority: 1, match: ip, action: drop}]", "acls[0].direction"),
        ("acls: [{direction: to-lport, priority: 40000, match: ip, action: drop}]", "acls[0].priority"),
        ("acls: [{direction: to-lport, priority: 1, match: ip, action: deny}]", "acls[0].action"),
        ("acls: [{direction: to-lport, priority: 1, action: drop}]", "acls[0].match"),
    ];
    let vpcs = [
        ("staticRoutes: [{cidr: 0.0.0.0/0, nextHopIP: '10.0.0.8,10.0.0.9'}]", "nextHopIP"),
        ("staticRoutes: [{cidr: 192.000.2.0/24, nextHopIP: 10.0.0.9}]", "cidr"),
        ("staticRoutes: [{cidr: 0.0.0.0/0, nextHopIP: 10.0.0.9, bfdId: one}]", "bfdId"),
        ("policyRoutes: [{priority: 5, match: ip, action: accept}]", "action"),
        ("policyRoutes: [{priority: 5, match: ip}]", "action"),
    ];
    let cases = subnets.iter().map(|case| (true, case)).chain(vpcs.iter().map(|case| (false, case)));
    for (is_subnet, (spec, named)) in cases {
        let (mut world, patch) = (World::hub_and_spoke(), format!("spec: {{{spec}}}"));
        if is_subnet {
            world.patch_subnet("hub.internal", &patch)
        } else {
            world.patch_vpc("hub", &patch)
        };
        let (_, reason, message) = world.link("a/hub", "a/spoke").settle().condition("a/hub-spoke", "Ready");
        assert!(
            reason == <&str>::from(InvalidForeignEntry) && message.contains(named),
            "{spec}: {reason}: {message}"
        );
    }
}

#[test]
fn the_default_vpc_is_called_by_its_name() {
    let mut world = World::hub_and_spoke();
    world.vpc("a/ovn-cluster", &[]).offer("a/hub", "a/ovn-cluster", "").declare("a/ovn-cluster", "").settle();
    world.expect("a/hub-ovn-cluster", Stalled, InvalidPeer).expect("a/ovn-cluster", Waiting, VpcNotFound);
    for name in ["a/hub-ovn-cluster", "a/ovn-cluster"] {
        assert!(world.condition(name, "Ready").2.contains("default VPC, which is never peered"));
    }
}

#[test]
fn a_link_between_ipv4_and_ipv6_says_that_it_carries_nothing() {
    let mut world = World::hub_and_spoke();
    world.vpc("a/six", &[("apps", "fd06::/64")]).link("a/hub", "a/six").settle();
    world.expect("a/hub-six", Stalled, NoCommonFamily).expect("a/six-hub", Stalled, NoCommonFamily);
    world.subnet("hub", "new", "fd00::/64").settle().expect("a/hub-six", Working, Established);
}

#[test]
fn a_gateways_address_must_be_reserved_or_held() {
    let is_warned = |world: &mut World| {
        world.settle().expect("a/hub", Working, Established).report("a/hub").has(AddressNotReserved)
    };
    let mut world = World::hub_and_spoke();
    assert!(is_warned(world.declare("a/hub", GATEWAY)));
    assert!(world.condition("a/hub", "GatewayReserved").2.contains("spec.excludeIps of Subnet hub.fw"));
    assert!(!is_warned(world.patch_subnet("hub.fw", "spec: {excludeIps: [10.0.0.1..10.0.0.10]}")));

    let annotations =
        "{k8s.v1.cni.cncf.io/networks: hub-fw, hub-fw.a.ovn.kubernetes.io/ip_address: 10.0.0.10}";
    world
        .put(|c| &c.pods, yaml(&format!("metadata: {{namespace: a, name: fw, annotations: {annotations}}}")));
    assert!(!is_warned(world.patch_subnet("hub.fw", "spec: {excludeIps: null}")));
}
