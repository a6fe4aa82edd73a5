//! Whether a link, its rules and its routes in other tables fit into the two Vpcs.

use std::collections::BTreeSet;

use marline_api::peering::Reason;
use marline_kit::Verdict;

use super::Admission;
use crate::{
    ovn::{
        self,
        matches::{Grain, Match},
    },
    plan::{
        inbound::{self, Party},
        ledger::{MAX_PEERS, Room},
        link::{End, Link, Path},
    },
};

impl<'a> Admission<'_, 'a> {
    pub(super) fn fits(&self, link: &mut Link<'a>) -> bool {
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

    /// Closes a link whose rules do not fit. With `has_grown`, it looks only at ends whose rules have, or have not.
    pub(super) fn make_room_for_rules(&mut self, link: &mut Link<'a>, has_grown: Option<bool>) {
        let hub = if let Path::Via(hub) = link.path { Some(hub) } else { None };
        link.each_way(|near, far| {
            if near.admits.is_none() && hub.is_none() {
                return;
            }
            let (router, remote) = (&self.routers[near.router], self.routers[far.router].name);
            let [own, theirs] = [&*near, &*far].map(|end| end.offers.iter().map(|it| it.cidr).collect::<BTreeSet<_>>());
            let entering = Match::entering(&ovn::port(router.name, hub.map_or(remote, |hub| self.routers[hub].name)));
            let parties = [(&own, &near.admits), (&theirs, &far.admits)].map(|(cidrs, admits)| Party { cidrs, admits });
            let of_path = if hub.is_some() { Room::of_path(router.name, own.iter().chain(&theirs)) } else { 0 };
            let bytes = of_path + Room::of_policies(&inbound::policies(&entering, Grain::List, parties[0], parties[1]));
            if has_grown.is_some_and(|it| it != router.mark.rules.get(remote).is_none_or(|had| *had < bytes)) {
                return;
            }
            if self.ledgers[near.router].room.take(bytes) && hub.is_none_or(|hub| self.ledgers[hub].room.take(of_path)) {
                near.rule_bytes = Some(bytes);
                return;
            }
            near.is_closed = true;
            for end in [near, far] {
                let message = format!(
                    "nothing passes to or from {}, as the rules for it would take a Vpc past 1 MiB: use fewer \
                     subnets or rules, or join ports into ranges",
                    end.peer()
                );
                let verdict = if end.is_closed || end.admits.is_some() { Verdict::stalled } else { Verdict::waiting };
                end.problems.push(verdict(Reason::TooManyRules, message));
            }
        });
    }

    /// A subnet with a route table of its own sees no route of the main one.
    pub(super) fn make_room_for_tables(&mut self, near: &mut End<'a>, far: &End<'a>) {
        let router = &self.routers[near.router];
        let gateway =
            near.terms.allow_transit.as_ref().and_then(|it| router.gateways.get(it.gateway.as_str()));
        let hops = gateway.into_iter().flat_map(|gateway| gateway.hops.values()).map(|hop| &hop.network);
        for table in router.tables(near.routed.iter().chain(hops)) {
            let count = far.routed.len() + near.terms.transit_to.as_ref().map_or(0, Vec::len);
            if self.ledgers[near.router].room.take(Room::of_routes(count, table)) {
                near.tables.push(table);
            } else {
                let message = format!(
                    "route table {table} lacks the routes to {}, as a Vpc holds at most 1 MiB: use fewer tables",
                    near.peer()
                );
                near.problems.push(Verdict::stalled(Reason::TooManyPrefixes, message));
            }
        }
    }
}
