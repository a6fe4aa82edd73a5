//! The first layer: a Vpc's links and static routes.

use marline_api::foreign::kube_ovn::{LinkEnd, StaticRoute};

use super::{
    desired::Wanted,
    gateway::Hop,
    link::{Side, Topology},
    router::RouterId,
};
use crate::ovn::entries::{By, Route};

pub fn links(topology: &Topology<'_, '_>, id: RouterId) -> Wanted<LinkEnd> {
    let mut wanted = Wanted::default();
    for Side { near, far, .. } in topology.standing(id) {
        let remote_vpc = Some(topology.routers[far.router].name.into());
        let entry = LinkEnd { remote_vpc, local_connect_ip: Some(near.connect_ip()), ..LinkEnd::default() };
        wanted.add(Some(far.router), [entry]);
    }
    wanted
}

pub fn routes(topology: &Topology<'_, '_>, id: RouterId) -> Wanted<StaticRoute> {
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
        wanted.add(Some(far.router), over_the_link.chain(into_the_gateway).map(Route::entry));
    }
    wanted.add(None, router.local_routes.iter().map(|route| route.entry()));
    wanted
}

/// The near side's gateway addresses that the far side's transit goes through.
pub fn transit_hops<'p>(
    topology: &Topology<'p, '_>,
    Side { near, far, .. }: Side<'p, '_>,
) -> impl Iterator<Item = Hop> {
    let gateways = &topology.routers[near.router].gateways;
    let gateway =
        near.terms.allow_transit.as_ref().and_then(|allowed| gateways.get(allowed.gateway.as_str()));
    let hops = gateway.into_iter().flat_map(|gateway| gateway.hops.values().copied());
    hops.filter(|hop| far.transit.iter().any(|destination| destination.family() == hop.network.family()))
}
