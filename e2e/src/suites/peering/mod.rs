//! VpcPeering against a real API server and, where packets matter, real OVN.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod admission;
mod cozystack;
mod guests;
mod lifecycle;
mod manners;
mod neighbours;
mod rules;
mod scene;
pub(crate) mod steps;
mod transit;

pub fn suite() -> Suite {
    Suite::new(
        "peering",
        &[Tool::Kubernetes, Tool::Ovn],
        tests![
            cozystack::two_declarations_make_one_link,
            transit::only_what_was_agreed_is_delivered => 400,
            steps::an_open_link_loses_and_leaks_nothing => 400,
            steps::rules_hold_while_everything_changes => 400,
            rules::only_the_allowed_ports_open_and_only_one_way,
            rules::two_spokes_meet_at_a_stateful_firewall,
            neighbours::a_link_works_beside_gateways_and_route_tables,
            neighbours::a_subnet_without_a_router_port_is_withheld,
            lifecycle::a_path_opens_and_closes_with_consent => 300,
            lifecycle::a_hand_made_link_is_adopted_and_repaired,
            guests::pods_and_machines_get_routes,
            admission::a_new_overlap_is_denied_and_the_webhook_fails_open,
            manners::drift_is_repaired_and_a_fight_is_reported,
            manners::a_bad_object_or_a_lost_crd_tears_nothing_down,
            manners::a_crd_that_is_replaced_unseen_gets_time_to_fill,
            manners::nothing_is_written_while_the_declarations_cannot_be_seen,
        ],
    )
}
