//! Who can open what: every packet from every subnet, followed in sets.

mod connection;
mod query;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub(crate) use self::query::{admits, is_among};
use self::survey::Survey;
pub use self::{
    connection::{Author, Connection, Place, Span, Unjudged, Way},
    query::{Answer, NoSuchPlace, Query, Selection},
};
use super::Network;
use crate::ovn::{self, flow::Services};

/// How who can open what differs between two networks. Only connections that get replies count.
#[derive(Debug, Default)]
pub struct Reach {
    /// The connections that only the second has.
    pub opened: Vec<Connection>,
    /// Those that only the first has.
    pub closed: Vec<Connection>,
    /// The rules that only one of them has on some packet's way, and that may make more of a difference.
    pub unjudged: BTreeSet<Unjudged>,
}

impl Network {
    /// Every connection that leaves its subnet and gets replies. The default VPC's own are not listed.
    pub fn connections(&self) -> Vec<Connection> {
        Self::default().compare(self).opened
    }

    /// What changes from this network to `after`.
    pub fn compare(&self, after: &Self) -> Reach {
        let (both, mut reach, mut seen) = ([self, after], Reach::default(), HashSet::new());
        let versions = |name: &str| both.map(|network| network.routers.get(name));
        for first in
            both.iter().flat_map(|network| network.routers.keys()).filter(|name| *name != ovn::DEFAULT_VPC)
        {
            let group = group(both, first, &mut seen);
            if group.iter().all(|name| matches!(versions(name), [Some(old), Some(new)] if old.is_like(new))) {
                continue;
            }
            for name in group {
                let mut surveys = BTreeMap::<_, [Survey; 2]>::new();
                for (at, router) in
                    versions(name).into_iter().enumerate().filter_map(|(at, it)| Some((at, it?)))
                {
                    for switch in &router.switches {
                        surveys.entry(Place::of(router, switch)).or_default()[at] =
                            Survey::of(both[at], (router, switch), &Services::all(), None);
                    }
                }
                for (place, [old, new]) in surveys {
                    reach.opened.extend(new.without(&old).connections(&place));
                    reach.closed.extend(old.without(&new).connections(&place));
                    reach.unjudged.extend(old.unjudged.symmetric_difference(&new.unjudged).cloned());
                }
            }
        }
        reach.opened.sort();
        reach.closed.sort();
        reach
    }
}

/// The routers that links in either network lead to from `first`, unless they were seen before.
fn group<'n>(both: [&'n Network; 2], first: &'n str, seen: &mut HashSet<&'n str>) -> Vec<&'n str> {
    let (mut group, mut pending) = (Vec::new(), vec![first]);
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            group.push(name);
            for network in both {
                let ports = network.routers.get(name).into_iter().flat_map(|router| router.ports.values());
                let linked = ports.filter_map(|port| network.routers.get(&port.remote));
                pending.extend(linked.filter(|far| far.port_toward(name).is_some()).map(|far| &*far.name));
            }
        }
    }
    group
}
