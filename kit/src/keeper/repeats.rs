//! Telling a fight from drift: the same write, again and again.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::ShortHash;

/// The same write this often in a row is a fight: the first write, and three repairs.
const FIGHT: u32 = 4;
pub const FIRST_TRUCE: Duration = Duration::from_secs(30);
/// Longer than Argo CD's slowest self-heal, which is five minutes.
const MEMORY: Duration = Duration::from_mins(10);

/// The last write to each object, by uid.
#[derive(Default)]
pub struct Repeats {
    last: HashMap<String, Repeat>,
    swept: Option<Instant>,
}

struct Repeat {
    content: ShortHash,
    count: u32,
    at: Instant,
}

impl Repeat {
    fn truce_ends(&self) -> Instant {
        let truce = self.count.checked_sub(FIGHT).map(|rounds| FIRST_TRUCE * (1 << rounds.min(5)));
        self.at + truce.unwrap_or_default()
    }

    fn is_remembered(&self, now: Instant) -> bool {
        now < self.truce_ends() + MEMORY
    }
}

impl Repeats {
    /// How long to hold this write back. A different write is never held, so a withdrawal always goes out.
    pub fn truce(&self, uid: &str, content: ShortHash, now: Instant) -> Option<Duration> {
        let last = self.last.get(uid).filter(|last| last.content == content)?;
        Some(last.truce_ends().saturating_duration_since(now)).filter(|left| !left.is_zero())
    }

    /// Notes a write that may have been made. If it was, the next repeat of the last one repairs nothing.
    pub fn doubt(&mut self, uid: &str, content: ShortHash) {
        if self.last.get(uid).is_some_and(|last| last.content != content) {
            self.last.remove(uid);
        }
    }

    pub fn forget(&mut self, uid: &str) {
        self.last.remove(uid);
    }

    pub fn record(&mut self, uid: String, content: ShortHash, now: Instant) {
        if self.swept.is_none_or(|swept| now > swept + MEMORY) {
            self.last.retain(|_, last| last.is_remembered(now));
            self.swept = Some(now);
        }
        let same = self.last.get(&uid).filter(|last| last.content == content && last.is_remembered(now));
        let count = same.map_or(1, |last| last.count.saturating_add(1));
        self.last.insert(uid, Repeat { content, count, at: now });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fought(content: ShortHash, now: Instant) -> Repeats {
        let mut repeats = Repeats::default();
        for _ in 0..FIGHT {
            assert_eq!(repeats.truce("uid", content, now), None, "drift is repaired at once");
            repeats.record("uid".into(), content, now);
        }
        repeats
    }

    #[test]
    fn each_round_of_a_fight_doubles_the_truce() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let mut repeats = fought(content, now);
        assert_eq!(repeats.truce("uid", content, now), Some(FIRST_TRUCE));

        let later = now + FIRST_TRUCE;
        assert_eq!(repeats.truce("uid", content, later), None);
        repeats.record("uid".into(), content, later);
        assert_eq!(repeats.truce("uid", content, later), Some(2 * FIRST_TRUCE));
    }

    #[test]
    fn a_truce_holds_back_no_other_write_and_no_other_object() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let repeats = fought(content, now);
        assert_eq!(repeats.truce("uid", ShortHash::of("b"), now), None);
        assert_eq!(repeats.truce("other", content, now), None);
    }

    #[test]
    fn our_own_reversals_are_no_fight_when_their_replies_are_lost() {
        let (content, now, mut repeats) = (ShortHash::of("a"), Instant::now(), Repeats::default());
        for _ in 0..FIGHT {
            repeats.doubt("uid", ShortHash::of("b"));
            repeats.record("uid".into(), content, now);
        }
        assert_eq!(repeats.truce("uid", content, now), None);
    }

    #[test]
    fn an_old_fight_is_forgotten() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let mut repeats = fought(content, now);
        let later = now + FIRST_TRUCE + MEMORY;
        repeats.record("uid".into(), content, later);
        assert_eq!(repeats.truce("uid", content, later), None);
    }
}
