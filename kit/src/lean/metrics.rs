//! What a cache reports of itself, by kind.

use opentelemetry::{KeyValue, metrics::Counter};

use super::{Cached, LeanCache, shelf::Shelf};
use crate::telemetry::meter;

pub struct Metrics {
    kind: [KeyValue; 1],
    hits: Counter<u64>,
    live_reads: Counter<u64>,
    label_patches: Counter<u64>,
}

impl Metrics {
    pub fn new(kind: &str) -> Self {
        let kind = [KeyValue::new("kind", kind.to_owned())];
        let counter = |name, description| meter().u64_counter(name).with_description(description).build();
        let hits = counter("marline.cache.hits", "Reads that were answered from memory.");
        let live_reads = counter("marline.cache.live_reads", "Reads that went to the API server.");
        let label_patches = counter("marline.cache.label_patches", "Labels added on reading, by outcome.");
        // A rate needs the zero before the first event.
        hits.add(0, &kind);
        live_reads.add(0, &kind);
        Self { kind, hits, live_reads, label_patches }
    }

    pub fn gauge<K: Cached>(&self, cache: &LeanCache<K>, section: Shelf) {
        let cache = cache.clone();
        self.observe("marline.cache.known_objects", "Objects whose metadata is indexed.", move || {
            cache.records(|records| records.iter().len() as u64)
        });
        let held = section.clone();
        self.observe("marline.cache.held_objects", "Objects that are held whole.", move || held.totals().0);
        self.observe("marline.cache.held_bytes", "Their estimated size in memory.", move || {
            section.totals().1
        });
    }

    pub fn hit(&self) {
        self.hits.add(1, &self.kind);
    }

    pub fn live_read(&self) {
        self.live_reads.add(1, &self.kind);
    }

    pub fn label_patch(&self, outcome: &'static str) {
        self.label_patches.add(1, &[self.kind[0].clone(), KeyValue::new("outcome", outcome)]);
    }

    fn observe(
        &self,
        name: &'static str,
        about: &'static str,
        read: impl Fn() -> u64 + Send + Sync + 'static,
    ) {
        let (meter, kind) = (meter(), self.kind.clone());
        let gauge = meter.u64_observable_gauge(name).with_description(about);
        gauge.with_callback(move |gauge| gauge.observe(read(), &kind)).build();
    }
}
