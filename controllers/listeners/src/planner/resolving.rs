//! The jobs that find endpoints, and the record of the certificates that the caller read.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use marline_api::listeners::Protocol;
use marline_kit::lean::Record;
use marline_xds::{UpstreamProtocol, Validity};

use super::{Output, Planner};
use crate::{
    attach::HostId,
    incremental::Reads,
    model::{Problem, Reference},
    resolve::{BackendId, Found, Resolved, check, weigh},
    xds::cluster_name,
};

/// Where the share of a UDPRoute's invalid backend goes, as Envoy's UDP proxy cannot drop one: its own discard port.
const DISCARD: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9);

impl Planner {
    /// Its endpoints go straight to the output, so that one which comes and goes costs nothing for each route.
    pub(super) fn resolve_backend(
        &mut self,
        backend: &Arc<BackendId>,
        reads: &Reads,
        output: &mut impl Output,
    ) -> bool {
        let is_used = self.backend_uses.count(backend) > 0;
        let fleet = self.fleets.read(&backend.fleet, reads).and_then(|it| it.as_ref().ok());
        let resolve = || self.services.resolve(self.observed.reading(reads), fleet, backend);
        let mut resolved = is_used.then(resolve).unwrap_or_default();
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
        if backend.is_cluster() {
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
        id: &HostId,
        reads: &Reads,
        output: &mut impl Output,
    ) -> Option<()> {
        let mut services = std::mem::take(&mut self.services);
        let host = self.host(id, reads).filter(|it| !it.attachment.listener.is_http())?;
        let (attachment, upstream) = (host.attachment, host.attachment.upstream());
        let fleet = self.usable_fleet(&attachment.fleet, reads)?;
        let discards = attachment.listener.gateway.is_some() && attachment.listener.protocol == Protocol::Udp;
        let backends = host.stream_backends().map(|it| (it, BackendId::of(&upstream, it)));
        let resolved = backends.filter(|(_, id)| !id.is_cluster()).filter_map(|(it, id)| {
            let resolved =
                (!it.is_refused).then(|| services.resolve(self.observed.reading(reads), Some(fleet), &id));
            let discarded =
                || discards.then(|| Resolved { addresses: [DISCARD].into(), ..Resolved::default() });
            Some((resolved.filter(|it| it.protocol.is_some()).or_else(discarded)?, it.weight))
        });
        let endpoints = weigh(&resolved.collect::<Vec<_>>());
        output.endpoints(&fleet.key, id, attachment.port.map(|_| (UpstreamProtocol::Plain, &endpoints)));
        self.services = services;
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
