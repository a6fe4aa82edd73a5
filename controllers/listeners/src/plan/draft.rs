//! The first stage's course: from changes to the fleets and tenants that they affect, and on to new rulings.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, mem,
};

use kube::ResourceExt;
use marline_api::listeners::{Listener, Reason};
use marline_kit::Key;

use super::{
    Effects, Fault, Planner, Source, Tenant,
    claims::{Stake, admit, arbitrate},
    fleet::{FLEET_SITE, FleetPlan},
    flows::takes_share,
    ports::is_marked,
    site,
    tenant::{Ruling, TenantPlan},
};
use crate::observed::{
    FLEETS_OF_CLASS, FLEETS_OF_SERVICE, SERVICES_OF_CLASS, SETS_OF_BACKEND, SETS_OF_SOURCE, backends,
    class_of, service_of_fleet,
};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Something that was created, changed or deleted.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Change {
    /// Anything may have. Who holds what is read afresh from the statuses.
    Everything,
    /// An EnvoyFleet.
    Fleet(Key),
    /// A ListenerSet.
    Set(Key),
    /// A Service.
    Service(Key),
    /// The EndpointSlices of this Service.
    Endpoints(Key),
    /// A namespace's labels.
    Namespace(String),
    /// A Secret or ConfigMap.
    Source(Source),
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("everything"),
            Self::Fleet(key) => write!(f, "EnvoyFleet {key}"),
            Self::Set(key) => write!(f, "ListenerSet {key}"),
            Self::Service(key) => write!(f, "Service {key}"),
            Self::Endpoints(key) => write!(f, "endpoints of {key}"),
            Self::Namespace(name) => write!(f, "Namespace {name}"),
            Self::Source(source) => source.fmt(f),
        }
    }
}

/// The first stage's result.
#[derive(Default)]
#[must_use = "pass it to `Planner::build`"]
pub struct Draft {
    fleets: BTreeSet<Key>,
    tenants: BTreeSet<Tenant>,
    /// For each fleet, what was asked for before or is now.
    stakes: BTreeMap<Key, Vec<Stake>>,
    starts_over: bool,
    /// The namespaces whose UDP listeners may have changed in number.
    flows: BTreeSet<String>,
    sources: BTreeSet<Source>,
    pub(super) dropped_sources: BTreeSet<Source>,
    /// The listeners to build, by their position.
    pub(super) touched: BTreeSet<(Tenant, usize)>,
    pub(super) effects: Effects,
}

impl Draft {
    /// What to read, and record in [`Planner::certificates`], before the second stage.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter()
    }
}

impl Planner {
    /// The first stage.
    pub fn claim(&mut self, changes: &[Change]) -> Draft {
        let mut draft = Draft::default();
        for change in changes {
            self.spread(change, &mut draft);
        }
        for fleet in mem::take(&mut draft.fleets) {
            self.observe_fleet(&fleet, &mut draft);
        }
        for tenant in &draft.tenants.clone() {
            self.observe_tenant(tenant, &mut draft);
        }
        for (fleet, stakes) in mem::take(&mut draft.stakes) {
            self.settle(&fleet, stakes, &mut draft);
        }
        for namespace in mem::take(&mut draft.flows) {
            self.share_flows(&namespace, &mut draft);
        }
        for (tenant, at) in &draft.touched {
            let entry = self.tenants.get(tenant).and_then(|plan| plan.entries.get(*at));
            let seated = entry.into_iter().filter(|entry| entry.ruling.seat.is_ok());
            let sources = seated.flat_map(|entry| Source::all_of(tenant.namespace(), &entry.listener));
            draft.sources.extend(sources.filter(|source| !self.certificates.contains(source)));
        }
        draft
    }

    fn spread(&self, change: &Change, draft: &mut Draft) {
        let observed = &self.observed;
        match change {
            Change::Everything => {
                draft.starts_over = true;
                draft.fleets.extend(observed.fleets.keys().into_iter().chain(self.fleets.keys().cloned()));
                draft.tenants.extend(observed.sets.keys().into_iter().map(Tenant::Set));
                draft.tenants.extend(self.tenants.keys().cloned());
                let services = observed.services.list().into_iter();
                let services = services.filter(|service| class_of(service).is_some() || is_marked(service));
                draft.tenants.extend(services.map(|service| Tenant::Service(Key::of(&*service))));
                draft.sources.extend(self.certificates.sources().cloned());
            }
            Change::Fleet(key) => self.spread_from_fleet(key, draft),
            Change::Set(key) => draft.tenants.extend([Tenant::Set(key.clone())]),
            Change::Service(key) | Change::Endpoints(key) => {
                let fleets = observed.fleets.lookup(&FLEETS_OF_SERVICE, &key.to_string());
                draft.fleets.extend(fleets.iter().map(|fleet| Key::of(&**fleet)));
                let own = Tenant::Service(key.clone());
                let sets = observed.sets.lookup(&SETS_OF_BACKEND, &key.to_string());
                for tenant in sets.iter().map(|set| Tenant::Set(Key::of(&**set))).chain([own.clone()]) {
                    self.touch(&tenant, draft, |listener| {
                        backends(listener).any(|backend| *backend.name == *key.name)
                    });
                }
                draft.tenants.extend(matches!(change, Change::Service(_)).then_some(own));
            }
            Change::Namespace(name) => {
                draft.tenants.extend(self.tenants_in(name).map(|(tenant, _)| tenant.clone()))
            }
            Change::Source(source) => {
                draft.sources.extend(self.certificates.contains(source).then(|| source.clone()));
                for set in observed.sets.lookup(&SETS_OF_SOURCE, &source.to_string()) {
                    let tenant = Tenant::Set(Key::of(&*set));
                    self.touch(&tenant, draft, |listener| {
                        Source::all_of(tenant.namespace(), listener).any(|named| named == *source)
                    });
                }
            }
        }
    }

    pub(super) fn tenants_in<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a Tenant, &'a TenantPlan)> {
        [Tenant::Set, Tenant::Service].into_iter().flat_map(move |kind| {
            let onward = self.tenants.range(kind(Key::namespaced(namespace, ""))..);
            let same = move |tenant: &Tenant| {
                *tenant == kind(tenant.key().clone()) && tenant.namespace() == namespace
            };
            onward.take_while(move |(tenant, _)| same(tenant)).map(|(tenant, plan)| (tenant, &**plan))
        })
    }

    /// A fleet can give way to, or take over from, another with the same Service or class.
    fn spread_from_fleet(&self, key: &Key, draft: &mut Draft) {
        let before = self.fleets.get(key).map(|plan| (plan.service.clone(), plan.class.clone()));
        let now = self.observed.fleets.get(key);
        let now = now.map(|fleet| {
            (service_of_fleet(&fleet), fleet.spec.load_balancer_class.as_ref().map(ToString::to_string))
        });
        draft.fleets.insert(key.clone());
        for (service, class) in before.into_iter().chain(now) {
            let mut fleets = self.observed.fleets.lookup(&FLEETS_OF_SERVICE, &service.to_string());
            if let Some(class) = class {
                fleets.extend(self.observed.fleets.lookup(&FLEETS_OF_CLASS, &class));
                let services = self.observed.services.lookup(&SERVICES_OF_CLASS, &class);
                draft.tenants.extend(services.iter().map(|service| Tenant::Service(Key::of(&**service))));
            }
            draft.fleets.extend(fleets.iter().map(|fleet| Key::of(&**fleet)));
        }
    }

    fn touch(&self, tenant: &Tenant, draft: &mut Draft, is_affected: impl Fn(&Listener) -> bool) {
        let entries = self.tenants.get(tenant).into_iter().flat_map(|plan| plan.entries.iter().enumerate());
        draft.touched.extend(
            entries.filter(|(_, entry)| is_affected(&entry.listener)).map(|(at, _)| (tenant.clone(), at)),
        );
    }

    fn observe_fleet(&mut self, key: &Key, draft: &mut Draft) {
        let (old, mut new) = (self.fleets.remove(key), FleetPlan::observe(&self.observed, key));
        let members = self.members.get(key).into_iter().flatten();
        draft.effects.fleets.insert(key.clone());
        draft.effects.services.extend(old.iter().chain(&new).map(|plan| plan.service.clone()));
        match (old, &mut new) {
            (Some(old), Some(new)) if old.offers_the_same(new) && !draft.starts_over => {
                let ports = old.exposure.ports_that_differ(&new.exposure);
                let is_shared = |&port| new.front.as_ref().is_ok_and(|front| front.is_shared(port));
                if (&old.exposure.addresses, old.exposure.awaits_address)
                    != (&new.exposure.addresses, new.exposure.awaits_address)
                    || ports.iter().any(is_shared)
                {
                    members.for_each(|tenant| draft.effects.report_on(tenant));
                }
                let on_ports = ports.iter().flat_map(|&port| old.contention.on_port(port));
                on_ports.for_each(|tenant| draft.effects.report_on(tenant));
                // HTTP backends are told the port that clients use.
                for &port in ports
                    .iter()
                    .filter(|&&it| old.exposure.external_port(it) != new.exposure.external_port(it))
                {
                    for tenant in old.contention.on_port(port) {
                        self.touch(tenant, draft, |it| it.port == Some(port.number) && it.routes.is_some());
                    }
                }
                (new.contention, new.troubles) = (old.contention, old.troubles);
            }
            (old, new) => {
                draft.tenants.extend(members.cloned());
                let site =
                    new.as_ref().and_then(|new| site::of_fleet(new.front.as_ref().ok()?, &new.exposure));
                draft.effects.put_site(key, FLEET_SITE.into(), site);
                if let (Some(old), Some(new)) = (old, new) {
                    new.troubles = old.troubles;
                    // A new leader gives the Envoys time to find it.
                    new.troubles.has_no_envoys &= !draft.starts_over;
                }
            }
        }
        self.fleets.extend(new.map(|new| (key.clone(), new)));
    }

    fn observe_tenant(&mut self, tenant: &Tenant, draft: &mut Draft) {
        let (old, mut new) = (self.tenants.remove(tenant), TenantPlan::observe(&self.observed, tenant));
        draft.effects.report_on(tenant);
        let mut entries = old.as_deref().into_iter().chain(&new).flat_map(|plan| &plan.entries);
        if entries.any(|entry| takes_share(&entry.listener)) {
            draft.flows.insert(tenant.namespace().into());
        }
        if let Some(old) = &old {
            let successor = new.as_mut().filter(|new| new.fleet == old.fleet);
            self.leave(tenant, old, successor.as_deref(), draft);
            // What was ruled a moment ago may not be in the status yet.
            if let Some(new) = successor.filter(|new| new.uid == old.uid && !draft.starts_over) {
                new.held = Some(old.holds());
            }
        }
        if let Some(mut new) = new {
            draft.touched.extend((0..new.entries.len()).map(|at| (tenant.clone(), at)));
            self.join(tenant, &mut new, draft);
            self.tenants.insert(tenant.clone(), Box::new(new));
        }
    }

    fn leave(
        &mut self,
        tenant: &Tenant,
        old: &TenantPlan,
        successor: Option<&TenantPlan>,
        draft: &mut Draft,
    ) {
        let Some(key) = &old.fleet else { return };
        for listener in old.entries.iter().map(|entry| &entry.listener) {
            draft.dropped_sources.extend(Source::all_of(tenant.namespace(), listener));
            if !successor
                .is_some_and(|new| new.entries.iter().any(|entry| entry.listener.name == listener.name))
            {
                draft.effects.put_site(key, tenant.site(&listener.name), None);
            }
        }
        if self.members.get_mut(key).is_some_and(|members| members.remove(tenant) && members.is_empty()) {
            self.members.remove(key);
        }
        if let Some(FleetPlan { contention, .. }) = self.fleets.get_mut(key) {
            let stakes = Stake::all_of(old);
            contention.remove(tenant, &stakes);
            draft.stakes.entry(key.clone()).or_default().extend(stakes);
        }
    }

    fn join(&mut self, tenant: &Tenant, plan: &mut TenantPlan, draft: &mut Draft) {
        let Some(key) = plan.fleet.clone() else {
            let message = "no EnvoyFleet has this loadBalancerClass: give one spec.loadBalancerClass, or use another class";
            return freeze(plan, &Fault::new(Reason::FleetNotFound, message));
        };
        self.members.entry(key.clone()).or_default().insert(tenant.clone());
        let (front, contention) = match self.fleets.get_mut(&key) {
            Some(FleetPlan { front: Ok(front), contention, .. }) => (front, contention),
            other => {
                let problem = other.map_or(
                    "does not exist: create it, or correct the name",
                    |_| "has no usable Service: its status says why",
                );
                return freeze(
                    plan,
                    &Fault::new(Reason::FleetNotFound, format!("EnvoyFleet {key} {problem}")),
                );
            }
        };
        let namespace = self.observed.namespaces.get(&Key::cluster(tenant.namespace()));
        let mut labels = namespace.map(|namespace| namespace.labels().clone()).unwrap_or_default();
        labels.insert(NAMESPACE_NAME.into(), tenant.namespace().into());
        for entry in &mut plan.entries {
            admit(front, tenant.namespace(), &labels, entry);
        }
        let stakes = Stake::all_of(plan);
        contention.add(tenant, &stakes);
        draft.stakes.entry(key).or_default().extend(stakes);
    }

    fn settle(&mut self, key: &Key, stakes: Vec<Stake>, draft: &mut Draft) {
        let Some(FleetPlan { front: Ok(front), contention, service, .. }) = self.fleets.get(key) else {
            return;
        };
        let stakes_of =
            |tenant: &Tenant| self.tenants.get(tenant).map(|plan| Stake::all_of(plan)).unwrap_or_default();
        let mut rivals = contention.around(stakes, stakes_of);
        // A tenant that was refused everything has no stakes, but needs its rulings all the same.
        let is_member =
            |tenant: &&Tenant| self.members.get(key).is_some_and(|members| members.contains(tenant));
        rivals.extend(draft.tenants.iter().filter(is_member).cloned());
        let plans: Vec<_> =
            rivals.iter().filter_map(|tenant| Some((tenant, &**self.tenants.get(tenant)?))).collect();
        let rulings: Vec<_> = plans.iter().map(|(tenant, _)| *tenant).zip(arbitrate(front, &plans)).collect();

        draft.effects.services.insert(service.clone());
        for (tenant, rulings) in rulings {
            let Some(plan) = self.tenants.get_mut(tenant) else { continue };
            plan.held = None;
            for (at, (entry, ruling)) in plan.entries.iter_mut().zip(rulings).enumerate() {
                if entry.ruling != ruling {
                    entry.ruling = ruling;
                    draft.touched.insert((tenant.clone(), at));
                    draft.effects.report_on(tenant);
                }
            }
        }
    }
}

/// While there is no fleet nobody can take anything, so each listener keeps its hold for the fleet's return.
fn freeze(plan: &mut TenantPlan, fault: &Fault) {
    let held = plan.held.take().unwrap_or_default();
    for entry in &mut plan.entries {
        let kept = held.iter().find(|(name, _)| *name == *entry.listener.name).map(|(_, hold)| hold.clone());
        entry.wanted = Err(fault.clone());
        entry.ruling = Ruling::refused(fault.clone(), kept.unwrap_or_default());
    }
}
