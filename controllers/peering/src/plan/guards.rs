//! The router policies on each peer port.
//!
//! ACLs alone do not isolate: kube-ovn removes them for a moment whenever it reconciles a subnet, they admit
//! any source in the join network, and a peer can give itself any route. These policies rank above
//! kube-ovn's own, which allow all traffic to a subnet at 31000.

use std::collections::BTreeSet;

use marline_api::{Cidr, Family, foreign::kube_ovn::PolicyRoute};

use super::{
    desired::{Progress, Wanted},
    inbound::{self, Party},
    ledger::Room,
    link::{Side, Topology},
    outbound::Outbound,
    router::RouterId,
    routing::transit_hops,
    siblings, via,
};
use crate::{
    Observed,
    ovn::{
        entries::By,
        matches::{Action, Grain, Match},
    },
};

/// From the first to be tried to the last.
pub mod priority {
    /// What a peer may open on the subnets that both sides agreed on.
    pub const AGREED: i64 = 31400;
    /// Whatever else can only be an opening.
    pub const OPENINGS: i64 = 31390;
    /// What may be a reply.
    pub const REPLIES: i64 = 31380;
    /// From one spoke to another, to the gateway.
    pub const VIA: i64 = 31350;
    /// Transit may not touch any other network that the router knows, nor an isolated subnet its siblings.
    pub const KEPT_APART: i64 = 31300;
    /// To the gateway, and back from it.
    pub const TRANSIT: i64 = 31200;
    /// All else from a peer.
    pub const THE_REST: i64 = 31100;
    /// What goes out to a peer, past kube-ovn's gateways.
    pub const OUTBOUND: i64 = 31050;
}

/// Each rule is a transaction of kube-ovn's, so past this many a link takes lists even where there is room.
pub const MOST_SMALL_RULES: usize = 1024;

pub fn policies(
    topology: &Topology<'_, '_>,
    id: RouterId,
    observed: &Observed,
    progress: &mut Progress,
) -> Wanted<PolicyRoute> {
    let (router, mut room) = (&topology.routers[id], topology.room(id));
    let (mut wanted, mut outbound) = (Wanted::default(), Outbound::new(router));
    wanted.add(None, siblings::policies(router, &mut room));

    let mut listed = BTreeSet::new();
    for side @ Side { near, far, .. } in topology.standing(id) {
        let (peers, beyond) =
            (outbound.clear(&near.routed, &far.routed), outbound.clear(&near.routed, &near.transit));
        let count =
            (Party::of(near).weight() + far.transit.len()) * (Party::of(far).weight() + near.transit.len());
        let (grain, policies) = small_or_list(&mut room, count, |grain| {
            let small = peers.iter().filter(|_| grain == Grain::Small);
            let mut policies = of_one_side(topology, side, grain);
            policies.extend(Outbound::policies(grain, &near.routed, small.chain(&beyond)));
            policies
        });
        listed.extend(peers.into_iter().filter(|_| grain == Grain::List));
        wanted.add(Some(far.router), policies);
    }
    wanted.add(None, Outbound::policies(Grain::List, router.cidrs(), &listed));
    for gateway in router.gateways.values() {
        let granted = outbound.clear(&gateway.clients, &gateway.granted);
        wanted.add(None, Outbound::policies(Grain::List, &gateway.clients, &granted));
    }
    for side in topology.carried(id) {
        let count = side.near.routed.len() * side.far.routed.len();
        let (_, reroutes) = small_or_list(&mut room, count, |grain| via::reroutes(topology, id, side, grain));
        wanted.add(Some(side.near.router), reroutes);
    }
    wanted.add(None, of_all_transit_ports(topology, id, observed));
    progress.obstructions.extend(outbound.obstruction);
    wanted
}

/// Small rules, of which there are about `count`, if they fit. The room for lists is set aside already.
pub fn small_or_list(
    room: &mut Room,
    count: usize,
    rules: impl Fn(Grain) -> Vec<PolicyRoute>,
) -> (Grain, Vec<PolicyRoute>) {
    match (count <= MOST_SMALL_RULES).then(|| rules(Grain::Small)) {
        Some(small) if room.take(Room::of_policies(&small)) => (Grain::Small, small),
        _ => (Grain::List, rules(Grain::List)),
    }
}

/// The policy without which a port must not exist.
pub fn the_rest(port: &str) -> PolicyRoute {
    Match::entering(port).any_ip().policy(priority::THE_REST, Action::Drop)
}

fn of_one_side(topology: &Topology<'_, '_>, side: Side<'_, '_>, grain: Grain) -> Vec<PolicyRoute> {
    let Side { near, far, .. } = side;
    let (port, router) = (topology.port(side), &topology.routers[near.router]);
    let entering = Match::entering(&port);
    let mut policies = Vec::from_iter(side.hub.is_none().then(|| the_rest(&port)));
    if !near.is_closed {
        policies.extend(inbound::policies(&entering, grain, Party::of(near), Party::of(far)));
    }
    let mut add = |priority, action, rules: Vec<Match>| {
        policies.extend(rules.into_iter().map(|rule| rule.policy(priority, action)));
    };
    let each = |rules: Vec<Match>, narrow: &dyn Fn(Match) -> Match| rules.into_iter().map(narrow).collect();

    // As a client. Where the ACLs admit nothing from outside, the router must not either while they are away.
    add(priority::TRANSIT, Action::Allow, entering.flows(grain, &near.transit, &near.routed));
    let is_shut = |own: &&Cidr| !near.transit.iter().any(|outside| router.lets_through(**own, *outside));
    let shut = entering.flows(grain, &near.transit, near.routed.iter().filter(is_shut));
    add(priority::OPENINGS, Action::Drop, each(shut, &Match::openings));

    // A gateway on the way must be able to report that a packet is too big, even if it is not offered.
    let link = side.hub.map_or(Some(side), |hub| topology.side(near.router, hub));
    let is_used = |family| side.hub.is_some() || near.transit.iter().any(|it| it.family() == family);
    let gateways = link.into_iter().flat_map(|link| {
        let hops = topology.gateway(link.far).into_iter().flat_map(|gateway| gateway.hops.values());
        hops.filter(move |hop| is_used(hop.network.family()) && !link.far.routed.contains(&hop.network))
    });
    let gateways: Vec<_> = gateways.map(|hop| Cidr::around(hop.address.into())).collect();
    let reports = entering.flows(grain, &gateways, &near.routed);
    let is_shut = |own: &&Cidr| !gateways.iter().any(|gateway| router.lets_through(**own, *gateway));
    let shut = entering.flows(grain, &gateways, near.routed.iter().filter(is_shut));
    add(priority::OPENINGS, Action::Drop, each(shut, &Match::openings));
    add(priority::REPLIES, Action::Allow, each(reports, &Match::icmp));

    // As a host.
    for hop in transit_hops(topology, side) {
        let clients = || far.routed.iter().filter(|cidr| cidr.family() == hop.network.family());
        add(priority::TRANSIT, Action::Reroute(hop.address), entering.flows(grain, clients(), &far.transit));

        // The peer must admit replies from anywhere, so it cannot tell them from our unoffered subnets.
        let unoffered = router.cidrs().filter(|cidr| !near.routed.contains(cidr));
        let exempt = Some(hop.address).filter(|_| !near.routed.contains(&hop.network));
        let rules = Match::default().flows(Grain::List, unoffered, clients());
        add(priority::KEPT_APART, Action::Drop, each(rules, &|rule| rule.not_from(exempt)));
    }
    policies
}

/// One rule for all ports, because one for each would make a hub's size grow with the square of its peers.
fn of_all_transit_ports(topology: &Topology<'_, '_>, id: RouterId, observed: &Observed) -> Vec<PolicyRoute> {
    let sides = topology.standing(id);
    if sides.clone().all(|side| side.near.transit.is_empty() && side.far.transit.is_empty()) {
        return Vec::new();
    }
    let pools = observed.settings.pools();
    let peers = sides.clone().flat_map(|side| &side.far.routed);
    let known: BTreeSet<&Cidr> =
        topology.routers[id].cidrs().chain(peers).chain(&observed.join_cidrs).chain(&pools).collect();

    let mut policies = Vec::new();
    for family in Family::BOTH {
        // A client may not send to these networks, and a host may not send as them.
        for by in [By::Destination, By::Source] {
            let with_transit = sides.clone().filter(|side| {
                let client = if by == By::Destination { side.far } else { side.near };
                client.transit.iter().any(|destination| destination.family() == family)
            });
            let ports: Vec<_> = with_transit.map(|side| topology.port(side)).collect();
            let rule =
                Match::entering_any(&ports).and_then(|rule| rule.and(by, family, known.iter().copied()));
            policies.extend(rule.map(|rule| rule.policy(priority::KEPT_APART, Action::Drop)));
        }
    }
    policies
}
