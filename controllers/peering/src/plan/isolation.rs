//! The second layer: what each private subnet lets through, and whether anything else widens that.

use std::collections::BTreeMap;

use marline_api::{
    Cidr, Family,
    foreign::kube_ovn::{Acl, Subnet, Vpc},
    peering::Reason,
};
use marline_kit::Verdict;

use super::{
    desired::Wanted,
    guards,
    link::{Side, Topology},
    router::{Network, RouterId},
    routing::transit_hops,
};
use crate::{
    marks::{self, SubnetMark, VpcMark},
    ovn::entries::{Entry, Match, text},
};

/// The networks that a subnet talks with both ways: its siblings, and the peers that it is offered to.
pub fn neighbours(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> Wanted<Cidr> {
    let mut wanted = Wanted::default();
    for &own in &network.cidrs {
        let same_family = |cidr: &Cidr| cidr.family() == own.family();
        wanted
            .add(None, topology.routers[id].cidrs().copied().filter(same_family).filter(|cidr| *cidr != own));
        for side in topology.standing(id).filter(|side| side.near.routed.contains(&own)) {
            wanted.add(Some(side.far.router), side.far.routed.iter().copied().filter(same_family));
        }
    }
    wanted
}

/// The same stateful rule on a client's subnet and on its gateway's. Replies need none, and so nothing can
/// be opened from outside.
pub fn transit_acls(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> Wanted<Acl> {
    let mut wanted = Wanted::default();
    for own in &network.cidrs {
        let family: Family = own.family();
        for side @ Side { near, far, .. } in topology.standing(id) {
            let as_client = Match::default().flow(family, near.routed.get(own), &near.transit);
            let hosts_gateway = transit_hops(topology, side).any(|hop| hop.network == *own);
            let as_host =
                Match::default().flow(family, far.routed.iter().filter(|_| hosts_gateway), &far.transit);
            wanted.add(Some(far.router), as_client.into_iter().chain(as_host).map(Match::acl));
        }
        for gateway in topology.routers[id].gateways.values() {
            let hosts_gateway = gateway.hops.values().any(|hop| hop.network == *own);
            let clients = gateway.clients.iter().filter(|client| hosts_gateway || *client == own);
            wanted.add(None, Match::default().flow(family, clients, &gateway.granted).map(Match::acl));
        }
    }
    wanted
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
        policy.priority >= Some(guards::THE_REST)
            && policy.action.as_deref() != Some("drop")
            && !mark.policies.contains(policy.hash())
    })?;
    let (rule, rest) = (text(policy.matches.as_ref()), guards::THE_REST);
    let message = format!("the router policy {rule:?} ranks with marline's: give it a priority below {rest}");
    Some(Verdict::waiting(Reason::UnmanagedEntries, message))
}

/// Whether a link is up while the policies that guard it are not as they should be.
pub fn unguarded(current: &Vpc, desired: &Vpc, links: &BTreeMap<String, String>) -> Option<Verdict> {
    let is_up =
        current.spec.vpc_peerings.iter().any(|link| links.contains_key(text(link.remote_vpc.as_ref())));
    (is_up && current.spec.policy_routes != desired.spec.policy_routes).then(|| {
        let message =
            "the Vpc's spec.policyRoutes are out of date, so only ACLs keep peers out: see Ready for why";
        Verdict::waiting(Reason::PoliciesOutdated, message)
    })
}
