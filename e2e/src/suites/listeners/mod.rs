//! ListenerSets, EnvoyFleets and the Services that they serve, with traffic through a real Envoy.

use anyhow::Result;

use crate::{
    demo,
    rig::{Cluster, Operator, repo},
    runner::{Suite, tests},
    tools::Tool,
};

mod claims;
mod client_address;
mod clients;
mod continuity;
mod drain;
mod envoys;
mod fleet;
mod floods;
mod flows;
mod forgery;
mod honesty;
mod isolation;
mod keys;
mod mutual_tls;
mod node_ports;
mod ports;
mod replicas;
mod retries;
mod routing;
mod services;
mod shards;
mod start_up;
mod telemetry;
pub(super) mod world;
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
            clients::ordinary_clients_are_served,
            retries::what_is_safe_to_repeat_is_repeated,
            forgery::a_client_cannot_say_who_it_is,
            floods::envoy_stays_in_its_memory_and_serves_the_others => 400,
            flows::dns_loses_nothing_beside_a_greedy_tenant => 400,
            keys::marline_and_envoy_agree_on_every_file => 300,
            mutual_tls::every_kind_of_client_key_works_unless_revoked,
            honesty::what_may_not_work_is_said,
            honesty::a_fleet_without_envoys_is_not_ready,
            honesty::the_last_good_certificate_outlives_the_leader,
            start_up::envoy_is_ready_only_with_all_its_configuration,
            node_ports::a_spent_range_holds_up_only_the_ports_that_need_it,
            node_ports::a_tenants_own_edits_are_no_fight,
            claims::grants_decide_and_then_the_holder_keeps,
            continuity::open_connections_survive,
            continuity::a_thousand_backend_switches_fail_no_request => 900,
            drain::stays_ready_then_hands_over_then_waits,
            services::a_fight_over_a_status_is_reported,
            services::are_served_whole_or_explained,
            fleet::ports_are_added_repaired_and_removed,
            fleet::says_what_it_lacks_and_leaves_cleanly,
            fleet::serves_both_families_on_a_dual_stack_service,
            client_address::only_a_trusted_peer_speaks_for_a_client,
            client_address::a_backend_is_told_of_its_client,
            client_address::a_services_source_ranges_hold_for_tcp_and_udp,
            telemetry::logs_metrics_and_traces_name_the_tenant,
            shards::clients_cannot_tell,
            shards::hosts_come_and_go_beside_open_connections => 1800,
            replicas::the_leader_hears_what_other_replicas_envoys_answer,
            replicas::changes_and_new_envoys_need_no_leader,
            replicas::other_controllers_conditions_stay,
            envoys::are_made_kept_and_removed,
            envoys::that_are_run_by_hand_are_not_touched,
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
