//! Which of a side's prefixes the other side's router takes, and what stands in the way of the rest.

use marline_api::{Cidr, peering::Reason};
use marline_kit::Verdict;

use super::Admission;
use crate::{
    ovn::entries::Route,
    plan::{
        ledger::{Holder, MAX_PREFIXES},
        link::{End, Link, Offer, Overlap},
        router::{Router, RouterId},
    },
};

impl<'a> Admission<'_, 'a> {
    /// Reports every offer that collides, among those of each router that `counts` picks.
    pub(super) fn overlaps(&self, link: &mut Link<'a>, counts: impl Fn(RouterId, Cidr) -> bool) -> bool {
        let mut overlaps = false;
        link.each_way(|near, far| {
            for offer in near.offers.clone() {
                overlaps |= counts(near.router, offer.cidr) && self.collides(offer, near, far);
            }
        });
        overlaps
    }

    /// Routes the near side's offers in the far router: those that `is_due` picks, given whether it holds them.
    pub(super) fn route_offers(
        &mut self,
        near: &mut End<'a>,
        far: &mut End<'a>,
        is_due: impl Fn(Cidr, bool) -> bool,
    ) {
        for offer @ Offer { cidr, subnet, .. } in near.offers.clone() {
            // A family without addresses has been reported already.
            let Some(via) = near.address(cidr.family()) else { continue };
            let is_held = self.routers[far.router].holds(Route::to(cidr, via));
            if !is_due(cidr, is_held) || self.collides(offer, near, far) {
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
        ours.find(|route| router.declared_routes(near.router).any(|declared| declared == route.cidr))
    };
    // Nobody has reviewed what standing consent brings, so it may not even take a part of a route.
    if foreign.is_none() && far.quota.is_some() && !router.holds(over_the_link) {
        let mut all = router.declared_routes(near.router).chain(router.foreign_routes());
        if let Some(route) = all.find(|route| !route.is_default() && route.overlaps(cidr)) {
            return Some(format!("this VPC's route to {route}"));
        }
    }
    let Route { cidr, via, .. } = foreign.or_else(declared)?;
    Some(format!("this VPC's route to {cidr} via {via}"))
}
