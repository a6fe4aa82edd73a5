//! Where each part of the model was written.

use std::{fmt, sync::Arc};

use marline_kit::Key;

/// The kinds that the model is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, strum::Display)]
#[allow(missing_docs, reason = "each is the kind of that name")]
pub enum Kind {
    EnvoyFleet,
    ListenerSet,
    Service,
    EnvoyProfile,
    GatewayClass,
    Gateway,
    #[strum(serialize = "ListenerSet")]
    GatewayListenerSet,
    HTTPRoute,
    GRPCRoute,
    TLSRoute,
    TCPRoute,
    UDPRoute,
    BackendTLSPolicy,
}

impl Kind {
    /// Those of Gateway API that have a status.
    pub const OF_GATEWAY_API: [Self; 9] = [
        Self::GatewayClass,
        Self::Gateway,
        Self::GatewayListenerSet,
        Self::HTTPRoute,
        Self::GRPCRoute,
        Self::TLSRoute,
        Self::TCPRoute,
        Self::UDPRoute,
        Self::BackendTLSPolicy,
    ];

    /// Whether it is one of Gateway API's five kinds of route.
    pub fn is_route(self) -> bool {
        self.routes_requests() || matches!(self, Self::TLSRoute | Self::TCPRoute | Self::UDPRoute)
    }

    pub(crate) fn routes_requests(self) -> bool {
        matches!(self, Self::HTTPRoute | Self::GRPCRoute)
    }
}

/// An object in the cluster. Clones share its name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(Arc<(Key, Kind)>);

impl Object {
    /// The object of this kind and key.
    pub fn new(kind: Kind, key: Key) -> Self {
        Self(Arc::new((key, kind)))
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.0.1
    }

    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        &self.0.0
    }

    pub(crate) fn namespace(&self) -> &str {
        self.key().namespace.as_deref().unwrap_or_default()
    }

    /// `path` has `[]` where each of `indexes` goes.
    pub(crate) fn at(&self, path: &'static str, indexes: &[usize]) -> Origin {
        let index = |at: usize| indexes.get(at).and_then(|&index| index.try_into().ok()).unwrap_or_default();
        Origin { object: self.clone(), field: Field { path, indexes: [0, 1, 2].map(index), leaf: "" } }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.key())
    }
}

/// A field of an object.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type's line says it")]
pub struct Origin {
    pub object: Object,
    pub field: Field,
}

impl Origin {
    /// A field inside this one.
    pub(crate) fn at(&self, leaf: &'static str) -> Self {
        Self { object: self.object.clone(), field: Field { leaf, ..self.field } }
    }
}

/// The path to a field. It prints as a manifest spells it: `spec.listeners[0].hostname`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    path: &'static str,
    indexes: [u16; 3],
    leaf: &'static str,
}

impl Field {
    /// The first of its indexes.
    pub(crate) fn index(self) -> usize {
        self.indexes[0].into()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.path.split("[]");
        f.write_str(parts.next().unwrap_or_default())?;
        self.indexes.iter().zip(parts).try_for_each(|(index, part)| write!(f, "[{index}]{part}"))?;
        if self.leaf.is_empty() { Ok(()) } else { write!(f, ".{}", self.leaf) }
    }
}

/// An object that holds certificates.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    /// With `tls.crt` and `tls.key`.
    Secret(Arc<Key>),
    /// With `ca.crt`.
    ConfigMap(Arc<Key>),
}

impl Reference {
    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        let (Self::Secret(key) | Self::ConfigMap(key)) = self;
        key
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Secret(_)) { "Secret" } else { "ConfigMap" }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.key())
    }
}
