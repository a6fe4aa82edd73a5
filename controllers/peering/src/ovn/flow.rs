//! Sets of packets: from some addresses, to some others, for some services.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use marline_api::{Family, listeners::PortRange, peering::Protocol};

use super::expression::Packet;
pub use super::numbers::{Numbers, address, number};

pub const ALL_PORTS: RangeInclusive<u16> = 1..=u16::MAX;
/// In the order of their places on the line of services. `None` stands for every other IP protocol.
const PROTOCOLS: [Option<Protocol>; 5] =
    [Some(Protocol::Tcp), Some(Protocol::Udp), Some(Protocol::Sctp), Some(Protocol::Icmp), None];

/// What a packet carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Payload {
    /// An ICMP echo.
    Ping,
    /// TCP to this port.
    Tcp(u16),
    /// UDP to this port.
    Udp(u16),
    /// SCTP to this port.
    Sctp(u16),
    /// Any other IP protocol.
    Other,
}

impl Payload {
    pub(crate) fn parts(self) -> (Option<Protocol>, u16) {
        match self {
            Self::Tcp(port) => (Some(Protocol::Tcp), port),
            Self::Udp(port) => (Some(Protocol::Udp), port),
            Self::Sctp(port) => (Some(Protocol::Sctp), port),
            Self::Ping => (Some(Protocol::Icmp), 1),
            Self::Other => (None, 1),
        }
    }

    pub(crate) fn number(self) -> u128 {
        let (protocol, port) = self.parts();
        place(protocol, port)
    }
}

fn place(protocol: Option<Protocol>, port: u16) -> u128 {
    (PROTOCOLS.iter().position(|it| *it == protocol).unwrap_or_default() as u128) << 16 | u128::from(port)
}

fn has_ports(protocol: Option<Protocol>) -> bool {
    protocol.is_some_and(|it| it != Protocol::Icmp)
}

/// Protocols and destination ports.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Services(pub(crate) Numbers);

impl Services {
    /// Every port of every protocol.
    pub fn all() -> Self {
        PROTOCOLS.into_iter().map(Self::whole).collect()
    }

    pub(crate) fn whole(protocol: Option<Protocol>) -> Self {
        Self::of(protocol, [ALL_PORTS])
    }

    pub(crate) fn of(
        protocol: Option<Protocol>,
        ports: impl IntoIterator<Item = RangeInclusive<u16>>,
    ) -> Self {
        let ports = ports.into_iter().map(|it| if has_ports(protocol) { it } else { 1..=1 });
        Self(ports.map(|it| place(protocol, *it.start().max(&1))..=place(protocol, *it.end())).collect())
    }

    /// Whether it has every port of every protocol.
    pub fn is_all(&self) -> bool {
        *self == Self::all()
    }

    /// The one service that it holds, if it holds no other.
    pub fn only(&self) -> Option<Payload> {
        self.first().filter(|first| *self == Self::from(*first))
    }

    pub(crate) fn first(&self) -> Option<Payload> {
        let (protocol, ports) = self.ranges().next()?;
        Some(match protocol {
            Some(Protocol::Tcp) => Payload::Tcp(*ports.start()),
            Some(Protocol::Udp) => Payload::Udp(*ports.start()),
            Some(Protocol::Sctp) => Payload::Sctp(*ports.start()),
            Some(Protocol::Icmp) => Payload::Ping,
            None => Payload::Other,
        })
    }

    /// Each run of ports, by protocol. A protocol without ports has them all.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (Option<Protocol>, RangeInclusive<u16>)> {
        self.0.runs().iter().filter_map(|(low, high)| {
            let protocol = *PROTOCOLS.get(usize::try_from(low >> 16).ok()?)?;
            let port = |number: &u128| u16::try_from(number & 0xffff).ok();
            Some((protocol, if has_ports(protocol) { port(low)?..=port(high)? } else { ALL_PORTS }))
        })
    }

    /// As it is displayed, or as all but the rest if that is shorter.
    pub fn brief(&self) -> String {
        let rest = Self(Self::all().0.without(&self.0));
        if (1..self.ranges().count()).contains(&rest.ranges().count()) {
            format!("all but {rest}")
        } else {
            self.to_string()
        }
    }

    /// One word for each run of ports, such as `TCP/5432`, `UDP` or `other`.
    pub fn words(&self) -> Vec<String> {
        let word = |(protocol, ports): (Option<Protocol>, RangeInclusive<u16>)| match protocol {
            None => "other".into(),
            Some(protocol) if ports == ALL_PORTS => protocol.to_string(),
            Some(protocol) if ports.start() == ports.end() => format!("{protocol}/{}", ports.start()),
            Some(protocol) => format!("{protocol}/{}-{}", ports.start(), ports.end()),
        };
        self.ranges().map(word).collect()
    }
}

impl From<Payload> for Services {
    fn from(payload: Payload) -> Self {
        Self([payload.number()..=payload.number()].into_iter().collect())
    }
}

impl FromIterator<Self> for Services {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.0.add(&part.0));
        all
    }
}

impl fmt::Display for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.0.is_empty() => f.write_str("None"),
            _ if self.is_all() => f.write_str("All"),
            _ => f.write_str(&self.words().join(", ")),
        }
    }
}

impl FromStr for Services {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (protocol, ports) = match text.split_once('/') {
                None => return Some(Self::whole(Some(text.parse().ok()?))),
                Some((protocol, ports)) => (Some(protocol.parse().ok()?), ports.parse::<PortRange>().ok()?),
            };
            Some(Self::of(protocol, [ports.ports().filter(|_| has_ports(protocol))?]))
        };
        parse().ok_or("write TCP, UDP or SCTP with any ports, such as TCP/5432 or UDP/5000-5999; or ICMP")
    }
}

/// The connections from any of some addresses to any of some others, for any of some services.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow {
    pub family: Family,
    /// By [`Axis`].
    pub sets: [Numbers; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    Client,
    Server,
    Service,
}

impl Flow {
    pub fn on(&self, axis: Axis) -> &Numbers {
        &self.sets[axis as usize]
    }

    /// The lowest of its packets.
    pub fn first(&self) -> Option<Packet> {
        let [source, destination] = [Axis::Client, Axis::Server].map(|axis| self.on(axis).first());
        let payload = Services(self.on(Axis::Service).clone()).first()?;
        Some(Packet {
            source: address(self.family, source?),
            destination: address(self.family, destination?),
            payload,
        })
    }

    /// Whether a set holds all of one axis, or none of it.
    pub fn is_decided_by(&self, axis: Axis, set: &Numbers) -> bool {
        !set.meets(self.on(axis)) || set.covers(self.on(axis))
    }

    /// Keeps the part that is in a set, or the part that is not.
    pub fn keep(&mut self, axis: Axis, set: &Numbers, inside: bool) {
        if !self.is_decided_by(axis, set) {
            let own = &mut self.sets[axis as usize];
            *own = if inside { own.and(set) } else { own.without(set) };
        }
    }

    /// What is left of it without another, in up to three parts.
    pub fn without(mut self, other: &Self) -> Vec<Self> {
        if self.family != other.family || self.sets.iter().zip(&other.sets).any(|(own, its)| !own.meets(its))
        {
            return vec![self];
        }
        let mut parts = Vec::new();
        for (axis, set) in other.sets.iter().enumerate() {
            if !set.covers(&self.sets[axis]) {
                let mut part = self.clone();
                part.sets[axis] = self.sets[axis].without(set);
                parts.push(part);
                self.sets[axis] = self.sets[axis].and(set);
            }
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use marline_api::Cidr;

    use super::*;

    #[test]
    fn services_read_and_print_alike() {
        for text in ["TCP/5432", "UDP/5000-5999", "SCTP", "ICMP"] {
            assert_eq!(text.parse::<Services>().unwrap().to_string(), text);
        }
        assert_eq!("tcp/22".parse::<Services>().unwrap().only(), Some(Payload::Tcp(22)));
        for bad in ["5432", "TCP/0", "TCP/65536", "TCP/9-1", "ICMP/8", "TCP/", "GRE"] {
            assert!(bad.parse::<Services>().is_err(), "{bad}");
        }
    }

    #[test]
    fn addresses_reach_to_the_ends_of_both_families() {
        for (all, half) in [("0.0.0.0/0", "128.0.0.0/1"), ("::/0", "8000::/1")] {
            let [all, half] = [all, half].map(|text| text.parse::<Cidr>().unwrap());
            let (family, whole) = (all.family(), Numbers::of([all]));
            assert_eq!(whole.hull(family), Some(all));
            assert!(whole.cidrs(family).eq([all]));
            let rest = whole.without(&whole.without(&Numbers::of([half])));
            assert!(rest.cidrs(family).eq([half]));
        }
    }
}
