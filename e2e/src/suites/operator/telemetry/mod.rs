use std::time::Duration;

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;
use serde_json::Value;
use tokio::{net::TcpListener, time::Instant};

use crate::rig::{Cluster, Operator, eventually, wait_reason};
use crate::traffic::Receiver;

pub mod settings;

const ADDRESS: &str = "127.0.0.1:4317";

/// Has the operator write the status of a new object.
pub async fn works(cluster: &Cluster, operator: &Operator, name: &str) -> Result<()> {
    let object = format!("kind: VpcPeering, metadata: {{name: {name}}}, spec: {{vpcName: {name}}}");
    cluster.apply(&format!("{{apiVersion: marline.dev/v1alpha1, {object}}}")).await?;
    wait_reason(&cluster.namespaced::<VpcPeering>("default"), name, "DependencyMissing").await?;
    let labels = [("kind", "VpcPeering"), ("outcome", "written")];
    eventually("/metrics counts the write", || operator.metric("marline_writes_total", &labels)).await?;
    operator.get("/readyz").await.map(drop)
}

pub async fn logs_metrics_and_traces_are_emitted() -> Result<()> {
    let cluster = Cluster::start().await?;
    let start = || {
        Operator::builder(&cluster)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{ADDRESS}"))
            .env("OTEL_BSP_SCHEDULE_DELAY", "200")
            .env("OTEL_METRIC_EXPORT_INTERVAL", "500")
            .start()
    };

    // First nothing listens; then something accepts connections and never answers.
    let operator = start().await?;
    works(&cluster, &operator, "refused").await?;
    eventually("the log says so, once for each signal", || async {
        let log = operator.log()?;
        ensure!(
            ["dropping traces", "dropping metrics"].map(|words| log.matches(words).count()) == [1, 1],
            log
        );
        Ok(())
    })
    .await?;
    let listener = TcpListener::bind(ADDRESS).await?;
    let unanswered = eventually("the operator calls", || async { Ok(listener.accept().await?) }).await?;
    works(&cluster, &operator, "unanswered").await?;
    let stopping = Instant::now();
    ensure!(operator.stop().await?.success() && stopping.elapsed() < Duration::from_secs(8), "a slow exit");
    drop((operator, unanswered, listener));

    // A receiver that starts after the operator is found.
    let operator = start().await?;
    let receiver = Receiver::default();
    receiver.listen(ADDRESS, None).await?;
    receiver.receives(&["marline.leader", "service.name=marline"]).await?;
    works(&cluster, &operator, "heard").await?;
    receiver.receives(&["reconcile", "service.name=marline", "key=VpcPeering default/heard"]).await?;
    receiver.receives(&["marline.reconcile.duration", "controller=peering", "outcome=ok"]).await?;
    receiver.receives(&["marline.writes", "kind=VpcPeering", "outcome=written"]).await?;

    let log = operator.log()?;
    let lines = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    ensure!(lines.iter().any(|line| line["reason"] == "DependencyMissing" && line["level"] == "INFO"), log);
    ensure!(lines.iter().all(|line| line["level"] != "ERROR"), log);
    Ok(())
}
