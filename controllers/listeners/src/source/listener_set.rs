//! A ListenerSet.

use std::sync::Arc;

use marline_api::listeners::{self as api, ListenerSet, Timeout};
use marline_kit::Key;
use marline_xds::model::Match;

use super::created;
use crate::model::{Backend, Claim, Listener, Object, Origin, Reference, Route, Rule, Serving, Tenant, Tls};

/// The fleet that a set names.
pub fn fleet_of(set: &ListenerSet) -> Key {
    let own = set.metadata.namespace.as_deref().unwrap_or_default();
    Key::namespaced(set.spec.fleet.namespace.as_deref().unwrap_or(own), &set.spec.fleet.name)
}

/// The Secrets and ConfigMaps that a set names.
pub fn references_of(set: &ListenerSet) -> Vec<Reference> {
    let all = set.spec.listeners.iter().filter_map(|it| tls(set.metadata.namespace.as_deref()?, it));
    all.flat_map(|tls| tls.references().cloned().collect::<Vec<_>>()).collect()
}

pub(super) fn tenant(object: &Object, set: &ListenerSet) -> Tenant {
    let (listeners, routes): (Vec<_>, Vec<_>) =
        set.spec.listeners.iter().enumerate().map(|(at, it)| listener(object, at, it)).unzip();
    Tenant {
        object: object.clone(),
        uid: set.metadata.uid.clone(),
        created: created(&set.metadata),
        fleet: Some(fleet_of(set).into()),
        fleet_origin: object.at("spec.fleet.name", &[]),
        listeners: listeners.into(),
        routes: routes.into(),
        serving: Serving::EachListener,
        closes_whole: false,
        gateway: None,
    }
}

pub(crate) fn claims(set: &ListenerSet) -> Vec<(Box<str>, Claim)> {
    let status = set.status.iter().filter(|status| status.fleet == Some(fleet_of(set).to_string()));
    let claim =
        |it: &api::ListenerStatus| Claim { hostname: it.hostname.clone(), port: it.port.zip(it.protocol) };
    status.flat_map(|status| &status.listeners).map(|it| (it.name.as_str().into(), claim(it))).collect()
}

fn listener(object: &Object, at: usize, spec: &api::Listener) -> (Arc<Listener>, Route) {
    let origin = object.at("spec.listeners[]", &[at]);
    let backends = |all: &[api::Backend], origin: &dyn Fn(usize) -> Origin| {
        let backend = |(at, it): (_, &api::Backend)| {
            Backend::new(origin(at), Key::namespaced(object.namespace(), &it.name).into(), it.port, it.weight)
        };
        all.iter().enumerate().map(backend).collect()
    };
    let of_requests = spec.routes.iter().flatten().enumerate().map(|(rule, it)| Rule {
        permit_insecure: it.permit_insecure,
        timeout: it.timeout.as_ref().map(Timeout::duration),
        ..Rule::new(
            object.at("spec.listeners[].routes[]", &[at, rule]),
            [Match::under(&it.path_prefix)].into(),
            backends(&it.backends, &|backend| {
                object.at("spec.listeners[].routes[].backends[].name", &[at, rule, backend])
            }),
        )
    });
    let of_streams = spec.backends.iter().map(|all| {
        Rule::for_stream(
            origin.clone(),
            backends(all, &|backend| object.at("spec.listeners[].backends[].name", &[at, backend])),
        )
    });
    let listener = Listener {
        id: format!("{}/{}", object.key(), spec.name).into(),
        origin: origin.clone(),
        name: spec.name.as_str().into(),
        protocol: spec.protocol,
        port: spec.port,
        hostname: spec.hostname.clone(),
        tls: tls(object.namespace(), spec),
        idle_timeout: spec.idle_timeout.as_ref().map(Timeout::duration),
        allowed_sources: spec
            .allow_source_cidrs
            .as_ref()
            .map(|all| all.iter().map(|cidr| cidr.net()).collect()),
        sends_proxy_protocol: spec.send_proxy_protocol,
        gateway: None,
    };
    let route = Route {
        origin: origin.clone(),
        parent: listener.id.clone(),
        rules: of_requests.chain(of_streams).map(Arc::new).collect(),
    };
    (listener.into(), route)
}

fn tls(namespace: &str, listener: &api::Listener) -> Option<Tls> {
    let (tls, key) = (listener.tls.as_ref()?, |name: &str| Arc::new(Key::namespaced(namespace, name)));
    Some(Tls {
        certificates: [Reference::Secret(key(tls.secret_name.as_ref()?))].into(),
        client_cas: tls
            .client_ca_config_map_name
            .as_ref()
            .map(|name| [Reference::ConfigMap(key(name))].into()),
        accepts_any_client: false,
    })
}
