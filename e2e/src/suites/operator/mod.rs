//! What holds for the whole operator, whichever controller is at work.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod election;
mod schema;
mod start_up;
mod steady;
mod telemetry;

pub fn suite() -> Suite {
    Suite::new(
        "operator",
        &[Tool::Kubernetes],
        tests![
            schema::the_server_agrees_with_the_admission_table,
            start_up::each_mistake_is_one_clear_line,
            steady::a_missing_crd_is_a_status_and_a_converged_operator_is_silent,
            steady::peering_alone_needs_no_other_role,
            election::only_the_holder_of_the_lease_writes,
            telemetry::logs_metrics_and_traces_are_emitted,
        ],
    )
}
