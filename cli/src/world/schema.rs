//! Why the API server would refuse an object of one of our kinds.
//!
//! The rules are [`marline_api::validate`]'s. That stops at the first value of a wrong type and does not see a
//! misspelt field, so the object is first held against its CRD.

use std::{collections::BTreeMap, sync::LazyLock};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use marline_api::{DnsLabel, LabelKey, LabelValue, ObjectName};
use serde_json::{Map, Value};

use super::{Kind, admit::SERVERS_METADATA};
use crate::{
    finding::{Finding, Reason, suggestion},
    input::{Field, Origin},
};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const OWNERS_METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

static SPECS: LazyLock<BTreeMap<Kind, Schema>> = LazyLock::new(|| {
    let specs = marline_api::crds().into_iter().filter_map(|mut crd| {
        let spec = crd.spec.versions.pop()?.schema?.open_api_v3_schema?.properties?.remove("spec")?;
        Some((crd.spec.names.kind.parse().ok()?, spec))
    });
    specs.collect()
});

struct Fault {
    field: Field,
    reason: Reason,
    message: String,
}

pub fn errors(kind: Kind, object: &Value, origin: &Origin) -> Vec<Finding> {
    let mut faults: Vec<_> =
        object.as_object().into_iter().flat_map(|top| unknown_fields(top, &TOP_LEVEL)).collect();
    under(&mut faults, || "metadata".into(), |faults| metadata(&object["metadata"], faults));
    let spec = &object["spec"];
    if spec.is_null() {
        faults.extend(faults.is_empty().then(|| missing("spec")));
    } else {
        under(
            &mut faults,
            || "spec".into(),
            |faults| SPECS.get(&kind).into_iter().for_each(|schema| walk(spec, schema, faults)),
        );
        for error in marline_api::validate(kind.into(), spec).err().unwrap_or_default() {
            let field = Field::from(&*error.field);
            if !faults.iter().any(|fault| field.contains(&fault.field)) {
                faults.push(Fault { field, reason: Reason::InvalidValue, message: error.message });
            }
        }
    }
    let finding = |Fault { field, reason, message }| {
        let is_key = matches!(reason, Reason::UnknownField);
        let location = if is_key { origin.locate_key(&field) } else { origin.locate(&field) };
        Finding::error(reason, &message).within(field).at(location)
    };
    faults.into_iter().map(finding).collect()
}

/// Puts `field` before the paths of the faults that `look` finds. Most looks find none, and so build no path.
fn under(faults: &mut Vec<Fault>, field: impl Fn() -> Field, look: impl FnOnce(&mut Vec<Fault>)) {
    let known = faults.len();
    look(faults);
    faults[known..].iter_mut().for_each(|fault| fault.field = field().join(&fault.field));
}

fn metadata(metadata: &Value, faults: &mut Vec<Fault>) {
    let known = [&OWNERS_METADATA[..], &SERVERS_METADATA].concat();
    faults.extend(metadata.as_object().into_iter().flat_map(|fields| unknown_fields(fields, &known)));
    let name = metadata["name"].as_str().and_then(|name| name.parse::<ObjectName>().err());
    let namespace = metadata["namespace"]
        .as_str()
        .filter(|it| !it.is_empty())
        .and_then(|it| it.parse::<DnsLabel>().err());
    for (field, error) in [("name", name), ("namespace", namespace)] {
        faults.extend(error.map(|error| Fault { field: field.into(), ..invalid(error.to_string()) }));
    }
    for map in ["labels", "annotations"] {
        let entries = metadata[map].as_object().into_iter().flatten();
        let bad = entries.filter_map(|(key, value)| {
            // The server reads an annotation's key in lower case.
            let key_error =
                if map == "labels" { key.parse::<LabelKey>() } else { key.to_lowercase().parse() }.err();
            let value_error = || value.as_str().filter(|_| map == "labels")?.parse::<LabelValue>().err();
            let fault = mistyped(value, "string")
                .or_else(|| Some(invalid(key_error.or_else(value_error)?.to_string())))?;
            Some(Fault { field: Field::from(map).key(key), ..fault })
        });
        faults.extend(bad);
    }
}

fn walk(value: &Value, schema: &Schema, faults: &mut Vec<Fault>) {
    if let Some(fault) = schema.type_.as_deref().and_then(|wanted| mistyped(value, wanted)) {
        return faults.push(fault);
    }
    match (value, &schema.items) {
        (Value::Object(fields), _) => walk_fields(fields, schema, faults),
        (Value::Array(items), Some(JSONSchemaPropsOrArray::Schema(schema))) => {
            for (at, item) in items.iter().enumerate() {
                under(faults, || Field::default().index(at), |faults| walk(item, schema, faults));
            }
        }
        (Value::String(text), _)
            if schema.enum_.as_ref().is_some_and(|all| all.iter().all(|one| one.0 != *value)) =>
        {
            let known = || schema.enum_.iter().flatten().filter_map(|one| one.0.as_str());
            faults.push(invalid(format!("{text:?} is not one of its values: {}", choose(text, known()))));
        }
        (Value::Number(number), _) => {
            let (low, high) = (schema.minimum.unwrap_or(f64::MIN), schema.maximum.unwrap_or(f64::MAX));
            let bound = match number.as_f64() {
                Some(number) if number < low => format!("at least {low}"),
                Some(number) if number > high => format!("at most {high}"),
                _ => return,
            };
            faults.push(invalid(format!("{number} is out of range: write {bound}")));
        }
        _ => {}
    }
}

fn walk_fields(fields: &Map<String, Value>, schema: &Schema, faults: &mut Vec<Fault>) {
    let known = || schema.properties.iter().flat_map(BTreeMap::keys).map(String::as_str);
    let mut misspelt = Vec::new();
    for (key, value) in fields {
        let inner = match (&schema.properties, &schema.additional_properties) {
            (_, Some(JSONSchemaPropsOrBool::Schema(inner))) => Some(&**inner),
            (properties, _) => properties.as_ref().and_then(|properties| properties.get(key)),
        };
        if let Some(inner) = inner {
            under(faults, || Field::default().key(key), |faults| walk(value, inner, faults));
        } else {
            misspelt.extend(suggestion(key, known()));
            faults.push(unknown_field(key, known()));
        }
    }
    let required = schema.required.iter().flatten().map(String::as_str);
    faults.extend(required.filter(|key| !fields.contains_key(*key) && !misspelt.contains(key)).map(missing));
}

fn mistyped(value: &Value, wanted: &str) -> Option<Fault> {
    let message = match (wanted, value) {
        ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_)) => return None,
        ("integer", Value::Number(number)) if !number.is_f64() => return None,
        ("string", Value::Bool(_) | Value::Number(_)) => {
            format!("YAML reads this as {value}, and it must be text: put it in quotes")
        }
        ("string", _) => "it must be text: write one value".into(),
        ("integer", _) => "it must be a whole number: write one, without quotes".into(),
        ("boolean", _) => "it must be a boolean: write true or false, without quotes".into(),
        ("array", _) => "it must be a list: put it in brackets, or lead each item with a dash".into(),
        ("object", _) => "it must be a mapping: write its fields, which `kubectl explain` lists".into(),
        _ => return None,
    };
    Some(invalid(message))
}

fn unknown_fields(fields: &Map<String, Value>, known: &[&str]) -> impl Iterator<Item = Fault> {
    fields
        .keys()
        .filter(|key| !known.contains(&key.as_str()))
        .map(|key| unknown_field(key, known.iter().copied()))
}

fn unknown_field<'k>(key: &str, known: impl Iterator<Item = &'k str> + Clone) -> Fault {
    let message = format!("there is no such field: {}", choose(key, known));
    Fault { field: Field::default().key(key), reason: Reason::UnknownField, message }
}

fn choose<'k>(typed: &str, known: impl Iterator<Item = &'k str> + Clone) -> String {
    match suggestion(typed, known.clone()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}", known.collect::<Vec<_>>().join(", ")),
    }
}

fn missing(key: &str) -> Fault {
    Fault { field: key.into(), ..invalid("it is required: add it".into()) }
}

fn invalid(message: String) -> Fault {
    Fault { field: Field::default(), reason: Reason::InvalidValue, message }
}
