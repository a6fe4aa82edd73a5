//! What a CRD's schema lets through.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Resource, api::ObjectMeta};
use marline_api::foreign::cilium::{CiliumEndpoint, CiliumEndpointSlice};
use marline_kit::crd_name;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Any,
    Object(BTreeMap<String, Shape>),
    /// An object with any keys.
    Map(Box<Shape>),
    Array(Box<Shape>),
    String,
    Number,
    Boolean,
}

impl Shape {
    pub fn of(schema: &Value) -> Self {
        let inner = |key: &str| Box::new(Self::of(&schema[key]));
        match schema["type"].as_str() {
            _ if schema["x-kubernetes-preserve-unknown-fields"] == true => Self::Any,
            Some("object") if schema.get("additionalProperties").is_some() => {
                Self::Map(inner("additionalProperties"))
            }
            Some("object") => {
                let properties = schema["properties"].as_object().into_iter().flatten();
                Self::Object(properties.map(|(name, schema)| (name.clone(), Self::of(schema))).collect())
            }
            Some("array") => Self::Array(inner("items")),
            Some("string") => Self::String,
            Some("integer" | "number") => Self::Number,
            Some("boolean") => Self::Boolean,
            _ => Self::Any,
        }
    }

    /// The shape of a field, unless the server would drop it. In a list, that is a field of each item.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Any => Some(self),
            Self::Object(fields) => fields.get(name),
            Self::Map(value) => Some(value),
            Self::Array(item) => item.field(name),
            Self::String | Self::Number | Self::Boolean => None,
        }
    }

    /// Whether the schema names this field, as opposed to taking any.
    pub fn names(&self, name: &str) -> bool {
        match self {
            Self::Object(fields) => fields.contains_key(name),
            Self::Array(item) => item.names(name),
            _ => false,
        }
    }

    /// Whether it lets through all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Object(ours), Self::Object(theirs)) => {
                theirs.iter().all(|(name, theirs)| ours.get(name).is_some_and(|ours| ours.includes(theirs)))
            }
            (Self::Array(ours), Self::Array(theirs)) | (Self::Map(ours), Self::Map(theirs)) => {
                ours.includes(theirs)
            }
            _ => self == other,
        }
    }

    /// As much of a value as the server would store. One of another type would have the whole slice refused.
    pub fn prune(&self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::Object(_) | Self::Map(_), Value::Object(fields)) => {
                let kept =
                    |(name, value): (&String, _)| Some((name.clone(), self.field(name)?.prune(value)?));
                Some(Value::Object(fields.iter().filter_map(kept).collect()))
            }
            (Self::Array(item), Value::Array(items)) => items.iter().map(|value| item.prune(value)).collect(),
            (_, Value::Null) => None,
            (Self::Any, _)
            | (Self::String, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_)) => Some(value.clone()),
            _ => None,
        }
    }
}

/// The CRD of slices, reduced to the shape of an entry; or that of endpoints, to the shape of their status.
#[derive(Debug, Clone, Deserialize, Resource)]
#[resource(inherit = CustomResourceDefinition)]
#[serde(from = "WholeCrd")]
pub struct Crd {
    pub metadata: ObjectMeta,
    pub shape: Shape,
}

#[derive(Deserialize)]
struct WholeCrd {
    metadata: ObjectMeta,
    spec: Value,
}

impl From<WholeCrd> for Crd {
    fn from(WholeCrd { metadata, spec }: WholeCrd) -> Self {
        let (version, part) = if metadata.name == Some(crd_name::<CiliumEndpoint>()) {
            (CiliumEndpoint::version(&()), "/properties/status")
        } else {
            (CiliumEndpointSlice::version(&()), "/properties/endpoints/items")
        };
        let ours = spec["versions"].as_array().into_iter().flatten().find(|it| it["name"] == *version);
        let schema = ours.and_then(|it| it["schema"]["openAPIV3Schema"].pointer(part));
        Self { metadata, shape: schema.map(Shape::of).unwrap_or_default() }
    }
}
