//! One packet's way from switch to switch, and its reply's.

mod acl;

use std::{fmt, net::IpAddr};

use ipnet::IpNet;

use super::{
    Direction, Layer, Network, Packet,
    expression::Subject,
    guest::Guests,
    journal::Journal,
    network::{Action, LinkPort, Router, Rule, Switch},
};
use crate::ovn::entries::By;

/// kube-ovn's policy that allows all traffic to a router's own subnets.
const TO_OWN_SUBNETS: i64 = 31000;
const MAX_HOPS: usize = 16;

/// Where OVN leaves a packet.
#[derive(Clone, Copy)]
pub enum Arrival<'n> {
    Workload(&'n Router, &'n Switch),
    /// At a workload that it is not addressed to.
    Gateway(&'n Router, &'n Switch, IpAddr),
    Router(&'n Router),
    External(&'n Router),
}

impl fmt::Display for Arrival<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload(_, switch) => write!(f, "subnet {}", switch.title),
            Self::Gateway(_, switch, address) => {
                write!(f, "the gateway {address} in subnet {}", switch.title)
            }
            Self::Router(router) => write!(f, "the router of {}", router.title),
            Self::External(router) => write!(f, "the external network of {}", router.title),
        }
    }
}

pub struct Walk<'n> {
    network: &'n Network,
    packet: Packet,
    guests: Option<&'n Guests<'n>>,
    /// The switches that let the packet through without noting its connection.
    untracked: Vec<String>,
    pub journal: Journal,
}

impl<'n> Walk<'n> {
    pub fn new(
        network: &'n Network,
        packet: Packet,
        journal: Journal,
        guests: Option<&'n Guests<'n>>,
    ) -> Self {
        Self { network, packet, guests, untracked: Vec::new(), journal }
    }

    /// Where the packet arrives, and whether its reply gets back.
    pub fn there_and_back(&mut self, router: &'n Router, start: &'n Switch) -> (Option<Arrival<'n>>, bool) {
        let Packet { source, destination, .. } = self.packet;
        let Some(arrival) = self.send(router, start, source) else { return (None, false) };
        self.packet = Packet { source: destination, destination: source, ..self.packet };
        self.journal.direction = Direction::Back;
        let back = match arrival {
            Arrival::Workload(router, switch) => self.send(router, switch, destination),
            Arrival::Gateway(router, switch, address) => self.send(router, switch, address),
            Arrival::Router(router) | Arrival::External(router) => self.route(router, "", 0),
        };
        let is_back = match back {
            Some(Arrival::Workload(other, switch)) if other.name != router.name => {
                let why = || {
                    format!("it is delivered to {source} in {}, which overlaps {}", switch.title, start.title)
                };
                self.journal
                    .stop(Layer::Route, || [why(), "give one of the two subnets another range".into()])
            }
            Some(detour @ (Arrival::Gateway(..) | Arrival::External(_))) => {
                let why = || format!("it is handed to {detour}");
                if matches!(arrival, Arrival::Workload(..)) {
                    let fix = format!(
                        "give the reply the way that the packet took, with a route or a policy for {source}"
                    );
                    self.journal.stop(Layer::Route, || [why() + ", which never saw the packet", fix])
                } else {
                    self.journal.doubt(Layer::Route, why);
                    back
                }
            }
            back => back,
        };
        (Some(arrival), is_back.is_some())
    }

    /// From the port of the workload with the address `sender`.
    fn send(&mut self, router: &'n Router, switch: &'n Switch, sender: IpAddr) -> Option<Arrival<'n>> {
        let destination = self.packet.destination;
        if switch.holds(destination) && !router.answers(destination) {
            self.cross(switch, Layer::DestinationAcl)?;
            return Some(Arrival::Workload(router, switch));
        }
        if let Some(guests) = self.guests.filter(|_| !switch.holds(destination)) {
            guests.route(&mut self.journal, (router, switch), sender, destination);
        }
        self.cross(switch, Layer::SourceAcl)?;
        self.route(router, &switch.port, 0)
    }

    fn route(&mut self, router: &'n Router, inport: &str, hops: usize) -> Option<Arrival<'n>> {
        let destination = self.packet.destination;
        if router.answers(destination) {
            return Some(Arrival::Router(router));
        }
        if hops == MAX_HOPS {
            let fix = || format!("remove the route to {destination} that leads back, in Vpc {}", router.name);
            return self.journal.stop(Layer::Route, || ["the routes form a loop".into(), fix()]);
        }
        let hop = self.next_hop(router)?;
        let hop = self.police(router, inport, hop)?;
        if let Some(why) =
            router.rejection.as_ref().filter(|_| hop != destination && router.port_at(hop).is_none())
        {
            self.journal.doubt(Layer::Route, || {
                format!("this may not be in force: kube-ovn rejects Vpc {}, because {why}", router.name)
            });
        }
        if let Some(switch) = router.switch_at(hop) {
            self.cross(switch, Layer::DestinationAcl)?;
            let at_gateway = Arrival::Gateway(router, switch, hop);
            return Some(if hop == destination { Arrival::Workload(router, switch) } else { at_gateway });
        }
        let Some(port) = router.port_at(hop) else {
            self.journal.doubt(Layer::Route, || format!("{hop} is taken to be on the external network"));
            return Some(Arrival::External(router));
        };
        let (remote, far) = self.link(router, port, hop)?;
        self.route(remote, &far.name, hops + 1)
    }

    fn next_hop(&mut self, router: &Router) -> Option<IpAddr> {
        let (Packet { source, destination, .. }, title) = (self.packet, &router.title);
        let on_link = router.port_at(destination).into_iter().flat_map(|port| &port.addresses);
        let on_link = on_link.map(IpNet::trunc).find(|net| net.contains(&destination));
        let connected = router
            .switch_at(destination)
            .and_then(|it| it.cidr_at(destination))
            .map(marline_api::Cidr::net)
            .or(on_link);
        let mut matching = router.routes.iter().filter(|route| {
            route.cidr.contains(if route.by == By::Source { source } else { destination })
                && connected.is_none_or(|net| {
                    route.by == By::Destination && route.cidr.net().prefix_len() > net.prefix_len()
                })
        });
        let first = matching.clone().next();
        match (matching.find(|route| router.is_neighbour(route.via)), connected, first) {
            (Some(route), ..) => {
                let by = if route.by == By::Source { "from " } else { "" };
                self.journal.pass(Layer::Route, || format!("{title}: {by}{} via {}", route.cidr, route.via));
                Some(route.via)
            }
            (None, Some(net), _) => {
                self.journal.pass(Layer::Route, || format!("{title}: {net} is its own"));
                Some(destination)
            }
            (None, None, Some(route)) => self.journal.stop(Layer::Route, || {
                let why = format!(
                    "{title} routes {} via {}, which is on none of its links or subnets",
                    route.cidr, route.via
                );
                [
                    why,
                    format!(
                        "correct that nextHopIP in Vpc {}, or add the link to spec.vpcPeerings",
                        router.name
                    ),
                ]
            }),
            (None, None, None) => self.journal.stop(Layer::Route, || {
                let entry = self.network.route_entry(router, destination);
                [
                    format!("{title} has no route to {destination}"),
                    format!("add {entry} to spec.staticRoutes of Vpc {}", router.name),
                ]
            }),
        }
    }

    /// Policies run after routing, and may change the next hop.
    fn police(&mut self, router: &Router, inport: &str, hop: IpAddr) -> Option<IpAddr> {
        let (title, is_local) = (&router.title, router.switch_at(self.packet.destination).is_some());
        let floor = if is_local { TO_OWN_SUBNETS } else { i64::MIN };
        let Some(rule) = self.first_match(&router.policies, floor, Some(inport), Layer::Policy) else {
            return Some(hop);
        };
        let describe = |verb: &str| format!("{title} {verb} at priority {}: {}", rule.priority, rule.text);
        let fix = |edit: &str| format!("{edit} spec.policyRoutes[{}] of Vpc {}", rule.at, router.name);
        match rule.action {
            Action::Allow | Action::AllowStateless => {
                self.journal.pass(Layer::Policy, || describe("allows it"));
                Some(hop)
            }
            Action::Reroute(via) => {
                self.journal.pass(Layer::Policy, || describe(&format!("sends it to {via}")));
                Some(via)
            }
            Action::Drop => {
                self.journal.stop(Layer::Policy, || [describe("drops it"), fix("narrow or remove")])
            }
        }
    }

    fn link(&mut self, near: &Router, port: &LinkPort, hop: IpAddr) -> Option<(&'n Router, &'n LinkPort)> {
        let (own, remote) = (&near.name, &port.remote);
        let Some(far) = self.network.routers.get(remote) else {
            let fix = || format!("create it, or correct remoteVpc in Vpc {own}");
            return self.journal.stop(Layer::Link, || [format!("there is no Vpc {remote}"), fix()]);
        };
        if let Some((router, why)) = [near, far].into_iter().find_map(|it| Some((it, it.rejection.as_ref()?)))
        {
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

    /// The first rule of at least this priority that is known to match.
    fn first_match<'r>(
        &mut self,
        rules: &'r [Rule],
        floor: i64,
        inport: Option<&str>,
        layer: Layer,
    ) -> Option<&'r Rule> {
        let subject =
            Subject { packet: self.packet, is_reply: self.journal.direction == Direction::Back, inport };
        rules.iter().take_while(|rule| rule.priority >= floor).find(|rule| {
            rule.expression.holds(subject).unwrap_or_else(|| {
                self.journal.doubt(layer, || {
                    format!("taken not to match, at priority {}: {}", rule.priority, rule.text)
                });
                false
            })
        })
    }
}

impl Network {
    /// The static route that would lead to an address, filled in as far as it can be told.
    fn route_entry(&self, router: &Router, address: IpAddr) -> String {
        let over_a_link = router.ports.iter().find_map(|port| {
            let far = self.routers.get(&port.remote)?;
            let cidr = far.switch_at(address)?.cidr_at(address)?;
            let ends = &far.port_toward(&router.name)?.addresses;
            let hop = ends.iter().find(|end| end.addr().is_ipv4() == address.is_ipv4())?;
            Some(format!("{{cidr: {cidr}, nextHopIP: {}}}", hop.addr()))
        });
        over_a_link.unwrap_or_else(|| format!("a route to {address}"))
    }

    /// The network that an address is in, as `router`'s tenant would write it.
    fn cidr_around(&self, router: &str, address: IpAddr) -> String {
        let own = self.routers.get(router);
        let linked = own.iter().flat_map(|own| &own.ports).filter_map(|port| self.routers.get(&port.remote));
        let found =
            own.into_iter().chain(linked).find_map(|router| router.switch_at(address)?.cidr_at(address));
        found.map_or_else(|| IpNet::from(address).to_string(), |cidr| cidr.to_string())
    }
}
