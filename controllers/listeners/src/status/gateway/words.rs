//! The reason that Gateway API has for each problem, and the message of those that are its alone.

use std::fmt;

use marline_api::foreign::gateway::Reason;

use crate::model::{BackendProblem, GatewayProblem, Problem, Reference, Rival, Role, Target};

impl Problem {
    /// The reason of the condition that reports it on an object of Gateway API.
    pub fn gateway_reason(&self) -> &'static str {
        let reason = match self {
            Self::Gateway(problem) => problem.reason(),
            _ if self.reason().warning().is_some() => return self.reason().into(),
            Self::FleetMissing(_) | Self::FleetUnusable(_) => Reason::InvalidParameters,
            Self::TransportNotCarried { .. } | Self::CloudRefuses { .. } => Reason::PortUnavailable,
            Self::Backend(_, BackendProblem::ExpectsTls { .. }) => Reason::UnsupportedProtocol,
            Self::Certificate(Reference::Secret(_), _) => Reason::InvalidCertificateRef,
            Self::Certificate(Reference::ConfigMap(_), _) => Reason::InvalidCACertificateRef,
            _ => return self.reason().into(),
        };
        reason.into()
    }
}

impl GatewayProblem {
    fn reason(&self) -> Reason {
        match self {
            Self::UnknownField(_)
            | Self::BadValue(..)
            | Self::BadExpression(_)
            | Self::TooManyExpressions => Reason::UnsupportedValue,
            Self::UnknownAuthorities(_) => Reason::Invalid,
            Self::WrongKind { role, .. } => match role {
                Role::ClassParameters | Role::GatewayParameters => Reason::InvalidParameters,
                Role::Certificate => Reason::InvalidCertificateRef,
                Role::ClientCertificate => Reason::InvalidClientCertificateRef,
                Role::ClientAuthority => Reason::InvalidCACertificateKind,
                Role::BackendAuthority | Role::Backend | Role::Filter | Role::PolicyTarget => {
                    Reason::InvalidKind
                }
            },
            Self::NotPermitted { .. } => Reason::RefNotPermitted,
            Self::ClassMissing(_)
            | Self::ClassNotAccepted(_)
            | Self::ParametersMissing(_)
            | Self::ParametersWithoutNamespace
            | Self::OnlyForClasses(..)
            | Self::TooManyReplicas(..)
            | Self::MetadataPrefix(_)
            | Self::InfrastructureIsShared => Reason::InvalidParameters,
            Self::AddressType(_) => Reason::UnsupportedAddress,
            Self::AddressNotUsable(..) => Reason::AddressNotUsable,
            Self::SetNotAllowed(_) => Reason::NotAllowed,
            Self::ParentNotAccepted(_) => Reason::ParentNotAccepted,
            Self::UnsupportedProtocol(_) => Reason::UnsupportedProtocol,
            Self::RouteKindNotCarried(_) => Reason::InvalidRouteKinds,
            Self::NoAuthority | Self::PolicyNotAccepted(_) => Reason::NoValidCACertificate,
            Self::ParentMissing(_) | Self::NoMatchingListener(_) => Reason::NoMatchingParent,
            Self::NotAllowedByListeners(_) => Reason::NotAllowedByListeners,
            Self::NoMatchingHostname(_) => Reason::NoMatchingListenerHostname,
            Self::IncompatibleFilters(_) => Reason::IncompatibleFilters,
            Self::ClientCertificateUnusable => Reason::InvalidClientCertificateRef,
            Self::Outranked(_) | Self::HostnameOfAnotherListener => Reason::Outranked,
            Self::TargetTaken(_) => Reason::Conflicted,
            Self::NoSuchSection(..) => Reason::TargetNotFound,
        }
    }
}

impl fmt::Display for GatewayProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownField(path) => write!(f, "marline does not serve the field {path}: remove it"),
            Self::BadValue(value, fix) => write!(f, "{:?} cannot be served: {fix}", format!("{value:.80}")),
            Self::TooManyExpressions => f.write_str(
                "with repetitions written out, this route's regular expressions pass 20,000 characters: use fewer",
            ),
            Self::UnknownAuthorities(name) => write!(f, "the well-known CA certificates {name:?} are not known: use System"),
            Self::BadExpression(error) => error.fmt(f),
            Self::WrongKind { role, kind } => write!(f, "the kind {kind:?} is not supported here: {}", role.fix()),
            Self::NotPermitted { target, from } => write!(
                f,
                "{target} is in another namespace: ask its owner for a ReferenceGrant from {} in {}",
                from.kind(),
                from.namespace()
            ),
            Self::ClassMissing(name) => write!(f, "GatewayClass {name} does not exist: create it, or name another"),
            Self::ClassNotAccepted(class) => write!(f, "{class} is not accepted: its status says why"),
            Self::ParametersMissing(object) => write!(f, "{object} does not exist: create it, or correct the name"),
            Self::ParametersWithoutNamespace => f.write_str("the parameters are in a namespace: name it"),
            Self::OnlyForClasses(profile, fields) => {
                write!(f, "{profile} sets {}, which only a class's profile may: remove it", fields.join(" and "))
            }
            Self::TooManyReplicas(profile, most) => {
                write!(f, "{profile} asks for more replicas than the {most} that the class allows: ask for fewer")
            }
            Self::MetadataPrefix(key) => write!(
                f,
                "the class does not allow the prefix of {key}: remove it, or ask its owner about allowedMetadataPrefixes"
            ),
            Self::InfrastructureIsShared => {
                f.write_str("this class's Gateways share the Envoys of a fleet: remove infrastructure, or use another class")
            }
            Self::AddressType(type_) => write!(f, "an address of type {type_} is not supported: use IPAddress"),
            Self::AddressNotUsable(address, why) => write!(f, "{address} cannot be used, as {why}: remove or correct it"),
            Self::SetNotAllowed(gateway) => {
                write!(f, "{gateway} takes no ListenerSet from this namespace: ask its owner about allowedListeners")
            }
            Self::ParentNotAccepted(parent) => write!(f, "{parent} is not accepted: its status says why"),
            Self::UnsupportedProtocol(name) => write!(f, "the protocol {name} is not supported: use HTTP, HTTPS, TLS, TCP or UDP"),
            Self::RouteKindNotCarried(kind) => write!(f, "this listener's protocol carries no {kind}: remove it"),
            Self::NoAuthority => f.write_str("none of its CA certificates is usable, so nothing passes: correct one"),
            Self::ParentMissing(parent) => write!(f, "{parent} does not exist: create it, or correct the name"),
            Self::NoMatchingListener(parent) => write!(f, "{parent} has no listener of that sectionName and port: correct them"),
            Self::NotAllowedByListeners(parent) => write!(
                f,
                "no listener of {parent} takes this kind of route from this namespace: name another, or ask its owner"
            ),
            Self::NoMatchingHostname(parent) => {
                write!(f, "no listener of {parent} has any of this route's hostnames: correct spec.hostnames")
            }
            Self::IncompatibleFilters(why) => write!(f, "{why}: remove one of the filters"),
            Self::PolicyNotAccepted(policy) => write!(f, "{policy} is not accepted, so this backend gets nothing: its status says why"),
            Self::ClientCertificateUnusable => {
                f.write_str("the Gateway's client certificate is not usable, so this backend gets nothing: its status says why")
            }
            Self::Outranked(rival) => {
                let by = if matches!(rival, Rival::AnotherNamespace) { "a route of " } else { "" };
                write!(f, "nothing reaches this route, as {by}{rival} goes first for all that it matches: narrow or remove one")
            }
            Self::HostnameOfAnotherListener => {
                f.write_str("nothing reaches this route, as a more specific listener has its hostname: attach it to that one")
            }
            Self::TargetTaken(policy) => write!(f, "the older {policy} has the same target: remove one"),
            Self::NoSuchSection(service, name) => write!(f, "{service} has no port named {name}: correct the name"),
        }
    }
}

impl Role {
    fn fix(self) -> &'static str {
        match self {
            Self::ClassParameters => "name an EnvoyProfile or an EnvoyFleet of group marline.dev",
            Self::GatewayParameters => "name an EnvoyProfile of group marline.dev",
            Self::Certificate | Self::ClientCertificate => "name a Secret",
            Self::ClientAuthority | Self::BackendAuthority => "name a ConfigMap with ca.crt",
            Self::Backend | Self::PolicyTarget => "name a Service",
            Self::Filter => "marline has no extension filters, so remove it",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(service) => service.fmt(f),
            Self::Certificates(reference) => reference.fmt(f),
        }
    }
}
