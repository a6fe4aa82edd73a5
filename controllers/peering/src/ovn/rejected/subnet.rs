//! kube-ovn's checks of a Subnet, in its own order, and which subnets get no port on their router.

use std::{net::IpAddr, sync::Arc};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{Acl, NatRule, Subnet, SubnetSpec, Vpc},
};

use super::{address, cidr, first_in, one_of, priority};
use crate::{
    ovn::{self, attachment, entries::text},
    settings::{v4, v6},
};

/// kube-ovn adds it once a Subnet has passed `invalid`.
const FINALIZER: &str = "kubeovn.io/kube-ovn-controller";
const LEAST_MTU_V6: i64 = 1280;

/// The first value of a Subnet that kube-ovn rejects, and what is wrong with it.
pub fn in_subnet(subnet: &Subnet, vpc: &Vpc) -> Option<String> {
    invalid(subnet)
        .or_else(|| stray_namespace(subnet, vpc))
        .or_else(|| first_in("acls", &subnet.spec.acls, acl))
}

/// Why a subnet has no port on its router, and the way out. One that was refused after an edit keeps its port.
pub fn detached<'s>(
    subnet: &Subnet,
    vpc: &Vpc,
    siblings: impl Iterator<Item = &'s Arc<Subnet>>,
) -> Option<String> {
    let (spec, status) = (&subnet.spec, subnet.status.as_ref());
    if !spec.vlan.is_empty() && !spec.logical_gateway && !spec.u2o_interconnection {
        return Some("it has a vlan and a physical gateway: set logicalGateway or u2oInterconnection".into());
    }
    if !attachment::is_ovns(&spec.provider) {
        return Some(format!(
            "its provider {} has only addresses from kube-ovn: use an OVN network",
            spec.provider
        ));
    }
    let condition = |type_, wanted| {
        status?.conditions.iter().find(|condition| condition.type_ == type_ && condition.status == wanted)
    };
    let is_ready = condition("Ready", "True").is_some();
    let is_in_use =
        status.is_some_and(|it| !it.v4_using_ip_range.is_empty() || !it.v6_using_ip_range.is_empty());
    let why = match invalid(subnet) {
        Some(_) if is_ready || subnet.finalizers().iter().any(|it| it == FINALIZER) => return None,
        Some(why) => why,
        None if is_ready => return None,
        None => conflict(subnet, siblings).or_else(|| {
            let refused = condition("Validated", "False").or_else(|| {
                condition("Ready", "False").filter(|condition| condition.reason.starts_with("Validate"))
            });
            let reported = refused.map(|condition| format!("its status says {:.200}", condition.message));
            stray_namespace(subnet, vpc).or(reported).filter(|_| !is_in_use)
        })?,
    };
    Some(format!("kube-ovn refuses it, because {why}: correct the Subnet"))
}

/// Of two that clash, kube-ovn has attached the older.
fn conflict<'s>(subnet: &Subnet, siblings: impl Iterator<Item = &'s Arc<Subnet>>) -> Option<String> {
    let age = |subnet: &Subnet| (subnet.creation_timestamp().is_none(), subnet.creation_timestamp());
    let is_older = |other: &Subnet| (age(other), &other.metadata.name) < (age(subnet), &subnet.metadata.name);
    let (spec, cidrs) = (&subnet.spec, ovn::cidrs(subnet));
    siblings.filter(|other| other.spec.vlan == spec.vlan && is_older(other)).find_map(|other| {
        let shares_table = [spec, &other.spec].iter().all(|it| !it.external_egress_gateway.is_empty())
            && spec.policy_routing_table_id == other.spec.policy_routing_table_id;
        if ovn::cidrs(other).iter().any(|its| cidrs.iter().any(|own| own.overlaps(*its))) {
            Some(format!("it overlaps Subnet {}", other.name_any()))
        } else {
            shares_table.then(|| format!("Subnet {} has the same policyRoutingTableID", other.name_any()))
        }
    })
}

fn stray_namespace(subnet: &Subnet, vpc: &Vpc) -> Option<String> {
    let stray =
        subnet.spec.namespaces.iter().find(|it| !vpc.status.default && !vpc.spec.namespaces.contains(it))?;
    Some(format!("spec.namespaces holds {stray}, which spec.namespaces of its Vpc lacks"))
}

fn invalid(subnet: &Subnet) -> Option<String> {
    let spec = &subnet.spec;
    let fault = |field: &str, is_bad: bool, why: &str| is_bad.then(|| format!("spec.{field} {why}"));
    let each = |field: &str, entries: &[String], is_good: &dyn Fn(&str) -> bool, what: &str| {
        let entry = entries.iter().find(|entry| entry.contains(char::is_uppercase) || !is_good(entry))?;
        Some(format!("spec.{field} holds {entry:?}, which is not {what} in lower case"))
    };
    let choice = |field, value: &str, known| one_of(field, value, known).filter(|_| !value.is_empty());
    let networks = ovn::cidrs(subnet);
    let has_v6 = networks.iter().any(|network| network.net().addr().is_ipv6());
    let is_u2o = spec.u2o_interconnection && !spec.vlan.is_empty();
    let is_overlay_only = spec.u2o_features.as_ref().is_some_and(|it| it.overlay_only_routing);
    let u2o_address = Some(&spec.u2o_interconnection_ip).filter(|it| is_u2o && !it.is_empty());

    addressing(spec, &networks)
        .or_else(|| {
            each(
                "excludeIps",
                &spec.exclude_ips,
                &|it| ovn::address_range(it).is_some(),
                "an address or a range",
            )
        })
        .or_else(|| each("allowSubnets", &spec.allow_subnets, &|it| cidr(it).is_some(), "one CIDR"))
        .or_else(|| choice("spec.gatewayType", &spec.gateway_type, &["distributed", "centralized"]))
        .or_else(|| choice("spec.protocol", &spec.protocol, &["IPv4", "IPv6", "Dual", "Mac"]))
        .or_else(|| {
            fault(
                "mtu",
                has_v6 && spec.mtu.is_some_and(|it| (1..LEAST_MTU_V6).contains(&it)),
                "is below IPv6's 1280",
            )
        })
        .or_else(|| {
            fault("vpc", subnet.metadata.name.as_ref() == Some(&spec.vpc), "is the Subnet's own name")
        })
        .or_else(|| egress_gateway(spec, &networks))
        .or_else(|| each("vips", &spec.vips, &|it| are_inside(it, &networks), "an address of the subnet"))
        .or_else(|| {
            fault("logicalGateway", spec.logical_gateway && is_u2o, "is set beside u2oInterconnection")
        })
        .or_else(|| fault("u2oFeatures", is_overlay_only && !is_u2o, "needs a vlan and u2oInterconnection"))
        .or_else(|| first_in("natOutgoingPolicyRules", &spec.nat_outgoing_policy_rules, nat_rule))
        .or_else(|| {
            let is_gateway = |one| spec.gateway.split(',').any(|gateway| address(gateway) == address(one));
            let is_bad =
                u2o_address.is_some_and(|it| !are_inside(it, &networks) || it.split(',').any(is_gateway));
            fault("u2oInterconnectionIP", is_bad, "is not a free address of the subnet in lower case")
        })
}

fn addressing(spec: &SubnetSpec, networks: &[Cidr]) -> Option<String> {
    let (block, gateway) = (&spec.cidr_block, &spec.gateway);
    if block.is_empty() && !spec.vlan.is_empty() {
        let has_addresses = !gateway.is_empty() || !spec.exclude_ips.is_empty();
        return has_addresses.then(|| "it has a gateway or excludeIps, but no spec.cidrBlock".into());
    }
    let reserved = [
        v4([0, 0, 0, 0], 32),
        v4([127, 0, 0, 0], 8),
        v4([169, 254, 0, 0], 16),
        v4([224, 0, 0, 0], 4),
        v4([255; 4], 32),
        v6([0; 3], 127),
        v6([0xfe80, 0, 0], 10),
        v6([0xff00, 0, 0], 8),
    ];
    let is_one_of_each = matches!(networks, [_]) || matches!(networks, [a, b] if a.family() != b.family());
    let is_usable = |address: IpAddr| networks.iter().any(|network| ovn::is_host(network.net(), address));
    Some(if !is_one_of_each || block.split(',').any(|part| cidr(part).is_none()) {
        format!("spec.cidrBlock {block:?} is not one CIDR, or one of each family")
    } else if let Some(range) = reserved.iter().find(|range| networks.iter().any(|it| it.overlaps(**range))) {
        format!("spec.cidrBlock overlaps the reserved {range}")
    } else if networks.iter().any(|it| it.net().prefix_len() == it.net().max_prefix_len()) {
        "spec.cidrBlock holds a single address".into()
    } else if gateway.is_empty()
        || (are_inside(gateway, networks) && gateway.split(',').filter_map(address).all(is_usable))
    {
        return None;
    } else {
        format!("spec.gateway {gateway:?} is not a host's address in the subnet, in lower case")
    })
}

fn are_inside(addresses: &str, networks: &[Cidr]) -> bool {
    let is_inside =
        |text| address(text).is_some_and(|it| networks.iter().any(|network| network.contains(it)));
    !addresses.contains(char::is_uppercase) && addresses.split(',').all(is_inside)
}

fn egress_gateway(spec: &SubnetSpec, networks: &[Cidr]) -> Option<String> {
    let hops = Some(&spec.external_egress_gateway).filter(|hops| !hops.is_empty())?;
    let parsed: Option<Vec<_>> = hops.split(',').map(address).collect();
    let fits = |hops: Vec<IpAddr>| match (networks, &hops[..]) {
        ([network], [hop]) => network.net().addr().is_ipv4() == hop.is_ipv4(),
        ([_], _) => false,
        _ => hops.len() <= 2,
    };
    if spec.nat_outgoing {
        return Some("spec.externalEgressGateway is set beside natOutgoing".into());
    }
    (hops.contains(char::is_uppercase) || !parsed.is_some_and(fits)).then(|| {
        format!(
            "spec.externalEgressGateway {hops:?} is not an address in lower case for each of its families"
        )
    })
}

fn nat_rule(NatRule { matches }: &NatRule) -> Option<String> {
    let lists = [&matches.src_ips, &matches.dst_ips].into_iter().filter(|list| !list.is_empty());
    let is_v4 = |text| cidr(text).as_ref().map(IpNet::addr).or_else(|| address(text)).map(|it| it.is_ipv4());
    let families: Vec<_> = lists.flat_map(|list| list.trim().split(',')).map(is_v4).collect();
    let is_bad = families.iter().any(|family| family.is_none() || Some(family) != families.first());
    is_bad.then(|| "match is not addresses or CIDRs of one family".into())
}

fn acl(acl: &Acl) -> Option<String> {
    const ACTIONS: [&str; 6] = ["allow", "allow-related", "allow-stateless", "drop", "reject", "pass"];
    priority(acl.priority)
        .or_else(|| one_of("direction", text(acl.direction.as_ref()), &["from-lport", "to-lport"]))
        .or_else(|| one_of("action", text(acl.action.as_ref()), &ACTIONS))
        .or_else(|| text(acl.matches.as_ref()).is_empty().then(|| "match is empty".into()))
}
