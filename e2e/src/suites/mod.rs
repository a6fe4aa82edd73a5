//! The end-to-end tests, one folder for each suite.

use crate::runner::Suite;

mod cache;
mod commands;
pub(crate) mod faults;
mod gateway;
mod listeners;
mod operator;
pub(crate) mod peering;
mod priority;
mod rig;
mod ship;
mod upgrade;

/// Every suite, in the order in which they run.
#[rustfmt::skip]
pub fn all() -> Vec<Suite> {
    let mut suites = vec![
        rig::suite(),
        rig::ovn_suite(),
        operator::suite(),
        operator::oldest_suite(),
        cache::suite(),
        priority::suite(),
        peering::suite(),
        listeners::suite(),
        gateway::suite(),
        commands::suite(),
        commands::gitops::suite(),
        upgrade::suite(),
    ];
    suites.extend(faults::suites());
    suites.extend(ship::suites());
    suites
}
