//! Decides whether slices may be written, runs a session while they may, and says why not otherwise.

use std::time::Duration;

use jiff::Timestamp;
use marline_api::priority::Reason;
use marline_kit::{Keeper, Patience, Runtime, Verdict, Writer, lanes::Rate};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use super::{Inbox, Metrics, Signal, SliceSettings, View, guard, schema::Fields, session::Session};
use crate::plan::OwnWriter;

/// For this long, statuses stand while the watches load, so that a restart changes none.
const USUAL_START: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub struct Supervisor {
    pub started: Instant,
    /// For how long a watch has been broken.
    pub behind: Patience<()>,
    pub runtime: Runtime,
    pub settings: SliceSettings,
    pub view: View,
    pub writer: Writer,
    pub keeper: Keeper,
    pub metrics: Metrics,
    pub report: watch::Sender<Option<OwnWriter>>,
}

/// Why nothing may be written.
#[derive(Default)]
pub struct Hold {
    /// Absent while it is too early to say.
    verdict: Option<Verdict>,
    ends_in: Option<Duration>,
}

impl Supervisor {
    pub async fn run(self, mut inbox: Inbox) {
        loop {
            let fields = tokio::select! {
                biased;
                () = self.runtime.stopping() => return,
                fields = self.until_cleared(&mut inbox) => fields,
            };
            info!(?fields, "writing CiliumEndpointSlices");
            Session::adopt(&self, fields).run(&mut inbox).await;
        }
    }

    pub fn clearance(&self) -> Result<Fields, Hold> {
        if let Some(kind) = self.view.loading() {
            let message = format!(
                "marline writes no slices until it has listed {kind}: see its log, and check that the \
                 ClusterRole marline-slice-writer is bound"
            );
            let is_late = self.started.elapsed() > USUAL_START;
            let verdict = is_late.then(|| Verdict::waiting(Reason::WriterStarting, message));
            return Err(Hold { verdict, ends_in: Some(LOOK_AGAIN) });
        }
        let is_behind = self.view.is_behind();
        let ends_in = self.behind.left(&(), is_behind);
        if is_behind {
            let message = "marline writes no slices while one of its watches is broken: see its log, and check that \
                           the ClusterRole marline-slice-writer is bound";
            let verdict = ends_in.is_none().then(|| Verdict::waiting(Reason::WriterStarting, message));
            return Err(Hold { verdict, ends_in });
        }
        let conflict = guard::conflict(&self.view, Timestamp::now());
        self.metrics.conflict(conflict.is_some());
        if let Some(guard::Conflict { message, ends_in }) = conflict {
            return Err(Hold { verdict: Some(Verdict::stalled(Reason::WriterConflict, message)), ends_in });
        }
        self.view.fields().map_err(|crd| {
            let message = format!(
                "marline cannot write slices without the CRD {crd}: install it from your Cilium release"
            );
            Hold {
                verdict: Some(Verdict::waiting(marline_kit::Reason::DependencyMissing, message)),
                ends_in: None,
            }
        })
    }

    pub fn rate(&self) -> Rate {
        let rate = self.settings.rates.at(self.view.nodes.keys().len());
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

    async fn until_cleared(&self, inbox: &mut Inbox) -> Fields {
        let leadership = self.runtime.leadership();
        loop {
            let leading = leadership.is_held();
            let hold = match self.clearance() {
                Ok(fields) if leading => return fields,
                Ok(_) => Hold::default(),
                Err(hold) => hold,
            };
            self.metrics.depths(|_| 0);
            self.publish(hold.verdict.map(OwnWriter::Stopped));
            // Other signals can go unheard, as a session starts from the stores.
            let setup_changes = async { while !matches!(inbox.recv().await, Some(Signal::Setup) | None) {} };
            tokio::select! {
                () = setup_changes => {}
                () = leadership.acquired(), if !leading => {}
                () = sleep(hold.ends_in.unwrap_or_default()), if hold.ends_in.is_some() => {}
            }
        }
    }
}
