//! Holding back a status that says "not yet", as the wait is usually over before anyone would read it.

use std::{collections::HashMap, hash::Hash, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Since when each object has been waiting.
pub struct Patience<Key> {
    limit: Duration,
    since: Mutex<HashMap<Key, Instant>>,
}

impl<Key: Clone + Eq + Hash> Patience<Key> {
    /// Holds each wait back for `limit`.
    pub fn new(limit: Duration) -> Self {
        Self { limit, since: Mutex::default() }
    }

    /// How much longer to hold an object's status back; `None` if it is not waiting, or has for too long.
    pub fn left(&self, key: &Key, is_waiting: bool) -> Option<Duration> {
        if !is_waiting {
            self.forget(key);
            return None;
        }
        self.limit.checked_sub(self.since.lock().entry(key.clone()).or_insert_with(Instant::now).elapsed())
    }

    /// Forgets an object that is gone.
    pub fn forget(&self, key: &Key) {
        self.since.lock().remove(key);
    }

    /// Forgets every object that is not `wanted`.
    pub fn retain(&self, wanted: impl Fn(&Key) -> bool) {
        self.since.lock().retain(|key, _| wanted(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_wait_is_held_back_once() {
        let second = Duration::from_secs(1);
        let patience = Patience::new(3 * second);
        assert_eq!(patience.left(&"a", true), Some(3 * second));
        tokio::time::advance(2 * second).await;
        assert_eq!(patience.left(&"a", true), Some(second));
        tokio::time::advance(2 * second).await;
        assert_eq!([patience.left(&"a", true), patience.left(&"a", true)], [None, None]);

        assert_eq!(patience.left(&"a", false), None);
        assert_eq!(patience.left(&"a", true), Some(3 * second));
    }
}
