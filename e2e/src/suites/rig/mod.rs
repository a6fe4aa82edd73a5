//! The rig's own tests: the other suites prove nothing unless it behaves as they assume.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod cluster;
mod envoy;

pub fn suite() -> Suite {
    Suite::new(
        "rig",
        &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy],
        tests![
            cluster::applies_refuses_and_restarts,
            cluster::the_audit_log_shows_writes_and_denials,
            envoy::serves_on_an_added_address,
        ],
    )
}
