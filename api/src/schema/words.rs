//! Messages that name the fix.

use std::sync::LazyLock;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Fault, FaultKind, Step};
use crate::{
    Address, Cidr, DnsLabel, LabelKey, LabelValue, ObjectName,
    cache::ByteSize,
    listeners::{AnnotationValue, Cpu, HostPort, Hostname, Image, PathPrefix, PortRange, Timeout},
};

/// A type that deserializes exactly the values which its schema allows.
pub(super) struct Parser {
    schema: Value,
    pub refusal: fn(&Value) -> Option<String>,
}

impl Parser {
    fn new<T: JsonSchema + DeserializeOwned>() -> Self {
        Self {
            schema: T::json_schema(&mut SchemaGenerator::default()).into(),
            refusal: |value| T::deserialize(value).err().map(|error| error.to_string()),
        }
    }

    /// The one whose schema this is, with perhaps more rules.
    pub fn of(schema: &Value) -> Option<&'static Self> {
        static ALL: LazyLock<[Parser; 15]> = LazyLock::new(|| {
            [
                Parser::new::<Address>(),
                Parser::new::<AnnotationValue>(),
                Parser::new::<ByteSize>(),
                Parser::new::<Cidr>(),
                Parser::new::<Cpu>(),
                Parser::new::<DnsLabel>(),
                Parser::new::<HostPort>(),
                Parser::new::<Hostname>(),
                Parser::new::<Image>(),
                Parser::new::<LabelKey>(),
                Parser::new::<LabelValue>(),
                Parser::new::<ObjectName>(),
                Parser::new::<PathPrefix>(),
                Parser::new::<PortRange>(),
                Parser::new::<Timeout>(),
            ]
        });
        ALL.iter().find(|parser| {
            ["maxLength", "pattern"].iter().all(|key| parser.schema[key] == schema[key])
                && (schema["pattern"].is_string()
                    || parser.stands_for(&schema["x-kubernetes-validations"][0]))
        })
    }

    pub fn stands_for(&self, rule: &Value) -> bool {
        self.schema["x-kubernetes-validations"][0]["rule"] == rule["rule"]
    }
}

/// The fault of a value that is not of this OpenAPI type.
pub fn mistyped(value: &Value, wanted: &str) -> Option<Fault> {
    let message = match (wanted, value) {
        ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_))
        | ("number", Value::Number(_)) => return None,
        ("integer", Value::Number(number)) if !number.is_f64() => return None,
        ("string", Value::Bool(_) | Value::Number(_)) => {
            &format!("YAML reads this as {value}, and it must be text: put it in quotes")
        }
        ("string", _) => "it must be text: write one value",
        ("integer", _) => "it must be a whole number: write one, without quotes",
        ("number", _) => "it must be a number: write one, without quotes",
        ("boolean", _) => "it must be a boolean: write true or false, without quotes",
        ("array", _) => "it must be a list: put it in brackets, or lead each item with a dash",
        ("object", _) => "it must be a mapping: write its fields, which `kubectl explain` lists",
        _ => return None,
    };
    Some(Fault::invalid(message))
}

/// The fault of a key that is none of `known`.
pub fn unknown_field<'k>(key: &str, known: impl Iterator<Item = &'k str> + Clone) -> Fault {
    let message = format!("there is no such field: {}", choose(key, known));
    Fault { path: vec![Step::Key(key.into())], kind: FaultKind::UnknownField, message }
}

pub(super) fn choose<'k>(typed: &str, known: impl Iterator<Item = &'k str> + Clone) -> String {
    match suggestion(typed, known.clone()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}", known.collect::<Vec<_>>().join(", ")),
    }
}

/// The known word that `typed` is most likely a slip for.
pub fn suggestion<'k>(typed: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let typed = Some(typed).filter(|typed| typed.len() <= 64)?.to_lowercase();
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}
