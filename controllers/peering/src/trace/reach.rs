//! Who can reach whom: a ping from every subnet to everything that its router has a route for.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    net::IpAddr,
};

use marline_api::Cidr;

use super::{
    Network, Packet, Payload,
    journal::Journal,
    network::{Router, Switch},
    walk::{Arrival, Walk},
};
use crate::{
    observe::names,
    ovn::{self, entries::By},
};

/// A subnet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// `tenant/vpc/subnet`.
    pub title: String,
    /// The `metadata.name` of its Vpc.
    pub vpc: String,
    /// What its tenant calls it.
    pub subnet: String,
}

/// One network can open connections to another, and gets replies. Guest routes are taken for granted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection {
    /// The sender's subnet.
    pub from: Place,
    /// Its network.
    pub source: Cidr,
    /// The network that it reaches.
    pub destination: Cidr,
    /// Where that is.
    pub way: Way,
}

/// Where OVN hands a connection over.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// To the destination, in this subnet.
    Direct(Place),
    /// To a gateway with this address, in this subnet.
    Gateway(Place, IpAddr),
    /// To a VPC's external network.
    External,
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) -> {}", self.from.title, self.source, self.target())
    }
}

impl Connection {
    /// What it reaches, in words.
    pub fn target(&self) -> String {
        match &self.way {
            Way::Direct(place) => format!("{} ({})", place.title, self.destination),
            Way::Gateway(place, address) => {
                format!("{} through {address} in {}", self.destination, place.title)
            }
            Way::External => format!("{} on the external network", self.destination),
        }
    }
}

impl Network {
    /// Every connection that leaves its subnet. The default VPC's own are not listed.
    pub fn connections(&self) -> BTreeSet<Connection> {
        let (mut connections, mut seen) = (BTreeSet::new(), HashSet::new());
        for first in self.routers.values().filter(|router| router.name != ovn::DEFAULT_VPC) {
            let group = self.group(first, &mut seen);
            let subnets: BTreeSet<_> = group.iter().flat_map(|router| cidrs(router)).collect();
            for router in group {
                let targets = targets(router, &subnets);
                for switch in &router.switches {
                    let pairs =
                        switch.cidrs.iter().flat_map(|own| targets.iter().map(move |target| (*own, *target)));
                    connections
                        .extend(pairs.filter_map(|(own, target)| self.probe((router, switch), own, target)));
                }
            }
        }
        connections
    }

    /// The routers that links lead to from `first`, unless they were seen before.
    fn group<'n>(&'n self, first: &'n Router, seen: &mut HashSet<&'n str>) -> Vec<&'n Router> {
        let (mut group, mut pending) = (Vec::new(), vec![first]);
        while let Some(router) = pending.pop() {
            if seen.insert(&router.name) {
                group.push(router);
                let linked = router.ports.iter().filter_map(|port| self.routers.get(&port.remote));
                pending.extend(linked.filter(|far| far.port_toward(&router.name).is_some()));
            }
        }
        group
    }

    fn probe(
        &self,
        (router, switch): (&Router, &Switch),
        own: Cidr,
        (target, address): (Cidr, IpAddr),
    ) -> Option<Connection> {
        if own.family() != target.family() || own.contains(address) {
            return None;
        }
        let packet = Packet {
            source: host(own, |it| !router.answers(it))?,
            destination: address,
            payload: Payload::Ping,
        };
        let (arrival, is_answered) =
            Walk::new(self, packet, Journal::unkept(), None).there_and_back(router, switch);
        let (destination, way) = match arrival.filter(|_| is_answered)? {
            Arrival::Workload(router, switch) => {
                let whole = switch.cidr_at(address)?;
                (if whole.covers(target) { target } else { whole }, Way::Direct(place(router, switch)))
            }
            Arrival::Gateway(router, switch, gateway) => {
                (target, Way::Gateway(place(router, switch), gateway))
            }
            Arrival::External(_) => (target, Way::External),
            Arrival::Router(_) => return None,
        };
        Some(Connection { from: place(router, switch), source: own, destination, way })
    }
}

/// The networks that a router may lead to, each with an address that stands for it.
fn targets(router: &Router, subnets: &BTreeSet<Cidr>) -> Vec<(Cidr, IpAddr)> {
    let routed = router.routes.iter().filter(|route| route.by == By::Destination).map(|route| route.cidr);
    let mut networks: BTreeSet<_> = cidrs(router).collect();
    for prefix in routed {
        networks.insert(prefix);
        networks.extend(subnets.range(prefix..).take_while(|subnet| prefix.covers(**subnet)));
    }
    let sample = |network: Cidr| {
        let inner = || networks.range(network..).skip(1).take_while(|inner| network.covers(**inner));
        Some((network, host(network, |address| !inner().any(|inner| inner.contains(address)))?))
    };
    networks.iter().copied().filter_map(sample).collect()
}

/// An address that a workload could have, away from the first, which is usually the router's.
fn host(network: Cidr, is_free: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    let net = network.net();
    let parts = net.subnets((net.prefix_len() + 4).min(net.max_prefix_len())).ok()?;
    let mut candidates: Vec<_> = parts.filter_map(|part| part.hosts().next_back()).collect();
    let middle = candidates.len() / 2;
    candidates.rotate_left(middle);
    candidates.into_iter().find(|address| ovn::is_host(net, *address) && is_free(*address))
}

fn cidrs(router: &Router) -> impl Iterator<Item = Cidr> {
    router.switches.iter().flat_map(|switch| &switch.cidrs).copied()
}

fn place(router: &Router, switch: &Switch) -> Place {
    Place {
        title: switch.title.clone(),
        vpc: router.name.clone(),
        subnet: names::subnet_name(&switch.subnet).into(),
    }
}
