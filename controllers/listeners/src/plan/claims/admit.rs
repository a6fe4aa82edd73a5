//! Whether a fleet allows and can carry a listener, rivals aside.

use std::collections::BTreeMap;

use marline_api::listeners::{Grant, Hostname, Listener, Protocol, Reason};

use crate::plan::{
    Fault,
    front::{Front, Seat},
    port::Port,
    tenant::Entry,
};

/// Fills in what `entry` wants, for a namespace with these labels.
pub(crate) fn admit(front: &Front, namespace: &str, labels: &BTreeMap<String, String>, entry: &mut Entry) {
    let grants = front.spec.grants.iter().filter(|grant| grant.namespace_selector.matches(labels));
    let rights = Rights { front, namespace, grants: grants.collect() };
    entry.may_hold_hostname = rights.check(entry.listener.hostname.as_ref(), None).is_ok();
    let port = port_of(&entry.listener)
        .filter(|&port| !front.is_shared(port) && rights.check(None, Some(port)).is_ok());
    entry.may_hold_seat = port.and_then(|port| own_seat(front, port).ok());
    entry.wanted = rights.seat(&entry.listener);
}

fn port_of(listener: &Listener) -> Option<Port> {
    listener.port.map(|number| Port { number, transport: listener.protocol.transport() })
}

struct Rights<'a> {
    front: &'a Front,
    namespace: &'a str,
    grants: Vec<&'a Grant>,
}

impl Rights<'_> {
    fn seat(&self, listener: &Listener) -> Result<Seat, Fault> {
        let port = port_of(listener);
        let own_port = port.filter(|&port| !self.front.is_shared(port));
        self.check(listener.hostname.as_ref(), own_port)?;
        match own_port {
            Some(port) => own_seat(self.front, port),
            None => shared_seat(self.front, listener, port),
        }
    }

    fn check(&self, hostname: Option<&Hostname>, port: Option<Port>) -> Result<(), Fault> {
        let Self { front, namespace, grants } = self;
        let has_hostname = |grant: &&&Grant| match (hostname, &grant.hostnames) {
            (None, _) => true,
            (Some(hostname), None) => !hostname.is_wildcard(),
            (Some(hostname), Some(granted)) => granted.iter().any(|granted| granted.covers(hostname)),
        };
        let has_port = |grant: &&Grant| {
            let mut ranges = grant.ports.iter().filter_map(marline_api::listeners::PortRange::ports);
            port.is_none_or(|port| ranges.any(|range| range.contains(&port.number)))
        };
        if front.fleet.namespace.as_deref() == Some(namespace)
            || grants.iter().filter(has_hostname).any(has_port)
        {
            return Ok(());
        }
        let what = match (hostname, port) {
            _ if grants.is_empty() => "anything".to_owned(),
            (Some(hostname), Some(port)) if grants.iter().any(|grant| has_hostname(&grant)) => {
                format!("port {port} for {hostname}")
            }
            (Some(hostname), _) => format!("the hostname {hostname}"),
            (None, port) => format!("port {}", port.map(|port| port.to_string()).unwrap_or_default()),
        };
        let fleet = &front.fleet;
        let message = format!(
            "EnvoyFleet {fleet} does not grant namespace {namespace} {what}: ask its owner for a grant"
        );
        Err(Fault::new(Reason::NotAllowed, message))
    }
}

/// The port table, for a listener that names a shared port or none.
fn shared_seat(front: &Front, listener: &Listener, port: Option<Port>) -> Result<Seat, Fault> {
    let protocol = listener.protocol;
    let (name, seat) =
        if protocol == Protocol::Http { ("http", front.insecure) } else { ("https", front.secure) };
    let fits = |port| match protocol {
        Protocol::Https => true,
        Protocol::Http | Protocol::Tls => seat.is_some_and(|seat| seat.port == port),
        Protocol::Tcp | Protocol::Udp => false,
    };
    if let Some(port) = port.filter(|&port| !fits(port)) {
        let message = format!(
            "port {port} is one of the fleet's shared ports, and does not carry {protocol}: use another"
        );
        return Err(Fault::new(Reason::ProtocolConflict, message));
    }
    if listener.hostname.is_none() {
        return Err(Fault::new(
            Reason::NotAllowed,
            "a listener on a shared port needs a hostname: give it one",
        ));
    }
    seat.ok_or_else(|| {
        unavailable(format!("the fleet's Service has no port named {name}: ask its owner to add one"))
    })
}

fn own_seat(front: &Front, port: Port) -> Result<Seat, Fault> {
    if !front.protocols.contains(&port.transport) {
        let message = format!(
            "the load balancer of EnvoyFleet {} does not carry {} beside its other ports: \
             use another fleet, or ask its owner about spec.protocols",
            front.fleet, port.transport
        );
        return Err(Fault::new(Reason::LoadBalancerMixedProtocolNotSupported, message));
    }
    let (seat, others): (_, Vec<_>) = match front.existing.get(&port) {
        Some(&seat) => (seat, front.shared().collect()),
        None if !front.spec.add_ports || front.has_unnamed_port => {
            return Err(unavailable(format!(
                "port {port} is not on the fleet's Service, and marline may not add to it: ask its owner to"
            )));
        }
        None => (Seat { port, bound: Some(port.added_target()) }, front.existing.values().copied().collect()),
    };
    match seat.bound_port().filter(|&bound| others.iter().any(|other| other.bound_port() == Some(bound))) {
        Some(bound) => Err(bound_twice(port, bound)),
        None => Ok(seat),
    }
}

pub(super) fn bound_twice(port: Port, bound: Port) -> Fault {
    unavailable(format!(
        "for port {port} Envoy would bind {bound}, which it binds for another port: use another"
    ))
}

fn unavailable(message: String) -> Fault {
    Fault::new(Reason::PortUnavailable, message)
}
