//! Labels what is in use, so that the labelled watch brings its next version.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tracing::warn;

use super::{Cached, LeanCache, Record};
use crate::{Controller, Edit, Error, Keeper, Key, Next, Obstacle, Outcome, Reconciler};

/// Nothing tells us when RBAC or an admission policy relents.
const AFTER_REFUSAL: Duration = Duration::from_mins(5);

pub fn spawn<K: Cached>(cache: &LeanCache<K>, controller: Controller<Key>) {
    let lean = &cache.0.lean;
    let keeper = Keeper::new(lean.runtime.writer(lean.manager));
    controller.spawn(Arc::new(Labeller { cache: cache.clone(), keeper }), 2);
}

impl<K> LeanCache<K> {
    pub(super) fn consider_labelling(&self, key: &Key) {
        if self.0.lean.settings.borrow().tracking.as_ref().is_some_and(|tracking| tracking.label_on_read) {
            self.0.to_label.add(key.clone());
        }
    }
}

struct Labeller<K> {
    cache: LeanCache<K>,
    keeper: Keeper,
}

impl<K: Cached> Labeller<K> {
    /// The patch that an object is due, if any.
    fn due(&self, key: &Key) -> Option<(Record, Value)> {
        let tracking = self.cache.0.lean.settings.borrow().tracking.clone()?;
        let state = self.cache.0.state.lock();
        let record = state.records.get(key).filter(|_| state.is_in_use(key))?;
        Some((record.clone(), tracking.patch_on_read(record)?))
    }
}

impl<K: Cached> Reconciler for Labeller<K> {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        self.cache.0.state.lock().in_use()
    }

    async fn reconcile(&self, key: &Key) -> Outcome {
        let Some((record, patch)) = self.due(key) else { return Ok(Next::OnChange) };
        let (kind, metrics) = (K::kind(&()), &self.cache.0.metrics);
        match self.keeper.write(&record.observed::<K>(key), Edit::Merge(patch)).await {
            Ok(version) => {
                metrics.label_patch("written");
                self.cache.shows(key, version).await;
                Ok(Next::OnChange)
            }
            Err(Obstacle::Failed(Error::Refused(error))) => {
                metrics.label_patch("refused");
                warn!(%kind, %key, error, "cannot label what was read; each new version costs a live read");
                Ok(Next::After(AFTER_REFUSAL))
            }
            Err(obstacle) => {
                if let Obstacle::Contested { manager, .. } = &obstacle {
                    warn!(%kind, %key, manager, "the tracking label keeps being removed; backing off");
                }
                obstacle.outcome()
            }
        }
    }
}
