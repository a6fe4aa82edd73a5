//! PriorityNamespacePolicy and the slice writer, on Cilium's CRDs.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod adoption;
mod annotations;
mod churn;
mod fields;
mod fixture;
mod guard;
mod handover;
mod lanes;
mod manners;
mod peers;
mod settings;
mod wipe;

pub fn suite() -> Suite {
    Suite::new(
        "priority",
        &[Tool::Kubernetes],
        tests![
            annotations::follow_the_policies_and_need_a_writer,
            manners::others_are_respected_and_marks_outlive_the_operator,
            peers::network_policies_are_followed_one_hop,
            churn::slices_stay_exact_through_churn_and_kills => 300,
            adoption::existing_slices_are_adopted_and_bad_endpoints_skipped,
            lanes::priority_overtakes_within_the_rate_limit,
            guard::a_second_writer_stops_ours,
            guard::a_writer_without_its_role_says_so,
            guard::wrong_flags_are_refused_at_start,
            fields::new_ones_are_copied_and_never_inherited,
            handover::slices_are_taken_over_and_handed_back,
            handover::a_wipe_during_the_rollout_is_reported,
            settings::the_rate_and_the_size_of_slices_are_ciliums,
            settings::slices_outlast_the_end_of_endpoints,
            settings::nothing_is_written_while_they_cannot_be_watched,
            settings::a_policy_says_when_cilium_ignores_it,
            wipe::the_guard_refuses_it_and_nothing_else,
            wipe::one_that_gets_through_is_reported,
        ],
    )
}
