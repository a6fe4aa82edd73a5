//! One spell of writing: from signals, through the lanes, to the API server.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    ops::ControlFlow,
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use marline_kit::{
    Edit, Error, Key, Obstacle, Reason, Verdict, Version,
    lanes::{Lane, Lanes, Turn},
};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{Instrument, debug, info_span, warn};

use super::{
    Inbox, Signal, SliceName, Supervisor,
    losses::Losses,
    placement::{Placement, Write},
    schema::Fields,
};
use crate::{failures::Failures, plan::OwnWriter};

/// Enough to reach the limit on a slow API server. A slice itself is never written twice at once.
const WRITES_AT_ONCE: usize = 8;

/// For some seconds after a CRD gains a field, writes and open watches still prune it by the old schema.
const SCHEMA_SETTLES: Duration = Duration::from_secs(10);

type Ended = (Turn<SliceName>, Result<(), Obstacle>);

pub struct Session<'a> {
    supervisor: &'a Supervisor,
    fields: Fields,
    placement: Placement,
    lanes: Lanes<SliceName>,
    writes: FuturesUnordered<BoxFuture<'a, Ended>>,
    losses: Losses,
    failures: Failures<SliceName>,
    /// Contested slices, each ready when its truce ends. Until then they take no tokens.
    truces: FuturesUnordered<BoxFuture<'a, SliceName>>,
    /// Slices that are out of date and paused, contested or refused.
    hindered: BTreeMap<SliceName, Verdict>,
    /// When to start over with the fields that the CRD has gained.
    ends_at: Option<Instant>,
}

impl<'a> Session<'a> {
    pub fn adopt(supervisor: &'a Supervisor, fields: Fields) -> Self {
        let (view, seed) = (&supervisor.view, RandomState::new().hash_one(()));
        let mut session = Self {
            supervisor,
            fields,
            placement: Placement::adopt(&view.endpoints, &view.slices, fields, seed),
            lanes: Lanes::new(supervisor.rate(), supervisor.settings.discipline),
            writes: FuturesUnordered::new(),
            losses: Losses::default(),
            failures: Failures::default(),
            truces: FuturesUnordered::new(),
            hindered: BTreeMap::new(),
            ends_at: None,
        };
        for slice in session.placement.slices() {
            session.queue_if_stale(slice);
        }
        session
    }

    /// Runs until the operator stops, the Lease is lost, writing is no longer cleared, or the CRD's fields change.
    pub async fn run(mut self, inbox: &mut Inbox) {
        let leadership = self.supervisor.runtime.leadership();
        let mut lost = std::pin::pin!(leadership.lost());
        let mut stopping = std::pin::pin!(self.supervisor.runtime.stopping());
        loop {
            self.supervisor.metrics.depths(|lane| self.lanes.depth(lane));
            let hindrance = self.hindered.values().next().cloned();
            self.supervisor.publish(Some(hindrance.map_or(OwnWriter::Writing, OwnWriter::Hindered)));
            tokio::select! {
                // Signals before turns: a turn must not start on news that has yet to be heard.
                biased;
                () = &mut lost => break,
                () = &mut stopping => break,
                () = sleep_until(self.ends_at.unwrap_or_else(Instant::now)), if self.ends_at.is_some() => break,
                Some((turn, result)) = self.writes.next() => self.end(turn, result),
                Some(slice) = self.truces.next() => self.queue_if_stale(slice),
                Some(signal) = inbox.recv() => if self.hear(signal).is_break() { break },
                turn = self.lanes.next(), if self.writes.len() < WRITES_AT_ONCE => self.start(turn),
            }
        }
        // The next session must find these in the store.
        self.writes.count().await;
    }

    fn hear(&mut self, signal: Signal) -> ControlFlow<()> {
        match signal {
            Signal::Endpoint(key) => {
                if let Some(slice) = self.placement.place(&key) {
                    self.queue(slice);
                }
            }
            Signal::Slice(slice) => self.slice_changed(slice),
            Signal::Namespace(name) => {
                let lane = self.supervisor.view.lane(&name);
                self.placement.slices_of(&name).for_each(|slice| self.lanes.move_to(slice, lane));
            }
            Signal::Setup => match self.supervisor.clearance() {
                Ok(fields) if fields.includes(self.fields) => {
                    self.lanes.set_rate(self.supervisor.rate());
                    let renewal = || Instant::now() + SCHEMA_SETTLES;
                    self.ends_at = self.ends_at.or((fields != self.fields).then(renewal));
                }
                _ => return ControlFlow::Break(()),
            },
        }
        ControlFlow::Continue(())
    }

    fn queue(&mut self, slice: SliceName) {
        let lane =
            self.placement.namespace_of(&slice).map_or(Lane::Standard, |it| self.supervisor.view.lane(it));
        self.lanes.add(slice, lane);
    }

    fn slice_changed(&mut self, slice: SliceName) {
        let is_gone = self.supervisor.view.slices.get(&Key::cluster(&slice)).is_none();
        match is_gone.then(|| self.losses.record(&slice, Instant::now())).flatten() {
            Some(truce) if self.review(&slice).is_some() => {
                let message = format!(
                    "something keeps deleting CiliumEndpointSlice {slice}: find it in the audit log and stop it; \
                     cilium-operator 1.19 does so at each start"
                );
                self.hindered.insert(slice.clone(), Verdict::stalled(Reason::FieldContested, message));
                self.call_truce(slice, truce);
            }
            _ => self.queue_if_stale(slice),
        }
    }

    fn call_truce(&mut self, slice: SliceName, lasts: Duration) {
        self.truces.push(Box::pin(sleep(lasts).map(|()| slice)));
    }

    /// The echo of our own write, for one, is not queued.
    fn queue_if_stale(&mut self, slice: SliceName) {
        if self.review(&slice).is_some() {
            self.queue(slice);
        }
    }

    fn review(&mut self, slice: &SliceName) -> Option<Write> {
        match self.placement.review(slice) {
            Some(write) if write.is_paused() => self.hinder(slice, &Obstacle::Paused),
            Some(write) => return Some(write),
            None => self.is_well(slice),
        }
        None
    }

    fn is_well(&mut self, slice: &SliceName) {
        self.hindered.remove(slice);
        self.failures.forget(slice);
    }

    fn hinder(&mut self, slice: &SliceName, obstacle: &Obstacle) {
        let verdict = obstacle.verdict(format!("CiliumEndpointSlice {slice}"), "endpoints");
        self.hindered.extend(verdict.map(|verdict| (slice.clone(), verdict)));
    }

    fn start(&mut self, turn: Turn<SliceName>) {
        let Some(write) = self.review(&turn.key) else { return self.lanes.finish(turn) };
        self.lanes.spend(&turn);
        if matches!(write, Write::Delete(_)) {
            self.losses.forgive(&turn.key);
        }
        let supervisor = self.supervisor;
        supervisor.metrics.started(turn.lane, turn.since.elapsed(), write.entries());
        let span =
            info_span!("reconcile", controller = "slices", key = &*turn.key, lane = <&str>::from(turn.lane));
        self.writes.push(Box::pin(async move { (turn, send(supervisor, write).await) }.instrument(span)));
    }

    fn end(&mut self, turn: Turn<SliceName>, result: Result<(), Obstacle>) {
        self.supervisor.metrics.ended(turn.lane, &result);
        let slice = turn.key.clone();
        match &result {
            Ok(()) => self.is_well(&slice),
            Err(obstacle) => {
                let mut obstacle = obstacle.clone();
                self.failures.judge(&slice, &mut obstacle);
                self.hinder(&slice, &obstacle);
            }
        }
        match result {
            Err(Obstacle::Failed(error)) => {
                if matches!(error, Error::Stale | Error::NotLeader) {
                    debug!(%slice, %error, "will retry");
                } else {
                    warn!(%slice, %error, "a slice was not written; will retry");
                }
                self.lanes.retry(turn);
            }
            Err(Obstacle::Contested { retry_in, .. }) => {
                self.lanes.finish(turn);
                self.call_truce(slice, retry_in);
            }
            Ok(()) | Err(Obstacle::Paused) => {
                self.lanes.finish(turn);
                // If the watch was down, no signal may ever come for this write.
                self.queue_if_stale(slice);
            }
        }
    }
}

/// Makes a write, and waits until the store shows it.
async fn send(Supervisor { writer, keeper, view, .. }: &Supervisor, write: Write) -> Result<(), Obstacle> {
    match write {
        Write::Create(slice) => {
            view.slices.shows(writer.create(&*slice).await.map_err(Obstacle::Failed)?).await;
        }
        Write::Update { observed, namespace, entries } => {
            let edit = Edit::Merge(json!({ "namespace": namespace, "endpoints": entries }));
            let version = keeper.write(&*observed, edit).await?;
            // No event would follow, so nothing else would try again.
            if version == Version::of(&observed.metadata) {
                let why = "the change was dropped, by the CRD's schema or by a webhook";
                return Err(Obstacle::Failed(Error::Refused(why.into())));
            }
            view.slices.shows(version).await;
        }
        Write::Delete(observed) => {
            writer.delete(&*observed).await.map_err(Obstacle::Failed)?;
            view.slices.shows_end_of(&observed).await;
        }
    }
    Ok(())
}
