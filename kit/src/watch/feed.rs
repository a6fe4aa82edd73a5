//! The loop behind a watch.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Resource,
    runtime::watcher::{self, Event, watcher},
};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Change, Decoded, Watch, Watched};
use crate::{Availability, Key, Unreadable, Version, cause};

const LIST_DEADLINE: Duration = Duration::from_mins(1);
const RETRY: Duration = Duration::from_secs(1);
const LOOK_FOR_CRD: Duration = Duration::from_secs(3);

type OnChange<K> = Box<dyn Fn(Change<'_, K>) + Send + Sync>;

pub struct Feed<K> {
    pub watch: Watch<K>,
    pub client: Client,
    pub on_change: OnChange<K>,
    pub on_availability: Box<dyn Fn() + Send + Sync>,
    /// The last error logged, so that an outage is one line and not one a second.
    pub complaint: Option<String>,
}

enum Ended {
    CrdMissing,
    Stuck,
}

impl<K: Watched> Feed<K> {
    pub async fn run(mut self) {
        loop {
            match self.follow().await {
                Ended::Stuck => self.complain(format!("a list took more than {LIST_DEADLINE:?}")),
                Ended::CrdMissing => {
                    self.declare(Availability::Missing);
                    if !self.watch.primary {
                        self.keep_only(&HashSet::new());
                    }
                    sleep(LOOK_FOR_CRD).await;
                }
            }
        }
    }

    async fn follow(&mut self) -> Ended {
        let mut events = pin!(watcher((self.watch.api)(self.client.clone()), self.watch.config.clone()));
        // A relist updates the store in place, so there is never a second copy.
        let mut listing: Option<(HashSet<Key>, Version)> = None;
        loop {
            let event = match listing {
                Some(_) => timeout(LIST_DEADLINE, events.next()).await.unwrap_or_default(),
                None => events.next().await,
            };
            match event {
                None => return Ended::Stuck,
                Some(Err(error)) if is_not_found(&error) => return Ended::CrdMissing,
                Some(Err(error)) => {
                    self.complain(cause(&error));
                    sleep(RETRY).await;
                }
                Some(Ok(Event::Init)) => listing = Some(Default::default()),
                Some(Ok(Event::InitApply(object))) => {
                    if let Some((seen, newest)) = &mut listing {
                        seen.insert(Key::of(&object));
                        *newest = Version::of(object.meta()).max(*newest);
                    }
                    self.put(object);
                }
                Some(Ok(Event::InitDone | Event::Delete(_))) if self.crd_is_leaving().await => {
                    return Ended::CrdMissing;
                }
                Some(Ok(Event::InitDone)) => {
                    let (seen, newest) = listing.take().unwrap_or_default();
                    self.keep_only(&seen);
                    self.watch.store.advance(newest);
                    self.declare(Availability::Synced);
                    self.complaint = None;
                }
                Some(Ok(Event::Apply(object))) => {
                    let version = Version::of(object.meta());
                    self.put(object);
                    self.watch.store.advance(version);
                    self.complaint = None;
                }
                Some(Ok(Event::Delete(object))) => {
                    self.set(&Key::of(&object), None);
                    self.watch.store.advance(Version::of(object.meta()));
                }
            }
        }
    }

    fn put(&self, mut object: Decoded<K>) {
        let key = Key::of(&object);
        let meta = object.meta_mut();
        meta.managed_fields = None;
        if let Some(annotations) = &mut meta.annotations {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        let entry = match object.0 {
            Ok(object) => (self.watch.trim)(object).map(|object| Ok(Arc::new(object))),
            Err(invalid) => {
                warn!(kind = %K::kind(&()), %key, error = invalid.error, "skipping an object that does not parse");
                Some(Err(invalid))
            }
        };
        self.set(&key, entry);
    }

    fn set(&self, key: &Key, entry: Option<Result<Arc<K>, Unreadable>>) {
        let store = &self.watch.store;
        let concerns_us = entry.is_some() || store.unreadable(key).is_some();
        let new = entry.as_ref().and_then(|entry| entry.as_ref().ok()).cloned();
        let old = store.replace(key, entry);
        if concerns_us || old.is_some() {
            (self.on_change)(Change { key, old: old.as_deref(), new: new.as_deref() });
        }
    }

    fn keep_only(&self, keys: &HashSet<Key>) {
        self.watch.store.keys().iter().filter(|key| !keys.contains(key)).for_each(|key| self.set(key, None));
    }

    fn declare(&self, availability: Availability) {
        if !self.watch.store.set_availability(availability) {
            return;
        }
        let crd = crd_name::<K>();
        match availability {
            Availability::Missing if self.watch.primary => {
                warn!(crd, "the CRD is not installed; its controller waits for it and changes nothing");
            }
            Availability::Missing => info!(crd, "the CRD is not installed; waiting for it"),
            _ => tracing::debug!(kind = %K::kind(&()), "synced"),
        }
        (self.on_availability)();
    }

    /// Asks the server, because no watch on the CRD is ordered with the watch on its objects.
    async fn crd_is_leaving(&mut self) -> bool {
        let crds = Api::<CustomResourceDefinition>::all(self.client.clone());
        while self.watch.primary {
            match timeout(LIST_DEADLINE, crds.get_metadata_opt(&crd_name::<K>())).await {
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
            warn!(kind = %K::kind(&()), error, "the watch failed; retrying");
            self.complaint = Some(error);
        }
    }
}

fn crd_name<K: Watched>() -> String {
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
