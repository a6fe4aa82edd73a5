//! From hand-made links to VpcPeerings.
//!
//! `draft` writes down what the links are used for today. The planner then takes the drafts for a rehearsal,
//! and whatever comes out different is listed: nothing here knows what marline can or cannot express.

mod draft;
mod inbound;

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use marline_api::{
    Cidr,
    peering::{Reason, VpcPeering},
};
use marline_kit::Key;
use serde::Serialize;

use crate::{
    About, Cluster, PeeringPlan,
    observe::names,
    ovn::{self, entries::Route},
    trace::{Network, Reach},
};

/// The declarations, and how the network would differ with them.
#[derive(Debug, Default, Serialize)]
pub struct Import {
    /// One for each VPC with a link or a route that no VpcPeering declares yet.
    pub peerings: Vec<VpcPeering>,
    /// What they cannot express.
    pub inexpressible: Vec<String>,
    /// The connections that do not work today, and would.
    pub opened: Vec<String>,
}

/// Imports a cluster. `absent` has the tenants' names for Vpcs that links lead to and that it lacks.
pub fn import(cluster: &Cluster, absent: &BTreeMap<String, Key>) -> Import {
    let today = Network::of(cluster);
    let connections = today.connections();
    let mut import = draft::all(cluster, &today, &connections, absent);

    let (mut after, mut reports) = rehearse(cluster, &import.peerings);
    if accept_what_is_refused(&mut import.peerings, cluster, &reports) {
        (after, reports) = rehearse(cluster, &import.peerings);
    }
    let drafted: BTreeSet<_> = import.peerings.iter().map(Key::of).collect();
    for report in reports.iter().filter(|report| drafted.contains(&Key::of(&*report.peering))) {
        let name = names::declared(&report.peering);
        let verdicts =
            report.findings.iter().filter(|finding| finding.holds_back).map(|finding| &finding.verdict);
        import
            .inexpressible
            .extend(verdicts.map(|it| format!("{name} would report {}: {}", it.reason, it.message)));
    }

    let tomorrow = Network::of(&after);
    import.inexpressible.extend(lost_entries(&today, &tomorrow));
    let Reach { opened, closed, .. } = today.compare(&tomorrow);
    import.inexpressible.extend(closed.iter().map(|lost| format!("the connection {lost} would end")));
    import.opened = opened.iter().map(ToString::to_string).collect();
    for router in today
        .routers
        .values()
        .filter(|router| import.peerings.iter().any(|it| names::declared(it) == router.title))
    {
        let unknown = router.unknown_rules().map(|rule| {
            format!("the rule {:?} of {} was not evaluated: check it by hand", rule.text, router.title)
        });
        import.inexpressible.extend(unknown);
    }
    import
}

fn rehearse(cluster: &Cluster, peerings: &[VpcPeering]) -> (Cluster, Vec<PeeringPlan>) {
    let copy = cluster.with(peerings.iter().cloned());
    let reports = copy.settle().reports;
    (copy, reports)
}

/// Spells out `acceptCIDRs` where the default would refuse a peer's subnet. Returns whether it did anywhere.
fn accept_what_is_refused(peerings: &mut [VpcPeering], cluster: &Cluster, reports: &[PeeringPlan]) -> bool {
    let mut changed = false;
    for report in reports.iter().filter(|report| report.has(Reason::PrefixNotAccepted)) {
        let Some(peering) = peerings.iter_mut().find(|it| Key::of(*it) == Key::of(&*report.peering)) else {
            continue;
        };
        // The side that refuses waits; the side that offers is stalled.
        let refusals = report.findings.iter().filter(|finding| {
            finding.verdict.is(Reason::PrefixNotAccepted)
                && finding.verdict.standing == marline_kit::Standing::Waiting
        });
        for finding in refusals {
            let About::Peer(at) = finding.about else { continue };
            let Some(peer) = peering.spec.peers.get_mut(at) else { continue };
            let subnets = cluster.vpc(&names::named(peer)).map(|vpc| cluster.subnets_of(&vpc));
            let cidrs: BTreeSet<Cidr> =
                subnets.iter().flatten().flat_map(|subnet| ovn::cidrs(subnet)).collect();
            peer.accept_cidrs = Some(cidrs.into_iter().collect());
            changed = true;
        }
    }
    changed
}

/// Link addresses that would change, and routes that would go with nothing in their place.
fn lost_entries(today: &Network, tomorrow: &Network) -> Vec<String> {
    let mut lost = Vec::new();
    for (before, after) in today.routers.values().zip(tomorrow.routers.values()) {
        for port in before.ports.values() {
            let kept = after.port_toward(&port.remote).map_or(&[][..], |port| &port.addresses);
            let gone = port.addresses.iter().filter(|address| !kept.contains(address));
            lost.extend(gone.map(|address| {
                format!(
                    "{} would not keep its address {address} on the link to Vpc {}",
                    before.title, port.remote
                )
            }));
        }
        let is_replaced = |route: &Route| {
            let mut same_hop = after.routes().filter(|new| (new.by, new.via) == (route.by, route.via));
            same_hop.any(|new| {
                new.cidr == route.cidr || (new.cidr.overlaps(route.cidr) && !route.cidr.is_default())
            })
        };
        lost.extend(before.routes().filter(|route| !is_replaced(route)).map(|route| {
            let (name, Route { cidr, via, .. }) = (before.vpc.name_any(), route);
            format!("the route to {cidr} via {via} would be removed from Vpc {name}: if it is for transit, declare that")
        }));
    }
    lost
}
