//! One VPC, as the stages of a plan see it.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{Subnet, Vpc},
    peering::Siblings,
};
use marline_kit::{ShortHash, Verdict};

use super::{consent::Terms, gateway::Gateway};
use crate::{
    Observed,
    marks::{self, SubnetMark, VpcMark},
    observe::{indexes::vpc_of, names},
    ovn::{
        self,
        entries::{By, Entry, Route, text},
        expression::Expression,
        rejected,
    },
};

/// A position in the list of routers, which is sorted by name.
pub type RouterId = usize;

pub struct Router<'a> {
    /// The Vpc's `metadata.name`.
    pub name: &'a str,
    pub vpc: &'a Arc<Vpc>,
    pub mark: VpcMark,
    /// If not, it is known only as far as it bears on its neighbours that are.
    pub is_in_focus: bool,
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
    /// Why it has no port on the router.
    pub detached: Option<String>,
    /// Other people's `allowSubnets` entries, and their ACLs that allow something.
    openings: OnceCell<(Vec<Cidr>, Vec<Expression>)>,
}

impl Network<'_> {
    pub fn subnet_name(&self) -> &str {
        text(self.subnet.metadata.name.as_ref())
    }

    fn openings(&self) -> &(Vec<Cidr>, Vec<Expression>) {
        self.openings.get_or_init(|| {
            let (spec, mark) = (&self.subnet.spec, marks::read::<SubnetMark>(&**self.subnet));
            let allowed = spec.allow_subnets.iter().filter(|entry| !mark.allow.contains(entry.hash()));
            let acls = spec.acls.iter().filter(|acl| {
                text(acl.action.as_ref()).starts_with("allow") && !mark.acls.contains(acl.hash())
            });
            (
                allowed.filter_map(|entry| entry.parse().ok()).map(Cidr::around).collect(),
                acls.map(|acl| Expression::parse(text(acl.matches.as_ref()))).collect(),
            )
        })
    }
}

pub struct PresentRoute {
    pub via: IpAddr,
    pub hash: ShortHash,
}

pub fn routers(observed: &Observed) -> Vec<Router<'_>> {
    let mut subnets = BTreeMap::<_, Vec<_>>::new();
    for subnet in observed.subnets.values() {
        subnets.entry(vpc_of(subnet)).or_default().push(subnet);
    }
    let routers = observed.vpcs.iter().map(|(name, vpc)| {
        let subnets = subnets.remove(name.as_str()).unwrap_or_default();
        let networks = subnets.iter().map(|&subnet| Network {
            subnet,
            name: names::subnet_name(subnet),
            cidrs: ovn::cidrs(subnet),
            created: subnet.creation_timestamp().map(|time| time.0),
            detached: rejected::detached(subnet, vpc, subnets.iter().copied()),
            openings: OnceCell::new(),
        });
        let mut networks: Vec<_> = networks.collect();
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
            is_in_focus: observed.focus.contains(name),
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

impl<'a> Router<'a> {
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

    /// The destinations that `routes`, a gateway, or transit through a peer other than `except` ask for.
    pub fn declared_routes(&self, except: RouterId) -> impl Iterator<Item = Cidr> {
        let others =
            self.terms.iter().flat_map(|terms| &terms.peers).filter(move |(peer, _)| **peer != except);
        let transit = others.flat_map(|(_, consent)| consent.peer.transit_to.iter().flatten());
        let local = self.gateways.values().flat_map(|gateway| &gateway.wanted);
        let plain = self.terms.iter().flat_map(|terms| &terms.routes).flat_map(|said| said.value);
        transit.chain(local).chain(plain.map(|route| &route.cidr)).copied()
    }

    /// The destinations of other people's routes.
    pub fn foreign_routes(&self) -> impl Iterator<Item = Cidr> {
        let theirs = self.present.iter().filter(|((by, _), routes)| {
            *by == By::Destination && routes.iter().any(|route| !self.mark.routes.contains(route.hash))
        });
        theirs.map(|((_, cidr), _)| *cidr)
    }

    /// The route tables that some of its networks use in place of the main one.
    pub fn tables<'c>(&self, cidrs: impl Iterator<Item = &'c Cidr>) -> BTreeSet<&'a str> {
        let cidrs: Vec<_> = cidrs.collect();
        let tabled = self.networks.iter().filter(|network| !network.subnet.spec.route_table.is_empty());
        let used = tabled.filter(|network| cidrs.iter().any(|cidr| network.cidrs.contains(cidr)));
        used.map(|network| network.subnet.spec.route_table.as_str()).collect()
    }

    pub fn is_isolated(&self) -> bool {
        self.terms.iter().flat_map(|terms| &terms.siblings).any(|said| *said.value == Siblings::Isolated)
    }

    /// Whether one of its networks may talk with another network, without any entry of ours.
    pub fn lets_through(&self, own: Cidr, other: Cidr) -> bool {
        let Some(network) = self.networks.iter().find(|network| network.cidrs.contains(&own)) else {
            return false;
        };
        let (allowed, acls) = network.openings();
        let may_hold =
            |acl: &Expression| [[own, other], [other, own]].iter().any(|way| acl.may_hold(*way, &|_| true));
        own.family() == other.family()
            && (!network.subnet.spec.private
                || allowed.iter().any(|it| it.overlaps(other))
                || acls.iter().any(may_hold))
    }

    fn routes_like(&self, route: Route) -> impl Iterator<Item = &PresentRoute> {
        self.present.get(&(route.by, route.cidr)).into_iter().flatten()
    }
}
