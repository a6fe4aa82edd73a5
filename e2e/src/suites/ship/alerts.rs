//! The alert rules, in a real Prometheus that scrapes a real operator.

use std::{
    fs,
    net::SocketAddr,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use marline_api::{cache::CacheTrackingPolicy, priority::PriorityNamespacePolicy};
use rcgen::CertificateParams;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    demo,
    rig::{
        Cluster, Operator, Process, RUN, Upstream,
        cilium::{Agents, Endpoint},
        eventually, http,
        process::output,
        repo, wait_ready, wait_reason, write_file,
    },
    traffic::Authority,
};

pub const PROMETHEUS: &str = "127.0.0.1:9090";

/// Stalls as `DuplicateConsumer` beside the sample policy.
pub const DUPLICATE: &str = "
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata: {name: second}
spec: {}
";

const ONE_MORE_PORT: &str = "
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: extra, namespace: storefront}
spec:
  fleet: {namespace: marline-system, name: envoy}
  listeners: [{name: taken, protocol: TCP, port: 5200, backends: [{name: shop, port: 5017}]}]
";

const UNSERVABLE: &str = "
apiVersion: v1
kind: Service
metadata: {name: sctp, namespace: storefront}
spec: {type: LoadBalancer, loadBalancerClass: marline.dev/public, ports: [{port: 5300, protocol: SCTP}]}
";

/// Checks the shipped rules, and runs them without their delays. Also returns the alerts' names.
pub async fn prometheus(targets: &[SocketAddr]) -> Result<(Process, Vec<String>)> {
    let shipped: Value = serde_saphyr::from_str(&fs::read_to_string(repo("config/prometheus/alerts.yaml"))?)?;
    let mut rules = shipped["spec"].clone();
    let file = write_file("rules.json", rules.to_string())?;
    output(tokio::process::Command::new("promtool").args(["check", "rules", "--lint-fatal"]).arg(&file))
        .await?;

    let mut names = Vec::new();
    for rule in rules["groups"][0]["rules"].as_array_mut().context("there are no rules")? {
        rule["for"] = "0s".into();
        names.extend(rule["alert"].as_str().map(str::to_owned));
    }
    fs::write(&file, rules.to_string())?;
    let settings = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [file],
        "scrape_configs": [{"job_name": "marline", "static_configs": [{"targets": targets}]}],
    });
    let mut command = Command::new("prometheus");
    command.arg("--config.file").arg(write_file("prometheus.json", settings.to_string())?);
    command.arg("--storage.tsdb.path").arg(Path::new(RUN).join("prometheus"));
    command.args(["--web.listen-address", PROMETHEUS]);
    Ok((Process::spawn("prometheus", command)?, names))
}

/// Waits until exactly these alerts fire, each given by its name and the start of its summary.
async fn firing(expected: &[(&'static str, &str)]) -> Result<Vec<&'static str>> {
    eventually(&format!("the alerts are {expected:?}"), || async {
        let rules: Value = serde_json::from_str(&http::get(PROMETHEUS, "/api/v1/rules").await?)?;
        let rules = rules["data"]["groups"][0]["rules"].as_array().context("no rules are loaded")?;
        ensure!(rules.iter().all(|rule| rule["health"] == "ok"), "{rules:?}");
        let alerts: Vec<_> = rules.iter().filter_map(|rule| rule["alerts"].as_array()).flatten().collect();
        let fires = |(name, summary): &(&str, &str)| {
            alerts.iter().any(|alert| {
                let said = alert["annotations"]["summary"].as_str().unwrap_or_default();
                alert["labels"]["alertname"] == *name && said.starts_with(summary)
            })
        };
        ensure!(alerts.len() == expected.len() && expected.iter().all(fires), "{}", json!(alerts));
        Ok(expected.iter().map(|(name, _)| *name).collect())
    })
    .await
}

pub async fn each_alert_fires_and_clears() -> Result<()> {
    let cluster = Cluster::builder().upstream(Upstream::Cilium).start().await?;
    let slow = ["--write-endpoint-slices", r#"--ces-rate-limits=[{"nodes":0,"limit":1,"burst":1}]"#];
    let operator = Operator::builder(&cluster).args(slow).start().await?;
    let (_prometheus, shipped) = prometheus(&[operator.http_address()]).await?;
    for sample in ["cache", "envoy-fleet", "listener-set"] {
        cluster.apply_path(&repo(&format!("config/samples/{sample}.yaml"))).await?;
    }
    let storefront = demo::listeners::start(&cluster, &operator).await?;
    firing(&[]).await?;

    let squatter = TcpListener::bind("0.0.0.0:5200").await?;
    cluster.apply(&[DUPLICATE, ONE_MORE_PORT].join("---")).await?;
    let mut fired = firing(&[
        ("MarlineResourceStalled", "CacheTrackingPolicy second is stalled: DuplicateConsumer"),
        ("MarlineEnvoyRejectedUpdate", "An Envoy rejects part of ListenerSet storefront/extra"),
    ])
    .await?;
    drop(squatter);
    cluster.delete(DUPLICATE).await?;
    firing(&[]).await?;

    let mut params = CertificateParams::new(["another.example".to_owned()])?;
    params.not_after = (SystemTime::now() + Duration::from_hours(24)).into();
    cluster.apply_object(&Authority::new("any")?.sign(&params)?.secret("storefront", "shop-tls")).await?;
    cluster.apply(UNSERVABLE).await?;
    drop(storefront);
    fired.extend(
        firing(&[
            ("MarlineNoEnvoys", "No Envoy of EnvoyFleet marline-system/envoy"),
            ("MarlineCertificateExpiring", "Secret storefront/shop-tls expires soon"),
            ("MarlineCertificateNotValid", "Clients refuse a certificate of ListenerSet storefront/shop"),
            ("MarlineServiceNotServed", "Service storefront/sctp is not served whole: UnsupportedProtocol"),
        ])
        .await?,
    );
    cluster.delete(UNSERVABLE).await?;
    let _storefront = demo::listeners::start(&cluster, &operator).await?;
    firing(&[]).await?;

    cluster.allow_denials();
    let no_slices = r#"-p=[{"op":"replace","path":"/rules/4/verbs","value":["get"]}]"#;
    cluster.kubectl(&["patch", "clusterrole/marline-listeners", "--type=json", no_slices]).await?;
    fired.extend(firing(&[("MarlineWatchBroken", "marline cannot watch EndpointSlice")]).await?);
    cluster.apply_path(&repo("config/rbac/listeners.yaml")).await?;
    firing(&[]).await?;

    // Six slices in the fast lane, at one write a second.
    let urgent = Agents::namespaces(&cluster, "urgent", 6).await?;
    let policy = json!({"metadata": {"name": "urgent"}, "spec": {"namespaces": urgent}});
    cluster.apply_object(&serde_json::from_value::<PriorityNamespacePolicy>(policy)?).await?;
    wait_ready(&cluster.all::<PriorityNamespacePolicy>(), "urgent").await?;
    Agents::new(&cluster)
        .put_all(urgent.iter().map(|namespace| Endpoint::new(namespace, "api", 1000)))
        .await?;
    let delay = ("MarlinePriorityQueueDelay", "Priority endpoints wait");
    firing(&[delay]).await?;

    operator.stop().await?;
    fired.extend(firing(&[delay, ("MarlineNoLeader", "No replica")]).await?);
    ensure!(fired == shipped, "this test fired {fired:?}, and the rules are {shipped:?}");
    Ok(())
}

pub async fn only_the_leader_reports_what_is_stalled() -> Result<()> {
    let cluster = Cluster::start().await?;
    let first = Operator::builder(&cluster).args(["--lease-duration=5s"]).start().await?;
    cluster.apply_path(&repo("config/samples/cache.yaml")).await?;
    cluster.apply(DUPLICATE).await?;
    wait_reason(&cluster.all::<CacheTrackingPolicy>(), "second", "DuplicateConsumer").await?;
    let reports = async |operator: &Operator, count: usize| {
        let metrics = operator.get("/metrics").await?;
        let series: Vec<_> =
            metrics.lines().filter(|line| line.starts_with("marline_resource_stalled{")).collect();
        ensure!(series.len() == count, "it reports {series:?}");
        Ok(())
    };
    eventually("the leader reports it", || reports(&first, 1)).await?;
    let second = Operator::start(&cluster).await?;
    reports(&second, 0).await?;
    second.stop().await?;

    let rival = r#"-p={"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}"#;
    cluster.kubectl(&["patch", "-n=marline-system", "lease/marline", rival]).await?;
    eventually("a replica that has lost the Lease is silent", || reports(&first, 0)).await
}
