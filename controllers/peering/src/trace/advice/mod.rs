//! The edit to the declarations that opens a path. Patching marline's own entries would not last.
//!
//! Each way to open it is drafted and rehearsed, and is advised only if the packet then gets through and no
//! VpcPeering is the worse for it.

mod draft;

use std::collections::BTreeSet;

use kube::ResourceExt;
use marline_api::{DnsLabel, peering::VpcPeering};
use marline_kit::Key;

use self::draft::Draft;
use super::{
    Network, Outcome, Packet, follow,
    network::{Router, Switch},
};
use crate::{About, Cluster, PeeringPlan, observe::names, plan};

/// Each is a plan of the whole cluster.
const MOST_WAYS: usize = 4;

type End<'n> = (&'n Router, &'n Switch);

pub struct Advice {
    pub words: String,
    /// Empty unless these alone open it.
    pub edits: Vec<VpcPeering>,
}

enum Way<'n> {
    Siblings,
    Peer(End<'n>, Option<Key>),
    Transit(Key),
    OwnGateway,
}

/// `None` if the declarations already ask for the path, or have no say in it.
pub fn advise(cluster: &Cluster, network: &Network, from: End<'_>, packet: Packet) -> Option<Advice> {
    let (source, to) = (from.0, packet.destination);
    let said = |words: String| Some(Advice { words, edits: Vec::new() });
    let ways = match holder(cluster, network, source, packet) {
        Some((router, _)) if router.name == source.name => vec![Way::Siblings],
        Some(target) => {
            let ways = [(source, target.0), (target.0, source)];
            let is_hand_made =
                ways.iter().any(|(near, far)| near.port_toward(&far.name).is_some_and(|port| !port.is_ours));
            if is_hand_made
                && ways.iter().any(|(near, far)| cluster.declaration(&near.title, &far.title).is_none())
            {
                // Its chart would undo an edit to the Vpc or the Subnets.
                source.vpc.labels().get("cozystack.io/vpcName")?;
                return said("declare this link: commit the VpcPeerings that `marline import` prints".into());
            }
            paths(cluster, source, target.0).into_iter().map(|via| Way::Peer(target, via)).collect()
        }
        None if source.table("")?.by_destination.at(to).next().is_some_and(|(_, hop)| !hop.is_ours) => {
            return None;
        }
        None => exits(cluster, source, packet),
    };

    let present = plan(&cluster.observe_network(cluster.seeds())).reports;
    let known = troubles(&present);
    let mut obstacle = None;
    for (way, is_narrow) in ways.iter().take(MOST_WAYS).flat_map(|way| [(way, false), (way, true)]) {
        let mut draft = Draft::new(cluster, is_narrow);
        if open(&mut draft, from, way, packet).is_none() {
            continue;
        }
        let (edits, words) = (draft.manifests(), draft.words.join("; and "));
        if edits.iter().any(|it| marline_api::validate("VpcPeering", &serde_json::json!(it.spec)).is_err()) {
            continue;
        }
        let reports = draft.cluster.settle().reports;
        let trace = follow(&draft.cluster, &Network::of(&draft.cluster), &[], &source.name, packet)?;
        let harm = troubles(&reports).into_iter().find(|trouble| !known.contains(trouble));
        let why = match (trace.first_drop().map(|step| &step.outcome), harm) {
            (None, None) => return (!edits.is_empty()).then_some(Advice { words, edits }),
            (_, Some(harm)) => Some(format!(
                "no edit to these VpcPeerings alone does, as {} would report {}: {}",
                harm.key, harm.reason, harm.message
            )),
            (Some(Outcome::Dropped { fix }), None) if !edits.is_empty() => {
                Some(format!("{words}; and then {fix}"))
            }
            _ if edits.is_empty() => reported(cluster, &present, source, way).or(Some(String::new())),
            _ => None,
        };
        obstacle = obstacle.or(why);
    }
    let standing = || ways.iter().find_map(|way| reported(cluster, &present, source, way));
    let nowhere = || {
        let is_declared = ways.is_empty() && !cluster.declarations(&source.title).is_empty();
        is_declared
            .then(|| format!("no VPC holds {to}, and no gateway is at hand: transitTo needs a peer with one"))
    };
    said(obstacle.or_else(standing).or_else(nowhere).filter(|words| !words.is_empty())?)
}

/// The subnet that a packet is meant for. Tenants reuse ranges, so a stranger's is the last guess.
fn holder<'n>(cluster: &Cluster, network: &'n Network, source: &Router, packet: Packet) -> Option<End<'n>> {
    let nearness = |router: &Router| {
        let is_declared = cluster.declaration(&source.title, &router.title).is_some();
        let shares_a_peer = source.ports.keys().any(|hub| router.port_toward(hub).is_some());
        let is_linked = source.port_toward(&router.name).is_some();
        [
            router.name == source.name,
            is_linked,
            is_declared,
            shares_a_peer,
            router.title.namespace == source.title.namespace,
        ]
    };
    let holders =
        network.routers.values().rev().filter_map(|it| Some((it, it.subnet_at(packet.destination)?)));
    let (router, switch) = holders.max_by_key(|(router, _)| nearness(router))?;
    let is_stranger = !nearness(router)[..4].contains(&true);
    (!is_stranger || asked_of(cluster, source, packet).is_none()).then_some((router, switch))
}

/// The peer whose gateway a VPC has asked to carry a packet.
fn asked_of(cluster: &Cluster, router: &Router, packet: Packet) -> Option<Key> {
    let declarations = cluster.declarations(&router.title);
    let ranges = declarations
        .iter()
        .flat_map(|it| &it.spec.peers)
        .flat_map(|peer| peer.transit_to.iter().flatten().map(move |it| (it, peer)));
    let best = ranges
        .filter(|(range, _)| range.contains(packet.destination))
        .max_by_key(|(range, _)| range.net().prefix_len());
    best.map(|(_, peer)| names::named(peer))
}

/// The hubs that two VPCs might meet through, and `None` for a link of their own. What they say already is first.
fn paths(cluster: &Cluster, one: &Router, other: &Router) -> Vec<Option<Key>> {
    let said = [(one, other), (other, one)].into_iter().filter_map(|(near, far)| {
        let (peering, at) = cluster.declaration(&near.title, &far.title)?;
        Some(peering.spec.peers.get(at)?.via.as_ref().map(names::hub))
    });
    let shared = one.ports.keys().filter(|hub| other.port_toward(hub).is_some());
    let hubs = shared.filter_map(|hub| Some(cluster.title(&*cluster.vpcs.get(&Key::cluster(hub))?)));
    let is_willing = |hub: &Key| {
        [one, other].iter().all(|spoke| allowed(cluster, hub, &spoke.title).is_some_and(|it| it.to_peers))
    };
    let (willing, others): (Vec<_>, Vec<_>) = hubs.partition(is_willing);
    let all = said.chain(willing.into_iter().map(Some)).chain([None]).chain(others.into_iter().map(Some));
    let mut seen = BTreeSet::new();
    all.filter(|via| seen.insert(via.clone())).collect()
}

/// The gateways that might carry a packet out of the VPCs.
fn exits<'n>(cluster: &Cluster, source: &Router, packet: Packet) -> Vec<Way<'n>> {
    if let Some(hub) = asked_of(cluster, source, packet) {
        return vec![Way::Transit(hub)];
    }
    let declarations = cluster.declarations(&source.title);
    let peers =
        declarations.iter().flat_map(|it| &it.spec.peers).filter(|peer| peer.via.is_none()).map(names::named);
    let mut hubs: Vec<_> = peers.filter(|hub| gateway(cluster, hub, &source.title).is_some()).collect();
    hubs.sort_by_key(|hub| allowed(cluster, hub, &source.title).is_none());
    let own = declarations.iter().any(|it| !it.spec.gateways.is_empty()).then_some(Way::OwnGateway);
    hubs.into_iter().map(Way::Transit).chain(own).collect()
}

fn allowed(cluster: &Cluster, hub: &Key, spoke: &Key) -> Option<marline_api::peering::AllowTransit> {
    let (peering, at) = cluster.declaration(hub, spoke)?;
    peering.spec.peers.get(at)?.allow_transit.clone()
}

/// The gateway that a hub gives a spoke, or else its first.
fn gateway(cluster: &Cluster, hub: &Key, spoke: &Key) -> Option<DnsLabel> {
    let first =
        || cluster.declarations(hub).iter().find_map(|it| Some(it.spec.gateways.first()?.name.clone()));
    allowed(cluster, hub, spoke).map(|allowed| allowed.gateway).or_else(first)
}

fn open(draft: &mut Draft, from: End<'_>, way: &Way<'_>, packet: Packet) -> Option<()> {
    let (own, to) = (&from.0.title, packet.destination);
    let sender = (own, from.1.cidr_at(packet.source));
    match way {
        Way::Siblings => draft.open_siblings(own),
        Way::OwnGateway => draft.use_gateway(from, to)?,
        Way::Transit(hub) => {
            draft.consent(from, (hub, None), None)?;
            draft.ask_for_transit(own, hub, to)?;
            if let Some(gateway) = gateway(&draft.cluster, hub, own) {
                draft.carry(hub, sender, &gateway, Some(to))?;
            }
        }
        Way::Peer(target, via) => {
            let receiver = (&target.0.title, target.1.cidr_at(to));
            draft.consent(from, receiver, via.as_ref())?;
            draft.consent(*target, sender, via.as_ref())?;
            draft.allow(*target, own, packet.payload)?;
            if let Some(hub) = via {
                let gateway = gateway(&draft.cluster, hub, own)?;
                for (end, spoke) in [(from, sender), (*target, receiver)] {
                    draft.consent(end, (hub, None), None)?;
                    draft.carry(hub, spoke, &gateway, None)?;
                }
            }
        }
    }
    Some(())
}

/// Something that keeps a VpcPeering from being Ready, and that time does not mend.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Trouble {
    key: Key,
    reason: &'static str,
    message: String,
}

fn troubles(reports: &[PeeringPlan]) -> BTreeSet<Trouble> {
    let of_report = |report: &PeeringPlan| {
        let findings =
            report.findings.iter().filter(|finding| finding.holds_back).map(|finding| &finding.verdict);
        let lasting = findings.filter(|verdict| !verdict.is(marline_api::peering::Reason::AwaitingDataplane));
        let key = Key::of(&*report.peering);
        lasting
            .map(|it| Trouble { key: key.clone(), reason: it.reason, message: it.message.clone() })
            .collect::<Vec<_>>()
    };
    reports.iter().flat_map(of_report).collect()
}

/// What the two sides of a way report about each other today.
fn reported(cluster: &Cluster, reports: &[PeeringPlan], source: &Router, way: &Way<'_>) -> Option<String> {
    let other = match way {
        Way::Peer((router, _), _) => &router.title,
        Way::Transit(hub) => hub,
        Way::Siblings | Way::OwnGateway => return None,
    };
    [(&source.title, other), (other, &source.title)].into_iter().find_map(|(near, far)| {
        let (peering, at) = cluster.declaration(near, far)?;
        let key = Key::of(&*peering);
        let report = reports.iter().find(|report| Key::of(&*report.peering) == key)?;
        let findings =
            report.findings.iter().filter(|it| [About::Peer(at), About::Transit(at)].contains(&it.about));
        let worst = marline_kit::Verdict::worst(findings.map(|finding| finding.verdict.clone()))?;
        Some(format!("VpcPeering {key} reports {}: {}", worst.reason, worst.message))
    })
}
