//! Turns CiliumEndpoints into CiliumEndpointSlices, priority namespaces first.
//!
//! The watches fill a [`View`] and send a [`Signal`] for each change. While this replica leads and has
//! [`clearance`], for which the [`guard`] must see no second writer,
//! a [`Session`](session::Session) keeps the [`placement`] of endpoints in
//! slices and queues each slice that is out of date. What to write is worked out when the slice's turn
//! comes, so one write carries every change up to then. No placement outlasts its session: the slices
//! themselves are the record.

mod clearance;
mod entry;
mod guard;
mod losses;
mod metadata;
mod metrics;
mod placement;
mod rates;
mod schema;
mod session;
mod shape;
mod supervisor;
mod tuning;
mod view;
mod watches;
mod wipes;

use std::sync::Arc;

use marline_kit::{Keeper, Key, Runtime, lanes::Discipline};
pub use rates::{RateSteps, RateStepsError};
use tokio::sync::{mpsc, watch};

use self::{metrics::Metrics, supervisor::Supervisor, view::View};
use crate::{
    author::SLICE_MANAGER,
    plan::{Observed, OwnWriter},
};

/// How slices are written.
#[derive(Debug, Clone)]
pub struct SliceSettings {
    /// The rate limit, by the number of nodes. Without one, Cilium's applies.
    pub rates: Option<RateSteps>,
    /// How the two lanes share it.
    pub discipline: Discipline,
}

type SliceName = Arc<str>;

/// What changed. The stores show it already.
pub enum Signal {
    Endpoint(Key),
    Slice(SliceName),
    /// A slice that held some endpoint is deleted, or about to be.
    Lost(SliceName),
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
    watches::start(&view, runtime, &signals, settings.rates.as_ref().is_none_or(RateSteps::depend_on_nodes));
    let metrics = Metrics::new(&view);
    let writer = runtime.writer(SLICE_MANAGER);
    let keeper = Keeper::new(writer.clone());
    let supervisor = Supervisor { runtime: runtime.clone(), settings, view, writer, keeper, metrics, report };
    runtime.spawn_worker("slice-writer", supervisor.run(inbox));
}
