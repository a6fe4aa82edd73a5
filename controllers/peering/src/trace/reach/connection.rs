//! One line of an answer: who can open what, and by which way.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use marline_api::{Cidr, Family};
use marline_kit::Key;

use crate::{
    observe::names,
    ovn::flow::{Numbers, Services},
    trace::network::{Router, Switch},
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

impl Place {
    pub(super) fn of(router: &Router, switch: &Switch) -> Self {
        Self {
            title: switch.title.clone(),
            vpc: router.name.clone(),
            subnet: names::subnet_name(&switch.subnet).into(),
        }
    }
}

/// One network can open connections to another. Guest routes are taken for granted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection {
    /// The sender's subnet.
    pub from: Place,
    /// Its addresses.
    pub source: Span,
    /// The addresses that it reaches.
    pub destination: Span,
    /// Where those are.
    pub way: Way,
    /// What it may open there.
    pub services: Services,
    /// Whether replies get back.
    pub is_answered: bool,
    /// Whose entries let it through.
    pub authors: BTreeSet<Author>,
}

/// Where OVN hands a connection over.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// To the destination, in this subnet.
    Direct(Place),
    /// To the destination in the first subnet, if a gateway with this address in the second passes it on.
    Through(Place, Place, IpAddr),
    /// To a gateway with this address, in this subnet.
    Gateway(Place, IpAddr),
    /// To a VPC's external network.
    External,
}

impl Way {
    /// The destination's subnet, unless it lies beyond the VPCs.
    pub fn subnet(&self) -> Option<&Place> {
        if let Self::Direct(place) | Self::Through(place, ..) = self { Some(place) } else { None }
    }

    /// The gateway that it crosses.
    pub fn gateway(&self) -> Option<(&Place, IpAddr)> {
        if let Self::Gateway(place, address) | Self::Through(_, place, address) = self {
            Some((place, *address))
        } else {
            None
        }
    }
}

/// Where an entry comes from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    /// From what the first VPC has declared about the second, or about itself.
    Declared(Key, Key),
    /// From someone who edited this Vpc.
    Vpc(String),
    /// From someone who edited this Subnet.
    Subnet(String),
}

/// Something that may open more than the answer shows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unjudged {
    /// Where it stands.
    pub author: Author,
    /// Its match, or what is the matter.
    pub rule: String,
}

/// A network, less some narrower ones.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The network.
    pub cidr: Cidr,
    /// The first few of those that are left out.
    pub except: Vec<Cidr>,
    /// Whether there are more.
    pub has_more: bool,
}

impl Span {
    const MOST_EXCEPTIONS: usize = 4;

    /// Some addresses as networks. Only a `route` that they mostly fill may have more exceptions than it lists.
    pub(super) fn all(addresses: &Numbers, family: Family, route: Option<Cidr>) -> Vec<Self> {
        let less = |cidr: Cidr| {
            let holes = Numbers::of([cidr]).without(addresses);
            let mut except: Vec<_> = holes.cidrs(family).take(Self::MOST_EXCEPTIONS + 1).collect();
            let has_more = except.len() > Self::MOST_EXCEPTIONS;
            except.truncate(Self::MOST_EXCEPTIONS);
            (holes.size() < addresses.size()).then_some(Self { cidr, except, has_more })
        };
        let whole = match route {
            Some(route) => less(route),
            None => addresses.hull(family).and_then(less).filter(|span| !span.has_more),
        };
        let apart = || {
            addresses.cidrs(family).map(|cidr| Self { cidr, except: Vec::new(), has_more: false }).collect()
        };
        whole.map_or_else(apart, |whole| vec![whole])
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let except: Vec<_> = self.except.iter().map(ToString::to_string).collect();
        match (&except[..], self.has_more) {
            ([], _) => write!(f, "{}", self.cidr),
            (_, false) => write!(f, "{} except {}", self.cidr, except.join(", ")),
            (_, true) => write!(f, "most of {}", self.cidr),
        }
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) -> {}", self.from.title, self.source, self.target())
    }
}

impl Connection {
    /// What it reaches, in words. Beyond the VPCs, that is named by its route.
    pub fn target(&self) -> String {
        let network = match self.way.subnet() {
            Some(place) => format!("{} ({})", place.title, self.destination),
            None => self.destination.cidr.to_string(),
        };
        let way = match (self.way.gateway(), &self.way) {
            (Some((place, address)), _) => format!(" through {address} in {}", place.title),
            (None, Way::External) => " on the external network".into(),
            (None, _) => String::new(),
        };
        let on = if self.services.is_all() {
            String::new()
        } else {
            format!(" on {}", self.services.brief().replace('/', " "))
        };
        network + &way + &on
    }
}
