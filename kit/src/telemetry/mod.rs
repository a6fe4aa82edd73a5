//! Logs, Prometheus metrics, and OTLP traces and metrics when the standard `OTEL_*` variables ask for them.

mod reported;

use std::{env, io::IsTerminal, time::Duration};

use opentelemetry::{
    global,
    metrics::{Histogram, Meter},
    trace::TracerProvider,
};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use prometheus::Registry;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use self::reported::Reported;

/// kube logs each failed call, which the callers here report with more context.
const DEFAULT_FILTER: &str = "info,kube=off";
/// kube logs any reply that it cannot parse, which may be a Secret.
const NEVER: &str = "kube_client::client=off";

/// How log lines look.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum LogFormat {
    /// For people.
    Text,
    /// One JSON object a line.
    Json,
}

impl Default for LogFormat {
    fn default() -> Self {
        if std::io::stderr().is_terminal() { Self::Text } else { Self::Json }
    }
}

/// A setting that telemetry cannot work with.
#[derive(Debug, thiserror::Error)]
#[error("{setting} cannot be used: {cause}")]
pub struct TelemetryError {
    setting: &'static str,
    cause: String,
}

fn blame<E: ToString>(setting: &'static str) -> impl Fn(E) -> TelemetryError {
    move |error| TelemetryError { setting, cause: error.to_string() }
}

/// The installed exporters.
pub struct Telemetry {
    registry: Registry,
    meters: SdkMeterProvider,
    tracers: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Installs the process's logger, meter and tracer. Call it once, inside the Tokio runtime.
    pub fn install(service: &'static str, format: LogFormat) -> Result<Self, TelemetryError> {
        let named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
        let resource =
            if named { Resource::builder() } else { Resource::builder().with_service_name(service) };
        let resource = resource.build();

        let registry = Registry::new();
        let scrape =
            opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        let mut meters = SdkMeterProvider::builder()
            .with_resource(resource.clone())
            .with_reader(scrape.build().map_err(blame("/metrics"))?);
        if exports("METRICS")? {
            let exporter = MetricExporter::builder().with_tonic().build().map(Reported::new);
            meters = meters.with_periodic_exporter(exporter.map_err(blame("OTEL_EXPORTER_OTLP_ENDPOINT"))?);
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());

        let mut tracers = None;
        if exports("TRACES")? {
            let exporter = SpanExporter::builder().with_tonic().build().map(Reported::new);
            let exporter = exporter.map_err(blame("OTEL_EXPORTER_OTLP_ENDPOINT"))?;
            tracers = Some(
                SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build(),
            );
        }
        // Only our own spans: tracing the exporter's calls would feed on itself.
        let ours =
            Targets::new().with_target("marline", LevelFilter::INFO).with_target(service, LevelFilter::INFO);
        let spans = tracers.as_ref().map(|tracers| {
            tracing_opentelemetry::layer().with_tracer(tracers.tracer(service)).with_filter(ours)
        });

        let filter = variable("RUST_LOG").unwrap_or_else(|| DEFAULT_FILTER.into());
        let filter = EnvFilter::try_new(format!("{filter},{NEVER}"));
        let lines = fmt::layer().with_writer(std::io::stderr);
        let lines = match format {
            LogFormat::Text => {
                lines.with_ansi(std::io::stderr().is_terminal() && variable("NO_COLOR").is_none()).boxed()
            }
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let lines = lines.with_filter(filter.map_err(blame("RUST_LOG"))?);
        tracing_subscriber::registry().with(spans).with(lines).try_init().map_err(blame("the logger"))?;
        Ok(Self { registry, meters, tracers })
    }

    /// What `/metrics` serves.
    pub fn registry(&self) -> Registry {
        self.registry.clone()
    }

    /// Sends what is still buffered. A collector that does not answer delays the exit by two seconds at most.
    pub async fn flush(self) {
        let (done, flushed) = tokio::sync::oneshot::channel();
        // A thread of its own, because the runtime would wait for one of its blocking tasks.
        std::thread::spawn(move || {
            let _ = self.tracers.map(|tracers| tracers.shutdown());
            let _ = done.send(self.meters.shutdown());
        });
        let _ = tokio::time::timeout(Duration::from_secs(2), flushed).await;
    }
}

/// The meter for every instrument. It records nothing until [`Telemetry::install`] has run.
pub fn meter() -> Meter {
    global::meter("marline")
}

/// A histogram of durations from a millisecond to a minute.
pub fn seconds(name: &'static str, description: &'static str) -> Histogram<f64> {
    let bounds = vec![0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];
    meter().f64_histogram(name).with_description(description).with_unit("s").with_boundaries(bounds).build()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether the environment asks for one signal over OTLP.
fn exports(signal: &str) -> Result<bool, TelemetryError> {
    let otlp = |setting: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
    };
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let wanted = match variable(&format!("OTEL_{signal}_EXPORTER")) {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => otlp("ENDPOINT").is_some(),
    };
    match otlp("PROTOCOL") {
        _ if disabled || !wanted => Ok(false),
        Some(protocol) if protocol != "grpc" => Err(blame("OTEL_EXPORTER_OTLP_PROTOCOL")(format!(
            "{protocol} is not supported; set it to grpc and use the collector's gRPC port, usually 4317"
        ))),
        _ if otlp("ENDPOINT").is_some_and(|endpoint| needs_tls(&endpoint, otlp("INSECURE").as_deref())) => {
            Err(blame("OTEL_EXPORTER_OTLP_ENDPOINT")(
                "TLS is not supported; write http://HOST:4317, for a collector inside the cluster",
            ))
        }
        _ => Ok(true),
    }
}

/// An endpoint without a scheme means TLS, unless it is declared insecure.
fn needs_tls(endpoint: &str, insecure: Option<&str>) -> bool {
    match endpoint.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
        None => !insecure.is_some_and(|value| value.eq_ignore_ascii_case("true")),
    }
}
