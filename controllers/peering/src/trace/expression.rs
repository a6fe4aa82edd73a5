//! The part of OVN's match language that routes and ACLs usually use. Whatever else a match says is unknown.

use std::{iter::Peekable, net::IpAddr, ops::RangeInclusive, vec};

use ipnet::IpNet;
use marline_api::Family;

use super::{Packet, Payload};

const MAX_DEPTH: usize = 32;

/// Negations are pushed down to the comparisons, as OVN does before it adds each field's prerequisite.
#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    All(Vec<Self>),
    Any(Vec<Self>),
    Protocol(Option<Family>, Option<Transport>),
    Compare { test: Test, equal: bool },
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Icmp,
    Tcp,
    Udp,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Inport(Vec<String>),
    Source(Family, Vec<IpNet>),
    Destination(Family, Vec<IpNet>),
    Port(Transport, Vec<RangeInclusive<u32>>),
}

/// What a match is put to.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub packet: Packet,
    /// A reply goes to a port that nobody can foresee.
    pub is_reply: bool,
    /// The router port that it came in by. On a switch, that is a workload's, and not known.
    pub inport: Option<&'a str>,
}

impl Expression {
    pub fn parse(text: &str) -> Self {
        let mut parser = Parser(tokens(text).into_iter().peekable());
        parser.chain(false, 0).filter(|_| parser.0.peek().is_none()).unwrap_or(Self::Unknown)
    }

    /// Its comparisons and protocols, and whatever in it is unknown.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// `None` if that depends on something unknown.
    pub fn holds(&self, subject: Subject<'_>) -> Option<bool> {
        let Packet { source, destination, payload } = subject.packet;
        let (transport, port) = match payload {
            Payload::Ping => (Transport::Icmp, 0),
            Payload::Tcp(port) => (Transport::Tcp, port),
            Payload::Udp(port) => (Transport::Udp, port),
        };
        let within = |nets: &[IpNet], address: IpAddr| nets.iter().any(|net| net.contains(&address));
        let (test, equal) = match self {
            Self::All(terms) => return decided_by(false, terms, subject),
            Self::Any(terms) => return decided_by(true, terms, subject),
            Self::Protocol(family, wanted) => {
                return Some(
                    family.is_none_or(|it| it == Family::of(source))
                        && wanted.is_none_or(|it| it == transport),
                );
            }
            Self::Compare { test, equal } => (test, *equal),
            Self::Unknown => return None,
        };
        Some(match test {
            Test::Inport(ports) => {
                let inport = subject.inport?;
                ports.iter().any(|port| port == inport) == equal
            }
            Test::Source(family, nets) => *family == Family::of(source) && within(nets, source) == equal,
            Test::Destination(family, nets) => {
                *family == Family::of(source) && within(nets, destination) == equal
            }
            Test::Port(wanted, _) if *wanted != transport => false,
            Test::Port(..) if subject.is_reply => return None,
            Test::Port(_, ranges) => ranges.iter().any(|range| range.contains(&port.into())) == equal,
        })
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

fn tokens(text: &str) -> Vec<&str> {
    let is_sign = |c: char| "=!<>&|".contains(c);
    let is_bracket = |c: char| "(){}".contains(c);
    let is_gap = |c: char| c.is_whitespace() || c == ',';
    let (mut rest, mut tokens) = (text.trim_start_matches(is_gap), Vec::new());
    while let Some(first) = rest.chars().next() {
        let length = if ["==", "!=", "<=", ">=", "&&", "||"].iter().any(|pair| rest.starts_with(pair)) {
            2
        } else if is_sign(first) || is_bracket(first) {
            1
        } else {
            rest.find(|c| is_sign(c) || is_bracket(c) || is_gap(c)).unwrap_or(rest.len())
        };
        let (token, after) = rest.split_at(length);
        tokens.push(token);
        rest = after.trim_start_matches(is_gap);
    }
    tokens
}

struct Parser<'t>(Peekable<vec::IntoIter<&'t str>>);

impl Parser<'_> {
    /// Terms joined by one operator: OVN wants parentheses where the two meet.
    fn chain(&mut self, negated: bool, depth: usize) -> Option<Expression> {
        let mut terms = vec![self.term(negated, depth)?];
        let operator = self.0.peek().copied().filter(|token| matches!(*token, "&&" | "||"));
        while self.0.next_if(|token| Some(*token) == operator).is_some() {
            terms.push(self.term(negated, depth)?);
        }
        Some(if (operator == Some("||")) == negated {
            Expression::All(terms)
        } else {
            Expression::Any(terms)
        })
    }

    fn term(&mut self, negated: bool, depth: usize) -> Option<Expression> {
        let field = match self.0.next().filter(|_| depth < MAX_DEPTH)? {
            "!" => return self.term(!negated, depth + 1),
            "(" => return self.chain(negated, depth + 1).filter(|_| self.0.next() == Some(")")),
            field => field,
        };
        let Some(operator) = self.0.next_if(|token| matches!(*token, "==" | "!=" | "<" | "<=" | ">" | ">="))
        else {
            return Some(protocol(field).filter(|_| !negated).unwrap_or(Expression::Unknown));
        };
        let values = match self.0.next()? {
            "{" => self.0.by_ref().take_while(|token| *token != "}").collect(),
            value => vec![value],
        };
        let equal = (operator == "!=") == negated;
        Some(
            test(field, operator, &values)
                .map_or(Expression::Unknown, |test| Expression::Compare { test, equal }),
        )
    }
}

fn protocol(name: &str) -> Option<Expression> {
    let (stem, family) = match (name.strip_suffix('4'), name.strip_suffix('6')) {
        (Some(stem @ ("ip" | "icmp")), _) => (stem, Some(Family::V4)),
        (_, Some(stem @ ("ip" | "icmp"))) => (stem, Some(Family::V6)),
        _ => (name, None),
    };
    let transport = match stem {
        "ip" | "1" => None,
        "icmp" => Some(Transport::Icmp),
        "tcp" => Some(Transport::Tcp),
        "udp" => Some(Transport::Udp),
        _ => return None,
    };
    Some(Expression::Protocol(family, transport))
}

fn test(field: &str, operator: &str, values: &[&str]) -> Option<Test> {
    let nets = || {
        let net = |text: &&str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        values.iter().map(net).collect::<Option<Vec<_>>>()
    };
    let range = |text: &&str| {
        let port = u32::from(text.parse::<u16>().ok()?);
        Some(match operator {
            "<" => 0..=port.checked_sub(1)?,
            "<=" => 0..=port,
            ">" => port + 1..=u32::MAX,
            ">=" => port..=u32::MAX,
            _ => port..=port,
        })
    };
    Some(match field {
        "tcp.dst" => Test::Port(Transport::Tcp, values.iter().map(range).collect::<Option<_>>()?),
        "udp.dst" => Test::Port(Transport::Udp, values.iter().map(range).collect::<Option<_>>()?),
        _ if !matches!(operator, "==" | "!=") => return None,
        "inport" => Test::Inport(values.iter().map(|port| port.trim_matches('"').into()).collect()),
        "ip4.src" => Test::Source(Family::V4, nets()?),
        "ip6.src" => Test::Source(Family::V6, nets()?),
        "ip4.dst" => Test::Destination(Family::V4, nets()?),
        "ip6.dst" => Test::Destination(Family::V6, nets()?),
        _ => return None,
    })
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
            ("ip4.src == $allowed && udp", Some(false)),
            ("ip4.src == $allowed && tcp", None),
            ("ip && tcp || udp", None),
            ("é == (", None),
            (&nested, None),
        ] {
            let subject = Subject { packet, is_reply: false, inport: Some("a-c") };
            assert_eq!(Expression::parse(text).holds(subject), expected, "{text:.60}");
        }
    }
}
