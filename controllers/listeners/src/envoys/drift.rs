//! From a manifest to the merge patch that brings a stored object in line with it.
//!
//! What others add stays: the API server's defaults, a cloud's annotations, an autoscaler's replicas, and the
//! ports that marline itself adds to a fleet's Service.

use std::collections::BTreeMap;

use marline_kit::ShortHash;
use serde_json::{Value, json};

/// Changes with the manifest, which shows a field that was taken out of it.
const HASH: &str = "marline.dev/spec-hash";
/// The keys of the annotations that came from the fleet, so that they can go again.
const COPIED: &str = "marline.dev/copied-annotations";
const COPIED_LABELS: &str = "marline.dev/copied-labels";

pub(super) fn mark(
    annotations: &mut BTreeMap<String, String>,
    labels: &BTreeMap<String, String>,
    spec: &Value,
) {
    if !labels.is_empty() {
        annotations.insert(COPIED_LABELS.into(), labels.keys().cloned().collect::<Vec<_>>().join(" "));
    }
    let copied = annotations.keys().cloned().collect::<Vec<_>>().join(" ");
    annotations.insert(HASH.into(), ShortHash::of(&format!("{copied} {spec}")).to_string());
    annotations.extend((!copied.is_empty()).then(|| (COPIED.into(), copied)));
}

/// `None` if nothing differs.
pub(crate) fn patch(stored: &Value, mut wanted: Value) -> Option<Value> {
    if let (Some(ports), Some(shared)) =
        (stored["spec"]["ports"].as_array(), wanted["spec"]["ports"].as_array())
    {
        let missing = shared.iter().filter(|it| ports.iter().all(|port| port["name"] != it["name"]));
        // A Gateway's Service has no port but those of its manifest.
        let is_a_fleets = shared.iter().any(|it| it["name"] == "http");
        let kept =
            ports.iter().filter(|port| is_a_fleets || shared.iter().any(|it| it["name"] == port["name"]));
        let repaired = kept.map(|port| {
            let mut port = port.clone();
            shared
                .iter()
                .find(|it| it["name"] == port["name"])
                .inspect(|it| json_patch::merge(&mut port, it));
            port
        });
        wanted["spec"]["ports"] = missing.cloned().chain(repaired).collect();
    }
    let mut patch = json!({"metadata": wanted["metadata"].take(), "spec": wanted["spec"].take()});
    if contains(stored, &patch) {
        return None;
    }
    let copied =
        |list| stored["metadata"]["annotations"][list].as_str().unwrap_or_default().split_whitespace();
    let annotations = copied(COPIED).chain([COPIED]).map(|key| ("annotations", key));
    for (map, key) in annotations.chain(copied(COPIED_LABELS).map(|key| ("labels", key))) {
        patch["metadata"][map].as_object_mut()?.entry(key).or_insert(Value::Null);
    }
    for whole in ["template", "selector"] {
        if let Some(wanted) = patch["spec"].get_mut(whole) {
            remove_the_rest(&stored["spec"][whole], wanted);
        }
    }
    Some(patch)
}

fn contains(stored: &Value, wanted: &Value) -> bool {
    match wanted {
        // The API server respells quantities, and leaves out what is empty.
        Value::Object(fields) => {
            fields.iter().all(|(key, it)| key == "resources" || contains(&stored[key], it))
        }
        Value::Array(items) => {
            stored.as_array().map_or(0, Vec::len) == items.len()
                && items.iter().enumerate().all(|(at, it)| contains(&stored[at], it))
        }
        _ => stored == wanted || (stored.is_null() && wanted.as_str() == Some("")),
    }
}

fn remove_the_rest(stored: &Value, wanted: &mut Value) {
    if let (Some(stored), Some(wanted)) = (stored.as_object(), wanted.as_object_mut()) {
        stored.iter().for_each(|(key, it)| remove_the_rest(it, wanted.entry(key).or_insert(Value::Null)));
    }
}
