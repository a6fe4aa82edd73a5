//! From what was observed to what should be: a pure function, in the order of its stages.

mod admit;
mod consent;
mod desired;
mod gateway;
mod guards;
pub(crate) mod guests;
pub(crate) mod interconnect;
mod isolation;
mod ledger;
mod link;
mod offer;
mod router;
mod routing;
mod status;
#[cfg(test)]
mod tests;
mod transit;

use std::sync::Arc;

use marline_api::{
    foreign::{
        kube_ovn::{Subnet, Vpc},
        kubevirt::VirtualMachine,
    },
    peering::{Reason, VpcPeering, VpcPeeringStatus},
};
use marline_kit::Verdict;

use self::{
    guests::RouteBook,
    link::{Overlap, Topology},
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
    /// The link to the peer at this position.
    Peer(usize),
    /// Transit with the peer at this position.
    Transit(usize),
}

/// Plans every group of VPCs that was observed.
pub fn plan(observed: &Observed) -> Plan {
    if let Some(crd) = observed.missing_crd {
        return Plan { reports: status::without_kube_ovn(observed, crd), ..Plan::default() };
    }
    let mut routers = router::routers(observed);
    let declarations = consent::read(observed, &mut routers);
    gateway::resolve(&mut routers);

    let mut links = consent::links(&routers);
    offer::match_offers(&mut links, &routers, observed);
    let ledgers = admit::admit(&mut links, &routers, observed);
    transit::grant(&mut links, &mut routers, &ledgers);

    let topology = Topology::new(&routers, &links);
    let mut plan = Plan::default();
    let mut progress = desired::write_out(&topology, observed, &mut plan);
    guests::route(&topology, observed, &mut progress, &mut plan);
    plan.reports = status::reports(&declarations, &topology, &progress);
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
