use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{
            ExportMetricsServiceRequest, ExportMetricsServiceResponse,
            metrics_service_server::{MetricsService, MetricsServiceServer},
        },
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    common::v1::{KeyValue, any_value},
    metrics::v1::metric::Data,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, time::Instant};
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::rig::{Cluster, Operator, eventually, wait_reason};

const ADDRESS: &str = "127.0.0.1:4317";

/// An OTLP receiver. It keeps each span and data point as its name and attributes, with its resource's.
#[derive(Clone, Default)]
struct Receiver(watch::Sender<BTreeSet<BTreeSet<String>>>);

impl Receiver {
    fn note(&self, name: &str, resource: &[KeyValue], own: &[KeyValue]) {
        let attributes = resource.iter().chain(own).filter_map(|KeyValue { key, value, .. }| {
            let any_value::Value::StringValue(text) = value.as_ref()?.value.as_ref()? else { return None };
            Some(format!("{key}={text}"))
        });
        self.0.send_if_modified(|seen| seen.insert(attributes.chain([name.to_owned()]).collect()));
    }

    async fn receives(&self, words: &[&str]) -> Result<()> {
        eventually(&format!("{words:?} arrives"), || async {
            let seen = self.0.borrow();
            ensure!(seen.iter().any(|item| words.iter().all(|word| item.contains(*word))), "{:?}", *seen);
            Ok(())
        })
        .await
    }
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let resource = batch.resource.unwrap_or_default().attributes;
            for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
                self.note(&span.name, &resource, &span.attributes);
            }
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        for batch in request.into_inner().resource_metrics {
            let resource = batch.resource.unwrap_or_default().attributes;
            for metric in batch.scope_metrics.iter().flat_map(|scope| &scope.metrics) {
                let points: Vec<_> = match &metric.data {
                    Some(Data::Sum(sum)) => sum.data_points.iter().map(|it| &it.attributes).collect(),
                    Some(Data::Gauge(gauge)) => gauge.data_points.iter().map(|it| &it.attributes).collect(),
                    Some(Data::Histogram(all)) => all.data_points.iter().map(|it| &it.attributes).collect(),
                    _ => Vec::new(),
                };
                for point in points {
                    self.note(&metric.name, &resource, point);
                }
            }
        }
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

async fn works(cluster: &Cluster, operator: &Operator, name: &str) -> Result<()> {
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
    let server = Server::builder()
        .add_service(TraceServiceServer::new(receiver.clone()))
        .add_service(MetricsServiceServer::new(receiver.clone()));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(TcpListener::bind(ADDRESS).await?)));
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
