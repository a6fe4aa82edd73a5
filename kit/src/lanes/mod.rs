//! A work queue with a fast and a standard lane behind one rate limit.
//!
//! A key waits once, in one lane. [`Lanes::next`] waits for a token and only then chooses the lane, so work
//! that arrives meanwhile can still overtake. The token is spent by [`Lanes::spend`], which a turn that finds
//! nothing to do never calls. [`Lanes::finish`] or [`Lanes::retry`] ends the turn.

mod bucket;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    num::NonZeroU32,
    time::Duration,
};

use bucket::Bucket;
pub use bucket::Rate;
use tokio::time::{Instant, sleep_until};

/// Where a key waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Lane {
    /// Served first.
    Fast,
    /// Served when the fast lane is empty, or by the floor.
    Standard,
}

impl Lane {
    /// Both lanes.
    pub const BOTH: [Self; 2] = [Self::Fast, Self::Standard];

    /// The wait after a failure, given how many came right before it.
    fn back_off(self, earlier_failures: u32) -> Duration {
        let (first, longest) = match self {
            Self::Fast => (Duration::from_millis(100), Duration::from_secs(10)),
            Self::Standard => (Duration::from_secs(1), Duration::from_secs(100)),
        };
        first.saturating_mul(2u32.saturating_pow(earlier_failures)).min(longest)
    }
}

/// Who goes next while both lanes wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Discipline {
    /// The fast lane, always.
    Strict,
    /// The fast lane, but the standard one gets one token in this many.
    StandardEvery(NonZeroU32),
    /// Whoever came first.
    SingleQueue,
}

/// A key's turn to be worked on.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "end it with `Lanes::finish` or `Lanes::retry`"]
pub struct Turn<Key> {
    /// Whose turn it is.
    pub key: Key,
    /// The lane that it came from.
    pub lane: Lane,
    /// When it first asked, failed attempts included.
    pub since: Instant,
}

/// A place in a lane: when a key may go. The counter keeps equal times in order of arrival.
type Place = (Instant, u64);

struct Item {
    lane: Lane,
    since: Instant,
    failures: u32,
    state: State,
}

enum State {
    Waiting(Place),
    /// With the place that it took by asking again during its turn.
    Running(Option<Place>),
}

/// The queue. One task owns it; any number of turns may be under way.
pub struct Lanes<Key> {
    items: HashMap<Key, Item>,
    lines: [BTreeMap<Place, Key>; 2],
    arrivals: u64,
    bucket: Bucket,
    discipline: Discipline,
    /// Tokens that the fast lane took in a row while the standard one was kept waiting.
    overtakes: u32,
}

impl<Key: Clone + Eq + Hash> Lanes<Key> {
    /// An empty queue. Its bucket starts empty too, so that a restart is no way round the limit.
    pub fn new(rate: Rate, discipline: Discipline) -> Self {
        let bucket = Bucket::empty(rate, Instant::now());
        Self { items: HashMap::new(), lines: <_>::default(), arrivals: 0, bucket, discipline, overtakes: 0 }
    }

    /// Changes the rate limit from now on.
    pub fn set_rate(&mut self, rate: Rate) {
        self.bucket.set_rate(rate, Instant::now());
    }

    /// Asks for a turn. A key that waits already keeps its place and its back-off.
    pub fn add(&mut self, key: Key, lane: Lane) {
        self.move_to(&key, lane);
        let place = self.place_at(Instant::now());
        match self.items.get_mut(&key).map(|item| &mut item.state) {
            Some(State::Waiting(_)) => {}
            Some(State::Running(again)) => *again = again.or(Some(place)),
            None => self.line_up(key, lane, place, place.0, 0),
        }
    }

    /// Moves a key that waits or runs to a lane, where it ranks by the time that it has waited.
    pub fn move_to(&mut self, key: &Key, lane: Lane) {
        let Some(item) = self.items.get_mut(key).filter(|item| item.lane != lane) else { return };
        let left = std::mem::replace(&mut item.lane, lane);
        if let State::Waiting(place) = &mut item.state {
            self.lines[left as usize].remove(place);
            if let Some(earlier) = item.failures.checked_sub(1) {
                place.0 = place.0.min(Instant::now() + lane.back_off(earlier));
            }
            self.lines[lane as usize].insert(*place, key.clone());
        }
    }

    /// How many keys wait in a lane, those that back off included.
    pub fn depth(&self, lane: Lane) -> usize {
        self.lines[lane as usize].len()
    }

    /// Waits until a token is in hand and a key may go. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Turn<Key> {
        loop {
            if let Some(turn) = self.take(Instant::now()) {
                return turn;
            }
            match Lane::BOTH.into_iter().filter_map(|lane| self.head(lane)).min() {
                Some((due, _)) => sleep_until(due.max(self.bucket.next_token())).await,
                None => std::future::pending().await,
            }
        }
    }

    /// Spends the token of the turn that was just handed out.
    pub fn spend(&mut self, turn: &Turn<Key>) {
        let now = Instant::now();
        self.bucket.take(now);
        let overtook = turn.lane == Lane::Fast && self.due(Lane::Standard, now).is_some();
        self.overtakes = if overtook { self.overtakes.saturating_add(1) } else { 0 };
    }

    /// Ends a turn that succeeded, or had nothing to do.
    pub fn finish(&mut self, turn: Turn<Key>) {
        if let Some(Item { lane, state: State::Running(Some(place)), .. }) = self.items.remove(&turn.key) {
            self.line_up(turn.key, lane, place, place.0, 0);
        }
    }

    /// Ends a turn that failed. The key backs off in its lane, for as many attempts as it takes.
    pub fn retry(&mut self, turn: Turn<Key>) {
        if let Some(Item { lane, since, failures, .. }) = self.items.remove(&turn.key) {
            let place = self.place_at(Instant::now() + lane.back_off(failures));
            self.line_up(turn.key, lane, place, since, failures.saturating_add(1));
        }
    }

    fn take(&mut self, now: Instant) -> Option<Turn<Key>> {
        let lane = self.choose(now).filter(|_| self.bucket.next_token() <= now)?;
        let (_, key) = self.lines[lane as usize].pop_first()?;
        let item = self.items.get_mut(&key)?;
        item.state = State::Running(None);
        Some(Turn { key, lane, since: item.since })
    }

    fn choose(&self, now: Instant) -> Option<Lane> {
        let standard_goes = match (self.due(Lane::Fast, now), self.due(Lane::Standard, now)) {
            (None, None) => return None,
            (Some(fast), Some(standard)) => match self.discipline {
                Discipline::Strict => false,
                Discipline::StandardEvery(tokens) => self.overtakes >= tokens.get() - 1,
                Discipline::SingleQueue => standard < fast,
            },
            (fast, _) => fast.is_none(),
        };
        Some(if standard_goes { Lane::Standard } else { Lane::Fast })
    }

    fn head(&self, lane: Lane) -> Option<Place> {
        self.lines[lane as usize].keys().next().copied()
    }

    fn due(&self, lane: Lane, now: Instant) -> Option<Place> {
        self.head(lane).filter(|(at, _)| *at <= now)
    }

    fn place_at(&mut self, at: Instant) -> Place {
        self.arrivals += 1;
        (at, self.arrivals)
    }

    fn line_up(&mut self, key: Key, lane: Lane, place: Place, since: Instant, failures: u32) {
        self.lines[lane as usize].insert(place, key.clone());
        self.items.insert(key, Item { lane, since, failures, state: State::Waiting(place) });
    }
}
