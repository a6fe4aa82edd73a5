//! The loop behind a watch.

use std::{convert::Infallible, time::Duration};

use kube::{Api, Resource, ResourceExt, api::WatchEvent, runtime::watcher};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{
    Watched,
    source::{Break, Events, PROMPTLY, Source},
};

/// For each call of a list. It doubles when missed, so that a slow server is still read in the end.
const FIRST_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_DEADLINE: Duration = Duration::from_secs(80);
const RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RELIST: Duration = Duration::from_secs(30);
const LOOK_FOR_CRD: Duration = Duration::from_secs(3);

/// Where a [`Feed`] puts what it sees. A relist updates it in place, so there is never a second copy.
pub trait Sink: Send + 'static {
    /// What the server is asked for.
    type Object: Watched;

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
    /// The kind's CRD is not installed, or is being removed.
    fn missing(&mut self);
    /// Changes are not arriving.
    fn interrupted(&mut self) -> Recovery;
}

/// How a sink wants to go on after an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// From where the watch was, if the server still can. Nothing tells the sink when that has worked.
    Resume,
    /// With a new list.
    Relist,
}

pub struct Feed<S: Sink> {
    source: Source<S::Object>,
    /// See [`Watch::primary`](super::Watch::primary).
    primary: bool,
    sink: S,
    /// Where the watch goes on from. Without one, a list is due.
    version: Option<String>,
    /// When the last list was read to its end.
    listed_at: Option<Instant>,
    deadline: Duration,
    /// The CRD that the objects belong to.
    crd_uid: Option<String>,
    /// The last error logged, so that an outage is one line and not one a second.
    complaint: Option<String>,
}

impl<S: Sink> Feed<S> {
    pub fn new(api: Api<S::Object>, config: watcher::Config, primary: bool, sink: S) -> Self {
        Self {
            source: Source { api, config },
            primary,
            sink,
            version: None,
            listed_at: None,
            deadline: FIRST_DEADLINE,
            crd_uid: None,
            complaint: None,
        }
    }

    pub async fn run(mut self) {
        let mut backoff = Duration::ZERO;
        loop {
            let Err(broken) = self.follow().await;
            if matches!(broken, Break::CrdMissing) {
                (self.version, self.crd_uid) = (None, None);
                self.sink.missing();
                sleep(LOOK_FOR_CRD).await;
                continue;
            }
            if self.sink.interrupted() == Recovery::Relist || matches!(broken, Break::Expired(_)) {
                self.version = None;
            }
            if matches!(broken, Break::Silence(limit) if limit == self.deadline) {
                self.deadline = LONGEST_DEADLINE.min(self.deadline * 2);
            }
            self.complain(broken.to_string());
            // A server that lists but will not watch must not be asked for everything each second.
            let listed_at = self.listed_at.take();
            if let Some(listed_at) = listed_at {
                let lasted = listed_at.elapsed() > RETRY * 5;
                backoff = if lasted { Duration::ZERO } else { (backoff * 2).clamp(RETRY, SLOWEST_RELIST) };
            }
            sleep(listed_at.map_or(RETRY, |_| backoff)).await;
        }
    }

    async fn follow(&mut self) -> Result<Infallible, Break> {
        loop {
            let mut events = match &self.version {
                Some(version) => self.source.open(version, PROMPTLY).await?,
                None => self.list().await?,
            };
            let opened = Instant::now();
            self.complaint = None;
            while let Some(event) = events.next().await? {
                self.version = self.hear(event).await?;
            }
            if opened.elapsed() < RETRY {
                return Err(Break::Failed("the API server ended the watch at once".into()));
            }
        }
    }

    /// Passes an event on, and returns its version.
    async fn hear(&mut self, event: WatchEvent<S::Object>) -> Result<Option<String>, Break> {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                let version = object.resource_version();
                self.sink.put(object);
                Ok(version)
            }
            WatchEvent::Deleted(object) => {
                self.check_crd(PROMPTLY).await?;
                self.sink.remove(&object);
                Ok(object.resource_version())
            }
            WatchEvent::Bookmark(bookmark) => Ok(Some(bookmark.metadata.resource_version)),
            WatchEvent::Error(status) => Err(kube::Error::Api(status).into()),
        }
    }

    /// Lists, and opens the watch that follows on. Only then is the sink up to date.
    async fn list(&mut self) -> Result<Events<S::Object>, Break> {
        loop {
            let version = self.read_pages().await?;
            self.check_crd(self.deadline).await?;
            if self.sink.expects_more() {
                sleep(LOOK_FOR_CRD).await;
                continue;
            }
            self.listed_at = Some(Instant::now());
            let events = self.source.open(&version, self.deadline).await?;
            (self.version, self.deadline) = (Some(version), FIRST_DEADLINE);
            self.sink.listed();
            return Ok(events);
        }
    }

    async fn read_pages(&mut self) -> Result<String, Break> {
        self.sink.listing();
        let mut after = None;
        loop {
            let page = self.source.page(after, self.deadline).await?;
            page.items.into_iter().for_each(|object| self.sink.put(object));
            after = page.metadata.continue_.filter(|token| !token.is_empty());
            if after.is_none() {
                let version = page.metadata.resource_version.filter(|version| !version.is_empty());
                return version.ok_or_else(|| Break::Failed("the list has no resourceVersion".into()));
            }
        }
    }

    /// Fails if the objects of a primary kind are going, or have gone, with their CRD. It asks the server,
    /// because no watch on the CRD is ordered with the watch on its objects.
    async fn check_crd(&mut self, limit: Duration) -> Result<(), Break> {
        if !self.primary {
            return Ok(());
        }
        let crd = self.source.crd(limit).await?;
        let was_replaced = self.crd_uid.is_some() && self.crd_uid != crd.uid;
        self.crd_uid = crd.uid;
        if was_replaced || crd.deletion_timestamp.is_some() { Err(Break::CrdMissing) } else { Ok(()) }
    }

    fn complain(&mut self, error: String) {
        if self.complaint.as_ref() != Some(&error) {
            warn!(kind = %S::Object::kind(&()), error, "the watch failed; retrying");
            self.complaint = Some(error);
        }
    }
}
