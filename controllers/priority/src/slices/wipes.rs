//! Telling the loss of most slices at once from that of one, which is only drift.

use std::{collections::HashSet, time::Duration};

use marline_api::priority::Reason;
use marline_kit::Verdict;
use tokio::time::Instant;

use super::SliceName;

/// The API server deletes a collection one object at a time. Losses closer than this belong together.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Wipes {
    spell: Option<Spell>,
    /// From when a wipe is announced until its slices are back.
    is_unmended: bool,
}

/// Losses in close succession.
struct Spell {
    lost: HashSet<SliceName>,
    /// How many losses make it a wipe.
    threshold: usize,
    ends: Instant,
    is_announced: bool,
}

impl Wipes {
    /// Notes that someone deleted a slice that was needed. `among` counts the slices that there were.
    pub fn record(&mut self, slice: SliceName, among: impl FnOnce() -> usize, now: Instant) {
        self.spell.take_if(|spell| now >= spell.ends);
        let spell = self.spell.get_or_insert_with(|| Spell::new(among() / 2 + 1, now));
        spell.lost.insert(slice);
        spell.ends = now + PAUSE;
    }

    /// Notes a wipe that no watch of this process saw.
    pub fn record_unseen(&mut self, now: Instant) {
        if !self.is_unmended {
            self.spell = Some(Spell::new(0, now));
        }
    }

    /// True once for each wipe.
    pub fn take_news(&mut self, now: Instant) -> bool {
        let is_news = |spell: &&mut Spell| {
            now < spell.ends && spell.lost.len() >= spell.threshold && !spell.is_announced
        };
        let Some(spell) = self.spell.as_mut().filter(is_news) else { return false };
        (spell.is_announced, self.is_unmended) = (true, true);
        true
    }

    /// When the wipe will be over if no slice is missing by then.
    pub fn ends(&self) -> Option<Instant> {
        self.spell.as_ref().filter(|_| self.is_unmended).map(|spell| spell.ends)
    }

    pub fn mended(&mut self) {
        *self = Self::default();
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.is_unmended.then(Self::notice)
    }

    pub fn notice() -> Verdict {
        let message = "most or all CiliumEndpointSlices were deleted at once, and nodes lack the identities of remote \
                       pods until marline has rebuilt them: apply config/slice-guard, since cilium-operator 1.19 and \
                       later does this at each change of its leader; if the guard is there, see the audit log";
        Verdict::stalled(Reason::SlicesWiped, message)
    }
}

impl Spell {
    fn new(threshold: usize, now: Instant) -> Self {
        Self { lost: HashSet::new(), threshold, ends: now + PAUSE, is_announced: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wipe_is_most_slices_in_close_succession_and_is_news_once() {
        // Each letter is the loss of that slice, a second after the last; a space is a long pause.
        for (among, losses, expected) in [
            (1, "a", 1),
            (2, "a", 0),
            (4, "abab", 0),
            (4, "ab cd", 0),
            (4, "abcd", 1),
            (12, "abcdefghijkl", 1),
            (4, "abcd abcd", 2),
        ] {
            let (mut wipes, mut now, mut news) = (Wipes::default(), Instant::now(), 0);
            for slice in losses.chars() {
                now += Duration::from_secs(if slice == ' ' { 10 } else { 1 });
                if slice != ' ' {
                    wipes.record(slice.to_string().into(), || among, now);
                }
                news += usize::from(wipes.take_news(now));
            }
            assert_eq!((news, wipes.verdict().is_some()), (expected, expected > 0), "{losses} among {among}");
        }
    }

    #[test]
    fn a_replica_that_leads_later_does_not_announce_an_old_wipe() {
        let (mut wipes, now) = (Wipes::default(), Instant::now());
        wipes.record("a".into(), || 1, now);
        assert!(!wipes.take_news(now + PAUSE));
    }
}
