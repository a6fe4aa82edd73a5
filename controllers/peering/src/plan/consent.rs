//! What each VPC has declared, and which pairs have declared each other.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use marline_api::peering::{
    AcceptPeers, DefaultAction, Gateway, GuestRoutes, Peer, Reason, Route, Siblings, VpcPeering,
};
use marline_kit::{Key, Verdict};

use super::{
    About, inbound,
    link::{End, Link, Path},
    router::{Router, RouterId},
    standing::Acceptances,
    via,
};
use crate::{Observed, observe::names};

/// A value, and the VpcPeering whose word stands on it.
pub struct Said<'a, T: ?Sized> {
    pub value: &'a T,
    pub by: &'a VpcPeering,
}

/// What a VPC says about one peer.
pub struct Consent<'a> {
    pub peer: &'a Peer,
    pub by: &'a VpcPeering,
    /// Set if it is standing consent: how many such links the peer's namespace may have.
    pub quota: Option<usize>,
}

/// All the VpcPeerings of one VPC, added up. Where they differ, the first by name stands.
#[derive(Default)]
pub struct Terms<'a> {
    pub peers: BTreeMap<RouterId, Consent<'a>>,
    pub accept_peers: Option<Said<'a, [AcceptPeers]>>,
    pub siblings: Option<Said<'a, Siblings>>,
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
    /// Those that its `acceptPeers` chose.
    pub accepted: Vec<DeclaredPeer<'a>>,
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
pub fn read<'a>(
    observed: &'a Observed,
    directory: &Directory,
    acceptances: &'a Acceptances<'a>,
    routers: &mut [Router<'a>],
) -> Vec<Declaration<'a>> {
    let find = |name: &Key| directory.find(name);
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
        let (mut overruled, mut accepted) = (Vec::new(), Vec::new());
        if let Some(own) = own {
            let terms = routers[own].terms.get_or_insert_default();
            overruled = terms.add(peering, &peers);
            let chosen = acceptances.get(&own).into_iter().flatten();
            for (&suitor, it) in chosen.filter(|(_, it)| it.by.spec.accept_peers == peering.spec.accept_peers)
            {
                terms.peers.insert(suitor, Consent { peer: &it.peer, by: it.by, quota: Some(it.quota) });
                accepted.push(DeclaredPeer {
                    peer: &it.peer,
                    router: Some(suitor),
                    has_declared_us: true,
                    overruled_by: None,
                });
            }
        }
        Declaration { peering, router: own, overruled, peers, accepted }
    });
    declarations.collect()
}

/// One for each pair that has declared each other.
pub fn links<'a>(routers: &[Router<'a>], directory: &Directory) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for (low, router) in routers.iter().enumerate() {
        for (&high, ours) in router.terms.iter().flat_map(|terms| terms.peers.range(low + 1..)) {
            if let Some(theirs) = routers[high].terms.as_ref().and_then(|terms| terms.peers.get(&low)) {
                let mut ends = [End::new(routers, low, high, ours), End::new(routers, high, low, theirs)];
                let path = path(&mut ends, directory);
                links.push(Link::new(ends, created(ours.by).max(created(theirs.by)), path));
            }
        }
    }
    links
}

/// The way that two ends agree on. If there is none, both are told why.
fn path(ends: &mut [End<'_>; 2], directory: &Directory) -> Path {
    let named = ends.each_ref().map(|end| end.terms.via.as_ref().map(names::hub));
    match named.each_ref().map(|name| name.as_ref().map(|name| directory.find(name))) {
        [None, None] => return Path::Direct,
        [Some(Some(hub)), Some(Some(same))] if hub == same => return Path::Via(hub),
        _ => {}
    }
    for (at, end) in ends.iter_mut().enumerate() {
        let [ours, theirs] = [&named[at], &named[1 - at]].map(|hub| {
            hub.as_ref().map_or_else(|| "a link of its own".into(), |hub| format!("the way via {hub}"))
        });
        let message = format!(
            "this VPC asks for {ours}, and {} for {theirs}: give both the same via, or none",
            end.peer()
        );
        end.problems.push(if ours == theirs {
            via::unlinked(end)
        } else {
            Verdict::stalled(Reason::PathMismatch, message)
        });
    }
    Path::Unclear
}

/// Whether two entries ask for the same, whatever they call the peer and in whatever order they list things.
pub fn same_terms(one: &Peer, other: &Peer) -> bool {
    fn set<T: Ord>(list: Option<&Vec<T>>) -> Option<BTreeSet<&T>> {
        list.map(BTreeSet::from_iter)
    }
    let allowed = |peer: &Peer| {
        let allowed = peer.allow_transit.clone();
        allowed.map(|allowed| (allowed.gateway, allowed.to_peers, BTreeSet::from_iter(allowed.destinations)))
    };
    let rules = |peer: &Peer| {
        let rules = peer.inbound.as_ref().filter(|it| it.default == DefaultAction::Deny)?.allow.iter();
        let rules =
            rules.map(|rule| (rule.subnets.clone().map(BTreeSet::from_iter), inbound::services(rule)));
        Some(rules.collect::<BTreeSet<_>>())
    };
    if one == other {
        return true;
    }
    set(one.subnets.as_ref()) == set(other.subnets.as_ref())
        && set(one.accept_cidrs.as_ref()) == set(other.accept_cidrs.as_ref())
        && set(one.transit_to.as_ref()) == set(other.transit_to.as_ref())
        && allowed(one) == allowed(other)
        && one.via == other.via
        && rules(one) == rules(other)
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
pub struct Directory(HashMap<Key, (usize, RouterId)>);

impl Directory {
    pub fn new(observed: &Observed) -> Self {
        let mut directory = HashMap::<_, (_, _)>::new();
        for (id, vpc) in
            observed.vpcs.values().enumerate().filter(|(_, it)| it.metadata.deletion_timestamp.is_none())
        {
            for (rank, alias) in
                names::aliases(vpc, &observed.settings.vpc_name_prefix).into_iter().enumerate()
            {
                directory.entry(alias).and_modify(|best| *best = (rank, id).min(*best)).or_insert((rank, id));
            }
        }
        Self(directory)
    }

    pub fn find(&self, name: &Key) -> Option<RouterId> {
        self.0.get(name).map(|(_, router)| *router)
    }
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
                self.peers.entry(*router).or_insert(Consent { peer, by, quota: None });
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
            say(
                &mut self.accept_peers,
                Some(&spec.accept_peers[..]).filter(|all| !all.is_empty()),
                by,
                "acceptPeers",
                PartialEq::eq,
            ),
            say(&mut self.siblings, spec.siblings.as_ref(), by, "siblings", PartialEq::eq),
        ];
        let fields =
            [About::Gateways, About::Routes, About::GuestRoutes, About::AcceptPeers, About::Siblings];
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
