//! The second layer: what each private subnet lets through, and whether anything else widens that.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use marline_api::{
    Cidr,
    foreign::kube_ovn::{Acl, Subnet, Vpc},
    peering::Reason,
};
use marline_kit::Verdict;

use super::{
    desired::Wanted,
    guards::priority::THE_REST,
    inbound,
    link::{Side, Topology},
    router::{Network, RouterId},
    routing::transit_hops,
    via,
};
use crate::{
    marks::{self, SubnetMark, VpcMark},
    ovn::{
        entries::{Entry, text},
        matches::{Grain, Match, is_drop},
    },
};

/// Just above the ACLs that make a subnet private.
const TRANSIT: i64 = 1002;

/// The networks that a subnet talks with both ways: its siblings, and the peers that it is offered to.
pub fn neighbours(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> Wanted<Cidr> {
    let mut wanted = Wanted::default();
    for &own in &network.cidrs {
        let same_family = |cidr: &Cidr| cidr.family() == own.family();
        let siblings = topology.routers[id].cidrs().copied().filter(|_| !topology.routers[id].is_isolated());
        wanted.add(None, siblings.filter(same_family).filter(|cidr| *cidr != own));
        for side in topology.standing(id).filter(|side| side.near.routed.contains(&own)) {
            wanted.add(Some(side.far.router), side.far.routed.iter().copied().filter(same_family));
        }
    }
    wanted
}

pub fn acls(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> Wanted<Acl> {
    let mut wanted = Wanted::default();
    for own in &network.cidrs {
        if network.subnet.spec.private {
            transit_acls(topology, id, own, &mut wanted);
        }
        for Side { near, far, .. } in topology.standing(id) {
            wanted.add(Some(far.router), inbound::acls(own, near, far));
        }
    }
    wanted
}

/// The same stateful rule on a client's subnet and on its gateway's. Replies need none, and so nothing can
/// be opened from outside.
fn transit_acls(topology: &Topology<'_, '_>, id: RouterId, own: &Cidr, wanted: &mut Wanted<Acl>) {
    let mut add = |peer, from: Vec<&Cidr>, to: &BTreeSet<Cidr>| {
        let from = from.into_iter().filter(|cidr| cidr.family() == own.family()).copied().collect::<Vec<_>>();
        let flows = Match::default().flows(Grain::List, &from, to);
        wanted.add(peer, flows.into_iter().map(|flow| flow.allowing_acl(TRANSIT)));
    };
    for side @ Side { near, far, .. } in topology.standing(id) {
        add(Some(far.router), Vec::from_iter(near.routed.get(own)), &near.transit);
        if transit_hops(topology, side).any(|hop| hop.network == *own) {
            add(Some(far.router), Vec::from_iter(&far.routed), &far.transit);
        }
    }
    for gateway in topology.routers[id].gateways.values() {
        add(
            None,
            gateway.clients.iter().filter(|client| gateway.is_in(*own) || *client == own).collect(),
            &gateway.granted,
        );
    }
    for side in topology.carried(id) {
        if via::gateway_of(topology, id, side).is_some_and(|gateway| gateway.is_in(*own)) {
            add(Some(side.near.router), Vec::from_iter(&side.near.routed), &side.far.routed);
        }
    }
}

/// What opens a subnet beyond the `agreed` networks, judged as it will be once written.
pub fn widening(name: &str, subnet: &Subnet, agreed: &[String]) -> Option<Verdict> {
    let mark: SubnetMark = marks::read(subnet);
    let foreign_allow =
        |acl: &&Acl| text(acl.action.as_ref()).starts_with("allow") && !mark.acls.contains(acl.hash());
    let is_foreign = |entry: &&String| !mark.allow.contains(entry.hash()) && !agreed.contains(entry);
    let how = if !subnet.spec.private {
        "is not private: set spec.private".into()
    } else if let Some(entry) = subnet.spec.allow_subnets.iter().find(is_foreign) {
        format!("also allows {entry}: remove that from spec.allowSubnets")
    } else {
        let acl = subnet.spec.acls.iter().find(foreign_allow)?;
        format!("also allows {:?}: remove that from spec.acls", text(acl.matches.as_ref()))
    };
    Some(Verdict::waiting(Reason::UnmanagedEntries, format!("subnet {name} {how}, unless it is meant")))
}

/// Someone else's policy that can let a peer's packet past ours.
pub fn overriding(vpc: &Vpc) -> Option<Verdict> {
    let mark: VpcMark = marks::read(vpc);
    let policy = vpc.spec.policy_routes.iter().find(|policy| {
        policy.priority >= Some(THE_REST) && !is_drop(policy) && !mark.policies.contains(policy.hash())
    })?;
    let rule = text(policy.matches.as_ref());
    let message =
        format!("the router policy {rule:?} ranks with marline's: give it a priority below {THE_REST}");
    Some(Verdict::waiting(Reason::UnmanagedEntries, message))
}

/// Whether a link is up while the policies that guard it are not as they should be.
pub fn unguarded(current: &Vpc, desired: &Vpc, links: &BTreeMap<String, String>) -> Option<Verdict> {
    let is_up =
        current.spec.vpc_peerings.iter().any(|link| links.contains_key(text(link.remote_vpc.as_ref())));
    let hashes = |vpc: &Vpc| vpc.spec.policy_routes.iter().map(Entry::hash).collect::<HashSet<_>>();
    (is_up && current.spec.policy_routes != desired.spec.policy_routes && hashes(current) != hashes(desired))
        .then(|| {
            let message =
                "the Vpc's spec.policyRoutes are out of date, so only ACLs keep peers out: see Ready for why";
            Verdict::waiting(Reason::PoliciesOutdated, message)
        })
}
