//! The rig's own tests: the other suites prove nothing unless it behaves as they assume.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod cluster;
mod envoy;
mod operator;
mod ovn;

pub fn suite() -> Suite {
    Suite::new(
        "rig",
        &[Tool::Kubernetes, Tool::Envoy],
        tests![
            cluster::applies_refuses_and_restarts,
            cluster::a_kind_can_be_read_as_soon_as_it_is_installed,
            cluster::the_audit_log_shows_writes_and_denials,
            cluster::a_status_that_breaks_the_conventions_is_caught,
            envoy::serves_on_an_added_address,
            operator::replicas_start_stop_and_restart,
        ],
    )
}

/// Apart, so that a machine that cannot run OVN still runs the rest.
pub fn ovn_suite() -> Suite {
    Suite::new(
        "rig-ovn",
        &[Tool::Kubernetes, Tool::Ovn],
        tests![
            ovn::a_peering_carries_only_what_is_allowed,
            ovn::a_firewall_forwards_both_families,
            ovn::a_bad_value_holds_back_its_whole_object,
        ],
    )
}
