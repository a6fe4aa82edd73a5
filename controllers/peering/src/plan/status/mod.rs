//! What each VpcPeering is told. Of a tenant that has not declared it, that is nothing.

mod peer;

use kube::ResourceExt;
use marline_api::peering::{PeerStatus, Reason, VpcPeering, VpcPeeringStatus};
use marline_kit::{Key, Standing, Verdict};
pub use peer::awaited;

use self::peer::PeerReport;
use super::{
    About, Finding, PeeringPlan,
    consent::{self, Declaration},
    desired::Progress,
    link::Topology,
    router::{Router, RouterId},
};
use crate::{Observed, observe::names};

/// Twice what a VPC can be linked to, so that those that were turned away show too.
const MOST_ACCEPTED: usize = 512;

pub fn without_kube_ovn(observed: &Observed, crd: &str) -> Vec<PeeringPlan> {
    let message = format!("the CRD {crd} is not installed: install kube-ovn, and peering starts by itself");
    let verdict = Verdict::waiting(marline_kit::Reason::DependencyMissing, message);
    observed
        .reported
        .iter()
        .filter_map(|key| observed.peerings.get(key))
        .map(|peering| unattached(peering, verdict.clone()))
        .collect()
}

pub fn reports(
    observed: &Observed,
    declarations: &[Declaration<'_>],
    topology: &Topology<'_, '_>,
    progress: &[Progress],
) -> Vec<PeeringPlan> {
    let report = |declaration: &Declaration<'_>| match declaration.router {
        Some(id) => {
            Reporter { observed, topology, progress, id, peering: declaration.peering }.report(declaration)
        }
        None => unattached(declaration.peering, vpc_not_found(declaration.peering, observed)),
    };
    declarations.iter().filter(|it| observed.reported.contains(&Key::of(&**it.peering))).map(report).collect()
}

fn vpc_not_found(peering: &VpcPeering, observed: &Observed) -> Verdict {
    let (name, tenant) = (names::declared(peering), peering.namespace().unwrap_or_default());
    let message = if observed.default_vpcs.contains(&name.name) {
        format!("{} is kube-ovn's default VPC, which is never peered: name a VPC of this tenant", name.name)
    } else {
        format!("there is no VPC {name}: correct vpcName, or label the Vpc marline.dev/tenant={tenant}")
    };
    Verdict::waiting(Reason::VpcNotFound, message)
}

/// The report on an object that has no VPC to speak for.
fn unattached(peering: &std::sync::Arc<VpcPeering>, verdict: Verdict) -> PeeringPlan {
    let established = Some(format!("0/{}", peering.spec.peers.len()));
    let status =
        VpcPeeringStatus { conditions: verdict.readiness(), established, ..VpcPeeringStatus::default() };
    let findings = vec![Finding { verdict, about: About::Vpc, holds_back: true }];
    PeeringPlan { peering: peering.clone(), status, findings, vpc: None, overlaps: Vec::new() }
}

struct Reporter<'r, 'p, 'a> {
    observed: &'r Observed,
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
            let PeerReport { status, side, link, transit } = self.peer(declared);
            established += usize::from(link.is_empty());
            peers.push(status);
            for problem in &link {
                let rule = side.and_then(|side| side.near.bad_rules.iter().find(|(_, it)| it == problem));
                let about = rule.map_or(About::Peer(at), |(rule, _)| About::Rule(at, *rule));
                add(about, !declared.peer.optional, std::slice::from_ref(problem));
            }
            add(About::Transit(at), !declared.peer.optional, &transit);
            overlaps.extend(side.iter().flat_map(|side| side.near.overlaps.iter().cloned()));
        }
        let mut accepted: Vec<_> = declaration.accepted.iter().map(|declared| self.peer(declared)).collect();
        accepted.sort_by_key(|report| report.side.is_none_or(|side| !side.stands));
        for PeerReport { status, link, transit, .. } in accepted.into_iter().take(MOST_ACCEPTED) {
            established += usize::from(link.is_empty());
            peers.push(PeerStatus { accepted: true, ..status });
            add(About::AcceptPeers, false, &[link, transit].concat());
        }
        // Last, because what a peer waits for says more than that a write is on its way.
        add(About::Vpc, true, &pending);
        add(About::Vpc, false, &progress.leaks);
        add(About::GuestRoutes, false, &progress.guest_problems);
        add(About::Vpc, false, &progress.obstructions);
        let unreserved = progress.unreserved.as_ref().filter(|_| !self.peering.spec.gateways.is_empty());
        add(About::Gateways, false, &Vec::from_iter(unreserved.cloned()));
        let blocking = findings.iter().filter(|finding| finding.holds_back).map(|finding| &finding.verdict);

        let summary = format!("{established}/{}", peers.len());
        let ready = or_working(blocking, Reason::Established, format!("{summary} peers are established"));
        let isolated =
            or_working(&progress.leaks, Reason::Private, "only what was agreed can reach these subnets");
        let guests =
            or_working(&progress.guest_problems, Reason::Routed, "every attached workload has its routes");
        let mut conditions = ready.readiness();
        conditions.extend([isolated.condition("Isolated"), guests.condition("GuestRoutes")]);
        conditions.extend(progress.obstructions.first().map(|it| it.condition("Unobstructed")));
        conditions.extend(unreserved.map(|it| it.condition("GatewayReserved")));
        let status = VpcPeeringStatus {
            observed_generation: None,
            inbound: common(peers.iter().filter_map(|peer| peer.inbound.as_ref())),
            outbound: common(peers.iter().filter_map(|peer| peer.outbound.as_ref())),
            conditions,
            established: Some(summary),
            peers,
            guests: Some(progress.guests),
        };
        PeeringPlan {
            peering: declaration.peering.clone(),
            status,
            findings,
            vpc: Some(self.router().name.into()),
            overlaps,
        }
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
}

fn common<'w>(mut words: impl Iterator<Item = &'w String>) -> Option<String> {
    let first = words.next()?;
    Some(if words.all(|other| other == first) { first.clone() } else { "varies".into() })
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
