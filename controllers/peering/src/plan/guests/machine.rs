//! A VirtualMachine's routes, on its template so that they survive a rebuild.
//!
//! The annotation is one value, so it is ours whole or not at all: the mark holds the hash of what we wrote.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
};

use ipnet::IpNet;
use kube::ResourceExt;
use marline_api::{Cidr, Family, foreign::kubevirt::VirtualMachine};
use marline_kit::{Owned, ShortHash};

use super::{
    State,
    book::{self, GuestRoute},
};
use crate::{
    marks,
    observe::InstanceMeta,
    ovn::attachment::{self, Attachment, DefaultRoute, template},
};

/// The most that DHCP's option 121 holds. Past it, KubeVirt's server gives the guest no route at all.
const MOST_BYTES: usize = 255;

/// The routes that a guest can be told of, and whether that is all of them. Too many are merged, and then cut short.
pub fn fit(wanted: Vec<GuestRoute>) -> (Vec<GuestRoute>, bool) {
    if fits(&wanted) {
        return (wanted, true);
    }
    let (mut routes, mut by_gateway) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for route in wanted {
        let is_v4 = |cidr: &Cidr| cidr.family() == Family::V4 && !cidr.is_default();
        match route
            .destination()
            .filter(is_v4)
            .zip(route.gw.as_ref().and_then(|gw| gw.parse::<IpAddr>().ok()))
        {
            Some((destination, gateway)) => by_gateway.entry(gateway).or_default().push(destination.net()),
            None => routes.push(route),
        }
    }
    for (gateway, networks) in by_gateway {
        routes.extend(
            IpNet::aggregate(&networks)
                .into_iter()
                .map(|net| GuestRoute::new(Cidr::around(net), Some(gateway))),
        );
    }
    let most = (1..=routes.len()).take_while(|count| fits(&routes[..*count])).count();
    let is_whole = most == routes.len();
    routes.truncate(most);
    (routes, is_whole)
}

fn fits(routes: &[GuestRoute]) -> bool {
    let suppressor = gateway_suppressor(routes);
    let networks = routes.iter().chain(&suppressor).filter_map(GuestRoute::destination);
    let lengths =
        networks.filter(|cidr| cidr.family() == Family::V4).map(|cidr| usize::from(cidr.net().prefix_len()));
    lengths.map(|length| 1 + length.div_ceil(8) + 4).sum::<usize>() <= MOST_BYTES
}

/// Why the guest would lack routes even with all of them on its template.
pub fn hindrance(interface: &Attachment, wanted: &[GuestRoute], is_whole: bool) -> Option<&'static str> {
    let destinations = || wanted.iter().filter_map(GuestRoute::destination);
    Some(if wanted.is_empty() {
        return None;
    } else if !interface.takes_routes {
        "KubeVirt passes routes on only to a bridge interface, so bind it that way, or set them in the guest"
    } else if !is_whole {
        "they do not all fit into DHCP's 255 bytes, so offer fewer networks or adjacent ones, or set them in the guest"
    } else if destinations().any(|cidr| cidr.family() == Family::V6) {
        "KubeVirt passes on no IPv6 route, so set those in the guest"
    } else if interface.default_route == DefaultRoute::Cluster && destinations().any(Cidr::is_default) {
        "its default route competes with that of its pod network, so route the Service network in the guest"
    } else {
        return None;
    })
}

/// Makes `wanted` the machine's routes, or withdraws ours if it is empty. False if someone else has set them.
pub fn set_routes(machine: &mut VirtualMachine, provider: &str, wanted: &[GuestRoute]) -> bool {
    let (key, mark_key) = (attachment::routes_key(provider), marks::routes_mark(provider));
    let mark = |value: &String| ShortHash::of(value).to_string();
    let current = template(machine).get(&key);
    let is_ours = current.is_none_or(|value| machine.annotations().get(&mark_key) == Some(&mark(value)));

    let routes: Vec<_> = gateway_suppressor(wanted).into_iter().chain(wanted.iter().cloned()).collect();
    let value = serde_json::to_string(&routes).ok().filter(|_| is_ours && !routes.is_empty());
    let changed = is_ours && current != value.as_ref();
    marks::set(&mut machine.metadata.annotations, &mark_key, value.as_ref().map(mark));
    if changed {
        marks::set(&mut machine.spec.template.metadata.get_or_insert_default().annotations, &key, value);
    }
    is_ours
}

/// KubeVirt's DHCP server advertises the next hop of the lowest IPv4 route as the default gateway. A still
/// lower route without a next hop should stop that.
fn gateway_suppressor(routes: &[GuestRoute]) -> Option<GuestRoute> {
    let destinations = routes.iter().filter_map(GuestRoute::destination);
    let lowest =
        destinations.filter(|cidr| cidr.family() == Family::V4).min().filter(|cidr| !cidr.is_default())?;
    let IpNet::V4(lowest) = lowest.net() else { return None };
    // A host route has no spare network address, so take the address before it.
    let address = lowest.addr().to_bits().checked_sub(u32::from(lowest.prefix_len() == 32))?;
    Some(GuestRoute::new(Cidr::around(IpAddr::from(Ipv4Addr::from_bits(address)).into()), None))
}

/// The state of a machine whose template is as planned, and the routes on that template.
pub fn judge(
    machine: &VirtualMachine,
    instance: Option<&InstanceMeta>,
    provider: &str,
    wanted: &[GuestRoute],
    if_lacking: State,
) -> (State, Vec<GuestRoute>) {
    let routes = |annotations| book::routes_in(annotations, provider).unwrap_or_default();
    let planned = routes(template(machine));
    let state = if book::merge(&planned, &Owned::default(), wanted).0 != planned {
        if_lacking
    } else if instance.is_some_and(|instance| routes(instance.annotations()) != planned) {
        State::PendingRestart
    } else {
        State::Routed
    };
    (state, planned)
}
