//! A cache for kinds that are many, large and seldom needed, such as Secrets. It never holds what it does
//! not need, so it has no start-up peak.
//!
//! ```text
//!  metadata watch, small pages ──▶ index: a Record of every object ──▶ subscribers
//!                                     │ says which version is current
//!  a watch per tracking label ──▶ shelf: whole objects, under one budget ──▶ get
//!  one live read per version ─────────┘
//! ```
//!
//! The index alone decides what exists and at which version. Whole objects are only ever a saving: one
//! that is missing, evicted or outdated costs a live read, never a wrong answer.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::Secret;
//! use marline_kit::{Error, Key, Queue, Runtime, lean::{Lean, Settings}};
//!
//! async fn example(runtime: &Runtime, queue: Queue<Key>) -> Result<(), Error> {
//!     let (_steer, settings) = tokio::sync::watch::channel(Settings::default());
//!     let secrets = Lean::new(runtime, "my-operator", settings).cache::<Secret>();
//!     secrets.subscribe(move |key| queue.add(key.clone()));
//!
//!     let key = Key::namespaced("shop", "tls");
//!     if secrets.get(&key).await?.is_none() {
//!         // It does not exist. The subscriber hears when it does.
//!     }
//!     secrets.release(&key);
//!     Ok(())
//! }
//! ```
//!
//! A cache needs `get`, `list` and `watch` on its kind in all namespaces, and `patch` to label what it reads.

mod cache;
mod labelled;
mod labeller;
mod live;
mod mark;
mod metadata;
mod metrics;
mod record;
mod settings;
mod shelf;
mod state;
mod weight;

use serde::Serialize;
use tokio::sync::watch;

use self::shelf::Shelf;
pub use self::{
    cache::LeanCache,
    mark::{Cause, Mark},
    record::Record,
    settings::{Label, Settings, Tracking},
    state::{Records, Trust},
};
use crate::{Runtime, Watched};

/// A kind that a lean cache can hold.
pub trait Cached: Watched + Serialize {}
impl<K: Watched + Serialize> Cached for K {}

/// What an operator's lean caches share: their settings and their byte budget.
#[derive(Clone)]
pub struct Lean {
    runtime: Runtime,
    manager: &'static str,
    settings: watch::Receiver<Settings>,
    shelf: Shelf,
}

impl Lean {
    /// Follows `settings`, whose last value stands if the sender goes. Labels are written as `manager`.
    pub fn new(runtime: &Runtime, manager: &'static str, settings: watch::Receiver<Settings>) -> Self {
        let shelf = Shelf::new(settings.borrow().max_held_bytes);
        Self { runtime: runtime.clone(), manager, settings, shelf }
    }

    /// Starts a cache of one kind, on every replica. `/readyz` waits for its first list.
    pub fn cache<K: Cached>(&self) -> LeanCache<K> {
        LeanCache::start(self)
    }

    /// The memory that the whole objects of all the caches take, as it is estimated for the budget.
    pub fn held_bytes(&self) -> watch::Receiver<u64> {
        self.shelf.held_bytes()
    }
}
