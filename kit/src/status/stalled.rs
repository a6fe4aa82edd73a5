//! The gauge of stalled objects. It is read from the store at each scrape, so it cannot outlast its cause.

use kube::core::object::HasStatus;
use opentelemetry::KeyValue;
use serde::Serialize;

use super::{Reason, writer::conditions};
use crate::{Key, Kind, Leadership, Store, telemetry};

/// Only the leader reports, because only it keeps the statuses current.
pub(super) fn export<K>(store: Store<K>, leadership: Leadership)
where
    K: Kind + HasStatus<Status: Serialize> + Send + 'static,
{
    telemetry::meter()
        .u64_observable_gauge("marline.resource.stalled")
        .with_description("1 for each resource whose owner must change something.")
        .with_callback(move |gauge| {
            if !leadership.is_held() {
                return;
            }
            for key in store.unpacked().iter().map(|it| Key::of(&**it)).chain(store.unreadable_keys()) {
                let Some(reason) = reason(&store, &key) else { continue };
                let labels = [
                    KeyValue::new("kind", K::kind(&()).into_owned()),
                    // Prometheus keeps `namespace` for the pod that it scrapes.
                    KeyValue::new("resource_namespace", key.namespace.unwrap_or_default()),
                    KeyValue::new("name", key.name),
                    KeyValue::new("reason", reason),
                ];
                gauge.observe(1, &labels);
            }
        })
        .build();
}

fn reason<K: HasStatus<Status: Serialize>>(store: &Store<K>, key: &Key) -> Option<String> {
    if store.unreadable(key).is_some() {
        return Some(<&str>::from(Reason::Unreadable).into());
    }
    let status = serde_json::to_value(store.get(key)?.status()).ok()?;
    let mut all = conditions(&status).into_iter();
    all.find(|condition| condition.type_ == "Stalled" && condition.status == "True").map(|found| found.reason)
}
