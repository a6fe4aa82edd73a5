//! The first layer: a Vpc's links and static routes.

use marline_api::{
    foreign::kube_ovn::{LinkEnd, StaticRoute},
    peering::Reason,
};
use marline_kit::Verdict;

use super::{
    desired::{Progress, Wanted},
    gateway::Hop,
    link::{Side, Topology},
    router::{Router, RouterId},
};
use crate::ovn::entries::{By, Entry, Route};

pub fn links(topology: &Topology<'_, '_>, id: RouterId) -> Wanted<LinkEnd> {
    let mut wanted = Wanted::default();
    for Side { near, far, .. } in topology.standing(id).filter(|side| side.hub.is_none()) {
        let remote_vpc = Some(topology.routers[far.router].name.into());
        let entry = LinkEnd { remote_vpc, local_connect_ip: Some(near.connect_ip()), ..LinkEnd::default() };
        wanted.add(Some(far.router), [entry]);
    }
    wanted
}

pub fn routes(topology: &Topology<'_, '_>, id: RouterId, progress: &mut Progress) -> Wanted<StaticRoute> {
    let router = &topology.routers[id];
    let mut wanted = Wanted::default();
    for side @ Side { near, far, .. } in topology.standing(id) {
        let over_the_link = far.routed.iter().chain(&near.transit);
        let over_the_link =
            over_the_link.filter_map(|&cidr| Some(Route::to(cidr, far.address(cidr.family())?)));

        // Policies run after routing, so even a rerouted packet needs a route. One by source leaves this
        // VPC's own default route to its owner.
        let into_the_gateway = transit_hops(topology, side).flat_map(|hop| {
            let clients = far.routed.iter().filter(move |cidr| cidr.family() == hop.network.family());
            clients.map(move |&cidr| Route { by: By::Source, cidr, via: hop.address })
        });
        let into_the_gateway =
            into_the_gateway.filter(|route| router.foreign_rival(*route, |_| false).is_none());
        wanted.add(Some(far.router), over_the_link.clone().chain(into_the_gateway).map(Route::entry));
        for table in &near.tables {
            wanted.add(
                Some(far.router),
                over_the_link.clone().filter_map(|it| repeat(router, it, table, progress)),
            );
        }
    }
    wanted.add(None, router.local_routes.iter().map(|route| route.entry()));
    for gateway in router.gateways.values() {
        let hop =
            |cidr: &marline_api::Cidr| Some(Route::to(*cidr, gateway.hops.get(&cidr.family())?.address));
        for table in router.tables(gateway.clients.iter()) {
            wanted
                .add(None, gateway.granted.iter().filter_map(|it| repeat(router, hop(it)?, table, progress)));
        }
    }
    wanted
}

/// A route in another table, unless someone else has one for that destination there.
fn repeat(router: &Router<'_>, route: Route, table: &str, progress: &mut Progress) -> Option<StaticRoute> {
    let mut entries =
        router.vpc.spec.static_routes.iter().filter(|entry| entry.route_table.as_deref() == Some(table));
    let rival = entries.find_map(|entry| {
        let other = Route::read_in(entry, table).filter(|it| (it.by, it.cidr) == (route.by, route.cidr))?;
        (other.via != route.via && !router.mark.routes.contains(entry.hash())).then_some(other.via)
    });
    let Some(via) = rival else { return Some(route.entry_in(table)) };
    let message =
        format!("route table {table} sends {} to {via}: remove that route, unless it is meant", route.cidr);
    progress.obstructions.push(Verdict::waiting(Reason::ForeignPolicy, message));
    None
}

/// The near side's gateway addresses that the far side's transit goes through.
pub fn transit_hops<'p>(
    topology: &Topology<'p, '_>,
    Side { near, far, .. }: Side<'p, '_>,
) -> impl Iterator<Item = Hop> {
    let hops = topology.gateway(near).into_iter().flat_map(|gateway| gateway.hops.values().copied());
    hops.filter(|hop| far.transit.iter().any(|destination| destination.family() == hop.network.family()))
}
