//! The jobs that read BackendTLSPolicies and routes, and seat each route on its listeners.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use marline_api::listeners::Hostname;
use marline_kit::Key;

use super::{Job, Planner};
use crate::{
    attach::{Bound, Host, HostId, Seat, bind, host_id, rank},
    incremental::Reads,
    model::{Kind, ListenerId, Object, TlsPolicy},
    resolve::BackendId,
    source::{self, Revision},
};

/// The routes that have one domain on one listener.
#[derive(PartialEq)]
pub(super) struct Members {
    pub listener: ListenerId,
    domain: Option<Hostname>,
    /// In order, each with whether it permits insecure.
    pub routes: Vec<(Object, bool)>,
}

/// The routes on one listener.
#[derive(Default, PartialEq)]
pub(super) struct Attached {
    pub routes: BTreeSet<Object>,
    /// One that is refused has its place too, so that its requests fail.
    pub accepted: u32,
}

impl Planner {
    pub(super) fn read_policy(&mut self, object: &Object, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let document = objects.document(object);
        let new = document.as_ref().map(|it| Arc::new(source::policy(objects, object, it)));
        let old = self.policies.get(object).cloned();
        match &document {
            Some(it) => self.revisions.insert(object.clone(), Revision::of(&it.metadata)),
            None => self.revisions.remove(object),
        };
        if old != new {
            let services = old.iter().chain(&new).flat_map(|it| &it.targets).map(|it| &it.service);
            for service in services.collect::<BTreeSet<_>>() {
                let own = new.clone().filter(|it| it.targets.iter().any(|target| target.service == *service));
                self.policies_of.edit(service, Vec::new, &mut self.jobs, |all| {
                    all.retain(|it| it.tls.policy != *object);
                    all.extend(own);
                    all.sort_by(|a, b| (a.created, &a.tls.policy).cmp(&(b.created, &b.tls.policy)));
                    !all.is_empty()
                });
            }
            let bundles = |it: &Option<Arc<TlsPolicy>>| {
                it.iter().flat_map(|it| it.tls.authorities.iter().flatten()).cloned().collect::<Vec<_>>()
            };
            self.to_read.extend(self.reference_uses.replace(bundles(&old), bundles(&new)));
            self.policies.set(object.clone(), new, &mut self.jobs);
        }
        self.jobs.add(Job::Status(object.clone()));
        document.is_some()
    }

    pub(super) fn read_route(&mut self, object: &Object, reads: &Reads) -> bool {
        let objects = self.observed.reading(reads);
        let document = objects.document(object);
        let is_ours = |it: &Object| it.kind() == Kind::ListenerSet || self.decided.read(it, reads).is_some();
        let policies = |service: &Key| self.policies_of.read(service, reads).cloned().unwrap_or_default();
        let new = document.as_ref().and_then(|document| {
            let (route, parents) = source::route(objects, object, document, is_ours, &policies)?;
            let bindings = parents.iter().map(|parent| {
                let decided = self.decided.read(&parent.object, reads);
                let fleet = decided.and_then(|it| self.usable_fleet(it.tenant.fleet.as_ref()?, reads));
                bind(objects, &route, parent, decided, fleet)
            });
            let (bindings, revision) = (bindings.collect::<Box<[_]>>(), Revision::of(&document.metadata));
            let mut ancestries = Vec::new();
            for policy in route.rules.iter().flat_map(|it| it.reached()).flat_map(|it| policies(&it.service))
            {
                let using = bindings
                    .iter()
                    .filter(|it| it.refusal.is_none() && it.upstreams.iter().any(|it| it.identity.is_some()));
                ancestries.extend(using.map(|it| (policy.tls.policy.clone(), it.ancestor.clone())));
            }
            Some(Arc::new(Bound { route, revision, bindings, ancestries: ancestries.into() }))
        });
        let old = self.routes.get(object).cloned();
        if old != new {
            self.reseat(object, old.as_deref(), new.as_deref());
            self.recount(old.as_deref(), new.as_deref());
            self.routes.set(object.clone(), new, &mut self.jobs);
        }
        self.jobs.add(Job::Status(object.clone()));
        document.is_some()
    }

    fn reseat(&mut self, object: &Object, old: Option<&Bound>, new: Option<&Bound>) {
        fn seats(bound: Option<&Bound>) -> BTreeMap<&HostId, (&Seat, bool)> {
            let mut all = BTreeMap::new();
            for seat in bound.into_iter().flat_map(Bound::seats) {
                all.entry(&seat.host).or_insert((seat, false)).1 |= seat.permits_insecure;
            }
            all
        }
        let (before, now) = (seats(old), seats(new));
        for (&host, (seat, _)) in before.iter().chain(&now) {
            let wanted = now.get(host).map(|&(_, permits_insecure)| (object.clone(), permits_insecure));
            if host != &seat.listener {
                self.jobs.add(Job::Fragment(host.clone()));
            }
            let first = || Members {
                listener: seat.listener.clone(),
                domain: seat.domain.clone(),
                routes: Vec::with_capacity(1),
            };
            self.members.edit(host, first, &mut self.jobs, |Members { routes, .. }| {
                let at = routes.partition_point(|(other, _)| other < object);
                let was_there = routes.get(at).is_some_and(|(other, _)| other == object);
                routes.splice(at..at + usize::from(was_there), wanted);
                !routes.is_empty()
            });
        }
        for (bound, joins) in [(old, false), (new, true)] {
            let accepted = u32::from(bound.is_some_and(|it| it.route.refusal.is_none()));
            for listener in
                bound.into_iter().flat_map(Bound::seats).map(|it| &it.listener).collect::<BTreeSet<_>>()
            {
                self.attached_routes.edit(listener, Attached::default, &mut self.jobs, |it| {
                    if joins {
                        it.routes.insert(object.clone());
                        it.accepted += accepted;
                    } else {
                        it.routes.remove(object);
                        it.accepted -= accepted;
                    }
                    !it.routes.is_empty()
                });
            }
        }
    }

    /// Counts the backends and the policies that a route uses.
    fn recount(&mut self, old: Option<&Bound>, new: Option<&Bound>) {
        let [before, now] = [old, new].map(|bound| {
            let upstreams = bound.into_iter().flat_map(|it| &it.bindings).flat_map(|it| &it.upstreams);
            let backends =
                move || bound.into_iter().flat_map(|it| &it.route.rules).flat_map(|it| it.reached());
            upstreams
                .flat_map(move |upstream| backends().map(move |it| Arc::new(BackendId::of(upstream, it))))
        });
        self.backend_uses.replace(before, now).into_iter().for_each(|it| self.jobs.add(Job::Backend(it)));

        let [before, now] = [old, new].map(|it| it.into_iter().flat_map(|it| it.ancestries.clone()));
        for pair @ (policy, ancestor) in &self.ancestries.replace(before, now) {
            let is_used = self.ancestries.count(pair) > 0;
            self.ancestors.edit(policy, BTreeSet::new, &mut self.jobs, |all| {
                _ = if is_used { all.insert(ancestor.clone()) } else { all.remove(ancestor) };
                !all.is_empty()
            });
        }
    }

    /// `None` if nothing is served under that id.
    pub(super) fn host<'a>(&'a self, id: &'a HostId, reads: &Reads) -> Option<Host<'a>> {
        let members = self.members.read(id, reads);
        let attachment = self.attachments.read(members.map_or(id, |it| &it.listener), reads)?;
        let listener = &attachment.listener;
        let domain = if *id == listener.id { listener.hostname.as_ref() } else { members?.domain.as_ref() };
        if attachment.yields(domain) {
            return None;
        }
        // The routes of each wider name serve here too, behind those of this one.
        let wildcards = domain
            .into_iter()
            .flat_map(|it| it.match_indices('.').map(|(dot, _)| format!("*{}", &it[dot..])));
        let wider = wildcards.map(|it| host_id(listener, Some(&it))).chain([listener.id.clone()]);
        let wider = wider.filter(|_| *id != listener.id).filter_map(|it| self.members.read(&it, reads));
        let mut routes = BTreeMap::new();
        for (object, permits_insecure) in members.into_iter().chain(wider).flat_map(|it| &it.routes) {
            *routes.entry(object).or_default() |= *permits_insecure;
        }
        // A change to a route is announced as one to the members of its hosts.
        let routes = routes
            .into_iter()
            .filter_map(|(object, it): (_, bool)| Some((&self.routes.get(object)?.route, it)));
        Some(Host { id, attachment, domain, entries: rank(attachment, domain, routes.collect()) })
    }
}
