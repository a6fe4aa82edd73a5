//! The Grafana dashboard's queries, in a real Prometheus that scrapes a real operator and Envoy.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::alerts::{DUPLICATE, PROMETHEUS, prometheus};
use crate::{
    demo,
    rig::{Cluster, Operator, eventually, gateway::items, process::output, repo},
};

pub async fn each_query_returns_data() -> Result<()> {
    let cluster = Cluster::start().await?;
    let operator = Operator::start(&cluster).await?;
    for sample in ["cache", "envoy-fleet", "listener-set"] {
        cluster.apply_path(&repo(&format!("config/samples/{sample}.yaml"))).await?;
    }
    let _prometheus = prometheus(&[operator.http_address(), ([127, 0, 0, 1], 10_901).into()]).await?;
    let storefront = demo::listeners::start(&cluster, &operator).await?;
    cluster.apply(DUPLICATE).await?;

    let dashboard: Value = serde_json::from_str(&fs::read_to_string(repo("config/grafana/dashboard.json"))?)?;
    let queries: Vec<_> = items(&dashboard["panels"])
        .iter()
        .flat_map(|it| items(&it["targets"]))
        .filter_map(|it| it["expr"].as_str())
        .collect();
    ensure!(queries.len() > 10, "only {} queries were found", queries.len());
    for query in queries.into_iter().map(|it| it.replace("$__rate_interval", "2m")) {
        eventually(&format!("{query} returns a number"), || async {
            let mut ask = Command::new("promtool");
            let answer =
                output(ask.args(["query", "instant", "-o", "json", &format!("http://{PROMETHEUS}"), &query]))
                    .await;
            let series: Value = serde_json::from_str(&answer?)?;
            if items(&series).iter().all(|it| it["value"][1] == "NaN") {
                // A rate needs traffic between two scrapes.
                demo::listeners::show(&cluster, &storefront).await?;
                anyhow::bail!("it returns {series}");
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}
