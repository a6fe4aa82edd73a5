//! The handle that readers use.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    Cached, Lean, Record, Records, labelled, labeller, live, metadata,
    metrics::Metrics,
    state::{Flight, Lookup, State, Trust},
};
use crate::{Controller, Error, Key, Queue, Version, watch::CatchUp};

/// How long a labelled watch may lag behind the metadata watch before a read stops waiting for it.
const GRACE: Duration = Duration::from_millis(500);

type Subscriber = Box<dyn Fn(&Key) + Send + Sync>;

/// A shared handle on the lean cache of one kind. [`Lean::cache`] starts one.
pub struct LeanCache<K>(pub(super) Arc<Shared<K>>);

pub(super) struct Shared<K> {
    pub lean: Lean,
    pub state: Mutex<State<K>>,
    /// Wakes whoever waits for the state to change.
    pub moved: Notify,
    pub subscribers: RwLock<Vec<Subscriber>>,
    pub observers: RwLock<Vec<Subscriber>>,
    pub to_label: Queue<Key>,
    pub metrics: Metrics,
    pub catch_up: Arc<CatchUp>,
}

impl<K> Clone for LeanCache<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Cached> LeanCache<K> {
    pub(super) fn start(lean: &Lean) -> Self {
        let labelling = Controller::new(&lean.runtime, "label-on-read");
        let shelf = lean.shelf.add_section();
        let cache = Self(Arc::new(Shared {
            lean: lean.clone(),
            state: Mutex::new(State::new(shelf.clone())),
            moved: Notify::new(),
            subscribers: RwLock::default(),
            observers: RwLock::default(),
            catch_up: Arc::default(),
            to_label: labelling.queue(),
            metrics: Metrics::new(&K::kind(&())),
        }));
        cache.0.metrics.gauge(&cache, shelf);
        metadata::spawn(&cache);
        labelled::spawn(&cache);
        labeller::spawn(&cache, labelling);
        cache
    }

    /// The whole object, or `None` if the API server has said that there is none. A 404 that the metadata
    /// watch does not bear out is checked by a list.
    ///
    /// The answer is never older than the metadata watch. It comes from memory if that holds the current
    /// version, and otherwise from one live read that all callers share; while the watch is broken, always
    /// from a live read. From now until [`LeanCache::release`] the object is in use, even if it does not
    /// exist: it stays held as far as the budget allows, and subscribers hear of its changes.
    pub async fn get(&self, key: &Key) -> Result<Option<Arc<K>>, Error> {
        let mut patience = None;
        let flight = loop {
            let moved = self.0.moved.notified();
            let until = {
                let mut state = self.0.state.lock();
                if state.acquire(key) {
                    self.consider_labelling(key);
                }
                match state.lookup(key) {
                    Lookup::Answer(answer) => {
                        self.0.metrics.hit();
                        return Ok(answer);
                    }
                    Lookup::Join(flight) => break flight,
                    Lookup::AwaitIndex => Instant::now() + live::DEADLINE,
                    Lookup::AwaitCopy if patience.is_none_or(|until| Instant::now() < until) => {
                        *patience.get_or_insert(Instant::now() + GRACE)
                    }
                    Lookup::AwaitCopy | Lookup::ReadLive => {
                        break state.take_off(key, |number| self.fly(key.clone(), number));
                    }
                }
            };
            let _ = timeout_at(until, moved).await;
        };
        flight.await
    }

    /// Like [`LeanCache::get`], for a caller that keeps what it makes of the object: the cache keeps no copy
    /// unless the object is labelled. Ask [`LeanCache::is_current`] before reading it again.
    pub async fn get_once(&self, key: &Key) -> Result<Option<Arc<K>>, Error> {
        let answer = self.get(key).await;
        self.0.state.lock().shed(key);
        answer
    }

    /// Whether the metadata watch vouches that an object is still as it was when `record` was made of it.
    pub fn is_current(&self, key: &Key, record: &Record) -> bool {
        self.0.state.lock().is_current(key, record)
    }

    /// Calls `changed` whenever an object in use appears, changes or goes, labelled or not. After a broken
    /// watch it is called for all of them. It must not block.
    pub fn subscribe(&self, changed: impl Fn(&Key) + Send + Sync + 'static) {
        self.0.subscribers.write().push(Box::new(changed));
    }

    /// Says that an object is no longer in use, however often it was read. Its label stays.
    pub fn release(&self, key: &Key) {
        self.0.state.lock().release(key);
    }

    /// Releases every object in use that is not `wanted`.
    pub fn retain(&self, mut wanted: impl FnMut(&Key) -> bool) {
        let in_use = self.0.state.lock().in_use();
        in_use.iter().filter(|key| !wanted(key)).for_each(|key| self.release(key));
    }

    /// Like [`LeanCache::subscribe`], for every object of the kind, in use or not, after the first list.
    pub fn observe(&self, changed: impl Fn(&Key) + Send + Sync + 'static) {
        self.0.observers.write().push(Box::new(changed));
    }

    /// As [`Store::catch_up`](crate::Store::catch_up), for the records.
    pub async fn catch_up(&self) {
        self.0.catch_up.request().await;
    }

    /// Whether the records follow the cluster.
    pub fn trust(&self) -> Trust {
        self.0.state.lock().trust
    }

    /// Waits until [`LeanCache::trust`] is no longer `known`.
    pub async fn trust_changes_from(&self, known: Trust) {
        self.until(|state| state.trust != known).await;
    }

    /// Looks at the records. The cache is locked meanwhile, so `look` must not call it.
    pub fn records<T>(&self, look: impl FnOnce(&Records) -> T) -> T {
        look(&self.0.state.lock().records)
    }

    /// Waits, for a few seconds at most, until the record of an object has caught up with a write of ours.
    pub async fn shows(&self, key: &Key, version: Version) {
        let shown =
            |state: &State<K>| state.records.get(key).map(Record::version).is_none_or(|at| at >= version);
        let _ = timeout(Duration::from_secs(5), self.until(shown)).await;
    }

    /// Waits, for a few seconds at most, until the present settings have brought every labelled object.
    pub async fn warmed(&self) {
        // Polled, as it looks at every record.
        for _ in 0..30 {
            let tracking = self.0.lean.settings.borrow().tracking.clone();
            let warm = |state: &State<K>| {
                state.tracking == tracking && !state.records.iter().any(|(key, _)| state.expects(key))
            };
            if warm(&self.0.state.lock()) {
                return;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub(super) async fn until(&self, holds: impl Fn(&State<K>) -> bool) {
        loop {
            let moved = self.0.moved.notified();
            if holds(&self.0.state.lock()) {
                return;
            }
            moved.await;
        }
    }

    /// Changes the state, and wakes whoever waits on it.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State<K>) -> T) -> T {
        let outcome = change(&mut self.0.state.lock());
        self.0.moved.notify_waiters();
        outcome
    }

    /// A task of its own, so that a caller that gives up does not strand the others.
    fn fly(&self, key: Key, number: u64) -> Flight<K> {
        let cache = self.clone();
        let task = tokio::spawn(async move {
            cache.0.metrics.live_read();
            let indexed = || cache.0.state.lock().indexed(&key);
            let outcome = live::read(&cache.0.lean.runtime.client(), &key, indexed).await;
            cache.update(|state| state.landed(&key, number, &outcome));
            outcome.map(|found| found.map(|(object, _)| object))
        });
        task.map(|ended| ended.unwrap_or_else(|error| Err(Error::Unavailable(error.to_string()))))
            .boxed()
            .shared()
    }
}
