//! Writes each policy's status, and paces its figures.

use std::{collections::HashMap, time::Duration};

use marline_api::cache::CacheTrackingPolicy;
use marline_kit::{Key, Next, Outcome, Patience, StatusWriter, Store, Writer};
use tokio::time::Instant;

use super::Caches;
use crate::plan::{Figures, Policies, Progress, status, verdict};

/// How long figures stand once written.
const REFRESH: Duration = Duration::from_secs(30);
/// Counting looks at every object, so even a count that changed nothing stands for a while.
const RECOUNT: Duration = Duration::from_secs(2);
/// How long a policy's last verdict stands while work is under way. A relist or a retry is shorter.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Reporting {
    statuses: StatusWriter<CacheTrackingPolicy>,
    policies: Store<CacheTrackingPolicy>,
    caches: Caches,
    next_count: HashMap<Key, Instant>,
    unsettled: Patience<Key>,
}

impl Reporting {
    pub fn new(writer: Writer, caches: Caches, policies: &Store<CacheTrackingPolicy>) -> Self {
        let statuses = StatusWriter::new(writer, policies).owning(&[]);
        Self {
            statuses,
            policies: policies.clone(),
            caches,
            next_count: HashMap::new(),
            unsettled: Patience::new(PATIENCE),
        }
    }

    pub fn forget(&mut self) {
        self.next_count.clear();
        self.unsettled.retain(|_| false);
    }

    pub async fn report(
        &mut self,
        policies: &Policies,
        policy: &CacheTrackingPolicy,
        progress: Progress,
    ) -> Outcome {
        let current =
            policy.status.as_ref().filter(|old| old.observed_generation == policy.metadata.generation);
        let shown = current.and_then(Figures::shown);
        let (governs, done) = (policies.is_governing(policy), matches!(progress, Progress::Done(_)));
        // A restart, or one more object to label, does not unsay what was reported of this spec.
        if done {
            self.unsettled.forget(&Key::of(policy));
        } else if governs
            && shown.is_some()
            && let Some(left) = self.unsettled.left(&Key::of(policy), true)
        {
            return Ok(Next::After(left));
        }
        let verdict = verdict(policies, policy, progress);
        if !governs || !done {
            self.statuses.write(policy, &status(&verdict, None)).await?;
            return Ok(Next::OnChange);
        }

        // A new leader lets the figures stand at first, while its controllers read what the last one held.
        let due = *self.next_count.entry(Key::of(policy)).or_insert(Instant::now() + REFRESH);
        if shown.is_some() && Instant::now() < due {
            self.statuses.write(policy, &status(&verdict, shown)).await?;
            return Ok(Next::After(due - Instant::now()));
        }
        let figures = Some(self.caches.figures(&policy.spec).await);
        self.statuses.write(policy, &status(&verdict, figures)).await?;
        let pause = if figures == shown { RECOUNT } else { REFRESH };
        self.next_count.insert(Key::of(policy), Instant::now() + pause);
        Ok(Next::OnChange)
    }

    /// Forgets the policies that have gone, and reports those that do not parse.
    pub async fn tidy(&mut self) -> Outcome {
        let exists = |key: &Key| self.policies.get(key).is_some();
        self.next_count.retain(|key, _| exists(key));
        self.unsettled.retain(exists);
        for key in self.policies.keys() {
            self.statuses.report_unreadable(&key).await?;
        }
        Ok(Next::OnChange)
    }
}
