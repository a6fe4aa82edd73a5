//! What a match says of a packet. This is the part of OVN's language that routes and ACLs usually use;
//! whatever else a match says is unknown.

mod parse;

use std::{collections::BTreeSet, net::IpAddr, ops::RangeInclusive};

use marline_api::{Cidr, Family, peering::Protocol};

use super::{
    entries::By,
    flow::{self, Axis, Flow, Numbers, Payload, Services},
};

/// The ports that Linux gives to clients.
const EPHEMERAL: RangeInclusive<u16> = 32768..=60999;

/// The first packet of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packet {
    /// Its sender.
    pub source: IpAddr,
    /// Its receiver.
    pub destination: IpAddr,
    /// What it carries.
    pub payload: Payload,
}

/// Negations are pushed down to the comparisons, as OVN does before it adds each field's prerequisite.
#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    All(Vec<Self>),
    Any(Vec<Self>),
    Family(Family),
    Protocol(Services),
    Inport {
        ports: BTreeSet<String>,
        equal: bool,
    },
    Address {
        by: By,
        family: Family,
        addresses: Numbers,
    },
    /// It stands beside its protocol, in an `All`.
    Port {
        by: By,
        protocol: Protocol,
        ports: Services,
    },
    /// Something that tells a connection's first packet from its reply.
    Phase {
        opening: bool,
        reply: bool,
    },
    Unknown,
}

/// What a match is put to.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub packet: Packet,
    pub is_reply: bool,
    /// The router port that it came in by. On a switch, that is a workload's, and not known.
    pub inport: Option<&'a str>,
    /// Whether the rule is marline's, whose ACLs leave a client no gain from the choice of its own port.
    pub is_ours: bool,
}

impl Subject<'_> {
    /// The end of the connection that a field of this packet belongs to.
    pub fn axis(self, by: By) -> Axis {
        if (by == By::Source) == self.is_reply { Axis::Server } else { Axis::Client }
    }

    pub fn address(self, by: By) -> IpAddr {
        if by == By::Source { self.packet.source } else { self.packet.destination }
    }
}

impl Expression {
    pub fn parse(text: &str) -> Self {
        parse::parse(text).unwrap_or(Self::Unknown)
    }

    /// Whether it says more than is understood here.
    pub fn has_unknown(&self) -> bool {
        self.chain().map_or(*self == Self::Unknown, |(terms, _)| terms.iter().any(Self::has_unknown))
    }

    /// The first such term without which it cannot hold.
    pub fn required(&self, is_it: &impl Fn(&Self) -> bool) -> Option<&Self> {
        match self {
            Self::All(terms) => terms.iter().find_map(|term| term.required(is_it)),
            term => is_it(term).then_some(term),
        }
    }

    /// `None` if that depends on something unknown.
    pub fn holds(&self, subject: Subject<'_>) -> Option<bool> {
        let Packet { source, payload, .. } = subject.packet;
        Some(match self {
            Self::All(terms) => return decided_by(false, terms, subject),
            Self::Any(terms) => return decided_by(true, terms, subject),
            Self::Family(family) => *family == Family::of(source),
            Self::Protocol(services) => services.0.contains(payload.number()),
            Self::Inport { ports, equal } => ports.contains(subject.inport?) == *equal,
            Self::Address { by, family, addresses } => {
                *family == Family::of(source) && addresses.contains(flow::number(subject.address(*by)))
            }
            Self::Port { by, ports, .. } if subject.axis(*by) == Axis::Server => {
                ports.0.contains(payload.number())
            }
            Self::Port { .. } if subject.is_ours => false,
            Self::Port { protocol, ports, .. } => {
                // A reply goes to whichever port the client was given, but a client may choose any.
                let usual = Services::of(Some(*protocol), [EPHEMERAL]).0;
                let is_sure = subject.is_reply && (ports.0.covers(&usual) || !ports.0.meets(&usual));
                return is_sure.then(|| ports.0.meets(&usual));
            }
            Self::Phase { opening, reply } => *if subject.is_reply { reply } else { opening },
            Self::Unknown => return None,
        })
    }

    /// Cuts a flow down to packets of which it says the same as of `subject`, and keeps as many as it easily can.
    pub fn narrow(&self, subject: Subject<'_>, flow: &mut Flow) {
        if self.is_constant(subject, flow) {
            return;
        }
        if let Some((terms, decisive)) = self.chain() {
            match terms.iter().find(|term| term.holds(subject) == Some(decisive)) {
                Some(term) => term.narrow(subject, flow),
                None => terms.iter().for_each(|term| term.narrow(subject, flow)),
            }
        } else if let Some((axis, set)) = self.test(subject) {
            flow.keep(axis, set, self.holds(subject) == Some(true));
        }
    }

    fn is_constant(&self, subject: Subject<'_>, flow: &Flow) -> bool {
        let Some((terms, decisive)) = self.chain() else {
            return self.test(subject).is_none_or(|(axis, set)| flow.is_decided_by(axis, set));
        };
        terms.iter().any(|term| term.holds(subject) == Some(decisive) && term.is_constant(subject, flow))
            || terms.iter().all(|term| term.is_constant(subject, flow))
    }

    /// Its terms, and the value with which one of them settles it.
    fn chain(&self) -> Option<(&[Self], bool)> {
        match self {
            Self::All(terms) => Some((terms, false)),
            Self::Any(terms) => Some((terms, true)),
            _ => None,
        }
    }

    /// The set for which a comparison holds, if it is about something that varies within a flow.
    fn test(&self, subject: Subject<'_>) -> Option<(Axis, &Numbers)> {
        match self {
            Self::Protocol(services) => Some((Axis::Service, &services.0)),
            Self::Address { by, family, addresses } if *family == Family::of(subject.packet.source) => {
                Some((subject.axis(*by), addresses))
            }
            Self::Port { by, ports, .. } if subject.axis(*by) == Axis::Server => {
                Some((Axis::Service, &ports.0))
            }
            _ => None,
        }
    }

    /// False only if it holds for no packet from one network to another that enters by such a port.
    pub fn may_hold(&self, [from, to]: [Cidr; 2], enters_by: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.may_hold([from, to], enters_by)),
            Self::Any(terms) => terms.iter().any(|term| term.may_hold([from, to], enters_by)),
            Self::Family(family) => *family == from.family(),
            Self::Inport { ports, equal: true } => ports.iter().any(|port| enters_by(port)),
            Self::Address { by, family, addresses } => {
                *family == from.family()
                    && addresses.meets(&Numbers::of([if *by == By::Source { from } else { to }]))
            }
            _ => true,
        }
    }
}

/// A chain that one term with the value `decisive` settles, whatever is unknown beside it.
fn decided_by(decisive: bool, terms: &[Expression], subject: Subject<'_>) -> Option<bool> {
    let mut otherwise = Some(!decisive);
    for term in terms {
        match term.holds(subject) {
            Some(value) if value == decisive => return Some(decisive),
            Some(_) => {}
            None => otherwise = None,
        }
    }
    otherwise
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_holds_or_fails_or_is_unknown() {
        let (source, destination) = ("10.0.0.2".parse().unwrap(), "10.1.0.2".parse().unwrap());
        let packet = Packet { source, destination, payload: Payload::Tcp(443) };
        let nested = format!("{}ip{}", "(".repeat(10_000), ")".repeat(10_000));
        for (text, expected) in [
            ("ip", Some(true)),
            ("ip6 || icmp", Some(false)),
            (r#"inport == {"a-b", "a-c"} && ip4.src==10.0.0.0/27"#, Some(true)),
            ("ip4.src != 10.0.0.2", Some(false)),
            ("ip6.src != fd00::1", Some(false)),
            ("!(ip4.dst == 10.2.0.0/16 || tcp.dst < 443)", Some(true)),
            ("(tcp.dst >= 444 || udp.dst == 443) && ip4", Some(false)),
            ("400 <= tcp.dst <= 443 && ip.proto == 6", Some(true)),
            ("400 <= tcp.dst < 443", Some(false)),
            ("udp.dst != 53", Some(false)),
            ("tcp.flags == 0x002/0x012", Some(true)),
            ("icmp4.type == 8 || ip.is_frag", Some(false)),
            ("(udp || ip.proto == 44) && ip.is_frag", Some(false)),
            ("tcp.src == 20", None),
            ("ip4.src == $allowed && udp", Some(false)),
            ("ip4.src == $allowed && tcp", None),
            ("ip && tcp || udp", None),
            ("é == (", None),
            (&nested, None),
        ] {
            let subject = Subject { packet, is_reply: false, inport: Some("a-c"), is_ours: false };
            assert_eq!(Expression::parse(text).holds(subject), expected, "{text:.60}");
        }
    }
}
