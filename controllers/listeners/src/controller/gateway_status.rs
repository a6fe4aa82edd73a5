//! Writing the statuses of Gateway API.

use jiff::Timestamp;
use marline_api::foreign::gateway::Document;
use marline_kit::{Error, Next, Outcome, Severity, Store, Watched, Writer};
use serde_json::Value;

use super::{Shared, publish::until};
use crate::{
    model::{Fault, Kind, Object},
    source::{own_fleet_key, with_store},
};

/// `hold_back` is told whether the status waits for an Envoy, and says whether to write it later instead.
pub async fn write(
    shared: &Shared,
    writer: &Writer,
    object: &Object,
    hold_back: impl Fn(bool) -> Option<Next>,
) -> Outcome {
    let stores = &shared.observed.gateway;
    with_store!(
        stores,
        object.kind(),
        |store| write_kind(shared, writer, store, object, hold_back).await,
        Ok(Next::OnChange)
    )
}

async fn write_kind<K: Watched + AsRef<Document>>(
    shared: &Shared,
    writer: &Writer,
    store: &Store<K>,
    object: &Object,
    hold_back: impl Fn(bool) -> Option<Next>,
) -> Outcome {
    // Before the plan is asked, so that a write which was worked out from a later version is refused as stale.
    let Some(stored) = store.get(object.key()) else { return Ok(hold_back(false).unwrap_or(Next::OnChange)) };
    let (document, now) = ((*stored).as_ref(), Timestamp::now());
    let obstacles =
        (object.kind() == Kind::Gateway).then(|| shared.obstacles_of(&own_fleet_key(&document.metadata)));
    let report =
        shared.planner.read().await.gateway_status(object, &shared.xds, &obstacles.unwrap_or_default(), now);
    let Some(report) = report else { return Ok(Next::OnChange) };
    if let Some(later) = hold_back(report.is_pending) {
        return Ok(later);
    }
    let before = document.status();
    if report.status != before {
        let news = report.faults.iter().find(|it| is_news(it, &before, &report.status)).cloned();
        let version = writer.replace_status(&*stored, report.status).await?;
        if let Some(Fault { origin, problem }) = news {
            let (reason, message) = (problem.gateway_reason(), format!("{}: {problem}", origin.field));
            tracing::info!(kind = %object.kind(), key = %object.key(), reason, "{message}");
            writer.event(&*stored, Severity::Warning, reason, &message).await;
        }
        store.shows(version).await;
    }
    Ok::<_, Error>(until(report.due, now))
}

/// Whether a fault's reason is in the new status, and was nowhere in the old.
fn is_news(fault: &Fault, old: &Value, new: &Value) -> bool {
    fn has(value: &Value, reason: &str) -> bool {
        match value {
            Value::Object(fields) => value["reason"] == reason || fields.values().any(|it| has(it, reason)),
            Value::Array(items) => items.iter().any(|it| has(it, reason)),
            _ => false,
        }
    }
    let reason = fault.problem.gateway_reason();
    has(new, reason) && !has(old, reason)
}
