//! The end-to-end tests, one folder for each suite.

use crate::runner::Suite;

mod cache;
mod listeners;
mod operator;
mod peering;
mod priority;
mod rig;

/// Every suite, in the order in which they run.
#[rustfmt::skip]
pub fn all() -> Vec<Suite> {
    vec![
        rig::suite(),
        rig::ovn_suite(),
        operator::suite(),
        cache::suite(),
        priority::suite(),
        peering::suite(),
        listeners::suite(),
    ]
}
