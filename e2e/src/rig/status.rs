//! Waiting for conditions, and the conventions that every status of ours follows.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Api;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::eventually;

/// Reasons for which an object waits on time or on someone else.
const WAITING: [&str; 7] = [
    "DependencyMissing",
    "Paused",
    "WriteRefused",
    "Pending",
    "NoEnvoys",
    "AwaitingDataplane",
    "AwaitingRemoteDeclaration",
];

/// Waits for `Ready=True` at the object's current generation, and returns the object.
pub async fn wait_ready<K>(api: &Api<K>, name: &str) -> Result<K>
where
    K: Clone + Debug + DeserializeOwned + Serialize,
{
    wait_condition(api, name, "Ready", "True", |ready| ready.status == "True").await
}

/// Waits for `Ready` to have this reason at the object's current generation, and returns the object.
pub async fn wait_reason<K>(api: &Api<K>, name: &str, reason: &str) -> Result<K>
where
    K: Clone + Debug + DeserializeOwned + Serialize,
{
    wait_condition(api, name, "Ready", reason, |ready| ready.reason == reason).await
}

/// Waits for a condition of the current generation to satisfy `accept`, which `wanted` describes.
pub async fn wait_condition<K>(
    api: &Api<K>,
    name: &str,
    type_: &str,
    wanted: &str,
    accept: impl Fn(&Condition) -> bool,
) -> Result<K>
where
    K: Clone + Debug + DeserializeOwned + Serialize,
{
    eventually(&format!("{type_} of {name} is {wanted}"), || async {
        let object = api.get(name).await?;
        let found = condition(&object, type_)?;
        ensure!(accept(&found), "it is {}, {}: {}", found.status, found.reason, found.message);
        Ok(object)
    })
    .await
}

/// An object's condition of this type; an error if it is absent or describes an earlier generation.
pub fn condition(object: &impl Serialize, type_: &str) -> Result<Condition> {
    let object = serde_json::to_value(object)?;
    let found = conditions(&object["status"])?.into_iter().find(|condition| condition.type_ == type_);
    let found = found.with_context(|| format!("there is no {type_} condition in {}", object["status"]))?;
    if let Some(generation) = object["metadata"]["generation"].as_i64() {
        ensure!(found.observed_generation == Some(generation), "{found:?} predates generation {generation}");
    }
    Ok(found)
}

fn conditions(holder: &Value) -> Result<Vec<Condition>> {
    Ok(Option::deserialize(&holder["conditions"])?.unwrap_or_default())
}

/// The reason of a condition that a test writes in another controller's place.
pub const ANOTHERS: &str = "WrittenByAnother";

/// Checks what Argo CD's and Flux's health checks rely on, in an object whose status was just written.
pub fn check_conventions(object: &Value) -> Result<()> {
    let status = &object["status"];
    let generation = object["metadata"]["generation"].as_i64().context("the object has no generation")?;
    let observed = status["observedGeneration"].as_i64().context("observedGeneration is absent")?;
    ensure!(
        (1..=generation).contains(&observed),
        "observedGeneration is {observed} at generation {generation}"
    );

    let all = conditions(status)?;
    let find = |type_| all.iter().find(|condition| condition.type_ == type_);
    let ready = find("Ready").context("there is no Ready condition")?;
    ensure!(matches!(ready.status.as_str(), "True" | "False"), "Ready is {}", ready.status);
    if let Some(stalled) = find("Stalled") {
        ensure!(stalled.status == "True", "Stalled is {}, and should then be absent", stalled.status);
        ensure!(ready.status == "False", "Stalled is set while Ready is {}", ready.status);
        ensure!(
            stalled.reason == ready.reason,
            "Stalled gives another reason than Ready: {}",
            stalled.reason
        );
        ensure!(!WAITING.contains(&ready.reason.as_str()), "{} is no fault of the owner", ready.reason);
    }
    let is_trouble = WAITING.contains(&ready.reason.as_str()) || ready.reason == "Unreadable";
    ensure!(!is_trouble || ready.status == "False", "Ready is True for the reason {}", ready.reason);
    check_every_condition(status, observed)
}

/// Covers the conditions of listeners and peers too, however deep they lie.
fn check_every_condition(value: &Value, observed: i64) -> Result<()> {
    let mut all = conditions(value)?;
    all.retain(|condition| condition.reason != ANOTHERS);
    for (index, Condition { type_, reason, message, observed_generation, .. }) in all.iter().enumerate() {
        ensure!(all[..index].iter().all(|earlier| earlier.type_ != *type_), "{type_} appears twice");
        let camel_case = reason.starts_with(|first: char| first.is_ascii_uppercase())
            && reason.chars().all(|letter| letter.is_ascii_alphanumeric());
        ensure!(camel_case, "the reason {reason:?} of {type_} is not CamelCase");
        ensure!(!message.trim().is_empty(), "{type_} ({reason}) has no message");
        ensure!(
            *observed_generation == Some(observed),
            "{type_} has observedGeneration {observed_generation:?}, and the status {observed}"
        );
    }
    match value {
        Value::Object(fields) => fields.values().try_for_each(|field| check_every_condition(field, observed)),
        Value::Array(items) => items.iter().try_for_each(|item| check_every_condition(item, observed)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stalled() -> Value {
        let condition = |type_, status| {
            json!({"type": type_, "status": status, "reason": "PortTaken", "message": "port 80 is taken",
                   "observedGeneration": 2, "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        json!({"metadata": {"generation": 2}, "status": {
            "observedGeneration": 2,
            "conditions": [condition("Ready", "False"), condition("Stalled", "True")],
            "listeners": [{"conditions": [condition("Accepted", "False")]}],
        }})
    }

    #[test]
    fn each_breach_of_the_conventions_is_named() {
        check_conventions(&stalled()).unwrap();
        for (path, value, complaint) in [
            ("/observedGeneration", json!(-1), "observedGeneration is -1"),
            ("/observedGeneration", json!(3), "observedGeneration is 3"),
            ("/conditions/0/type", json!("Fine"), "no Ready"),
            ("/conditions/0/status", json!("True"), "while Ready is True"),
            ("/conditions/0/status", json!("Unknown"), "Ready is Unknown"),
            ("/conditions/1/status", json!("False"), "absent"),
            ("/conditions/1/reason", json!("Other"), "another reason"),
            ("/conditions/1/type", json!("Ready"), "twice"),
            ("/listeners/0/conditions/0/reason", json!("port taken"), "CamelCase"),
            ("/conditions/0/observedGeneration", json!(1), "Some(1)"),
            ("/listeners/0/conditions/0/message", json!(""), "no message"),
        ] {
            let mut object = stalled();
            *object["status"].pointer_mut(path).unwrap() = value;
            let error = check_conventions(&object).unwrap_err().to_string();
            assert!(error.contains(complaint), "{path}: {error}");
        }
    }

    #[test]
    fn waiting_is_neither_stalled_nor_ready() {
        let mut paused: Value = stalled().to_string().replace("PortTaken", "Paused").parse().unwrap();
        assert!(check_conventions(&paused).unwrap_err().to_string().contains("no fault of the owner"));
        paused["status"]["conditions"].as_array_mut().unwrap().pop();
        check_conventions(&paused).unwrap();
        paused["status"]["conditions"][0]["status"] = json!("True");
        assert!(check_conventions(&paused).unwrap_err().to_string().contains("Ready is True"));
    }

    #[test]
    fn a_condition_of_an_earlier_generation_does_not_count() {
        let mut object = stalled();
        assert_eq!(condition(&object, "Ready").unwrap().reason, "PortTaken");
        object["metadata"]["generation"] = json!(3);
        assert!(condition(&object, "Ready").is_err());
    }
}
