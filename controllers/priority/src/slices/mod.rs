//! Turns CiliumEndpoints into CiliumEndpointSlices, priority namespaces first.
//!
//! The watches fill a [`View`] and send a [`Signal`] for each change. While this replica leads and the
//! [`guard`] sees no second writer, a [`Session`](session::Session) keeps the [`placement`] of endpoints in
//! slices and queues each slice that is out of date. What to write is worked out when the slice's turn
//! comes, so one write carries every change up to then. Nothing is remembered between sessions: the slices
//! themselves are the record.

mod entry;
mod guard;
mod losses;
mod metadata;
mod metrics;
mod placement;
mod rates;
mod schema;
mod session;
mod supervisor;
mod view;

use std::sync::Arc;

use marline_kit::{Keeper, Key, Runtime, lanes::Discipline};
pub use rates::{RateSteps, RateStepsError};
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use self::{metrics::Metrics, supervisor::Supervisor, view::View};
use crate::{
    author::SLICE_MANAGER,
    plan::{Observed, OwnWriter},
};

/// How slices are written.
#[derive(Debug, Clone)]
pub struct SliceSettings {
    /// The rate limit, by the number of nodes.
    pub rates: RateSteps,
    /// How the two lanes share it.
    pub discipline: Discipline,
}

type SliceName = Arc<str>;

/// What changed. The stores show it already.
pub enum Signal {
    Endpoint(Key),
    Slice(SliceName),
    /// A namespace's annotation.
    Namespace(String),
    /// Something that decides whether and how fast we write: a CRD, Cilium's settings, the number of nodes.
    Setup,
}

/// Sends signals to the slice writer, if there is one.
#[derive(Clone)]
pub struct Signals(mpsc::UnboundedSender<Signal>);

type Inbox = mpsc::UnboundedReceiver<Signal>;

impl Signals {
    pub fn send(&self, signal: Signal) {
        let _ = self.0.send(signal);
    }
}

pub fn signals() -> (Signals, Inbox) {
    let (sender, inbox) = mpsc::unbounded_channel();
    (Signals(sender), inbox)
}

pub fn spawn(
    runtime: &Runtime,
    settings: SliceSettings,
    observed: &Observed,
    (signals, inbox): (Signals, Inbox),
    report: watch::Sender<Option<OwnWriter>>,
) {
    let view = View::new(observed.clone());
    view.watch(runtime, &signals, settings.rates.depend_on_nodes());
    let metrics = Metrics::new(&view);
    let writer = runtime.writer(SLICE_MANAGER);
    let keeper = Keeper::new(writer.clone());
    let supervisor = Supervisor {
        started: Instant::now(),
        behind: marline_kit::Patience::new(crate::failures::PASSES_WITHIN),
        runtime: runtime.clone(),
        settings,
        view,
        writer,
        keeper,
        metrics,
        report,
    };
    runtime.spawn_worker("slice-writer", supervisor.run(inbox));
}
