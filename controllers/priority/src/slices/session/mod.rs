//! One spell of writing: from signals, through the lanes, to the API server.

mod signals;
mod turns;

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use marline_kit::{
    Key, Obstacle, Verdict,
    lanes::{Lane, Lanes, Turn},
};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Inbox, SliceName, Supervisor,
    clearance::Terms,
    losses::Losses,
    placement::{Placement, Write},
    supervisor::Memory,
};
use crate::{failures::Failures, plan::OwnWriter};

/// Enough to reach the limit on a slow API server. A slice itself is never written twice at once.
const WRITES_AT_ONCE: usize = 8;

type Ended = (Turn<SliceName>, Result<(), Obstacle>);

pub struct Session<'a> {
    supervisor: &'a Supervisor,
    memory: &'a mut Memory,
    terms: Terms,
    placement: Placement,
    lanes: Lanes<SliceName>,
    writes: FuturesUnordered<BoxFuture<'a, Ended>>,
    losses: Losses,
    failures: Failures<SliceName>,
    /// Contested slices, each ready when its truce ends. Until then they take no tokens.
    truces: FuturesUnordered<BoxFuture<'a, SliceName>>,
    /// Slices that are out of date and paused, contested or refused.
    hindered: BTreeMap<SliceName, Verdict>,
    /// Slices that are to be created again. A wipe lasts until there is none.
    missing: HashSet<SliceName>,
    /// When to start over with the fields that the CRD has gained.
    ends_at: Option<Instant>,
}

impl<'a> Session<'a> {
    pub fn adopt(supervisor: &'a Supervisor, memory: &'a mut Memory, terms: Terms) -> Self {
        let (view, seed) = (&supervisor.view, RandomState::new().hash_one(()));
        let mut session = Self {
            supervisor,
            memory,
            placement: Placement::adopt(
                &view.endpoints,
                &view.slices,
                terms.fields.clone(),
                terms.tuning.capacity,
                seed,
            ),
            lanes: Lanes::new(supervisor.rate(&terms), supervisor.settings.discipline),
            terms,
            writes: FuturesUnordered::new(),
            losses: Losses::default(),
            failures: Failures::default(),
            truces: FuturesUnordered::new(),
            hindered: BTreeMap::new(),
            missing: HashSet::new(),
            ends_at: None,
        };
        for slice in session.placement.slices() {
            session.missing.extend(view.slices.get(&Key::cluster(&slice)).is_none().then(|| slice.clone()));
            session.queue_if_stale(slice);
        }
        session
    }

    /// Runs until the operator stops, the Lease is lost, writing is no longer cleared, or its terms change.
    pub async fn run(mut self, inbox: &mut Inbox) {
        let leadership = self.supervisor.runtime.leadership();
        let mut lost = std::pin::pin!(leadership.lost());
        let mut stopping = std::pin::pin!(self.supervisor.runtime.stopping());
        loop {
            self.supervisor.metrics.depths(|lane| self.lanes.depth(lane));
            self.supervisor.announce(&mut self.memory.wipes);
            let mended_at = self.memory.wipes.ends().filter(|_| self.missing.is_empty());
            let hindrance = (self.hindered.values().next().cloned())
                .or_else(|| self.memory.wipes.verdict())
                .or_else(|| self.terms.tuning.fault.clone());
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
                () = sleep_until(mended_at.unwrap_or_else(Instant::now)), if mended_at.is_some() => {
                    self.memory.wipes.mended();
                }
                turn = self.lanes.next(), if self.writes.len() < WRITES_AT_ONCE => {
                    // The watches that we share with the policies' controller send no signal when they break.
                    if self.supervisor.view.is_behind() { break }
                    self.start(turn);
                }
            }
        }
        // The next session must find these in the store.
        self.writes.count().await;
    }

    fn queue(&mut self, slice: SliceName) {
        let lane =
            self.placement.namespace_of(&slice).map_or(Lane::Standard, |it| self.supervisor.view.lane(it));
        self.lanes.add(slice, lane);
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
        self.missing.remove(slice);
        self.failures.forget(slice);
    }

    fn hinder(&mut self, slice: &SliceName, obstacle: &Obstacle) {
        let verdict = obstacle.verdict(format!("CiliumEndpointSlice {slice}"), "endpoints");
        self.hindered.extend(verdict.map(|verdict| (slice.clone(), verdict)));
    }
}
