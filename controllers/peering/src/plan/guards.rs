//! The router policies on each peer port.
//!
//! ACLs alone do not isolate: kube-ovn removes them for a moment whenever it reconciles a subnet, they admit
//! any source in the join network, and a peer can give itself any route. These policies rank above
//! kube-ovn's own, which allow all traffic to a subnet at 31000.

use std::collections::BTreeSet;

use marline_api::{Cidr, Family, foreign::kube_ovn::PolicyRoute};

use super::{
    desired::Wanted,
    link::{Side, Topology},
    router::RouterId,
    routing::transit_hops,
};
use crate::{
    Observed,
    ovn::entries::{Action, By, Match},
};

/// Between the subnets that both sides agreed on.
const AGREED: i64 = 31400;
/// Transit may not touch any other network that the router knows.
const NOT_TRANSIT: i64 = 31300;
/// To the gateway, and back from it.
const TRANSIT: i64 = 31200;
/// All else from a peer.
pub const THE_REST: i64 = 31100;

pub fn policies(topology: &Topology<'_, '_>, id: RouterId, observed: &Observed) -> Wanted<PolicyRoute> {
    let mut wanted = Wanted::default();
    for side in topology.standing(id) {
        wanted.add(Some(side.far.router), of_one_port(topology, side));
    }
    wanted.add(None, of_all_transit_ports(topology, id, observed));
    wanted
}

fn of_one_port(topology: &Topology<'_, '_>, side: Side<'_, '_>) -> Vec<PolicyRoute> {
    let Side { near, far, .. } = side;
    let Some(entering) = Match::entering([&topology.port(side)]) else { return Vec::new() };
    let mut policies = Vec::new();
    let mut add = |priority, action, rule: Option<Match>| {
        policies.extend(rule.map(|rule| rule.policy(priority, action)));
    };

    for family in Family::BOTH {
        add(AGREED, Action::Allow, entering.clone().flow(family, &far.routed, &near.routed));
        add(TRANSIT, Action::Allow, entering.clone().flow(family, &near.transit, &near.routed));
    }
    for hop in transit_hops(topology, side) {
        let family = hop.network.family();
        add(TRANSIT, Action::Reroute(hop.address), entering.clone().flow(family, &far.routed, &far.transit));

        // The peer must admit replies from anywhere, so it cannot tell them from our unoffered subnets.
        let unoffered = topology.routers[near.router].cidrs().filter(|cidr| !near.routed.contains(cidr));
        let rule = Match::default().flow(family, unoffered, &far.routed);
        // The gateway itself must still be able to report that a packet is too big.
        let exempt = !near.routed.contains(&hop.network);
        add(
            NOT_TRANSIT,
            Action::Drop,
            if exempt { rule.map(|rule| rule.not_from(hop.address)) } else { rule },
        );
    }
    add(THE_REST, Action::Drop, Some(entering.any_ip()));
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
            let rule = Match::entering(&ports).and_then(|rule| rule.and(by, family, known.iter().copied()));
            policies.extend(rule.map(|rule| rule.policy(NOT_TRANSIT, Action::Drop)));
        }
    }
    policies
}
