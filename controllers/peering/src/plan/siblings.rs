//! `siblings: Isolated`, which the router must hold too while kube-ovn rewrites a subnet's ACLs.

use std::collections::BTreeSet;

use marline_api::{Cidr, foreign::kube_ovn::PolicyRoute};

use super::{
    guards::{self, priority::KEPT_APART},
    ledger::Room,
    router::Router,
};
use crate::ovn::matches::{Action, Grain, Match};

/// Drops what the ACLs drop. Two subnets that their owner has opened to each other by hand stay open.
pub fn policies(router: &Router<'_>, room: &mut Room) -> Vec<PolicyRoute> {
    if !router.is_isolated() {
        return Vec::new();
    }
    let cidrs: Vec<Cidr> = router.cidrs().copied().collect();
    let are_apart = |one: Cidr, other: Cidr| {
        one != other
            && one.family() == other.family()
            && !(router.lets_through(one, other) && router.lets_through(other, one))
    };
    // A gateway must be able to report that a packet is too big.
    let drop = |rule: Match, from: &[Cidr]| {
        let hops =
            router.gateways.values().filter(|it| !it.clients.is_empty()).flat_map(|it| it.hops.values());
        let gateways: BTreeSet<_> =
            hops.filter(|hop| from.contains(&hop.network)).map(|hop| hop.address).collect();
        rule.not_from(gateways).policy(KEPT_APART, Action::Drop)
    };
    let rules = |grain| {
        let sets: Vec<(Vec<Cidr>, Vec<Cidr>)> = match grain {
            Grain::Small => {
                let apart_from =
                    |from: Cidr| cidrs.iter().copied().filter(|to| are_apart(from, *to)).collect();
                cidrs.iter().map(|from| (vec![*from], apart_from(*from))).collect()
            }
            Grain::List => {
                let is_alone = |own: &Cidr| {
                    cidrs.iter().all(|other| {
                        other == own || other.family() != own.family() || are_apart(*own, *other)
                    })
                };
                let (alone, open): (Vec<_>, Vec<_>) = cidrs.iter().copied().partition(is_alone);
                vec![(cidrs.clone(), alone.clone()), (alone, open)]
            }
        };
        let rules = sets.iter().flat_map(|(from, to)| {
            Match::default().flows(grain, from, to).into_iter().map(|rule| drop(rule, from))
        });
        rules.collect()
    };
    guards::small_or_list(room, cidrs.len() * cidrs.len(), rules).1
}
