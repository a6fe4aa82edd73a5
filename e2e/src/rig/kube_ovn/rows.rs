//! The northbound rows that kube-ovn writes for a set of Vpcs and Subnets.
//!
//! Two things differ because stock OVN does. ACLs have no tier. And a subnet's source route to its own gateway
//! is left out: kube-ovn patches northd to rank it below destination routes, and without the patch it wins.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::spec::{Subnet, Vpc};
use crate::rig::ovn::mac;

/// The default CIDRs of the network that joins the nodes to OVN.
const JOIN_V4: &str = "100.64.0.0/16";
const JOIN_V6: &str = "fd00:100:64::/112";

#[derive(Default)]
pub struct Network {
    pub routers: BTreeMap<String, Router>,
    pub switches: BTreeMap<String, Switch>,
}

/// Rows are keyed as kube-ovn keys them, so a second entry for one key replaces the first.
#[derive(Default, PartialEq)]
pub struct Router {
    pub ports: BTreeMap<String, Value>,
    pub routes: BTreeMap<[String; 3], Value>,
    pub policies: BTreeMap<(i64, String), Value>,
}

#[derive(PartialEq)]
pub struct Switch {
    pub router_port: Value,
    pub acls: Vec<Value>,
}

impl Network {
    pub fn of(
        vpcs: &BTreeMap<String, Vpc>,
        subnets: &BTreeMap<String, Subnet>,
        no_acls: Option<&str>,
    ) -> Self {
        let routers = vpcs.iter().map(|(name, vpc)| (name.clone(), router(vpc))).collect();
        let mut network = Self { routers, switches: BTreeMap::new() };
        for (name, subnet) in subnets {
            network.add_subnet(name, subnet, no_acls != Some(name));
        }
        for (name, vpc) in vpcs {
            for peering in &vpc.vpc_peerings {
                let remote = &peering.remote_vpc;
                let networks = peering.local_connect_ip.split(',').map(str::to_owned).collect();
                network.add_port(
                    name,
                    &format!("{name}-{remote}"),
                    networks,
                    Some(format!("{remote}-{name}")),
                );
            }
        }
        network
    }

    fn add_subnet(&mut self, name: &str, subnet: &Subnet, with_acls: bool) {
        let (vpc, gateway) = (&subnet.vpc, format!("{}-{name}", subnet.vpc));
        let router_port = json!({
            "name": format!("{name}-{vpc}"),
            "type": "router",
            "addresses": "router",
            "options": ["map", [["router-port", gateway]]],
        });
        let acls = if with_acls { acls(subnet) } else { Vec::new() };
        self.switches.insert(name.to_owned(), Switch { router_port, acls });
        self.add_port(vpc, &gateway, subnet.networks.iter().map(IpNet::to_string).collect(), None);
        if let Some(router) = self.routers.get_mut(vpc) {
            for cidr in subnet.networks.iter().map(IpNet::trunc) {
                router.add_policy(31000, &format!("{}.dst == {cidr}", family(cidr)), "allow", &[]);
            }
        }
    }

    /// Port names are global. Where one is taken, kube-ovn overwrites that port's addresses.
    fn add_port(&mut self, router: &str, name: &str, networks: Vec<String>, peer: Option<String>) {
        let networks = json!(["set", Value::from(networks)]);
        if let Some(port) = self.routers.values_mut().find_map(|router| router.ports.get_mut(name)) {
            port["networks"] = networks;
        } else if let Some(router) = self.routers.get_mut(router) {
            let peer = json!(["set", Vec::from_iter(peer)]);
            let port = json!({"name": name, "mac": mac(name), "networks": networks, "peer": peer});
            router.ports.insert(name.to_owned(), port);
        }
    }
}

impl Router {
    fn add_policy(&mut self, priority: i64, condition: &str, action: &str, hops: &[&str]) {
        let row =
            json!({"priority": priority, "match": condition, "action": action, "nexthops": ["set", hops]});
        self.policies.insert((priority, condition.to_owned()), row);
    }
}

fn router(vpc: &Vpc) -> Router {
    let mut router = Router::default();
    for route in &vpc.static_routes {
        let policy = if route.policy == "policySrc" { "src-ip" } else { "dst-ip" };
        let row = json!({
            "policy": policy, "ip_prefix": route.cidr, "nexthop": route.next_hop, "route_table": route.table,
        });
        router.routes.insert([route.table.clone(), policy.to_owned(), route.cidr.clone()], row);
    }
    for policy in &vpc.policy_routes {
        let hops: Vec<_> = policy.next_hop.split(',').filter(|_| policy.action == "reroute").collect();
        router.add_policy(policy.priority, &policy.r#match, &policy.action, &hops);
    }
    router
}

fn acls(subnet: &Subnet) -> Vec<Value> {
    let acl = |direction: &str, priority: i64, condition: &str, action: &str| json!({"direction": direction, "priority": priority, "match": condition, "action": action});
    let mut rows = Vec::new();
    if subnet.private {
        rows.push(json!({
            "direction": "to-lport", "priority": 1000, "match": "ip", "action": "drop",
            "log": true, "severity": "warning",
        }));
    }
    for own in subnet.networks.iter().map(IpNet::trunc) {
        let ip = family(own);
        let between = |from: IpNet, to: IpNet| format!("{ip}.src == {from} && {ip}.dst == {to}");
        if subnet.private {
            let join = if own.addr().is_ipv4() { JOIN_V4 } else { JOIN_V6 };
            rows.push(acl("to-lport", 3000, &format!("{ip}.src == {join}"), "allow-related"));
            rows.push(acl("to-lport", 1001, &between(own, own), "allow-related"));
            for &other in subnet.allowed.iter().filter(|other| family(**other) == ip) {
                let either_way = format!("({}) || ({})", between(own, other), between(other, own));
                rows.push(acl("to-lport", 1001, &either_way, "allow-related"));
            }
        }
        if subnet.allow_ew_traffic && !subnet.acls.is_empty() {
            rows.extend(["from-lport", "to-lport"].map(|way| acl(way, 1900, &between(own, own), "allow")));
        }
    }
    rows.extend(subnet.acls.iter().map(|own| acl(&own.direction, own.priority, &own.r#match, &own.action)));
    rows
}

fn family(cidr: IpNet) -> &'static str {
    if cidr.addr().is_ipv4() { "ip4" } else { "ip6" }
}
