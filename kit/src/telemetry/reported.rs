//! The SDK drops what it cannot export without a word. This says so, once for each outage.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    metrics::{Temporality, data::ResourceMetrics, exporter::PushMetricExporter},
    trace::{SpanData, SpanExporter},
};
use tracing::{info, warn};

use super::transport::LastFailure;

#[derive(Debug)]
pub struct Reported<E> {
    exporter: E,
    failing: AtomicBool,
    last_failure: LastFailure,
}

impl<E> Reported<E> {
    pub fn new(exporter: E, last_failure: LastFailure) -> Self {
        Self { exporter, failing: AtomicBool::new(false), last_failure }
    }

    fn report(&self, signal: &str, outcome: OTelSdkResult) -> OTelSdkResult {
        match (self.failing.swap(outcome.is_err(), Ordering::Relaxed), &outcome) {
            (false, Err(error)) => {
                let error = self.last_failure.lock().take().unwrap_or_else(|| error.to_string());
                warn!(
                    error,
                    "dropping {signal} until the collector answers; check OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_PROTOCOL"
                );
            }
            (true, Ok(())) => info!("the collector takes {signal} again"),
            _ => {}
        }
        outcome
    }
}

impl<E: SpanExporter> SpanExporter for Reported<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.report("traces", self.exporter.export(batch).await)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.exporter.force_flush()
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

impl<E: PushMetricExporter> PushMetricExporter for Reported<E> {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        self.report("metrics", self.exporter.export(metrics).await)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.exporter.force_flush()
    }

    fn temporality(&self) -> Temporality {
        self.exporter.temporality()
    }
}
