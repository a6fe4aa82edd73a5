//! What a session makes of each change that the watches see.

use std::{ops::ControlFlow, time::Duration};

use marline_kit::{Key, Reason, Verdict};
use tokio::time::Instant;

use super::Session;
use crate::slices::{Signal, SliceName, placement::Write};

/// For some seconds after a CRD gains a field, writes and open watches still prune it by the old schema.
const SCHEMA_SETTLES: Duration = Duration::from_secs(10);

impl Session<'_> {
    pub(super) fn hear(&mut self, signal: Signal) -> ControlFlow<()> {
        match signal {
            Signal::Endpoint(key) => {
                if let Some(slice) = self.placement.place(&key) {
                    self.queue(slice);
                }
            }
            Signal::Slice(slice) => self.slice_changed(slice),
            Signal::Lost(slice) => self.slice_lost(slice),
            Signal::Namespace(name) => {
                let lane = self.supervisor.view.lane(&name);
                self.placement.slices_of(&name).for_each(|slice| self.lanes.move_to(slice, lane));
            }
            Signal::Setup => return self.setup_changed(),
        }
        ControlFlow::Continue(())
    }

    fn setup_changed(&mut self) -> ControlFlow<()> {
        let Ok(terms) = self.memory.clearance.ask(self.supervisor) else { return ControlFlow::Break(()) };
        if !terms.fields.entry.includes(&self.terms.fields.entry)
            || terms.tuning.capacity != self.terms.tuning.capacity
        {
            return ControlFlow::Break(());
        }
        self.lanes.set_rate(self.supervisor.rate(&terms));
        self.ends_at =
            self.ends_at.or((terms.fields != self.terms.fields).then(|| Instant::now() + SCHEMA_SETTLES));
        self.terms.tuning = terms.tuning;
        ControlFlow::Continue(())
    }

    fn slice_lost(&mut self, slice: SliceName) {
        let view = &self.supervisor.view;
        if matches!(self.review(&slice), Some(Write::Create(_))) {
            self.missing.insert(slice.clone());
        } else if view.slices.get(&Key::cluster(&slice)).is_none() {
            // Its entries were duplicates.
            return;
        }
        view.record_loss(&mut self.memory.wipes, slice);
    }

    fn slice_changed(&mut self, slice: SliceName) {
        let is_gone = self.supervisor.view.slices.get(&Key::cluster(&slice)).is_none();
        match is_gone.then(|| self.losses.record(&slice, Instant::now())).flatten() {
            Some(truce) if self.review(&slice).is_some() => {
                let message = format!(
                    "something keeps deleting CiliumEndpointSlice {slice}: find it in the audit log and stop it; \
                     if that is cilium-operator, apply config/slice-guard"
                );
                self.hindered.insert(slice.clone(), Verdict::stalled(Reason::FieldContested, message));
                self.call_truce(slice, truce);
            }
            _ => self.queue_if_stale(slice),
        }
    }
}
