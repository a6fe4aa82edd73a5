//! Whether a fleet allows and can carry a listener, rivals aside.

use std::{collections::BTreeMap, sync::Arc};

use marline_api::listeners::{Hostname, PortRange, Protocol};
use marline_kit::Key;

use super::{Admission, Request};
use crate::model::{
    Claim, Fault, Fleet, Grant, Listener, Port, PortMapping, Problem, Serving, Tenant, Ungranted,
};

/// For a tenant whose namespace has these labels.
pub(crate) fn admit(
    fleet: &Fleet,
    tenant: &Arc<Tenant>,
    labels: &BTreeMap<String, String>,
    held: Box<[Claim]>,
) -> Request {
    let grants = fleet.grants.iter().filter(|grant| grant.namespaces.matches(labels)).collect();
    let rights = Rights { fleet, namespace: tenant.namespace(), grants };
    let admissions: Box<[_]> = tenant.listeners.iter().map(|listener| rights.admit(listener)).collect();
    let unservable = admissions.iter().find_map(|it| it.unservable.as_ref()).filter(|_| tenant.closes_whole);
    let serving = match (&tenant.serving, unservable) {
        (Serving::EachListener | Serving::AllOrNothing, Some(fault)) => Serving::Closed(
            tenant.object.at("spec.loadBalancerSourceRanges", &[]).has(fault.problem.clone()).into(),
        ),
        (serving, _) => serving.clone(),
    };
    Request { tenant: tenant.clone(), serving, admissions, held }
}

struct Rights<'a> {
    fleet: &'a Fleet,
    namespace: &'a str,
    grants: Vec<&'a Grant>,
}

impl Rights<'_> {
    fn admit(&self, listener: &Listener) -> Admission {
        let (fleet, hostname) = (self.fleet, listener.hostname.as_ref());
        let refusal = listener.gateway.as_ref().and_then(|it| it.refusal.clone());
        if let Some(fault) = refusal.clone().filter(|_| listener.port.is_none()) {
            return Admission {
                port: Err(fault),
                may_hold_hostname: false,
                may_hold_port: None,
                unservable: None,
            };
        }
        let own = listener.named_port().filter(|&port| !fleet.is_shared(port));
        let port = self
            .check(hostname, own)
            .and_then(|()| own.map_or_else(|| shared_port(fleet, listener), |it| own_port(fleet, it)));
        let is_blind = listener.allowed_sources.is_some() && !fleet.knows_clients(listener.protocol);
        let blind =
            || Problem::ClientAddressUnknown { fleet: Key::clone(&fleet.key), protocol: listener.protocol };
        Admission {
            port: port.map_err(|problem| fault(listener, problem)),
            may_hold_hostname: self.check(hostname, None).is_ok(),
            may_hold_port: own
                .filter(|&port| self.check(None, Some(port)).is_ok())
                .and_then(|port| own_port(fleet, port).ok()),
            unservable: refusal
                .or_else(|| is_blind.then(|| listener.origin.at("allowSourceCIDRs").has(blind())))
                .map(Box::new),
        }
    }

    fn check(&self, hostname: Option<&Hostname>, port: Option<Port>) -> Result<(), Problem> {
        let Self { fleet, namespace, grants } = self;
        let has_hostname = |grant: &&&Grant| match (hostname, &grant.hostnames) {
            (None, _) => true,
            (Some(hostname), None) => !hostname.is_wildcard(),
            (Some(hostname), Some(granted)) => granted.iter().any(|granted| granted.covers(hostname)),
        };
        let has_port = |grant: &&Grant| {
            let mut ranges = grant.ports.iter().filter_map(PortRange::ports);
            port.is_none_or(|port| ranges.any(|range| range.contains(&port.number)))
        };
        if fleet.key.namespace.as_deref() == Some(namespace)
            || grants.iter().filter(has_hostname).any(has_port)
        {
            return Ok(());
        }
        let what = match (hostname.cloned(), port) {
            (None, None) => Ungranted::Anything,
            _ if grants.is_empty() => Ungranted::Anything,
            (Some(hostname), Some(port)) if grants.iter().any(|grant| has_hostname(&grant)) => {
                Ungranted::PortFor(port, hostname)
            }
            (Some(hostname), _) => Ungranted::Hostname(hostname),
            (None, Some(port)) => Ungranted::Port(port),
        };
        Err(Problem::NotGranted { fleet: Key::clone(&fleet.key), namespace: (*namespace).into(), what })
    }
}

/// A problem with a listener's claim, at its hostname or its port.
pub(super) fn fault(listener: &Listener, problem: Problem) -> Fault {
    let is_of_hostname = matches!(
        problem,
        Problem::NotGranted { what: Ungranted::Hostname(_) | Ungranted::PortFor(..), .. }
            | Problem::HostnameTaken { hostname: Some(_), .. }
            | Problem::HostnameOverlaps(_)
    );
    listener.origin.at(if is_of_hostname { "hostname" } else { "port" }).has(problem)
}

/// The port table, for a listener that names a shared port or none.
fn shared_port(fleet: &Fleet, listener: &Listener) -> Result<PortMapping, Problem> {
    let protocol = listener.protocol;
    let (name, mapping) =
        if protocol == Protocol::Http { ("http", fleet.insecure) } else { ("https", fleet.secure) };
    let fits = |port| match protocol {
        Protocol::Https if listener.gateway.is_none() => true,
        Protocol::Http | Protocol::Https | Protocol::Tls => mapping.is_some_and(|it| it.port == port),
        Protocol::Tcp | Protocol::Udp => false,
    };
    if let Some(port) = listener.named_port().filter(|&port| !fits(port)) {
        return Err(Problem::SharedPortMisused { port, protocol });
    }
    listener.hostname.as_ref().ok_or(Problem::HostnameRequired)?;
    mapping.ok_or(Problem::SharedPortMissing(name))
}

fn own_port(fleet: &Fleet, port: Port) -> Result<PortMapping, Problem> {
    if !fleet.protocols.contains(&port.transport) {
        return Err(Problem::TransportNotCarried {
            fleet: Key::clone(&fleet.key),
            transport: port.transport,
        });
    }
    let (mapping, others): (_, Vec<_>) = match fleet.ports.get(&port) {
        Some(&mapping) => (mapping, fleet.shared().collect()),
        None if !fleet.may_add_ports => return Err(Problem::PortNotAddable(port)),
        None => {
            (PortMapping { port, target: Some(port.added_target()) }, fleet.ports.values().copied().collect())
        }
    };
    match mapping
        .target_port()
        .filter(|&target| others.iter().any(|other| other.target_port() == Some(target)))
    {
        Some(target) => Err(Problem::BoundTwice { port, target }),
        None => Ok(mapping),
    }
}
