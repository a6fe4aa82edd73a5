//! What can be wrong with the kinds of Gateway API alone.
#![allow(missing_docs, reason = "the words in `status` are each variant's documentation")]

use std::sync::Arc;

use marline_xds::model::ExpressionError;

use super::{Object, Problem, Reference, Rival};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GatewayProblem {
    // Of any field.
    UnknownField(String),
    /// With what to write instead.
    BadValue(String, &'static str),
    BadExpression(ExpressionError),
    WrongKind {
        role: Role,
        kind: String,
    },
    /// With the kind and namespace of the object that refers.
    NotPermitted {
        target: Target,
        from: Object,
    },
    // Of a class or a Gateway.
    ClassMissing(String),
    ClassNotAccepted(Object),
    ParametersMissing(Object),
    ParametersWithoutNamespace,
    OnlyForClasses(Object, Vec<String>),
    TooManyReplicas(Object, u16),
    MetadataPrefix(String),
    InfrastructureIsShared,
    AddressType(String),
    AddressNotUsable(String, &'static str),
    // Of a ListenerSet or a listener.
    SetNotAllowed(Object),
    ParentNotAccepted(Object),
    UnsupportedProtocol(String),
    RouteKindNotCarried(String),
    NoAuthority,
    // Of a route.
    ParentMissing(Object),
    NoMatchingListener(Object),
    NotAllowedByListeners(Object),
    NoMatchingHostname(Object),
    IncompatibleFilters(&'static str),
    TooManyExpressions,
    PolicyNotAccepted(Object),
    ClientCertificateUnusable,
    Outranked(Rival),
    HostnameOfAnotherListener,
    // Of a policy.
    UnknownAuthorities(String),
    TargetTaken(Object),
    NoSuchSection(Object, String),
}

/// What a reference is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    ClassParameters,
    GatewayParameters,
    Certificate,
    ClientCertificate,
    ClientAuthority,
    BackendAuthority,
    Backend,
    Filter,
    PolicyTarget,
}

/// What a ReferenceGrant can open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    Service(Object),
    Certificates(Reference),
}

impl From<GatewayProblem> for Arc<Problem> {
    fn from(problem: GatewayProblem) -> Self {
        Arc::new(Problem::Gateway(problem))
    }
}
