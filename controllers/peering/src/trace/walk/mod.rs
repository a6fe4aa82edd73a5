//! One packet's way from switch to switch, and its reply's.
//!
//! The packet may stand for a whole [`Flow`]. Each decision then cuts that down to the packets for which it would
//! be the same, so that what is left at the end shares the packet's fate.

mod acl;
mod router;

use std::{fmt, net::IpAddr};

use marline_api::{Cidr, Family};

use self::router::Entrance;
use super::{
    Direction, Layer, Network, Packet,
    guest::Guests,
    journal::Journal,
    network::{ByFamily, Router, Rule, Rules, Switch},
};
use crate::ovn::{
    entries::By,
    expression::Subject,
    flow::{self, Flow, Numbers},
};

const REJECTED: &str = "kube-ovn rejects it, so what it said before may still be in force";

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

/// Who wrote an entry that a packet met.
#[derive(Clone, Copy)]
pub enum Source<'n> {
    /// marline, for what the first VPC has declared about the second.
    Declared(&'n Router, &'n Router),
    Vpc(&'n str),
    Subnet(&'n Switch),
}

/// A gateway: its router, its switch and its address.
pub type Gateway<'n> = (&'n Router, &'n Switch, IpAddr);

pub struct Walk<'n> {
    network: &'n Network,
    packet: Packet,
    guests: Option<&'n Guests<'n>>,
    /// The switches that let the packet through without noting its connection.
    untracked: Vec<&'n str>,
    pub flow: Option<Flow>,
    pub journal: Journal,
    /// The gateway that passed it on to another subnet.
    pub through: Option<Gateway<'n>>,
    /// What let it through, and what could not be judged.
    pub grants: Vec<Source<'n>>,
    pub unjudged: Vec<(Source<'n>, &'n str)>,
}

impl<'n> Walk<'n> {
    /// Of one packet, in words.
    pub fn of_packet(network: &'n Network, packet: Packet, guests: &'n Guests<'n>) -> Self {
        Self { guests: Some(guests), journal: Journal::kept(), ..Self::new(network, packet) }
    }

    /// Of the first packet of a flow, which is not empty. Guest routes are taken for granted.
    pub fn of_flow(network: &'n Network, flow: Flow) -> Option<Self> {
        let walk = Self::new(network, flow.first()?);
        Some(Self { flow: Some(flow), ..walk })
    }

    fn new(network: &'n Network, packet: Packet) -> Self {
        Self {
            network,
            packet,
            guests: None,
            untracked: Vec::new(),
            flow: None,
            journal: Journal::unkept(),
            through: None,
            grants: Vec::new(),
            unjudged: Vec::new(),
        }
    }

    /// Where the packet arrives, and whether its reply gets back.
    pub fn there_and_back(&mut self, router: &'n Router, start: &'n Switch) -> (Option<Arrival<'n>>, bool) {
        let Packet { source, destination, .. } = self.packet;
        let arrival = match self.send(router, start, source) {
            Some(Arrival::Gateway(hub, switch, address)) if self.is_in(By::Destination, &hub.nearby) => {
                self.through = Some((hub, switch, address));
                self.pass_on((hub, switch, address))
            }
            arrival => arrival,
        };
        let Some(arrival) = arrival else { return (None, false) };
        self.packet = Packet { source: destination, destination: source, ..self.packet };
        self.journal.direction = Direction::Back;
        let back = match arrival {
            Arrival::Workload(router, switch) => self.send(router, switch, destination),
            Arrival::Gateway(router, switch, address) => self.send(router, switch, address),
            Arrival::Router(router) | Arrival::External(router) => self.route(router, Entrance::default(), 0),
        };
        let back = match (back, self.through) {
            (Some(Arrival::Gateway(hub, _, address)), Some(it))
                if (&hub.name, address) == (&it.0.name, it.2) =>
            {
                self.pass_on(it)
            }
            _ => back,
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

    fn pass_on(&mut self, (router, switch, address): Gateway<'n>) -> Option<Arrival<'n>> {
        self.journal.doubt(Layer::Route, || {
            format!("the gateway {address} in {} is taken to pass it on", switch.title)
        });
        match self.send(router, switch, address)? {
            Arrival::Gateway(again, _, next) if again.name == router.name && next == address => {
                self.journal.stop(Layer::Route, || {
                    let fix = format!("narrow the route or the policy to {address} in Vpc {}", router.name);
                    ["the router hands it back to that gateway".into(), fix]
                })
            }
            arrival => Some(arrival),
        }
    }

    /// From the port of the workload with the address `sender`.
    fn send(&mut self, router: &'n Router, switch: &'n Switch, sender: IpAddr) -> Option<Arrival<'n>> {
        let (destination, is_here) = (self.packet.destination, self.is_in(By::Destination, &switch.own));
        if is_here && (self.flow.is_some() || !router.answers(destination)) {
            self.cross(router, switch, Layer::DestinationAcl)?;
            return Some(Arrival::Workload(router, switch));
        }
        if let Some(why) = &switch.detached {
            return self
                .journal
                .stop(Layer::Route, || [format!("{} has no port on the router", switch.title), why.clone()]);
        }
        if let Some(guests) = self.guests.filter(|_| !is_here) {
            guests.route(&mut self.journal, (router, switch), sender, destination);
        }
        self.cross(router, switch, Layer::SourceAcl)?;
        self.route(
            router,
            Entrance { port: &switch.port, table: &switch.subnet.spec.route_table, is_subnet: true },
            0,
        )
    }

    fn subject<'s>(&self, inport: Option<&'s str>, is_ours: bool) -> Subject<'s> {
        Subject { packet: self.packet, is_reply: self.journal.direction == Direction::Back, inport, is_ours }
    }

    /// Whether one of the packet's addresses is among some.
    fn is_in(&mut self, by: By, addresses: &ByFamily) -> bool {
        let (subject, set) = (self.subject(None, false), addresses.get(Family::of(self.packet.source)));
        let is_in = set.contains(flow::number(subject.address(by)));
        if let Some(flow) = &mut self.flow {
            flow.keep(subject.axis(by), set, is_in);
        }
        is_in
    }

    /// Cuts the flow down to some addresses, among which is the packet's.
    fn keep(&mut self, by: By, addresses: impl FnOnce() -> Numbers) {
        let axis = self.subject(None, false).axis(by);
        if let Some(flow) = &mut self.flow {
            flow.keep(axis, &addresses(), true);
        }
    }

    fn grant(&mut self, source: Source<'n>) {
        self.grants.extend((self.journal.direction == Direction::There).then_some(source));
    }

    fn candidates(&self, rules: &'n Rules, inport: Option<&str>) -> Vec<&'n Rule> {
        let subject = self.subject(inport, false);
        let ends = [By::Source, By::Destination].map(|by| {
            let hull = self.flow.as_ref().and_then(|flow| flow.on(subject.axis(by)).hull(flow.family));
            hull.unwrap_or_else(|| Cidr::around(subject.address(by).into()))
        });
        rules.candidates(inport, ends)
    }

    /// The first rule that is known to match.
    fn first_match(
        &mut self,
        rules: &[&'n Rule],
        inport: Option<&str>,
        owner: Source<'n>,
        layer: Layer,
    ) -> Option<&'n Rule> {
        rules.iter().copied().find(|rule| {
            let subject = self.subject(inport, rule.is_ours);
            if let Some(flow) = &mut self.flow {
                rule.expression.narrow(subject, flow);
            }
            rule.expression.holds(subject).unwrap_or_else(|| {
                self.unjudged.push((owner, &rule.text));
                self.journal.doubt(layer, || {
                    format!("taken not to match, at priority {}: {}", rule.priority, rule.text)
                });
                false
            })
        })
    }
}

#[cfg(test)]
impl Network {
    /// Where OVN leaves a packet, and whether its reply gets back.
    pub(crate) fn fate(&self, vpc: &str, packet: Packet) -> Option<(String, bool)> {
        let router = self.routers.get(vpc)?;
        let (arrival, is_answered) =
            Walk::new(self, packet).there_and_back(router, router.subnet_at(packet.source)?);
        Some((arrival?.to_string(), is_answered))
    }
}
