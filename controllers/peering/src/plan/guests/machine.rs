//! A VirtualMachine's routes, on its template so that they survive a rebuild.
//!
//! The annotation is one value, so it is ours whole or not at all: the mark holds the hash of what we wrote.

use std::net::{IpAddr, Ipv4Addr};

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
    ovn::attachment::{self, Annotations},
};

pub fn template(machine: &VirtualMachine) -> &Annotations {
    const NONE: &Annotations = &Annotations::new();
    machine.spec.template.metadata.as_ref().and_then(|metadata| metadata.annotations.as_ref()).unwrap_or(NONE)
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
