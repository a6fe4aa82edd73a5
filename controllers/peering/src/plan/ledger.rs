//! What one router has taken on so far: links, prefixes, and bytes.

use std::collections::BTreeMap;

use marline_api::{Cidr, DnsLabel, foreign::kube_ovn::PolicyRoute};
use marline_kit::Key;
use serde::Serialize;

use super::{
    link::End,
    router::{Network, Router},
};
use crate::ovn::entries::Entry;

pub const MAX_PEERS: usize = 256;
pub const MAX_PREFIXES: usize = 64;
const MAX_BYTES: usize = 1 << 20;

// Upper bounds on what each thing adds to a stored Vpc, marks included. A test holds them to that.
const METADATA: usize = 32 << 10;
const ROUTE: usize = 175;
const POLICY: usize = 130;
const LINK: usize = 650;
const TRANSIT: usize = 800;
const LONGEST_CIDR: usize = 45;

pub struct Ledger {
    pub links: usize,
    /// How many of them each namespace has by standing consent.
    accepted: BTreeMap<DnsLabel, usize>,
    pub room: Room,
    /// The peers' prefixes, which are disjoint, each with the peer as this router's tenant names it.
    routed: BTreeMap<Cidr, Key>,
}

/// The bytes that a Vpc may still grow by.
#[derive(Clone, Copy)]
pub struct Room(usize);

impl Room {
    /// False, and takes nothing, if there is not that much.
    pub fn take(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }

    pub fn of_policies(policies: &[PolicyRoute]) -> usize {
        // Go escapes each of these in six bytes.
        let escaped =
            |text: &str| text.len() + 5 * text.bytes().filter(|byte| b"&<>\"".contains(byte)).count();
        policies.iter().map(|policy| POLICY + policy.matches.as_deref().map_or(0, escaped)).sum()
    }

    pub fn of_routes(count: usize, table: &str) -> usize {
        count * (ROUTE + LONGEST_CIDR + table.len())
    }

    /// What a path through a hub takes in the hub, and in a spoke besides its rules and routes.
    pub fn of_path<'c>(spoke: &str, cidrs: impl IntoIterator<Item = &'c Cidr>) -> usize {
        TRANSIT + 8 * spoke.len() + 3 * mentions(cidrs)
    }
}

/// What is in the way of a prefix.
pub enum Holder<'l> {
    Subnet(&'l Network<'l>, Cidr),
    Peer(&'l Key, Cidr),
}

impl Holder<'_> {
    pub fn cidr(&self) -> Cidr {
        let (Self::Subnet(_, cidr) | Self::Peer(_, cidr)) = self;
        *cidr
    }
}

impl std::fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Subnet(network, cidr) => write!(f, "this VPC's subnet {} ({cidr})", network.name),
            Self::Peer(peer, cidr) => write!(f, "{cidr} of {peer}"),
        }
    }
}

impl Ledger {
    pub fn new(router: &Router<'_>) -> Self {
        let (spec, mark) = (&router.vpc.spec, &router.mark);
        let foreign = bytes(spec.static_routes.iter().filter(|route| !mark.routes.contains(route.hash())))
            + bytes(spec.policy_routes.iter().filter(|policy| !mark.policies.contains(policy.hash())));
        let local_routes =
            router.terms.iter().flat_map(|terms| &terms.routes).map(|said| said.value.len()).sum::<usize>()
                + router.gateways.values().map(|gateway| gateway.wanted.len()).sum::<usize>();
        let own = METADATA + foreign + local_routes * (ROUTE + LONGEST_CIDR) + 2 * mentions(router.cidrs());
        Self {
            links: 0,
            accepted: BTreeMap::new(),
            room: Room(MAX_BYTES.saturating_sub(own)),
            routed: BTreeMap::new(),
        }
    }

    /// What overlaps a prefix in this router. Its own subnets come first.
    pub fn holder<'l>(&'l self, router: &'l Router<'_>, cidr: Cidr) -> Option<Holder<'l>> {
        let own = router.networks.iter().find_map(|network| {
            Some(Holder::Subnet(network, *network.cidrs.iter().find(|own| own.overlaps(cidr))?))
        });
        own.or_else(|| {
            let neighbours = [self.routed.range(..=cidr).next_back(), self.routed.range(cidr..).next()];
            let (held, peer) = neighbours.into_iter().flatten().find(|(held, _)| held.overlaps(cidr))?;
            Some(Holder::Peer(peer, *held))
        })
    }

    pub fn has_room_for(&self, router: &Router<'_>, end: &End<'_>, remote: &str) -> bool {
        link_bytes(router, end, remote) <= self.room.0
    }

    pub fn add_link(&mut self, router: &Router<'_>, end: &End<'_>, remote: &str) {
        self.links += 1;
        self.room.0 = self.room.0.saturating_sub(link_bytes(router, end, remote));
        if end.quota.is_some() {
            *self.accepted.entry(end.terms.tenant_namespace.clone()).or_default() += 1;
        }
    }

    pub fn accepted(&self, namespace: &DnsLabel) -> usize {
        self.accepted.get(namespace).copied().unwrap_or_default()
    }

    /// Takes on a prefix that arrives at `end`, unless the Vpc would grow too large.
    pub fn add_prefix(&mut self, cidr: Cidr, end: &End<'_>) -> bool {
        let once = ROUTE + 4 * mentions([&cidr]);
        let cost = if end.terms.allow_transit.is_some() { 2 * once } else { once };
        let fits = self.room.take(cost);
        self.routed.extend(fits.then(|| (cidr, end.peer())));
        fits
    }
}

fn link_bytes(router: &Router<'_>, end: &End<'_>, remote: &str) -> usize {
    let port = router.name.len() + remote.len();
    let plain = LINK + 6 * port + mentions(end.offers.iter().map(|offer| &offer.cidr));
    match (&end.terms.allow_transit, &end.terms.transit_to) {
        // The peer chooses its destinations, within those allowed.
        (Some(_), _) => plain + TRANSIT + 4 * port + 16 * LONGEST_CIDR + mentions(router.cidrs()),
        (_, Some(destinations)) => 2 * plain + destinations.len() * (ROUTE + 2 * LONGEST_CIDR),
        (None, None) => plain,
    }
}

/// The bytes of these networks in a match expression.
fn mentions<'c>(cidrs: impl IntoIterator<Item = &'c Cidr>) -> usize {
    cidrs.into_iter().map(|cidr| cidr.to_string().len() + 2).sum()
}

fn bytes(entries: impl Iterator<Item = impl Serialize>) -> usize {
    entries.filter_map(|entry| serde_json::to_vec(&entry).ok()).map(|json| json.len() + 1).sum()
}
