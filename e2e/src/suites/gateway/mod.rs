//! What Gateway API's conformance suite does not try, with traffic through a real Envoy.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod claims;
mod continuity;
mod crds;
mod envoys;
mod isolation;
mod random;
mod scopes;
mod sets;
mod status;
mod trace;
mod world;

pub fn suite() -> Suite {
    Suite::new(
        "gateway",
        &[Tool::Kubernetes, Tool::Envoy, Tool::GatewayApi, Tool::PreviousGatewayApi],
        tests![
            continuity::a_thousand_edits_fail_no_request => 900,
            claims::the_holder_keeps_a_name_whichever_api_asked,
            sets::routes_serve_beside_native_ones,
            scopes::clients_cannot_tell_and_lose_no_request,
            envoys::are_made_as_the_class_allows_and_removed,
            isolation::a_tenant_reaches_and_harms_only_its_own,
            status::tells_the_truth_beside_another_controller,
            trace::agrees_with_envoy => 600,
            trace::envoy_compiles_every_expression_that_is_let_through,
            crds::may_be_absent_partial_or_older,
            crds::are_left_alone_without_the_role,
        ],
    )
}
