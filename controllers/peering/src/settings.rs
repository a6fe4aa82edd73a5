//! What the operator's flags decide.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use marline_api::{Cidr, Family, foreign::kube_ovn::Subnet};

/// The cluster-wide settings of peering.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// Where each link's /30 comes from.
    pub pool: Cidr,
    /// Where the /126 of a link that carries IPv6 comes from.
    pub pool_v6: Cidr,
    /// What Cozystack puts before a VPC's name in its `cozystack.io/vpcName` label.
    pub vpc_name_prefix: String,
    /// kube-ovn's join network, from which every private subnet accepts traffic.
    pub join_cidrs: Vec<Cidr>,
    /// Pod and Service networks, besides those that the cluster's own objects show.
    pub cluster_cidrs: Vec<Cidr>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pool: v4([169, 254, 0, 0], 16),
            pool_v6: v6([0xfd6d, 0x6172, 0x6c69], 64),
            vpc_name_prefix: "virtualprivatecloud-".into(),
            join_cidrs: vec![v4([100, 64, 0, 0], 16), v6([0xfd00, 0x100, 0x64], 64)],
            cluster_cidrs: Vec::new(),
        }
    }
}

impl Settings {
    /// Why the validating webhook denies a Subnet, if it does.
    pub fn refusal_of(&self, subnet: &Subnet) -> Option<String> {
        crate::ovn::cidrs(subnet).into_iter().find_map(|cidr| {
            let pool = self.pools().into_iter().find(|pool| pool.overlaps(cidr))?;
            Some(format!(
                "{cidr} overlaps {pool}, the pool that links between VPCs are numbered from: choose another range"
            ))
        })
    }

    pub(crate) fn pool_of(&self, family: Family) -> Cidr {
        match family {
            Family::V4 => self.pool,
            Family::V6 => self.pool_v6,
        }
    }

    pub(crate) fn pools(&self) -> [Cidr; 2] {
        [self.pool, self.pool_v6]
    }
}

/// An IPv4 network from constants.
pub(crate) fn v4(octets: [u8; 4], length: u8) -> Cidr {
    Cidr::around(IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::from(octets), length)))
}

/// An IPv6 network from constants: its first three groups, and its length.
pub(crate) fn v6([a, b, c]: [u16; 3], length: u8) -> Cidr {
    Cidr::around(IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0), length)))
}
