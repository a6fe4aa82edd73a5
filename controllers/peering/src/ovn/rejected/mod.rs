//! The values for which kube-ovn, or OVN's database, stops reconciling a whole Vpc or Subnet.

mod subnet;

use std::net::IpAddr;

use ipnet::IpNet;
use marline_api::foreign::kube_ovn::{PolicyRoute, StaticRoute, VpcSpec};
pub use subnet::{detached, in_subnet};

use super::entries::text;

/// The first entry of a Vpc that kube-ovn rejects, and what is wrong with it.
pub fn in_vpc(vpc: &VpcSpec) -> Option<String> {
    first_in("vpcPeerings", &vpc.vpc_peerings, |link| {
        let addresses = text(link.local_connect_ip.as_ref());
        let is_bad = addresses.split(',').any(|address| cidr(address).is_none());
        is_bad.then(|| format!("localConnectIP {addresses:?} is not an address with a mask"))
    })
    .or_else(|| first_in("staticRoutes", &vpc.static_routes, route))
    .or_else(|| first_in("policyRoutes", &vpc.policy_routes, policy))
}

fn first_in<T>(list: &str, entries: &[T], fault: impl Fn(&T) -> Option<String>) -> Option<String> {
    entries.iter().enumerate().find_map(|(at, entry)| Some(format!("spec.{list}[{at}].{}", fault(entry)?)))
}

fn route(route: &StaticRoute) -> Option<String> {
    let [policy, prefix, hop, bfd] =
        [&route.policy, &route.cidr, &route.next_hop_ip, &route.bfd_id].map(|field| text(field.as_ref()));
    let is_uuid = bfd.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    Some(if !["", "policyDst", "policySrc"].contains(&policy) {
        format!("policy {policy:?} is neither policyDst nor policySrc")
    } else if cidr(prefix).is_none() && address(prefix).is_none() {
        format!("cidr {prefix:?} is not a CIDR")
    } else if address(hop).is_none() {
        format!("nextHopIP {hop:?} is not one address")
    } else if !bfd.is_empty() && !is_uuid {
        format!("bfdId {bfd:?} is not a UUID")
    } else {
        return None;
    })
}

fn policy(policy: &PolicyRoute) -> Option<String> {
    let (action, hops) = (text(policy.action.as_ref()), text(policy.next_hop_ip.as_ref()));
    priority(policy.priority).or_else(|| one_of("action", action, &["allow", "drop", "reroute"])).or_else(
        || {
            let is_bad = action == "reroute" && hops.split(',').any(|hop| address(hop).is_none());
            is_bad.then(|| format!("nextHopIP {hops:?} is not an address"))
        },
    )
}

fn priority(priority: Option<i64>) -> Option<String> {
    priority.filter(|it| !(0..=32767).contains(it)).map(|it| format!("priority {it} is not 0 to 32767"))
}

fn one_of(field: &str, value: &str, known: &[&str]) -> Option<String> {
    (!known.contains(&value)).then(|| format!("{field} {value:?} is none of {}", known.join(", ")))
}

fn address(text: &str) -> Option<IpAddr> {
    text.parse().ok()
}

/// As Go reads it, which unlike ipnet refuses leading zeros in the address.
fn cidr(text: &str) -> Option<IpNet> {
    address(text.split_once('/')?.0).and(text.parse().ok())
}
