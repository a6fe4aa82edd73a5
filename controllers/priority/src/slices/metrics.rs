//! The slice writer's instruments.

use std::time::Duration;

use marline_kit::{
    Index, Obstacle,
    lanes::{Lane, Rate},
    telemetry,
};
use opentelemetry::{
    KeyValue,
    metrics::{Counter, Gauge, Histogram},
};

use super::{
    View,
    entry::{Endpoint, Incomplete},
};

const INCOMPLETE: Index<Endpoint> = Index::new("incomplete", |endpoint| {
    endpoint.entry.as_ref().err().map(|why| <&str>::from(why).into()).into_iter().collect()
});

pub struct Metrics {
    delay: Histogram<f64>,
    depth: Gauge<u64>,
    writes: Counter<u64>,
    size: Histogram<u64>,
    limit: Gauge<f64>,
    conflict: Gauge<u64>,
    wipes: Counter<u64>,
}

impl Metrics {
    pub fn new(view: &View) -> Self {
        let (meter, endpoints) = (telemetry::meter(), view.endpoints.clone());
        meter
            .u64_observable_gauge("marline.ces.skipped_endpoints")
            .with_description("CiliumEndpoints that no entry can be made from, by reason.")
            .with_callback(move |gauge| {
                let incomplete = [Incomplete::NoIdentity, Incomplete::NoAddress]
                    .map(|why| (why.into(), endpoints.count(&INCOMPLETE, why.into())));
                for (reason, count) in
                    incomplete.into_iter().chain([("unreadable", endpoints.unreadable_count())])
                {
                    gauge.observe(count as u64, &[KeyValue::new("reason", reason)]);
                }
            })
            .build();
        let gauge = |name, description| meter.u64_gauge(name).with_description(description).build();
        let wipes = meter
            .u64_counter("marline.ces.wipes")
            .with_description("Times that most or all slices were deleted at once.")
            .build();
        // Prometheus sees no increase in a series that starts at 1.
        wipes.add(0, &[]);
        Self {
            wipes,
            delay: telemetry::seconds(
                "marline.ces.queue_delay",
                "How long a slice waited for its write, by lane.",
            ),
            depth: gauge("marline.ces.queue_depth", "Slices that wait for a write, by lane."),
            conflict: gauge(
                "marline.ces.writer_conflict",
                "1 while cilium-operator keeps marline from writing.",
            ),
            writes: meter
                .u64_counter("marline.ces.writes")
                .with_description("Slice writes, by lane and outcome.")
                .build(),
            limit: meter
                .f64_gauge("marline.ces.rate_limit")
                .with_description("Slice writes allowed a second.")
                .build(),
            size: meter
                .u64_histogram("marline.ces.endpoints_per_slice")
                .with_description("Entries in each slice as it is written.")
                .with_boundaries(vec![1.0, 10.0, 25.0, 50.0, 75.0, 99.0, 100.0])
                .build(),
        }
    }

    pub fn started(&self, lane: Lane, waited: Duration, entries: Option<usize>) {
        self.delay.record(waited.as_secs_f64(), &[label(lane)]);
        if let Some(entries) = entries {
            self.size.record(entries as u64, &[]);
        }
    }

    pub fn ended(&self, lane: Lane, result: &Result<(), Obstacle>) {
        let outcome = match result {
            Ok(()) => "written",
            Err(Obstacle::Failed(error)) => error.outcome(),
            Err(Obstacle::Contested { .. } | Obstacle::Paused) => "held",
        };
        self.writes.add(1, &[label(lane), KeyValue::new("outcome", outcome)]);
    }

    pub fn depths(&self, depth: impl Fn(Lane) -> usize) {
        for lane in Lane::BOTH {
            self.depth.record(depth(lane) as u64, &[label(lane)]);
        }
    }

    pub fn rate(&self, rate: Rate) {
        self.limit.record(Duration::from_secs(1).div_duration_f64(rate.interval), &[]);
    }

    pub fn wiped(&self) {
        self.wipes.add(1, &[]);
    }

    pub fn conflict(&self, exists: bool) {
        self.conflict.record(exists.into(), &[]);
    }
}

fn label(lane: Lane) -> KeyValue {
    KeyValue::new("lane", <&str>::from(lane))
}
