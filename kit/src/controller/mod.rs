//! From changes to reconciles.
//!
//! kube's `Controller` is keyed by the objects of one kind and awaits one store. Ours is keyed by anything,
//! awaits every watch, backs off per key and follows the Lease.

mod schedule;
mod worker;

use std::{fmt::Display, hash::Hash, sync::Arc, time::Duration};

use tokio::sync::mpsc;

use crate::{Availability, Change, Error, Runtime, Store, Watch, Watched};

/// When to look at a key again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// When something changes.
    OnChange,
    /// After this long at the latest.
    After(Duration),
}

/// How a reconcile ended. An error is retried, with a back-off for that key alone.
pub type Outcome = Result<Next, Error>;

/// Brings the cluster in line with what is declared, one key at a time.
pub trait Reconciler: Send + Sync + 'static {
    /// A unit of work.
    type Key: Clone + Eq + Hash + Display + Send + Sync + 'static;

    /// Everything that may need work, marks left by deleted objects included. It is asked for whenever this
    /// replica starts to lead, whenever a CRD comes or goes, and after a broken watch.
    fn keys(&self) -> Vec<Self::Key>;

    /// Observes, plans and applies. One key is never reconciled twice at once.
    fn reconcile(&self, key: &Self::Key) -> impl Future<Output = Outcome> + Send;
}

/// Like [`Reconciler`], for keys that must be planned together.
pub trait BatchReconciler: Send + Sync + 'static {
    /// A unit of work.
    type Key: Clone + Eq + Hash + Display + Send + Sync + 'static;

    /// See [`Reconciler::keys`].
    fn keys(&self) -> Vec<Self::Key>;

    /// Reconciles every key that is due, and returns the keys, these or others, that need more.
    fn reconcile(&self, keys: &[Self::Key]) -> impl Future<Output = Vec<(Self::Key, Outcome)>> + Send;
}

struct OneByOne<R>(Arc<R>);

impl<R: Reconciler> BatchReconciler for OneByOne<R> {
    type Key = R::Key;

    fn keys(&self) -> Vec<Self::Key> {
        self.0.keys()
    }

    async fn reconcile(&self, keys: &[Self::Key]) -> Vec<(Self::Key, Outcome)> {
        let mut outcomes = Vec::new();
        for key in keys {
            outcomes.push((key.clone(), self.0.reconcile(key).await));
        }
        outcomes
    }
}

enum Request<Key> {
    One(Key),
    All,
}

/// Asks a controller for work, from anywhere.
pub struct Queue<Key>(mpsc::UnboundedSender<Request<Key>>);

impl<Key> Clone for Queue<Key> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Key> Queue<Key> {
    /// Asks for one key. Requests for a key that is waiting already fold into one.
    pub fn add(&self, key: Key) {
        let _ = self.0.send(Request::One(key));
    }

    /// Asks for all of [`Reconciler::keys`].
    pub fn add_all(&self) {
        let _ = self.0.send(Request::All);
    }
}

type Gate = Box<dyn Fn() -> bool + Send + Sync>;

/// Some watches and the queue that they feed.
pub struct Controller<Key> {
    runtime: Runtime,
    name: &'static str,
    queue: Queue<Key>,
    requests: mpsc::UnboundedReceiver<Request<Key>>,
    gates: Vec<Gate>,
    needs_lease: bool,
}

impl<Key: Clone + Eq + Hash + Display + Send + Sync + 'static> Controller<Key> {
    /// A controller with no watches yet. Its name labels its logs, spans and metrics.
    pub fn new(runtime: &Runtime, name: &'static str) -> Self {
        let (queue, requests) = mpsc::unbounded_channel();
        Self {
            runtime: runtime.clone(),
            name,
            queue: Queue(queue),
            requests,
            gates: Vec::new(),
            needs_lease: true,
        }
    }

    /// Runs it on every replica, and not only on the leader. It must then write nothing.
    #[must_use]
    pub fn on_every_replica(self) -> Self {
        Self { needs_lease: false, ..self }
    }

    /// Its queue, for triggers other than watches.
    pub fn queue(&self) -> Queue<Key> {
        self.queue.clone()
    }

    /// Starts a watch, and queues the keys that each change affects. Nothing is reconciled until it has synced,
    /// or while it is broken: the `resourceVersion` of a target cannot show that some other object has changed.
    pub fn watch<K: Watched, Keys: IntoIterator<Item = Key>>(
        &mut self,
        watch: Watch<K>,
        affected: impl Fn(Change<'_, K>) -> Keys + Send + Sync + 'static,
    ) {
        let (store, is_awaited) = (watch.store.clone(), watch.is_awaited());
        if !watch.secondary {
            self.depends_on(&store);
        }
        self.gates.push(Box::new(move || match store.availability() {
            Availability::Loading => false,
            Availability::Missing => !is_awaited,
            Availability::Synced => true,
        }));
        let (changes, everything) = (self.queue(), self.queue());
        let on_change =
            move |change: Change<'_, K>| affected(change).into_iter().for_each(|key| changes.add(key));
        watch.spawn(&self.runtime, on_change, move || everything.add_all());
    }

    /// Rests while a store that another controller's watch feeds is behind. What was queued is then dropped,
    /// so that controller must queue it again.
    pub fn depends_on<K: Watched>(&mut self, store: &Store<K>) {
        let store = store.clone();
        self.gates.push(Box::new(move || !store.is_behind()));
    }

    /// Queues every key whenever a value that all depend on changes.
    pub fn follow<T: Send + Sync + 'static>(&self, mut value: tokio::sync::watch::Receiver<T>) {
        let queue = self.queue();
        self.runtime.spawn(self.name, async move {
            while value.changed().await.is_ok() {
                queue.add_all();
            }
        });
    }

    /// Starts reconciling, up to `concurrency` keys at once.
    pub fn spawn(self, reconciler: Arc<impl Reconciler<Key = Key>>, concurrency: usize) {
        self.spawn_worker(Arc::new(OneByOne(reconciler)), worker::Limits { batch: 1, concurrency });
    }

    /// Starts reconciling, with all that is due in one batch.
    pub fn spawn_batched(self, reconciler: Arc<impl BatchReconciler<Key = Key>>) {
        self.spawn_worker(reconciler, worker::Limits { batch: usize::MAX, concurrency: 1 });
    }

    fn spawn_worker(self, reconciler: Arc<impl BatchReconciler<Key = Key>>, limits: worker::Limits) {
        self.runtime.clone().spawn_worker(self.name, worker::run(self, reconciler, limits));
    }
}
