//! Lays the wanted entries over each Vpc and Subnet, around other people's.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use kube::{Resource, ResourceExt};
use marline_api::{
    foreign::kube_ovn::{Acl, Subnet, Vpc},
    peering::{Guests, Reason},
};
use marline_kit::{Obstacle, Owned, Verdict, is_paused};

use super::{Plan, Update, guards, isolation, link::Topology, router::RouterId, routing, steps};
use crate::{
    Observed,
    marks::{self, SubnetMark, VpcMark},
    ovn::{
        entries::{self, Entry, text},
        matches::is_drop,
        rejected,
    },
};

/// Entries that a list should have, each with the peer that it is for.
pub struct Wanted<T> {
    pub entries: Vec<T>,
    peers: Vec<Option<RouterId>>,
}

impl<T> Default for Wanted<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), peers: Vec::new() }
    }
}

impl<T> Wanted<T> {
    pub fn add(&mut self, peer: Option<RouterId>, entries: impl IntoIterator<Item = T>) {
        self.entries.extend(entries);
        self.peers.resize(self.entries.len(), peer);
    }

    fn map<U>(self, convert: impl Fn(&T) -> U) -> Wanted<U> {
        Wanted { entries: self.entries.iter().map(convert).collect(), peers: self.peers }
    }
}

impl<T: Entry> Wanted<T> {
    /// Brings a list and its mark in line. What an adopted link needs becomes ours, and so goes with it.
    fn lay_over(&self, list: &mut Vec<T>, owned: &mut Owned, progress: &mut Progress) {
        let present: HashSet<_> = list.iter().map(T::hash).collect();
        for (entry, peer) in self.entries.iter().zip(&self.peers) {
            let (Some(peer), hash) = (peer, entry.hash()) else { continue };
            if progress.adopted.contains(peer) {
                owned.adopt(hash);
            }
            if !present.contains(&hash) {
                progress.unwritten.insert(*peer);
            }
        }
        (*list, *owned) = owned.merge(list, &self.entries, T::hash);
    }
}

/// How far one router is from what is wanted.
#[derive(Default)]
pub struct Progress {
    /// The peers whose links were made by hand.
    adopted: BTreeSet<RouterId>,
    /// The peers for which an entry is still missing.
    pub unwritten: BTreeSet<RouterId>,
    /// What holds back Ready.
    pub problems: Vec<Verdict>,
    /// What makes `Isolated` false.
    pub leaks: Vec<Verdict>,
    /// What makes `Unobstructed` false, and `GatewayReserved`.
    pub obstructions: Vec<Verdict>,
    pub unreserved: Option<Verdict>,
    /// What makes `GuestRoutes` false.
    pub guest_problems: Vec<Verdict>,
    pub guests: Guests,
}

/// Plans the writes to every Vpc and Subnet, and returns each router's progress.
pub fn write_out(topology: &Topology<'_, '_>, observed: &Observed, plan: &mut Plan) -> Vec<Progress> {
    let mut all: Vec<_> = topology.routers.iter().map(|_| Progress::default()).collect();
    for (id, router) in topology.focus() {
        let adopted = topology.standing(id).filter(|side| side.near.is_adopted).map(|side| side.far.router);
        let mut progress = Progress { adopted: adopted.collect(), ..Progress::default() };
        let vpc = desired_vpc(topology, id, observed, &mut progress);
        progress.leaks.extend(isolation::overriding(&vpc));
        progress.problems.extend(rejected::in_vpc(&vpc.spec).map(|why| invalid("Vpc", router.name, &why)));
        plan.vpcs.extend(update(router.vpc, vpc, observed, &mut progress.problems));

        for network in &router.networks {
            let (mut allow, acls) = (Wanted::default(), isolation::acls(topology, id, network));
            if router.terms.is_some() && network.subnet.spec.private {
                allow = isolation::neighbours(topology, id, network).map(ToString::to_string);
            }
            let subnet = desired_subnet(network.subnet, &allow, &acls, &mut progress);
            progress.leaks.extend(isolation::widening(network.name, &subnet, &allow.entries));
            let rejection = rejected::in_subnet(&subnet, router.vpc);
            progress.problems.extend(rejection.map(|why| invalid("Subnet", &subnet.name_any(), &why)));
            plan.subnets.extend(update(network.subnet, subnet, observed, &mut progress.problems));
        }
        all[id] = progress;
    }
    // A Subnet may outlive its Vpc, with our entries still in it.
    for orphan in observed.subnets.values().filter(|subnet| !observed.vpcs.contains_key(&subnet.spec.vpc)) {
        let subnet = desired_subnet(orphan, &Wanted::default(), &Wanted::default(), &mut Progress::default());
        plan.subnets.extend(update(orphan, subnet, observed, &mut Vec::new()));
    }
    all
}

fn desired_vpc(
    topology: &Topology<'_, '_>,
    id: RouterId,
    observed: &Observed,
    progress: &mut Progress,
) -> Vpc {
    let router = &topology.routers[id];
    let mut vpc = Vpc::clone(router.vpc);
    let VpcMark { links: marked, mut routes, .. } = router.mark.clone();
    let links = topology
        .standing(id)
        .filter(|side| side.hub.is_none())
        .map(|side| (topology.routers[side.far.router].name.into(), side.near.connect_ip()));
    let links: BTreeMap<String, _> = links.collect();

    // A link is ours by its remote name, so that an edited or bare address is replaced.
    let is_ours = |remote: &str| marked.contains_key(remote) || links.contains_key(remote);
    let entries = vpc.spec.vpc_peerings.iter().filter(|entry| is_ours(text(entry.remote_vpc.as_ref())));
    let mut our_links = entries.map(Entry::hash).collect();
    routing::links(topology, id).lay_over(&mut vpc.spec.vpc_peerings, &mut our_links, progress);

    let adopting: Vec<_> = topology.standing(id).filter(|side| side.near.is_hand_made()).collect();
    for route in router.present.values().flatten() {
        if adopting.iter().any(|side| side.near.adopts(route.via)) {
            routes.adopt(route.hash);
        }
    }
    routing::routes(topology, id, progress).lay_over(&mut vpc.spec.static_routes, &mut routes, progress);
    vpc.spec
        .static_routes
        .iter_mut()
        .filter(|route| routes.contains(route.hash()))
        .for_each(entries::complete);

    // Nobody else writes these very policies, so they are ours even if the mark was lost.
    let guards = guards::policies(topology, id, observed, progress);
    let mut policies = router.mark.policies.clone();
    guards.entries.iter().for_each(|policy| policies.adopt(policy.hash()));
    guards.lay_over(&mut vpc.spec.policy_routes, &mut policies, progress);
    // kube-ovn adds them in this order.
    steps::sort_ours(&mut vpc.spec.policy_routes, &policies, |policy| !is_drop(policy));
    progress.leaks.extend(isolation::unguarded(router.vpc, &vpc, &links));

    let adopted = progress.adopted.iter().map(|peer| topology.routers[*peer].name.into()).collect();
    let rules = topology
        .standing(id)
        .filter_map(|side| Some((topology.routers[side.far.router].name.into(), side.near.rule_bytes?)));
    marks::write(
        &mut vpc,
        &VpcMark { links, adopted, routes, policies, retiring: Vec::new(), rules: rules.collect() },
    );
    vpc
}

fn desired_subnet(
    current: &Subnet,
    allow: &Wanted<String>,
    acls: &Wanted<Acl>,
    progress: &mut Progress,
) -> Subnet {
    let mut subnet = current.clone();
    let mut mark: SubnetMark = marks::read(current);
    allow.lay_over(&mut subnet.spec.allow_subnets, &mut mark.allow, progress);
    acls.lay_over(&mut subnet.spec.acls, &mut mark.acls, progress);
    marks::write(&mut subnet, &mark);
    subnet
}

/// The write that turns `current` into `desired`, if one is needed and allowed. Why it is not done yet goes
/// into `problems`.
pub fn update<K: Resource<DynamicType = ()> + PartialEq>(
    current: &Arc<K>,
    desired: K,
    observed: &Observed,
    problems: &mut Vec<Verdict>,
) -> Option<Update<K>> {
    let label = || format!("{} {}", K::kind(&()), marline_kit::Key::of(&**current));
    if is_paused(&**current) {
        problems.extend(Obstacle::Paused.verdict(label(), ""));
        return None;
    }
    if desired == **current {
        return None;
    }
    let obstacle = current.meta().uid.as_ref().and_then(|uid| observed.obstacles.get(uid)).cloned();
    let pending =
        || Verdict::waiting(Reason::AwaitingDataplane, format!("{} is about to be updated", label()));
    problems.push(obstacle.unwrap_or_else(pending));
    Some(Update { observed: current.clone(), desired })
}

fn invalid(kind: &str, name: &str, why: &str) -> Verdict {
    let message =
        format!("kube-ovn rejects all of {kind} {name}, because {why}: correct or remove that entry");
    Verdict::stalled(Reason::InvalidForeignEntry, message)
}
