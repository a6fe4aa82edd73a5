//! Who asks for what on one fleet, so that a change is settled among its rivals alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use marline_api::listeners::Hostname;

use super::hostnames::HostnameMap;
use crate::plan::{Tenant, port::Port, tenant::TenantPlan};

/// Something that two tenants can both want. The shared ports are not: there, only hostnames are contested.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Stake {
    Port(Port),
    Hostname(Hostname),
}

impl Stake {
    pub fn all_of(plan: &TenantPlan) -> Vec<Self> {
        let hostnames = plan.entries.iter().filter(|entry| entry.may_hold_hostname);
        let hostnames = hostnames.filter_map(|entry| entry.listener.hostname.clone());
        let seats = plan.entries.iter().filter_map(|entry| entry.may_hold_seat);
        let ports = seats.flat_map(|seat| [Some(seat.port), seat.bound_port()]);
        hostnames.map(Self::Hostname).chain(ports.flatten().map(Self::Port)).collect()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Contention {
    ports: HashMap<Port, Vec<Tenant>>,
    hostnames: HostnameMap<Vec<Tenant>>,
}

impl Contention {
    pub fn add(&mut self, tenant: &Tenant, stakes: &[Stake]) {
        for stake in stakes {
            let tenants = self.slot(stake);
            if tenants.last() != Some(tenant) {
                tenants.push(tenant.clone());
            }
        }
    }

    pub fn remove(&mut self, tenant: &Tenant, stakes: &[Stake]) {
        for stake in stakes {
            let tenants = self.slot(stake);
            tenants.retain(|other| other != tenant);
            match stake {
                _ if !tenants.is_empty() => {}
                Stake::Port(port) => drop(self.ports.remove(port)),
                Stake::Hostname(hostname) => self.hostnames.remove(hostname),
            }
        }
    }

    /// The tenants that ask for a port other than the shared ones.
    pub fn on_ports(&self) -> impl Iterator<Item = (Port, &Tenant)> {
        self.ports.iter().flat_map(|(&port, tenants)| tenants.iter().map(move |tenant| (port, tenant)))
    }

    pub fn on_port(&self, port: Port) -> &[Tenant] {
        self.ports.get(&port).map_or(&[], Vec::as_slice)
    }

    /// Everyone whom a change to these stakes can affect: those who want them, their other rivals, and so on.
    pub fn around(
        &self,
        mut stakes: Vec<Stake>,
        stakes_of: impl Fn(&Tenant) -> Vec<Stake>,
    ) -> BTreeSet<Tenant> {
        let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
        while let Some(stake) = stakes.pop() {
            if !seen.insert(stake.clone()) {
                continue;
            }
            let lists = match &stake {
                Stake::Port(port) => self.ports.get(port).into_iter().collect(),
                Stake::Hostname(hostname) => self.hostnames.overlapping(hostname),
            };
            for tenant in lists.into_iter().flatten() {
                if !found.contains(tenant) {
                    found.insert(tenant.clone());
                    stakes.extend(stakes_of(tenant));
                }
            }
        }
        found
    }

    fn slot(&mut self, stake: &Stake) -> &mut Vec<Tenant> {
        match stake {
            Stake::Port(port) => self.ports.entry(*port).or_default(),
            Stake::Hostname(hostname) => self.hostnames.get_or_insert(hostname, || Vec::with_capacity(1)),
        }
    }
}
