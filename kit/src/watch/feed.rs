//! The loop behind a watch.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event, watcher},
};
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::Watched;
use crate::cause;

const LIST_DEADLINE: Duration = Duration::from_mins(1);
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
    /// The list is complete: what was not put since it began is gone.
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
    api: Api<S::Object>,
    config: watcher::Config,
    /// See [`Watch::primary`](super::Watch::primary).
    primary: bool,
    sink: S,
    /// The last error logged, so that an outage is one line and not one a second.
    complaint: Option<String>,
}

enum Ended {
    CrdMissing,
    Stuck,
    /// The sink wants a new list. The watch had run for this long, if it got that far.
    Relist(Option<Duration>),
}

impl<S: Sink> Feed<S> {
    pub fn new(api: Api<S::Object>, config: watcher::Config, primary: bool, sink: S) -> Self {
        Self { api, config, primary, sink, complaint: None }
    }

    pub async fn run(mut self) {
        let mut pause = Duration::ZERO;
        loop {
            match self.follow().await {
                Ended::Relist(None) => {}
                // A server that lists but will not watch must not be asked for everything each second.
                Ended::Relist(Some(lasted)) if lasted < RETRY * 5 => {
                    sleep(pause).await;
                    pause = (pause * 2).clamp(RETRY, SLOWEST_RELIST);
                }
                Ended::Relist(Some(_)) => pause = Duration::ZERO,
                Ended::Stuck => {
                    self.sink.interrupted();
                    self.complain(format!("a list took more than {LIST_DEADLINE:?}"));
                }
                Ended::CrdMissing => {
                    self.sink.missing();
                    sleep(LOOK_FOR_CRD).await;
                }
            }
        }
    }

    async fn follow(&mut self) -> Ended {
        let mut events = pin!(watcher(self.api.clone(), self.config.clone()));
        let mut listing = false;
        let mut listed_at = None;
        loop {
            let event = if listing {
                timeout(LIST_DEADLINE, events.next()).await.unwrap_or_default()
            } else {
                events.next().await
            };
            match event {
                None => return Ended::Stuck,
                Some(Err(error)) if is_not_found(&error) => return Ended::CrdMissing,
                Some(Err(error)) => {
                    let recovery = self.sink.interrupted();
                    self.complain(cause(&error));
                    sleep(RETRY).await;
                    if recovery == Recovery::Relist {
                        return Ended::Relist(listed_at.as_ref().map(Instant::elapsed));
                    }
                }
                Some(Ok(Event::Init)) => {
                    listing = true;
                    self.sink.listing();
                }
                Some(Ok(Event::InitApply(object))) => self.sink.put(object),
                Some(Ok(Event::InitDone | Event::Delete(_))) if self.crd_is_leaving().await => {
                    return Ended::CrdMissing;
                }
                Some(Ok(Event::InitDone)) => {
                    (listing, listed_at) = (false, Some(Instant::now()));
                    self.sink.listed();
                    self.complaint = None;
                }
                Some(Ok(Event::Apply(object))) => {
                    self.sink.put(object);
                    self.complaint = None;
                }
                Some(Ok(Event::Delete(object))) => self.sink.remove(&object),
            }
        }
    }

    /// Asks the server, because no watch on the CRD is ordered with the watch on its objects.
    async fn crd_is_leaving(&mut self) -> bool {
        let crds = Api::<CustomResourceDefinition>::all(self.api.clone().into_client());
        while self.primary {
            match timeout(LIST_DEADLINE, crds.get_metadata_opt(&crd_name::<S::Object>())).await {
                Ok(Ok(crd)) => return crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()),
                Ok(Err(error)) => self.complain(cause(&error)),
                Err(elapsed) => self.complain(elapsed.to_string()),
            }
            sleep(RETRY).await;
        }
        false
    }

    fn complain(&mut self, error: String) {
        if self.complaint.as_ref() != Some(&error) {
            warn!(kind = %S::Object::kind(&()), error, "the watch failed; retrying");
            self.complaint = Some(error);
        }
    }
}

pub fn crd_name<K: Watched>() -> String {
    format!("{}.{}", K::plural(&()), K::group(&()))
}

fn is_not_found(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => status.code == 404,
        _ => false,
    }
}
