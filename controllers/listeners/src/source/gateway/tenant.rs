//! A Gateway, or a ListenerSet that names one, as a tenant.

use marline_api::foreign::gateway::{self as api, Document, GROUP, SetSpec};

use super::{
    admits, is_marked,
    listener::{Parent, listener, namespaces},
    references::{certificates, key_of},
    settings::{Settings, settings},
    unknown_outside,
};
use crate::{
    model::{ClientCertificate, Fault, GatewayProblem, GatewayTenant, Kind, Object, Role, Serving, Tenant},
    source::{Objects, created},
};

/// `None` if it is another controller's.
pub(crate) fn tenant(objects: Objects<'_>, object: &Object, document: &Document) -> Option<Tenant> {
    if object.kind() == Kind::Gateway {
        let settings = settings(objects, object, document)?;
        let own = Own { listeners: &settings.spec.listeners, unknown: &settings.unknown, refusal: None };
        return Some(of_gateway(objects, (object, document), (object, &settings), own));
    }
    let ((spec, unknown), origin) = (document.spec::<SetSpec>(), object.at("spec.parentRef", &[]));
    let gateway = Object::new(Kind::Gateway, key_of(&spec.parent_ref, object));
    let is_of_a_gateway = spec.parent_ref.type_or(GROUP, "Gateway") == (GROUP, "Gateway");
    let Some(parent) = objects.document(&gateway).filter(|_| is_of_a_gateway) else {
        let fault = origin.has(GatewayProblem::ParentMissing(gateway.clone()));
        return is_marked(document).then(|| outside(object, document, gateway, fault));
    };
    let settings = settings(objects, &gateway, &parent)?;
    let allowed = namespaces(&origin, &settings.spec.allowed_listeners.namespaces, "None");
    if !allowed.is_ok_and(|it| admits(objects, &it, &gateway, object)) {
        return Some(outside(
            object,
            document,
            gateway.clone(),
            origin.has(GatewayProblem::SetNotAllowed(gateway)),
        ));
    }
    let refusal = unknown_outside(&object.at("spec", &[]), "spec.listeners[", &unknown);
    let own = Own { listeners: &spec.listeners, unknown: &unknown, refusal };
    Some(of_gateway(objects, (object, document), (&gateway, &settings), own))
}

/// What is the tenant's own, and not its Gateway's.
struct Own<'a> {
    listeners: &'a [api::Listener],
    unknown: &'a [String],
    refusal: Option<Fault>,
}

fn of_gateway(
    objects: Objects<'_>,
    (object, document): (&Object, &Document),
    (gateway, settings): (&Object, &Settings),
    own: Own<'_>,
) -> Tenant {
    let inherited = settings.refusal.clone().map(|fault| {
        let of_parent =
            || object.at("spec.parentRef", &[]).has(GatewayProblem::ParentNotAccepted(gateway.clone()));
        if object == gateway { fault } else { of_parent() }
    });
    let client_certificate =
        settings.spec.tls.backend.client_certificate_ref.as_ref().map_or(ClientCertificate::None, |it| {
            let origin = gateway.at("spec.tls.backend.clientCertificateRef", &[]);
            certificates(objects, &origin, it, Role::ClientCertificate)
                .map_or_else(|fault| ClientCertificate::Refused(fault.into()), ClientCertificate::Secret)
        });
    let frontend = &settings.spec.tls.frontend;
    let parent = Parent {
        gateway,
        frontend,
        client_certificate: &client_certificate,
        closing: own.refusal.clone().or_else(|| inherited.clone().filter(|_| settings.is_closed)),
    };
    let listeners = own.listeners.iter().enumerate();
    let listeners = listeners.map(|(at, it)| {
        listener(objects, object.at("spec.listeners[]", &[at]), it, own.unknown, &parent).into()
    });
    let mut validations =
        frontend.per_port.iter().map(|it| &it.tls).chain([&frontend.default]).flat_map(|it| &it.validation);
    let extras = GatewayTenant {
        gateway: gateway.clone(),
        refusal: own.refusal.or(inherited),
        bad_address: settings.addresses.clone().err(),
        wanted_addresses: settings.addresses.clone().unwrap_or_default().into(),
        client_certificate: client_certificate.clone(),
        accepts_any_client: validations.any(|it| it.mode.as_deref() == Some("AllowInsecureFallback")),
    };
    Tenant {
        fleet: Some(settings.fleet.clone()),
        listeners: listeners.collect(),
        ..bare(object, document, extras)
    }
}

/// A ListenerSet that no Gateway takes, and that therefore asks for nothing.
fn outside(object: &Object, document: &Document, gateway: Object, refusal: Fault) -> Tenant {
    let extras = GatewayTenant {
        gateway,
        refusal: Some(refusal),
        bad_address: None,
        wanted_addresses: Box::default(),
        client_certificate: ClientCertificate::None,
        accepts_any_client: false,
    };
    bare(object, document, extras)
}

fn bare(object: &Object, document: &Document, extras: GatewayTenant) -> Tenant {
    let by = if object.kind() == Kind::Gateway { "spec.gatewayClassName" } else { "spec.parentRef" };
    Tenant {
        object: object.clone(),
        uid: document.metadata.uid.clone(),
        created: created(&document.metadata),
        fleet: None,
        fleet_origin: object.at(by, &[]),
        listeners: Box::default(),
        routes: Box::default(),
        serving: Serving::EachListener,
        closes_whole: false,
        gateway: Some(extras.into()),
    }
}
