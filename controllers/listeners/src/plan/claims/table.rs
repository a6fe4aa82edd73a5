//! What has been given out so far in an arbitration, and the rules for what may join it.

use std::collections::{BTreeMap, HashMap};

use marline_api::listeners::{Hostname, Listener, Protocol, Reason};

use super::{admit::bound_twice, hostnames::HostnameMap};
use crate::plan::{Fault, Tenant, front::Seat, port::Port};

/// What one port carries.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Traffic {
    Http,
    ByServerName,
    OneListener,
}

impl Traffic {
    fn of(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Http => Self::Http,
            Protocol::Https | Protocol::Tls => Self::ByServerName,
            Protocol::Tcp | Protocol::Udp => Self::OneListener,
        }
    }

    fn admits(self, other: Self) -> bool {
        self == other && self != Self::OneListener
    }
}

struct Taken<'a> {
    traffic: Traffic,
    first: &'a Tenant,
    seated: BTreeMap<Option<&'a Hostname>, &'a Tenant>,
}

#[derive(Default)]
pub(super) struct Table<'a> {
    namespaces: HostnameMap<&'a str>,
    ports: HashMap<Port, Taken<'a>>,
    /// From what Envoy binds to the Service's port.
    bound: HashMap<Port, Port>,
}

impl<'a> Table<'a> {
    /// Gives a hostname to a namespace, unless another has any name of it.
    pub fn reserve(&mut self, hostname: &Hostname, namespace: &'a str) -> bool {
        let is_free = self.namespaces.overlapping(hostname).iter().all(|owner| **owner == namespace);
        if is_free {
            self.namespaces.get_or_insert(hostname, || namespace);
        }
        is_free
    }

    /// Seats a listener, or says what is in the way. It names nothing of another namespace.
    pub fn seat(&mut self, tenant: &'a Tenant, listener: &'a Listener, seat: Seat) -> Result<(), Fault> {
        let (port, hostname, traffic) =
            (seat.port, listener.hostname.as_ref(), Traffic::of(listener.protocol));
        let name = |rival: &Tenant| {
            if rival.namespace() == tenant.namespace() {
                rival.to_string()
            } else {
                "another namespace".into()
            }
        };
        if let Some(Taken { traffic: carried, first, seated }) = self.ports.get(&port) {
            if !carried.admits(traffic) {
                return Err(port_taken(port, &name(first)));
            }
            // A listener with no hostname has every name on its port, as far as other namespaces go.
            let is_stranger = |rival: &&&Tenant| rival.namespace() != tenant.namespace();
            let stranger = match hostname {
                Some(_) => seated.get(&None).filter(is_stranger),
                None => seated.values().find(is_stranger),
            };
            if let Some(rival) = seated.get(&hostname).or(stranger) {
                return Err(hostname_taken(port, hostname, &name(rival)));
            }
        }
        if let Some(bound) =
            seat.bound_port().filter(|bound| self.bound.get(bound).is_some_and(|of| *of != port))
        {
            return Err(bound_twice(port, bound));
        }
        if let Some(hostname) = hostname.filter(|hostname| !self.reserve(hostname, tenant.namespace())) {
            let message = format!(
                "{hostname} overlaps a hostname that another namespace holds on this fleet: use another"
            );
            return Err(Fault::new(Reason::HostnameConflict, message));
        }
        self.take(tenant, traffic, seat).seated.insert(hostname, tenant);
        Ok(())
    }

    /// Keeps a port for one kind of traffic, with nobody seated, unless it is taken for another.
    pub fn reserve_port(&mut self, tenant: &'a Tenant, protocol: Protocol, seat: Seat) -> bool {
        let traffic = Traffic::of(protocol);
        let is_bound =
            seat.bound_port().is_some_and(|bound| self.bound.get(&bound).is_some_and(|of| *of != seat.port));
        !is_bound && self.take(tenant, traffic, seat).traffic == traffic
    }

    fn take(&mut self, tenant: &'a Tenant, traffic: Traffic, seat: Seat) -> &mut Taken<'a> {
        self.bound.extend(seat.bound_port().map(|bound| (bound, seat.port)));
        self.ports.entry(seat.port).or_insert_with(|| Taken {
            traffic,
            first: tenant,
            seated: BTreeMap::new(),
        })
    }

    /// Takes back the seat of a TCP or UDP listener.
    pub fn vacate(&mut self, seat: Seat) {
        self.ports.remove(&seat.port);
        seat.bound_port().and_then(|bound| self.bound.remove(&bound));
    }

    pub fn is_seated(&self, port: Port, hostname: Option<&Hostname>) -> bool {
        self.ports.get(&port).is_some_and(|taken| taken.seated.contains_key(&hostname))
    }

    pub fn seated_under(&self, port: Port, wildcard: &Hostname) -> Vec<Hostname> {
        let seated = self.ports.get(&port).into_iter().flat_map(|taken| taken.seated.keys().flatten());
        seated.filter(|&&name| name != wildcard && wildcard.covers(name)).map(|&name| name.clone()).collect()
    }
}

/// The conflict between two listeners of one set that want the same port, if they cannot share it.
pub(super) fn sibling_conflict(port: Port, listener: &Listener, sibling: &Listener) -> Option<Fault> {
    let rival = format!("the listener {} of this set", sibling.name);
    if Traffic::of(listener.protocol).admits(Traffic::of(sibling.protocol)) {
        (listener.hostname == sibling.hostname)
            .then(|| hostname_taken(port, listener.hostname.as_ref(), &rival))
    } else {
        Some(port_taken(port, &rival))
    }
}

fn port_taken(port: Port, rival: &str) -> Fault {
    let message =
        format!("port {port} is claimed by {rival}, for traffic that cannot share it: use another port");
    Fault::new(Reason::ProtocolConflict, message)
}

fn hostname_taken(port: Port, hostname: Option<&Hostname>, rival: &str) -> Fault {
    let hostname = hostname.map_or("any hostname", Hostname::as_str);
    let message = format!("{hostname} on port {port} is claimed by {rival}: use another hostname or port");
    Fault::new(Reason::HostnameConflict, message)
}
