//! ListenerSets, EnvoyFleets and the Services that they serve, with traffic through a real Envoy.

use anyhow::Result;

use crate::{
    demo,
    rig::{Cluster, Operator, repo},
    runner::{Suite, tests},
    tools::Tool,
};

mod claims;
mod continuity;
mod drain;
mod fleet;
mod isolation;
mod keys;
mod ports;
mod routing;
mod services;
mod world;
mod xds;

pub fn suite() -> Suite {
    Suite::new(
        "listeners",
        &[Tool::Kubernetes, Tool::Envoy, Tool::Curl, Tool::Openssl],
        tests![
            samples,
            ports::every_row_of_the_port_table,
            routing::hosts_paths_and_protocols,
            isolation::a_bad_listener_harms_only_itself,
            keys::every_kind_that_is_accepted_serves,
            claims::grants_decide_and_then_the_holder_keeps,
            continuity::open_connections_survive,
            continuity::a_thousand_backend_switches_fail_no_request => 300,
            drain::stays_ready_then_hands_over_then_waits,
            services::a_fight_over_a_status_is_reported,
            services::are_served_whole_or_explained,
            fleet::ports_are_added_repaired_and_removed,
            fleet::says_what_it_lacks_and_leaves_cleanly,
            fleet::serves_both_families_on_a_dual_stack_service,
            xds::the_certificate_decides_what_a_client_gets,
            xds::certificates_are_renewed_without_a_restart,
        ],
    )
}

async fn samples() -> Result<()> {
    let cluster = Cluster::start().await?;
    let operator = Operator::start(&cluster).await?;
    for sample in ["envoy-fleet", "listener-set"] {
        cluster.apply_path(&repo(&format!("config/samples/{sample}.yaml"))).await?;
    }
    demo::listeners::show(&cluster, &demo::listeners::start(&cluster, &operator).await?).await
}
