//! The watches on tracking labels, which bring whole objects before they are read.

use std::pin::pin;

use futures::{FutureExt, future::join_all};
use kube::{Api, Resource, runtime::watcher};

use super::{
    Cached, LeanCache, Tracking,
    state::{State, Trust},
    weight::whole,
};
use crate::{
    Key, Version,
    watch::{Decoded, Feed, Presence, Recovery, Sink},
};

/// A page is in memory several times while it is parsed, and each object in it may take a megabyte. A streaming
/// list would need no pages, but fails where etcd cannot report a watch's progress, as does a watch from version 0.
const PAGE: u32 = 2;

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
                join_all(selectors.map(|selector| follow(&cache, &selector))).await;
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

fn follow<K: Cached>(cache: &LeanCache<K>, selector: &str) -> impl Future<Output = ()> + use<K> {
    let config = watcher::Config::default().labels(selector).page_size(PAGE);
    Feed::new(Api::all(cache.0.lean.runtime.client()), config, Presence::default(), Supplier(cache.clone()))
        .run()
}

/// It only offers copies: what exists is for the index to say.
struct Supplier<K>(LeanCache<K>);

impl<K: Cached> Sink for Supplier<K> {
    type Object = Decoded<K>;

    fn listing(&mut self) {}

    /// One that does not parse is left to the live read, which can tell its caller.
    fn put(&mut self, object: Decoded<K>) {
        if let Ok(object) = object.0 {
            let (key, whole) = (Key::of(&object), whole(object));
            self.0.update(|state| state.offer(&key, whole));
        }
    }

    /// It may only have lost the label. Either way this is its old content at a new version.
    fn remove(&mut self, old: &Decoded<K>) {
        self.0.update(|state| state.withdraw(&Key::of(old), Version::of(old.meta())));
    }

    fn listed(&mut self) {
        self.0.update(State::sweep);
    }

    fn would_lose_objects(&self) -> bool {
        false
    }

    fn missing(&mut self) {}

    fn interrupted(&mut self) -> Recovery {
        Recovery::Resume
    }

    fn resumed(&mut self) {}
}
