//! All that one subnet can open: walks that each settle a part of what is left, until nothing is.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::Cidr;

use super::{Author, Connection, Place, Span, Unjudged, Way};
use crate::{
    ovn::flow::{Axis, Flow, Numbers, Services},
    trace::{
        Network,
        network::{ByFamily, Router, Switch},
        walk::{Arrival, Source, Walk},
    },
};

/// For one network that a router tells apart. Real rules take a few dozen, or a few for each peer.
const MOST_WALKS: usize = 20_000;

/// What some connections from one subnet have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Fate {
    way: Way,
    is_answered: bool,
    /// The route that they follow, if they lead out of the VPCs.
    route: Option<Cidr>,
}

#[derive(Default)]
pub struct Survey {
    found: BTreeMap<Fate, (Vec<Flow>, BTreeSet<Author>)>,
    pub unjudged: BTreeSet<Unjudged>,
}

impl Survey {
    /// Of these services, and if some are given, toward these addresses.
    pub fn of(
        network: &Network,
        (router, switch): (&Router, &Switch),
        services: &Services,
        toward: Option<&ByFamily>,
    ) -> Self {
        let mut survey = Self::default();
        let Some(table) = router.table(&switch.subnet.spec.route_table) else { return survey };
        for &source in &switch.cidrs {
            let Ok(everywhere) = IpNet::new(source.net().addr(), 0).map(Cidr::around) else { continue };
            for route in table.cuts.inside(everywhere).map(|(cidr, ())| cidr).chain([everywhere]) {
                if router.port_at(route.net().addr()).is_some()
                    && router.connected(route.net().addr()) == Some(route)
                {
                    continue;
                }
                let mut servers = table.cuts.share_of(route).without(switch.own.get(source.family()));
                if let Some(toward) = toward {
                    servers = servers.and(toward.get(source.family()));
                }
                let sets = [Numbers::of([source]), servers, services.0.clone()];
                survey.walk_all(network, (router, switch), route, Flow { family: source.family(), sets });
            }
        }
        survey
    }

    fn walk_all(&mut self, network: &Network, (router, switch): (&Router, &Switch), route: Cidr, all: Flow) {
        let mut pending = vec![all];
        for _ in 0..MOST_WALKS {
            let Some(flow) = pending.pop() else { return };
            let Some(mut walk) = Walk::of_flow(network, flow.clone()) else { continue };
            let (arrival, is_answered) = walk.there_and_back(router, switch);
            let settled = walk.flow.take().unwrap_or_else(|| flow.clone());
            pending.extend(flow.without(&settled));
            let doubts = walk
                .unjudged
                .iter()
                .map(|(source, rule)| Unjudged { author: author(*source), rule: (*rule).into() });
            self.unjudged.extend(doubts);

            let way = match (arrival, walk.through) {
                (Some(Arrival::Workload(far, switch)), Some((hub, gateway, address))) => {
                    if hub.name != router.name && hub.name != far.name {
                        let is_declared =
                            walk.grants.iter().all(|source| matches!(source, Source::Declared(..)));
                        let ends = [Source::Declared(router, far), Source::Declared(far, router)];
                        walk.grants.extend(ends.into_iter().filter(|_| is_declared));
                    }
                    Way::Through(Place::of(far, switch), Place::of(hub, gateway), address)
                }
                (Some(Arrival::Workload(router, switch)), None) => Way::Direct(Place::of(router, switch)),
                (Some(Arrival::Gateway(router, switch, address)), _) => {
                    Way::Gateway(Place::of(router, switch), address)
                }
                (Some(Arrival::External(_)), _) => Way::External,
                (Some(Arrival::Router(_)) | None, _) => continue,
            };
            let route = way.subnet().is_none().then_some(route);
            let (flows, authors) = self.found.entry(Fate { way, is_answered, route }).or_default();
            flows.push(settled);
            authors.extend(walk.grants.into_iter().map(author));
        }
        let rule = format!("its rules toward {route} tell more than {MOST_WALKS} kinds of packet apart");
        self.unjudged.insert(Unjudged { author: author(Source::Subnet(switch)), rule });
    }

    /// Only the connections that get replies and that another survey lacks.
    pub fn without(&self, other: &Self) -> Self {
        let answered = self.found.iter().filter(|(fate, _)| fate.is_answered);
        let found = answered.map(|(fate, (flows, authors))| {
            let alike = other
                .found
                .range(Fate { route: None, ..fate.clone() }..)
                .take_while(|(it, _)| it.way == fate.way);
            let known = alike.flat_map(|(_, (flows, _))| flows);
            let left = known.fold(flows.clone(), |left, known| {
                left.into_iter().flat_map(|it| it.without(known)).collect()
            });
            (fate.clone(), (left, authors.clone()))
        });
        Self { found: found.collect(), unjudged: BTreeSet::new() }
    }

    pub fn connections(self, from: &Place) -> Vec<Connection> {
        let mut connections = Vec::new();
        for (Fate { way, is_answered, route }, (flows, authors)) in self.found {
            for flow in [Axis::Service, Axis::Server, Axis::Client].into_iter().fold(flows, join) {
                let [clients, servers, services] = flow.sets;
                let destinations = Span::all(&servers, flow.family, route);
                for source in Span::all(&clients, flow.family, None) {
                    connections.extend(destinations.iter().map(|destination| Connection {
                        from: from.clone(),
                        source: source.clone(),
                        destination: destination.clone(),
                        way: way.clone(),
                        services: Services(services.clone()),
                        is_answered,
                        authors: authors.clone(),
                    }));
                }
            }
        }
        connections
    }
}

/// Makes one of the flows that differ on this axis alone.
fn join(flows: Vec<Flow>, axis: Axis) -> Vec<Flow> {
    let mut joined = BTreeMap::<_, Numbers>::new();
    for mut flow in flows {
        let set = std::mem::take(&mut flow.sets[axis as usize]);
        joined.entry(flow).or_default().add(&set);
    }
    let whole = |(mut flow, set): (Flow, Numbers)| {
        flow.sets[axis as usize] = set;
        flow
    };
    joined.into_iter().map(whole).collect()
}

fn author(source: Source<'_>) -> Author {
    match source {
        Source::Declared(own, other) => Author::Declared(own.title.clone(), other.title.clone()),
        Source::Vpc(name) => Author::Vpc(name.into()),
        Source::Subnet(switch) => Author::Subnet(switch.subnet.name_any()),
    }
}
