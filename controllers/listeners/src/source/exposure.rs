//! What a fleet's Service shows to clients at present. It never changes a claim.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use marline_api::listeners::{ExternalPorts, Reason, Transport};

use super::{PORTS_ERROR, condition_of, ingress, is_type};
use crate::model::{Addresses, OpenPort, Port, Problem};

pub(crate) fn addresses(service: &Service) -> Addresses {
    let Some(spec) = &service.spec else { return Addresses::default() };
    let balanced = ingress(service).iter().map(|entry| (entry.ip.clone(), entry.hostname.clone()));
    let of = |ips: &[String]| ips.iter().map(|ip| (Some(ip.clone()), None)).collect::<Vec<_>>();
    let is_balanced = is_type(spec, "LoadBalancer");
    let cluster_ips = spec.cluster_ips.as_deref().unwrap_or(spec.cluster_ip.as_slice());
    let candidates = [
        balanced.filter(|address| *address != (None, None)).collect(),
        of(spec.external_ips.as_deref().unwrap_or_default()),
        // Whoever asked for a load balancer would publish this in DNS, where nobody can reach it.
        of(if is_balanced { &[] } else { cluster_ips }),
    ];
    let all = candidates.into_iter().find(|addresses| !addresses.is_empty()).unwrap_or_default();
    Addresses { is_pending: is_balanced && all.is_empty(), all }
}

pub(crate) fn open_ports(declared: Option<ExternalPorts>, service: &Service) -> BTreeMap<Port, OpenPort> {
    let mixed: &str = Reason::LoadBalancerMixedProtocolNotSupported.into();
    let listed = ingress(service).iter().rev().flat_map(|entry| entry.ports.iter().flatten());
    let errors: HashMap<_, _> =
        listed.filter_map(|it| Some((Port::parse(it.port, &it.protocol), it.error.as_deref()?))).collect();
    // Some clouds set the condition alone. The mix is then the doing of the UDP ports that were added.
    let refuses_mix = errors.is_empty()
        && condition_of(service, PORTS_ERROR).is_some_and(|it| it.status == "True" && it.reason == mixed);
    let open = |(spec, entry): (&ServiceSpec, &ServicePort)| {
        let port = Port::of(entry)?;
        let is_added_udp = || port.transport == Transport::Udp && Port::if_added(entry).is_some();
        let error =
            errors.get(&Some(port)).copied().or_else(|| (refuses_mix && is_added_udp()).then_some(mixed));
        let error = error.map(|error| {
            Problem::CloudRefuses { port, error: error.into(), is_mixed: error.ends_with(mixed) }.into()
        });
        Some((port, OpenPort { external: external_port(declared, spec, entry), error }))
    };
    service
        .spec
        .iter()
        .flat_map(|spec| spec.ports.iter().flatten().map(move |entry| (spec, entry)))
        .filter_map(open)
        .collect()
}

/// The port on which clients reach a port of the fleet's Service.
pub(super) fn external_port(
    declared: Option<ExternalPorts>,
    service: &ServiceSpec,
    port: &ServicePort,
) -> Option<u16> {
    let declared = declared.unwrap_or_default();
    let declared = match port.name.as_deref() {
        Some("http") => declared.http,
        Some("https") => declared.https,
        _ => None,
    };
    let node_port = port.node_port.filter(|_| is_type(service, "NodePort"));
    declared.or_else(|| node_port.unwrap_or(port.port).try_into().ok())
}
