//! The routers and switches that kube-ovn makes of Vpcs and Subnets.

use std::{cmp::Reverse, collections::BTreeMap, net::IpAddr, sync::Arc};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{StaticRoute, Subnet, Vpc},
};
use marline_kit::Key;

use super::expression::Expression;
use crate::{
    Cluster,
    observe::names,
    ovn::{
        self,
        entries::{By, Route, text},
        rejected,
    },
};

/// Every VPC of a cluster, as OVN has it.
#[derive(Default)]
pub struct Network {
    pub(crate) routers: BTreeMap<String, Router>,
    pub(crate) join_cidrs: Vec<Cidr>,
}

pub(crate) struct Router {
    pub name: String,
    pub title: Key,
    pub vpc: Arc<Vpc>,
    pub switches: Vec<Switch>,
    pub ports: Vec<LinkPort>,
    /// Those of the main table, in the order in which they are tried.
    pub routes: Vec<Route>,
    /// The highest priority first.
    pub policies: Vec<Rule>,
    /// Why kube-ovn refuses the whole Vpc.
    pub rejection: Option<String>,
}

pub(crate) struct Switch {
    pub title: String,
    pub subnet: Arc<Subnet>,
    /// The router's port on it.
    pub port: String,
    pub cidrs: Vec<Cidr>,
    pub allowed: Vec<Cidr>,
    /// `spec.acls`, the highest priority first.
    pub from_port: Vec<Rule>,
    pub to_port: Vec<Rule>,
    pub rejection: Option<String>,
}

pub(crate) struct LinkPort {
    pub name: String,
    pub remote: String,
    /// One that lacks its mask has a block's, so that the walk gets as far as the link.
    pub addresses: Vec<IpNet>,
}

/// A policy or an ACL.
pub(crate) struct Rule {
    /// Its position in its list.
    pub at: usize,
    pub priority: i64,
    pub text: String,
    pub expression: Expression,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Allow,
    AllowStateless,
    Drop,
    Reroute(IpAddr),
}

impl Network {
    /// The network of a cluster's Vpcs and Subnets as they are.
    pub fn of(cluster: &Cluster) -> Self {
        let routers = cluster.vpcs.list().into_iter().map(|vpc| (vpc.name_any(), Router::of(cluster, &vpc)));
        Self { routers: routers.collect(), join_cidrs: cluster.settings.join_cidrs.clone() }
    }
}

impl Router {
    fn of(cluster: &Cluster, vpc: &Arc<Vpc>) -> Self {
        let (name, title) = (vpc.name_any(), cluster.title(vpc));
        let ports = vpc.spec.vpc_peerings.iter().map(|link| {
            let remote = text(link.remote_vpc.as_ref());
            let addresses = ovn::link_addresses(text(link.local_connect_ip.as_ref())).collect();
            LinkPort { name: ovn::port(&name, remote), remote: remote.into(), addresses }
        });
        // Of two routes for one prefix kube-ovn keeps the later, and it ranks source routes below all others.
        let routes = vpc.spec.static_routes.iter().filter_map(first_path);
        let routes = routes.map(|route| {
            ((route.by == By::Source, Reverse(route.cidr.net().prefix_len()), route.cidr), route)
        });
        let policies = vpc.spec.policy_routes.iter().enumerate().map(|(at, policy)| {
            let hop = text(policy.next_hop_ip.as_ref()).split(',').find_map(|hop| hop.parse().ok());
            let action = match (text(policy.action.as_ref()), hop) {
                ("reroute", Some(hop)) => Action::Reroute(hop),
                ("drop", _) => Action::Drop,
                _ => Action::Allow,
            };
            Rule::new(at, policy.priority, policy.matches.as_ref(), action)
        });
        let mut built = Self {
            switches: cluster
                .subnets_of(vpc)
                .into_iter()
                .map(|subnet| Switch::of(&name, &title, subnet))
                .collect(),
            ports: ports.collect(),
            routes: routes.collect::<BTreeMap<_, _>>().into_values().collect(),
            policies: Vec::new(),
            rejection: rejected::in_vpc(&vpc.spec),
            name,
            title,
            vpc: vpc.clone(),
        };
        let usable = |rule: &Rule| !matches!(rule.action, Action::Reroute(via) if !built.is_neighbour(via));
        built.policies = by_priority(policies.filter(usable));
        built
    }

    /// Its policies and its switches' ACLs.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.switches
            .iter()
            .flat_map(|switch| switch.from_port.iter().chain(&switch.to_port))
            .chain(&self.policies)
    }

    /// Its rules that say more than is understood here.
    pub fn unknown_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules().filter(|rule| rule.expression.leaves().contains(&&Expression::Unknown))
    }

    /// Whether both treat every packet alike, under the same names.
    pub fn is_like(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other]
            .map(|router| router.switches.iter().map(|switch| (&switch.title, &switch.subnet.spec)));
        self.vpc.spec == other.vpc.spec && own.eq(theirs)
    }

    /// OVN leaves out a route or a policy whose next hop is on none of the router's ports. The external one is
    /// not ours to know, but it has no link-local address.
    pub fn is_neighbour(&self, hop: IpAddr) -> bool {
        let is_external =
            self.vpc.spec.enable_external && !matches!(hop, IpAddr::V4(hop) if hop.is_link_local());
        self.switch_at(hop).is_some() || self.port_at(hop).is_some() || is_external
    }

    pub fn switch_at(&self, address: IpAddr) -> Option<&Switch> {
        self.switches.iter().find(|switch| switch.holds(address))
    }

    pub fn port_toward(&self, remote: &str) -> Option<&LinkPort> {
        self.ports.iter().find(|port| port.remote == remote)
    }

    /// The link whose block holds an address.
    pub fn port_at(&self, address: IpAddr) -> Option<&LinkPort> {
        self.ports.iter().find(|port| port.addresses.iter().any(|own| own.contains(&address)))
    }

    /// Whether an address is the router's own.
    pub fn answers(&self, address: IpAddr) -> bool {
        let on_links = self.ports.iter().flat_map(|port| &port.addresses).map(IpNet::addr);
        on_links
            .chain(self.switch_at(address).and_then(|switch| switch.gateway(address)))
            .any(|own| own == address)
    }
}

impl Switch {
    fn of(vpc: &str, title: &Key, subnet: Arc<Subnet>) -> Self {
        let acls = |direction: &str| {
            let acls = subnet
                .spec
                .acls
                .iter()
                .enumerate()
                .filter(|(_, acl)| text(acl.direction.as_ref()) == direction);
            by_priority(acls.map(|(at, acl)| {
                let action = match text(acl.action.as_ref()) {
                    "drop" | "reject" => Action::Drop,
                    "allow-stateless" => Action::AllowStateless,
                    _ => Action::Allow,
                };
                Rule::new(at, acl.priority, acl.matches.as_ref(), action)
            }))
        };
        Self {
            title: format!("{title}/{}", names::subnet_name(&subnet)),
            port: ovn::port(vpc, &subnet.name_any()),
            cidrs: ovn::cidrs(&subnet),
            allowed: subnet
                .spec
                .allow_subnets
                .iter()
                .filter_map(|it| it.parse().ok())
                .map(Cidr::around)
                .collect(),
            from_port: acls("from-lport"),
            to_port: acls("to-lport"),
            rejection: rejected::in_subnet(&subnet.spec),
            subnet,
        }
    }

    pub fn holds(&self, address: IpAddr) -> bool {
        self.cidr_at(address).is_some()
    }

    pub fn cidr_at(&self, address: IpAddr) -> Option<Cidr> {
        self.cidrs.iter().copied().find(|cidr| cidr.contains(address))
    }

    /// The router's address beside a workload's.
    pub fn gateway(&self, workload: IpAddr) -> Option<IpAddr> {
        ovn::gateway(&self.subnet, self.cidr_at(workload)?)
    }

    /// One stateful ACL makes OVN track every connection on the switch.
    pub fn is_stateful(&self) -> bool {
        let spec = &self.subnet.spec;
        spec.private || spec.acls.iter().any(|acl| acl.action.as_deref() == Some("allow-related"))
    }
}

impl Rule {
    fn new(at: usize, priority: Option<i64>, matches: Option<&String>, action: Action) -> Self {
        let text = text(matches);
        Self {
            at,
            priority: priority.unwrap_or_default(),
            text: text.into(),
            expression: Expression::parse(text),
            action,
        }
    }
}

/// A route with several next hops is followed by its first.
fn first_path(entry: &StaticRoute) -> Option<Route> {
    let hop = entry.next_hop_ip.as_ref()?.split(',').next().map(String::from);
    Route::read(&StaticRoute { next_hop_ip: hop, ..entry.clone() })
}

fn by_priority(rules: impl Iterator<Item = Rule>) -> Vec<Rule> {
    let mut rules: Vec<_> = rules.collect();
    rules.sort_by_key(|rule| Reverse(rule.priority));
    rules
}
