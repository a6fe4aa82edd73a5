//! The jobs that make Envoy's fragments.

use std::sync::Arc;

use marline_xds::model::{Cluster, DownstreamTls};

use super::{Job, Output, Planner};
use crate::{
    attach::{Attachment, HostId, Upstream, outranked},
    incremental::Reads,
    model::{Backend, Fault, FleetKey, Port},
    resolve::{self, BackendId},
    xds::{self, FLEET_FRAGMENT, Resolution, cluster_name},
};

impl Planner {
    pub(super) fn translate(&mut self, id: &HostId, reads: &Reads, output: &mut impl Output) -> bool {
        let (mut place, mut rivals) = (None, None);
        if let Some(host) = self.host(id, reads) {
            let attachment = host.attachment;
            if let Some(fleet) = self.usable_fleet(&attachment.fleet, reads) {
                let reader = Reader { planner: self, attachment, upstream: attachment.upstream(), reads };
                output.fragment(&fleet.key, id, xds::fragment(fleet, &host, &reader).as_ref());
            }
            // What is of a listener itself goes with its attachment.
            place = (!host.is_own()).then(|| (attachment.fleet.clone(), attachment.listener.is_http()));
            rivals = self.members.get(id).map(|_| outranked(&host.entries)).filter(|it| !it.is_empty());
        }
        self.outranked.set(id.clone(), rivals, &mut self.jobs);
        if self.placed.get(id) != place.as_ref() {
            if let Some((fleet, _)) = self.placed.remove(id) {
                if place.as_ref().is_none_or(|(now, _)| *now != fleet) {
                    output.fragment(&fleet, id, None);
                }
                output.endpoints(&fleet, id, None);
            }
            if place.as_ref().is_some_and(|(_, is_http)| !is_http) {
                self.jobs.add(Job::StreamEndpoints(id.clone()));
            }
            self.placed.extend(place.map(|it| (id.clone(), it)));
        }
        self.members.get(id).is_some() || self.attachments.get(id).is_some()
    }

    pub(super) fn translate_fleet(&self, key: &FleetKey, reads: &Reads, output: &mut impl Output) -> bool {
        let fragment = self
            .usable_fleet(key, reads)
            .and_then(|fleet| xds::of_fleet(fleet, |port| self.external_port(key, port, reads)));
        output.fragment(key, &FLEET_FRAGMENT.into(), fragment.as_ref());
        self.fleets.get(key).is_some()
    }

    fn external_port(&self, fleet: &FleetKey, port: Port, reads: &Reads) -> u16 {
        self.open_ports.read(&(fleet.clone(), port), reads).and_then(|it| it.external).unwrap_or(port.number)
    }

    /// `None` for a backend that is to get no traffic at all, or an error if its TLS is why.
    pub(super) fn cluster(
        &self,
        upstream: &Upstream,
        backend: &Backend,
        reads: &Reads,
    ) -> Result<Option<Cluster>, Fault> {
        let id = Arc::new(BackendId::of(upstream, backend));
        let Some(&protocol) = self.protocols.read(&id, reads).filter(|_| !backend.is_refused) else {
            return Ok(None);
        };
        let tls = backend.tls.as_ref().zip(upstream.identity.as_ref()).map(|(tls, identity)| {
            resolve::upstream_tls(&backend.origin, tls, identity, |it: &_| self.certificates.read(it, reads))
        });
        Ok(Some(Cluster { tls: tls.transpose()?.map(Arc::new), ..Cluster::new(cluster_name(&id), protocol) }))
    }
}

struct Reader<'a> {
    planner: &'a Planner,
    attachment: &'a Attachment,
    upstream: Upstream,
    reads: &'a Reads,
}

impl Resolution for Reader<'_> {
    fn cluster(&self, backend: &Backend) -> Option<Cluster> {
        self.planner.cluster(&self.upstream, backend, self.reads).ok().flatten()
    }

    fn termination(&self) -> Option<DownstreamTls> {
        resolve::tls(&self.attachment.listener, |it: &_| self.planner.certificates.read(it, self.reads))
            .termination
    }

    fn external_port(&self, port: Port) -> u16 {
        self.planner.external_port(&self.attachment.fleet, port, self.reads)
    }

    fn flow_share(&self) -> u32 {
        let share = (self.attachment.fleet.clone(), self.attachment.listener.namespace().into());
        self.planner.flow_shares.read(&share, self.reads).copied().unwrap_or(1)
    }
}
