//! An OTLP receiver for gRPC and both encodings of HTTP, with or without TLS.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use http::{Request, Response, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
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
use rustls::ServerConfig;
use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, sync::watch};
use tokio_rustls::TlsAcceptor;
use tonic::{Status, codegen::Service};

use crate::rig::eventually;

/// It keeps each span and data point as a set of words: its name, its attributes and its resource's, and the
/// path and headers of the request.
#[derive(Clone, Default)]
pub struct Receiver {
    seen: watch::Sender<BTreeSet<BTreeSet<String>>>,
    request: Vec<String>,
}

impl Receiver {
    /// Serves at an address until the job ends, and returns it with its port.
    pub async fn listen(&self, address: &str, tls: Option<ServerConfig>) -> Result<SocketAddr> {
        let listener = TcpListener::bind(address).await?;
        let tls = tls.map(|mut tls| {
            tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
            TlsAcceptor::from(Arc::new(tls))
        });
        let (address, receiver) = (listener.local_addr()?, self.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (receiver, tls) = (receiver.clone(), tls.clone());
                let service = service_fn(move |request| receiver.clone().answer(request));
                tokio::spawn(async move {
                    let server = auto::Builder::new(TokioExecutor::new());
                    match tls {
                        Some(tls) => {
                            server.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await
                        }
                        None => server.serve_connection(TokioIo::new(stream), service).await,
                    }
                });
            }
        });
        Ok(address)
    }

    /// Every word that begins with `prefix`.
    pub fn words(&self, prefix: &str) -> BTreeSet<String> {
        self.seen.borrow().iter().flatten().filter(|word| word.starts_with(prefix)).cloned().collect()
    }

    /// Whether some span or data point has all these words.
    pub fn has(&self, words: &[&str]) -> bool {
        self.seen.borrow().iter().any(|item| words.iter().all(|word| item.contains(*word)))
    }

    /// Waits for one that has.
    pub async fn receives(&self, words: &[&str]) -> Result<()> {
        eventually(&format!("{words:?} arrives"), || async {
            ensure!(self.has(words), "there is only {:?}", self.words(""));
            Ok(())
        })
        .await
    }

    async fn answer(mut self, request: Request<Incoming>) -> Result<Response<Body>> {
        let headers = request.headers().iter().filter(|(name, _)| *name == CONTENT_TYPE || *name == "x-key");
        self.request = headers.filter_map(|(_, value)| value.to_str().ok()).map(Into::into).collect();
        let path = request.uri().path().to_owned();
        self.request.push(path.clone());
        if path.ends_with("TraceService/Export") {
            return Ok(TraceServiceServer::new(self).call(request).await?.map(Body::new));
        } else if path.ends_with("MetricsService/Export") {
            return Ok(MetricsServiceServer::new(self).call(request).await?.map(Body::new));
        } else if path.ends_with("metrics") {
            self.note_metrics(decode(request).await?);
        } else {
            self.note_spans(decode(request).await?);
        }
        Ok(Response::default())
    }

    fn note(&self, name: &str, resource: &[KeyValue], own: &[KeyValue]) {
        let attributes = resource.iter().chain(own).filter_map(|KeyValue { key, value, .. }| {
            let any_value::Value::StringValue(text) = value.as_ref()?.value.as_ref()? else { return None };
            Some(format!("{key}={text}"))
        });
        let words = attributes.chain([name.to_owned()]).chain(self.request.clone()).collect();
        self.seen.send_if_modified(|seen| seen.insert(words));
    }

    fn note_spans(&self, request: ExportTraceServiceRequest) {
        for batch in request.resource_spans {
            let resource = batch.resource.unwrap_or_default().attributes;
            for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
                self.note(&span.name, &resource, &span.attributes);
            }
        }
    }

    fn note_metrics(&self, request: ExportMetricsServiceRequest) {
        for batch in request.resource_metrics {
            let resource = batch.resource.unwrap_or_default().attributes;
            for metric in batch.scope_metrics.iter().flat_map(|scope| &scope.metrics) {
                self.note(&metric.name, &resource, &[]);
                let points: Vec<_> = match &metric.data {
                    Some(Data::Sum(sum)) => sum.data_points.iter().map(|it| &it.attributes).collect(),
                    Some(Data::Histogram(all)) => all.data_points.iter().map(|it| &it.attributes).collect(),
                    _ => Vec::new(),
                };
                for point in points {
                    self.note(&metric.name, &resource, point);
                }
            }
        }
    }
}

async fn decode<T: prost::Message + Default + DeserializeOwned>(request: Request<Incoming>) -> Result<T> {
    let is_json = request.headers().get(CONTENT_TYPE).context("no Content-Type")? == "application/json";
    let body = request.into_body().collect().await?.to_bytes();
    Ok(if is_json { serde_json::from_slice(&body)? } else { T::decode(body)? })
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, Status> {
        self.note_spans(request.into_inner());
        Ok(ExportTraceServiceResponse::default().into())
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: tonic::Request<ExportMetricsServiceRequest>,
    ) -> Result<tonic::Response<ExportMetricsServiceResponse>, Status> {
        self.note_metrics(request.into_inner());
        Ok(ExportMetricsServiceResponse::default().into())
    }
}
