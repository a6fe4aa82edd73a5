//! Spoke to spoke through a hub's gateway: the hub's consent, and the hub's part of the way.

use std::collections::HashMap;

use marline_api::{Cidr, foreign::kube_ovn::PolicyRoute, peering::Reason};
use marline_kit::Verdict;

use super::{
    gateway::Gateway,
    guards::priority::VIA,
    link::{End, Link, Offer, Side, Topology},
    router::{Router, RouterId},
};
use crate::{
    observe::names,
    ovn::{
        self,
        matches::{Action, Grain, Match},
    },
};

/// The links that stand, by their two routers: the end of the first, and that of the second.
pub struct Legs<'l, 'a>(HashMap<(RouterId, RouterId), [&'l End<'a>; 2]>);

impl<'l, 'a> Legs<'l, 'a> {
    pub fn new(links: &'l [Link<'a>]) -> Self {
        let ends = links.iter().filter(|link| link.stands).flat_map(|Link { ends: [low, high], .. }| {
            [((low.router, high.router), [low, high]), ((high.router, low.router), [high, low])]
        });
        Self(ends.collect())
    }

    /// The gateway by which a hub joins the two ends, or for each end what it is told.
    pub fn consent<'r>(
        &self,
        ends: &[End<'a>; 2],
        (hub, router): (RouterId, &'r Router<'a>),
    ) -> Result<&'r Gateway, [Verdict; 2]> {
        let legs = ends.each_ref().map(|end| self.0.get(&(hub, end.router)));
        let allowed = legs.map(|leg| leg?[0].terms.allow_transit.as_ref().filter(|it| it.to_peers));
        let gateway = match allowed {
            [Some(one), Some(other)] if one.gateway == other.gateway => Some(&one.gateway),
            _ => None,
        };
        let usable =
            gateway.and_then(|name| router.gateways.get(name.as_str())).filter(|it| !it.hops.is_empty());
        usable.ok_or_else(|| {
            [0, 1].map(|at| {
                let (peer, hub) = (ends[at].peer(), hub_of(&ends[at]));
                let refusal = |why| format!("there is no way to {peer} through {hub}, as {why}");
                match (legs[at], legs[1 - at], gateway) {
                    (None, ..) => unlinked(&ends[at]),
                    (_, None, _) => Verdict::waiting(
                        Reason::TransitNotAllowed,
                        refusal("that peer has no link to the hub"),
                    ),
                    (.., None) => Verdict::stalled(
                        Reason::TransitNotAllowed,
                        refusal(
                            "the hub does not give both allowTransit.toPeers on one gateway: ask for that",
                        ),
                    ),
                    _ => {
                        Verdict::waiting(Reason::InvalidGateway, refusal("the hub has no usable gateway yet"))
                    }
                }
            })
        })
    }

    /// Gives each end the hub's addresses as its own, since those are the other end's next hop toward it.
    pub fn address(&self, link: &mut Link<'a>, hub: RouterId) {
        link.each_way(|near, far| {
            near.addresses =
                self.0.get(&(hub, far.router)).map(|[hub, _]| hub.addresses.clone()).unwrap_or_default();
        });
    }

    /// Whether a spoke's network gets as far as the hub's gateway.
    pub fn carries(&self, hub: RouterId, gateway: &Gateway, spoke: RouterId, cidr: Cidr) -> bool {
        gateway.hops.contains_key(&cidr.family())
            && self.0.get(&(spoke, hub)).is_some_and(|[spoke, _]| spoke.routed.contains(&cidr))
    }
}

fn hub_of(end: &End<'_>) -> String {
    end.terms.via.as_ref().map(|via| names::hub(via).to_string()).unwrap_or_default()
}

/// The verdict on an end that has no link to the hub that it names.
pub fn unlinked(end: &End<'_>) -> Verdict {
    let (peer, hub) = (end.peer(), hub_of(end));
    let message = format!(
        "there is no way to {peer} through {hub}, as this VPC has no link to that hub: peer with it first"
    );
    Verdict::waiting(Reason::TransitNotAllowed, message)
}

/// What an end is told of an offer that the hub does not carry. Without `subnets`, it offers only what the hub does.
pub fn stranded(
    Offer { cidr, subnet, .. }: Offer<'_>,
    gateway: &Gateway,
    near: &End<'_>,
    far: &End<'_>,
) -> Option<Verdict> {
    let (peer, hub, family) = (near.peer(), hub_of(near), cidr.family());
    if !gateway.hops.contains_key(&family) {
        let message = format!("{hub} has no {family} gateway, so {cidr} does not reach {peer}: ask for one");
        let is_wanted = far.offers.iter().any(|offer| offer.cidr.family() == family);
        return is_wanted.then(|| Verdict::waiting(Reason::InvalidGateway, message));
    }
    (near.terms.subnets.is_some() || near.routed.is_empty()).then(|| {
        let message = format!(
            "subnet {subnet} does not reach {peer}, as {hub} does not route it: offer it to the hub too"
        );
        Verdict::stalled(Reason::TransitNotAllowed, message)
    })
}

/// The hub's policies for what the near spoke sends to the far one.
pub fn reroutes(
    topology: &Topology<'_, '_>,
    hub: RouterId,
    side: Side<'_, '_>,
    grain: Grain,
) -> Vec<PolicyRoute> {
    let port = ovn::port(topology.routers[hub].name, topology.routers[side.near.router].name);
    let hops = gateway_of(topology, hub, side).into_iter().flat_map(|gateway| gateway.hops.values());
    let rules = hops.flat_map(|hop| {
        let sources = side.near.routed.iter().filter(|cidr| cidr.family() == hop.network.family());
        let flows = Match::entering(&port).flows(grain, sources, &side.far.routed);
        flows.into_iter().map(|flow| flow.policy(VIA, Action::Reroute(hop.address)))
    });
    rules.collect()
}

/// The gateway that a hub sends two spokes' traffic through.
pub fn gateway_of<'p>(topology: &Topology<'p, '_>, hub: RouterId, side: Side<'_, '_>) -> Option<&'p Gateway> {
    topology.gateway(topology.side(hub, side.near.router)?.near)
}
