use std::{
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Empty};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::rig::{Cluster, Operator, eventually, repo};

/// The gRPC method and the body of each call. Protobuf leaves strings readable.
type Calls = Arc<Mutex<Vec<(String, String)>>>;

async fn record(listener: TcpListener, calls: Calls) {
    while let Ok((stream, _)) = listener.accept().await {
        let calls = calls.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let calls = calls.clone();
            async move {
                let method = request.uri().path().to_owned();
                let body =
                    request.collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
                calls
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push((method, String::from_utf8_lossy(&body).into()));
                Ok::<_, Infallible>(Response::new(Empty::<Bytes>::new()))
            }
        });
        tokio::spawn(
            http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

pub async fn logs_metrics_and_traces_are_emitted() -> Result<()> {
    let cluster = Cluster::start().await?;
    let calls = Calls::default();
    let collector = tokio::spawn(record(TcpListener::bind("127.0.0.1:4317").await?, calls.clone()));
    let operator = Operator::builder(&cluster)
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317")
        .env("OTEL_BSP_SCHEDULE_DELAY", "200")
        .env("OTEL_METRIC_EXPORT_INTERVAL", "500")
        .start()
        .await?;
    cluster.apply("{apiVersion: v1, kind: Namespace, metadata: {name: tenant-acme}}").await?;
    cluster.apply_path(&repo("config/samples/vpcpeering.yaml")).await?;

    for (service, words) in [
        ("TraceService", ["reconcile", "VpcPeering tenant-acme/", "service.name"]),
        ("MetricsService", ["marline.reconcile.duration", "marline.writes", "peering"]),
    ] {
        eventually(&format!("{service} is called with {words:?}"), || async {
            let calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
            ensure!(calls.iter().any(
                |(method, body)| method.contains(service) && words.iter().all(|word| body.contains(word))
            ));
            Ok(())
        })
        .await?;
    }
    operator.metric("marline_writes_total", &[("kind", "VpcPeering"), ("outcome", "written")]).await?;

    collector.abort();
    ensure!(operator.stop().await?.success());
    let log = operator.log()?;
    let lines = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    ensure!(lines.iter().any(|line| line["reason"] == "DependencyMissing" && line["level"] == "INFO"), log);
    Ok(())
}
