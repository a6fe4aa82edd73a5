//! Policies and ACLs, filed so that a packet is put only to those that may concern it.

use std::{cmp::Reverse, collections::BTreeMap, net::IpAddr};

use marline_api::Cidr;

use super::prefixes::Prefixes;
use crate::ovn::{entries::By, expression::Expression};

/// A policy or an ACL.
pub struct Rule {
    /// Its position in its list.
    pub at: usize,
    pub priority: i64,
    pub text: String,
    pub expression: Expression,
    pub action: Action,
    pub is_ours: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allow,
    AllowStateless,
    Drop,
    Reroute(IpAddr),
}

#[derive(Default)]
pub struct Rules {
    /// The highest priority first. The rest are positions in this.
    all: Vec<Rule>,
    by_port: BTreeMap<String, Vec<usize>>,
    /// Those that name no port, by source and by destination.
    by_address: [Filed; 2],
}

#[derive(Default)]
struct Filed {
    narrow: Prefixes<Vec<usize>>,
    anywhere: Vec<usize>,
}

impl Rules {
    pub fn new(rules: impl Iterator<Item = Rule>) -> Self {
        let mut all: Vec<_> = rules.collect();
        all.sort_by_key(|rule| Reverse(rule.priority));
        let (mut by_port, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (at, rule) in all.iter().enumerate() {
            match rule.expression.required(&|term| matches!(term, Expression::Inport { equal: true, .. })) {
                Some(Expression::Inport { ports, .. }) => {
                    for port in ports {
                        by_port.entry(port.clone()).or_default().push(at);
                    }
                }
                _ => others.push(at),
            }
        }
        let by_address = [By::Source, By::Destination].map(|side| {
            let (mut narrow, mut anywhere) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
            for &at in &others {
                let test = all[at]
                    .expression
                    .required(&|term| matches!(term, Expression::Address { by, .. } if *by == side));
                let hull = match test {
                    Some(Expression::Address { family, addresses, .. }) => addresses.hull(*family),
                    _ => None,
                };
                hull.map_or(&mut anywhere, |hull| narrow.entry(hull).or_default()).push(at);
            }
            Filed { narrow: narrow.into_iter().collect(), anywhere }
        });
        Self { all, by_port, by_address }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter()
    }

    /// In order, all that may hold for a packet from within one network to within another.
    pub fn candidates(&self, inport: Option<&str>, ends: [Cidr; 2]) -> Vec<&Rule> {
        let mut ways = [0, 1].map(|side| {
            let Filed { narrow, anywhere } = &self.by_address[side];
            narrow
                .around(ends[side])
                .chain(narrow.inside(ends[side]))
                .flat_map(|(_, rules)| rules)
                .chain(anywhere)
        });
        // Either list will do, so the two are read side by side until one ends.
        let (mut lists, mut side) = ([Vec::new(), Vec::new()], 0);
        let mut found = loop {
            let Some(at) = ways[side].next() else { break std::mem::take(&mut lists[side]) };
            lists[side].push(*at);
            side = 1 - side;
        };
        match inport {
            Some(port) => found.extend(self.by_port.get(port).into_iter().flatten()),
            None => found.extend(self.by_port.values().flatten()),
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|at| &self.all[at]).collect()
    }
}
