//! Every fault of a ListenerSet, for the commands. Its status tells only the worst, and only of what is served.

use std::sync::Arc;

use jiff::Timestamp;
use marline_api::listeners::ListenerSet;
use marline_kit::Key;

use super::Planner;
use crate::{
    attach::{Attachment, attach},
    incremental::Reads,
    model::{Fault, Kind, Object, Problem},
    resolve::{self, BackendId, ServiceIndex},
};

impl Planner {
    /// For each of a set's listeners. The caller must have recorded all that the set refers to.
    pub fn faults(&self, set: &ListenerSet, now: Timestamp) -> Vec<Vec<Fault>> {
        let (object, reads) = (Object::new(Kind::ListenerSet, Key::of(set)), Reads::default());
        let Some((mut view, decided)) = self.current(&object, &set.metadata).zip(self.decided.get(&object))
        else {
            return Vec::new();
        };
        for listener in view.listeners.iter_mut().filter(|it| it.decision.port.is_err()) {
            listener.tls = resolve::tls(listener.listener, |it: &_| self.certificates.read(it, &reads));
        }
        if let Some(fleet) = decided.tenant.fleet.as_ref().filter(|_| view.fleet.is_none()) {
            let attachments = attach(&decided.tenant, fleet, &decided.serving, &decided.decisions);
            for (listener, attachment) in view.listeners.iter_mut().zip(attachments) {
                listener.faults = self.faults_without_a_fleet(&attachment, &reads);
            }
        }
        view.faults(now).collect()
    }

    fn faults_without_a_fleet(&self, attachment: &Attachment, reads: &Reads) -> Vec<Fault> {
        let mut services = ServiceIndex::default();
        Self::faults_of_rules(attachment, |backend: BackendId| {
            let problems =
                services.resolve(self.observed.reading(reads), None, &backend).problems.into_iter();
            problems.map(move |it| Arc::new(Problem::Backend(backend.service.clone(), it)))
        })
    }
}
