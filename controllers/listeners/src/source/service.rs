//! A LoadBalancer Service of a fleet's class, which has a listener for each port.

use std::{collections::HashSet, sync::Arc};

use ipnet::IpNet;
use k8s_openapi::api::core::v1::{LoadBalancerIngress, Service, ServicePort, ServiceSpec};
use kube::ResourceExt;
use marline_api::Condition;
use marline_kit::{Index, Key};

use super::{Objects, Observed, ServiceClaim, created, fleet_of_class};
use crate::model::{Backend, Claim, Fault, Listener, Object, Port, Problem, Route, Rule, Serving, Tenant};

/// Kubernetes' condition for a load balancer that cannot serve some port. True is the bad state.
pub(crate) const PORTS_ERROR: &str = "LoadBalancerPortsError";
/// The condition on a fleet's Service, which repeats the fleet's `Ready`.
pub(crate) const PROGRAMMED: &str = "marline.dev/Programmed";
/// The condition on a Service of a fleet's class: whether all of it is served.
pub const SERVED: &str = "marline.dev/Served";
/// The condition that tells people which ports such a Service holds.
pub(crate) const CLAIMED: &str = "marline.dev/Claimed";
/// A Service with such a class is meant for marline, even if no fleet has the class.
pub(super) const OUR_CLASSES: &str = "marline.dev/";
/// The older spelling of `loadBalancerSourceRanges`.
pub(crate) const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

pub(super) fn tenant(objects: Objects<'_>, object: &Object, service: &Service) -> Option<Tenant> {
    let class = class_of(service)?;
    let fleet = fleet_of_class(objects, class);
    let holds_ports = !claims(objects, service, fleet.as_ref()).is_empty();
    // A fleet may name any class, but never takes a Service that another provider has given an address.
    let is_anothers =
        || !ingress(service).is_empty() && ServiceClaim::stored(objects, service, fleet.as_ref()).is_none();
    if !class.starts_with(OUR_CLASSES) && (fleet.is_none() || is_anothers()) {
        return None;
    }
    let (sources, key) = (source_ranges(object, service), Arc::new(object.key().clone()));
    let ports = ports_of(service).iter().enumerate().filter_map(|(at, port)| Some((at, Port::of(port)?)));
    let listeners =
        ports.map(|(at, port)| listener(object, &key, at, port, sources.clone().unwrap_or_default()));
    let (listeners, routes): (Vec<_>, Vec<_>) = listeners.unzip();
    let serving = match unsupported_settings(object, service).or(sources.err()) {
        Some(fault) => Serving::Closed(fault.into()),
        None if holds_ports => Serving::EachListener,
        None if listeners.len() < ports_of(service).len() => {
            Serving::Closed(object.at("spec.ports", &[]).has(Problem::HeldBack).into())
        }
        None => Serving::AllOrNothing,
    };
    Some(Tenant {
        object: object.clone(),
        uid: service.metadata.uid.clone(),
        created: created(&service.metadata),
        fleet: fleet.map(Arc::new),
        fleet_origin: object.at("spec.loadBalancerClass", &[]),
        listeners: listeners.into(),
        routes: routes.into(),
        serving,
        closes_whole: true,
        gateway: None,
    })
}

/// Those of its recorded ports that it still has.
pub(super) fn claims(objects: Objects<'_>, service: &Service, fleet: Option<&Key>) -> Vec<(Box<str>, Claim)> {
    let present: HashSet<_> = ports_of(service).iter().filter_map(Port::of).collect();
    let held = ServiceClaim::stored(objects, service, fleet).into_iter().flat_map(|claim| claim.ports);
    let claim = |port: Port| Claim { hostname: None, port: Some((port.number, port.protocol())) };
    held.filter(|port| present.contains(port)).map(|port| (port.added_name().into(), claim(port))).collect()
}

fn listener(
    object: &Object,
    key: &Arc<Key>,
    at: usize,
    port: Port,
    allowed_sources: Option<Arc<[IpNet]>>,
) -> (Arc<Listener>, Route) {
    let (origin, name) = (object.at("spec.ports[]", &[at]), port.added_name());
    let backend = Backend::new(origin.clone(), key.clone(), port.number, 1);
    let listener = Listener {
        id: format!("{key}/service/{name}").into(),
        origin: origin.clone(),
        name: name.into(),
        protocol: port.protocol(),
        port: Some(port.number),
        hostname: None,
        tls: None,
        idle_timeout: None,
        allowed_sources,
        sends_proxy_protocol: false,
        gateway: None,
    };
    let rules = [Rule::for_stream(origin.clone(), [backend].into()).into()].into();
    let route = Route { origin, parent: listener.id.clone(), rules };
    (listener.into(), route)
}

/// As in Kubernetes, the field goes before the annotation, and a range may have spaces and host bits.
fn source_ranges(object: &Object, service: &Service) -> Result<Option<Arc<[IpNet]>>, Fault> {
    let listed = service.spec.iter().flat_map(|spec| spec.load_balancer_source_ranges.iter().flatten());
    let mut ranges: Vec<_> = listed.map(|range| range.trim()).collect();
    if ranges.is_empty() {
        let annotation = service.annotations().get(SOURCE_RANGES).filter(|all| !all.trim().is_empty());
        ranges.extend(annotation.into_iter().flat_map(|all| all.split(',')).map(str::trim));
    }
    let bad = |range: &str| {
        object.at("spec.loadBalancerSourceRanges", &[]).has(Problem::BadSourceRange(range.into()))
    };
    let ranges: Arc<[_]> = ranges
        .into_iter()
        .map(|it| it.parse::<IpNet>().map(|it| it.trunc()).map_err(|_| bad(it)))
        .collect::<Result<_, _>>()?;
    Ok((!ranges.is_empty()).then_some(ranges))
}

fn unsupported_settings(object: &Object, service: &Service) -> Option<Fault> {
    let spec = service.spec.as_ref()?;
    let settings = [
        ("spec.loadBalancerIP", spec.load_balancer_ip.as_ref().is_some_and(|ip| !ip.is_empty())),
        ("spec.sessionAffinity", spec.session_affinity.as_ref().is_some_and(|affinity| affinity != "None")),
    ];
    let set: Vec<_> = settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect();
    Some(object.at(set.first()?, &[]).has(Problem::UnsupportedSettings(set)))
}

/// Whether marline has written to a Service, and so may have something to take back.
pub(crate) fn is_marked(service: &Service) -> bool {
    ports_of(service).iter().any(|port| Port::if_added(port).is_some())
        || conditions(service).iter().any(|condition| [PROGRAMMED, SERVED].contains(&&*condition.type_))
}

pub(crate) fn class_of(service: &Service) -> Option<&str> {
    service.spec.as_ref().filter(|spec| is_type(spec, "LoadBalancer"))?.load_balancer_class.as_deref()
}

pub(crate) fn is_type(service: &ServiceSpec, type_: &str) -> bool {
    service.type_.as_deref() == Some(type_)
}

pub(crate) fn ports_of(service: &Service) -> &[ServicePort] {
    service.spec.as_ref().and_then(|spec| spec.ports.as_deref()).unwrap_or_default()
}

pub(crate) fn ingress(service: &Service) -> &[LoadBalancerIngress] {
    let balancer = service.status.as_ref().and_then(|status| status.load_balancer.as_ref());
    balancer.and_then(|balancer| balancer.ingress.as_deref()).unwrap_or_default()
}

fn conditions(service: &Service) -> &[Condition] {
    service.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default()
}

pub(crate) fn condition_of<'a>(service: &'a Service, type_: &str) -> Option<&'a Condition> {
    conditions(service).iter().find(|condition| condition.type_ == type_)
}

pub(crate) fn services_of_class(observed: &Observed, class: &str) -> Vec<Arc<Service>> {
    const OF_CLASS: Index<Service> =
        Index::new("class", |service| class_of(service).into_iter().map(Into::into).collect());
    observed.services.lookup(&OF_CLASS, class)
}
