//! One VPC, as the stages of a plan see it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{Subnet, Vpc},
};
use marline_kit::{ShortHash, Verdict};

use super::{consent::Terms, gateway::Gateway};
use crate::{
    Observed,
    marks::{self, VpcMark},
    observe::{indexes::vpc_of, names},
    ovn::{
        self,
        entries::{By, Entry, Route},
    },
};

/// A position in the list of routers, which is sorted by name.
pub type RouterId = usize;

pub struct Router<'a> {
    /// The Vpc's `metadata.name`.
    pub name: &'a str,
    pub vpc: &'a Arc<Vpc>,
    pub mark: VpcMark,
    /// Oldest first.
    pub networks: Vec<Network<'a>>,
    /// The routes that the Vpc has now.
    pub present: BTreeMap<(By, Cidr), Vec<PresentRoute>>,
    /// What its VpcPeerings say; `None` if none names it.
    pub terms: Option<Terms<'a>>,
    /// Those of its gateways that are usable.
    pub gateways: BTreeMap<&'a str, Gateway>,
    /// Its plain and local-transit routes that were granted.
    pub local_routes: BTreeSet<Route>,
    /// What is wrong with its `gateways`, and with its `routes`.
    pub gateway_problems: Vec<Verdict>,
    pub route_problems: Vec<Verdict>,
}

pub struct Network<'a> {
    pub subnet: &'a Arc<Subnet>,
    /// What the tenant calls it.
    pub name: &'a str,
    pub cidrs: Vec<Cidr>,
    pub created: Option<Timestamp>,
}

pub struct PresentRoute {
    pub via: IpAddr,
    pub hash: ShortHash,
}

pub fn routers(observed: &Observed) -> Vec<Router<'_>> {
    let mut networks = BTreeMap::<_, Vec<_>>::new();
    for subnet in observed.subnets.values() {
        let created = subnet.creation_timestamp().map(|time| time.0);
        let network =
            Network { subnet, name: names::subnet_name(subnet), cidrs: ovn::cidrs(subnet), created };
        networks.entry(vpc_of(subnet)).or_default().push(network);
    }
    let routers = observed.vpcs.iter().map(|(name, vpc)| {
        let mut networks = networks.remove(name.as_str()).unwrap_or_default();
        networks.sort_by_key(|network| network.created);
        let mut present = BTreeMap::<_, Vec<_>>::new();
        for entry in &vpc.spec.static_routes {
            if let Some(Route { by, cidr, via }) = Route::read(entry) {
                present.entry((by, cidr)).or_default().push(PresentRoute { via, hash: entry.hash() });
            }
        }
        Router {
            name,
            vpc,
            mark: marks::read(&**vpc),
            networks,
            present,
            terms: None,
            gateways: BTreeMap::new(),
            local_routes: BTreeSet::new(),
            gateway_problems: Vec::new(),
            route_problems: Vec::new(),
        }
    });
    routers.collect()
}

impl Router<'_> {
    /// The networks of all its subnets.
    pub fn cidrs(&self) -> impl Iterator<Item = &Cidr> + Clone {
        self.networks.iter().flat_map(|network| &network.cidrs)
    }

    /// The position of a subnet in `networks`, by its own name or else by its label.
    pub fn network(&self, name: &str) -> Option<usize> {
        let by_name =
            self.networks.iter().position(|network| network.subnet.metadata.name.as_deref() == Some(name));
        by_name.or_else(|| self.networks.iter().position(|network| network.name == name))
    }

    /// Whether a route is in the Vpc, or was until someone erased the list.
    pub fn holds(&self, route: Route) -> bool {
        self.routes_like(route).any(|present| present.via == route.via)
            || self.mark.routes.contains(route.entry().hash())
    }

    /// The next hop of someone else's route for the same prefix. kube-ovn keeps only one of two such routes.
    pub fn foreign_rival(&self, route: Route, is_adopted: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
        let mut foreign = self.routes_like(route).filter(|present| !self.mark.routes.contains(present.hash));
        foreign
            .find(|present| present.via != route.via && !is_adopted(present.via))
            .map(|present| present.via)
    }

    /// The routes of ours that the Vpc has now, to destinations within a network.
    pub fn our_routes_within(&self, network: Cidr) -> impl Iterator<Item = Route> {
        let onward = self.present.range((By::Destination, network)..);
        onward.take_while(move |((_, cidr), _)| network.covers(*cidr)).flat_map(|(&(_, cidr), routes)| {
            let ours = routes.iter().filter(|route| self.mark.routes.contains(route.hash));
            ours.map(move |route| Route::to(cidr, route.via))
        })
    }

    /// Whether `routes`, a gateway, or transit through a peer other than `except` asks for a destination.
    pub fn declares_route(&self, destination: Cidr, except: RouterId) -> bool {
        let Some(terms) = &self.terms else { return false };
        let others = terms.peers.iter().filter(|(peer, _)| **peer != except);
        let transit = others.flat_map(|(_, said)| said.value.transit_to.iter().flatten());
        let local = self.gateways.values().flat_map(|gateway| &gateway.wanted);
        let plain = terms.routes.iter().flat_map(|said| said.value).map(|route| &route.cidr);
        transit.chain(local).chain(plain).any(|declared| *declared == destination)
    }

    fn routes_like(&self, route: Route) -> impl Iterator<Item = &PresentRoute> {
        self.present.get(&(route.by, route.cidr)).into_iter().flatten()
    }
}
