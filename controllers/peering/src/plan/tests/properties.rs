//! Random topologies, built in random orders, with crashes and drift in between.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{
    foreign::kube_ovn::{Subnet, Vpc},
    peering::Reason,
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::{
    packets::{Defences, Packet, deliver, net},
    world::{World, key},
};
use crate::{Settings, ovn::rejected};

const VPCS: usize = 4;
const SUBNETS: usize = 3;
const FOREIGN_ROUTE: &str = "spec: {staticRoutes: [{cidr: 198.51.100.0/24, nextHopIP: 192.0.2.1}]}";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Transit {
    None,
    Allow,
    Ask,
}

#[derive(Debug, Clone, Copy)]
struct Terms {
    /// A bit for each subnet; none means all.
    offered: u8,
    transit: Transit,
}

#[derive(Debug, Clone)]
enum Event {
    Declare(usize, usize, Terms),
    /// Both sides at once, so that links are common.
    Link(usize, usize, Terms, Terms),
    Withdraw(usize, usize),
    /// With `clash`, in a range that every VPC may pick.
    AddSubnet {
        vpc: usize,
        subnet: usize,
        clash: bool,
    },
    RemoveSubnet(usize, usize),
    DeleteVpc(usize),
    CreateVpc(usize),
    EraseLists(usize),
    /// Only the writes whose bit is set are made.
    Crash(u16),
    Settle,
}

fn events(clashes: bool) -> impl Strategy<Value = Vec<Event>> {
    let transit = prop_oneof![Just(Transit::None), Just(Transit::Allow), Just(Transit::Ask)];
    let terms = (0..8u8, transit).prop_map(|(offered, transit)| Terms { offered, transit }).boxed();
    let event = prop_oneof![
        2 => (0..VPCS, 0..VPCS, terms.clone()).prop_map(|(a, b, terms)| Event::Declare(a, b, terms)),
        6 => (0..VPCS, 0..VPCS, terms.clone(), terms).prop_map(|(a, b, ours, theirs)| Event::Link(a, b, ours, theirs)),
        2 => (0..VPCS, 0..VPCS).prop_map(|(a, b)| Event::Withdraw(a, b)),
        6 => (0..VPCS, 1..SUBNETS, any::<bool>())
            .prop_map(move |(vpc, subnet, clash)| Event::AddSubnet { vpc, subnet, clash: clash && clashes }),
        1 => (0..VPCS, 1..SUBNETS).prop_map(|(vpc, subnet)| Event::RemoveSubnet(vpc, subnet)),
        1 => (0..VPCS).prop_map(Event::DeleteVpc),
        2 => (0..VPCS).prop_map(Event::CreateVpc),
        1 => (0..VPCS).prop_map(Event::EraseLists),
        4 => any::<u16>().prop_map(Event::Crash),
        3 => Just(Event::Settle),
    ];
    vec(event, 1..30)
}

struct Run {
    world: World,
    declared: BTreeMap<(usize, usize), Terms>,
    /// The address of each end that both Vpcs have had, for as long as consent lasts.
    held: BTreeMap<(usize, usize), String>,
}

impl Run {
    fn new() -> Self {
        // A pool this small makes first choices collide.
        let world =
            World::with(Settings { pool: "169.254.200.0/26".parse().unwrap(), ..Settings::default() });
        let mut run = Self { world, declared: BTreeMap::new(), held: BTreeMap::new() };
        for vpc in 0..VPCS {
            run.happen(&Event::CreateVpc(vpc));
            run.happen(&Event::AddSubnet { vpc, subnet: 0, clash: false });
            run.world.declare(
                &format!("t{vpc}/v{vpc}"),
                &format!("gateways: [{{name: g, addresses: [10.{vpc}.0.10]}}]"),
            );
        }
        run
    }

    fn exists(&self, vpc: usize) -> bool {
        self.world.cluster.vpcs.get(&key(&format!("v{vpc}"))).is_some()
    }

    fn declare(&mut self, vpc: usize, peer: usize, terms: Terms) {
        let names: Vec<_> =
            (0..SUBNETS).filter(|bit| terms.offered >> bit & 1 == 1).map(|n| format!("n{n}")).collect();
        let subnets =
            if names.is_empty() { String::new() } else { format!("subnets: [{}],", names.join(",")) };
        let transit = match terms.transit {
            Transit::None => String::new(),
            Transit::Allow => "allowTransit: {gateway: g, destinations: [0.0.0.0/0]}".into(),
            // Each hub has its own outside, but all of them also claim to cover the private ranges.
            Transit::Ask => format!("transitTo: [203.0.{peer}.0/24, 10.0.0.0/{}]", 8 + peer),
        };
        self.world.offer(&format!("t{vpc}/v{vpc}"), &format!("t{peer}/v{peer}"), &(subnets + &transit));
        self.declared.insert((vpc, peer), terms);
    }

    fn happen(&mut self, event: &Event) {
        match *event {
            Event::Declare(vpc, peer, terms) => self.declare(vpc, peer, terms),
            Event::Link(vpc, peer, ours, theirs) => {
                self.declare(vpc, peer, ours);
                self.declare(peer, vpc, theirs);
            }
            Event::Withdraw(vpc, peer) => {
                self.world.cluster.peerings.remove(&key(&format!("t{vpc}/v{vpc}-v{peer}")));
                self.declared.remove(&(vpc, peer));
            }
            Event::AddSubnet { vpc, subnet, clash } => {
                if self.world.cluster.subnets.get(&key(&format!("v{vpc}.n{subnet}"))).is_none() {
                    let cidr = format!("10.{}.{subnet}.0/24", if clash { 9 } else { vpc });
                    self.world.subnet(&format!("v{vpc}"), &format!("n{subnet}"), &cidr);
                }
            }
            Event::RemoveSubnet(vpc, subnet) => {
                drop(self.world.cluster.subnets.remove(&key(&format!("v{vpc}.n{subnet}"))));
            }
            Event::DeleteVpc(vpc) => drop(self.world.cluster.vpcs.remove(&key(&format!("v{vpc}")))),
            Event::CreateVpc(vpc) if !self.exists(vpc) => {
                self.world.vpc(&format!("t{vpc}/v{vpc}"), &[]).patch_vpc(&format!("v{vpc}"), FOREIGN_ROUTE);
            }
            Event::EraseLists(vpc) if self.exists(vpc) => {
                let name = format!("v{vpc}");
                self.world
                    .patch_vpc(&name, "spec: {vpcPeerings: null, policyRoutes: null}")
                    .patch_vpc(&name, FOREIGN_ROUTE);
            }
            Event::CreateVpc(_) | Event::EraseLists(_) => {}
            Event::Crash(mut writes) => {
                self.world.apply(|| {
                    writes = writes.rotate_right(1);
                    writes & 1 == 1
                });
            }
            Event::Settle => {
                self.world.settle();
            }
        }
    }

    /// What must hold at every moment.
    fn check_always(&mut self) {
        let mut blocks = BTreeMap::new();
        for (a, b) in (0..VPCS).flat_map(|a| (0..VPCS).map(move |b| (a, b))) {
            let address = |a, b| self.world.address(&format!("v{a}"), &format!("v{b}"));
            if let Some(address) = address(a, b) {
                let pair =
                    *blocks.entry(address.parse::<IpNet>().unwrap().trunc()).or_insert((a.min(b), a.max(b)));
                assert_eq!(pair, (a.min(b), a.max(b)), "{address} is shared");
            }
            if !self.consent(a, b) {
                self.held.remove(&(a, b));
            } else if let (Some(near), Some(_)) = (address(a, b), address(b, a)) {
                assert_eq!(*self.held.entry((a, b)).or_insert_with(|| near.clone()), near, "renumbered");
            }
        }
        for vpc in self.world.cluster.vpcs.list() {
            assert_eq!(rejected::in_vpc(&vpc.spec), None);
            assert_eq!(
                vpc.spec.static_routes[0].cidr.as_deref(),
                Some("198.51.100.0/24"),
                "a foreign route moved"
            );
            let prefixes: BTreeSet<_> = vpc
                .spec
                .static_routes
                .iter()
                .map(|route| (&route.cidr, route.policy.as_deref() == Some("policySrc")))
                .collect();
            assert_eq!(prefixes.len(), vpc.spec.static_routes.len(), "a prefix has two routes");
        }
        assert!(
            self.world.cluster.subnets.list().iter().all(|subnet| rejected::in_subnet(
                subnet,
                &Vpc::default()
            )
            .is_none())
        );
    }

    fn consent(&self, a: usize, b: usize) -> bool {
        a != b
            && self.exists(a)
            && self.exists(b)
            && [(a, b), (b, a)].iter().all(|pair| self.declared.contains_key(pair))
    }

    fn offers(&self, subnet: &Subnet, to: usize) -> bool {
        let (vpc, bit) = position(subnet);
        let terms = self.declared.get(&(vpc, to));
        self.consent(vpc, to)
            && terms.is_some_and(|terms| terms.offered == 0 || terms.offered >> bit & 1 == 1)
    }

    fn has_overlap(&self, a: usize, b: usize) -> bool {
        self.consent(a, b) && self.world.report(&format!("t{a}/v{a}-v{b}")).has(Reason::CidrOverlap)
    }

    /// What must hold at rest: packets go exactly where the declarations say, or a status says why not.
    fn check_reachability(&self) {
        let subnets = self.world.cluster.subnets.list();
        for from in &subnets {
            let (a, source) = (position(from).0, host(from));
            for to in subnets.iter().filter(|to| to.name_any() != from.name_any() && net(to) != net(from)) {
                let b = position(to).0;
                let declared =
                    if a == b { self.exists(a) } else { self.offers(from, b) && self.offers(to, a) };
                let arrives = |defences| {
                    let packet = Packet { source, destination: host(to) };
                    deliver(&self.world, from, packet, defences).contains(&to.name_any())
                };
                let path = format!("{} to {}", from.name_any(), to.name_any());
                assert!(declared || !arrives(Defences::PoliciesOnly), "{path} leaks");
                assert!(declared == arrives(Defences::All) || (declared && self.has_overlap(a, b)), "{path}");
            }
            for b in 0..VPCS {
                let role = |pair| self.declared.get(&pair).map(|terms: &Terms| terms.transit);
                let declared = self.offers(from, b)
                    && (role((a, b)), role((b, a))) == (Some(Transit::Ask), Some(Transit::Allow));
                let packet = Packet { source, destination: format!("203.0.{b}.7").parse().unwrap() };
                let arrives = deliver(&self.world, from, packet, Defences::All) == [format!("v{b}.n0")];
                assert!(
                    declared == arrives || (declared && self.has_overlap(a, b)),
                    "transit from {}",
                    from.name_any()
                );
            }
        }
    }

    fn check_nothing_is_left(&mut self) {
        for key in self.world.cluster.peerings.keys() {
            self.world.cluster.peerings.remove(&key);
        }
        for (name, object) in self.world.settle().network().as_object().unwrap() {
            let text = object.to_string();
            let ours = [
                "marline.dev",
                "vpcPeerings",
                "policyRoutes",
                "allowSubnets",
                "acls",
                "policyDst",
                "policySrc",
            ];
            assert!(!ours.iter().any(|word| text.contains(word)), "{name} still has {text}");
        }
    }
}

/// The numbers in a name such as `v2.n1`.
fn position(subnet: &Subnet) -> (usize, usize) {
    let name = subnet.name_any();
    (name[1..2].parse().unwrap(), name[4..].parse().unwrap())
}

fn host(subnet: &Subnet) -> std::net::IpAddr {
    net(subnet).hosts().nth(20).unwrap()
}

fn run(events: &[Event]) {
    let mut run = Run::new();
    for event in events.iter().chain([&Event::Settle]) {
        run.happen(event);
        run.check_always();
        if matches!(event, Event::Settle) {
            run.check_reachability();
        }
    }
    run.check_nothing_is_left();
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn reachability_equals_the_declarations(events in events(false)) {
        run(&events);
    }

    #[test]
    fn an_overlap_only_ever_withholds_and_says_so(events in events(true)) {
        run(&events);
    }
}
