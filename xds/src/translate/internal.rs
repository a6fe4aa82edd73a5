//! Internal listeners, to which one of Envoy's listeners passes connections on inside the process.

use std::{sync::Arc, time::Duration};

use envoy_types::pb::envoy::{
    config::{
        cluster::v3::Cluster,
        core::v3::{Address, EnvoyInternalAddress, address, envoy_internal_address::AddressNameSpecifier},
        listener::v3::{
            FilterChain, FilterChainMatch, Listener,
            listener::{InternalListenerConfig, ListenerSpecifier},
        },
    },
    extensions::filters::{
        listener::proxy_protocol::v3::ProxyProtocol,
        network::tcp_proxy::v3::{TcpProxy, tcp_proxy::ClusterSpecifier},
    },
};
use ipnet::IpNet;

use super::{cluster, wire};
use crate::{
    limits::BUFFER_BYTES,
    resource::{Encoded, Kind, Resource},
};

/// No namespace starts so. It sorts before the public listeners, which must come second in a response.
const PREFIX: &str = "_internal/";

pub fn name(of: &str) -> String {
    format!("{PREFIX}{of}")
}

pub(crate) fn is_internal(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// A listener with no chains yet. Each connection leads with a PROXY header, from which it has the client's address.
pub fn listener(name: String) -> Listener {
    Listener {
        name,
        listener_specifier: Some(ListenerSpecifier::InternalListener(InternalListenerConfig {})),
        listener_filters: vec![wire::listener_filter(ProxyProtocol::default())],
        per_connection_buffer_limit_bytes: Some(wire::number(BUFFER_BYTES)),
        // One set of statistics for all, which `envoy-drain` leaves out of its count.
        stat_prefix: "internal".to_owned(),
        ..Default::default()
    }
}

/// A chain that passes its connections on to `listener`, through a cluster that is added to `resources`.
pub fn hop(
    name: &str,
    listener: &str,
    writes_header: bool,
    resources: &mut Vec<Arc<Resource>>,
) -> FilterChain {
    let target = EnvoyInternalAddress {
        address_name_specifier: Some(AddressNameSpecifier::ServerListenerName(listener.to_owned())),
        ..Default::default()
    };
    let cluster = Cluster {
        alt_stat_name: "internal".to_owned(),
        transport_socket: writes_header.then(cluster::proxy_protocol),
        ..cluster::at(name, Address { address: Some(address::Address::EnvoyInternalAddress(target)) })
    };
    resources.push(Resource::new(Kind::Cluster, name, Encoded::new(&cluster)));
    let proxy = TcpProxy {
        stat_prefix: "internal".to_owned(),
        cluster_specifier: Some(ClusterSpecifier::Cluster(name.to_owned())),
        // The chain at the other end has its tenant's timeout.
        idle_timeout: Some(wire::duration(Duration::ZERO)),
        ..Default::default()
    };
    FilterChain { filters: vec![wire::filter(proxy)], ..Default::default() }
}

/// Makes `public` pass everything on, and returns the internal listener that takes its chains.
///
/// Envoy cannot expect a PROXY header from some peers only. So the balancers' connections go on as they are, and
/// Envoy writes the header for all others. One that such a client sent is then just the start of its data.
pub fn behind_proxies(public: Listener, balancers: &[IpNet], resources: &mut Vec<Arc<Resource>>) -> Listener {
    let inner = name(&public.name);
    let from_balancers = FilterChain {
        filter_chain_match: Some(FilterChainMatch {
            source_prefix_ranges: wire::ranges(balancers),
            ..Default::default()
        }),
        ..hop(&format!("{inner}/balanced"), &inner, false, resources)
    };
    let direct = hop(&format!("{inner}/direct"), &inner, true, resources);
    let public =
        Listener { filter_chains: vec![from_balancers], default_filter_chain: Some(direct), ..public };
    resources.push(Resource::new(Kind::Listener, &*public.name, Encoded::new(&public)));
    listener(inner)
}
