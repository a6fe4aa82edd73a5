//! A GatewayClass, with its parameters.

use marline_api::{
    foreign::gateway::{CONTROLLER, ClassSpec},
    listeners::EnvoyProfileSpec,
};
use marline_kit::Key;

use super::{references::wrong_kind, unknown_in};
use crate::{
    model::{Fault, GatewayProblem, Kind, Object, Role},
    source::Objects,
};

/// Where a class's Gateways are served.
pub(crate) enum Class {
    OwnEnvoys(Box<EnvoyProfileSpec>),
    /// With the fault, if that fleet does not exist.
    Fleet(Key, Option<Fault>),
    Refused(Fault),
}

impl Class {
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::OwnEnvoys(_) => None,
            Self::Fleet(_, fault) => fault.as_ref(),
            Self::Refused(fault) => Some(fault),
        }
    }
}

/// `None` if it is gone, or is another controller's.
pub(crate) fn class(objects: Objects<'_>, object: &Object) -> Option<Class> {
    let (spec, unknown) = objects.document(object)?.spec::<ClassSpec>();
    if spec.controller_name != CONTROLLER {
        return None;
    }
    if let Some(fault) = unknown_in(&object.at("spec", &[]), &unknown) {
        return Some(Class::Refused(fault));
    }
    let Some(reference) = &spec.parameters_ref else { return Some(Class::OwnEnvoys(Box::default())) };
    let origin = object.at("spec.parametersRef", &[]);
    let kind = match reference.type_or("", "") {
        (marline_api::GROUP, "EnvoyProfile") => Kind::EnvoyProfile,
        (marline_api::GROUP, "EnvoyFleet") => Kind::EnvoyFleet,
        other => return Some(Class::Refused(wrong_kind(&origin, Role::ClassParameters, other))),
    };
    let Some(key) = reference.namespace.as_ref().map(|it| Key::namespaced(it, &reference.name)) else {
        return Some(Class::Refused(origin.has(GatewayProblem::ParametersWithoutNamespace)));
    };
    let missing = || origin.clone().has(GatewayProblem::ParametersMissing(Object::new(kind, key.clone())));
    Some(if kind == Kind::EnvoyFleet {
        Class::Fleet(key.clone(), objects.fleet(&key).is_none().then(missing))
    } else {
        objects
            .profile(&key)
            .map_or_else(|| Class::Refused(missing()), |it| Class::OwnEnvoys(it.spec.clone().into()))
    })
}
