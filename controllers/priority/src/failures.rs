//! A failure that should pass, such as a 500, is kept out of the status only while it might.

use std::{hash::Hash, time::Duration};

use marline_kit::{Error, Obstacle, Patience};

pub const PASSES_WITHIN: Duration = Duration::from_secs(30);

pub struct Failures<Key>(Patience<Key>);

impl<Key: Clone + Eq + Hash> Default for Failures<Key> {
    fn default() -> Self {
        Self(Patience::new(PASSES_WITHIN))
    }
}

impl<Key: Clone + Eq + Hash> Failures<Key> {
    /// Turns a failure that has lasted into a refusal, which a status reports.
    pub fn judge(&self, key: &Key, obstacle: &mut Obstacle) {
        if let Obstacle::Failed(Error::Unavailable(why)) = obstacle
            && self.0.left(key, true).is_none()
        {
            *obstacle = Obstacle::Failed(Error::Refused(std::mem::take(why)));
        }
    }

    pub fn forget(&self, key: &Key) {
        self.0.forget(key);
    }

    pub fn retain(&self, is_failing: impl Fn(&Key) -> bool) {
        self.0.retain(is_failing);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_reported_once_it_has_lasted() {
        let failures = Failures::default();
        let is_reported = || {
            let mut obstacle = Obstacle::Failed(Error::Unavailable("failed calling webhook".into()));
            failures.judge(&"a", &mut obstacle);
            obstacle.verdict("a", "it").is_some_and(|verdict| verdict.message.contains("webhook"))
        };
        assert!(!is_reported());
        tokio::time::advance(2 * PASSES_WITHIN).await;
        assert!(is_reported());
        failures.forget(&"a");
        assert!(!is_reported());
    }
}
