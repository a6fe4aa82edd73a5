//! What holds for the whole operator, whichever controller is at work.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod election;
mod oldest;
mod proxy;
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
            telemetry::settings::every_protocol_arrives_with_and_without_tls,
            telemetry::settings::a_bad_setting_is_a_warning,
            proxy::a_command_takes_the_route_that_kubectl_takes,
            proxy::one_that_cannot_be_used_is_named_and_not_passed_by,
            proxy::an_operator_in_a_pod_follows_the_variables,
        ],
    )
}

pub fn oldest_suite() -> Suite {
    use oldest::{it_agrees_with_the_admission_table, it_takes_the_manifests_and_runs_the_operator};
    let tests = tests![it_takes_the_manifests_and_runs_the_operator, it_agrees_with_the_admission_table];
    Suite::new("oldest", &[Tool::Kubernetes, Tool::OldestKubernetes], tests)
}
