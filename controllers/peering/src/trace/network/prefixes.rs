//! Values by network, found by the networks around an address or inside another.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use ipnet::IpNet;
use marline_api::Cidr;

use crate::ovn::flow::Numbers;

pub struct Prefixes<T> {
    values: BTreeMap<Cidr, T>,
    lengths: BTreeSet<u8>,
}

impl<T> Default for Prefixes<T> {
    fn default() -> Self {
        Self { values: BTreeMap::new(), lengths: BTreeSet::new() }
    }
}

/// Of two values for one network, the later stays.
impl<T> FromIterator<(Cidr, T)> for Prefixes<T> {
    fn from_iter<I: IntoIterator<Item = (Cidr, T)>>(entries: I) -> Self {
        let values: BTreeMap<_, _> = entries.into_iter().collect();
        Self { lengths: values.keys().map(|cidr| cidr.net().prefix_len()).collect(), values }
    }
}

impl<T> Prefixes<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Cidr, &T)> {
        self.values.iter().map(|(cidr, value)| (*cidr, value))
    }

    /// Those that hold an address, the narrowest first.
    pub fn at(&self, address: IpAddr) -> impl Iterator<Item = (Cidr, &T)> + Clone {
        self.around(Cidr::around(address.into()))
    }

    /// Those that cover a network, the narrowest first.
    pub fn around(&self, cidr: Cidr) -> impl Iterator<Item = (Cidr, &T)> + Clone {
        self.lengths.range(..=cidr.net().prefix_len()).rev().filter_map(move |length| {
            let outer = Cidr::around(IpNet::new(cidr.net().addr(), *length).ok()?);
            Some((outer, self.values.get(&outer)?))
        })
    }

    /// Those that lie in a network and are narrower.
    pub fn inside(&self, cidr: Cidr) -> impl Iterator<Item = (Cidr, &T)> + Clone {
        let onward = self.values.range(cidr..).map(|(inner, value)| (*inner, value));
        onward.take_while(move |(inner, _)| cidr.covers(*inner)).filter(move |(inner, _)| *inner != cidr)
    }

    /// The addresses of a network that lie in no narrower one.
    pub fn share_of(&self, cidr: Cidr) -> Numbers {
        Numbers::of([cidr]).without(&Numbers::of(self.inside(cidr).map(|(inner, _)| inner)))
    }
}
