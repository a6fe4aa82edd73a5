//! An update as a JSON merge patch, which names only what differs.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Update;

pub fn merge_patch<K: Serialize>(update: &Update<K>) -> serde_json::Result<Value> {
    let (old, new) = (serde_json::to_value(&*update.observed)?, serde_json::to_value(&update.desired)?);
    Ok(difference(&old, &new).unwrap_or_else(|| Map::new().into()))
}

/// The fields of the spec that a patch changes, for a message.
pub fn fields(patch: &Value) -> String {
    let fields =
        patch["spec"].as_object().into_iter().flat_map(Map::keys).map(|field| format!("spec.{field}"));
    let fields: Vec<_> = fields.collect();
    if fields.is_empty() { "metadata.annotations".into() } else { fields.join(" and ") }
}

/// Our types hold only part of an object, so a map is never removed whole: only the keys that we saw are.
fn difference(old: &Value, new: &Value) -> Option<Value> {
    if !old.is_object() && !new.is_object() {
        return (old != new).then(|| new.clone());
    }
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let keys: std::collections::BTreeSet<_> = keys.collect();
    let changes: Map<_, _> =
        keys.into_iter().filter_map(|key| Some((key.clone(), difference(&old[key], &new[key])?))).collect();
    (!changes.is_empty()).then(|| changes.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_go_whole_and_maps_go_key_by_key() {
        let old = json!({ "metadata": { "annotations": { "ours": "1" } }, "spec": { "a": [1], "b": [1], "c": [1] } });
        let new = json!({ "metadata": {}, "spec": { "a": [1], "b": [1, 2] } });
        let patch = difference(&old, &new).unwrap();
        assert_eq!(
            patch,
            json!({ "metadata": { "annotations": { "ours": null } }, "spec": { "b": [1, 2], "c": null } })
        );
        assert_eq!(fields(&patch), "spec.b and spec.c");
    }
}
