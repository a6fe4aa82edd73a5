//! The addresses of a link. A block that both Vpcs have is never changed.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;
use marline_api::{Cidr, Family, peering::Reason};
use marline_kit::Verdict;
use sha2::{Digest, Sha256};

use super::{link::Link, router::Router};
use crate::{Observed, ovn, settings::v4};

/// Link-local addresses that something else may answer on, by their last two octets.
const WELL_KNOWN: [([u8; 2], u8); 12] = [
    ([0, 23], 32),    // Tencent Cloud metadata
    ([0, 254], 32),   // kube-ovn's DHCP server
    ([20, 10], 32),   // node-local DNS
    ([25, 10], 32),   // the same under Kubespray
    ([42, 42], 32),   // Scaleway metadata
    ([75, 0], 24),    // KubeVirt's DHCP servers
    ([100, 0], 24),   // the first OVN-IC transit switch
    ([116, 108], 32), // Talos host DNS
    ([169, 123], 32), // AWS time
    ([169, 252], 30), // cloud metadata, and AWS DNS
    ([170, 2], 32),   // ECS credentials
    ([170, 23], 32),  // EKS credentials
];

/// Far more blocks than a cluster has links; it bounds the search in an IPv6 pool.
const MOST_BLOCKS_LOG2: u8 = 24;

/// Whether both Vpcs have matching addresses, in any family.
pub fn is_held(link: &Link<'_>) -> bool {
    Family::BOTH.into_iter().any(|family| held(link, family).is_some())
}

fn held(link: &Link<'_>, family: Family) -> Option<[IpNet; 2]> {
    let [low, high] = [found(link, 0, family)?, found(link, 1, family)?];
    (low.trunc() == high.trunc() && low != high).then_some([low, high])
}

/// An end's present address, if it can carry traffic. OVN routes nothing over IPv6 link-local addresses.
fn found(link: &Link<'_>, end: usize, family: Family) -> Option<IpNet> {
    let found = *link.ends[end].found.get(&family)?;
    let link_local = matches!(found.addr(), IpAddr::V6(address) if address.is_unicast_link_local());
    (ovn::is_host(found, found.addr()) && !link_local).then_some(found)
}

pub struct Allocator<'p> {
    observed: &'p Observed,
    /// Handed out by this plan, and so in no index yet.
    fresh: HashSet<Cidr>,
    spent: BTreeSet<Family>,
}

impl<'p> Allocator<'p> {
    pub fn new(observed: &'p Observed) -> Self {
        Self { observed, fresh: HashSet::new(), spent: BTreeSet::new() }
    }

    /// Gives a link a /30, and a /126 if it has one or carries IPv6. False if a pool is spent.
    pub fn assign(&mut self, link: &mut Link<'_>, routers: &[Router<'_>]) -> bool {
        let pair = link.ends.each_ref().map(|end| &routers[end.router]);
        let offers_v6 =
            link.ends.iter().flat_map(|end| &end.offers).any(|offer| offer.cidr.family() == Family::V6);
        let mut complete = true;
        for family in Family::BOTH {
            let addresses = match held(link, family) {
                None if family == Family::V6 && !offers_v6 => continue,
                None => self.complete(link, family, pair).or_else(|| self.allocate(family, pair)),
                held => held,
            };
            for (end, address) in link.ends.iter_mut().zip(addresses.into_iter().flatten()) {
                end.addresses.insert(family, address);
                self.fresh.insert(Cidr::around(address));
            }
            if addresses.is_none() {
                complete = false;
                let pool = self.observed.settings.pool_of(family);
                link.tell_both(|peer| {
                    let message = format!(
                        "the interconnect pool {pool} has no free block for the link to {peer}: \
                         remove a link, or have the operator given a larger pool"
                    );
                    Verdict::stalled(Reason::LinkAllocationConflict, message)
                });
            }
        }
        complete
    }

    /// The other half of a link that only one Vpc has, if its block is still free. What one side made by hand
    /// must be a block of the pool, or it could choose a network inside the other's router.
    fn complete(&self, link: &Link<'_>, family: Family, pair: [&Router<'_>; 2]) -> Option<[IpNet; 2]> {
        let pool = self.observed.settings.pool_of(family);
        [0, 1].into_iter().find_map(|end| {
            let have = found(link, end, family)?;
            let block = Cidr::around(have);
            let is_pools = pool.covers(block) && have.prefix_len() == ovn::block_length(family);
            if (link.ends[end].is_hand_made() && !is_pools) || self.occupant(block, pair).is_some() {
                return None;
            }
            let other =
                IpNet::new(ovn::hosts(have).find(|host| *host != have.addr())?, have.prefix_len()).ok()?;
            Some(if end == 0 { [have, other] } else { [other, have] })
        })
    }

    fn allocate(&mut self, family: Family, pair: [&Router<'_>; 2]) -> Option<[IpNet; 2]> {
        if self.spent.contains(&family) {
            return None;
        }
        let (pool, length) = (self.observed.settings.pool_of(family), ovn::block_length(family));
        let blocks_in =
            |cidr: Cidr| 1u32 << length.saturating_sub(cidr.net().prefix_len()).min(MOST_BLOCKS_LOG2);
        // Pools are aligned, so this is Cozystack's own block if the pool holds it, and some other if not.
        let first = first_choice(pair.map(|router| router.name)).to_bits() / 4;
        let mut passed = 0;
        while passed < blocks_in(pool) {
            let position = (first + passed) % blocks_in(pool);
            let block = nth_block(pool.net(), length, position)?;
            let Some(occupant) = self.occupant(Cidr::around(block), pair) else {
                let mut hosts = ovn::hosts(block).filter_map(|host| IpNet::new(host, length).ok());
                return Some([hosts.next()?, hosts.next()?]);
            };
            passed += blocks_in(occupant) - position % blocks_in(occupant);
        }
        // Unless it was the pair's own subnets that were in the way, no other link need search again.
        if !pair.iter().flat_map(|router| router.cidrs()).any(|own| own.overlaps(pool)) {
            self.spent.insert(family);
        }
        None
    }

    /// A network that uses some of a block already.
    fn occupant(&self, block: Cidr, pair: [&Router<'_>; 2]) -> Option<Cidr> {
        let well_known = WELL_KNOWN.into_iter().map(|([c, d], length)| v4([169, 254, c, d], length));
        let own = pair.iter().flat_map(|router| router.cidrs().copied());
        let nearby =
            own.chain(well_known).chain(self.fresh.get(&block).copied()).find(|used| used.overlaps(block));
        nearby.or_else(|| self.observed.usage.block_around(block, pair.map(|router| router.name)))
    }
}

/// The block that Cozystack's chart derives from two Vpc names, the lower first.
pub fn first_choice([low, high]: [&str; 2]) -> Ipv4Addr {
    let hash = Sha256::digest(format!("{low}/{high}"));
    Ipv4Addr::new(169, 254, hash[0] % 254 + 1, 4 * (hash[1] % 64))
}

fn nth_block(pool: IpNet, length: u8, n: u32) -> Option<IpNet> {
    let address = match pool.network() {
        IpAddr::V4(base) => Ipv4Addr::from_bits(base.to_bits() + 4 * n).into(),
        IpAddr::V6(base) => Ipv6Addr::from_bits(base.to_bits() + 4 * u128::from(n)).into(),
    };
    IpNet::new(address, length).ok()
}

/// Hand-made links can share a block on one router. Then one of them is dead, and nobody can tell which.
pub fn report_shared_blocks(links: &mut [Link<'_>], routers: &[Router<'_>]) {
    let mut users = vec![BTreeMap::<Cidr, BTreeSet<&str>>::new(); routers.len()];
    let mut replaced = HashSet::new();
    for link in links.iter_mut().filter(|link| link.stands) {
        link.each_way(|near, far| {
            replaced.insert((near.router, routers[far.router].name));
            for address in near.addresses.values() {
                users[near.router]
                    .entry(Cidr::around(*address))
                    .or_default()
                    .insert(routers[far.router].name);
            }
        });
    }
    for (id, router) in routers.iter().enumerate() {
        for entry in &router.vpc.spec.vpc_peerings {
            let (Some(remote), Some(addresses)) = (&entry.remote_vpc, &entry.local_connect_ip) else {
                continue;
            };
            if !replaced.contains(&(id, remote.as_str())) && !router.mark.links.contains_key(remote) {
                for address in ovn::link_addresses(addresses) {
                    users[id].entry(Cidr::around(address)).or_default().insert(remote);
                }
            }
        }
    }
    for link in links.iter_mut().filter(|link| link.stands) {
        let shared = link.ends.iter().find_map(|end| {
            let mut blocks = end.addresses.values().map(|address| Cidr::around(*address));
            blocks.find(|block| users[end.router].get(block).is_some_and(|remotes| remotes.len() > 1))
        });
        let Some(block) = shared else { continue };
        link.tell_both(|peer| {
            let message = format!(
                "the link to {peer} shares {block} with another link of one router, so one of them carries nothing: \
                 remove this peer and declare it again, and it gets a new block"
            );
            Verdict::stalled(Reason::LinkAllocationConflict, message)
        });
    }
}
