//! A CRD's schema, evaluated as the API server evaluates it: types, bounds, patterns, list keys and CEL rules.
//!
//! It takes marline's own CRDs and other projects'. Unlike the server, it goes on after a fault, and words each
//! one with its fix.

mod check;
mod fault;
mod rule;
mod words;

use std::{collections::BTreeMap, sync::OnceLock};

use regex::Regex;
use serde_json::{Value, json};

use self::{check::Check, rule::Rule, words::Parser};
pub use self::{
    fault::{Fault, FaultKind, Step},
    words::{mistyped, suggestion, unknown_field},
};
use crate::crd::{KINDS, finish};

/// What one value must be like.
#[derive(Default)]
pub struct Schema {
    type_: Option<String>,
    /// One of marline's own value types, which checks the same faster and explains it better.
    parser: Option<&'static Parser>,
    values: Option<Vec<Value>>,
    default: Option<Value>,
    format: Option<String>,
    pattern: Option<(String, OnceLock<Option<Regex>>)>,
    range: [Option<f64>; 2],
    /// Of a string, a list or a map.
    length: [Option<u64>; 2],
    items: Option<Box<Self>>,
    /// The fields by which items must differ; none for a set.
    keys: Option<Vec<String>>,
    fields: BTreeMap<String, Self>,
    required: Vec<String>,
    other_fields: Option<Box<Self>>,
    /// Whether a field that is not listed is a fault.
    is_closed: bool,
    all_of: Vec<Self>,
    any_of: Vec<Self>,
    one_of: Vec<Self>,
    not: Option<Box<Self>>,
    rules: Vec<Rule>,
}

impl Schema {
    /// From an OpenAPI schema. Patterns and rules are compiled when they are first needed.
    pub fn new(schema: &Value) -> Self {
        let all = |key: &str| schema[key].as_array().into_iter().flatten();
        let texts = |key| all(key).filter_map(Value::as_str).map(String::from).collect();
        let text = |key: &str| schema[key].as_str().map(String::from);
        let inner = |key: &str| schema[key].is_object().then(|| Box::new(Self::new(&schema[key])));
        let bound = |keys: [&str; 3]| keys.iter().find_map(|key| schema[key].as_u64());
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parser = Parser::of(schema);
        let rules =
            all("x-kubernetes-validations").filter(|rule| parser.is_none_or(|it| !it.stands_for(rule)));
        Self {
            type_: text("type"),
            parser,
            values: schema["enum"].as_array().cloned(),
            default: schema.get("default").cloned(),
            format: text("format"),
            pattern: text("pattern").map(|pattern| (pattern, OnceLock::new())),
            range: ["minimum", "maximum"].map(|key| schema[key].as_f64()),
            length: [["minLength", "minItems", "minProperties"], ["maxLength", "maxItems", "maxProperties"]]
                .map(bound),
            items: inner("items"),
            keys: matches!(schema["x-kubernetes-list-type"].as_str(), Some("set" | "map"))
                .then(|| texts("x-kubernetes-list-map-keys")),
            fields: fields.map(|(key, field)| (key.clone(), Self::new(field))).collect(),
            required: texts("required"),
            other_fields: inner("additionalProperties"),
            is_closed: schema["type"] == "object"
                && schema["properties"].is_object()
                && schema["x-kubernetes-preserve-unknown-fields"] != true,
            all_of: all("allOf").map(Self::new).collect(),
            any_of: all("anyOf").map(Self::new).collect(),
            one_of: all("oneOf").map(Self::new).collect(),
            not: inner("not"),
            rules: rules.map(|rule| Rule::new(rule, schema)).collect(),
        }
    }

    /// For whole objects of one version of a CRD. Their metadata and their status are left to the caller.
    pub fn of_version(version: &Value) -> Self {
        let mut root = Self::new(&version["schema"]["openAPIV3Schema"]);
        root.fields
            .extend(["apiVersion", "kind", "metadata", "status"].map(|key| (key.into(), Self::default())));
        root
    }

    /// For whole objects of one of marline's kinds.
    pub fn of_kind(kind: &str) -> Option<&'static Self> {
        static ALL: [OnceLock<Schema>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];
        let ((_, derive), schema) = KINDS.iter().zip(&ALL).find(|((name, _), _)| *name == kind)?;
        Some(schema.get_or_init(|| Self::of_version(&json!(finish(derive()).spec.versions.pop()))))
    }

    /// That of one field.
    pub fn field(&self, key: &str) -> Option<&Self> {
        self.fields.get(key)
    }

    /// Why the server would not create this. Past a hundred faults, the last one counts the rest.
    pub fn faults(&self, value: &Value) -> Vec<Fault> {
        Check::all(self, value)
    }

    /// Why the server would not let `old` become `new`, beyond [`Self::faults`]. Rules inside lists are not tried.
    pub fn faults_of_change(&self, old: &Value, new: &Value) -> Vec<Fault> {
        if old == new {
            return Vec::new();
        }
        let own = self.rules.iter().filter_map(|rule| rule.fault_of_change(old, new));
        let inner = self.fields.iter().flat_map(|(key, field)| {
            let faults = old.get(key).zip(new.get(key)).map(|(old, new)| field.faults_of_change(old, new));
            faults.into_iter().flatten().map(|fault| fault.under([Step::Key(key.clone())]))
        });
        own.chain(inner).collect()
    }

    /// A value as the server would store it.
    pub fn with_defaults(&self, value: &Value) -> Value {
        match (value, &self.items) {
            (Value::Array(items), Some(schema)) => items.iter().map(|it| schema.with_defaults(it)).collect(),
            (Value::Object(fields), _) => {
                let known = self
                    .fields
                    .iter()
                    .filter_map(|(key, it)| Some((key, it.with_defaults(self.stored(value, key)?))));
                fields.iter().map(|(key, it)| (key, it.clone())).chain(known).collect()
            }
            _ => value.clone(),
        }
    }

    /// A field as the server would store it.
    fn stored<'v>(&'v self, object: &'v Value, key: &str) -> Option<&'v Value> {
        object.get(key).filter(|it| !it.is_null()).or_else(|| self.fields.get(key)?.default.as_ref())
    }
}
