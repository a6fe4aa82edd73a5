//! What each VPC has declared, and which pairs have declared each other.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use marline_api::peering::{Gateway, GuestRoutes, Peer, Reason, Route, VpcPeering};
use marline_kit::{Key, Verdict};

use super::{
    About,
    link::{End, Link},
    router::{Router, RouterId},
};
use crate::{Observed, observe::names};

/// A value, and the VpcPeering whose word stands on it.
pub struct Said<'a, T: ?Sized> {
    pub value: &'a T,
    pub by: &'a VpcPeering,
}

/// All the VpcPeerings of one VPC, added up. Where they differ, the first by name stands.
#[derive(Default)]
pub struct Terms<'a> {
    pub peers: BTreeMap<RouterId, Said<'a, Peer>>,
    pub gateways: Option<Said<'a, [Gateway]>>,
    pub routes: Option<Said<'a, [Route]>>,
    pub guest_routes: Option<Said<'a, GuestRoutes>>,
    /// When the oldest of them was created.
    pub since: Option<Timestamp>,
}

/// One VpcPeering, with its names looked up.
pub struct Declaration<'a> {
    pub peering: &'a Arc<VpcPeering>,
    pub router: Option<RouterId>,
    /// Fields on which another VpcPeering overrules this one.
    pub overruled: Vec<(About, Verdict)>,
    /// In the order of the spec.
    pub peers: Vec<DeclaredPeer<'a>>,
}

pub struct DeclaredPeer<'a> {
    pub peer: &'a Peer,
    pub router: Option<RouterId>,
    /// Whether a VpcPeering under that name has declared this VPC, even if its own does not exist.
    pub has_declared_us: bool,
    /// The VpcPeering that says something else about the peer by the same name, and stands.
    pub overruled_by: Option<&'a VpcPeering>,
}

/// Looks up every name, and gives each declared router its terms.
pub fn read<'a>(observed: &'a Observed, routers: &mut [Router<'a>]) -> Vec<Declaration<'a>> {
    let directory = directory(routers, &observed.settings.vpc_name_prefix);
    let find = |name: &Key| directory.get(name).map(|(_, router)| *router);
    let mut declared_by_name = BTreeSet::new();
    for peering in observed.peerings.values() {
        let peers = peering.spec.peers.iter().filter_map(|peer| find(&names::named(peer)));
        declared_by_name.extend(peers.map(|peer| (names::declared(peering), peer)));
    }

    let mut first_mentions = HashMap::new();
    let declarations = observed.peerings.values().map(|peering| {
        let own = find(&names::declared(peering));
        let peers = peering.spec.peers.iter().map(|peer| {
            let name = names::named(peer);
            let (first, by) = *first_mentions.entry((own, name.clone())).or_insert((peer, &**peering));
            DeclaredPeer {
                peer,
                router: find(&name),
                has_declared_us: own.is_some_and(|own| declared_by_name.contains(&(name, own))),
                overruled_by: Some(by).filter(|_| !same_terms(first, peer)),
            }
        });
        let peers: Vec<_> = peers.collect();
        let overruled = own.map(|own| routers[own].terms.get_or_insert_default().add(peering, &peers));
        Declaration { peering, router: own, overruled: overruled.unwrap_or_default(), peers }
    });
    declarations.collect()
}

/// A link for each pair that has declared each other.
pub fn links<'a>(routers: &[Router<'a>]) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for (low, router) in routers.iter().enumerate() {
        for (&high, ours) in router.terms.iter().flat_map(|terms| terms.peers.range(low + 1..)) {
            if let Some(theirs) = routers[high].terms.as_ref().and_then(|terms| terms.peers.get(&low)) {
                let ends =
                    [End::new(routers, low, high, ours.value), End::new(routers, high, low, theirs.value)];
                links.push(Link::new(ends, created(ours.by).max(created(theirs.by))));
            }
        }
    }
    links
}

/// Whether two entries ask for the same, whatever they call the peer and in whatever order they list things.
pub fn same_terms(one: &Peer, other: &Peer) -> bool {
    fn set<T: Ord>(list: Option<&Vec<T>>) -> Option<BTreeSet<&T>> {
        list.map(BTreeSet::from_iter)
    }
    let allowed = |peer: &Peer| {
        let allowed = peer.allow_transit.clone();
        allowed.map(|allowed| (allowed.gateway, BTreeSet::from_iter(allowed.destinations)))
    };
    set(one.subnets.as_ref()) == set(other.subnets.as_ref())
        && set(one.accept_cidrs.as_ref()) == set(other.accept_cidrs.as_ref())
        && set(one.transit_to.as_ref()) == set(other.transit_to.as_ref())
        && allowed(one) == allowed(other)
}

/// Whether two keyed lists hold the same, in whatever order.
pub fn same_entries<T: PartialEq>(one: &[T], other: &[T]) -> bool {
    one == other || (one.len() == other.len() && one.iter().all(|entry| other.contains(entry)))
}

/// The verdict on a VpcPeering that `winner` overrules on `what`.
pub fn duplicate(winner: &VpcPeering, what: &str) -> Verdict {
    let winner = winner.name_any();
    let message =
        format!("VpcPeering {winner} sets {what} differently, and stands: make them agree, or remove one");
    Verdict::stalled(Reason::DuplicateDeclaration, message)
}

/// Each name, with how strong a name it is for its router. A Vpc that is being deleted has none.
fn directory(routers: &[Router<'_>], prefix: &str) -> HashMap<Key, (usize, RouterId)> {
    let mut directory = HashMap::<_, (_, _)>::new();
    for (id, router) in
        routers.iter().enumerate().filter(|(_, r)| r.vpc.metadata.deletion_timestamp.is_none())
    {
        for (rank, alias) in names::aliases(router.vpc, prefix).into_iter().enumerate() {
            directory.entry(alias).and_modify(|best| *best = (rank, id).min(*best)).or_insert((rank, id));
        }
    }
    directory
}

/// An object that is not stored yet is the newest of all.
fn created(peering: &VpcPeering) -> Timestamp {
    peering.creation_timestamp().map_or(Timestamp::MAX, |time| time.0)
}

impl<'a> Terms<'a> {
    /// Adds an object, and returns the fields on which it came too late.
    fn add(&mut self, by: &'a VpcPeering, peers: &[DeclaredPeer<'a>]) -> Vec<(About, Verdict)> {
        self.since = self.since.into_iter().chain([created(by)]).min();
        for DeclaredPeer { peer, router, .. } in peers {
            if let Some(router) = router {
                self.peers.entry(*router).or_insert(Said { value: peer, by });
            }
        }
        let spec = &by.spec;
        let overruled = [
            say(
                &mut self.gateways,
                Some(&spec.gateways[..]).filter(|all| !all.is_empty()),
                by,
                "gateways",
                same_entries,
            ),
            say(
                &mut self.routes,
                Some(&spec.routes[..]).filter(|all| !all.is_empty()),
                by,
                "routes",
                same_entries,
            ),
            say(&mut self.guest_routes, spec.guest_routes.as_ref(), by, "guestRoutes", PartialEq::eq),
        ];
        let fields = [About::Gateways, About::Routes, About::GuestRoutes];
        fields.into_iter().zip(overruled).filter_map(|(about, verdict)| Some((about, verdict?))).collect()
    }
}

fn say<'a, T: ?Sized>(
    slot: &mut Option<Said<'a, T>>,
    value: Option<&'a T>,
    by: &'a VpcPeering,
    field: &str,
    is_same: fn(&T, &T) -> bool,
) -> Option<Verdict> {
    let value = value?;
    let standing = slot.get_or_insert(Said { value, by });
    (!is_same(standing.value, value)).then(|| duplicate(standing.by, field))
}
