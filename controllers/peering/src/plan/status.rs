//! What each VpcPeering is told. Of a tenant that has not declared it, that is nothing.

use kube::ResourceExt;
use marline_api::peering::{PeerStatus, Reason, VpcPeering, VpcPeeringStatus};
use marline_kit::{Standing, Verdict};

use super::{
    About, Finding, PeeringPlan,
    consent::{self, Declaration, DeclaredPeer},
    desired::Progress,
    link::{Side, Topology},
    router::{Router, RouterId},
};
use crate::{Observed, observe::names};

pub fn without_kube_ovn(observed: &Observed, crd: &str) -> Vec<PeeringPlan> {
    let message = format!("the CRD {crd} is not installed: install kube-ovn, and peering starts by itself");
    let verdict = Verdict::waiting(marline_kit::Reason::DependencyMissing, message);
    observed.peerings.values().map(|peering| unattached(peering, verdict.clone())).collect()
}

pub fn reports(
    declarations: &[Declaration<'_>],
    topology: &Topology<'_, '_>,
    progress: &[Progress],
) -> Vec<PeeringPlan> {
    let report = |declaration: &Declaration<'_>| match declaration.router {
        Some(id) => Reporter { topology, progress, id, peering: declaration.peering }.report(declaration),
        None => unattached(declaration.peering, vpc_not_found(declaration.peering)),
    };
    declarations.iter().map(report).collect()
}

fn vpc_not_found(peering: &VpcPeering) -> Verdict {
    let (name, tenant) = (names::declared(peering), peering.namespace().unwrap_or_default());
    let message =
        format!("there is no VPC {name}: correct vpcName, or label the Vpc marline.dev/tenant={tenant}");
    Verdict::waiting(Reason::VpcNotFound, message)
}

/// The report on an object that has no VPC to speak for.
fn unattached(peering: &std::sync::Arc<VpcPeering>, verdict: Verdict) -> PeeringPlan {
    let established = Some(format!("0/{}", peering.spec.peers.len()));
    let status =
        VpcPeeringStatus { conditions: verdict.readiness(), established, ..VpcPeeringStatus::default() };
    let findings = vec![Finding { verdict, about: About::Vpc, holds_back: true }];
    PeeringPlan { peering: peering.clone(), status, findings, overlaps: Vec::new() }
}

struct Reporter<'r, 'p, 'a> {
    topology: &'r Topology<'p, 'a>,
    progress: &'r [Progress],
    id: RouterId,
    peering: &'r VpcPeering,
}

impl Reporter<'_, '_, '_> {
    fn router(&self) -> &Router<'_> {
        &self.topology.routers[self.id]
    }

    fn report(&self, declaration: &Declaration<'_>) -> PeeringPlan {
        let progress = &self.progress[self.id];
        let mut findings = Vec::new();
        let mut add = |about, holds_back, verdicts: &[Verdict]| {
            findings.extend(verdicts.iter().cloned().map(|verdict| Finding { verdict, about, holds_back }));
        };
        let (pending, obstacles): (Vec<_>, Vec<_>) =
            progress.problems.iter().cloned().partition(|problem| problem.is(Reason::AwaitingDataplane));
        add(About::Vpc, true, &obstacles);
        for (about, verdict) in &declaration.overruled {
            add(*about, true, std::slice::from_ref(verdict));
        }
        for (about, problems) in self.own_problems() {
            add(about, true, problems);
        }

        let (mut peers, mut overlaps, mut established) = (Vec::new(), Vec::new(), 0);
        for (at, declared) in declaration.peers.iter().enumerate() {
            let side = declared.router.and_then(|remote| self.topology.side(self.id, remote));
            let link = self.link_problems(declared, side);
            let transit = self.transit_problems(declared, side);
            established += usize::from(link.is_empty());
            peers.push(peer_status(declared, side, &link, &transit));

            add(About::Peer(at), !declared.peer.optional, &link);
            add(About::Transit(at), !declared.peer.optional, &transit);
            overlaps.extend(side.iter().flat_map(|side| side.near.overlaps.iter().cloned()));
        }
        // Last, because what a peer waits for says more than that a write is on its way.
        add(About::Vpc, true, &pending);
        add(About::Vpc, false, &progress.leaks);
        add(About::GuestRoutes, false, &progress.guest_problems);
        let blocking = findings.iter().filter(|finding| finding.holds_back).map(|finding| &finding.verdict);

        let summary = format!("{established}/{}", peers.len());
        let ready = or_working(blocking, Reason::Established, format!("{summary} peers are established"));
        let isolated =
            or_working(&progress.leaks, Reason::Private, "only what was agreed can reach these subnets");
        let guests =
            or_working(&progress.guest_problems, Reason::Routed, "every attached workload has its routes");
        let mut conditions = ready.readiness();
        conditions.extend([isolated.condition("Isolated"), guests.condition("GuestRoutes")]);
        let status = VpcPeeringStatus {
            observed_generation: None,
            conditions,
            established: Some(summary),
            peers,
            guests: Some(progress.guests),
        };
        PeeringPlan { peering: declaration.peering.clone(), status, findings, overlaps }
    }

    /// What is wrong with `gateways` and `routes`, for every object that says the same as the one that stands.
    fn own_problems(&self) -> Vec<(About, &[Verdict])> {
        let (router, spec) = (self.router(), &self.peering.spec);
        let mut problems = Vec::new();
        if let Some(terms) = &router.terms {
            if terms.gateways.as_ref().is_some_and(|said| consent::same_entries(said.value, &spec.gateways)) {
                problems.push((About::Gateways, &router.gateway_problems[..]));
            }
            if terms.routes.as_ref().is_some_and(|said| consent::same_entries(said.value, &spec.routes)) {
                problems.push((About::Routes, &router.route_problems[..]));
            }
        }
        problems
    }

    fn link_problems(&self, declared: &DeclaredPeer<'_>, side: Option<Side<'_, '_>>) -> Vec<Verdict> {
        let name = names::named(declared.peer);
        // That two names mean one VPC is only told once that VPC has consented.
        let standing = || self.router().terms.as_ref()?.peers.get(&side?.far.router);
        let by_other_name =
            standing().filter(|said| !consent::same_terms(said.value, declared.peer)).map(|said| said.by);
        if let Some(winner) = by_other_name.or(declared.overruled_by.filter(|_| side.is_none())) {
            return vec![consent::duplicate(winner, &format!("the peer {name}"))];
        }
        let Some(side) = side else { return vec![self.no_link(declared)] };
        let mut problems = side.near.problems.clone();
        if side.stands {
            problems.extend(self.awaited(side));
        }
        problems
    }

    fn no_link(&self, declared: &DeclaredPeer<'_>) -> Verdict {
        let (own, name) = (names::declared(self.peering), names::named(declared.peer));
        match declared.router {
            Some(remote) if remote == self.id => Verdict::stalled(
                Reason::InvalidPeer,
                format!("{name} is this VPC itself: remove it from peers"),
            ),
            None if own.namespace == name.namespace || declared.has_declared_us => Verdict::waiting(
                Reason::RemoteVpcNotFound,
                format!("there is no VPC {name}: create it, or correct the peer's vpcName"),
            ),
            _ => Verdict::waiting(
                Reason::AwaitingRemoteDeclaration,
                format!(
                    "{name} has not declared this VPC: it needs a VpcPeering with the peer \
                     {{tenantNamespace: {}, vpcName: {}}}",
                    self.peering.namespace().unwrap_or_default(),
                    own.name
                ),
            ),
        }
    }

    /// What a link that stands still waits for.
    fn awaited(&self, Side { near, far, .. }: Side<'_, '_>) -> Option<Verdict> {
        let ends = [(near.router, far.router), (far.router, near.router)];
        let acknowledged = |(vpc, remote): (RouterId, RouterId)| {
            let routers = self.topology.routers;
            routers[vpc].vpc.status.vpc_peerings.iter().any(|listed| listed == routers[remote].name)
        };
        let peer = near.peer();
        let message = if ends.iter().any(|(vpc, remote)| self.progress[*vpc].unwritten.contains(remote)) {
            format!("the link to {peer} is not written on both sides yet")
        } else if !ends.into_iter().all(acknowledged) {
            format!(
                "kube-ovn has not acknowledged the link to {peer}: if that lasts, read kube-ovn-controller's log"
            )
        } else {
            return None;
        };
        Some(Verdict::waiting(Reason::AwaitingDataplane, message))
    }

    fn transit_problems(&self, declared: &DeclaredPeer<'_>, side: Option<Side<'_, '_>>) -> Vec<Verdict> {
        match &declared.peer.allow_transit {
            Some(allowed) if !self.router().gateways.contains_key(allowed.gateway.as_str()) => {
                let (gateway, peer) = (&allowed.gateway, names::named(declared.peer));
                let message =
                    format!("allowTransit for {peer} names the gateway {gateway}: add that to gateways");
                vec![Verdict::stalled(Reason::InvalidGateway, message)]
            }
            _ => side.map(|side| side.near.transit_problems.clone()).unwrap_or_default(),
        }
    }
}

fn peer_status(
    DeclaredPeer { peer, .. }: &DeclaredPeer<'_>,
    side: Option<Side<'_, '_>>,
    link: &[Verdict],
    transit: &[Verdict],
) -> PeerStatus {
    let side = side.filter(|side| side.stands);
    let established = or_working(link, Reason::Established, "both sides are written and acknowledged");
    let mut conditions = vec![established.condition("Established")];

    if peer.allow_transit.is_some() || peer.transit_to.is_some() {
        let granted = side.into_iter().flat_map(|side| side.near.transit.union(&side.far.transit));
        let granted: Vec<_> = granted.map(ToString::to_string).collect();
        let awaited = link.iter().find(|problem| side.is_none() || problem.is(Reason::AwaitingDataplane));
        let verdict = match Verdict::worst(transit.iter().chain(awaited).cloned()) {
            Some(problem) => problem,
            // Permission that nobody uses is no fault, so this is not among the problems.
            None if granted.is_empty() => Verdict::waiting(
                Reason::AwaitingRemoteDeclaration,
                "the peer has no transitTo within allowTransit",
            ),
            None => Verdict::working(Reason::Established, format!("transit to {}", granted.join(", "))),
        };
        conditions.push(verdict.condition("Transit"));
    }
    PeerStatus {
        tenant_namespace: peer.tenant_namespace.to_string(),
        vpc_name: peer.vpc_name.to_string(),
        connect_cidr: side.map(|side| side.near.connect_ip()),
        remote_cidrs: side.into_iter().flat_map(|side| &side.far.routed).map(ToString::to_string).collect(),
        conditions,
    }
}

/// The worst of some problems, or else the verdict that all is well.
fn or_working<'v>(
    problems: impl IntoIterator<Item = &'v Verdict>,
    reason: Reason,
    message: impl Into<String>,
) -> Verdict {
    let worst = problems.into_iter().min_by_key(|problem| problem.standing != Standing::Stalled);
    worst.cloned().unwrap_or_else(|| Verdict::working(reason, message))
}
