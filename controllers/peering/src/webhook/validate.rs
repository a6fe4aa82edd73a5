//! Judges a change by planning the cluster with and without it.

use std::{collections::HashSet, sync::Arc};

use kube::ResourceExt;
use marline_api::{
    foreign::kube_ovn::Subnet,
    peering::{Reason, VpcPeering},
};
use marline_kit::{Key, Standing, Verdict};

use crate::{
    Cluster, Observed, Plan, Seed,
    controller::watches::of_declaration,
    observe::{indexes::vpc_of, names, until_whole},
    ovn, plan,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Allow { warnings: Vec<String> },
    Deny(String),
}

/// Denies a change that itself adds an overlap. An overlap that is there already never blocks a repair.
pub fn peering(cluster: &Cluster, peering: VpcPeering) -> Judgement {
    let (key, peering) = (Key::of(&peering), Arc::new(peering));
    let mut seeds = of_declaration(cluster.peerings.get(&key).as_deref(), Some(&peering));
    seeds.push(Seed::Name(names::declared(&peering)));
    let [before, after] = with_and_without(cluster, &seeds, |observed| {
        observed.peerings.insert(key.clone(), peering.clone());
        observed.reported.insert(key.clone());
        let namespace = key.namespace.as_deref().and_then(|name| cluster.namespaces.get(&Key::cluster(name)));
        observed.namespaces.extend(namespace.map(|namespace| (namespace.name_any(), namespace)));
    });

    let known = before.reports.into_iter().flat_map(|report| report.overlaps);
    let known: HashSet<_> = known.map(|(overlap, _)| overlap).collect();
    let ours = after.reports.into_iter().find(|report| Key::of(&*report.peering) == key);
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
    let (vpc, subnet) = (vpc_of(&subnet).to_owned(), Arc::new(subnet));
    let [before, after] = with_and_without(cluster, &[Seed::Vpc(vpc.clone())], |observed| {
        observed.subnets.insert(subnet.name_any(), subnet.clone());
    });

    let findings = |plan: Plan| {
        let reports = plan.reports.into_iter().filter(|report| report.vpc.as_ref() == Some(&vpc));
        reports.flat_map(|report| report.findings).map(|finding| finding.verdict)
    };
    let known: Vec<_> = findings(before).collect();
    Judgement::Allow { warnings: warnings(findings(after).filter(|finding| !known.contains(finding))) }
}

/// The plan before a change, and the one after it.
fn with_and_without(cluster: &Cluster, seeds: &[Seed], change: impl Fn(&mut Observed)) -> [Plan; 2] {
    [false, true].map(|is_made| {
        let observe = |seeds: &[Seed]| {
            let mut observed = cluster.observe_network(seeds.iter().cloned());
            if is_made {
                change(&mut observed);
            }
            observed
        };
        until_whole(seeds.to_vec(), observe, plan)
    })
}

/// Waiting is normal at apply, as the other side may be the next document; only real trouble is a warning.
fn warnings(findings: impl Iterator<Item = Verdict>) -> Vec<String> {
    let is_trouble =
        |finding: &Verdict| finding.standing == Standing::Stalled || finding.is(Reason::CidrOverlap);
    findings.filter(is_trouble).map(|finding| format!("{}: {}", finding.reason, finding.message)).collect()
}
