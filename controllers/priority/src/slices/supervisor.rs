//! Runs a session while slices may be written, and says why not otherwise.

use marline_kit::{Keeper, Runtime, Severity, Writer, lanes::Rate};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use super::{
    Inbox, Metrics, Signal, SliceSettings, View,
    clearance::{Clearance, Hold, Terms},
    session::Session,
    wipes::Wipes,
};
use crate::plan::OwnWriter;

pub struct Supervisor {
    pub runtime: Runtime,
    pub settings: SliceSettings,
    pub view: View,
    pub writer: Writer,
    pub keeper: Keeper,
    pub metrics: Metrics,
    pub report: watch::Sender<Option<OwnWriter>>,
}

/// What outlasts a session.
pub struct Memory {
    pub clearance: Clearance,
    pub wipes: Wipes,
}

impl Supervisor {
    pub async fn run(self, mut inbox: Inbox) {
        let mut memory = Memory { clearance: Clearance::new(), wipes: Wipes::default() };
        for number in 0u64.. {
            let terms = tokio::select! {
                biased;
                () = self.runtime.stopping() => return,
                terms = self.until_cleared(&mut memory, &mut inbox) => terms,
            };
            if number == 0 && self.view.has_lost_every_slice() {
                memory.wipes.record_unseen(Instant::now());
            }
            info!(capacity = terms.tuning.capacity, "writing CiliumEndpointSlices");
            Session::adopt(&self, &mut memory, terms).run(&mut inbox).await;
        }
    }

    pub fn rate(&self, terms: &Terms) -> Rate {
        let rate = terms.tuning.rates.at(self.view.nodes.keys().len());
        self.metrics.rate(rate);
        rate
    }

    /// Tells the policies' controller, and the log, for there may be no policy.
    pub fn publish(&self, state: Option<OwnWriter>) {
        if *self.report.borrow() == state {
            return;
        }
        if let Some(OwnWriter::Stopped(why) | OwnWriter::Hindered(why)) = &state {
            warn!(reason = why.reason, "{}", why.message);
        }
        self.report.send_replace(state);
    }

    /// Counts a new wipe. Its Event is about the slices' CRD, for there may be no policy.
    pub fn announce(&self, wipes: &mut Wipes) {
        if !self.runtime.leadership().is_held() || self.view.is_behind() || !wipes.take_news(Instant::now()) {
            return;
        }
        self.metrics.wiped();
        let (writer, crd, notice) = (self.writer.clone(), self.view.slice_crd(), Wipes::notice());
        if let Some(crd) = crd {
            tokio::spawn(async move {
                writer.event(&*crd, Severity::Warning, notice.reason, &notice.message).await;
            });
        }
    }

    async fn until_cleared(&self, memory: &mut Memory, inbox: &mut Inbox) -> Terms {
        let leadership = self.runtime.leadership();
        loop {
            let leading = leadership.is_held();
            let hold = match memory.clearance.ask(self) {
                Ok(terms) if leading => return terms,
                Ok(_) => Hold::default(),
                Err(hold) => hold,
            };
            self.metrics.depths(|_| 0);
            self.publish(hold.verdict.map(OwnWriter::Stopped));
            tokio::select! {
                () = self.until_setup_changes(&mut memory.wipes, inbox) => {}
                () = leadership.acquired(), if !leading => {}
                () = sleep(hold.ends_in.unwrap_or_default()), if hold.ends_in.is_some() => {}
            }
        }
    }

    async fn until_setup_changes(&self, wipes: &mut Wipes, inbox: &mut Inbox) {
        loop {
            match inbox.recv().await {
                Some(Signal::Setup) | None => return,
                // A migration's own rollout brings the first wipe, while we still wait for it to end.
                Some(Signal::Lost(slice)) => {
                    self.view.record_loss(wipes, slice);
                    self.announce(wipes);
                }
                // These can go unheard, as a session starts from the stores.
                Some(Signal::Endpoint(_) | Signal::Slice(_) | Signal::Namespace(_)) => {}
            }
        }
    }
}
