//! Which links stand and which prefixes they carry. Whatever is in place comes before whatever is new.

mod prefixes;
mod room;

use std::collections::HashSet;

use marline_api::{Cidr, peering::Reason};
use marline_kit::Verdict;

use super::{
    interconnect::{self, Allocator},
    ledger::Ledger,
    link::{End, Link, Origin, Path},
    router::Router,
    via::{self, Legs},
};
use crate::{Observed, ovn};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seniority {
    Established,
    Adopted,
    HalfWritten,
    New,
}

fn seniority(link: &Link<'_>) -> Seniority {
    let any = |origin| link.ends.iter().any(|end| end.origin == origin);
    match interconnect::is_held(link) {
        true if any(Origin::Ours) => Seniority::Established,
        true => Seniority::Adopted,
        false if any(Origin::Ours) || any(Origin::HandMade) => Seniority::HalfWritten,
        false => Seniority::New,
    }
}

/// Decides every link, and every path through a hub, and returns what each router has taken on.
pub fn admit<'a>(
    links: &mut [Link<'a>],
    paths: &mut [Link<'a>],
    routers: &[Router<'a>],
    observed: &Observed,
) -> Vec<Ledger> {
    let mut admission = Admission {
        routers,
        observed,
        ledgers: routers.iter().map(Ledger::new).collect(),
        allocator: Allocator::new(observed),
        ports: HashSet::new(),
    };
    let is_unreviewed = |link: &Link<'_>| link.ends.iter().any(|end| end.quota.is_some());
    links.sort_by_cached_key(|link| (seniority(link), is_unreviewed(link), link.since));
    paths.sort_by_key(|path| path.since);
    let live = links.partition_point(|link| seniority(link) <= Seniority::Adopted);

    for link in &mut links[..live] {
        admission.keep(link);
    }
    for link in links[..live].iter_mut().filter(|link| link.stands) {
        link.each_way(|near, far| admission.route_offers(near, far, |_, is_held| is_held));
    }
    admission.carry(paths, links, true);
    for has_grown in [false, true] {
        for link in links[..live].iter_mut().chain(&mut *paths).filter(|link| link.stands) {
            admission.make_room_for_rules(link, Some(has_grown));
        }
    }
    for link in links[..live].iter_mut().filter(|link| link.stands) {
        link.each_way(|near, far| admission.route_offers(near, far, |_, is_held| !is_held));
    }
    for link in &mut links[live..] {
        admission.open(link);
    }
    admission.carry(paths, links, false);
    for link in links.iter_mut().chain(paths).filter(|link| link.stands) {
        link.each_way(|near, far| admission.make_room_for_tables(near, far));
    }
    interconnect::report_shared_blocks(links, routers);
    admission.ledgers
}

struct Admission<'p, 'a> {
    routers: &'p [Router<'a>],
    observed: &'p Observed,
    ledgers: Vec<Ledger>,
    allocator: Allocator<'p>,
    /// The names of the ports that this plan has handed out.
    ports: HashSet<String>,
}

impl<'a> Admission<'_, 'a> {
    /// A link that both Vpcs have stays, even if it could not be made today.
    fn keep(&mut self, link: &mut Link<'a>) {
        if self.is_within_quota(link) && (seniority(link) == Seniority::Established || self.fits(link)) {
            self.has_own_ports(link);
            self.allocator.assign(link, self.routers);
            self.enter(link);
        }
    }

    /// A new link is made whole or not at all.
    fn open(&mut self, link: &mut Link<'a>) {
        if !self.overlaps(link, |_, _| true)
            && self.is_within_quota(link)
            && self.fits(link)
            && self.has_own_ports(link)
            && self.allocator.assign(link, self.routers)
        {
            self.enter(link);
            link.each_way(|near, far| self.route_offers(near, far, |_, _| true));
            self.make_room_for_rules(link, None);
        }
    }

    /// Routes what hubs carry between their spokes: that which is in place, or the rest.
    fn carry(&mut self, paths: &mut [Link<'a>], links: &[Link<'a>], held: bool) {
        if paths.is_empty() {
            return;
        }
        let legs = Legs::new(links);
        for path in paths {
            let Path::Via(hub) = path.path else { continue };
            let gateway = match legs.consent(&path.ends, (hub, &self.routers[hub])) {
                Ok(gateway) => gateway,
                Err(refusals) => {
                    let told = path.ends.iter_mut().zip(refusals).filter(|_| !held);
                    told.for_each(|(end, refusal)| end.problems.push(refusal));
                    continue;
                }
            };
            let is_carried = |spoke, cidr: Cidr| legs.carries(hub, gateway, spoke, cidr);
            let is_new = !held && !path.stands;
            if is_new {
                path.ends.iter_mut().for_each(|end| end.addresses.clear());
                if self.overlaps(path, is_carried) {
                    continue;
                }
            }
            legs.address(path, hub);
            path.each_way(|near, far| {
                let (spoke, done) = (near.router, near.routed.clone());
                self.route_offers(near, far, |cidr, is_held| {
                    is_carried(spoke, cidr) && !done.contains(&cidr) && (is_held || !held)
                });
                let stranded = near.offers.iter().filter(|offer| !held && !is_carried(spoke, offer.cidr));
                let problems: Vec<_> =
                    stranded.filter_map(|offer| via::stranded(*offer, gateway, near, far)).collect();
                near.problems.extend(problems);
            });
            path.stands = !held || path.ends.iter().any(|end| !end.routed.is_empty());
            if is_new {
                self.make_room_for_rules(path, None);
            }
        }
    }

    fn enter(&mut self, link: &mut Link<'a>) {
        link.stands = true;
        link.each_way(|near, far| {
            let (router, remote) = (&self.routers[near.router], self.routers[far.router].name);
            self.ledgers[near.router].add_link(router, near, remote);
            self.ports.insert(ovn::port(router.name, remote));
        });
    }

    fn is_within_quota(&self, link: &mut Link<'a>) -> bool {
        let mut is_within = true;
        link.each_way(|near: &mut End<'a>, far| {
            let namespace = &near.terms.tenant_namespace;
            let Some(quota) =
                near.quota.filter(|quota| self.ledgers[near.router].accepted(namespace) >= *quota)
            else {
                return;
            };
            is_within = false;
            let why = format!("namespace {namespace} has its {quota} links by acceptPeers already");
            let ours =
                format!("{} is not linked, as {why}: raise maxPerNamespace, or add it to peers", near.peer());
            near.problems.push(Verdict::waiting(Reason::TooManyPeers, ours));
            let theirs =
                format!("{} is not linked, as {why}: give up another, or ask to be named there", far.peer());
            far.problems.push(Verdict::stalled(Reason::TooManyPeers, theirs));
        });
        is_within
    }

    fn has_own_ports(&self, link: &mut Link<'a>) -> bool {
        let [low, high] = link.ends.each_ref().map(|end| self.routers[end.router].name);
        let taken = [(low, high), (high, low)].into_iter().find(|(vpc, remote)| {
            let port = ovn::port(vpc, remote);
            self.observed.usage.port_is_taken(vpc, remote)
                || self.ports.contains(&port)
                || port == ovn::port(remote, vpc)
        });
        let Some((vpc, remote)) = taken else { return true };
        link.tell_both(|peer| {
            let port = ovn::port(vpc, remote);
            let message = format!(
                "the link to {peer} needs the router port name {port}, which kube-ovn also gives to another port: \
                 rename one of the Vpcs, or the Subnet of that name"
            );
            Verdict::stalled(Reason::PortNameConflict, message)
        });
        false
    }
}
