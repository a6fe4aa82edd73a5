//! kube-ovn's dialect: how entries are spelt, which ones it rejects, and how workloads attach.

pub mod attachment;
pub mod entries;
pub mod expression;
pub mod flow;
pub mod matches;
mod numbers;
pub mod rejected;

use std::{net::IpAddr, ops::RangeInclusive};

use ipnet::IpNet;
use marline_api::{Cidr, Family, foreign::kube_ovn::Subnet};

/// The VPC of the cluster's own pod network, unless kube-ovn was given another name for it.
pub const DEFAULT_VPC: &str = "ovn-cluster";

/// The router port of `vpc` toward a remote Vpc or one of its own subnets.
pub fn port(vpc: &str, toward: &str) -> String {
    format!("{vpc}-{toward}")
}

/// The length of a link's block.
pub fn block_length(family: Family) -> u8 {
    match family {
        Family::V4 => 30,
        Family::V6 => 126,
    }
}

/// The addresses in a `localConnectIP`. One with no room for a peer, such as a bare one, gets a block's mask.
pub fn link_addresses(text: &str) -> impl Iterator<Item = IpNet> {
    text.split(',').filter_map(|part| {
        let part = part.trim();
        let net = part.parse::<IpNet>().or_else(|_| part.parse::<IpAddr>().map(IpNet::from)).ok()?;
        if net.prefix_len() < net.max_prefix_len() {
            return Some(net);
        }
        IpNet::new(net.addr(), block_length(Family::of(net.addr()))).ok()
    })
}

/// A subnet's networks, as kube-ovn normalises them.
pub fn cidrs(subnet: &Subnet) -> Vec<Cidr> {
    subnet.spec.cidr_block.split(',').filter_map(|part| part.trim().parse().ok()).map(Cidr::around).collect()
}

/// The router's address in one of a subnet's networks: as given, or else the first, as kube-ovn will choose.
pub fn gateway(subnet: &Subnet, cidr: Cidr) -> Option<IpAddr> {
    let among = |text: &str| {
        text.split(',').filter_map(|part| part.trim().parse().ok()).find(|it| cidr.contains(*it))
    };
    let spec = &subnet.spec;
    if spec.u2o_interconnection && !spec.vlan.is_empty() {
        // The gateway is a physical one, which knows nothing of peers.
        let given = subnet.status.as_ref().and_then(|status| among(&status.u2o_interconnection_ip));
        return given.or_else(|| among(&spec.u2o_interconnection_ip));
    }
    among(&spec.gateway).or_else(|| hosts(cidr.net()).next())
}

/// An entry of `excludeIps`.
pub fn address_range(text: &str) -> Option<RangeInclusive<IpAddr>> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    Some(low.parse().ok()?..=high.parse().ok()?).filter(|range| !range.is_empty())
}

/// Whether kube-ovn gives an address to no pod that has not asked for it.
pub fn is_reserved(subnet: &Subnet, address: IpAddr) -> bool {
    let entries = subnet.spec.exclude_ips.iter().chain(&subnet.spec.vips);
    entries.filter_map(|entry| address_range(entry)).any(|range| range.contains(&address))
}

/// The addresses of a network that a port can have.
pub fn hosts(net: IpNet) -> impl Iterator<Item = IpAddr> {
    // ipnet leaves out IPv4's network address, but not IPv6's, which is the routers' anycast address.
    net.hosts().skip(usize::from(net.addr().is_ipv6() && net.prefix_len() < 127))
}

/// Whether a port can have this address in this network.
pub fn is_host(net: IpNet, address: IpAddr) -> bool {
    matches!((hosts(net).next(), net.hosts().next_back()), (Some(low), Some(high)) if (low..=high).contains(&address))
}
