//! Sets of addresses or of ports.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::{Range, RangeInclusive},
};

use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};
use marline_api::{Cidr, Family};

/// Its lowest number and its highest.
type Run = (u128, u128);

/// Runs in order, with gaps between them. Each spoke's flows are cut by a whole hub's subnets, and building a tree of
/// those each time, as rangemap does, was a quarter of all that `reach` took.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Numbers(Vec<Run>);

impl Numbers {
    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    pub fn first(&self) -> Option<u128> {
        self.0.first().map(|run| run.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, number: u128) -> bool {
        !self.overlapping((number, number)).is_empty()
    }

    pub fn meets(&self, other: &Self) -> bool {
        let (few, many) = self.by_size(other);
        few.0.iter().any(|&run| !many.overlapping(run).is_empty())
    }

    pub fn covers(&self, other: &Self) -> bool {
        let mut rest = &self.0[..];
        other.0.iter().all(|&(low, high)| {
            if rest.first().is_some_and(|own| own.1 < low) {
                rest = &rest[rest.partition_point(|own| own.1 < low)..];
            }
            rest.first().is_some_and(|own| own.0 <= low && high <= own.1)
        })
    }

    pub fn and(&self, other: &Self) -> Self {
        let (few, many) = self.by_size(other);
        let parts = few.0.iter().flat_map(|&one| {
            many.0[many.overlapping(one)].iter().map(move |it| (it.0.max(one.0), it.1.min(one.1)))
        });
        Self(parts.collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::with_capacity(self.0.len());
        for &run in &self.0 {
            let mut next = Some(run.0);
            for &(low, high) in &other.0[other.overlapping(run)] {
                left.extend(next.filter(|it| *it < low).map(|it| (it, low - 1)));
                next = high.checked_add(1);
            }
            left.extend(next.filter(|it| *it <= run.1).map(|it| (it, run.1)));
        }
        Self(left)
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|&run| self.insert(run));
    }

    fn insert(&mut self, (low, high): Run) {
        let touching = self.overlapping((low.saturating_sub(1), high.saturating_add(1)));
        let joined =
            self.0[touching.clone()].iter().fold((low, high), |all, it| (all.0.min(it.0), all.1.max(it.1)));
        self.0.splice(touching, [joined]);
    }

    /// The positions of the runs that share a number with this one.
    fn overlapping(&self, (low, high): Run) -> Range<usize> {
        self.0.partition_point(|it| it.1 < low)..self.0.partition_point(|it| it.0 <= high)
    }

    fn by_size<'s>(&'s self, other: &'s Self) -> (&'s Self, &'s Self) {
        if self.0.len() <= other.0.len() { (self, other) } else { (other, self) }
    }

    /// The addresses of networks of one family.
    pub fn of(cidrs: impl IntoIterator<Item = Cidr>) -> Self {
        cidrs.into_iter().map(|cidr| number(cidr.net().network())..=number(cidr.net().broadcast())).collect()
    }

    /// As addresses: the fewest networks that hold exactly these.
    pub fn cidrs(&self, family: Family) -> impl Iterator<Item = Cidr> {
        let networks = self.0.iter().flat_map(move |&(low, high)| -> IpSubnets {
            match (address(family, low), address(family, high)) {
                (IpAddr::V4(low), IpAddr::V4(high)) => Ipv4Subnets::new(low, high, 0).into(),
                _ => Ipv6Subnets::new(low.into(), high.into(), 0).into(),
            }
        });
        networks.map(Cidr::around)
    }

    /// As addresses: the smallest network around them.
    pub fn hull(&self, family: Family) -> Option<Cidr> {
        let (low, high) = (self.first()?, self.0.last()?.1);
        let host_bits = u8::try_from(128 - (low ^ high).leading_zeros()).ok()?;
        let lowest = IpNet::from(address(family, low));
        let hull = IpNet::new(lowest.addr(), lowest.max_prefix_len().checked_sub(host_bits)?).ok()?;
        Some(Cidr::around(hull))
    }

    pub fn size(&self) -> u128 {
        self.0.iter().fold(0, |sum: u128, (low, high)| sum.saturating_add(high - low).saturating_add(1))
    }
}

impl FromIterator<RangeInclusive<u128>> for Numbers {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u128>>>(ranges: I) -> Self {
        let mut runs: Vec<_> =
            ranges.into_iter().filter(|it| !it.is_empty()).map(RangeInclusive::into_inner).collect();
        runs.sort_unstable();
        let mut all = Self::default();
        for run in runs {
            all.insert(run);
        }
        all
    }
}

pub fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

pub fn address(family: Family, number: u128) -> IpAddr {
    match family {
        Family::V4 => Ipv4Addr::from_bits(number.try_into().unwrap_or(u32::MAX)).into(),
        Family::V6 => Ipv6Addr::from_bits(number).into(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Both ends of the line, where the arithmetic could overflow.
    fn at(place: u8) -> u128 {
        if place < 12 { place.into() } else { u128::MAX - u128::from(23 - place) }
    }

    fn set(places: &BTreeSet<u8>) -> Numbers {
        places.iter().map(|&it| at(it)..=at(it)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn it_agrees_with_a_plain_set(a in vec(0..24_u8, 0..40), b in vec(0..24_u8, 0..12)) {
            let (a, b): (BTreeSet<_>, BTreeSet<_>) = (a.into_iter().collect(), b.into_iter().collect());
            for (a, b) in [(&a, &b), (&b, &a)] {
                let (mut x, y) = (set(a), set(b));
                prop_assert!((0..24).all(|it| x.contains(at(it)) == a.contains(&it)));
                prop_assert_eq!((x.meets(&y), x.covers(&y)), (!a.is_disjoint(b), a.is_superset(b)));
                prop_assert_eq!((x.and(&y), x.without(&y)), (set(&(a & b)), set(&(a - b))));
                x.add(&y);
                prop_assert_eq!(x, set(&(a | b)));
            }
        }
    }
}
