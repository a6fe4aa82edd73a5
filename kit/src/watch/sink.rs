//! What a watch asks of whoever keeps its objects.

use std::sync::Arc;

use super::{CatchUp, Watched};

/// Where a [`Feed`](super::Feed) puts what it sees. A relist updates it in place, so there is never a second copy.
pub trait Sink: Send + 'static {
    /// What the server is asked for.
    type Object: Watched;

    /// Where its readers ask to be sure that it is up to date.
    fn catch_up(&self) -> Arc<CatchUp> {
        Arc::default()
    }
    /// A list begins.
    fn listing(&mut self);
    /// An object was listed, added or changed.
    fn put(&mut self, object: Self::Object);
    /// An object was deleted.
    fn remove(&mut self, object: &Self::Object);
    /// Whether to list again before the list counts, because more objects are expected.
    fn expects_more(&mut self) -> bool {
        false
    }
    /// The list is complete and the watch is open: what was not put since it began is gone.
    fn listed(&mut self);
    /// Whether [`Sink::missing`] would drop any object.
    fn would_lose_objects(&self) -> bool;
    /// The kind's CRD is not installed, or is being removed.
    fn missing(&mut self);
    /// Changes are not arriving.
    fn interrupted(&mut self) -> Recovery;
    /// The watch has gone on from where it was made to wait, and has caught up.
    fn resumed(&mut self);
}

/// How a sink wants to go on after an error. One that only asks for a wait is always resumed from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// From where the watch was, if the server still can. Nothing tells the sink when that has worked.
    Resume,
    /// With a new list.
    Relist,
}
