//! The jobs that decide who gets which port and hostname.

use std::{collections::BTreeSet, mem};

use marline_kit::Key;

use super::{Job, Planner, Role};
use crate::{
    claims::{self, Contention, Decided, Request, Wanted},
    incremental::Reads,
    model::{Claim, FleetKey, Object, Problem, Tenant},
    source,
};

/// The requests on one fleet.
#[derive(Default)]
pub(super) struct Contest {
    pub contention: Contention,
    members: usize,
    /// What was asked for before this round or is now, and who asks.
    unsettled: (Vec<Wanted>, BTreeSet<Object>),
}

impl Planner {
    pub(super) fn admit(&mut self, object: &Object, reads: &Reads) -> bool {
        if let Some(old) = self.requests.remove(object) {
            self.contend(&old, false);
        }
        let Some(tenant) = self.tenants.read(object, reads).cloned() else {
            self.decided.set(object.clone(), None, &mut self.jobs);
            return false;
        };
        let held = self.held(&tenant, reads);
        let problem = match tenant.fleet.as_ref().map(|key| (key, self.fleets.read(key, reads))) {
            None => Problem::NoFleetForClass,
            Some((key, None)) => Problem::FleetMissing((**key).clone()),
            Some((key, Some(Err(_)))) => Problem::FleetUnusable((**key).clone()),
            Some((_, Some(Ok(fleet)))) => {
                let labels = self.observed.reading(reads).namespace_labels(tenant.namespace());
                let request = claims::admit(
                    fleet,
                    &tenant,
                    &labels,
                    held.into_iter().map(|(_, claim)| claim).collect(),
                );
                self.contend(&request, true);
                self.requests.insert(object.clone(), request);
                return true;
            }
        };
        self.decided.set(
            object.clone(),
            Some(Decided::without_fleet(&tenant, problem, held)),
            &mut self.jobs,
        );
        true
    }

    fn held(&self, tenant: &Tenant, reads: &Reads) -> Vec<(Box<str>, Claim)> {
        let is_same = |it: &&Decided| (&it.tenant.uid, &it.tenant.fleet) == (&tenant.uid, &tenant.fleet);
        match (self.role, self.decided.get(&tenant.object).filter(is_same)) {
            (Role::Leader, Some(decided)) if !self.starts_over => decided.held(),
            // What it writes there itself is no news to it.
            (Role::Leader, _) => source::stored_claims(self.observed.reading(&Reads::default()), tenant),
            (Role::Follower, _) => source::stored_claims(self.observed.reading(reads), tenant),
        }
    }

    fn contend(&mut self, request: &Request, joins: bool) {
        let (Tenant { object, fleet: Some(fleet), .. }, wanted) = (&*request.tenant, Wanted::all_of(request))
        else {
            return;
        };
        let contest = self.contests.entry(fleet.clone()).or_default();
        if joins {
            contest.contention.add(object, &wanted);
            contest.members += 1;
            // A tenant that was refused everything wants nothing, but needs its decisions all the same.
            contest.unsettled.1.insert(object.clone());
        } else {
            contest.contention.remove(object, &wanted);
            contest.members -= 1;
        }
        contest.unsettled.0.extend(wanted);
        self.jobs.add(Job::Arbitrate(fleet.clone()));
    }

    pub(super) fn arbitrate(&mut self, key: &FleetKey) {
        let Some(contest) = self.contests.get_mut(key) else { return };
        let (wanted, mut rivals) = mem::take(&mut contest.unsettled);
        rivals.extend(
            contest
                .contention
                .around(wanted, |it| self.requests.get(it).map(Wanted::all_of).unwrap_or_default()),
        );
        if contest.members == 0 {
            self.contests.remove(key);
        }
        self.effects.services.extend(self.fleet_records.get(key).map(|it| it.service.clone()));
        let Some(Ok(fleet)) = self.fleets.get(key) else { return };
        self.effects.fleets.extend(fleet.is_own().then(|| Key::clone(key)));
        let requests: Vec<_> = rivals.iter().filter_map(|it| self.requests.get(it)).collect();
        let decide = |(request, decisions): (&&Request, Vec<_>)| Decided {
            tenant: request.tenant.clone(),
            serving: request.serving.clone(),
            decisions: decisions.into(),
        };
        for decided in
            requests.iter().zip(claims::arbitrate(fleet, &requests)).map(decide).collect::<Vec<_>>()
        {
            let object = decided.tenant.object.clone();
            if let Some(request) = self.requests.get_mut(&object).filter(|_| self.role == Role::Leader) {
                request.held = decided.decisions.iter().map(|it| it.claim.clone()).collect();
            }
            self.decided.set(object, Some(decided), &mut self.jobs);
        }
    }
}
