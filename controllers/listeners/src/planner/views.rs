//! Gathers what a tenant's status is made from. Whatever that reads decides when the status is due.

use std::{collections::HashSet, sync::Arc};

use super::Planner;
use crate::{
    attach::Attachment,
    claims::Decision,
    incremental::Reads,
    model::{BackendProblem, Fault, Kind, Listener, Object, Problem},
    resolve::{self, BackendId},
    status::{ListenerView, TenantView},
};

impl Planner {
    pub(super) fn announce(&mut self, object: &Object, reads: &Reads) -> bool {
        self.effects.report_on(object);
        let fleet = self.decided.get(object).and_then(|it| it.tenant.fleet.clone());
        fleet
            .iter()
            .filter(|_| object.kind() != Kind::ListenerSet)
            .for_each(|it| self.effects.record_claims_on(it));
        match object.kind() {
            Kind::ListenerSet | Kind::Service => self.view(object, reads).is_some(),
            _ => self.announce_gateway_api(object, reads),
        }
    }

    pub(super) fn view(&self, object: &Object, reads: &Reads) -> Option<TenantView<'_>> {
        self.view_of(object, reads, |_| true)
    }

    /// With only some of its listeners.
    pub(super) fn view_of(
        &self,
        object: &Object,
        reads: &Reads,
        is_wanted: impl Fn(&Listener) -> bool,
    ) -> Option<TenantView<'_>> {
        let decided = self.decided.read(object, reads)?;
        let (tenant, key) = (&*decided.tenant, decided.tenant.fleet.as_ref());
        Some(TenantView {
            tenant,
            serving: &decided.serving,
            fleet: key.and_then(|key| self.usable_fleet(key, reads)),
            addresses: key.and_then(|key| self.addresses.read(key, reads)),
            has_no_envoys: key.is_some_and(|key| self.without_envoys.read(key, reads).is_some()),
            listeners: tenant
                .listeners
                .iter()
                .zip(&decided.decisions)
                .filter(|(listener, _)| is_wanted(listener))
                .map(|(listener, it)| self.listener_view(listener, it, reads))
                .collect(),
        })
    }

    fn listener_view<'a>(
        &'a self,
        listener: &'a Listener,
        decision: &'a Decision,
        reads: &Reads,
    ) -> ListenerView<'a> {
        let attachment = self.attachments.read(&listener.id, reads);
        let port = attachment.and_then(|it| Some((it.fleet.clone(), it.port?.port)));
        let open = port.as_ref().and_then(|port| self.open_ports.read(port, reads));
        let problems =
            |backend| self.backend_problems.read(&Arc::new(backend), reads).into_iter().flatten().cloned();
        ListenerView {
            listener,
            decision,
            open,
            trouble: port
                .as_ref()
                .filter(|_| open.is_none())
                .and_then(|(fleet, _)| self.port_trouble.read(fleet, reads)),
            permits_insecure: attachment.is_some_and(|it| it.rules.iter().any(|rule| rule.permit_insecure)),
            tls: attachment
                .filter(|it| it.has_certificates_read())
                .map(|_| resolve::tls(listener, |it: &_| self.certificates.read(it, reads)))
                .unwrap_or_default(),
            faults: attachment.map(|it| Self::faults_of_rules(it, problems)).unwrap_or_default(),
        }
    }

    /// A backend's faults are placed where it is first named.
    pub(super) fn faults_of_rules<All: Iterator<Item = Arc<Problem>>>(
        attachment: &Attachment,
        mut problems_of: impl FnMut(BackendId) -> All,
    ) -> Vec<Fault> {
        let mut backends: Vec<_> = attachment.backends().collect();
        backends.sort_by_key(|it| it.origin.field);
        let (mut faults, mut seen) = (attachment.faults.to_vec(), HashSet::new());
        for backend in backends.into_iter().filter(|it| seen.insert((&it.service, it.port, it.weight > 0))) {
            let problems = problems_of(BackendId::of(&attachment.upstream(), backend));
            let matters = |it: &Arc<Problem>| {
                backend.weight > 0 || !matches!(**it, Problem::Backend(_, BackendProblem::NoEndpoints(_)))
            };
            faults.extend(problems.filter(matters).map(|problem| backend.origin.clone().has(problem)));
        }
        faults
    }
}
