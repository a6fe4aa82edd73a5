//! From what was observed to what should be: a pure function, in the order of its stages.

mod admit;
mod consent;
mod desired;
mod gateway;
mod guards;
pub(crate) mod guests;
pub(crate) mod inbound;
pub(crate) mod interconnect;
mod isolation;
mod ledger;
mod link;
mod offer;
mod outbound;
mod router;
mod routing;
mod settled;
mod siblings;
pub(crate) mod standing;
mod status;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
mod transit;
mod via;

use std::{collections::BTreeSet, sync::Arc};

use marline_api::{
    foreign::{
        kube_ovn::{Subnet, Vpc},
        kubevirt::VirtualMachine,
    },
    peering::{Reason, VpcPeering, VpcPeeringStatus},
};
use marline_kit::Verdict;

use self::{
    consent::{Declaration, Directory},
    guests::RouteBook,
    link::{Overlap, Path, Topology},
};
use crate::Observed;

/// The writes that are needed, and what every VpcPeering should report.
#[derive(Debug, Default)]
pub struct Plan {
    /// Vpcs whose links, routes or policies must change.
    pub vpcs: Vec<Update<Vpc>>,
    /// Subnets whose allow lists or ACLs must change.
    pub subnets: Vec<Update<Subnet>>,
    /// VirtualMachines whose routes must change.
    pub machines: Vec<Update<VirtualMachine>>,
    /// One for each VpcPeering. It describes the cluster as observed, before the writes above.
    pub reports: Vec<PeeringPlan>,
    pub(crate) guest_routes: RouteBook,
    /// The Vpcs that it is for.
    pub(crate) focus: BTreeSet<String>,
    /// The Vpcs of each link that is not at rest. Unless all of them are in focus, the plan is not to be trusted.
    pub(crate) unsettled: Vec<Vec<String>>,
}

/// An object as it is, and as it should be.
#[derive(Debug)]
pub struct Update<K> {
    /// As it is.
    pub observed: Arc<K>,
    /// As it should be.
    pub desired: K,
}

/// The verdict on one VpcPeering.
#[derive(Debug)]
pub struct PeeringPlan {
    /// The object.
    pub peering: Arc<VpcPeering>,
    /// Its status.
    pub status: VpcPeeringStatus,
    /// All that is wrong or awaited, of which the status has room for the worst only.
    pub findings: Vec<Finding>,
    /// The Vpc that it speaks for.
    pub(crate) vpc: Option<String>,
    pub(crate) overlaps: Vec<(Overlap, String)>,
}

/// One thing that is wrong with a VpcPeering, or that it awaits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// What it is.
    pub verdict: Verdict,
    /// The part of the spec that it concerns.
    pub about: About,
    /// Whether it keeps the object from being Ready.
    pub holds_back: bool,
}

/// A part of a VpcPeering's spec.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum About {
    /// The VPC as a whole.
    Vpc,
    /// `gateways`.
    Gateways,
    /// `routes`.
    Routes,
    /// `guestRoutes`.
    GuestRoutes,
    /// `acceptPeers`, or a peer that it chose.
    AcceptPeers,
    /// `siblings`.
    Siblings,
    /// The link to the peer at this position.
    Peer(usize),
    /// Of the peer at the first position, the rule of `inbound` at the second.
    Rule(usize, usize),
    /// Transit with the peer at this position.
    Transit(usize),
}

/// Plans the VPCs that are in focus.
pub fn plan(observed: &Observed) -> Plan {
    if let Some(crd) = observed.missing_crd {
        return Plan { reports: status::without_kube_ovn(observed, crd), ..Plan::default() };
    }
    decide(observed, |declarations, topology, plan| {
        let mut progress = desired::write_out(topology, observed, plan);
        guests::route(topology, observed, &mut progress, plan);
        plan.reports = status::reports(observed, declarations, topology, &progress);
        plan.unsettled = settled::unsettled(topology, &progress);
    })
}

/// Only the writes of a plan.
pub(crate) fn plan_writes(observed: &Observed) -> Plan {
    if observed.missing_crd.is_some() {
        return Plan::default();
    }
    decide(observed, |_, topology, plan| {
        let mut progress = desired::write_out(topology, observed, plan);
        guests::route(topology, observed, &mut progress, plan);
    })
}

/// Only the part of a plan that says which routes workloads get.
pub(crate) fn plan_guest_routes(observed: &Observed) -> Plan {
    decide(observed, |_, topology, plan| plan.unsettled = settled::unsettled(topology, &[]))
}

fn decide(
    observed: &Observed,
    finish: impl FnOnce(&[Declaration<'_>], &Topology<'_, '_>, &mut Plan),
) -> Plan {
    let directory = Directory::new(observed);
    let acceptances = standing::accept(observed, &directory);
    let mut routers = router::routers(observed);
    let declarations = consent::read(observed, &directory, &acceptances, &mut routers);
    gateway::resolve(&mut routers);

    let mut links = consent::links(&routers, &directory);
    offer::match_offers(&mut links, &routers, observed);
    let mut paths: Vec<_> = links.extract_if(.., |link| link.path != Path::Direct).collect();
    let ledgers = admit::admit(&mut links, &mut paths, &routers, observed);
    transit::grant(&mut links, &mut routers, &ledgers);
    links.append(&mut paths);
    offer::report_idle(&mut links);

    let topology = Topology::new(&routers, &ledgers, &links);
    let guest_routes = RouteBook::new(&topology, observed);
    let mut plan = Plan { guest_routes, focus: observed.focus.clone(), ..Plan::default() };
    finish(&declarations, &topology, &mut plan);
    plan
}

impl Plan {
    /// Whether anything but statuses must be written.
    pub fn has_writes(&self) -> bool {
        !(self.vpcs.is_empty() && self.subnets.is_empty() && self.machines.is_empty())
    }
}

impl PeeringPlan {
    /// Whether any finding has this reason.
    pub fn has(&self, reason: Reason) -> bool {
        self.findings.iter().any(|finding| finding.verdict.is(reason))
    }
}
