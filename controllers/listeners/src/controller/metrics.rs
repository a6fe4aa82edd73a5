//! The gauges behind the alerts. Each is read at the scrape, so it cannot outlast its cause.

use std::sync::Arc;

use marline_api::{Condition, listeners::Warning};
use marline_kit::{Key, Leadership, telemetry::meter};
use marline_xds::Validity;
use opentelemetry::KeyValue;

use super::Shared;
use crate::{
    source::{SERVED, made_for, own_fleet_key, own_name},
    status::Answers,
};

type Observe<'a> = &'a dyn Fn(i64, &[KeyValue]);

pub fn export(shared: &Arc<Shared>, leadership: &Leadership) {
    let gauge = |name: &'static str, description: &'static str, read: fn(&Shared, Observe<'_>)| {
        let (shared, leadership) = (shared.clone(), leadership.clone());
        let meter = meter();
        let gauge = meter.i64_observable_gauge(name).with_description(description);
        // Only the leader keeps the statuses current.
        gauge
            .with_callback(move |gauge| {
                if leadership.is_held() {
                    read(&shared, &|value, labels| gauge.observe(value, labels));
                }
            })
            .build();
    };
    gauge(
        "marline.fleet.envoys",
        "The Envoys that are connected, for each EnvoyFleet and each Gateway with its own.",
        envoys,
    );
    gauge(
        "marline.resource.warning",
        "1 for each condition that warns, and does not hold back Ready.",
        warnings,
    );
    gauge(
        "marline.service.unserved",
        "1 for each Service of a fleet's class that is not served whole.",
        unserved,
    );
    gauge(
        "marline.certificate.expiry.timestamp.seconds",
        "When each served certificate expires.",
        |shared, observe| {
            dates(shared, observe, |validity| validity.not_after);
        },
    );
    gauge(
        "marline.certificate.start.timestamp.seconds",
        "When each served certificate became valid.",
        |shared, observe| {
            dates(shared, observe, |validity| validity.not_before);
        },
    );
}

fn envoys(shared: &Shared, observe: Observe<'_>) {
    for key in shared.observed.fleets.keys() {
        let count = Answers::report(&shared.xds, &key).envoys;
        observe(count.try_into().unwrap_or(i64::MAX), &labels("EnvoyFleet", key, None));
    }
    for gateway in shared.observed.gateway.gateways.list() {
        let (key, fleet) = (Key::of(&*gateway), own_fleet_key(&gateway.0.metadata));
        let service = shared.observed.services.get(&own_name(&key));
        if service.and_then(|it| made_for(&it.metadata)).as_ref() == Some(&fleet) {
            let count = Answers::report(&shared.xds, &fleet).envoys;
            observe(count.try_into().unwrap_or(i64::MAX), &labels("Gateway", key, None));
        }
    }
}

fn warnings(shared: &Shared, observe: Observe<'_>) {
    let report = |kind, key: Key, conditions: &[Condition]| {
        let warns = |it: &&Condition| it.type_.trim_start_matches("marline.dev/").parse::<Warning>().is_ok();
        conditions.iter().filter(warns).for_each(|it| observe(1, &labels(kind, key.clone(), Some(it))));
    };
    for fleet in shared.observed.fleets.list() {
        fleet.status.iter().for_each(|status| report("EnvoyFleet", Key::of(&*fleet), &status.conditions));
    }
    for set in shared.observed.sets.unpacked() {
        set.status.iter().for_each(|status| report("ListenerSet", Key::of(&*set), &status.conditions));
    }
    for service in shared.observed.services.unpacked() {
        let conditions = service.status.iter().flat_map(|status| &status.conditions);
        conditions.for_each(|conditions| report("Service", Key::of(&*service), conditions));
    }
}

fn unserved(shared: &Shared, observe: Observe<'_>) {
    for service in shared.observed.services.unpacked() {
        let mut conditions = service.status.iter().flat_map(|status| &status.conditions).flatten();
        if let Some(served) = conditions.find(|it| it.type_ == SERVED && it.status != "True") {
            observe(1, &labels("Service", Key::of(&*service), Some(served)));
        }
    }
}

fn dates(shared: &Shared, observe: Observe<'_>, date: fn(&Validity) -> i64) {
    for (reference, validity) in &*shared.validities.lock() {
        observe(date(validity), &labels(reference.kind(), reference.key().clone(), None));
    }
}

fn labels(kind: &'static str, key: Key, condition: Option<&Condition>) -> Vec<KeyValue> {
    let object = [
        KeyValue::new("kind", kind),
        // Prometheus keeps `namespace` for the pod that it scrapes.
        KeyValue::new("resource_namespace", key.namespace.unwrap_or_default()),
        KeyValue::new("name", key.name),
    ];
    object.into_iter().chain(condition.map(|it| KeyValue::new("reason", it.reason.clone()))).collect()
}
