//! From the text of a match to an [`Expression`].

use std::{iter::Peekable, net::IpAddr, vec};

use ipnet::IpNet;
use marline_api::{Cidr, Family, peering::Protocol};

use super::Expression;
use crate::ovn::{
    entries::By,
    flow::{Numbers, Services},
};

const MAX_DEPTH: usize = 32;
const SYN: u16 = 0x002;
const ACK: u16 = 0x010;

pub fn parse(text: &str) -> Option<Expression> {
    let mut parser = Parser(tokens(text).into_iter().peekable());
    parser.chain(false, 0).filter(|_| parser.0.peek().is_none())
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

impl<'t> Parser<'t> {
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
        let Some(operator) = self.operator() else {
            return Some(predicate(field).filter(|_| !negated).unwrap_or(Expression::Unknown));
        };
        let values = match self.0.next()? {
            "{" => self.0.by_ref().take_while(|token| *token != "}").collect(),
            value => vec![value],
        };
        let compare = |field, operator, values: &[&str]| {
            comparison(field, operator, values, (operator == "!=") == negated).unwrap_or(Expression::Unknown)
        };
        let Some(upper) = self.operator() else { return Some(compare(field, operator, &values)) };
        // As in 80 <= tcp.dst <= 90.
        let lower = [("<", ">"), ("<=", ">=")].into_iter().find(|(it, _)| *it == operator)?.1;
        let inner = *values.first()?;
        let bounds = vec![compare(inner, lower, &[field]), compare(inner, upper, &[self.0.next()?])];
        Some(if negated { Expression::Any(bounds) } else { Expression::All(bounds) })
    }

    fn operator(&mut self) -> Option<&'t str> {
        self.0.next_if(|token| matches!(*token, "==" | "!=" | "<" | "<=" | ">" | ">="))
    }
}

fn whole(protocol: Protocol) -> Expression {
    Expression::Protocol(Services::whole(Some(protocol)))
}

fn predicate(name: &str) -> Option<Expression> {
    Some(match name {
        "ip" | "1" => Expression::All(Vec::new()),
        "0" | "arp" | "ip.is_frag" => Expression::Any(Vec::new()),
        "ip4" => Expression::Family(Family::V4),
        "ip6" => Expression::Family(Family::V6),
        "tcp" => whole(Protocol::Tcp),
        "udp" => whole(Protocol::Udp),
        "sctp" => whole(Protocol::Sctp),
        "icmp" => whole(Protocol::Icmp),
        "icmp4" => Expression::All(vec![Expression::Family(Family::V4), whole(Protocol::Icmp)]),
        "icmp6" => Expression::All(vec![Expression::Family(Family::V6), whole(Protocol::Icmp)]),
        _ => return None,
    })
}

fn comparison(field: &str, operator: &str, values: &[&str], equal: bool) -> Option<Expression> {
    let is_equality = matches!(operator, "==" | "!=");
    if field == "inport" && is_equality {
        let ports = values.iter().map(|port| port.trim_matches('"').into()).collect();
        return Some(Expression::Inport { ports, equal });
    }
    let (layer, part) = field.split_once('.')?;
    let by = if part == "src" { By::Source } else { By::Destination };
    let phase = |opening, reply| {
        let has =
            |field: u16| Some(masked(values)?.iter().any(|(value, mask)| field & mask == *value) == equal);
        Some(Expression::Phase { opening: has(opening)?, reply: has(reply)? })
    };
    let test = match (layer, part) {
        ("tcp" | "udp" | "sctp", "src" | "dst") => port(by, layer.parse().ok()?, operator, values, equal)?,
        _ if !is_equality => return None,
        ("ip4", "src" | "dst") => return address(by, Family::V4, values, equal),
        ("ip6", "src" | "dst") => return address(by, Family::V6, values, equal),
        ("tcp", "flags") => phase(SYN, SYN | ACK)?,
        ("icmp4", "type") => phase(8, 0)?,
        ("icmp6", "type") => phase(128, 129)?,
        ("ip", "proto") if equal => {
            // 44 is a fragment, and only whole packets are modelled.
            let known =
                [("1", "icmp4"), ("6", "tcp"), ("17", "udp"), ("44", "0"), ("58", "icmp6"), ("132", "sctp")];
            let named = |value: &&str| predicate(known.iter().find(|(number, _)| number == value)?.1);
            Expression::Any(values.iter().map(named).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(Expression::All(vec![predicate(layer)?, test]))
}

fn address(by: By, family: Family, values: &[&str], equal: bool) -> Option<Expression> {
    let cidr = |text: &str| {
        let net = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))?;
        Some(Cidr::around(net)).filter(|cidr| cidr.family() == family)
    };
    let listed = Numbers::of(values.iter().map(|text| cidr(text)).collect::<Option<Vec<_>>>()?);
    let addresses = if equal { listed } else { Numbers::from_iter([0..=u128::MAX]).without(&listed) };
    Some(Expression::Address { by, family, addresses })
}

fn port(by: By, protocol: Protocol, operator: &str, values: &[&str], equal: bool) -> Option<Expression> {
    let range = |text: &&str| {
        let port = text.parse::<u16>().ok()?;
        Some(match operator {
            "<" => 0..=port.checked_sub(1)?,
            "<=" => 0..=port,
            ">" => port.checked_add(1)?..=u16::MAX,
            ">=" => port..=u16::MAX,
            _ => port..=port,
        })
    };
    let listed = Services::of(Some(protocol), values.iter().map(range).collect::<Option<Vec<_>>>()?);
    let ports = if equal { listed } else { Services(Services::whole(Some(protocol)).0.without(&listed.0)) };
    Some(Expression::Port { by, protocol, ports })
}

/// Numbers such as `8` or `0x002/0x012`, each with its mask.
fn masked(values: &[&str]) -> Option<Vec<(u16, u16)>> {
    let number = |text: &str| {
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u16::from_str_radix(hex, 16)).ok()
    };
    let one = |text: &&str| match text.split_once('/') {
        Some((value, mask)) => number(value).zip(number(mask)),
        None => Some((number(text)?, u16::MAX)),
    };
    values.iter().map(one).collect()
}
