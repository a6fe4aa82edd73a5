//! What hand-made ACLs let a peer open, as rules.

use std::collections::{BTreeMap, BTreeSet};

use marline_api::peering::{DefaultAction, Inbound, InboundRule};

use crate::{
    ovn::flow::{ALL_PORTS, Services},
    trace::{Connection, Router, Way},
};

const MOST_PORTS: usize = 16;

/// The rules for what arrives at a router from one peer, given its subnets that are in use. `None` if anything
/// may be opened, or if rules would close what is open today.
pub fn rules(router: &Router, offered: &BTreeSet<&str>, arriving: &[&Connection]) -> Option<Inbound> {
    let mut open = BTreeMap::<_, Services>::new();
    let mut is_by_subnet = true;
    for connection in arriving {
        let Way::Direct(place) = &connection.way else { continue };
        open.entry(place.subnet.as_str()).or_default().0.add(&connection.services.0);
        is_by_subnet &= router.switches.iter().any(|it| it.cidrs.contains(&connection.destination.cidr));
    }
    // No rule names the other protocols. They are given up only where a whole subnet is open beside a guarded one.
    let other = Services::whole(None).0;
    let loses = |services: &Services| services.0.meets(&other) && !(services.is_all() && is_by_subnet);
    if offered.iter().all(|name| open.get(name).is_some_and(Services::is_all)) || open.values().any(loses) {
        return None;
    }
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    for (name, services) in &open {
        classes.entry(services).or_default().push(name.parse().ok()?);
    }
    let mut allow = Vec::new();
    for (services, names) in classes {
        let subnets = Some(names).filter(|names| names.len() < offered.len());
        let runs: Vec<_> =
            services.ranges().filter_map(|(protocol, ports)| Some((protocol?, ports))).collect();
        for runs in runs.chunk_by(|a, b| a.0 == b.0).flat_map(|runs| runs.chunks(MOST_PORTS)) {
            let ports = runs.iter().filter(|(_, ports)| *ports != ALL_PORTS).map(|(_, ports)| {
                let (low, high) = (ports.start(), ports.end());
                if low == high { low.to_string() } else { format!("{low}-{high}") }.parse().ok()
            });
            let ports = Some(ports.collect::<Option<Vec<_>>>()?).filter(|ports| !ports.is_empty());
            allow.push(InboundRule { subnets: subnets.clone(), protocol: runs.first()?.0, ports });
        }
    }
    Some(Inbound { default: DefaultAction::Deny, allow })
}
