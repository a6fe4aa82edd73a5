//! The routes that a workload on each network should have.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ipnet::IpNet;
use marline_api::{Cidr, peering::GuestRoutes};
use marline_kit::{Owned, ShortHash};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Observed,
    observe::names,
    ovn::{
        self,
        attachment::{self, Annotations, DefaultRoute},
        flow::Numbers,
    },
    plan::{
        isolation,
        link::Topology,
        router::{Network, RouterId},
        routing::transit_hops,
        via,
    },
    settings::v4,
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

/// The subnets of declared VPCs, under each name that an attachment can have for them.
#[derive(Debug, Clone, Default)]
pub struct RouteBook(BTreeMap<String, Vec<Arc<Page>>>);

#[derive(Debug)]
pub struct Page {
    pub router: RouterId,
    pub settings: GuestRoutes,
    /// Anyone can name a network, and its routes tell of its peers, so only these are answered.
    namespaces: Vec<String>,
    routes: Vec<GuestRoute>,
    /// Its routes to everywhere, whether or not `settings` give them out.
    defaults: Vec<GuestRoute>,
    /// The same, less the cluster's own networks. `None` if those are not known.
    around_the_cluster: Option<Vec<GuestRoute>>,
    /// Whether the router's address is not known, so that no route can be written.
    pub lacks_gateway: bool,
}

impl RouteBook {
    pub fn new(topology: &Topology<'_, '_>, observed: &Observed) -> Self {
        let mut book = Self::default();
        for (id, router) in topology.focus() {
            let Some(terms) = &router.terms else { continue };
            let settings = terms.guest_routes.as_ref().map(|said| *said.value).unwrap_or_default();
            let owner = names::tenant(router.vpc).map(String::from);
            for network in router.networks.iter().filter(|network| network.detached.is_none()) {
                let route = |destination: Cidr| {
                    let own = network.cidrs.iter().find(|own| own.family() == destination.family())?;
                    Some(GuestRoute::new(destination, Some(ovn::gateway(network.subnet, *own)?)))
                };
                let (defaults, specific): (Vec<_>, Vec<_>) =
                    destinations(topology, id, network).into_iter().partition(|cidr| cidr.is_default());
                let around = defaults
                    .iter()
                    .filter(|_| settings.default_route)
                    .flat_map(|it| around_the_cluster(*it, observed));
                let namespaces =
                    owner.iter().chain(&router.vpc.spec.namespaces).chain(&network.subnet.spec.namespaces);
                let page = Arc::new(Page {
                    router: id,
                    settings,
                    namespaces: namespaces.cloned().collect(),
                    routes: specific.iter().copied().filter_map(route).collect(),
                    defaults: defaults.iter().copied().filter_map(route).collect(),
                    around_the_cluster: observed
                        .knows_services
                        .then(|| around.filter(|it| !specific.contains(it)).filter_map(route).collect()),
                    lacks_gateway: specific.iter().chain(&defaults).any(|cidr| route(*cidr).is_none()),
                });
                for name in attachment::networks_of(network.subnet) {
                    book.0.entry(name).or_default().push(page.clone());
                }
            }
        }
        book
    }

    /// The subnet that a workload of this namespace lands on.
    pub fn page(&self, network: &str, namespace: Option<&String>) -> Option<&Page> {
        self.0
            .get(network)?
            .iter()
            .map(|page| &**page)
            .find(|page| namespace.is_some_and(|it| page.namespaces.contains(it)))
    }

    pub fn take_from(&mut self, mut other: Self, networks: &[String]) {
        self.0.extend(networks.iter().filter_map(|network| other.0.remove_entry(network)));
    }
}

impl Page {
    /// The routes for an interface whose namespace gives it `inherited`.
    pub fn routes(&self, default_route: DefaultRoute, inherited: &[GuestRoute]) -> Vec<GuestRoute> {
        let defaults = match default_route {
            _ if !self.settings.default_route => &[][..],
            DefaultRoute::Here | DefaultRoute::Nowhere => &self.defaults,
            // A default route would replace the one by which it reaches Services and DNS.
            DefaultRoute::Cluster => self.around_the_cluster.as_deref().unwrap_or_default(),
            DefaultRoute::Elsewhere => &[],
        };
        merge(inherited, &Owned::default(), &[&self.routes, defaults].concat()).0
    }

    /// If an interface with these routes has transit to everywhere and no route into it, the way out.
    pub fn way_out(&self, default_route: DefaultRoute, routes: &[GuestRoute]) -> Option<&'static str> {
        let fix = match default_route {
            _ if self.defaults.is_empty() => return None,
            DefaultRoute::Here | DefaultRoute::Elsewhere => return None,
            _ if !self.settings.default_route => {
                "set guestRoutes.defaultRoute, or name the destinations that it needs"
            }
            DefaultRoute::Cluster if self.around_the_cluster.is_none() => {
                "a default route would cut it off from Services and DNS, so give the operator --cluster-cidrs"
            }
            _ => return None,
        };
        let known: BTreeSet<_> = self.routes.iter().map(|route| &route.dst).collect();
        routes.iter().all(|route| route.gw.is_none() || known.contains(&route.dst)).then_some(fix)
    }
}

/// Everywhere but the pod, Service and join networks, and the link-local one, where node-local DNS answers.
fn around_the_cluster(everywhere: Cidr, observed: &Observed) -> Vec<Cidr> {
    let is_alike = |cidr: &Cidr| cidr.family() == everywhere.family();
    if !observed.cluster_cidrs.iter().any(is_alike) {
        return vec![everywhere];
    }
    let kept =
        observed.cluster_cidrs.iter().chain(&observed.join_cidrs).copied().chain([v4([169, 254, 0, 0], 16)]);
    Numbers::of([everywhere])
        .without(&Numbers::of(kept.filter(is_alike)))
        .cidrs(everywhere.family())
        .collect()
}

/// All that a workload on `network` may reach through the router.
fn destinations(topology: &Topology<'_, '_>, id: RouterId, network: &Network<'_>) -> BTreeSet<Cidr> {
    let router = &topology.routers[id];
    let mut all = BTreeSet::from_iter(isolation::neighbours(topology, id, network).entries);
    for detached in router.networks.iter().filter(|it| it.detached.is_some()).flat_map(|it| &it.cidrs) {
        all.remove(detached);
    }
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
        for side in topology.carried(id) {
            if via::gateway_of(topology, id, side).is_some_and(|gateway| gateway.is_in(*own)) {
                all.extend(side.far.routed.iter().filter(same_family));
            }
        }
        for gateway in router.gateways.values() {
            all.extend(gateway.granted.iter().filter(|_| gateway.clients.contains(own)).filter(same_family));
            all.extend(gateway.clients.iter().filter(|_| gateway.is_in(*own)).filter(same_family));
        }
        if router.is_isolated() {
            let is_open = |other: &&Cidr| {
                *other != own && router.lets_through(*own, **other) && router.lets_through(**other, *own)
            };
            all.extend(router.cidrs().filter(is_open));
        }
    }
    all
}
