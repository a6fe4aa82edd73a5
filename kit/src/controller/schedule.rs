//! Which key is next: each waits once, runs alone, and backs off by itself.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::Hash,
    time::Duration,
};

use tokio::time::Instant;

use super::{Next, Outcome};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// For how many keys room is kept once a burst has passed.
pub const ROOM: usize = 64;

/// A place in line. The counter keeps equal times in order of arrival.
type Slot = (Instant, u64);

pub struct Schedule<Key> {
    line: BTreeMap<Slot, Key>,
    slots: HashMap<Key, Slot>,
    arrivals: u64,
    running: HashSet<Key>,
    failures: HashMap<Key, u32>,
}

impl<Key: Clone + Eq + Hash> Schedule<Key> {
    pub fn new() -> Self {
        Self {
            line: BTreeMap::new(),
            slots: HashMap::new(),
            arrivals: 0,
            running: HashSet::new(),
            failures: HashMap::new(),
        }
    }

    /// Makes a key due at `at`, unless it is due sooner.
    pub fn add(&mut self, key: Key, at: Instant) {
        if let Some(slot) = self.slots.get(&key) {
            if slot.0 <= at {
                return;
            }
            self.line.remove(slot);
        }
        self.arrivals += 1;
        self.slots.insert(key.clone(), (at, self.arrivals));
        self.line.insert((at, self.arrivals), key);
    }

    /// When the next key that is not running is due.
    pub fn next_due(&self) -> Option<Instant> {
        self.startable().next().map(|(at, _)| at)
    }

    /// Starts up to `most` keys that are due.
    pub fn start(&mut self, now: Instant, most: usize) -> Vec<Key> {
        let due: Vec<_> = self.startable().take_while(|(at, _)| *at <= now).take(most).collect();
        let keys: Vec<_> = due.iter().filter_map(|slot| self.line.remove(slot)).collect();
        for key in &keys {
            self.slots.remove(key);
            self.running.insert(key.clone());
        }
        if self.slots.len() * 4 < self.slots.capacity() {
            self.slots.shrink_to(ROOM.max(self.slots.len() * 2));
        }
        keys
    }

    /// Ends a run of `keys`, and schedules what it asked for.
    pub fn finish(&mut self, keys: &[Key], outcomes: Vec<(Key, Outcome)>, now: Instant) {
        let mut failed = HashSet::new();
        for (key, outcome) in outcomes {
            match outcome {
                Ok(Next::OnChange) => {}
                Ok(Next::After(delay)) => self.add(key, now + delay),
                Err(_) => drop(failed.insert(key)),
            }
        }
        for key in keys {
            self.running.remove(key);
            if !failed.contains(key) {
                self.failures.remove(key);
            }
        }
        self.running.shrink_to(ROOM);
        for key in failed {
            let failures = self.failures.entry(key.clone()).or_default();
            let delay = FIRST_RETRY.saturating_mul(2u32.saturating_pow(*failures)).min(SLOWEST_RETRY);
            *failures = failures.saturating_add(1);
            self.add(key, now + delay);
        }
    }

    /// Forgets all that is waiting.
    pub fn clear(&mut self) {
        *self = Self { running: std::mem::take(&mut self.running), ..Self::new() };
    }

    fn startable(&self) -> impl Iterator<Item = Slot> {
        self.line.iter().filter(|(_, key)| !self.running.contains(key)).map(|(slot, _)| *slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_key_waits_once_and_never_runs_twice_at_once() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        for key in ["a", "b", "a"] {
            schedule.add(key, now);
        }
        assert_eq!(schedule.start(now, 9), ["a", "b"]);

        schedule.add("a", now);
        assert_eq!(schedule.next_due(), None);
        schedule.finish(&["a"], Vec::new(), now);
        assert_eq!(schedule.start(now, 9), ["a"], "a change during a run is not lost");
    }

    #[test]
    fn failures_back_off_until_a_success() {
        let (mut schedule, mut now) = (Schedule::new(), Instant::now());
        let mut delay_after = |outcome: Outcome| {
            schedule.add("a", now);
            let keys = schedule.start(now, 1);
            schedule.finish(&keys, vec![("a", outcome)], now);
            let due = schedule.next_due()?;
            Some(due - std::mem::replace(&mut now, due))
        };
        assert_eq!(delay_after(Err(Error::Stale)), Some(FIRST_RETRY));
        assert_eq!(delay_after(Err(Error::Stale)), Some(2 * FIRST_RETRY));
        assert_eq!((0..99).filter_map(|_| delay_after(Err(Error::Stale))).last(), Some(SLOWEST_RETRY));
        assert_eq!(delay_after(Ok(Next::OnChange)), None);
        assert_eq!(delay_after(Err(Error::Stale)), Some(FIRST_RETRY));
    }

    #[test]
    fn a_change_cuts_a_wait_short() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        schedule.add("a", now + SLOWEST_RETRY);
        assert!(schedule.start(now, 1).is_empty());
        schedule.add("a", now);
        assert_eq!(schedule.start(now, 9), ["a"]);
        schedule.finish(&["a"], Vec::new(), now);
        assert_eq!(schedule.next_due(), None);
    }
}
