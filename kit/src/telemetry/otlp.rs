//! The exporters of traces and metrics. One that cannot be set up is a warning, and is left out.

use std::time::Duration;

use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::{
    Resource,
    metrics::{PeriodicReader, Temporality},
    trace::{BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracerProvider},
};

use super::{
    collector::Collector,
    environment::{Environment, Signal},
    reported::Reported,
    transport::{self, Http, LastFailure},
};

/// The two builders have the same methods, and no trait in common.
macro_rules! exporter {
    ($builder:expr, $signal:expr, $env:expr) => {{
        let failure = LastFailure::default();
        let build = |collector: Collector| {
            let (protocol, timeout, url) = (collector.protocol, collector.timeout, collector.url.to_string());
            let built = if protocol == Protocol::Grpc {
                $builder.with_tonic().with_timeout(timeout).with_channel(transport::grpc(collector)).build()
            } else {
                let builder =
                    $builder.with_http().with_protocol(protocol).with_endpoint(url).with_timeout(timeout);
                builder.with_http_client(Http::new(collector, failure.clone())).build()
            };
            built.map_err(|error| error.to_string())
        };
        match Collector::of($signal, $env).and_then(|collector| collector.map(build).transpose()) {
            Ok(exporter) => exporter.map(|exporter| Reported::new(exporter, failure)),
            Err(why) => {
                $env.warnings.insert(format!("not exporting {}: {why}", $signal.noun()));
                None
            }
        }
    }};
}

pub fn metrics(env: &mut Environment) -> Option<PeriodicReader<Reported<MetricExporter>>> {
    let preference = ["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"];
    let temporality = env.read(&preference, "cumulative, delta or lowmemory", |name| name.parse().ok());
    let builder = MetricExporter::builder().with_temporality(temporality.unwrap_or(Temporality::Cumulative));
    let exporter = exporter!(builder, Signal::Metrics, env)?;
    let interval = env.duration(&["OTEL_METRIC_EXPORT_INTERVAL"]).unwrap_or(Duration::from_mins(1));
    Some(PeriodicReader::builder(exporter).with_interval(interval).build())
}

pub fn traces(env: &mut Environment, resource: Resource) -> Option<SdkTracerProvider> {
    let exporter = exporter!(SpanExporter::builder(), Signal::Traces, env)?;
    let batches = BatchConfigBuilder::default()
        .with_max_queue_size(env.spans("OTEL_BSP_MAX_QUEUE_SIZE").unwrap_or(2048))
        .with_max_export_batch_size(env.spans("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").unwrap_or(512))
        .with_scheduled_delay(env.duration(&["OTEL_BSP_SCHEDULE_DELAY"]).unwrap_or(Duration::from_secs(5)));
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
    let provider = SdkTracerProvider::builder().with_resource(resource).with_sampler(sampler(env));
    Some(provider.with_span_processor(processor).build())
}

fn sampler(env: &mut Environment) -> Sampler {
    let share = |text: &str| text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    let share = env.read(&["OTEL_TRACES_SAMPLER_ARG"], "a number from 0 to 1", share).unwrap_or(1.0);
    let expected = "always_on, always_off or traceidratio, with or without parentbased_ before it";
    // No span of ours has a parent in another process, so a child always goes the way of its root.
    let root =
        env.read(&["OTEL_TRACES_SAMPLER"], expected, |name| match name.trim_start_matches("parentbased_") {
            "always_on" => Some(Sampler::AlwaysOn),
            "always_off" => Some(Sampler::AlwaysOff),
            "traceidratio" => Some(Sampler::TraceIdRatioBased(share)),
            _ => None,
        });
    Sampler::ParentBased(Box::new(root.unwrap_or(Sampler::AlwaysOn)))
}
