//! A token bucket that can be asked without being drawn on, which governor's cannot.

use std::{num::NonZeroU32, time::Duration};

use tokio::time::Instant;

/// A rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    /// The time between two tokens.
    pub interval: Duration,
    /// How many tokens can be saved up.
    pub burst: NonZeroU32,
}

/// Tokens are counted as the time that it took to earn them, so nothing is lost to rounding.
pub struct Bucket {
    rate: Rate,
    saved: Duration,
    counted: Instant,
}

impl Bucket {
    pub fn empty(rate: Rate, now: Instant) -> Self {
        Self { rate, saved: Duration::ZERO, counted: now }
    }

    /// When there is, or first was, a whole token.
    pub fn next_token(&self) -> Instant {
        self.counted + self.rate.interval.saturating_sub(self.saved)
    }

    pub fn take(&mut self, now: Instant) {
        self.count(now);
        self.saved = self.saved.saturating_sub(self.rate.interval);
    }

    /// Keeps the tokens that are saved, as far as the new burst holds them.
    pub fn set_rate(&mut self, rate: Rate, now: Instant) {
        if rate != self.rate {
            self.count(now);
            let earned = self.saved.as_nanos().saturating_mul(rate.interval.as_nanos());
            let saved = earned.checked_div(self.rate.interval.as_nanos()).unwrap_or_default();
            self.saved = Duration::from_nanos(saved.try_into().unwrap_or(u64::MAX));
            self.rate = rate;
        }
    }

    fn count(&mut self, now: Instant) {
        let full = self.rate.interval.saturating_mul(self.rate.burst.get());
        self.saved = self.saved.saturating_add(now - self.counted).min(full);
        self.counted = now;
    }
}
