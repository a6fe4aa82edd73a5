//! An EnvoyFleet, with its Service.

use std::{collections::BTreeMap, num::NonZeroU16, sync::Arc};

use k8s_openapi::{
    api::core::v1::{ServicePort, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::api::ObjectMeta;
use marline_api::{
    Cidr,
    listeners::{EnvoyFleet, LogFormat, Traffic, Transport},
};
use marline_kit::{Index, Key};
use marline_xds::model as xds;

use super::{Objects, class_of, created, exposure::external_port, is_type, service::OUR_CLASSES};
use crate::{
    incremental::Topic,
    model::{Family, Fault, Fleet, FleetKey, Grant, Kind, Object, Port, PortMapping, Problem},
};

/// The annotation with the name of the fleet that an object was made for, which a label may be too short for.
pub(crate) const MADE_FOR: &str = "marline.dev/fleet";

const OF_SERVICE: Index<EnvoyFleet> =
    Index::new("service", |fleet| vec![service_of_fleet(fleet).to_string()]);
const OF_CLASS: Index<EnvoyFleet> =
    Index::new("class", |fleet| fleet.spec.load_balancer_class.iter().map(ToString::to_string).collect());

pub(crate) fn fleet(objects: Objects<'_>, key: &FleetKey, fleet: &EnvoyFleet) -> Result<Fleet, Fault> {
    let fault =
        |problem| Object::new(Kind::EnvoyFleet, Key::clone(key)).at("spec.serviceName", &[]).has(problem);
    let name = service_of_fleet(fleet);
    let service = objects.service(&name);
    let Some((service, spec)) = service.as_ref().and_then(|service| Some((service, service.spec.as_ref()?)))
    else {
        return Err(fault(Problem::ServiceMissing(name)));
    };
    let own_class = fleet.spec.load_balancer_class.as_deref();
    let is_served =
        class_of(service).is_some_and(|class| class.starts_with(OUR_CLASSES) || own_class == Some(class));
    if is_served || spec.cluster_ip.as_deref() == Some("None") || is_type(spec, "ExternalName") {
        return Err(fault(Problem::ServiceWithoutAddress(name)));
    }
    if let Some(by) = fleet_of_service(objects, &name).as_deref().map(Key::of).filter(|first| first != &**key)
    {
        return Err(fault(Problem::ServiceTaken { service: name, by }));
    }
    Ok(offer(objects, key, fleet, spec))
}

fn offer(objects: Objects<'_>, key: &FleetKey, fleet: &EnvoyFleet, service: &ServiceSpec) -> Fleet {
    let owners = || service.ports.iter().flatten().filter(|port| Port::if_added(port).is_none());
    let mapping = |port: &ServicePort| {
        Some(PortMapping { port: Port::of(port)?, target: target(objects, fleet, port) })
    };
    let named = |name| owners().find(|port| port.name.as_deref() == Some(name));
    let shared = |name| named(name).and_then(mapping).filter(|it| it.port.transport == Transport::Tcp);
    let ports: BTreeMap<_, _> = owners().filter_map(mapping).map(|it| (it.port, it)).collect();
    let carried = [Transport::Tcp, Transport::Udp].into_iter().filter(|&transport| {
        !is_type(service, "LoadBalancer") || ports.keys().any(|port| port.transport == transport)
    });
    let (spec, insecure) = (&fleet.spec, shared("http"));
    let grants = spec.grants.iter().cloned();
    Fleet {
        key: key.clone(),
        grants: grants
            .map(|it| Grant { namespaces: it.namespace_selector, hostnames: it.hostnames, ports: it.ports })
            .collect(),
        insecure,
        secure: shared("https")
            .filter(|secure| secure.target.is_none() || secure.target != insecure.and_then(|it| it.target)),
        protocols: spec.protocols.clone().unwrap_or_else(|| carried.collect()),
        ports,
        // A Service may have a port with no name only while that is its only one.
        may_add_ports: spec.add_ports && !owners().any(|port| port.name.as_deref().is_none_or(str::is_empty)),
        permits_insecure: spec.permit_insecure,
        backend_cidrs: spec.backend_cidrs.clone(),
        external_https: named("https").and_then(|port| external_port(spec.external_ports, service, port)),
        families: families(service).collect(),
        keeps_source_address: service.external_traffic_policy.as_deref() == Some("Local"),
        traffic: Arc::new(traffic(key, spec.traffic.clone(), spec.envoys.is_some())),
    }
}

pub(super) fn families(service: &ServiceSpec) -> impl Iterator<Item = Family> {
    service.ip_families.iter().flatten().map(|name| if name == "IPv6" { Family::V6 } else { Family::V4 })
}

pub(super) fn traffic(key: &Key, traffic: Option<Traffic>, is_run_by_marline: bool) -> xds::Traffic {
    let traffic = traffic.unwrap_or_default();
    let (proxies, networks) =
        (traffic.client_address.unwrap_or_default(), |all: &[Cidr]| all.iter().map(|it| it.net()).collect());
    let by_default = if is_run_by_marline { LogFormat::Json } else { LogFormat::Off };
    xds::Traffic {
        access_log: match traffic.access_log.map_or(by_default, |log| log.format) {
            LogFormat::Json => Some(xds::LogFormat::Json),
            LogFormat::Text => Some(xds::LogFormat::Text),
            LogFormat::Off => None,
        },
        proxy_protocol_from: networks(&proxies.proxy_protocol_from),
        forwarded_headers_from: networks(&proxies.forwarded_headers_from),
        tracing: traffic.tracing.and_then(|it| {
            Some(xds::Tracing {
                endpoint: it.endpoint.parse().ok()?,
                service: key.to_string(),
                sample_percent: it.sample_percent,
            })
        }),
        tls_shards: traffic.tls_shards.and_then(NonZeroU16::new),
        shards_routes: traffic.shard_routes.unwrap_or_default(),
    }
}

fn target(objects: Objects<'_>, fleet: &EnvoyFleet, port: &ServicePort) -> Option<u16> {
    match &port.target_port {
        None | Some(IntOrString::Int(0)) => port.port.try_into().ok(),
        Some(IntOrString::Int(number)) => (*number).try_into().ok(),
        Some(IntOrString::String(_)) => {
            let slices = objects.slices(&service_of_fleet(fleet));
            let ports = slices.iter().flat_map(|slice| slice.ports());
            ports
                .filter(|(name, _)| *name == port.name.as_deref().unwrap_or_default())
                .map(|(_, number)| number)
                .min()
        }
    }
}

pub(crate) fn service_of_fleet(fleet: &EnvoyFleet) -> Key {
    Key { name: fleet.service_name().into(), ..Key::of(fleet) }
}

/// The fleet that marline made an object for.
pub(crate) fn made_for(meta: &ObjectMeta) -> Option<Key> {
    Some(Key::namespaced(meta.namespace.as_deref()?, meta.annotations.as_ref()?.get(MADE_FOR)?))
}

pub(crate) fn held_class(fleet: &EnvoyFleet) -> Option<&str> {
    fleet.status.as_ref()?.load_balancer_class.as_deref()
}

/// The fleet that serves a loadBalancerClass: its holder, else the oldest.
pub(crate) fn fleet_of_class(objects: Objects<'_>, class: &str) -> Option<Key> {
    let (holders, others) =
        objects.fleets(&OF_CLASS, class).into_iter().partition(|fleet| held_class(fleet) == Some(class));
    eldest(holders).or_else(|| eldest(others)).as_deref().map(Key::of)
}

/// The fleet that a Service belongs to.
pub(crate) fn fleet_of_service(objects: Objects<'_>, service: &Key) -> Option<Arc<EnvoyFleet>> {
    eldest(objects.fleets(&OF_SERVICE, &service.to_string()))
}

/// The lookups that find this fleet.
pub(crate) fn topics_of_fleet(fleet: &EnvoyFleet) -> Vec<Topic> {
    [OF_SERVICE.terms(fleet), OF_CLASS.terms(fleet)]
        .concat()
        .iter()
        .map(|term| Topic::of("fleets", term.as_str()))
        .collect()
}

fn eldest(fleets: Vec<Arc<EnvoyFleet>>) -> Option<Arc<EnvoyFleet>> {
    fleets.into_iter().min_by_key(|fleet| created(&fleet.metadata))
}
