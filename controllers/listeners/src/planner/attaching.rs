//! The job that attaches a tenant's rules to its listeners, and counts what those use.

use std::{collections::HashMap, sync::Arc};

use marline_kit::Key;

use super::{Job, Output, Planner};
use crate::{
    attach::{Attachment, attach},
    incremental::Reads,
    model::{ListenerId, Object},
    resolve::BackendId,
    status::MANY_TLS_HOSTS,
    xds::{flow_share, takes_flow_share},
};

impl Planner {
    pub(super) fn attach(&mut self, object: &Object, reads: &Reads, output: &mut impl Output) -> bool {
        let decided = self.decided.read(object, reads);
        let on_fleet =
            decided.and_then(|it| Some((it, &self.usable_fleet(it.tenant.fleet.as_ref()?, reads)?.key)));
        let all = on_fleet
            .into_iter()
            .flat_map(|(it, fleet)| attach(&it.tenant, fleet, &it.serving, &it.decisions));
        let mut new: HashMap<_, _> = all.map(|it| (it.listener.id.clone(), Some(Box::new(it)))).collect();
        let tenant = decided.map(|it| it.tenant.clone());
        let lives = tenant.is_some();
        for listener in self.attached.remove(object).iter().flat_map(|it| &it.listeners) {
            new.entry(listener.id.clone()).or_default();
        }
        self.attached.extend(tenant.map(|it| (object.clone(), it)));
        for (id, attachment) in new {
            self.replace(id, attachment, output);
        }
        lives
    }

    fn replace(&mut self, id: ListenerId, attachment: Option<Box<Attachment>>, output: &mut impl Output) {
        let (old, new) = (self.attachments.get(&id).map(|it| &**it), attachment.as_deref());
        if old != new {
            if let Some(old) = old.filter(|old| {
                new.is_none_or(|new| {
                    (&new.fleet, new.listener.is_http()) != (&old.fleet, old.listener.is_http())
                })
            }) {
                output.fragment(&old.fleet, &id, None);
                output.endpoints(&old.fleet, &id, None);
            }
            if let Some(new) = new {
                self.jobs.add(Job::Fragment(id.clone()));
                if !new.listener.is_http() {
                    self.jobs.add(Job::StreamEndpoints(id.clone()));
                }
            }
            self.backend_uses
                .replace(backends(old), backends(new))
                .into_iter()
                .for_each(|it| self.jobs.add(Job::Backend(it)));

            let [before, now] = [old, new].map(|it| {
                it.filter(|it| it.has_certificates_read())
                    .into_iter()
                    .flat_map(|it| it.listener.references())
                    .cloned()
            });
            self.to_read.extend(self.reference_uses.replace(before, now));

            let [old, new] = [old, new].map(|it| it.filter(|it| it.port.is_some()));
            let [before, now] = [old, new].map(|it| {
                it.filter(|it| takes_flow_share(&it.listener))
                    .map(|it| (it.fleet.clone(), it.listener.namespace().into()))
            });
            self.udp_listeners.replace(before.clone(), now.clone());
            for share in before.into_iter().chain(now) {
                let count = self.udp_listeners.count(&share);
                self.flow_shares.set(share, (count > 0).then(|| flow_share(count)), &mut self.jobs);
            }

            let [before, now] =
                [old, new].map(|it| it.filter(|it| it.listener.tls.is_some()).map(|it| it.fleet.clone()));
            self.tls_hosts.replace(before.clone(), now.clone());
            let near_the_limit =
                before.iter().chain(&now).filter(|it| self.tls_hosts.count(it).abs_diff(MANY_TLS_HOSTS) <= 1);
            self.effects.fleets.extend(near_the_limit.map(|it| Key::clone(it)));
        }
        self.attachments.set(id, attachment, &mut self.jobs);
    }
}

fn backends(attachment: Option<&Attachment>) -> impl Iterator<Item = Arc<BackendId>> {
    attachment
        .into_iter()
        .flat_map(|it| it.backends().map(|backend| BackendId::of(&it.upstream(), backend).into()))
}
