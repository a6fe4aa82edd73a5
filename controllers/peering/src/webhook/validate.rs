//! Judges a change by planning the cluster with and without it.

use std::{collections::HashSet, sync::Arc};

use kube::ResourceExt;
use marline_api::{
    foreign::kube_ovn::Subnet,
    peering::{Reason, VpcPeering},
};
use marline_kit::{Key, Standing, Verdict};

use crate::{
    Cluster, Observed, Seed,
    observe::{indexes::vpc_of, names},
    ovn, plan,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Allow { warnings: Vec<String> },
    Deny(String),
}

/// Denies a change that itself adds an overlap. An overlap that is there already never blocks a repair.
pub fn peering(cluster: &Cluster, peering: VpcPeering) -> Judgement {
    let peers = peering.spec.peers.iter().map(names::named);
    let before = cluster.observe_network(peers.chain([names::declared(&peering)]).map(Seed::Name));
    let (key, mut after) = (Key::of(&peering), before.clone());
    after.peerings.insert(key.clone(), Arc::new(peering));

    let known = plan(&before).reports.into_iter().flat_map(|report| report.overlaps);
    let known: HashSet<_> = known.map(|(overlap, _)| overlap).collect();
    let ours = plan(&after).reports.into_iter().find(|report| Key::of(&*report.peering) == key);
    let (overlaps, findings) = ours.map(|report| (report.overlaps, report.findings)).unwrap_or_default();
    match overlaps.into_iter().find(|(overlap, _)| !known.contains(overlap)) {
        Some((_, message)) => Judgement::Deny(message),
        None => Judgement::Allow { warnings: warnings(findings.into_iter().map(|finding| finding.verdict)) },
    }
}

/// Denies a subnet inside the pool, and warns of one that a peer will not route.
pub fn subnet(cluster: &Cluster, subnet: Subnet, old: Option<&Subnet>) -> Judgement {
    let cidrs = ovn::cidrs(&subnet);
    if old.is_some_and(|old| ovn::cidrs(old) == cidrs && old.spec.vpc == subnet.spec.vpc) {
        return Judgement::Allow { warnings: Vec::new() };
    }
    if let Some(refusal) = cluster.settings.refusal_of(&subnet) {
        return Judgement::Deny(format!("spec.cidrBlock: {refusal}"));
    }
    let vpc = vpc_of(&subnet).to_owned();
    let before = cluster.observe_network([Seed::Vpc(vpc.clone())]);
    let mut after = before.clone();
    after.subnets.insert(subnet.name_any(), Arc::new(subnet));

    let own_names = before.vpcs.get(&vpc).map(|vpc| names::aliases(vpc, &cluster.settings.vpc_name_prefix));
    let speaks_for_it =
        |peering: &VpcPeering| own_names.iter().flatten().any(|name| *name == names::declared(peering));
    let known = findings(&before, speaks_for_it);
    let new = findings(&after, speaks_for_it).into_iter().filter(|finding| !known.contains(finding));
    Judgement::Allow { warnings: warnings(new) }
}

fn findings(observed: &Observed, concerns: impl Fn(&VpcPeering) -> bool) -> Vec<Verdict> {
    let reports = plan(observed).reports.into_iter().filter(|report| concerns(&report.peering));
    reports.flat_map(|report| report.findings).map(|finding| finding.verdict).collect()
}

/// Waiting is normal at apply, as the other side may be the next document; only real trouble is a warning.
fn warnings(findings: impl Iterator<Item = Verdict>) -> Vec<String> {
    let is_trouble =
        |finding: &Verdict| finding.standing == Standing::Stalled || finding.is(Reason::CidrOverlap);
    findings.filter(is_trouble).map(|finding| format!("{}: {}", finding.reason, finding.message)).collect()
}
