//! Which networks each side offers, and which of them the other side accepts.

use marline_api::{Cidr, peering::Reason};
use marline_kit::Verdict;

use super::{
    inbound,
    link::{End, Link, Offer, Path},
    router::Router,
};
use crate::{
    Observed,
    settings::{v4, v6},
};

pub fn match_offers<'a>(links: &mut [Link<'a>], routers: &[Router<'a>], observed: &Observed) {
    for link in links.iter_mut().filter(|link| link.path != Path::Unclear) {
        link.each_way(|near, far| {
            for offer in offered(near, &routers[near.router]) {
                match refusal(offer.cidr, far, observed) {
                    None => near.offers.push(offer),
                    Some(refusal) => refuse(offer, &refusal, near, far),
                }
            }
        });
    }
}

fn offered<'a>(end: &mut End<'a>, router: &Router<'a>) -> Vec<Offer<'a>> {
    let chosen = end.terms.subnets.as_ref().map(|names| {
        let find = |name: &str| {
            let found = router.network(name);
            if found.is_none() {
                let message = format!(
                    "this VPC has no subnet {name}: create it, or correct subnets for {}",
                    end.peer()
                );
                end.problems.push(Verdict::waiting(Reason::SubnetNotFound, message));
            }
            found
        };
        names.iter().map(marline_api::ObjectName::as_str).filter_map(find).collect::<Vec<_>>()
    });
    let mut chosen = chosen.unwrap_or_else(|| (0..router.networks.len()).collect());
    chosen.sort_unstable();
    chosen.dedup();
    inbound::resolve(end, router, &chosen);

    let mut offers = Vec::new();
    for network in chosen.into_iter().map(|position| &router.networks[position]) {
        if let Some(why) = &network.detached {
            let message = format!(
                "subnet {} has no port on this VPC's router, and is withheld from {}, as {why}, or leave it out with subnets",
                network.name,
                end.peer()
            );
            end.problems.push(Verdict::stalled(Reason::SubnetNotAttached, message));
        } else {
            offers.extend(network.cidrs.iter().map(|&cidr| Offer {
                cidr,
                subnet: network.name,
                created: network.created,
            }));
        }
    }
    offers
}

/// Tells both sides of a link on which one has only IPv4, and the other only IPv6.
pub fn report_idle(links: &mut [Link<'_>]) {
    for link in links.iter_mut().filter(|link| link.stands) {
        let has_transit = link.ends.iter().any(|end| {
            !end.transit.is_empty() || end.terms.allow_transit.as_ref().is_some_and(|it| it.to_peers)
        });
        link.each_way(|near, far| {
            let family = |end: &End<'_>| {
                let first = end.offers.first()?.cidr.family();
                end.offers.iter().all(|offer| offer.cidr.family() == first).then_some(first)
            };
            if let (Some(ours), Some(theirs), false) = (family(near), family(far), has_transit)
                && ours != theirs
            {
                let message = format!(
                    "this VPC offers only {ours} and {} only {theirs}, so nothing can pass: offer a subnet of the other family",
                    near.peer()
                );
                near.problems.push(Verdict::stalled(Reason::NoCommonFamily, message));
            }
        });
    }
}

enum Refusal {
    /// No `acceptCIDRs` can admit it.
    Reserved(&'static str, Cidr),
    /// `acceptCIDRs` could.
    Unwanted(&'static str),
}

fn refusal(cidr: Cidr, receiver: &End<'_>, observed: &Observed) -> Option<Refusal> {
    let clash = |networks: &[Cidr]| networks.iter().copied().find(|network| network.overlaps(cidr));
    let within = |ranges: &[Cidr]| ranges.iter().any(|range| range.covers(cidr));
    if let Some(join) = clash(&observed.join_cidrs) {
        return Some(Refusal::Reserved("kube-ovn's join network", join));
    }
    if let Some(pool) = clash(&observed.settings.pools()) {
        return Some(Refusal::Reserved("the interconnect pool", pool));
    }
    let private =
        [v4([10, 0, 0, 0], 8), v4([172, 16, 0, 0], 12), v4([192, 168, 0, 0], 16), v6([0xfc00, 0, 0], 7)];
    match &receiver.terms.accept_cidrs {
        Some(accepted) => (!within(accepted)).then_some(Refusal::Unwanted("lies outside acceptCIDRs")),
        None if !within(&private) => Some(Refusal::Unwanted("is not a private range")),
        None => {
            clash(&observed.cluster_cidrs).map(|_| Refusal::Unwanted("overlaps the pod or Service network"))
        }
    }
}

fn refuse(Offer { cidr, subnet, .. }: Offer<'_>, refusal: &Refusal, near: &mut End<'_>, far: &mut End<'_>) {
    let (receiver, sender) = (near.peer(), far.peer());
    let (why, our_fix, their_fix) = match refusal {
        Refusal::Reserved(what, network) => {
            (format!("overlaps {what}, {network}"), "give it another range", "only its owner can move it")
        }
        Refusal::Unwanted(why) => {
            ((*why).into(), "ask the peer to add it to acceptCIDRs", "add it to acceptCIDRs if you want it")
        }
    };
    near.problems.push(Verdict::stalled(
        Reason::PrefixNotAccepted,
        format!("{receiver} does not accept subnet {subnet}, as {cidr} {why}: leave it out with subnets, or {our_fix}"),
    ));
    far.problems.push(Verdict::waiting(
        Reason::PrefixNotAccepted,
        format!("{sender} offers {cidr}, which {why} and is not routed: {their_fix}"),
    ));
}
