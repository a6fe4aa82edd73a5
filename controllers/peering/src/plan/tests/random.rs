//! Seeded changes to four VPCs, with every kind of term. `t0/v0` has a gateway.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::world::{World, key};

pub const VPCS: usize = 4;

const OFFERS: &[&str] = &["", "", "subnets: [n0],", "subnets: [n1],"];
const RULES: &[&str] = &[
    "",
    "",
    "inbound: {default: Deny},",
    "inbound: {default: Deny, allow: [{protocol: TCP, ports: ['80', '5000-5999']}]},",
    "inbound: {default: Deny, allow: [{protocol: TCP, ports: ['80']}, {protocol: UDP, ports: ['53']}, {protocol: ICMP}]},",
];
const AS_HOST: &[&str] = &[
    "",
    "allowTransit: {gateway: g, toPeers: true}",
    "allowTransit: {gateway: g, toPeers: true, destinations: [0.0.0.0/0]}",
    "allowTransit: {gateway: g, toPeers: true, destinations: [0.0.0.0/0]}",
];
const AS_CLIENT: &[&str] = &["", "transitTo: [0.0.0.0/0]", "transitTo: [203.0.113.0/24]"];
const VIA: &str = "via: {tenantNamespace: t0, vpcName: v0}";
const BETWEEN_SPOKES: &[&str] = &["", VIA, VIA];

#[derive(Debug, Clone)]
pub enum Change {
    /// What one VPC says about another, or both about each other.
    Say(Vec<(usize, usize, String)>),
    Withdraw(usize, usize),
    /// The second subnet of a VPC gets this network, or goes.
    Subnet(usize, Option<String>),
    Own(usize, &'static str),
    Label(usize, &'static str),
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    }
}

fn link(low: usize, high: usize) -> impl Strategy<Value = Change> {
    let terms = || (select(OFFERS), select(RULES)).prop_map(|(offer, rules)| format!("{offer} {rules}"));
    let paths = (select(AS_HOST), select(AS_CLIENT), select(BETWEEN_SPOKES));
    (terms(), terms(), paths, 0..8usize).prop_map(move |(ours, theirs, (host, client, via), sides)| {
        let (host, client) = if low == 0 { (host, client) } else { (via, via) };
        let both = [(low, high, format!("{ours} {host}")), (high, low, format!("{theirs} {client}"))];
        Change::Say(
            both.into_iter().enumerate().filter(|(side, _)| *side != sides).map(|(_, it)| it).collect(),
        )
    })
}

pub fn change() -> impl Strategy<Value = Change> {
    let own = &[
        "",
        "siblings: Isolated,",
        "acceptPeers: [{namespaceSelector: {matchLabels: {tier: t}}, acceptCIDRs: [10.0.0.0/8], maxPerNamespace: 1}],",
    ];
    prop_oneof![
        6 => (0..VPCS - 1).prop_flat_map(|low| (low + 1..VPCS).prop_flat_map(move |high| link(low, high))),
        2 => (0..VPCS, 0..VPCS).prop_map(|(own, other)| Change::Withdraw(own, other)),
        3 => (0..VPCS, 0..4usize).prop_map(|(vpc, kind)| {
            Change::Subnet(vpc, [None, Some("10.9.0.0/24".into()), Some(format!("10.{vpc}.1.0/24")), Some(format!("10.{vpc}.1.0/24,fd0{vpc}::/64"))][kind].clone())
        }),
        2 => (0..VPCS, select(&own[..])).prop_map(|(vpc, spec)| Change::Own(vpc, spec)),
        1 => (0..VPCS, select(&["", "tier: t"][..])).prop_map(|(vpc, labels)| Change::Label(vpc, labels)),
    ]
}

/// A star around the first VPC, and then some changes.
pub fn changes() -> impl Strategy<Value = Vec<Change>> {
    (link(0, 1), link(0, 2), link(1, 2), proptest::collection::vec(change(), 1..8))
        .prop_map(|(one, two, three, more)| [vec![one, two, three], more].concat())
}

pub fn world() -> World {
    let mut world = World::default();
    for vpc in 0..VPCS {
        let subnets = [0, 1].map(|at| format!("10.{vpc}.{at}.0/24"));
        world.vpc(&name(vpc), &[("n0", &subnets[0]), ("n1", &subnets[1])]);
        Change::Own(vpc, "").make(&mut world);
        Change::Label(vpc, "tier: t").make(&mut world);
    }
    world
}

pub fn name(vpc: usize) -> String {
    format!("t{vpc}/v{vpc}")
}

impl Change {
    pub fn make(&self, world: &mut World) {
        match self {
            Self::Say(entries) => {
                for (own, other, terms) in entries {
                    world.offer(&name(*own), &name(*other), terms);
                }
            }
            Self::Withdraw(own, other) => {
                drop(world.cluster.peerings.remove(&key(&format!("{}-v{other}", name(*own)))));
            }
            Self::Subnet(vpc, cidr) => {
                world.cluster.subnets.remove(&key(&format!("v{vpc}.n1")));
                if let Some(cidr) = cidr {
                    world.subnet(&format!("v{vpc}"), "n1", cidr);
                }
            }
            Self::Own(vpc, spec) => {
                let gateway = if *vpc == 0 { "gateways: [{name: g, addresses: [10.0.0.10]}]" } else { "" };
                world.declare(&name(*vpc), &format!("{spec} {gateway}"));
            }
            Self::Label(vpc, labels) => _ = world.label(&format!("t{vpc}"), labels),
        }
    }
}
