//! Which links stand and which prefixes they carry. Whatever is in place comes before whatever is new.

use std::collections::HashSet;

use marline_api::{Cidr, peering::Reason};
use marline_kit::Verdict;

use super::{
    interconnect::{self, Allocator},
    ledger::{Holder, Ledger, MAX_PEERS, MAX_PREFIXES},
    link::{End, Link, Offer, Origin, Overlap},
    router::Router,
};
use crate::{
    Observed,
    ovn::{self, entries::Route},
};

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

/// Decides every link, and returns what each router has taken on.
pub fn admit<'a>(links: &mut [Link<'a>], routers: &[Router<'a>], observed: &Observed) -> Vec<Ledger> {
    let mut admission = Admission {
        routers,
        observed,
        ledgers: routers.iter().map(Ledger::new).collect(),
        allocator: Allocator::new(observed),
        ports: HashSet::new(),
    };
    links.sort_by_cached_key(|link| (seniority(link), link.since));
    let (live, new) = links.split_at_mut(links.partition_point(|link| seniority(link) <= Seniority::Adopted));

    for link in &mut *live {
        admission.keep(link);
    }
    for held in [true, false] {
        for link in live.iter_mut().filter(|link| link.stands) {
            link.each_way(|near, far| admission.route_offers(near, far, Some(held)));
        }
    }
    for link in new {
        admission.open(link);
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
        if seniority(link) == Seniority::Established || self.fits(link) {
            self.has_own_ports(link);
            self.allocator.assign(link, self.routers);
            self.enter(link);
        }
    }

    /// A new link is made whole or not at all.
    fn open(&mut self, link: &mut Link<'a>) {
        let mut overlaps = false;
        link.each_way(|near, far| {
            for offer in near.offers.clone() {
                overlaps |= self.collides(offer, near, far);
            }
        });
        if !overlaps
            && self.fits(link)
            && self.has_own_ports(link)
            && self.allocator.assign(link, self.routers)
        {
            self.enter(link);
            link.each_way(|near, far| self.route_offers(near, far, None));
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

    fn fits(&self, link: &mut Link<'a>) -> bool {
        let mut fits = true;
        link.each_way(|near, far| {
            let (router, ledger) = (&self.routers[near.router], &self.ledgers[near.router]);
            let (reason, limit) = if ledger.links >= MAX_PEERS {
                (Reason::TooManyPeers, format!("{MAX_PEERS} links"))
            } else if !ledger.has_room_for(router, near, self.routers[far.router].name) {
                (Reason::TooManyPrefixes, "1 MiB of routes and policies".into())
            } else {
                return;
            };
            fits = false;
            let ours = format!(
                "this VPC is at its limit of {limit}, so {} is not linked: remove a peer",
                near.peer()
            );
            near.problems.push(Verdict::stalled(reason, ours));
            far.problems
                .push(Verdict::waiting(reason, format!("{} has no room for another link", far.peer())));
        });
        fits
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

    /// Routes the near side's offers in the far router: all of them, or only those that it does or does not hold.
    fn route_offers(&mut self, near: &mut End<'a>, far: &mut End<'a>, held: Option<bool>) {
        for offer @ Offer { cidr, subnet, .. } in near.offers.clone() {
            // A family without addresses has been reported already.
            let Some(via) = near.address(cidr.family()) else { continue };
            let other_pass =
                held.is_some_and(|held| held != self.routers[far.router].holds(Route::to(cidr, via)));
            if other_pass || self.collides(offer, near, far) {
                continue;
            }
            let limit = if near.routed.len() >= MAX_PREFIXES {
                format!("a link carries at most {MAX_PREFIXES} prefixes each way")
            } else if !self.ledgers[far.router].add_prefix(cidr, far) {
                "a Vpc holds at most 1 MiB of routes and policies".into()
            } else {
                near.routed.insert(cidr);
                continue;
            };
            let ours = format!(
                "subnet {subnet} ({cidr}) is withheld from {}, as {limit}: offer fewer subnets",
                near.peer()
            );
            near.problems.push(Verdict::stalled(Reason::TooManyPrefixes, ours));
            let theirs = format!("{cidr} of {} is not routed, as {limit}", far.peer());
            far.problems.push(Verdict::waiting(Reason::TooManyPrefixes, theirs));
        }
    }

    /// Reports what stands in the way of an offer in the far router. Only that router's tenant learns what.
    fn collides(&self, offer: Offer<'_>, near: &mut End<'a>, far: &mut End<'a>) -> bool {
        let (router, Offer { cidr, subnet, created }) = (&self.routers[far.router], offer);
        let holder = self.ledgers[far.router].holder(router, cidr);
        // A subnet that is added under a live link pushes the peer's out, through no fault of the peer's.
        let is_live = !near.addresses.is_empty();
        let pushed_out = is_live && matches!(holder, Some(Holder::Subnet(own, _)) if own.created > created);
        let holder = holder.map(|holder| holder.to_string()).or_else(|| rival_route(router, cidr, near, far));
        let Some(holder) = holder else { return false };

        let (receiver, sender) = (near.peer(), far.peer());
        let to_sender = format!(
            "subnet {subnet} ({cidr}) overlaps a network that {receiver} uses: \
             leave it out with subnets, or give it another range"
        );
        let to_receiver =
            format!("{cidr} of {sender} overlaps {holder}: one of the two must move or be left out");
        let overlap =
            Overlap { sender: self.routers[near.router].name.into(), receiver: router.name.into(), cidr };
        for (end, at_fault, message) in [(near, !pushed_out, to_sender), (far, pushed_out, to_receiver)] {
            let verdict = if at_fault { Verdict::stalled } else { Verdict::waiting };
            end.overlaps.push((overlap.clone(), message.clone()));
            end.problems.push(verdict(Reason::CidrOverlap, message));
        }
        true
    }
}

/// A route that is in place, is meant to stay, and would lose its traffic to a new prefix.
fn rival_route(router: &Router<'_>, cidr: Cidr, near: &End<'_>, far: &End<'_>) -> Option<String> {
    let over_the_link = Route::to(cidr, near.address(cidr.family()).unwrap_or(cidr.net().addr()));
    // Someone else's more specific route is their way of steering the peer's traffic, and goes on working.
    let foreign = router.foreign_rival(over_the_link, |via| far.adopts(via)).map(|via| Route::to(cidr, via));
    let declared = || {
        let mut ours = router.our_routes_within(cidr).filter(|route| *route != over_the_link);
        ours.find(|route| router.declares_route(route.cidr, near.router))
    };
    let Route { cidr, via, .. } = foreign.or_else(declared)?;
    Some(format!("this VPC's route to {cidr} via {via}"))
}
