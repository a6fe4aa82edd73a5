//! The jobs that find endpoints, and the record of the certificates that the caller read.

use std::sync::Arc;

use marline_kit::lean::Record;
use marline_xds::{UpstreamProtocol, Validity};

use super::{Output, Planner};
use crate::{
    incremental::Reads,
    model::{ListenerId, Problem, Reference},
    resolve::{BackendId, Found, Payload, check, weigh},
    xds::cluster_name,
};

impl Planner {
    /// Its endpoints go straight to the output, so that one which comes and goes costs nothing for each route.
    pub(super) fn resolve_backend(
        &mut self,
        backend: &Arc<BackendId>,
        reads: &Reads,
        output: &mut impl Output,
    ) -> bool {
        let is_used = self.backend_uses.count(backend) > 0;
        let fleet =
            self.fleets.read(&backend.fleet, reads).and_then(|it| it.as_ref().ok()).filter(|_| is_used);
        let mut resolved = fleet
            .map(|fleet| self.services.resolve(self.observed.reading(reads), fleet, backend))
            .unwrap_or_default();
        let problems: Box<[_]> = resolved
            .problems
            .drain(..)
            .map(|it| Problem::Backend(backend.service.clone(), it).into())
            .collect();
        let protocol = resolved.protocol;
        self.backend_problems.set(
            backend.clone(),
            Some(problems).filter(|it| !it.is_empty()),
            &mut self.jobs,
        );
        self.protocols.set(backend.clone(), protocol, &mut self.jobs);
        if backend.payload == Payload::Requests {
            output.endpoints(
                &backend.fleet,
                &cluster_name(backend),
                protocol.zip(Some(&weigh(&[(resolved, 1)]))),
            );
        }
        is_used
    }

    pub(super) fn resolve_stream(
        &mut self,
        id: &ListenerId,
        reads: &Reads,
        output: &mut impl Output,
    ) -> Option<()> {
        let attachment = self.attachments.read(id, reads).filter(|it| !it.listener.is_http())?;
        let fleet = self.fleets.read(&attachment.fleet, reads)?.as_ref().ok()?;
        let backends = attachment.backends().filter(|it| attachment.is_open && it.weight > 0);
        let resolved = backends.map(|it| {
            (
                self.services.resolve(self.observed.reading(reads), fleet, &BackendId::of(attachment, it)),
                it.weight,
            )
        });
        let endpoints = weigh(&resolved.filter(|(it, _)| it.protocol.is_some()).collect::<Vec<_>>());
        output.endpoints(&fleet.key, id, attachment.port.map(|_| (UpstreamProtocol::Plain, &endpoints)));
        Some(())
    }

    /// Takes what the caller found at one of the references that [`Planner::begin`] returned.
    pub fn record(&mut self, reference: &Reference, found: Found<'_>) {
        match found.version() {
            Some(version) => self.certificate_versions.insert(reference.clone(), version),
            None => self.certificate_versions.remove(reference),
        };
        let checked = check(reference, found, self.certificates.get(reference));
        self.certificates.set(reference.clone(), Some(checked), &mut self.jobs);
    }

    /// The version that was last recorded. The inner `None` is an absence or an error.
    #[expect(clippy::option_option, reason = "the two absences differ")]
    pub(crate) fn recorded(&self, reference: &Reference) -> Option<Option<&Record>> {
        self.certificates.get(reference).map(|_| self.certificate_versions.get(reference))
    }

    pub(crate) fn validity(&self, reference: &Reference) -> Option<Validity> {
        self.certificates.get(reference)?.validity()
    }
}
