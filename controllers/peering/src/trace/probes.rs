//! The packets that stand for all others: one for each network and port that some route or rule tells apart.

use std::{collections::BTreeSet, net::IpAddr};

use marline_api::Cidr;

use super::{
    Payload,
    expression::{Expression, Test, Transport},
    network::Router,
};
use crate::ovn::{self, entries::By};

/// For a rule about all of TCP or UDP.
const ANY_PORT: u16 = 49151;

/// A network, and an address that stands for it less the narrower ones inside it.
pub type Sample = (Cidr, IpAddr);

/// What is tried in one group of linked VPCs, before and after alike.
#[derive(Default)]
pub struct Probes {
    /// The subnets, and whatever networks a rule tells apart.
    cuts: BTreeSet<Cidr>,
    pub payloads: BTreeSet<Payload>,
}

impl Probes {
    pub fn of<'n>(routers: impl Iterator<Item = &'n Router>) -> Self {
        let mut probes = Self { payloads: [Payload::Ping].into(), ..Self::default() };
        for router in routers {
            probes
                .cuts
                .extend(router.switches.iter().flat_map(|switch| switch.cidrs.iter().chain(&switch.allowed)));
            router.rules().flat_map(|rule| rule.expression.leaves()).for_each(|leaf| probes.add(leaf));
        }
        probes
    }

    /// Whatever some versions of one router may lead to.
    pub fn targets<'n>(&self, versions: impl Iterator<Item = &'n Router>) -> Vec<Sample> {
        let networks = versions.flat_map(|router| {
            let routed =
                router.routes.iter().filter(|route| route.by == By::Destination).map(|route| route.cidr);
            routed.chain(router.switches.iter().flat_map(|switch| &switch.cidrs).copied())
        });
        self.samples(networks, |_| true)
    }

    /// For these networks, and for the cuts inside them.
    pub fn samples(
        &self,
        networks: impl Iterator<Item = Cidr>,
        is_free: impl Fn(IpAddr) -> bool,
    ) -> Vec<Sample> {
        let with_cuts = networks.flat_map(|network| inside(&self.cuts, network).chain([network]));
        let all: BTreeSet<_> = with_cuts.collect();
        let sample = |network: Cidr| {
            let is_outer = |address| !inside(&all, network).any(|inner| inner.contains(address));
            Some((network, host(network, |address| is_free(address) && is_outer(address))?))
        };
        all.iter().copied().filter_map(sample).collect()
    }

    fn add(&mut self, leaf: &Expression) {
        let payload = |transport, port| match transport {
            Transport::Icmp => Payload::Ping,
            Transport::Tcp => Payload::Tcp(port),
            Transport::Udp => Payload::Udp(port),
        };
        match leaf {
            Expression::Compare { test: Test::Source(_, nets) | Test::Destination(_, nets), .. } => {
                self.cuts.extend(nets.iter().copied().map(Cidr::around));
            }
            Expression::Compare { test: Test::Port(transport, ranges), .. } => {
                let ends = ranges.iter().flat_map(|range| [*range.start(), *range.end()]);
                let ports = ends.filter_map(|port| u16::try_from(port).ok()).filter(|port| *port != 0);
                self.payloads.extend(ports.map(|port| payload(*transport, port)));
            }
            Expression::Protocol(_, Some(Transport::Icmp)) => {
                self.payloads.extend([Payload::Tcp(ANY_PORT), Payload::Udp(ANY_PORT)]);
            }
            Expression::Protocol(_, Some(transport)) => self.payloads.extend([payload(*transport, ANY_PORT)]),
            _ => {}
        }
    }
}

fn inside(all: &BTreeSet<Cidr>, network: Cidr) -> impl Iterator<Item = Cidr> {
    all.range(network..)
        .copied()
        .take_while(move |inner| network.covers(*inner))
        .filter(move |inner| *inner != network)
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
