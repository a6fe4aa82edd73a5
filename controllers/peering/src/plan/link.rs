//! A link between two VPCs that have declared each other, and the topology that the links make.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use ipnet::IpNet;
use jiff::Timestamp;
use marline_api::{Cidr, Family, peering::Peer};
use marline_kit::{Key, Verdict};

use super::{
    consent::Consent,
    gateway::Gateway,
    inbound::Admits,
    ledger::{Ledger, Room},
    router::{Router, RouterId},
};
use crate::{observe::names, ovn};

pub struct Link<'a> {
    /// The first is the Vpc whose name sorts first.
    pub ends: [End<'a>; 2],
    /// When the second side consented.
    pub since: Timestamp,
    /// Whether it is to be written.
    pub stands: bool,
    pub path: Path,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Path {
    Direct,
    /// It has no ports of its own, and leads through this hub.
    Via(RouterId),
    /// The two sides name different ways, or a hub that is not there.
    Unclear,
}

pub struct End<'a> {
    pub router: RouterId,
    /// What this side says about the other.
    pub terms: &'a Peer,
    /// If standing consent says that, how many such links the other's namespace may have.
    pub quota: Option<usize>,
    pub admits: Admits,
    /// What its rules take in its Vpc, if it has any that fit; and whether it has some that do not.
    pub rule_bytes: Option<usize>,
    pub is_closed: bool,
    /// The route tables, besides the main one, that get the routes to the other side.
    pub tables: Vec<&'a str>,
    /// The addresses that the Vpc has toward the other side now, and who put them there.
    pub found: BTreeMap<Family, IpNet>,
    pub origin: Origin,
    /// Whether the link was made by hand, now or once. What it needs is then ours, whoever wrote that.
    pub is_adopted: bool,
    /// The next hops of the routes over a hand-made link.
    far_addresses: Vec<IpAddr>,
    /// The addresses that it is to have. Through a hub, the hub's toward the other side.
    pub addresses: BTreeMap<Family, IpNet>,
    /// Its networks that it offers and the other side accepts, oldest first.
    pub offers: Vec<Offer<'a>>,
    /// Those of them that the other side routes.
    pub routed: BTreeSet<Cidr>,
    /// The destinations that they reach through the other side's gateway.
    pub transit: BTreeSet<Cidr>,
    /// What this side is told about the link, and about transit over it.
    pub problems: Vec<Verdict>,
    pub transit_problems: Vec<Verdict>,
    /// Those of `problems` that are about a rule of `inbound`, each with its position.
    pub bad_rules: Vec<(usize, Verdict)>,
    /// The overlaps among `problems`, each with its message.
    pub overlaps: Vec<(Overlap, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Ours,
    HandMade,
    Absent,
}

/// A prefix of one Vpc that another cannot route, whatever it is that stands in its way.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Overlap {
    pub sender: String,
    pub receiver: String,
    pub cidr: Cidr,
}

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub cidr: Cidr,
    pub subnet: &'a str,
    pub created: Option<Timestamp>,
}

impl<'a> Link<'a> {
    pub fn new(ends: [End<'a>; 2], since: Timestamp, path: Path) -> Self {
        let mut link = Self { ends, since, stands: false, path };
        link.each_way(|near, far| {
            // Within a block there is only one other address. A wider mask may span other links.
            let blocks =
                near.found.iter().filter(|(family, own)| own.prefix_len() >= ovn::block_length(**family));
            near.far_addresses = blocks
                .flat_map(|(_, own)| ovn::hosts(*own))
                .chain(far.found.values().map(IpNet::addr))
                .collect();
        });
        link
    }

    /// Calls `step` with each end as the near one.
    pub fn each_way(&mut self, mut step: impl FnMut(&mut End<'a>, &mut End<'a>)) {
        let [low, high] = &mut self.ends;
        step(low, high);
        step(high, low);
    }

    pub fn tell_both(&mut self, verdict: impl Fn(&Key) -> Verdict) {
        for end in &mut self.ends {
            end.problems.push(verdict(&end.peer()));
        }
    }
}

impl<'a> End<'a> {
    pub fn new(routers: &[Router<'_>], router: RouterId, remote: RouterId, consent: &Consent<'a>) -> Self {
        let (own, remote) = (&routers[router], routers[remote].name);
        let listed =
            || own.vpc.spec.vpc_peerings.iter().find(|link| link.remote_vpc.as_deref() == Some(remote));
        let (origin, text) = match own.mark.links.get(remote) {
            _ if consent.peer.via.is_some() => (Origin::Absent, None),
            Some(marked) => (Origin::Ours, Some(marked)),
            None => listed()
                .map_or((Origin::Absent, None), |link| (Origin::HandMade, link.local_connect_ip.as_ref())),
        };
        let found = text.into_iter().flat_map(|text| ovn::link_addresses(text));
        Self {
            router,
            terms: consent.peer,
            quota: consent.quota,
            admits: None,
            rule_bytes: None,
            is_closed: false,
            tables: Vec::new(),
            found: found.map(|address| (Family::of(address.addr()), address)).collect(),
            origin,
            is_adopted: origin == Origin::HandMade
                || (origin == Origin::Ours && own.mark.adopted.contains(remote)),
            far_addresses: Vec::new(),
            addresses: BTreeMap::new(),
            offers: Vec::new(),
            routed: BTreeSet::new(),
            transit: BTreeSet::new(),
            problems: Vec::new(),
            transit_problems: Vec::new(),
            bad_rules: Vec::new(),
            overlaps: Vec::new(),
        }
    }

    /// The other side, as this side's tenant wrote it.
    pub fn peer(&self) -> Key {
        names::named(self.terms)
    }

    pub fn address(&self, family: Family) -> Option<IpAddr> {
        self.addresses.get(&family).map(IpNet::addr)
    }

    /// `localConnectIP`.
    pub fn connect_ip(&self) -> String {
        self.addresses.values().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }

    pub fn is_hand_made(&self) -> bool {
        self.origin == Origin::HandMade
    }

    /// Whether a route by this next hop goes over the hand-made link, and so becomes ours with it.
    pub fn adopts(&self, next_hop: IpAddr) -> bool {
        self.is_hand_made() && self.far_addresses.contains(&next_hop)
    }
}

/// A link, seen from one of its routers.
#[derive(Clone, Copy)]
pub struct Side<'p, 'a> {
    pub near: &'p End<'a>,
    pub far: &'p End<'a>,
    pub stands: bool,
    /// The hub that it leads through.
    pub hub: Option<RouterId>,
}

/// Routers and links once everything about them is decided.
pub struct Topology<'p, 'a> {
    pub routers: &'p [Router<'a>],
    ledgers: &'p [Ledger],
    sides: Vec<BTreeMap<RouterId, Side<'p, 'a>>>,
    carried: Vec<Vec<Side<'p, 'a>>>,
}

impl<'p, 'a> Topology<'p, 'a> {
    pub fn new(routers: &'p [Router<'a>], ledgers: &'p [Ledger], links: &'p [Link<'a>]) -> Self {
        let (mut sides, mut carried) =
            (vec![BTreeMap::new(); routers.len()], vec![Vec::new(); routers.len()]);
        for Link { ends: [low, high], stands, path, .. } in links {
            let hub = if let Path::Via(hub) = path { Some(*hub) } else { None };
            for (near, far) in [(low, high), (high, low)] {
                let side = Side { near, far, stands: *stands, hub };
                sides[near.router].insert(far.router, side);
                if let Some(hub) = hub.filter(|_| *stands && !low.is_closed && !high.is_closed) {
                    carried[hub].push(side);
                }
            }
        }
        Self { routers, ledgers, sides, carried }
    }

    /// The routers whose writes and statuses are planned.
    pub fn focus(&self) -> impl Iterator<Item = (RouterId, &'p Router<'a>)> {
        self.routers.iter().enumerate().filter(|(_, router)| router.is_in_focus)
    }

    /// Every pair that has consented, from each of its routers.
    pub fn sides(&self) -> impl Iterator<Item = Side<'p, 'a>> {
        self.sides.iter().flat_map(BTreeMap::values).copied()
    }

    /// What a router has left once all that it must hold is in it.
    pub fn room(&self, router: RouterId) -> Room {
        self.ledgers[router].room
    }

    /// The paths through a hub, from each of their spokes.
    pub fn carried(&self, hub: RouterId) -> impl Iterator<Item = Side<'p, 'a>> {
        self.carried[hub].iter().copied()
    }

    /// The gateway that an end lets its peer use.
    pub fn gateway(&self, host: &End<'_>) -> Option<&'p Gateway> {
        self.routers[host.router].gateways.get(host.terms.allow_transit.as_ref()?.gateway.as_str())
    }

    /// The link between two routers, if both have consented.
    pub fn side(&self, near: RouterId, far: RouterId) -> Option<Side<'p, 'a>> {
        self.sides[near].get(&far).copied()
    }

    /// The links and paths of a router that are to be written, by the name of the other Vpc.
    pub fn standing(&self, router: RouterId) -> impl Iterator<Item = Side<'p, 'a>> + Clone {
        self.sides[router].values().copied().filter(|side| side.stands)
    }

    /// The near router's port toward the far one.
    pub fn port(&self, side: Side<'_, '_>) -> String {
        ovn::port(self.routers[side.near.router].name, self.routers[side.hub.unwrap_or(side.far.router)].name)
    }
}
