//! The watches on tracking labels, which bring whole objects before they are read.
//!
//! They never list. A watch from version 0 starts with the objects that exist, one at a time, so there is
//! no page of large objects in memory. It cannot say when it has shown them all, and need not: only the
//! index decides what exists.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::join_all};
use kube::{
    Api,
    api::{WatchEvent, WatchParams},
};
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::{
    Cached, LeanCache, Tracking,
    state::{State, Trust},
    weight::weigh,
};
use crate::{Error, Key, Version};

/// The server ends a watch after 290 s; one that outlasts that is dead.
const LONGEST_WATCH: Duration = Duration::from_mins(5);
const RETRY: Duration = Duration::from_secs(2);
const FROM_THE_START: &str = "0";

/// Follows the settings. Any change starts the watches over, so that a larger budget fills.
pub fn spawn<K: Cached>(cache: &LeanCache<K>) {
    let (cache, lean) = (cache.clone(), &cache.0.lean);
    let mut settings = lean.settings.clone();
    lean.runtime.spawn("labelled watches", async move {
        cache.until(|state| state.trust == Trust::Following).await;
        loop {
            let present = settings.borrow_and_update().clone();
            cache.update(|state| {
                state.tracking.clone_from(&present.tracking);
                state.sweep();
            });
            cache.0.lean.shelf.set_budget(present.max_held_bytes);
            cache.0.to_label.add_all();

            let selectors = present.tracking.iter().flat_map(Tracking::selectors);
            let watches = async {
                join_all(selectors.map(|selector| follow(&cache, selector))).await;
                std::future::pending::<()>().await;
            };
            let mut watches = pin!(watches);
            tokio::select! {
                () = &mut watches => {}
                changed = settings.wait_for(|new| *new != present).map(|new| new.is_ok()) => {
                    if !changed {
                        watches.await;
                    }
                }
            }
        }
    });
}

async fn follow<K: Cached>(cache: &LeanCache<K>, selector: String) {
    let mut from = FROM_THE_START.to_owned();
    let mut complaint = None;
    loop {
        match timeout(LONGEST_WATCH, stream(cache, &selector, &mut from)).await {
            Ok(Ok(())) | Err(_) => complaint = None,
            Ok(Err(error)) => {
                if complaint.as_ref() != Some(&error) {
                    warn!(kind = %K::kind(&()), selector, %error, "a labelled watch failed; retrying");
                }
                complaint = Some(error);
                FROM_THE_START.clone_into(&mut from);
            }
        }
        sleep(RETRY).await;
        if from == FROM_THE_START {
            // The deletions in the gap will never be told.
            cache.update(State::sweep);
        }
    }
}

/// Runs one watch. Only a bookmark moves `from`, because the first events come in no order.
async fn stream<K: Cached>(cache: &LeanCache<K>, selector: &str, from: &mut String) -> Result<(), Error> {
    let api = Api::<K>::all(cache.0.lean.runtime.client());
    let mut events = pin!(api.watch(&WatchParams::default().labels(selector), &from.clone()).await?);
    while let Some(event) = events.next().await {
        match event {
            Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                let (key, weight) = (Key::of(&object), weigh(&object));
                cache.update(|state| state.offer(&key, (Arc::new(object), weight)));
            }
            // It may only have lost the label. Either way this is its old content at a new version.
            Ok(WatchEvent::Deleted(old)) => {
                cache.update(|state| state.withdraw(&Key::of(&old), Version::of(old.meta())));
            }
            Ok(WatchEvent::Bookmark(bookmark)) => *from = bookmark.metadata.resource_version,
            Ok(WatchEvent::Error(status)) => return Err(kube::Error::Api(status).into()),
            Err(kube::Error::SerdeError(_)) => {
                debug!(kind = %K::kind(&()), "skipping an object that does not parse");
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
