//! PriorityNamespacePolicy and the slice writer, on Cilium's CRDs.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod adoption;
mod annotations;
mod churn;
mod fixture;
mod guard;
mod lanes;
mod manners;
mod peers;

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
        ],
    )
}
