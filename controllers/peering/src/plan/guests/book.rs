//! The routes that a workload on each network should have.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{Cidr, peering::GuestRoutes};
use marline_kit::{Key, Owned, ShortHash};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    observe::names,
    ovn::{
        self,
        attachment::{self, Annotations},
    },
    plan::{
        isolation,
        link::Topology,
        router::{Network, RouterId},
        routing::transit_hops,
    },
};

/// An entry of a `routes` annotation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GuestRoute {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gw: Option<String>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

impl GuestRoute {
    pub fn new(destination: Cidr, gateway: Option<std::net::IpAddr>) -> Self {
        Self { dst: Some(destination.to_string()), gw: gateway.map(|via| via.to_string()), ..Self::default() }
    }

    pub fn destination(&self) -> Option<Cidr> {
        self.dst.as_ref()?.parse::<IpNet>().ok().map(Cidr::around)
    }

    pub fn hash(&self) -> ShortHash {
        let [dst, gw] = [&self.dst, &self.gw].map(|field| field.as_deref().unwrap_or_default());
        ShortHash::of(&format!("{dst}|{gw}"))
    }
}

/// The routes that some annotations hold for a provider.
pub fn routes_in(annotations: &Annotations, provider: &str) -> serde_json::Result<Vec<GuestRoute>> {
    let text = annotations.get(&attachment::routes_key(provider)).filter(|text| !text.is_empty());
    text.map_or(Ok(Vec::new()), |text| serde_json::from_str(text))
}

/// `current` with our entries replaced by `wanted`. Someone else's route to a destination stands.
pub fn merge(current: &[GuestRoute], owned: &Owned, wanted: &[GuestRoute]) -> (Vec<GuestRoute>, Owned) {
    let theirs = current.iter().filter(|route| !owned.contains(route.hash()));
    let theirs: BTreeSet<_> = theirs.filter_map(GuestRoute::destination).collect();
    let open =
        |route: &&GuestRoute| route.destination().is_none_or(|destination| !theirs.contains(&destination));
    owned.merge(current, &wanted.iter().filter(open).cloned().collect::<Vec<_>>(), GuestRoute::hash)
}

/// The subnets of declared VPCs, by their provider.
#[derive(Debug, Default)]
pub struct RouteBook(BTreeMap<String, Vec<Page>>);

#[derive(Debug)]
pub struct Page {
    pub router: RouterId,
    pub settings: GuestRoutes,
    subnet: String,
    /// Anyone can name a network, and its routes tell of its peers, so only these are answered.
    namespaces: Vec<String>,
    routes: Vec<GuestRoute>,
    /// Whether it has transit to everywhere that `settings` keep from becoming a route.
    withholds_default: bool,
}

impl RouteBook {
    pub fn new(topology: &Topology<'_, '_>) -> Self {
        let mut book = Self::default();
        for (id, router) in topology.routers.iter().enumerate() {
            let Some(terms) = &router.terms else { continue };
            let settings = terms.guest_routes.as_ref().map(|said| *said.value).unwrap_or_default();
            let owner = names::tenant(router.vpc).map(String::from);
            for network in &router.networks {
                let (defaults, specific): (Vec<_>, Vec<_>) =
                    destinations(topology, id, network).into_iter().partition(|cidr| cidr.is_default());
                let routes = specific.iter().chain(defaults.iter().filter(|_| settings.default_route));
                let routes = routes.filter_map(|&destination| {
                    let own = network.cidrs.iter().find(|own| own.family() == destination.family())?;
                    Some(GuestRoute::new(destination, Some(ovn::gateway(network.subnet, *own)?)))
                });
                book.0.entry(network.subnet.spec.provider.clone()).or_default().push(Page {
                    router: id,
                    settings,
                    subnet: network.subnet.name_any(),
                    namespaces: owner
                        .iter()
                        .chain(&router.vpc.spec.namespaces)
                        .chain(&network.subnet.spec.namespaces)
                        .cloned()
                        .collect(),
                    routes: routes.collect(),
                    withholds_default: !settings.default_route && !defaults.is_empty(),
                });
            }
        }
        book
    }

    /// The subnet that a workload of this namespace, with these annotations, lands on.
    pub fn page(&self, provider: &str, workload: &Key, annotations: &Annotations) -> Option<&Page> {
        let chosen = attachment::chosen_subnet(annotations, provider);
        let namespace = workload.namespace.as_ref()?;
        let mut pages = self.0.get(provider)?.iter().filter(|page| page.namespaces.contains(namespace));
        pages.find(|page| chosen.is_none_or(|chosen| chosen == page.subnet))
    }
}

impl Page {
    /// The routes for a workload whose namespace gives it `inherited`.
    pub fn routes(&self, inherited: &[GuestRoute]) -> Vec<GuestRoute> {
        merge(inherited, &Owned::default(), &self.routes).0
    }

    /// Whether a workload with these routes has transit to everywhere, and no route that leads into it.
    pub fn lacks_a_way_out(&self, routes: &[GuestRoute]) -> bool {
        let known: BTreeSet<_> = self.routes.iter().map(|route| &route.dst).collect();
        self.withholds_default && routes.iter().all(|route| route.gw.is_none() || known.contains(&route.dst))
    }
}

/// All that a workload on `network` may reach through the router.
fn destinations(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> BTreeSet<Cidr> {
    let mut all = BTreeSet::from_iter(isolation::neighbours(topology, id, network).entries);
    for own in &network.cidrs {
        let same_family = |cidr: &&Cidr| cidr.family() == own.family();
        for side in topology.standing(id) {
            if side.near.routed.contains(own) {
                all.extend(side.near.transit.iter().filter(same_family));
            }
            // The gateway must find its way back to its clients, even if its subnet is not offered to them.
            if transit_hops(topology, side).any(|hop| hop.network == *own) {
                all.extend(side.far.routed.iter().filter(same_family));
            }
        }
        for gateway in topology.routers[id].gateways.values().filter(|gateway| gateway.clients.contains(own))
        {
            all.extend(gateway.granted.iter().filter(same_family));
        }
    }
    all
}
