//! An object that may not parse, so that one bad object cannot fail a whole list.
//!
//! kube's `DeserializeGuard` does the same, but it turns a metadata-only watch into a full one, copies every
//! object once more, and does not say which field was wrong.

use std::borrow::Cow;

use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::Unreadable;

#[derive(Debug, Clone)]
pub struct Decoded<K>(pub Result<K, Unreadable>);

impl<'de, K: DeserializeOwned> Deserialize<'de> for Decoded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        // Tracking the path is slow, so it waits for a failure.
        match K::deserialize(&json).or_else(|_| serde_path_to_error::deserialize(&json)) {
            Ok(object) => Ok(Self(Ok(object))),
            Err(error) => {
                let metadata = Box::deserialize(&json["metadata"]).map_err(serde::de::Error::custom)?;
                Ok(Self(Err(Unreadable { metadata, error: error.to_string() })))
            }
        }
    }
}

impl<K: Resource> Resource for Decoded<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(of: &K::DynamicType) -> Cow<'_, str> {
        K::kind(of)
    }

    fn group(of: &K::DynamicType) -> Cow<'_, str> {
        K::group(of)
    }

    fn version(of: &K::DynamicType) -> Cow<'_, str> {
        K::version(of)
    }

    fn plural(of: &K::DynamicType) -> Cow<'_, str> {
        K::plural(of)
    }

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|broken| &*broken.metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|broken| &mut *broken.metadata, K::meta_mut)
    }
}
