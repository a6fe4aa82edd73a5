//! The one place where a status is written.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    api::GetParams,
    core::{PartialObjectMeta, object::HasStatus},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::info;

use super::{Reason, Verdict, foreign::Ownership, stalled, stamp};
use crate::{Error, Key, Kind, Severity, Store, Version, Writer, writer::collection};

/// A list in a status whose entries have conditions of their own, and the fields that identify an entry.
type Nested = (&'static str, &'static [&'static str]);

/// Writes the statuses of one kind: stamped, only on change, and with an Event for each new reason.
/// Other controllers' conditions and entries stay as they are.
pub struct StatusWriter<K> {
    writer: Writer,
    store: Store<K>,
    nested: Option<Nested>,
    ownership: Ownership,
    /// Unreadable objects whose status the server refused, at this version.
    unwritable: Mutex<HashMap<Key, Version>>,
}

impl<K: Kind + HasStatus<Status: Serialize + Sync> + Send> StatusWriter<K> {
    /// A writer for the objects in `store`. From now on, those that are stalled also show in the metrics.
    pub fn new(writer: Writer, store: &Store<K>) -> Self
    where
        K: 'static,
    {
        stalled::export(store.clone(), writer.leadership());
        Self {
            writer,
            store: store.clone(),
            nested: None,
            ownership: Ownership::default(),
            unwritable: Mutex::default(),
        }
    }

    /// Also stamps the `conditions` of each entry of `status.<list>`, telling entries apart by `keys`.
    #[must_use]
    pub fn with_nested(self, list: &'static str, keys: &'static [&'static str]) -> Self {
        Self { nested: Some((list, keys)), ..self }
    }

    /// Names the condition types that this controller writes, in the entries of a list too, besides `Ready` and `Stalled`. All others are then
    /// left alone. Without it, only those with a domain are.
    #[must_use]
    pub fn owning(self, types: &'static [&'static str]) -> Self {
        Self { ownership: Ownership { occasional: Some(types) }, ..self }
    }

    /// Gives an object the status that was planned for it, and waits until the store shows that.
    pub async fn write(&self, observed: &K, status: &K::Status) -> Result<(), Error> {
        self.publish(observed, &serde_json::to_value(observed.status())?, serde_json::to_value(status)?).await
    }

    /// If the object under `key` does not parse, says so in its status or, failing that, in an Event.
    pub async fn report_unreadable(&self, key: &Key) -> Result<(), Error> {
        let Some(broken) = self.store.unreadable(key) else { return Ok(()) };
        let version = Version::of(&broken.metadata);
        if self.unwritable.lock().get(key) == Some(&version) {
            return Ok(());
        }
        let observed =
            PartialObjectMeta::<K> { types: None, metadata: *broken.metadata, _phantom: <_>::default() };
        // The store has nothing but its metadata.
        let request = collection(&observed).get(&key.name, &GetParams::default());
        let read = self.writer.client().request::<Value>(request.map_err(|e| Error::Refused(e.to_string()))?);
        let stored = tokio::time::timeout(Duration::from_secs(10), read)
            .await
            .map_err(|elapsed| Error::Unavailable(elapsed.to_string()))??;

        let message = format!("this object is ignored until it is corrected: {}", broken.error);
        let status = json!({ "conditions": Verdict::stalled(Reason::Unreadable, &message).readiness() });
        match self.publish(&observed, &stored["status"], status).await {
            // Even a write to the status runs the CEL rules, which fail on a value of the wrong type.
            Err(Error::Refused(why)) => {
                let note = format!("{message}; its status is out of date, and cannot be written: {why}");
                self.writer.event(&observed, Severity::Warning, Reason::Unreadable.into(), &note).await;
                let mut unwritable = self.unwritable.lock();
                unwritable.retain(|key, _| self.store.unreadable(key).is_some());
                unwritable.insert(key.clone(), version);
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn publish<T: Kind>(&self, observed: &T, old: &Value, mut new: Value) -> Result<(), Error> {
        stamp_status(&mut new, old, self.nested, observed.meta().generation, Timestamp::now());
        let ours = conditions(&new);
        self.ownership.keep_conditions(&mut new, old);
        self.nested.inspect(|(list, keys)| self.ownership.keep_entries(&mut new, old, list, keys));
        if new == *old {
            return Ok(());
        }
        let news = news(&conditions(old), ours);
        let version = self.writer.replace_status(observed, new).await?;
        for (severity, Condition { type_, status, reason, message, .. }) in news {
            info!(kind = %K::kind(&()), key = %Key::of(observed), reason, "{type_}={status}: {message}");
            self.writer.event(observed, severity, &reason, &message).await;
        }
        self.store.shows(version).await;
        Ok(())
    }
}

pub(super) fn conditions(holder: &Value) -> Vec<Condition> {
    Vec::deserialize(&holder["conditions"]).unwrap_or_default()
}

fn stamp_status(
    new: &mut Value,
    old: &Value,
    nested: Option<Nested>,
    generation: Option<i64>,
    now: Timestamp,
) {
    let stamp_conditions = |new: &mut Value, old: &Value| {
        let (mut list, previous) = (conditions(new), conditions(old));
        for condition in &mut list {
            stamp(condition, &previous, now);
            condition.observed_generation = generation;
        }
        if let Some(slot) = new.get_mut("conditions") {
            *slot = json!(list);
        }
    };
    stamp_conditions(new, old);
    if let Some((list, keys)) = nested {
        let before = old[list].as_array().map(Vec::as_slice).unwrap_or_default();
        let entries = new.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for (position, entry) in entries.enumerate() {
            // Most entries are where they were.
            let mut candidates = before.get(position).into_iter().chain(before);
            let previous = candidates.find(|old| keys.iter().all(|key| old[key] == entry[key]));
            stamp_conditions(entry, previous.unwrap_or(&Value::Null));
        }
    }
    if let (Some(status), Some(generation)) = (new.as_object_mut(), generation) {
        status.insert("observedGeneration".into(), generation.into());
    }
}

/// The conditions whose reason is worth an Event. One that starts out true, other than Ready, is not.
fn news(old: &[Condition], new: Vec<Condition>) -> Vec<(Severity, Condition)> {
    let stalled = new.iter().any(|condition| condition.type_ == "Stalled");
    let is_news = |condition: &Condition| match old.iter().find(|old| old.type_ == condition.type_) {
        _ if condition.type_ == "Stalled" => false,
        Some(old) => old.reason != condition.reason,
        None => condition.type_ == "Ready" || condition.status != "True",
    };
    let severity = |condition: &Condition| {
        let troubling = if condition.type_ == "Ready" { stalled } else { condition.status != "True" };
        if troubling { Severity::Warning } else { Severity::Normal }
    };
    new.into_iter().filter(is_news).map(|condition| (severity(&condition), condition)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamped(mut new: Value, old: &Value, second: i64) -> Value {
        stamp_status(
            &mut new,
            old,
            Some(("peers", &["name"])),
            Some(3),
            Timestamp::from_second(second).unwrap(),
        );
        new
    }

    fn peer(name: &str, verdict: &Verdict) -> Value {
        json!({ "name": name, "conditions": verdict.readiness() })
    }

    #[test]
    fn the_same_status_later_is_no_change() {
        let fine = Verdict::working("Fine", "");
        let status = json!({ "conditions": fine.readiness(), "peers": [peer("a", &fine)] });
        let first = stamped(status.clone(), &Value::Null, 10);
        assert_eq!(first["observedGeneration"], 3);
        assert_eq!(stamped(status, &first, 20), first);
    }

    #[test]
    fn the_time_moves_with_the_status_only_and_follows_its_entry() {
        let (fine, waiting) = (Verdict::working("Fine", ""), Verdict::waiting("Soon", ""));
        let old = stamped(json!({ "peers": [peer("a", &waiting), peer("b", &waiting)] }), &Value::Null, 10);
        let reworded = Verdict::waiting("Later", "other words");
        let new = stamped(json!({ "peers": [peer("b", &reworded), peer("a", &fine)] }), &old, 20);
        let second = |entry: usize| conditions(&new["peers"][entry])[0].last_transition_time.0.as_second();
        assert_eq!((second(0), second(1)), (10, 20));
    }

    #[test]
    fn only_a_new_reason_is_an_event() {
        let waiting = Verdict::waiting("Soon", "one").readiness();
        assert!(news(&waiting, Verdict::waiting("Soon", "two").readiness()).is_empty());
        let events = news(&waiting, Verdict::stalled("Broken", "").readiness());
        assert!(matches!(&events[..], [(Severity::Warning, condition)] if condition.reason == "Broken"));
    }
}
