//! Destinations beyond the subnets: transit over a link, local transit and plain routes.
//!
//! All three want a route, and a destination has one next hop, so they are granted together.

use std::{collections::BTreeMap, net::IpAddr};

use marline_api::{Cidr, peering::Reason};
use marline_kit::Verdict;

use super::{
    gateway,
    ledger::Ledger,
    link::{End, Link},
    router::{Router, RouterId},
};
use crate::ovn::entries::Route;

struct Wish<'a> {
    route: Route,
    source: Source<'a>,
}

enum Source<'a> {
    Link { link: usize, end: usize },
    Gateway(&'a str),
    Plain,
}

pub fn grant<'a>(links: &mut [Link<'a>], routers: &mut [Router<'a>], ledgers: &[Ledger]) {
    let mut wishes = BTreeMap::<RouterId, Vec<Wish<'a>>>::new();
    for (position, link) in links.iter_mut().enumerate().filter(|(_, link)| link.stands) {
        let mut end = 0;
        link.each_way(|client, host| {
            for route in permitted(client, host, &routers[host.router], &ledgers[host.router]) {
                let source = Source::Link { link: position, end };
                wishes.entry(client.router).or_default().push(Wish { route, source });
            }
            end += 1;
        });
    }
    for (id, router) in routers.iter_mut().enumerate() {
        let mut wishes = wishes.remove(&id).unwrap_or_default();
        wishes.extend(local_wishes(router));
        wishes.sort_by_cached_key(|wish| !router.holds(wish.route));

        let mut granted = BTreeMap::new();
        for Wish { route, source } in wishes {
            let adopted =
                |via| matches!(source, Source::Link { link, end } if links[link].ends[end].adopts(via));
            let verdict = claim(route, &mut granted, router, &ledgers[id], adopted);
            match (source, verdict) {
                (Source::Link { link, end }, Ok(())) => {
                    links[link].ends[end].transit.insert(route.cidr);
                }
                (Source::Link { link, end }, Err(problem)) => {
                    links[link].ends[end].transit_problems.push(problem);
                }
                (Source::Gateway(name), Ok(())) => {
                    router.local_routes.insert(route);
                    router.gateways.entry(name).or_default().granted.insert(route.cidr);
                }
                (Source::Gateway(_), Err(problem)) => router.gateway_problems.push(problem),
                (Source::Plain, Ok(())) => {
                    router.local_routes.insert(route);
                }
                (Source::Plain, Err(problem)) => router.route_problems.push(problem),
            }
        }
    }
}

/// The client's routes for those of its `transitTo` that the host allows and can carry.
fn permitted(client: &mut End<'_>, host: &mut End<'_>, router: &Router<'_>, ledger: &Ledger) -> Vec<Route> {
    let peer = client.peer();
    let mut wished = Vec::new();
    for &destination in client.terms.transit_to.iter().flatten() {
        let family = destination.family();
        let allowed = host.terms.allow_transit.as_ref();
        let allowed =
            allowed.filter(|allowed| allowed.destinations.iter().any(|range| range.covers(destination)));
        let gateway = allowed.and_then(|allowed| router.gateways.get(allowed.gateway.as_str()));
        let why = match (allowed, host.address(family)) {
            (None, _) => {
                format!("{peer} does not allow it: ask for it in that side's allowTransit, or remove it")
            }
            _ if ledger
                .holder(router, destination)
                .is_some_and(|holder| holder.cidr().covers(destination)) =>
            {
                format!(
                    "it lies in a network of {peer} or of its peers, which transit never opens: peer with that VPC"
                )
            }
            (Some(allowed), _) if !gateway.is_some_and(|gateway| gateway.hops.contains_key(&family)) => {
                let message = format!("{peer} has no usable {family} gateway for {destination} yet");
                client.transit_problems.push(Verdict::waiting(Reason::InvalidGateway, message));
                let (name, client) = (&allowed.gateway, host.peer());
                let message = format!(
                    "gateway {name} has no usable {family} address for transit from {client}: add one"
                );
                host.transit_problems.push(Verdict::stalled(Reason::InvalidGateway, message));
                continue;
            }
            (Some(_), Some(via)) if client.routed.iter().any(|own| own.family() == family) => {
                wished.push(Route::to(destination, via));
                continue;
            }
            (Some(_), _) => {
                format!("{peer} routes no {family} subnet of ours, so nothing could use it: offer one")
            }
        };
        let message = format!("no transit to {destination}, as {why}");
        client.transit_problems.push(Verdict::stalled(Reason::TransitNotAllowed, message));
    }
    wished
}

fn local_wishes<'a>(router: &mut Router<'a>) -> Vec<Wish<'a>> {
    let mut wishes = Vec::new();
    for (name, gateway) in &router.gateways {
        for &destination in &gateway.wanted {
            let route =
                gateway.hops.get(&destination.family()).map(|hop| Route::to(destination, hop.address));
            wishes.extend(route.map(|route| Wish { route, source: Source::Gateway(name) }));
        }
    }
    let plain = router.terms.as_ref().and_then(|terms| Some(terms.routes.as_ref()?.value));
    for route in plain.unwrap_or_default().iter().map(|route| Route::to(route.cidr, route.next_hop_ip.0)) {
        // The external network is not ours to know.
        let external = router.vpc.spec.enable_external && !router.cidrs().any(|own| own.contains(route.via));
        match gateway::locate(router, route.via) {
            Err(why) if !external => {
                let message =
                    format!("the route to {} is not written, as {why}: correct its nextHopIP", route.cidr);
                router.route_problems.push(Verdict::stalled(Reason::InvalidRoute, message));
            }
            _ => wishes.push(Wish { route, source: Source::Plain }),
        }
    }
    wishes
}

fn claim(
    route: Route,
    granted: &mut BTreeMap<Cidr, IpAddr>,
    router: &Router<'_>,
    ledger: &Ledger,
    is_adopted: impl Fn(IpAddr) -> bool,
) -> Result<(), Verdict> {
    let Route { cidr, via, .. } = route;
    let rival = granted.get(&cidr).copied().filter(|other| *other != via);
    let why = if let Some(holder) = ledger.holder(router, cidr).filter(|holder| holder.cidr().covers(cidr)) {
        format!("it would divert traffic for {holder}: remove it")
    } else if let Some(other) = rival.or_else(|| router.foreign_rival(route, is_adopted)) {
        format!("that destination has the next hop {other} already: remove one of the two")
    } else {
        granted.insert(cidr, via);
        return Ok(());
    };
    Err(Verdict::stalled(Reason::InvalidRoute, format!("the route to {cidr} is not written, as {why}")))
}
