//! A listener of a Gateway or of a ListenerSet.

use kube::core::{Selector, SelectorExt};
use marline_api::{
    foreign::gateway::{self as api, GROUP},
    listeners::{Hostname, Protocol},
};

use super::{bad, references::certificates, unknown_in};
use crate::{
    model::{
        ClientCertificate, Fault, GatewayListener, GatewayProblem, Kind, Listener, Namespaces, Object,
        Origin, Role, Tls,
    },
    source::Objects,
};

/// What a listener takes from its Gateway.
pub(super) struct Parent<'a> {
    pub gateway: &'a Object,
    pub frontend: &'a api::Frontend,
    pub client_certificate: &'a ClientCertificate,
    /// What shuts all of the tenant's listeners.
    pub closing: Option<Fault>,
}

pub(super) fn listener(
    objects: Objects<'_>,
    origin: Origin,
    spec: &api::Listener,
    unknown: &[String],
    parent: &Parent<'_>,
) -> Listener {
    let (protocol, carried): (_, &[_]) = match &*spec.protocol {
        "HTTP" => (Some(Protocol::Http), &[Kind::HTTPRoute, Kind::GRPCRoute]),
        "HTTPS" => (Some(Protocol::Https), &[Kind::HTTPRoute, Kind::GRPCRoute]),
        "TLS" => (Some(Protocol::Tls), &[Kind::TLSRoute]),
        "TCP" => (Some(Protocol::Tcp), &[Kind::TCPRoute]),
        "UDP" => (Some(Protocol::Udp), &[Kind::UDPRoute]),
        _ => (None, &[]),
    };
    let mut faults = Vec::new();
    let kinds = kinds(&origin, &spec.allowed_routes.kinds, carried, &mut faults);
    let hostname = hostname(&origin, spec, protocol);
    let tls = tls(objects, &origin, spec, protocol, parent, &mut faults);
    let namespaces =
        namespaces(&origin.at("allowedRoutes.namespaces"), &spec.allowed_routes.namespaces, "Same");
    let refusals = [
        protocol
            .is_none()
            .then(|| origin.at("protocol").has(GatewayProblem::UnsupportedProtocol(spec.protocol.clone()))),
        (spec.port == 0).then(|| bad(&origin.at("port"), "0", "use a port from 1 to 65535")),
        parent.closing.clone(),
        unknown_in(&origin, unknown),
        hostname.as_ref().err().cloned(),
        tls.as_ref().err().cloned(),
        namespaces.as_ref().err().cloned(),
    ];
    let extras = GatewayListener {
        namespace: parent.gateway.namespace().into(),
        kinds,
        namespaces: namespaces.unwrap_or(Namespaces::None),
        refusal: refusals.into_iter().flatten().next(),
        faults: faults.into(),
        client_certificate: parent.client_certificate.clone(),
    };
    let word = if origin.object.kind() == Kind::Gateway { "gateway" } else { "listenerset" };
    Listener {
        id: format!("{}/{word}/{}", origin.object.key(), spec.name).into(),
        origin,
        name: spec.name.as_str().into(),
        protocol: protocol.unwrap_or(Protocol::Tcp),
        // One that cannot be understood asks for no port, and so is nobody's rival.
        port: Some(spec.port).filter(|&port| port != 0 && protocol.is_some() && hostname.is_ok()),
        hostname: hostname.unwrap_or_default(),
        tls: tls.unwrap_or_default(),
        idle_timeout: None,
        allowed_sources: None,
        sends_proxy_protocol: false,
        gateway: Some(extras.into()),
    }
}

fn kinds(
    origin: &Origin,
    asked: &[api::ObjectRef],
    carried: &[Kind],
    faults: &mut Vec<Fault>,
) -> Box<[Kind]> {
    let is = |reference: &api::ObjectRef, kind: Kind| reference.type_or(GROUP, "") == (GROUP, kind.into());
    for other in asked.iter().filter(|it| !carried.iter().any(|&kind| is(it, kind))) {
        let problem = GatewayProblem::RouteKindNotCarried(other.kind.clone().unwrap_or_default());
        faults.push(origin.at("allowedRoutes.kinds").has(problem));
    }
    carried.iter().copied().filter(|&kind| asked.is_empty() || asked.iter().any(|it| is(it, kind))).collect()
}

fn hostname(
    origin: &Origin,
    spec: &api::Listener,
    protocol: Option<Protocol>,
) -> Result<Option<Hostname>, Fault> {
    let (Some(name), origin) = (spec.hostname.as_ref().filter(|it| !it.is_empty()), origin.at("hostname"))
    else {
        return Ok(None);
    };
    if matches!(protocol, Some(Protocol::Tcp | Protocol::Udp)) {
        return Err(bad(&origin, name, "TCP and UDP carry no hostname, so remove it"));
    }
    parse_hostname(&origin, name).map(Some)
}

pub(super) fn parse_hostname(origin: &Origin, name: &str) -> Result<Hostname, Fault> {
    name.parse()
        .map_err(|_| bad(origin, name, "use a lower-case DNS name such as www.example.com or *.example.com"))
}

fn tls(
    objects: Objects<'_>,
    origin: &Origin,
    spec: &api::Listener,
    protocol: Option<Protocol>,
    parent: &Parent<'_>,
    faults: &mut Vec<Fault>,
) -> Result<Option<Tls>, Fault> {
    let is_secure = matches!(protocol, Some(Protocol::Https | Protocol::Tls));
    let tls = match &spec.tls {
        None if !is_secure => return Ok(None),
        Some(tls) if is_secure => tls,
        _ => {
            return Err(bad(
                &origin.at("protocol"),
                &spec.protocol,
                "give tls to HTTPS and TLS listeners, and to no other",
            ));
        }
    };
    if let Some(option) = tls.options.keys().next() {
        return Err(bad(&origin.at("tls.options"), option, "marline has no TLS options, so remove it"));
    }
    match tls.mode.as_deref().unwrap_or("Terminate") {
        "Passthrough" if protocol == Some(Protocol::Tls) => return Ok(None),
        "Terminate" if !tls.certificate_refs.is_empty() => {}
        other => {
            let fix = "use Terminate with certificateRefs, or Passthrough with protocol TLS";
            return Err(bad(&origin.at("tls.mode"), other, fix));
        }
    }
    let mut follow = |origin: &Origin, all: &[api::ObjectRef], role| {
        let all = all
            .iter()
            .filter_map(|it| certificates(objects, origin, it, role).map_err(|it| faults.push(it)).ok());
        all.fold(Vec::new(), |mut unique, it| {
            if !unique.contains(&it) {
                unique.push(it);
            }
            unique
        })
    };
    let own = follow(&origin.at("tls.certificateRefs"), &tls.certificate_refs, Role::Certificate);
    let (of_gateway, frontend) = (parent.gateway.at("spec.tls.frontend", &[]), parent.frontend);
    let for_port =
        frontend.per_port.iter().find(|it| it.port == spec.port).map_or(&frontend.default, |it| &it.tls);
    let validation = for_port.validation.as_ref().filter(|_| protocol == Some(Protocol::Https));
    let accepts_any_client = match validation.and_then(|it| it.mode.as_deref()) {
        None | Some("AllowValidOnly") => false,
        Some("AllowInsecureFallback") => true,
        Some(other) => return Err(bad(&of_gateway, other, "use AllowValidOnly or AllowInsecureFallback")),
    };
    let client_cas =
        validation.map(|it| follow(&of_gateway, &it.ca_certificate_refs, Role::ClientAuthority).into());
    Ok(Some(Tls { certificates: own.into(), client_cas, accepts_any_client }))
}

pub(super) fn namespaces(
    origin: &Origin,
    spec: &api::Namespaces,
    by_default: &str,
) -> Result<Namespaces, Fault> {
    match (spec.from.as_deref().unwrap_or(by_default), &spec.selector) {
        ("None", _) => Ok(Namespaces::None),
        ("Same", _) => Ok(Namespaces::Same),
        ("All", _) => Ok(Namespaces::All),
        ("Selector", Some(selector)) => Selector::try_from(selector.clone())
            .map(Namespaces::Selected)
            .map_err(|_| bad(origin, "selector", "use In or NotIn with values, or Exists or DoesNotExist")),
        (other, _) => Err(bad(origin, other, "use Same, All, or Selector with a selector")),
    }
}

/// Whether `owner` lets `guest` attach.
pub(crate) fn admits(objects: Objects<'_>, namespaces: &Namespaces, owner: &Object, guest: &Object) -> bool {
    match namespaces {
        Namespaces::None => false,
        Namespaces::Same => owner.namespace() == guest.namespace(),
        Namespaces::All => true,
        Namespaces::Selected(selector) => selector.matches(&objects.namespace_labels(guest.namespace())),
    }
}
