//! A VPC's gateways, checked against its subnets.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use marline_api::{
    Cidr, Family,
    peering::{self, Reason},
};
use marline_kit::Verdict;

use super::router::Router;
use crate::ovn;

#[derive(Default)]
pub struct Gateway {
    pub hops: BTreeMap<Family, Hop>,
    /// The networks of this VPC that use it, and the destinations that they ask for.
    pub clients: BTreeSet<Cidr>,
    pub wanted: BTreeSet<Cidr>,
    /// Those destinations that were given a route.
    pub granted: BTreeSet<Cidr>,
}

impl Gateway {
    pub fn is_in(&self, network: Cidr) -> bool {
        self.hops.values().any(|hop| hop.network == network)
    }
}

#[derive(Clone, Copy)]
pub struct Hop {
    pub address: IpAddr,
    /// The network that the address lies in.
    pub network: Cidr,
}

pub fn resolve(routers: &mut [Router<'_>]) {
    for router in routers {
        let declared = router.terms.as_ref().and_then(|terms| Some(terms.gateways.as_ref()?.value));
        for declared in declared.unwrap_or_default() {
            let mut problems = Vec::new();
            let gateway = check(declared, router, &mut problems);
            router.gateways.insert(&declared.name, gateway);
            router.gateway_problems.extend(problems);
        }
    }
}

/// The network of a router in which a workload can have `address`, or why there is none.
pub fn locate(router: &Router<'_>, address: IpAddr) -> Result<Cidr, String> {
    for network in &router.networks {
        if let Some(&cidr) = network.cidrs.iter().find(|cidr| cidr.contains(address)) {
            let usable =
                ovn::is_host(cidr.net(), address) && ovn::gateway(network.subnet, cidr) != Some(address);
            return if network.detached.is_some() {
                Err(format!("{address} lies in subnet {}, which has no port on the router", network.name))
            } else if usable {
                Ok(cidr)
            } else {
                Err(format!("{address} is reserved in subnet {}", network.name))
            };
        }
    }
    Err(format!("{address} lies in no subnet of this VPC"))
}

/// A gateway's address that kube-ovn may give to any pod. `is_held` is asked about each way to name its subnet.
pub fn unreserved(router: &Router<'_>, is_held: impl Fn(String, IpAddr) -> bool) -> Option<Verdict> {
    let mut hops = router.gateways.iter().flat_map(|(name, it)| it.hops.values().map(move |hop| (name, hop)));
    hops.find_map(|(name, &Hop { address, network })| {
        let network = router.networks.iter().find(|it| it.cidrs.contains(&network))?;
        let is_safe = ovn::is_reserved(network.subnet, address)
            || ovn::attachment::networks_of(network.subnet).into_iter().any(|it| is_held(it, address));
        (!is_safe).then(|| {
            let message = format!(
                "kube-ovn may give {address}, the address of gateway {name}, to any pod, which would then get the \
                 transit traffic: add it to spec.excludeIps of Subnet {}",
                network.subnet_name()
            );
            Verdict::waiting(Reason::AddressNotReserved, message)
        })
    })
}

fn check(declared: &peering::Gateway, router: &Router<'_>, problems: &mut Vec<Verdict>) -> Gateway {
    let name = &declared.name;
    let invalid = |why: String| Verdict::stalled(Reason::InvalidGateway, format!("gateway {name}: {why}"));
    let mut gateway = Gateway::default();
    for address in declared.addresses.iter().map(|address| address.0) {
        match locate(router, address) {
            Ok(network) => drop(gateway.hops.insert(network.family(), Hop { address, network })),
            Err(why) => {
                problems.push(invalid(format!("{why}: give the address of the workload that forwards")));
            }
        }
    }
    let Some(local) = &declared.local_transit else { return gateway };
    for subnet in &local.subnets {
        let Some(network) = router.network(subnet).map(|position| &router.networks[position]) else {
            let message = format!(
                "this VPC has no subnet {subnet}: create it, or correct localTransit of gateway {name}"
            );
            problems.push(Verdict::waiting(Reason::SubnetNotFound, message));
            continue;
        };
        if gateway.hops.values().any(|hop| network.cidrs.contains(&hop.network)) {
            // The router would hand the gateway's own traffic back to it.
            problems.push(invalid(format!(
                "localTransit names its own subnet {subnet}: remove that from the list"
            )));
        } else {
            gateway.clients.extend(&network.cidrs);
        }
    }
    for &destination in &local.destinations {
        let family = destination.family();
        if gateway.hops.contains_key(&family) {
            gateway.wanted.insert(destination);
        } else {
            problems.push(invalid(format!("it has no usable {family} address for {destination}: add one")));
        }
    }
    gateway
}
