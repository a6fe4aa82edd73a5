//! Which links a plan can judge without knowing all about the router at their other end.
//!
//! Whoever holds a prefix keeps it, so a link whose every prefix is in place depends on no other link. Any other
//! may, and then all of its routers must be planned together.

use super::{
    desired::Progress,
    link::{Origin, Side, Topology},
    status,
};
use crate::ovn::entries::Route;

/// The names of the routers of each link that touches the focus and is not at rest.
pub fn unsettled(topology: &Topology<'_, '_>, progress: &[Progress]) -> Vec<Vec<String>> {
    let restless = topology.sides().filter_map(|side| {
        let routers =
            [side.near.router, side.far.router].into_iter().chain(side.hub).map(|id| &topology.routers[id]);
        let matters = routers.clone().any(|router| router.is_in_focus);
        let is_awaited = || !progress.is_empty() && status::awaited(topology, progress, side).is_some();
        (matters && (!is_in_place(topology, side) || is_awaited()))
            .then(|| routers.map(|it| it.name.into()).collect())
    });
    restless.collect()
}

fn is_in_place(topology: &Topology<'_, '_>, Side { near, far, stands, hub }: Side<'_, '_>) -> bool {
    let mut routes = far
        .routed
        .iter()
        .chain(&near.transit)
        .map(|cidr| Some(Route::to(*cidr, far.address(cidr.family())?)));
    stands
        && near.problems.is_empty()
        && near.transit_problems.is_empty()
        && (hub.is_some() || (near.origin == Origin::Ours && near.found == near.addresses))
        && routes.all(|route| route.is_some_and(|route| topology.routers[near.router].holds(route)))
}
