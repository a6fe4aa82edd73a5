//! The lean cache and CacheTrackingPolicy.
//!
//! `policy` and `certificates` run the operator. `reads` and `label_on_read` must see each answer of `get`, so they run the
//! same caches and controller in this process, under the operator's ServiceAccount.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod certificates;
mod example;
mod label_on_read;
mod objects;
mod policy;
mod reader;
mod reads;

pub fn suite() -> Suite {
    Suite::new(
        "cache",
        &[Tool::Kubernetes],
        tests![
            policy::rules_label_and_leave_cleanly,
            policy::figures_are_paced_and_a_restart_is_silent,
            policy::a_label_that_keeps_failing_ends_ready,
            reads::get_is_whole_and_current,
            label_on_read::labels_heal_and_a_refusal_is_no_error,
            certificates::are_read_through_the_cache_with_or_without_a_policy,
            example::follows_its_policy_through_an_expired_watch,
        ],
    )
}
