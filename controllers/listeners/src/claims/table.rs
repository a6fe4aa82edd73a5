//! What has been given out so far in an arbitration, and the rules for what may join it.

use std::collections::{BTreeMap, HashMap};

use marline_api::listeners::{Hostname, Protocol};

use super::hostnames::HostnameMap;
use crate::model::{Listener, Port, PortMapping, Problem, Rival};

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
    first: &'a Listener,
    names: BTreeMap<Option<&'a str>, &'a Listener>,
}

#[derive(Default)]
pub(super) struct Table<'a> {
    namespaces: HostnameMap<&'a str>,
    ports: HashMap<Port, Taken<'a>>,
    /// From what Envoy binds to the Service's port.
    targets: HashMap<Port, Port>,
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

    /// Gives a listener its port and hostname, or says what is in the way.
    pub fn assign(&mut self, listener: &'a Listener, mapping: PortMapping) -> Result<(), Problem> {
        let (port, hostname) = (mapping.port, listener.hostname.as_ref());
        let is_stranger = |rival: &&&Listener| rival.namespace() != listener.namespace();
        let name = |rival: &&Listener| Rival::of(&rival.origin.object, &listener.origin.object);
        if let Some(Taken { traffic, first, names }) = self.ports.get(&port) {
            if !traffic.admits(Traffic::of(listener.protocol)) {
                return Err(Problem::PortTaken { port, rival: name(first) });
            }
            // A listener with no hostname has every name on its port, as far as other namespaces go.
            let stranger = match hostname {
                Some(_) => names.get(&None).filter(is_stranger),
                None => names.values().find(is_stranger),
            };
            if let Some(rival) = names.get(&listener.hostname.as_deref()).or(stranger) {
                return Err(Problem::HostnameTaken { port, hostname: hostname.cloned(), rival: name(rival) });
            }
        }
        if let Some(target) = self.bound_for_another(mapping) {
            return Err(Problem::BoundTwice { port, target });
        }
        if let Some(hostname) = hostname.filter(|hostname| !self.reserve(hostname, listener.namespace())) {
            return Err(Problem::HostnameOverlaps(hostname.clone()));
        }
        self.take(listener, mapping).names.insert(listener.hostname.as_deref(), listener);
        Ok(())
    }

    /// Keeps a port for a listener's kind of traffic, with no name on it, unless it is taken for another.
    pub fn reserve_port(&mut self, listener: &'a Listener, mapping: PortMapping) -> bool {
        self.bound_for_another(mapping).is_none()
            && self.take(listener, mapping).traffic == Traffic::of(listener.protocol)
    }

    fn bound_for_another(&self, mapping: PortMapping) -> Option<Port> {
        mapping.target_port().filter(|target| self.targets.get(target).is_some_and(|of| *of != mapping.port))
    }

    fn take(&mut self, listener: &'a Listener, mapping: PortMapping) -> &mut Taken<'a> {
        self.targets.extend(mapping.target_port().map(|target| (target, mapping.port)));
        let (traffic, first) = (Traffic::of(listener.protocol), listener);
        self.ports.entry(mapping.port).or_insert_with(|| Taken { traffic, first, names: BTreeMap::new() })
    }

    /// Takes back the port of a TCP or UDP listener.
    pub fn release(&mut self, mapping: PortMapping) {
        self.ports.remove(&mapping.port);
        mapping.target_port().and_then(|target| self.targets.remove(&target));
    }

    /// Whether a port is free, or taken for traffic that the listener's can join.
    pub fn carries(&self, port: Port, listener: &Listener) -> bool {
        self.ports.get(&port).is_none_or(|taken| taken.traffic.admits(Traffic::of(listener.protocol)))
    }

    pub fn has(&self, port: Port, hostname: Option<&str>) -> bool {
        self.ports.get(&port).is_some_and(|taken| taken.names.contains_key(&hostname))
    }

    pub fn count(&self, port: Port) -> usize {
        self.ports.get(&port).map_or(0, |taken| taken.names.len())
    }

    pub fn on(&self, port: Port) -> impl Iterator<Item = &'a Listener> {
        self.ports.get(&port).into_iter().flat_map(|taken| taken.names.values().copied())
    }
}

/// The conflict between two listeners of one set that want the same port, if they cannot share it.
pub(super) fn sibling_conflict(port: Port, listener: &Listener, sibling: &Listener) -> Option<Problem> {
    let (hostname, rival) = (&listener.hostname, || Rival::Sibling(sibling.name.clone()));
    if Traffic::of(listener.protocol).admits(Traffic::of(sibling.protocol)) {
        (*hostname == sibling.hostname).then(|| Problem::HostnameTaken {
            port,
            hostname: hostname.clone(),
            rival: rival(),
        })
    } else {
        Some(Problem::PortTaken { port, rival: rival() })
    }
}
