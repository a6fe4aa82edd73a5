//! Follows a packet through the written Vpcs and Subnets, as OVN would. It uses no code of the planner.

use std::net::IpAddr;

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::foreign::kube_ovn::Subnet;

use super::world::{World, key};

#[derive(Clone, Copy)]
pub struct Packet {
    pub source: IpAddr,
    pub destination: IpAddr,
}

/// How much of the isolation is in force.
#[derive(Clone, Copy, PartialEq)]
pub enum Defences {
    All,
    /// The ACLs are being rewritten, and the sender has given itself routes.
    PoliciesOnly,
}

pub fn net(subnet: &Subnet) -> IpNet {
    subnet.spec.cidr_block.parse().unwrap()
}

/// The subnets that a packet sent on `from` can arrive on.
pub fn deliver(world: &World, from: &Subnet, packet: Packet, defences: Defences) -> Vec<String> {
    if defences == Defences::All && !admits(from, packet) {
        return Vec::new();
    }
    let arrivals = route(world, &from.spec.vpc, "", packet, defences, 4).into_iter();
    arrivals.filter(|name| defences != Defences::All || admits(&world.get_subnet(name), packet)).collect()
}

fn admits(subnet: &Subnet, packet: Packet) -> bool {
    let ends = [(packet.source, packet.destination), (packet.destination, packet.source)];
    let allowed = |(own, other): (IpAddr, IpAddr)| {
        net(subnet).contains(&own) && subnet.spec.allow_subnets.iter().any(|entry| within(entry, other))
    };
    ends.into_iter().any(allowed)
        || subnet.spec.acls.iter().any(|acl| holds(acl.matches.as_ref(), "", packet))
}

fn route(
    world: &World,
    vpc: &str,
    inport: &str,
    packet: Packet,
    defences: Defences,
    hops: u8,
) -> Vec<String> {
    let Some(router) = world.cluster.vpcs.get(&key(vpc)).filter(|_| hops > 0) else { return Vec::new() };
    let subnets = world.cluster.subnets.list();
    let local = |address: IpAddr| {
        let found = subnets.iter().find(|subnet| subnet.spec.vpc == vpc && net(subnet).contains(&address));
        found.map(|subnet| subnet.name_any())
    };
    let policies =
        router.spec.policy_routes.iter().filter(|policy| holds(policy.matches.as_ref(), inport, packet));
    match policies.max_by_key(|policy| policy.priority) {
        Some(policy) if policy.action.as_deref() == Some("drop") => return Vec::new(),
        Some(policy) if policy.action.as_deref() == Some("reroute") => {
            return Vec::from_iter(local(policy.next_hop_ip.as_ref().unwrap().parse().unwrap()));
        }
        _ => {}
    }
    if let Some(subnet) = local(packet.destination) {
        return vec![subnet];
    }
    let candidates = router.spec.static_routes.iter().filter(|route| {
        route.policy.as_deref() != Some("policySrc")
            && within(route.cidr.as_ref().unwrap(), packet.destination)
    });
    let best =
        candidates.max_by_key(|route| route.cidr.as_ref().unwrap().parse::<IpNet>().unwrap().prefix_len());
    let next_hop = best.map(|route| route.next_hop_ip.as_ref().unwrap().parse::<IpAddr>().unwrap());

    let links = router.spec.vpc_peerings.iter().filter_map(|link| {
        let remote = link.remote_vpc.as_ref().unwrap();
        let far_end = world.address(remote, vpc)?.parse::<IpNet>().unwrap().addr();
        // A tenant who is out to cheat can route anything over any of its links.
        let cheats = defences == Defences::PoliciesOnly && inport.is_empty();
        (cheats || next_hop == Some(far_end)).then_some(remote)
    });
    links
        .flat_map(|remote| route(world, remote, &format!("{remote}-{vpc}"), packet, defences, hops - 1))
        .collect()
}

fn within(cidr: &str, address: IpAddr) -> bool {
    cidr.parse::<IpNet>().unwrap().contains(&address)
}

fn holds(expression: Option<&String>, inport: &str, packet: Packet) -> bool {
    expression.unwrap().split(" && ").filter(|term| *term != "ip").all(|term| {
        // The packet is a datagram.
        if term.starts_with("(tcp.flags") || term.starts_with("icmp") {
            return false;
        }
        if let Some(address) = term.strip_prefix("ip4.src != ") {
            return address != packet.source.to_string();
        }
        let (field, values) = term.split_once(" == ").unwrap();
        values.trim_matches(['{', '}']).split(", ").any(|value| match field {
            "inport" => value.trim_matches('"') == inport,
            "ip4.src" | "ip6.src" => within(value, packet.source),
            "ip4.dst" | "ip6.dst" => within(value, packet.destination),
            _ => panic!("unknown field in {term}"),
        })
    })
}
