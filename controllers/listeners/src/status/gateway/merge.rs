//! Putting marline's conditions and entries among those of other controllers, which stay as and where they are.

use marline_api::{Condition, foreign::gateway::CONTROLLER, listeners::Reason};
use marline_kit::{Verdict, stamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Writer;
use crate::status::listener::{Remembered, has_reason};

/// Leads the types of marline's own conditions.
pub(super) const DOMAIN: &str = "marline.dev/";
/// The specification's types that marline writes only while they are true.
const OCCASIONAL: [&str; 3] = ["PartiallyInvalid", "OverlappingTLSConfig", "InsecureFrontendValidationMode"];
const MAX_CONDITIONS: usize = 8;

/// A list with an entry for each controller and reference: its name, the field of the reference, and its limit.
pub(super) struct List(&'static str, &'static str, usize);
pub(super) const PARENTS: List = List("parents", "parentRef", 32);
pub(super) const ANCESTORS: List = List("ancestors", "ancestorRef", 16);

impl Writer {
    /// Sets the conditions of `holder`. Where there are too many, the last of ours are left out.
    pub(super) fn conditions(&self, holder: &mut Value, mut ours: Vec<Condition>) {
        let mut all = take_list(holder, "conditions");
        let previous: Vec<_> = all.iter().filter_map(|it| Condition::deserialize(it).ok()).collect();
        let is_foreign = |it: &Value, ours: &[Condition]| {
            let type_ = it["type"].as_str().unwrap_or_default();
            !type_.starts_with(DOMAIN)
                && !OCCASIONAL.contains(&type_)
                && ours.iter().all(|it| it.type_ != type_)
        };
        let room = MAX_CONDITIONS.saturating_sub(all.iter().filter(|it| is_foreign(it, &ours)).count());
        all.retain(|it| is_foreign(it, &ours) || ours.iter().take(room).any(|own| it["type"] == own.type_));
        ours.truncate(room);
        for mut condition in ours {
            stamp(&mut condition, &previous, self.now);
            condition.observed_generation = self.generation;
            match all.iter_mut().find(|it| it["type"] == condition.type_) {
                Some(old) => *old = json!(condition),
                None => all.push(json!(condition)),
            }
        }
        holder["conditions"] = all.into();
    }

    /// Sets marline's entries in a list, each by its reference.
    pub(super) fn entries(
        &self,
        status: &mut Value,
        List(name, field, limit): List,
        ours: Vec<(Value, Vec<Condition>)>,
    ) {
        if ours.is_empty() && !list(status, name).iter().any(is_our_entry) {
            return;
        }
        let mut all = take_list(status, name);
        all.retain(|it| !is_our_entry(it) || ours.iter().any(|(reference, _)| it[field] == *reference));
        for (reference, conditions) in ours {
            let at = all.iter().position(|it| is_our_entry(it) && it[field] == reference);
            if at.is_none() && all.len() < limit {
                all.push(json!({field: reference, "controllerName": CONTROLLER}));
            }
            if let Some(entry) = all.iter_mut().find(|it| is_our_entry(it) && it[field] == reference) {
                self.conditions(entry, conditions);
            }
        }
        status[name] = all.into();
    }

    /// The stored `Programmed`, if it is of this generation.
    pub(super) fn stored_programmed(&self, holder: &Value) -> Option<Condition> {
        let stored =
            list(holder, "conditions").iter().find(|it| it["type"] == <&str>::from(Reason::Programmed))?;
        Condition::deserialize(stored).ok().filter(|it| it.observed_generation == self.generation)
    }
}

/// What Envoy said, going by a stored `Programmed`.
pub(super) fn remembered(stored: Option<&Condition>) -> Option<Remembered> {
    let stored = stored?;
    if has_reason(stored, Reason::Rejected) {
        return Some(Remembered::Rejected(Verdict::stalled(Reason::Rejected, stored.message.clone())));
    }
    super::holds(stored).then_some(Remembered::Accepted)
}

/// For a Gateway or ListenerSet that is another controller's by now, which takes over the rest.
pub(super) fn withdraw(status: &mut Value) {
    let withdraw = |holder: &mut Value| {
        if let Some(all) = holder.get_mut("conditions").and_then(Value::as_array_mut) {
            all.retain(|it| !it["type"].as_str().is_some_and(|it| it.starts_with(DOMAIN)));
        }
    };
    withdraw(status);
    status.get_mut("listeners").and_then(Value::as_array_mut).into_iter().flatten().for_each(withdraw);
}

pub(super) fn is_our_entry(entry: &Value) -> bool {
    entry["controllerName"] == CONTROLLER
}

pub(super) fn list<'a>(holder: &'a Value, name: &str) -> &'a [Value] {
    holder[name].as_array().map_or(&[], Vec::as_slice)
}

/// Leaves `holder` an object, whatever it was.
pub(super) fn take_list(holder: &mut Value, name: &str) -> Vec<Value> {
    if !holder.is_object() {
        *holder = json!({});
    }
    holder
        .as_object_mut()
        .and_then(|it| it.remove(name))
        .and_then(|it| serde_json::from_value(it).ok())
        .unwrap_or_default()
}
