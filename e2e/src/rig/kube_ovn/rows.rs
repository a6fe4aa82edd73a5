//! The northbound rows that kube-ovn writes for a Vpc and for a Subnet.
//!
//! Two things differ because stock OVN does. ACLs have no tier. And a subnet's source route to its own gateway
//! is left out: kube-ovn patches northd to rank it below destination routes, and without the patch it wins.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::spec::{Subnet, Vpc};

/// The default CIDRs of the network that joins the nodes to OVN.
const JOIN_V4: &str = "100.64.0.0/16";
const JOIN_V6: &str = "fd00:100:64::/112";

/// A row under the key that kube-ovn knows it by. A second row with the same key replaces the first.
pub type Keyed = (String, Value);

pub fn routes(vpc: &Vpc) -> Vec<Keyed> {
    let rows = vpc.static_routes.iter().map(|route| {
        let policy = if route.policy == "policySrc" { "src-ip" } else { "dst-ip" };
        let row = json!({"policy": policy, "ip_prefix": route.cidr, "nexthop": route.next_hop, "route_table": route.table});
        (format!("{policy} {} in {:?}", route.cidr, route.table), row)
    });
    rows.collect()
}

pub fn policies(vpc: &Vpc) -> Vec<Keyed> {
    let rows = vpc.policy_routes.iter().map(|entry| {
        let hops: Vec<_> = entry.next_hop.split(',').filter(|_| entry.action == "reroute").collect();
        policy(entry.priority, &entry.r#match, &entry.action, &hops)
    });
    rows.collect()
}

/// The policies that allow all traffic to a subnet.
pub fn toward(subnet: &Subnet) -> Vec<Keyed> {
    let cidrs = subnet.networks.iter().map(IpNet::trunc);
    cidrs.map(|cidr| policy(31000, &format!("{}.dst == {cidr}", family(cidr)), "allow", &[])).collect()
}

pub fn policy(priority: i64, condition: &str, action: &str, hops: &[&str]) -> Keyed {
    let row = json!({"priority": priority, "match": condition, "action": action, "nexthops": ["set", hops]});
    (format!("{priority} {condition}"), row)
}

fn acl(direction: &str, priority: i64, condition: &str, action: &str) -> Value {
    json!({"direction": direction, "priority": priority, "match": condition, "action": action})
}

fn between(from: IpNet, to: IpNet) -> String {
    format!("{0}.src == {from} && {0}.dst == {to}", family(from))
}

/// The ACLs that make a subnet private.
pub fn private_acls(subnet: &Subnet) -> Vec<Value> {
    if !subnet.private {
        return Vec::new();
    }
    let mut rows = vec![json!({
        "direction": "to-lport", "priority": 1000, "match": "ip", "action": "drop", "log": true, "severity": "warning",
    })];
    for own in subnet.networks.iter().map(IpNet::trunc) {
        let join = if own.addr().is_ipv4() { JOIN_V4 } else { JOIN_V6 };
        rows.push(acl("to-lport", 3000, &format!("{}.src == {join}", family(own)), "allow-related"));
        rows.push(acl("to-lport", 1001, &between(own, own), "allow-related"));
        for &other in subnet.allowed.iter().filter(|other| family(**other) == family(own)) {
            let either_way = format!("({}) || ({})", between(own, other), between(other, own));
            rows.push(acl("to-lport", 1001, &either_way, "allow-related"));
        }
    }
    rows
}

/// The ACLs of `spec.acls`.
pub fn listed_acls(subnet: &Subnet) -> Vec<Value> {
    let within = subnet
        .networks
        .iter()
        .map(IpNet::trunc)
        .filter(|_| subnet.allow_ew_traffic && !subnet.acls.is_empty());
    let within = within
        .flat_map(|own| ["from-lport", "to-lport"].map(|way| acl(way, 1900, &between(own, own), "allow")));
    within
        .chain(subnet.acls.iter().map(|own| acl(&own.direction, own.priority, &own.r#match, &own.action)))
        .collect()
}

fn family(cidr: IpNet) -> &'static str {
    if cidr.addr().is_ipv4() { "ip4" } else { "ip6" }
}
