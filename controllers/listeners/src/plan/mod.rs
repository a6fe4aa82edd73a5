//! From what was observed to Envoy's sites, Service ports and statuses, with no client and no clock.
//!
//! A [`Planner`] remembers its last plan, so that a [`Change`] costs only what it affects. It works in two
//! stages, and between them the caller reads the certificates that turned out to be needed:
//!
//! 1. [`Planner::claim`] decides who gets which port and hostname (`front`, `tenant`, `claims`);
//! 2. [`Planner::build`] makes a site of each listener that was touched (`site`, `backends`, `certificates`).
//!
//! What to write is then asked for one object at a time (`status`, `ports`), given the [`Envoys`]' answers.
//!
//! ```
//! use marline_listeners::{Observed, plan::{Acknowledged, Change, Found, Planner}};
//!
//! let observed = Observed::default();
//! let mut planner = Planner::new(observed.clone());
//! let draft = planner.claim(&[Change::Everything]);
//! for source in draft.sources() {
//!     planner.certificates.record(source, Found::Nothing);
//! }
//! planner.build(draft);
//! for set in observed.sets.list() {
//!     println!("{:?}", planner.set_status(&set, &Acknowledged, jiff::Timestamp::UNIX_EPOCH));
//! }
//! ```

mod backends;
mod balancer;
mod certificates;
mod claims;
mod draft;
mod envoys;
mod exposure;
mod fault;
mod fleet;
mod flows;
mod front;
mod port;
mod ports;
mod record;
mod site;
mod status;
mod tenant;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use marline_kit::Key;
use marline_xds::{Site, SiteId};

pub(crate) use self::{
    balancer::SOURCE_RANGES, envoys::fleet_id, fault::Fault, fleet::PortTrouble, port::Port,
    ports::with_ports,
};
pub use self::{
    certificates::{Certificates, Found, Source},
    draft::{Change, Draft},
    envoys::{Acknowledged, Envoys},
    record::{CLAIMED, open_claim},
    status::{PORTS_ERROR, PROGRAMMED, SERVED, is_ours},
    tenant::Tenant,
};
use self::{
    fleet::FleetPlan,
    tenant::{TenantPlan, Terms},
};
use crate::observed::{Observed, SETS_OF_SOURCE};

/// The plan for every fleet.
pub struct Planner {
    observed: Observed,
    /// The certificates read so far. The caller adds [`Draft::sources`].
    pub certificates: Certificates,
    fleets: HashMap<Key, FleetPlan>,
    tenants: BTreeMap<Tenant, Box<TenantPlan>>,
    /// The tenants that name each fleet, whether or not it exists.
    members: HashMap<Key, BTreeSet<Tenant>>,
}

/// What a round of planning asks of the caller.
#[derive(Debug, Default)]
pub struct Effects {
    /// For each fleet, the sites to replace or (with `None`) remove.
    pub sites: BTreeMap<Key, Vec<(SiteId, Option<Site>)>>,
    /// The ListenerSets whose status may have changed.
    pub sets: BTreeSet<Key>,
    /// The Services whose ports or status may have changed.
    pub services: BTreeSet<Key>,
    /// The EnvoyFleets whose status may have changed.
    pub fleets: BTreeSet<Key>,
    /// The sources that no listener names any longer.
    pub released: Vec<Source>,
}

impl Effects {
    pub(crate) fn report_on(&mut self, tenant: &Tenant) {
        match tenant {
            Tenant::Set(key) => self.sets.insert(key.clone()),
            Tenant::Service(key) => self.services.insert(key.clone()),
        };
    }

    fn put_site(&mut self, fleet: &Key, id: SiteId, site: Option<Site>) {
        self.sites.entry(fleet.clone()).or_default().push((id, site));
    }
}

impl Planner {
    /// A planner that has planned nothing yet. Start with [`Change::Everything`].
    pub fn new(observed: Observed) -> Self {
        Self {
            observed,
            certificates: Certificates::default(),
            fleets: HashMap::new(),
            tenants: BTreeMap::new(),
            members: HashMap::new(),
        }
    }

    /// The second stage.
    pub fn build(&mut self, draft: Draft) -> Effects {
        let Draft { touched, dropped_sources, mut effects, .. } = draft;
        for (tenant, at) in touched {
            let Some(plan) = self.tenants.get_mut(&tenant) else { continue };
            let (Some(fleet), Some(entry)) = (&plan.fleet, plan.entries.get_mut(at)) else { continue };
            let offer = self.fleets.get(fleet).and_then(|it| Some((it.front.as_ref().ok()?, &it.exposure)));
            let (mut site, findings) = offer.map_or_else(Default::default, |(front, exposure)| {
                let (observed, certificates, flow_share) =
                    (&self.observed, &self.certificates, plan.flow_share);
                site::build(
                    site::Context { observed, certificates, front, exposure, tenant: &tenant, flow_share },
                    entry,
                )
            });
            // A new Service's ports are bound to learn whether they can be, and lead nowhere until all can.
            if plan.terms != Terms::EachAlone {
                site.iter_mut()
                    .flat_map(|site| &mut site.clusters)
                    .for_each(|cluster| cluster.endpoints.clear());
            }
            effects.put_site(fleet, tenant.site(&entry.listener.name), site);
            if findings != entry.findings {
                entry.findings = findings;
                effects.report_on(&tenant);
            }
        }
        let is_unused =
            |source: &Source| self.observed.sets.lookup(&SETS_OF_SOURCE, &source.to_string()).is_empty();
        let unused = dropped_sources.into_iter().filter(is_unused);
        effects.released = unused.filter(|source| self.certificates.forget(source)).collect();
        effects
    }

    pub(crate) fn has_no_envoys(&self, fleet: &Key) -> bool {
        self.fleets.get(fleet).is_some_and(|fleet| fleet.troubles.has_no_envoys)
    }

    /// Records that a fleet's Envoys have all been gone for a while, or that one is back.
    pub(crate) fn note_no_envoys(&mut self, fleet: &Key, has_none: bool) -> Effects {
        let mut effects = Effects::default();
        if let Some(plan) = self.fleets.get_mut(fleet) {
            plan.troubles.has_no_envoys = has_none;
            self.members.get(fleet).into_iter().flatten().for_each(|tenant| effects.report_on(tenant));
        }
        effects
    }

    /// Whose statuses and ports depend on these sites of a fleet, or on the fleet's Envoys as a whole.
    pub fn concerned_with<'a>(&self, fleet: &Key, sites: impl IntoIterator<Item = &'a SiteId>) -> Effects {
        let mut effects = Effects { fleets: [fleet.clone()].into(), ..Effects::default() };
        for tenant in sites.into_iter().filter_map(|site| Tenant::of_site(site)) {
            if let (Tenant::Service(_), Some(fleet)) = (&tenant, self.fleets.get(fleet)) {
                effects.services.insert(fleet.service.clone());
            }
            effects.report_on(&tenant);
        }
        effects
    }
}
