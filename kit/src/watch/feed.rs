//! The loop behind a watch.

use std::{convert::Infallible, time::Duration};

use hyper::HeaderMap;
use kube::{Api, Resource, ResourceExt, api::WatchEvent, runtime::watcher};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{
    Presence, Recovery, Sink,
    broken::Break,
    source::{Events, PROMPTLY, Source},
};

/// For each call of a list. It doubles when missed, so that a slow server is still read in the end.
const FIRST_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_DEADLINE: Duration = Duration::from_secs(80);
const RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RELIST: Duration = Duration::from_secs(30);
const LOOK_FOR_CRD: Duration = Duration::from_secs(3);
const WATCH_SECONDS: u32 = 30;

/// What is next.
#[derive(Clone, PartialEq, Eq)]
enum Step {
    List,
    /// The page after this token.
    Page(String),
    /// The watch that follows on from a list that ended then. Only with that is the sink up to date.
    Open(Instant),
    Reopen,
    /// What was missed during a wait.
    CatchUp,
}

pub struct Feed<S: Sink> {
    source: Source<S::Object>,
    presence: Presence,
    sink: S,
    step: Step,
    /// Where the watch goes on from.
    version: String,
    /// When the last list was read to its end.
    listed_at: Option<Instant>,
    backoff: Duration,
    deadline: Duration,
    /// The last error logged, so that an outage is one line and not one a second.
    complaint: Option<String>,
}

impl<S: Sink> Feed<S> {
    pub fn new(api: Api<S::Object>, config: watcher::Config, presence: Presence, sink: S) -> Self {
        Self {
            source: Source { api, config },
            presence,
            sink,
            step: Step::List,
            version: String::new(),
            listed_at: None,
            backoff: Duration::ZERO,
            deadline: FIRST_DEADLINE,
            complaint: None,
        }
    }

    pub async fn run(mut self) {
        loop {
            let Err(mut broken) = self.follow().await;
            if let Break::NotFound(why) = &broken {
                if self.step == Step::Reopen {
                    // Discovery may be slow, and the view is no longer current.
                    self.sink.interrupted();
                }
                broken = self
                    .presence
                    .judge(&self.source, why, self.sink.would_lose_objects(), self.deadline)
                    .await;
            }
            if matches!(broken, Break::Forbidden(_))
                && self.presence.accepts_refusal(self.sink.would_lose_objects())
            {
                let error = broken.to_string();
                if self.complaint.replace(error.clone()).is_none() {
                    info!(kind = %S::Object::kind(&()), error, "this kind may not be read, and counts as absent");
                }
                broken = Break::CrdMissing;
            }
            sleep(self.recover(&broken)).await;
        }
    }

    /// Chooses the next step, and returns how long to wait before it.
    fn recover(&mut self, broken: &Break) -> Duration {
        if matches!(broken, Break::CrdMissing) {
            self.step = Step::List;
            self.presence.missing();
            self.sink.missing();
            return LOOK_FOR_CRD;
        }
        let recovery = self.sink.interrupted();
        self.complain(broken);
        if let Break::Wait(wait, _) = broken {
            if self.step == Step::Reopen {
                self.step = Step::CatchUp;
            }
            return *wait;
        }
        let is_watching = matches!(self.step, Step::Reopen | Step::CatchUp);
        if !is_watching || recovery == Recovery::Relist || matches!(broken, Break::Expired(_)) {
            self.step = Step::List;
        }
        if matches!(broken, Break::Silence(limit) if *limit == self.deadline) {
            self.deadline = LONGEST_DEADLINE.min(self.deadline * 2);
        }
        // A server that lists but will not watch must not be asked for everything each second.
        let Some(listed_at) = self.listed_at.take() else { return RETRY };
        let lasted = listed_at.elapsed() > RETRY * 5;
        self.backoff = if lasted { Duration::ZERO } else { (self.backoff * 2).clamp(RETRY, SLOWEST_RELIST) };
        self.backoff
    }

    async fn follow(&mut self) -> Result<Infallible, Break> {
        loop {
            let events = match self.step.clone() {
                Step::List => {
                    self.sink.listing();
                    self.read_page(None).await?;
                    continue;
                }
                Step::Page(after) => {
                    self.read_page(Some(after)).await?;
                    continue;
                }
                Step::Open(listed_at) => {
                    self.presence.check_crd(&self.source, self.deadline).await?;
                    if self.sink.expects_more() {
                        self.step = Step::List;
                        sleep(LOOK_FOR_CRD).await;
                        continue;
                    }
                    self.listed_at = Some(Instant::now());
                    if listed_at.elapsed() > PROMPTLY {
                        self.catch_up().await?;
                    }
                    let events = self.source.open(&self.version, WATCH_SECONDS, self.deadline).await?;
                    self.deadline = FIRST_DEADLINE;
                    self.sink.listed();
                    events
                }
                Step::Reopen => self.source.open(&self.version, WATCH_SECONDS, PROMPTLY).await?,
                Step::CatchUp => {
                    self.catch_up().await?;
                    let events = self.source.open(&self.version, WATCH_SECONDS, PROMPTLY).await?;
                    self.sink.resumed();
                    events
                }
            };
            (self.step, self.complaint) = (Step::Reopen, None);
            let requests = self.sink.catch_up();
            let heard = tokio::select! {
                heard = self.hear(events) => heard.map(drop),
                ticket = requests.next() => self.catch_up().await.map(|()| requests.answer(ticket)),
            };
            match heard {
                Ok(()) | Err(Break::Cut) => {}
                Err(broken) => return Err(broken),
            }
        }
    }

    async fn read_page(&mut self, after: Option<String>) -> Result<(), Break> {
        let page = self.source.page(after, self.deadline).await?;
        let version = page.metadata.resource_version.filter(|version| !version.is_empty());
        self.version = version.ok_or_else(|| Break::Failed("the list has no resourceVersion".into()))?;
        self.presence.served();
        page.items.into_iter().for_each(|object| self.sink.put(object));
        let next = page.metadata.continue_.filter(|token| !token.is_empty());
        self.step = next.map_or_else(|| Step::Open(Instant::now()), Step::Page);
        Ok(())
    }

    /// Nothing in a watch marks the end of its backlog, but the end of a short watch comes after it. A long
    /// backlog may take several of those, and a kind that is always busy must not take them for ever.
    async fn catch_up(&mut self) -> Result<(), Break> {
        const ROUNDS: usize = 5;
        const FEW: usize = 100;
        for _ in 0..ROUNDS {
            let events = self.source.open(&self.version, 1, self.deadline).await?;
            if self.hear(events).await? < FEW {
                break;
            }
        }
        Ok(())
    }

    /// Passes events on until the watch ends, and returns how many there were.
    async fn hear(&mut self, mut events: Events) -> Result<usize, Break> {
        let mut count = 0;
        while let Some(event) = events.next::<S::Object>().await? {
            let version = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    let version = object.resource_version();
                    self.sink.put(object);
                    version
                }
                WatchEvent::Deleted(object) => {
                    self.presence.check_crd(&self.source, PROMPTLY).await?;
                    self.sink.remove(&object);
                    object.resource_version()
                }
                WatchEvent::Bookmark(bookmark) => Some(bookmark.metadata.resource_version),
                WatchEvent::Error(status) => return Err(Break::of(&status, &HeaderMap::new())),
            };
            self.version = version.ok_or_else(|| Break::Expired("an event has no resourceVersion".into()))?;
            count += 1;
        }
        Ok(count)
    }

    fn complain(&mut self, broken: &Break) {
        let (kind, error) = (S::Object::kind(&()), broken.to_string());
        match broken {
            _ if self.complaint.as_ref() == Some(&error) => {}
            // Routine while the API server fills its cache of a kind.
            Break::Wait(..) => info!(%kind, error, "the watch waits, and will go on from where it was"),
            _ => warn!(%kind, error, "the watch failed; retrying"),
        }
        self.complaint = Some(error);
    }
}
