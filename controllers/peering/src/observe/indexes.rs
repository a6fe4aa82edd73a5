//! The indexes through which a plan finds what concerns it, and nothing else.

use kube::ResourceExt;
use marline_api::{
    foreign::{
        kube_ovn::{Subnet, Vpc},
        kubevirt::VirtualMachine,
    },
    peering::VpcPeering,
};
use marline_kit::Index;

use super::{PodMeta, names};
use crate::{
    marks,
    ovn::{
        self,
        attachment::{self, Attachment},
    },
};

pub const BY_DECLARED_VPC: Index<VpcPeering> =
    Index::new("vpc", |one| vec![names::declared(one).to_string()]);

pub const BY_PEER: Index<VpcPeering> =
    Index::new("peer", |one| one.spec.peers.iter().map(|peer| names::named(peer).to_string()).collect());

/// Those with `acceptPeers`, under their namespace and under the empty term.
pub const IF_ACCEPTING: Index<VpcPeering> = Index::new("accepting", |one| {
    let terms = [String::new(), one.namespace().unwrap_or_default()];
    terms.into_iter().filter(|_| !one.spec.accept_peers.is_empty()).collect()
});

/// By `tenant/name`, with the release prefix still on.
pub const BY_ALIAS: Index<Vpc> =
    Index::new("alias", |vpc| names::aliases(vpc, "").iter().map(ToString::to_string).collect());

/// The default VPC, under the empty term.
pub const IF_DEFAULT: Index<Vpc> =
    Index::new("default", |vpc| Vec::from_iter(vpc.status.default.then(String::new)));

pub const BY_VPC: Index<Subnet> = Index::new("vpc", |subnet| vec![vpc_of(subnet).into()]);

pub const BY_NETWORK: Index<Subnet> = Index::new("network", attachment::networks_of);

pub const PODS_BY_NETWORK: Index<PodMeta> =
    Index::new("network", |pod| attachments(pod).into_iter().map(|it| it.network).collect());

/// By the networks that a machine is on, and the providers that it still has our routes for.
pub const MACHINES_BY_NETWORK: Index<VirtualMachine> = Index::new("network", |machine| {
    let networks = attachment::of_machine(machine).into_iter().map(|it| it.network);
    networks.chain(marks::marked_providers(machine).map(Into::into)).collect()
});

pub fn vpc_of(subnet: &Subnet) -> &str {
    if subnet.spec.vpc.is_empty() { ovn::DEFAULT_VPC } else { &subnet.spec.vpc }
}

pub fn attachments(pod: &PodMeta) -> Vec<Attachment> {
    attachment::of_pod(pod.metadata.namespace.as_deref().unwrap_or_default(), pod.labels(), pod.annotations())
}
