//! The standard kinds of Gateway API.
//!
//! An object keeps its spec and status as JSON text. That is a fraction of the size of the parsed form, and loses
//! nothing that another controller wrote. The spec is parsed when it is read, into a view that also tells which
//! fields it does not know.
#![allow(missing_docs, reason = "each type and field is the one of that name in the specification")]

mod listeners;
mod policies;
mod reason;
mod routes;

use std::{borrow::Cow, fmt::Write};

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_ignored::Path;
use serde_json::{Value, value::RawValue};

pub use self::{listeners::*, policies::*, reason::Reason, routes::*};

/// The API group of these kinds.
pub const GROUP: &str = "gateway.networking.k8s.io";
/// The `controllerName` of the classes that marline serves.
pub const CONTROLLER: &str = "marline.dev/gateway";

/// An object of any of these kinds.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Document {
    pub metadata: ObjectMeta,
    #[serde(serialize_with = "as_json")]
    spec: Box<str>,
    #[serde(serialize_with = "as_json")]
    status: Box<str>,
}

fn as_json<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(text).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

impl Document {
    /// Its spec, and the paths of the fields that `Spec` lacks, such as `spec.rules[0].sessionPersistence`.
    pub fn spec<Spec: DeserializeOwned + Default>(&self) -> (Spec, Vec<String>) {
        let (mut text, mut unknown) = (serde_json::Deserializer::from_str(&self.spec), Vec::new());
        // It parsed when the object did.
        let spec = serde_ignored::deserialize(&mut text, |path| unknown.push(spelling(&path)));
        (spec.unwrap_or_default(), unknown)
    }

    /// Its status, or null.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    fn read<'de, Spec: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Whole {
            metadata: ObjectMeta,
            spec: Value,
            #[serde(default)]
            status: Value,
        }
        let Whole { metadata, spec, status } = Whole::deserialize(deserializer)?;
        serde_path_to_error::deserialize::<_, Spec>(&spec)
            .map_err(|error| serde::de::Error::custom(format_args!("spec.{error}")))?;
        // A copy has no spare capacity.
        let text = |value: Value| value.to_string().as_str().into();
        Ok(Self { metadata, spec: text(spec), status: text(status) })
    }
}

fn spelling(path: &Path<'_>) -> String {
    let (parent, step): (_, &dyn std::fmt::Display) = match path {
        Path::Root => return "spec".into(),
        Path::Seq { parent, index } => (parent, &format_args!("[{index}]").to_string()),
        Path::Map { parent, key } => (parent, &format!(".{key}")),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            (parent, &"")
        }
    };
    let mut text = spelling(parent);
    write!(text, "{step}").ok();
    text
}

macro_rules! kinds {
    ($($name:ident($spec:ty), $plural:literal, $scope:ty;)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize)]
        pub struct $name(pub Document);

        impl AsRef<Document> for $name {
            fn as_ref(&self) -> &Document {
                &self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Document::read::<$spec, D>(deserializer).map(Self)
            }
        }

        impl kube::Resource for $name {
            type DynamicType = ();
            type Scope = $scope;

            fn kind((): &()) -> Cow<'_, str> {
                stringify!($name).into()
            }

            fn group((): &()) -> Cow<'_, str> {
                GROUP.into()
            }

            fn version((): &()) -> Cow<'_, str> {
                "v1".into()
            }

            fn plural((): &()) -> Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &ObjectMeta {
                &self.0.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.0.metadata
            }
        }
    )*};
}

kinds! {
    GatewayClass(ClassSpec), "gatewayclasses", ClusterResourceScope;
    Gateway(GatewaySpec), "gateways", NamespaceResourceScope;
    ListenerSet(SetSpec), "listenersets", NamespaceResourceScope;
    HTTPRoute(RouteSpec), "httproutes", NamespaceResourceScope;
    GRPCRoute(RouteSpec), "grpcroutes", NamespaceResourceScope;
    TLSRoute(RouteSpec), "tlsroutes", NamespaceResourceScope;
    TCPRoute(RouteSpec), "tcproutes", NamespaceResourceScope;
    UDPRoute(RouteSpec), "udproutes", NamespaceResourceScope;
    ReferenceGrant(GrantSpec), "referencegrants", NamespaceResourceScope;
    BackendTLSPolicy(BackendTlsSpec), "backendtlspolicies", NamespaceResourceScope;
}

/// Defines the views. Whatever is omitted has its type's default, so that only a wrong type fails to parse.
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
        }
    )*};
}
use views;

views! {
    /// Any of the references. Which kind an omitted one means depends on the field.
    ObjectRef {
        group: Option<String>,
        kind: Option<String>,
        namespace: Option<String>,
        name: String,
        section_name: Option<String>,
        port: Option<u16>,
    }
}

impl ObjectRef {
    /// Its group and kind, with these for those that it omits.
    pub fn type_or<'a>(&'a self, group: &'a str, kind: &'a str) -> (&'a str, &'a str) {
        (self.group.as_deref().unwrap_or(group), self.kind.as_deref().unwrap_or(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_named_and_wrong_types_refused() {
        let read =
            |spec: &str| serde_saphyr::from_str::<HTTPRoute>(&format!("{{metadata: {{}}, spec: {spec}}}"));
        let route = read("{rules: [{}, {sessionPersistence: {}, retry: {jitter: 1}}], useless: 1}").unwrap();
        assert_eq!(
            route.0.spec::<RouteSpec>().1,
            ["spec.rules[1].retry.jitter", "spec.rules[1].sessionPersistence", "spec.useless"]
        );
        let error = read("{parentRefs: [{port: http}]}").unwrap_err().to_string();
        assert!(error.contains("spec.parentRefs[0].port"), "{error}");
    }
}
