//! Logs, Prometheus metrics, and OTLP traces and metrics when the standard `OTEL_*` variables ask for them.

mod collector;
mod environment;
mod otlp;
mod reported;
mod transport;

use std::{io::IsTerminal, time::Duration};

use opentelemetry::{
    KeyValue, global,
    metrics::{Histogram, Meter},
    trace::TracerProvider,
};
use opentelemetry_sdk::{
    Resource,
    metrics::{Instrument, InstrumentKind, SdkMeterProvider, Stream},
    resource::{EnvResourceDetector, ResourceDetector},
    trace::SdkTracerProvider,
};
use prometheus::Registry;
use tracing::{level_filters::LevelFilter, warn};
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use self::environment::{Environment, variable};
use crate::runtime::new_identity;

/// kube logs each failed call, which the callers here report with more context.
const DEFAULT_FILTER: &str = "info,kube=off";
/// kube logs any reply that it cannot parse, which may be a Secret.
const NEVER: &str = "kube_client::client=off";

/// Of one gauge. Past the SDK's own 2,000, an object's series would be merged with others, and its alert lost.
const MAX_SERIES: usize = 20_000;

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

/// Why there can be no log. No `OTEL_*` variable leads to this.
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
    /// Installs the process's logger, meter and tracer. Call it once, inside the Tokio runtime. A bad
    /// `OTEL_*` variable is logged as a warning.
    pub fn install(service: &'static str, format: LogFormat) -> Result<Self, TelemetryError> {
        let mut env = Environment::default();
        let resource = resource(service, &mut env);

        let registry = Registry::new();
        let scrape =
            opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        let mut meters = SdkMeterProvider::builder()
            .with_resource(resource.clone())
            .with_view(|instrument: &Instrument| {
                let is_per_object = instrument.kind() == InstrumentKind::ObservableGauge;
                is_per_object.then(|| Stream::builder().with_cardinality_limit(MAX_SERIES).build().ok())?
            })
            .with_reader(scrape.build().map_err(blame("/metrics"))?);
        if let Some(reader) = otlp::metrics(&mut env) {
            meters = meters.with_reader(reader);
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());

        let tracers = otlp::traces(&mut env, resource);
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
        for warning in env.warnings {
            warn!("{warning}");
        }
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

/// Without an instance of their own, a collector would take the replicas' series for one.
fn resource(service: &'static str, env: &mut Environment) -> Resource {
    env.check_pairs("OTEL_RESOURCE_ATTRIBUTES", |key| !key.is_empty());
    let given = EnvResourceDetector::new().detect();
    let given =
        |key: &'static str| given.get(&key.into()).map(|value| value.to_string()).filter(|it| !it.is_empty());
    let name =
        variable("OTEL_SERVICE_NAME").or_else(|| given("service.name")).unwrap_or_else(|| service.into());
    let instance = given("service.instance.id").unwrap_or_else(|| new_identity(service));
    Resource::builder()
        .with_service_name(name)
        .with_attribute(KeyValue::new("service.instance.id", instance))
        .build()
}
