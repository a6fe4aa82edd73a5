//! Seeded choices.

use std::env;

use anyhow::{Context, Result};

/// `MARLINE_SEED`, or else 1.
pub fn seed() -> Result<u64> {
    env::var("MARLINE_SEED").map_or(Ok(1), |seed| seed.parse()).context("MARLINE_SEED must be a whole number")
}

/// SplitMix64, which unlike the standard hasher gives the same rolls under every Rust release.
#[derive(Clone, Debug)]
pub struct Dice(pub u64);

impl Dice {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number below `sides`.
    pub fn roll(&mut self, sides: usize) -> usize {
        usize::try_from(self.next() % sides as u64).unwrap_or_default()
    }

    /// Dice for something whose number of rolls depends on timing, so that it does not disturb these.
    pub fn fork(&mut self) -> Self {
        Self(self.next())
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.roll(last + 1));
        }
    }
}
