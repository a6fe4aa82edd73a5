//! Who can reach whom: a packet from every subnet to everything that its router has a route for.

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
    probes::{Probes, Sample},
    walk::{Arrival, Walk},
};
use crate::{observe::names, ovn};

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
    /// What was tried. A ping stands for all that no rule tells apart.
    pub payload: Payload,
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
        let network = match &self.way {
            Way::Direct(place) => format!("{} ({})", place.title, self.destination),
            Way::Gateway(place, address) => {
                format!("{} through {address} in {}", self.destination, place.title)
            }
            Way::External => format!("{} on the external network", self.destination),
        };
        match self.payload {
            Payload::Ping => network,
            Payload::Tcp(port) => format!("{network} on TCP {port}"),
            Payload::Udp(port) => format!("{network} on UDP {port}"),
        }
    }
}

/// How who reaches whom differs between two networks.
#[derive(Debug, Default)]
pub struct Reach {
    /// The connections that only the second has.
    pub opened: Vec<Connection>,
    /// Those that only the first has.
    pub closed: Vec<Connection>,
}

impl Network {
    /// Every connection that leaves its subnet. The default VPC's own are not listed.
    pub fn connections(&self) -> Vec<Connection> {
        Self::default().compare(self).opened
    }

    /// What changes from this network to `after`. A connection that a wider one implies is left out.
    pub fn compare(&self, after: &Self) -> Reach {
        let (both, mut reach, mut seen) = ([self, after], Reach::default(), HashSet::new());
        for first in
            both.iter().flat_map(|network| network.routers.keys()).filter(|name| *name != ovn::DEFAULT_VPC)
        {
            let group = group(both, first, &mut seen);
            let versions = |name: &str| both.map(|network| network.routers.get(name));
            if group.iter().all(|name| matches!(versions(name), [Some(old), Some(new)] if old.is_like(new))) {
                continue;
            }
            let probes = Probes::of(group.iter().flat_map(|name| versions(name)).flatten());
            for versions in group.iter().map(|name| versions(name)) {
                let targets = probes.targets(versions.into_iter().flatten());
                let [old, new] = [0, 1].map(|at| {
                    versions[at]
                        .map(|router| both[at].probe_all(router, &probes, &targets))
                        .unwrap_or_default()
                });
                reach.opened.extend(widest(&new.difference(&old).collect::<Vec<_>>()));
                reach.closed.extend(widest(&old.difference(&new).collect::<Vec<_>>()));
            }
        }
        reach.opened.sort();
        reach.closed.sort();
        reach
    }

    fn probe_all(&self, router: &Router, probes: &Probes, targets: &[Sample]) -> BTreeSet<Connection> {
        let mut connections = BTreeSet::new();
        for switch in &router.switches {
            for source in probes.samples(switch.cidrs.iter().copied(), |address| !router.answers(address)) {
                let beyond = targets
                    .iter()
                    .filter(|(cidr, to)| cidr.family() == source.0.family() && !switch.holds(*to));
                let tries =
                    beyond.flat_map(|target| probes.payloads.iter().map(move |payload| (*target, *payload)));
                connections.extend(
                    tries.filter_map(|(target, payload)| {
                        self.probe((router, switch), [source, target], payload)
                    }),
                );
            }
        }
        connections
    }

    fn probe(
        &self,
        (router, switch): (&Router, &Switch),
        [from, (target, address)]: [Sample; 2],
        payload: Payload,
    ) -> Option<Connection> {
        let packet = Packet { source: from.1, destination: address, payload };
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
        Some(Connection { from: place(router, switch), source: from.0, destination, way, payload })
    }
}

/// The routers that links in either network lead to from `first`, unless they were seen before.
fn group<'n>(both: [&'n Network; 2], first: &'n str, seen: &mut HashSet<&'n str>) -> Vec<&'n str> {
    let (mut group, mut pending) = (Vec::new(), vec![first]);
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            group.push(name);
            for network in both {
                let ports = network.routers.get(name).into_iter().flat_map(|router| &router.ports);
                let linked = ports.filter_map(|port| network.routers.get(&port.remote));
                pending.extend(linked.filter(|far| far.port_toward(name).is_some()).map(|far| &*far.name));
            }
        }
    }
    group
}

fn widest(connections: &[&Connection]) -> Vec<Connection> {
    let implies = |wide: &Connection, narrow: &Connection| {
        wide.source.covers(narrow.source)
            && wide.destination.covers(narrow.destination)
            && [Payload::Ping, narrow.payload].contains(&wide.payload)
            && wide.way == narrow.way
    };
    let of_one_subnet = connections.chunk_by(|a, b| a.from == b.from);
    let kept = of_one_subnet.flat_map(|all| {
        all.iter().filter(|one| !all.iter().any(|other| implies(other, one) && other != *one))
    });
    kept.map(|connection| (*connection).clone()).collect()
}

fn place(router: &Router, switch: &Switch) -> Place {
    Place {
        title: switch.title.clone(),
        vpc: router.name.clone(),
        subnet: names::subnet_name(&switch.subnet).into(),
    }
}
