//! The jobs that make Envoy's fragments.

use marline_xds::{Termination, UpstreamProtocol};

use super::{Output, Planner};
use crate::{
    attach::Attachment,
    incremental::Reads,
    model::{Backend, FleetKey, ListenerId, Port},
    resolve::{self, BackendId},
    xds::{self, FLEET_FRAGMENT, Resolution},
};

impl Planner {
    pub(super) fn translate(&self, id: &ListenerId, reads: &Reads, output: &mut impl Output) -> Option<()> {
        let attachment = self.attachments.read(id, reads)?;
        let fleet = self.usable_fleet(&attachment.fleet, reads)?;
        output.fragment(
            &fleet.key,
            id,
            xds::fragment(fleet, attachment, &Reader { planner: self, attachment, reads }).as_ref(),
        );
        Some(())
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
}

struct Reader<'a> {
    planner: &'a Planner,
    attachment: &'a Attachment,
    reads: &'a Reads,
}

impl Resolution for Reader<'_> {
    fn protocol(&self, backend: &Backend) -> Option<UpstreamProtocol> {
        self.planner.protocols.read(&BackendId::of(self.attachment, backend).into(), self.reads).copied()
    }

    fn termination(&self) -> Option<Termination> {
        resolve::tls(&self.attachment.listener, |it| self.planner.certificates.read(it, self.reads))
            .termination
    }

    fn external_port(&self, port: Port) -> u16 {
        self.planner.external_port(&self.attachment.fleet, port, self.reads)
    }

    fn flow_share(&self) -> u32 {
        let share =
            (self.attachment.fleet.clone(), self.attachment.listener.origin.object.namespace().into());
        self.planner.flow_shares.read(&share, self.reads).copied().unwrap_or(1)
    }
}
