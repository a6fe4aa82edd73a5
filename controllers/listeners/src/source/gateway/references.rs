//! References to Services and certificates, and the ReferenceGrants that let them leave their namespace.

use std::sync::Arc;

use marline_api::foreign::gateway::{GROUP, GrantSpec, ObjectRef};
use marline_kit::Key;

use crate::{
    model::{Fault, GatewayProblem, Kind, Object, Origin, Reference, Role, Target},
    source::Objects,
};

pub(super) fn service(objects: Objects<'_>, origin: &Origin, reference: &ObjectRef) -> Result<Key, Fault> {
    let target = |key| Target::Service(Object::new(Kind::Service, key));
    follow(objects, origin, reference, (Role::Backend, "Service"), target)
}

pub(super) fn certificates(
    objects: Objects<'_>,
    origin: &Origin,
    reference: &ObjectRef,
    role: Role,
) -> Result<Reference, Fault> {
    let (kind, wrap): (_, fn(Arc<Key>) -> Reference) = match role {
        Role::Certificate | Role::ClientCertificate => ("Secret", Reference::Secret),
        _ => ("ConfigMap", Reference::ConfigMap),
    };
    let target = |key: Key| Target::Certificates(wrap(key.into()));
    follow(objects, origin, reference, (role, kind), target).map(|key| wrap(key.into()))
}

pub(super) fn wrong_kind(origin: &Origin, role: Role, (group, kind): (&str, &str)) -> Fault {
    let kind = if group.is_empty() { kind.to_owned() } else { format!("{kind}.{group}") };
    origin.clone().has(GatewayProblem::WrongKind { role, kind })
}

/// The key that a reference in `from` names.
pub(super) fn key_of(reference: &ObjectRef, from: &Object) -> Key {
    Key::namespaced(reference.namespace.as_deref().unwrap_or(from.namespace()), &reference.name)
}

fn follow(
    objects: Objects<'_>,
    origin: &Origin,
    reference: &ObjectRef,
    (role, kind): (Role, &str),
    target: impl Fn(Key) -> Target,
) -> Result<Key, Fault> {
    let (from, type_) = (&origin.object, reference.type_or("", kind));
    if type_ != ("", kind) {
        return Err(wrong_kind(origin, role, type_));
    }
    let key = key_of(reference, from);
    let namespace = key.namespace.as_deref().unwrap_or_default();
    let permits = |GrantSpec { from: sources, to }: &GrantSpec| {
        let is_from = |it: &ObjectRef| {
            it.type_or("", "") == (GROUP, from.kind().into())
                && it.namespace.as_deref() == Some(from.namespace())
        };
        let is_to =
            |it: &ObjectRef| it.type_or("", "") == type_ && (it.name.is_empty() || it.name == key.name);
        sources.iter().any(is_from) && to.iter().any(is_to)
    };
    // A field that is not understood might narrow the grant.
    let grants = || objects.grants(namespace).into_iter().map(|it| it.0.spec::<GrantSpec>());
    if namespace == from.namespace() || grants().any(|(spec, unknown)| unknown.is_empty() && permits(&spec)) {
        Ok(key)
    } else {
        Err(origin.clone().has(GatewayProblem::NotPermitted { target: target(key), from: from.clone() }))
    }
}
