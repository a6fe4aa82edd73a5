//! The schemas of Pod fields that one of our kinds passes on.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value};

/// The description of each field inside one, in place of Kubernetes' own pages of text.
pub const AS_IN_A_POD: &str = "As in a Pod.";

pub(crate) fn as_in_a_pod<T: JsonSchema>(_: &mut SchemaGenerator) -> Schema {
    let generator =
        SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    if let Some(root) = schema.as_object_mut() {
        root.retain(|key, _| !["$schema", "title"].contains(&key.as_str()));
        bound(root);
    }
    schema
}

/// Gives every list, map and string the bound that all of our fields have.
fn bound(schema: &mut Map<String, Value>) {
    schema.remove("description");
    let limit = match schema.get("type").and_then(Value::as_str) {
        Some("string") => Some(("maxLength", 317)),
        Some("array") => Some(("maxItems", 64)),
        _ => schema.contains_key("additionalProperties").then_some(("maxProperties", 64)),
    };
    schema.extend(limit.map(|(key, most)| (key.to_owned(), most.into())));
    for inner in ["items", "additionalProperties"] {
        schema.get_mut(inner).and_then(Value::as_object_mut).into_iter().for_each(bound);
    }
    let fields =
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    for field in fields.filter_map(Value::as_object_mut) {
        bound(field);
        field.insert("description".into(), AS_IN_A_POD.into());
    }
}
