//! The edit to the declarations that opens a path. Patching marline's own entries would not last.

use std::net::IpAddr;

use kube::ResourceExt;
use marline_api::peering::VpcPeering;
use marline_kit::{Key, Verdict};

use super::{
    Network,
    network::{Router, Switch},
};
use crate::{
    About, Cluster, PeeringPlan,
    marks::{self, VpcMark},
    observe::names,
};

type End<'n> = (&'n Router, &'n Switch);

/// `None` if the declarations already ask for the path, or have no say in it.
pub fn edit(
    cluster: &Cluster,
    network: &Network,
    reports: &[PeeringPlan],
    from: End<'_>,
    to: IpAddr,
) -> Option<String> {
    let source = from.0;
    let nearness = |router: &Router| {
        let is_declared = cluster.declaration(&source.title, &router.title).is_some();
        let is_linked = source.port_toward(&router.name).is_some();
        (router.name == source.name, is_linked, is_declared, router.title.namespace == source.title.namespace)
    };
    let holders = network.routers.values().rev().filter_map(|router| Some((router, router.switch_at(to)?)));
    match holders.max_by_key(|(router, _)| nearness(router)) {
        Some((router, _)) if router.name == source.name => None,
        // Tenants reuse ranges, so a stranger's subnet is the last guess.
        Some((router, _))
            if matches!(nearness(router), (_, false, false, _)) && asks_for_transit(cluster, source, to) =>
        {
            transit(cluster, reports, from, to)
        }
        Some(target) => peering(cluster, reports, [from, target]),
        None => transit(cluster, reports, from, to),
    }
}

fn peering(cluster: &Cluster, reports: &[PeeringPlan], [one, other]: [End<'_>; 2]) -> Option<String> {
    let ways = [(one, other.0), (other, one.0)];
    let declared = ways.map(|((near, _), far)| cluster.declaration(&near.title, &far.title));
    let is_hand_made = |((near, _), far): &(End<'_>, &Router)| {
        near.port_toward(&far.name).is_some()
            && !marks::read::<VpcMark>(&*near.vpc).links.contains_key(&far.name)
    };
    let has_tenants = one.0.title.namespace.is_some() && other.0.title.namespace.is_some();
    if !has_tenants {
        return None;
    }
    if ways.iter().any(is_hand_made) && declared.iter().any(Option::is_none) {
        // Its chart would undo an edit to the Vpc or the Subnets.
        let is_cozystacks = one.0.vpc.labels().contains_key("cozystack.io/vpcName");
        return is_cozystacks
            .then(|| "declare this link: commit the VpcPeerings that `marline import` prints".into());
    }
    let edits = ways.iter().zip(&declared).filter_map(|(((near, switch), far), declared)| match declared {
        Some((peering, at)) => offer(peering, *at, switch),
        None => Some(declare(cluster, &near.title, &far.title)),
    });
    let mut declared = declared.iter().flatten();
    edits
        .reduce(|all, next| format!("{all}; and {next}"))
        .or_else(|| declared.find_map(|(peering, at)| finding(reports, peering, About::Peer(*at))))
}

fn asks_for_transit(cluster: &Cluster, router: &Router, to: IpAddr) -> bool {
    let declarations = cluster.declarations(&router.title);
    let mut destinations =
        declarations.iter().flat_map(|it| &it.spec.peers).flat_map(|peer| peer.transit_to.iter().flatten());
    destinations.any(|destination| destination.contains(to))
}

fn transit(
    cluster: &Cluster,
    reports: &[PeeringPlan],
    (router, switch): End<'_>,
    to: IpAddr,
) -> Option<String> {
    let declarations = cluster.declarations(&router.title);
    for peering in &declarations {
        let mut peers = peering.spec.peers.iter();
        if let Some(at) = peers.position(|peer| peer.transit_to.iter().flatten().any(|it| it.contains(to))) {
            let problem = |about| finding(reports, peering, about);
            return offer(peering, at, switch)
                .or_else(|| problem(About::Transit(at)))
                .or_else(|| problem(About::Peer(at)));
        }
    }
    let is_routed = router.routes.iter().any(|route| route.cidr.contains(to));
    let peering = declarations.first().filter(|_| !is_routed)?;
    Some(format!(
        "no VPC holds {to}: in VpcPeering {}, add a range around it to transitTo of a peer that allows that, \
         or to localTransit of a gateway",
        Key::of(&**peering)
    ))
}

fn declare(cluster: &Cluster, own: &Key, peer: &Key) -> String {
    let namespace = |key: &Key| key.namespace.clone().unwrap_or_default();
    let entry = format!("{{tenantNamespace: {}, vpcName: {}}}", namespace(peer), peer.name);
    match cluster.declarations(own).first() {
        Some(peering) => format!("add {entry} to spec.peers of VpcPeering {}", Key::of(&**peering)),
        None => format!(
            "create a VpcPeering in {} with vpcName {} and the peer {entry}",
            namespace(own),
            own.name
        ),
    }
}

fn offer(peering: &VpcPeering, at: usize, switch: &Switch) -> Option<String> {
    let (offered, name) = (peering.spec.peers.get(at)?.subnets.as_ref()?, names::subnet_name(&switch.subnet));
    let is_offered = offered.iter().any(|it| **it == *name || **it == switch.subnet.name_any());
    (!is_offered)
        .then(|| format!("add {name} to spec.peers[{at}].subnets of VpcPeering {}", Key::of(peering)))
}

fn finding(reports: &[PeeringPlan], peering: &VpcPeering, about: About) -> Option<String> {
    let key = Key::of(peering);
    let report = reports.iter().find(|report| Key::of(&*report.peering) == key)?;
    let findings = report.findings.iter().filter(|finding| finding.about == about);
    let worst = Verdict::worst(findings.map(|finding| finding.verdict.clone()))?;
    Some(format!("VpcPeering {key} reports {}: {}", worst.reason, worst.message))
}
