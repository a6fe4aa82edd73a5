//! The values for which kube-ovn stops reconciling a whole Vpc or Subnet.

use std::net::IpAddr;

use ipnet::IpNet;
use marline_api::foreign::kube_ovn::{PolicyRoute, StaticRoute, SubnetSpec, VpcSpec};

use super::entries::text;

/// The first entry of a Vpc that kube-ovn rejects, and what is wrong with it.
pub fn in_vpc(vpc: &VpcSpec) -> Option<String> {
    let mut links = vpc.vpc_peerings.iter().enumerate().filter_map(|(at, link)| {
        let addresses = text(link.local_connect_ip.as_ref());
        let complaint =
            format!("spec.vpcPeerings[{at}].localConnectIP {addresses:?} is not an address with a mask");
        addresses.split(',').any(|address| address.parse::<IpNet>().is_err()).then_some(complaint)
    });
    let routes = || {
        let mut routes = vpc.static_routes.iter().enumerate();
        routes.find_map(|(at, entry)| Some(format!("spec.staticRoutes[{at}].{}", route(entry)?)))
    };
    let policies = || {
        let mut policies = vpc.policy_routes.iter().enumerate();
        policies.find_map(|(at, entry)| Some(format!("spec.policyRoutes[{at}].{}", policy(entry)?)))
    };
    links.next().or_else(routes).or_else(policies)
}

/// The first entry of a Subnet that kube-ovn rejects, and what is wrong with it.
pub fn in_subnet(subnet: &SubnetSpec) -> Option<String> {
    let bad = |entry: &&String| entry.parse::<IpNet>().is_err() || entry.contains(char::is_uppercase);
    let entry = subnet.allow_subnets.iter().find(bad)?;
    Some(format!("spec.allowSubnets holds {entry:?}, which is not one CIDR in lower case"))
}

fn route(route: &StaticRoute) -> Option<String> {
    let (policy, cidr) = (text(route.policy.as_ref()), text(route.cidr.as_ref()));
    if !["", "policyDst", "policySrc"].contains(&policy) {
        Some(format!("policy {policy:?} is neither policyDst nor policySrc"))
    } else if cidr.parse::<IpNet>().is_err() && cidr.parse::<IpAddr>().is_err() {
        Some(format!("cidr {cidr:?} is not a CIDR"))
    } else {
        next_hop(text(route.next_hop_ip.as_ref()))
    }
}

fn policy(policy: &PolicyRoute) -> Option<String> {
    match policy.priority {
        Some(priority) if !(0..=32767).contains(&priority) => {
            Some(format!("priority {priority} is not 0 to 32767"))
        }
        _ if policy.action.as_deref() == Some("reroute") => next_hop(text(policy.next_hop_ip.as_ref())),
        _ => None,
    }
}

fn next_hop(hops: &str) -> Option<String> {
    hops.split(',')
        .any(|hop| hop.parse::<IpAddr>().is_err())
        .then(|| format!("nextHopIP {hops:?} is not an address"))
}
