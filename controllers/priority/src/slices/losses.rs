//! Slices that keep being deleted. Rebuilding them without end could take every token.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use super::SliceName;

const REBUILDS: u32 = 3;
const TRUCE: Duration = Duration::from_secs(30);
const MEMORY: Duration = Duration::from_mins(5);

/// How often in a row each slice vanished, and when it last did.
#[derive(Default)]
pub struct Losses {
    counts: HashMap<SliceName, (u32, Instant)>,
    swept: Option<Instant>,
}

impl Losses {
    /// Notes that a slice is gone. If that has become a habit, says how long to wait before rebuilding it.
    pub fn record(&mut self, slice: &SliceName, now: Instant) -> Option<Duration> {
        if self.swept.is_none_or(|swept| now > swept + MEMORY) {
            self.counts.retain(|_, (_, at)| now < *at + MEMORY);
            self.swept = Some(now);
        }
        let earlier =
            self.counts.get(slice).filter(|(_, at)| now < *at + MEMORY).map_or(0, |(count, _)| *count);
        self.counts.insert(slice.clone(), (earlier.saturating_add(1), now));
        (earlier >= REBUILDS).then_some(TRUCE)
    }

    /// Starts the count over, for a slice that we delete ourselves.
    pub fn forgive(&mut self, slice: &SliceName) {
        self.counts.remove(slice);
    }
}
