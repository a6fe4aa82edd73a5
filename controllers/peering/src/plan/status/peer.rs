//! What a VpcPeering is told about one peer.

use marline_api::peering::{PeerStatus, Reason};
use marline_kit::Verdict;

use super::{Reporter, or_working};
use crate::{
    observe::names,
    plan::{
        consent::{self, DeclaredPeer},
        desired::Progress,
        inbound::Party,
        link::{Side, Topology},
        router::RouterId,
    },
};

/// One peer's entry in the status, and the problems behind it.
pub struct PeerReport<'p, 'a> {
    pub status: PeerStatus,
    pub side: Option<Side<'p, 'a>>,
    pub link: Vec<Verdict>,
    pub transit: Vec<Verdict>,
}

impl<'p, 'a> Reporter<'_, 'p, 'a> {
    pub fn peer(&self, declared: &DeclaredPeer<'_>) -> PeerReport<'p, 'a> {
        let side = declared.router.and_then(|remote| self.topology.side(self.id, remote));
        let (link, transit) = (self.link_problems(declared, side), self.transit_problems(declared, side));
        PeerReport { status: status(declared, side, &link, &transit), side, link, transit }
    }

    fn link_problems(&self, declared: &DeclaredPeer<'_>, side: Option<Side<'_, '_>>) -> Vec<Verdict> {
        let name = names::named(declared.peer);
        // That two names mean one VPC is only told once that VPC has consented.
        let standing = || self.router().terms.as_ref()?.peers.get(&side?.far.router);
        let by_other_name =
            standing().filter(|it| !consent::same_terms(it.peer, declared.peer)).map(|it| it.by);
        if let Some(winner) = by_other_name.or(declared.overruled_by.filter(|_| side.is_none())) {
            return vec![consent::duplicate(winner, &format!("the peer {name}"))];
        }
        let Some(side) = side else { return vec![self.no_link(declared)] };
        side.near.problems.iter().cloned().chain(awaited(self.topology, self.progress, side)).collect()
    }

    fn no_link(&self, declared: &DeclaredPeer<'_>) -> Verdict {
        let (own, name) = (names::declared(self.peering), names::named(declared.peer));
        let namespace = own.namespace.as_deref().unwrap_or_default();
        let via = declared.peer.via.as_ref();
        match declared.router {
            Some(remote) if remote == self.id => Verdict::stalled(
                Reason::InvalidPeer,
                format!("{name} is this VPC itself: remove it from peers"),
            ),
            None if self.observed.default_vpcs.contains(&name.name) => Verdict::stalled(
                Reason::InvalidPeer,
                format!(
                    "{} is kube-ovn's default VPC, which is never peered: remove it from peers",
                    name.name
                ),
            ),
            None if own.namespace == name.namespace || declared.has_declared_us => Verdict::waiting(
                Reason::RemoteVpcNotFound,
                format!("there is no VPC {name}: create it, or correct the peer's vpcName"),
            ),
            _ => Verdict::waiting(
                if via.is_some() { Reason::TransitNotAllowed } else { Reason::AwaitingRemoteDeclaration },
                format!(
                    "{name} has not declared this VPC: it needs a VpcPeering with the peer \
                     {{tenantNamespace: {namespace}, vpcName: {}}}{}",
                    own.name,
                    if via.is_some() { " and the same via" } else { "" }
                ),
            ),
        }
    }

    fn transit_problems(&self, declared: &DeclaredPeer<'_>, side: Option<Side<'_, '_>>) -> Vec<Verdict> {
        match &declared.peer.allow_transit {
            Some(allowed) if !self.router().gateways.contains_key(allowed.gateway.as_str()) => {
                let (gateway, peer) = (&allowed.gateway, names::named(declared.peer));
                let message =
                    format!("allowTransit for {peer} names the gateway {gateway}: add that to gateways");
                vec![Verdict::stalled(Reason::InvalidGateway, message)]
            }
            _ => side.map(|side| side.near.transit_problems.clone()).unwrap_or_default(),
        }
    }
}

/// What a link that stands still waits for.
pub fn awaited(topology: &Topology<'_, '_>, progress: &[Progress], side: Side<'_, '_>) -> Option<Verdict> {
    let (near, far) = (side.near.router, side.far.router);
    let ports = match side.hub {
        Some(hub) => vec![(near, hub), (hub, near), (far, hub), (hub, far)],
        None => vec![(near, far), (far, near)],
    };
    let is_unwritten = |(vpc, remote): &(RouterId, RouterId)| progress[*vpc].unwritten.contains(remote);
    let is_acknowledged = |(vpc, remote): &(RouterId, RouterId)| {
        topology.routers[*vpc]
            .vpc
            .status
            .vpc_peerings
            .iter()
            .any(|listed| listed == topology.routers[*remote].name)
    };
    let message = if !side.stands {
        return None;
    } else if [(near, far), (far, near)].iter().chain(&ports).any(is_unwritten) {
        format!("the link to {} is not written on both sides yet", side.near.peer())
    } else if !ports.iter().all(is_acknowledged) {
        format!(
            "kube-ovn has not acknowledged the link to {}: if that lasts, read kube-ovn-controller's log",
            side.near.peer()
        )
    } else {
        return None;
    };
    Some(Verdict::waiting(Reason::AwaitingDataplane, message))
}

fn status(
    DeclaredPeer { peer, .. }: &DeclaredPeer<'_>,
    side: Option<Side<'_, '_>>,
    link: &[Verdict],
    transit: &[Verdict],
) -> PeerStatus {
    let side = side.filter(|side| side.stands);
    let established = or_working(link, Reason::Established, "both sides are written and acknowledged");
    let mut conditions = vec![established.condition("Established")];

    if peer.allow_transit.is_some() || peer.transit_to.is_some() {
        let granted = side.into_iter().flat_map(|side| side.near.transit.union(&side.far.transit));
        let to_peers = peer.allow_transit.as_ref().is_some_and(|allowed| allowed.to_peers);
        let granted: Vec<_> = granted
            .map(ToString::to_string)
            .chain(to_peers.then(|| "the peers that it names with via".into()))
            .collect();
        let awaited = link.iter().find(|problem| side.is_none() || problem.is(Reason::AwaitingDataplane));
        let verdict = match Verdict::worst(transit.iter().chain(awaited).cloned()) {
            Some(problem) => problem,
            // Permission that nobody uses is no fault, so this is not among the problems.
            None if granted.is_empty() => Verdict::waiting(
                Reason::AwaitingRemoteDeclaration,
                "the peer has no transitTo within allowTransit",
            ),
            None => Verdict::working(Reason::Established, format!("transit to {}", granted.join(", "))),
        };
        conditions.push(verdict.condition("Transit"));
    }
    let open = |end| {
        side.map(
            |it| if it.near.is_closed || it.far.is_closed { "None".into() } else { Party::of(end).summary() },
        )
    };
    PeerStatus {
        tenant_namespace: peer.tenant_namespace.to_string(),
        vpc_name: peer.vpc_name.to_string(),
        connect_cidr: side.filter(|side| side.hub.is_none()).map(|side| side.near.connect_ip()),
        remote_cidrs: side.into_iter().flat_map(|side| &side.far.routed).map(ToString::to_string).collect(),
        inbound: side.and_then(|side| open(side.near)),
        outbound: side.and_then(|side| open(side.far)),
        accepted: false,
        conditions,
    }
}
