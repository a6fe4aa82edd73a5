//! The two things that must be unique across the whole cluster: link blocks and router port names.

use std::iter::successors;

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{
    Cidr, Family,
    foreign::kube_ovn::{Subnet, Vpc},
};
use marline_kit::{Index, Store};

use super::{Cluster, Seed, indexes::vpc_of};
use crate::{
    marks::{self, VpcMark},
    ovn,
};

const BY_BLOCK: Index<Vpc> =
    Index::new("block", |vpc| blocks(vpc).into_iter().map(|(_, block)| block.to_string()).collect());

pub const BY_PEER_PORT: Index<Vpc> = Index::new("port", |vpc| {
    let remotes = vpc.spec.vpc_peerings.iter().filter_map(|link| link.remote_vpc.as_ref());
    remotes.map(|remote| ovn::port(&vpc.name_any(), remote)).collect()
});

pub const BY_GATEWAY_PORT: Index<Subnet> =
    Index::new("port", |subnet| vec![ovn::port(vpc_of(subnet), &subnet.name_any())]);

/// Answers by index, so that a plan need not hold every Vpc.
#[derive(Clone)]
pub struct Usage {
    pub(super) vpcs: Store<Vpc>,
    pub(super) subnets: Store<Subnet>,
}

impl Usage {
    /// The block of a link, other than that between `pair`, that holds `block`.
    pub fn block_around(&self, block: Cidr, pair: [&str; 2]) -> Option<Cidr> {
        // A hand-made link may have a wider mask.
        let is_used = |net: &IpNet| {
            self.vpcs.lookup(&BY_BLOCK, &net.to_string()).iter().any(|vpc| {
                let name = vpc.name_any();
                let is_ours = |remote: &str| pair == [&name, remote] || pair == [remote, &name];
                blocks(vpc).iter().any(|(remote, used)| used == net && !is_ours(remote))
            })
        };
        successors(Some(block.net()), IpNet::supernet).find(is_used).map(Cidr::around)
    }

    /// Whether the port of `vpc` toward `remote` has the name of some other port.
    pub fn port_is_taken(&self, vpc: &str, remote: &str) -> bool {
        let port = ovn::port(vpc, remote);
        !self.subnets.lookup(&BY_GATEWAY_PORT, &port).is_empty()
            || self.vpcs.lookup(&BY_PEER_PORT, &port).iter().any(|other| other.name_any() != vpc)
    }
}

impl Cluster {
    /// The Vpcs that have a link whose port has this name.
    pub(crate) fn linked_by_port(&self, port: &str) -> impl Iterator<Item = Seed> + use<> {
        self.vpcs.lookup(&BY_PEER_PORT, port).into_iter().map(|vpc| Seed::Vpc(vpc.name_any()))
    }
}

/// The blocks in a Vpc's list and in its mark, each with the remote Vpc.
fn blocks(vpc: &Vpc) -> Vec<(String, IpNet)> {
    let listed = vpc.spec.vpc_peerings.iter();
    let listed = listed.filter_map(|link| link.remote_vpc.clone().zip(link.local_connect_ip.clone()));
    let mut blocks = Vec::new();
    for (remote, addresses) in listed.chain(marks::read::<VpcMark>(vpc).links) {
        for address in ovn::link_addresses(&addresses) {
            let length = address.prefix_len().min(ovn::block_length(Family::of(address.addr())));
            blocks.extend(IpNet::new(address.addr(), length).map(|block| (remote.clone(), block.trunc())));
        }
    }
    blocks
}
