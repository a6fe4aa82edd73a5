//! The routers and switches that kube-ovn makes of Vpcs and Subnets.

mod prefixes;
mod rules;
mod switch;

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{Cidr, Family, foreign::kube_ovn::Vpc};
use marline_kit::Key;

pub(crate) use self::{
    prefixes::Prefixes,
    rules::{Action, Rule, Rules},
    switch::Switch,
};
use crate::{
    Cluster,
    marks::{self, VpcMark},
    ovn::{
        self,
        entries::{By, Entry, Route, text},
        expression::Expression,
        flow::Numbers,
        rejected,
    },
};

/// Every VPC of a cluster, as OVN has it.
#[derive(Default)]
pub struct Network {
    pub(crate) routers: BTreeMap<String, Router>,
    pub(crate) join: ByFamily,
}

/// Addresses of both families.
#[derive(Default)]
pub(crate) struct ByFamily([Numbers; 2]);

impl ByFamily {
    pub fn of(cidrs: impl Iterator<Item = Cidr>) -> Self {
        let (v4, v6): (Vec<_>, Vec<_>) = cidrs.partition(|cidr| cidr.family() == Family::V4);
        Self([v4, v6].map(Numbers::of))
    }

    pub fn get(&self, family: Family) -> &Numbers {
        &self.0[usize::from(family == Family::V6)]
    }
}

pub(crate) struct Router {
    pub name: String,
    pub title: Key,
    pub vpc: Arc<Vpc>,
    pub switches: Vec<Switch>,
    /// By the Vpc at the other end.
    pub ports: BTreeMap<String, LinkPort>,
    /// The same Vpcs, by the blocks of their links.
    blocks: Prefixes<String>,
    /// The main table has the empty name.
    tables: BTreeMap<String, Table>,
    pub policies: Rules,
    /// The networks of its own switches.
    pub own: ByFamily,
    /// Those, and its neighbours' that it routes to them. A gateway hands what is for these back to the router.
    pub nearby: ByFamily,
    /// Why kube-ovn refuses the whole Vpc.
    pub rejection: Option<String>,
}

#[derive(Default)]
pub(crate) struct Table {
    pub by_destination: Prefixes<Hop>,
    pub by_source: Prefixes<Hop>,
    /// Every network that it treats in its own way: its destinations, and the router's subnets and links.
    pub cuts: Prefixes<()>,
}

#[derive(Clone, Copy)]
pub(crate) struct Hop {
    pub via: IpAddr,
    pub is_ours: bool,
}

pub(crate) struct LinkPort {
    pub name: String,
    pub remote: String,
    /// One that lacks its mask has a block's, so that the walk gets as far as the link.
    pub addresses: Vec<IpNet>,
    pub is_ours: bool,
}

impl Network {
    /// The network of a cluster's Vpcs and Subnets as they are.
    pub fn of(cluster: &Cluster) -> Self {
        let routers = cluster.vpcs.list().into_iter().map(|vpc| (vpc.name_any(), Router::of(cluster, &vpc)));
        let mut routers: BTreeMap<_, _> = routers.collect();
        let nearby: Vec<_> = routers.values().map(|router| router.nearby(&routers)).collect();
        routers.values_mut().zip(nearby).for_each(|(router, nearby)| router.nearby = nearby);
        Self { routers, join: ByFamily::of(cluster.settings.join_cidrs.iter().copied()) }
    }
}

impl Router {
    fn of(cluster: &Cluster, vpc: &Arc<Vpc>) -> Self {
        let (name, title, mark) = (vpc.name_any(), cluster.title(vpc), marks::read::<VpcMark>(&**vpc));
        let ports = vpc.spec.vpc_peerings.iter().map(|link| {
            let remote = text(link.remote_vpc.as_ref()).to_owned();
            let addresses = ovn::link_addresses(text(link.local_connect_ip.as_ref())).collect();
            let (name, is_ours) = (ovn::port(&name, &remote), mark.links.contains_key(&remote));
            (remote.clone(), LinkPort { name, remote, addresses, is_ours })
        });
        let ports: BTreeMap<_, _> = ports.collect();
        let blocks = ports
            .values()
            .flat_map(|port| port.addresses.iter().map(|it| (Cidr::around(*it), port.remote.clone())));
        let subnets = cluster.subnets_of(vpc);
        let switches: Vec<_> =
            subnets.iter().map(|subnet| Switch::of(vpc, &title, subnet, &subnets)).collect();
        let mut built = Self {
            own: ByFamily::of(attached(&switches)),
            nearby: ByFamily::default(),
            switches,
            blocks: blocks.collect(),
            ports,
            tables: BTreeMap::new(),
            policies: Rules::default(),
            rejection: rejected::in_vpc(&vpc.spec),
            name,
            title,
            vpc: vpc.clone(),
        };
        for table in subnets.iter().map(|subnet| subnet.spec.route_table.as_str()).chain([""]) {
            if !built.tables.contains_key(table) {
                built.tables.insert(table.into(), built.read_table(table, &mark));
            }
        }
        let policies = vpc.spec.policy_routes.iter().enumerate().filter_map(|(at, policy)| {
            let hop = text(policy.next_hop_ip.as_ref()).split(',').find_map(|hop| hop.parse().ok());
            let action = match (text(policy.action.as_ref()), hop) {
                ("reroute", Some(hop)) => built.is_neighbour(hop).then_some(Action::Reroute(hop))?,
                ("drop", _) => Action::Drop,
                _ => Action::Allow,
            };
            let (text, priority) = (text(policy.matches.as_ref()), policy.priority.unwrap_or_default());
            let is_ours = mark.policies.contains(policy.hash());
            Some(Rule {
                at,
                priority,
                text: text.into(),
                expression: Expression::parse(text),
                action,
                is_ours,
            })
        });
        built.policies = Rules::new(policies);
        built
    }

    /// Of two routes for one prefix kube-ovn keeps the later.
    fn read_table(&self, name: &str, mark: &VpcMark) -> Table {
        let routes = self.vpc.spec.static_routes.iter().filter_map(|entry| {
            let Route { by, cidr, via } = Route::read_in(entry, name)?;
            Some((by, (cidr, Hop { via, is_ours: mark.routes.contains(entry.hash()) })))
        });
        let (by_source, by_destination): (Vec<_>, Vec<_>) = routes.partition(|(by, _)| *by == By::Source);
        let [by_source, by_destination]: [Prefixes<_>; 2] =
            [by_source, by_destination].map(|routes| routes.into_iter().map(|(_, route)| route).collect());
        let connected = attached(&self.switches).chain(self.blocks.iter().map(|(block, _)| block));
        let cuts =
            by_destination.iter().map(|(cidr, _)| cidr).chain(connected).map(|cidr| (cidr, ())).collect();
        Table { by_destination, by_source, cuts }
    }

    fn nearby(&self, routers: &BTreeMap<String, Self>) -> ByFamily {
        let neighbours = self.ports.keys().filter_map(|remote| routers.get(remote));
        let routed = neighbours.flat_map(|far| {
            attached(&far.switches).filter(|cidr| {
                let route = self.table("").and_then(|table| table.by_destination.around(*cidr).next());
                route.and_then(|(_, hop)| self.port_at(hop.via)).is_some_and(|port| port.remote == far.name)
            })
        });
        ByFamily::of(routed.chain(attached(&self.switches)))
    }

    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.get(name)
    }

    /// The routes of the main table.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        let lists = self
            .table("")
            .into_iter()
            .flat_map(|it| [(By::Destination, &it.by_destination), (By::Source, &it.by_source)]);
        lists.flat_map(|(by, routes)| routes.iter().map(move |(cidr, hop)| Route { by, cidr, via: hop.via }))
    }

    /// Its policies and its switches' ACLs that say more than is understood here.
    pub fn unknown_rules(&self) -> impl Iterator<Item = &Rule> {
        let acls =
            self.switches.iter().flat_map(|switch| switch.from_port.iter().chain(switch.to_port.iter()));
        acls.chain(self.policies.iter()).filter(|rule| rule.expression.has_unknown())
    }

    /// Whether both treat every packet alike, under the same names.
    pub fn is_like(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other]
            .map(|router| router.switches.iter().map(|it| (&it.title, &it.subnet.spec, &it.detached)));
        self.vpc.spec == other.vpc.spec && own.eq(theirs)
    }

    /// OVN leaves out a route or a policy whose next hop is on none of the router's ports. The external one is
    /// not ours to know, but it has no link-local address.
    pub fn is_neighbour(&self, hop: IpAddr) -> bool {
        let is_external =
            self.vpc.spec.enable_external && !matches!(hop, IpAddr::V4(hop) if hop.is_link_local());
        self.switch_at(hop).is_some() || self.port_at(hop).is_some() || is_external
    }

    /// The switch with a port on the router that holds an address.
    pub fn switch_at(&self, address: IpAddr) -> Option<&Switch> {
        self.switches.iter().find(|switch| switch.holds(address) && switch.detached.is_none())
    }

    /// The same, or else one without a port.
    pub fn subnet_at(&self, address: IpAddr) -> Option<&Switch> {
        self.switch_at(address).or_else(|| self.switches.iter().find(|switch| switch.holds(address)))
    }

    pub fn port_toward(&self, remote: &str) -> Option<&LinkPort> {
        self.ports.get(remote)
    }

    /// The link whose block holds an address.
    pub fn port_at(&self, address: IpAddr) -> Option<&LinkPort> {
        self.port_toward(self.blocks.at(address).next()?.1)
    }

    /// The network of its own, on a switch or a link, that holds an address.
    pub fn connected(&self, address: IpAddr) -> Option<Cidr> {
        self.switch_at(address)
            .and_then(|it| it.cidr_at(address))
            .or_else(|| Some(self.blocks.at(address).next()?.0))
    }

    /// Whether an address is the router's own.
    pub fn answers(&self, address: IpAddr) -> bool {
        let on_link = self.port_at(address).into_iter().flat_map(|port| &port.addresses).map(IpNet::addr);
        on_link
            .chain(self.switch_at(address).and_then(|switch| switch.gateway(address)))
            .any(|own| own == address)
    }
}

fn attached(switches: &[Switch]) -> impl Iterator<Item = Cidr> {
    switches.iter().filter(|switch| switch.detached.is_none()).flat_map(|switch| &switch.cidrs).copied()
}
