//! Gathers what the statuses of Gateway API are made from. Whatever that reads decides when a status is due.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;
use marline_kit::Verdict;

use super::Planner;
use crate::{
    attach::{Binding, Bound},
    incremental::Reads,
    model::{BackendProblem, Fault, GatewayProblem, Kind, Object, Problem, Rival, TlsPolicy},
    resolve::{self, BackendId},
    source::{self, Revision, ports_of},
    status::{Answers, GatewayReport, GatewayView, ParentView, PolicyView, SeatView, Subject, report},
};

impl Planner {
    /// The status of an object of Gateway API, with the faults that it reports. `obstacles` are those that the caller
    /// met, making a Gateway's Envoys. `None` if it is gone, or the plan is of an earlier version of it.
    pub fn gateway_status(
        &self,
        object: &Object,
        answers: &impl Answers,
        obstacles: &[Verdict],
        now: Timestamp,
    ) -> Option<GatewayReport> {
        let (document, reads) = (self.observed.gateway.get(object)?, Reads::default());
        let (objects, subject) = (self.observed.reading(&reads), self.subject(object, &reads));
        let planned = self.routes.get(object).map(|it| &it.revision).or(self.revisions.get(object));
        let is_current = match (planned, object.kind()) {
            (Some(revision), _) => *revision == Revision::of(&document.metadata),
            (None, Kind::GatewayClass) => true,
            (None, Kind::BackendTLSPolicy) => false,
            // What is marline's and has not been planned yet must not lose its status.
            (None, kind) if kind.is_route() => {
                let is_ours =
                    |it: &Object| it.kind() == Kind::ListenerSet || source::tenant(objects, it).is_some();
                source::route(objects, object, &document, is_ours, &|_| Vec::new()).is_none()
            }
            (None, _) => source::tenant(objects, object).is_none(),
        };
        is_current.then(|| report(object, &document, subject.as_ref(), answers, obstacles, now))
    }

    pub(super) fn announce_gateway_api(&mut self, object: &Object, reads: &Reads) -> bool {
        let subject = self.subject(object, reads);
        let lives = subject.is_some()
            || (object.kind() == Kind::GatewayClass && self.observed.gateway.get(object).is_some());
        let attached_to = match &subject {
            Some(Subject::Tenant(view)) if object.kind() != Kind::Gateway && view.is_attached() => {
                Some(view.extras.gateway.clone())
            }
            _ => None,
        };
        if self.set_parents.get(object) != attached_to.as_ref() {
            for (gateway, change) in [(self.set_parents.remove(object), -1), (attached_to.clone(), 1)] {
                let Some(gateway) = gateway else { continue };
                self.attached_sets.edit(
                    &gateway,
                    || 0,
                    &mut self.jobs,
                    |count| {
                        *count = count.saturating_add_signed(change);
                        *count > 0
                    },
                );
            }
            self.set_parents.extend(attached_to.map(|it| (object.clone(), it)));
        }
        lives
    }

    /// `None` if it is not marline's.
    fn subject<'a>(&'a self, object: &Object, reads: &Reads) -> Option<Subject<'a>> {
        match object.kind() {
            Kind::GatewayClass => source::class(self.observed.reading(reads), object)
                .map(|it| Subject::Class(it.fault().cloned())),
            Kind::Gateway | Kind::GatewayListenerSet => self.gateway_view(object, reads).map(Subject::Tenant),
            Kind::BackendTLSPolicy => {
                Some(Subject::Policy(self.policy_view(self.policies.read(object, reads)?, reads)))
            }
            _ => {
                let bound = self.routes.read(object, reads)?;
                Some(Subject::Route(
                    &bound.route,
                    bound.bindings.iter().map(|it| self.parent_view(bound, it, reads)).collect(),
                ))
            }
        }
    }

    fn gateway_view(&self, object: &Object, reads: &Reads) -> Option<GatewayView<'_>> {
        let tenant = self.view(object, reads)?;
        let extras = tenant.tenant.gateway.as_deref()?;
        let count = |id| self.attached_routes.read(id, reads).map_or(0, |it| it.accepted);
        let origin = extras.gateway.at("spec.tls.backend.clientCertificateRef", &[]);
        let client_certificate =
            resolve::client_certificate(&origin, &extras.client_certificate, |it: &_| {
                self.certificates.read(it, reads)
            });
        Some(GatewayView {
            attached_routes: tenant.listeners.iter().map(|it| count(&it.listener.id)).collect(),
            attached_sets: self.attached_sets.read(object, reads).copied().unwrap_or(0),
            bad_client_certificate: client_certificate.err().filter(|_| tenant.fleet.is_some()),
            extras,
            tenant,
        })
    }

    fn parent_view<'a>(&'a self, bound: &'a Bound, binding: &'a Binding, reads: &Reads) -> ParentView<'a> {
        let object = &bound.route.object;
        let (mut faults, mut seen) = (bound.route.bad_references.to_vec(), HashSet::new());
        for upstream in &binding.upstreams {
            for backend in bound.route.rules.iter().flat_map(|it| it.reached()) {
                let id = Arc::new(BackendId::of(upstream, backend));
                if seen.insert((id.clone(), backend.weight > 0)) {
                    let problems = self.backend_problems.read(&id, reads).into_iter().flatten();
                    let matters = |it: &&Arc<Problem>| {
                        backend.weight > 0
                            || !matches!(***it, Problem::Backend(_, BackendProblem::NoEndpoints(_)))
                    };
                    faults.extend(problems.filter(matters).map(|it| backend.origin.clone().has(it.clone())));
                    faults.extend(
                        backend.tls.as_ref().and_then(|_| self.cluster(upstream, backend, reads).err()),
                    );
                }
            }
        }
        let tenant = self
            .view_of(&binding.parent, reads, |it| binding.seats.iter().any(|seat| seat.listener == it.id));
        let seats = binding.seats.iter().map(|seat| {
            let yields = self
                .attachments
                .read(&seat.listener, reads)
                .is_some_and(|it| it.yields(seat.domain.as_ref()));
            let rival = self.outranked.read(&seat.host, reads).and_then(|all| all.get(object));
            let loss = yields.then_some(GatewayProblem::HostnameOfAnotherListener);
            SeatView {
                seat,
                loss: loss.or_else(|| rival.map(|it| GatewayProblem::Outranked(Rival::of(it, object)))),
            }
        });
        ParentView { binding, tenant, seats: seats.collect(), faults }
    }

    fn policy_view<'a>(&'a self, policy: &'a TlsPolicy, reads: &Reads) -> PolicyView<'a> {
        let (object, mut faults) = (&policy.tls.policy, policy.bad_references.to_vec());
        let origin = object.at("spec.validation.caCertificateRefs", &[]);
        let trusts = policy.tls.authorities.as_ref().is_none_or(|all| {
            resolve::authorities(&origin, all, |it: &_| self.certificates.read(it, reads), &mut faults)
                .is_some()
        });
        let of_target = policy.targets.iter().find_map(|target| {
            let is_same = |it: &&Arc<TlsPolicy>| {
                it.targets.iter().any(|it| (&it.service, &it.section) == (&target.service, &target.section))
            };
            let first = self.policies_of.read(&target.service, reads)?.iter().find(is_same)?;
            if first.tls.policy != *object {
                return Some(
                    target.origin.clone().has(GatewayProblem::TargetTaken(first.tls.policy.clone())),
                );
            }
            let (section, service) =
                (target.section.as_ref()?, self.observed.reading(reads).service(&target.service)?);
            let problem = GatewayProblem::NoSuchSection(
                Object::new(Kind::Service, target.service.clone()),
                section.clone(),
            );
            ports_of(&service)
                .iter()
                .all(|it| it.name.as_ref() != Some(section))
                .then(|| target.origin.at("sectionName").has(problem))
        });
        let of_trust =
            || -> Option<Fault> { (!trusts).then(|| origin.clone().has(GatewayProblem::NoAuthority)) };
        PolicyView {
            refusal: policy.refusal.clone().or(of_target).or_else(of_trust),
            faults,
            ancestors: self.ancestors.read(object, reads).into_iter().flatten().collect(),
        }
    }
}
