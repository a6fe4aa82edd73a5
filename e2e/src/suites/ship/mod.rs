//! What is shipped: on kind, under Argo CD, and beside Prometheus.

use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod alerts;
mod chart;
mod dashboard;
mod health;
mod kind;
mod manifests;
mod package;
mod sync;

pub fn suites() -> Vec<Suite> {
    use kind::from_install_to_uninstall_and_under_tilt;
    vec![
        Suite::new(
            "kind",
            &[Tool::Kind, Tool::Tilt, Tool::Renderers],
            tests![from_install_to_uninstall_and_under_tilt => 1200],
        ),
        Suite::new(
            "argocd",
            &[Tool::Kubernetes, Tool::ArgoCd, Tool::Renderers, Tool::Envoy],
            tests![
                sync::a_list_in_git_is_reported_and_not_fought_over => 300,
                sync::the_samples_sync_and_stay_at_rest,
                sync::a_peering_follows_its_commits,
                sync::the_operator_installs_from_git,
                sync::the_chart_stays_synced,
                health::each_kind_follows_the_status_table,
                health::a_refused_service_is_degraded_even_with_an_address,
                health::gateway_api_is_judged_whoever_serves_it,
            ],
        ),
        Suite::new(
            "ship",
            &[Tool::Kubernetes, Tool::Prometheus, Tool::Envoy, Tool::Renderers, Tool::GatewayApi, Tool::Curl],
            tests![
                alerts::each_alert_fires_and_clears => 300,
                alerts::only_the_leader_reports_what_is_stalled,
                chart::renders_what_kustomize_does,
                chart::every_option_installs_in_any_namespace,
                dashboard::each_query_returns_data,
                manifests::pods_are_restricted_and_tenants_get_only_their_own,
                manifests::peering_only_reads_no_tenants_secret,
                package::the_archive_runs_outside_the_checkout,
            ],
        ),
    ]
}
