//! Standing consent: the entries of `peers` that `acceptPeers` stands for.

use std::collections::{BTreeMap, HashSet};

use kube::ResourceExt;
use marline_api::peering::{AcceptPeers, Peer, VpcPeering};

use super::{consent::Directory, router::RouterId};
use crate::{Observed, observe::names};

/// A VPC that is accepted, and on what terms.
pub struct Accepted<'a> {
    pub peer: Peer,
    pub by: &'a VpcPeering,
    /// How many links its namespace may have this way.
    pub quota: usize,
}

/// By the VPC that accepts, and then by the one that is accepted.
pub type Acceptances<'a> = BTreeMap<RouterId, BTreeMap<RouterId, Accepted<'a>>>;

pub fn accept<'a>(observed: &'a Observed, directory: &Directory) -> Acceptances<'a> {
    let declared = || {
        let peerings = observed.peerings.values();
        peerings.filter_map(|peering| Some((directory.find(&names::declared(peering))?, &**peering)))
    };
    let mut hosts = BTreeMap::new();
    for (host, peering) in declared().filter(|(_, peering)| !peering.spec.accept_peers.is_empty()) {
        hosts.entry(host).or_insert(peering);
    }
    let mut all = Acceptances::new();
    if hosts.is_empty() {
        return all;
    }
    let mentions = declared().flat_map(|(own, peering)| {
        let peers = peering.spec.peers.iter();
        peers.filter_map(move |peer| Some((own, directory.find(&names::named(peer))?, peering, peer)))
    });
    let named: HashSet<_> = mentions.clone().map(|(own, other, ..)| (own, other)).collect();
    for (suitor, host, peering, peer) in mentions {
        let asks = peer.via.is_none() && suitor != host && !named.contains(&(host, suitor));
        let Some(&by) = hosts.get(&host).filter(|_| asks) else { continue };
        let namespace = peering.namespace().unwrap_or_default();
        let labels = observed.namespaces.get(&namespace).map(|namespace| names::labels(namespace));
        let entry = labels.and_then(|labels| chosen(by, &labels));
        if let (Some(entry), Ok(namespace)) = (entry, namespace.parse()) {
            let peer = terms(entry, Peer::new(namespace, peering.spec.vpc_name.clone()));
            all.entry(host).or_default().entry(suitor).or_insert(Accepted { peer, by, quota: entry.quota() });
        }
    }
    all
}

/// The first entry that chooses a namespace with these labels.
pub fn chosen<'a>(host: &'a VpcPeering, labels: &BTreeMap<String, String>) -> Option<&'a AcceptPeers> {
    host.spec.accept_peers.iter().find(|entry| entry.namespace_selector.matches(labels))
}

/// What an entry says about one peer.
pub fn terms(entry: &AcceptPeers, peer: Peer) -> Peer {
    Peer {
        subnets: entry.subnets.clone(),
        accept_cidrs: Some(entry.accept_cidrs.clone()),
        inbound: entry.inbound.clone(),
        allow_transit: entry.allow_transit.clone(),
        optional: true,
        ..peer
    }
}
