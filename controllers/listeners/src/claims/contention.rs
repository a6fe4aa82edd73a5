//! Who asks for what on one fleet, so that a change is settled among its rivals alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use marline_api::listeners::Hostname;

use super::{Request, hostnames::HostnameMap};
use crate::model::{Object, Port};

/// Something that two tenants can both want. The shared ports are not: there, only hostnames are contested.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Wanted {
    Port(Port),
    Hostname(Hostname),
}

impl Wanted {
    pub fn all_of(request: &Request) -> Vec<Self> {
        let hostnames = request.listeners().filter(|(_, admission)| admission.may_hold_hostname);
        let hostnames = hostnames.filter_map(|(listener, _)| listener.hostname.clone());
        let mappings = request.admissions.iter().filter_map(|admission| admission.may_hold_port);
        let ports = mappings.flat_map(|mapping| [Some(mapping.port), mapping.target_port()]);
        hostnames.map(Self::Hostname).chain(ports.flatten().map(Self::Port)).collect()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Contention {
    ports: HashMap<Port, Vec<Object>>,
    hostnames: HostnameMap<Vec<Object>>,
}

impl Contention {
    pub fn add(&mut self, tenant: &Object, wanted: &[Wanted]) {
        for one in wanted {
            let tenants = self.slot(one);
            if tenants.last() != Some(tenant) {
                tenants.push(tenant.clone());
            }
        }
    }

    pub fn remove(&mut self, tenant: &Object, wanted: &[Wanted]) {
        for one in wanted {
            let tenants = self.slot(one);
            tenants.retain(|other| other != tenant);
            match one {
                _ if !tenants.is_empty() => {}
                Wanted::Port(port) => drop(self.ports.remove(port)),
                Wanted::Hostname(hostname) => self.hostnames.remove(hostname),
            }
        }
    }

    /// The tenants that ask for a port other than the shared ones.
    pub fn on_ports(&self) -> impl Iterator<Item = &Object> {
        self.ports.values().flatten()
    }

    /// Everyone whom a change to what is wanted here can affect: those who want it, their other rivals, and so on.
    pub fn around(
        &self,
        mut wanted: Vec<Wanted>,
        wanted_by: impl Fn(&Object) -> Vec<Wanted>,
    ) -> BTreeSet<Object> {
        let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
        while let Some(one) = wanted.pop() {
            if !seen.insert(one.clone()) {
                continue;
            }
            let lists = match &one {
                Wanted::Port(port) => self.ports.get(port).into_iter().collect(),
                Wanted::Hostname(hostname) => self.hostnames.overlapping(hostname),
            };
            for tenant in lists.into_iter().flatten() {
                if !found.contains(tenant) {
                    found.insert(tenant.clone());
                    wanted.extend(wanted_by(tenant));
                }
            }
        }
        found
    }

    fn slot(&mut self, one: &Wanted) -> &mut Vec<Object> {
        match one {
            Wanted::Port(port) => self.ports.entry(*port).or_default(),
            Wanted::Hostname(hostname) => self.hostnames.get_or_insert(hostname, || Vec::with_capacity(1)),
        }
    }
}
