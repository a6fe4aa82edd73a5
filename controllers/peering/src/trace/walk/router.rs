//! A packet's way through a router: its route, the policies, and the link to the next.

use std::net::IpAddr;

use ipnet::IpNet;
use marline_api::Cidr;

use super::{Arrival, REJECTED, Source, Walk};
use crate::{
    ovn::{entries::By, flow::Numbers},
    trace::{
        Layer, Network, Packet,
        network::{Action, Hop, LinkPort, Router, Rule, Table},
    },
};

/// kube-ovn's policy that allows all traffic to a router's own subnets.
const TO_OWN_SUBNETS: i64 = 31000;
const MAX_HOPS: usize = 16;

/// Where a packet enters a router.
#[derive(Clone, Copy, Default)]
pub struct Entrance<'n> {
    pub port: &'n str,
    pub table: &'n str,
    /// kube-ovn gives each subnet a source route to nowhere, so that policies see all that it sends.
    pub is_subnet: bool,
}

impl<'n> Walk<'n> {
    pub(super) fn route(
        &mut self,
        router: &'n Router,
        entrance: Entrance<'n>,
        hops: usize,
    ) -> Option<Arrival<'n>> {
        let destination = self.packet.destination;
        if self.flow.is_none() && router.answers(destination) {
            return Some(Arrival::Router(router));
        }
        if hops == MAX_HOPS {
            let fix = || format!("remove the route to {destination} that leads back, in Vpc {}", router.name);
            return self.journal.stop(Layer::Route, || ["the routes form a loop".into(), fix()]);
        }
        // Policies run after routing. But where one decides, a flow need not be split by route.
        let (table, policy) = (router.table(entrance.table)?, self.policy(router, entrance.port));
        let hop = match policy.map(|rule| rule.action) {
            Some(Action::Drop) if self.flow.is_some() => return None,
            Some(Action::Reroute(via)) if entrance.is_subnet => via,
            Some(Action::Reroute(via)) if self.flow.is_some() && self.has_source_route(router, table) => via,
            _ => self.next_hop(router, table, entrance.table)?,
        };
        let hop = policy.map_or(Some(hop), |rule| self.obey_policy(router, rule, hop))?;
        if let Some(why) =
            router.rejection.as_ref().filter(|_| hop != destination && router.port_at(hop).is_none())
        {
            self.journal.doubt(Layer::Route, || {
                format!("this may not be in force: kube-ovn rejects Vpc {}, because {why}", router.name)
            });
        }
        let is_steered = hop != destination
            || router.connected(hop).is_none()
            || policy.is_some_and(|it| matches!(it.action, Action::Reroute(_)));
        if let Some(switch) = router.switch_at(hop) {
            self.cross(router, switch, Layer::DestinationAcl)?;
            // In a flow, the gateway's own address is one of many, and must not stand for the others.
            let is_there = if self.flow.is_some() { !is_steered } else { hop == destination };
            let at_gateway = Arrival::Gateway(router, switch, hop);
            return Some(if is_there { Arrival::Workload(router, switch) } else { at_gateway });
        }
        let Some(port) = router.port_at(hop) else {
            self.journal.doubt(Layer::Route, || format!("{hop} is taken to be on the external network"));
            return Some(Arrival::External(router));
        };
        if self.flow.is_some() && !is_steered {
            return Some(Arrival::Router(router));
        }
        let (remote, far) = self.link(router, port, hop)?;
        self.route(remote, Entrance { port: &far.name, ..Entrance::default() }, hops + 1)
    }

    fn policy(&mut self, router: &'n Router, inport: &str) -> Option<&'n Rule> {
        let rules = self.candidates(&router.policies, Some(inport));
        let (above, below) = rules.split_at(rules.partition_point(|rule| rule.priority >= TO_OWN_SUBNETS));
        let source = Source::Vpc(&router.name);
        self.first_match(above, Some(inport), source, Layer::Policy).or_else(|| {
            let is_beyond = !below.is_empty() && !self.is_in(By::Destination, &router.own);
            is_beyond.then(|| self.first_match(below, Some(inport), source, Layer::Policy))?
        })
    }

    fn has_source_route(&mut self, router: &Router, table: &Table) -> bool {
        let route = table.by_source.at(self.packet.source).find(|(_, hop)| router.is_neighbour(hop.via));
        route.inspect(|(cidr, _)| self.keep(By::Source, || Numbers::of([*cidr]))).is_some()
    }

    /// kube-ovn ranks source routes below all others.
    fn next_hop(&mut self, router: &'n Router, table: &Table, name: &str) -> Option<IpAddr> {
        let (Packet { source, destination, .. }, title) = (self.packet, &router.title);
        let everywhere = Cidr::around(IpNet::new(destination, 0).ok()?);
        self.keep(By::Destination, || {
            table.cuts.share_of(table.cuts.at(destination).next().map_or(everywhere, |it| it.0))
        });
        let connected = router.connected(destination);
        let is_narrower = |(cidr, _): &(Cidr, &Hop)| connected.is_none_or(|own| !cidr.covers(own));
        let by_destination = table.by_destination.at(destination).filter(is_narrower).map(|it| ("", it));
        let by_source = table.by_source.at(source).filter(|_| connected.is_none());
        let mut matching = by_destination.chain(by_source.clone().map(|it| ("from ", it)));
        let first = matching.clone().next();
        let usable = matching.find(|(_, (_, hop))| router.is_neighbour(hop.via));
        if connected.is_none() && usable.is_none_or(|(by, _)| !by.is_empty()) {
            self.keep(By::Source, || {
                table.by_source.share_of(by_source.clone().next().map_or(everywhere, |it| it.0))
            });
        }
        let in_table = if name.is_empty() { String::new() } else { format!(" in route table {name}") };
        match (usable, connected, first) {
            (Some((by, (cidr, hop))), ..) => {
                self.journal.pass(Layer::Route, || format!("{title}: {by}{cidr} via {}{in_table}", hop.via));
                if !hop.is_ours {
                    self.grant(Source::Vpc(&router.name));
                }
                Some(hop.via)
            }
            (None, Some(own), _) => {
                self.journal.pass(Layer::Route, || format!("{title}: {own} is its own"));
                Some(destination)
            }
            (None, None, Some((_, (cidr, hop)))) => self.journal.stop(Layer::Route, || {
                [
                    format!(
                        "{title} routes {cidr} via {}, which is on none of its links or subnets",
                        hop.via
                    ),
                    format!(
                        "correct that nextHopIP in Vpc {}, or add the link to spec.vpcPeerings",
                        router.name
                    ),
                ]
            }),
            (None, None, None) => self.journal.stop(Layer::Route, || {
                if let Some((switch, why)) =
                    router.subnet_at(destination).and_then(|it| Some((it, it.detached.clone()?)))
                {
                    return [format!("{} has no port on the router", switch.title), why];
                }
                let entry = self.network.route_entry(router, destination);
                [
                    format!("{title} has no route to {destination}{in_table}"),
                    format!("add {entry}{in_table} to spec.staticRoutes of Vpc {}", router.name),
                ]
            }),
        }
    }

    fn obey_policy(&mut self, router: &'n Router, rule: &Rule, hop: IpAddr) -> Option<IpAddr> {
        let describe =
            |verb: &str| format!("{} {verb} at priority {}: {}", router.title, rule.priority, rule.text);
        if !rule.is_ours {
            self.grant(Source::Vpc(&router.name));
        }
        match rule.action {
            Action::Allow | Action::AllowStateless => {
                self.journal.pass(Layer::Policy, || describe("allows it"));
                Some(hop)
            }
            Action::Reroute(via) => {
                self.journal.pass(Layer::Policy, || describe(&format!("sends it to {via}")));
                Some(via)
            }
            Action::Drop => self.journal.stop(Layer::Policy, || {
                [
                    describe("drops it"),
                    format!("narrow or remove spec.policyRoutes[{}] of Vpc {}", rule.at, router.name),
                ]
            }),
        }
    }

    fn link(&mut self, near: &'n Router, port: &LinkPort, hop: IpAddr) -> Option<(&'n Router, &'n LinkPort)> {
        let (own, remote) = (&near.name, &port.remote);
        let Some(far) = self.network.routers.get(remote) else {
            let fix = || format!("create it, or correct remoteVpc in Vpc {own}");
            return self.journal.stop(Layer::Link, || [format!("there is no Vpc {remote}"), fix()]);
        };
        if let Some((router, why)) = [near, far].into_iter().find_map(|it| Some((it, it.rejection.as_ref()?)))
        {
            self.unjudged.push((Source::Vpc(&router.name), REJECTED));
            return self.journal.stop(Layer::Link, || {
                let fix = if why.contains("localConnectIP") {
                    "add the mask, such as /30, to that entry"
                } else {
                    "correct or remove that entry"
                };
                [format!("kube-ovn rejects all of Vpc {}, because {why}", router.name), fix.into()]
            });
        }
        let block = port.addresses.iter().find(|own| own.contains(&hop))?;
        let wanted = format_args!("{hop}/{}", block.prefix_len());
        match far.port_toward(own) {
            Some(back) if back.addresses.iter().any(|address| address.addr() == hop) => {
                self.journal.pass(Layer::Link, || format!("{} to {} over {}", near.title, far.title, block.trunc()));
                self.grant(if port.is_ours { Source::Declared(near, far) } else { Source::Vpc(own) });
                self.grant(if back.is_ours { Source::Declared(far, near) } else { Source::Vpc(&far.name) });
                Some((far, back))
            }
            Some(back) => self.journal.stop(Layer::Link, || {
                let has: Vec<_> = back.addresses.iter().map(ToString::to_string).collect();
                let why = format!("the next hop is {hop}, but the end of {} has {}", far.title, has.join(","));
                [why, format!("correct the nextHopIP in Vpc {own}, or set that localConnectIP in Vpc {remote} to {wanted}")]
            }),
            None => self.journal.stop(Layer::Link, || {
                let fix = format!("add {{remoteVpc: {own}, localConnectIP: {wanted}}} to spec.vpcPeerings of Vpc {remote}");
                [format!("only {} has its end of the link to {}", near.title, far.title), fix]
            }),
        }
    }
}

impl Network {
    /// The static route that would lead to an address, filled in as far as it can be told.
    fn route_entry(&self, router: &Router, address: IpAddr) -> String {
        let over_a_link = router.ports.values().find_map(|port| {
            let far = self.routers.get(&port.remote)?;
            let cidr = far.switch_at(address)?.cidr_at(address)?;
            let ends = &far.port_toward(&router.name)?.addresses;
            let hop = ends.iter().find(|end| end.addr().is_ipv4() == address.is_ipv4())?;
            Some(format!("{{cidr: {cidr}, nextHopIP: {}}}", hop.addr()))
        });
        over_a_link.unwrap_or_else(|| format!("a route to {address}"))
    }

    /// The network that an address is in, as `router`'s tenant would write it.
    pub(super) fn cidr_around(&self, router: &str, address: IpAddr) -> String {
        let own = self.routers.get(router);
        let linked =
            own.iter().flat_map(|own| own.ports.values()).filter_map(|port| self.routers.get(&port.remote));
        let found =
            own.into_iter().chain(linked).find_map(|router| router.switch_at(address)?.cidr_at(address));
        found.map_or_else(|| IpNet::from(address).to_string(), |cidr| cidr.to_string())
    }
}
