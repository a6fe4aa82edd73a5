//! From an attached and resolved host to its part of Envoy's configuration.

mod requests;

use std::{fmt::Write, net::SocketAddr, sync::Arc, time::Duration};

use marline_api::listeners::Protocol;
use marline_kit::ShortHash;
use marline_xds::{
    UpstreamProtocol,
    model::{
        self as envoy, Action, Cluster, Content, DownstreamTls, Filter, FilterChain, Fragment, Owner, Proxy,
        ServerName, VirtualHost,
    },
};

use crate::{
    attach::{Entry, Host},
    model::{Backend, Fleet, Listener, Object, Port, PortMapping},
    resolve::{BackendId, Payload},
};

/// The fragment that keeps a fleet's insecure port open, for health checks and for redirects to come.
pub(crate) const FLEET_FRAGMENT: &str = "fleet";

const IDLE_TIMEOUT: Duration = Duration::from_hours(1);
const UDP_IDLE_TIMEOUT: Duration = Duration::from_mins(1);
/// A resolver starts a new flow for every query.
const DNS_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const DNS_PORT: u16 = 53;
/// Each flow holds one of its Envoy's source ports, of which Linux gives all tenants together 28,232. These are
/// for the one listener of a fleet on port 53, and for all the others of one namespace.
const DNS_FLOWS: u32 = 12_288;
const NAMESPACE_FLOWS: u32 = 8192;

/// What the earlier stages found, each asked for only where it matters.
pub(crate) trait Resolution {
    /// `None` for a backend that is to get no traffic at all.
    fn cluster(&self, backend: &Backend) -> Option<Cluster>;
    fn termination(&self) -> Option<DownstreamTls>;
    fn external_port(&self, port: Port) -> u16;
    fn flow_share(&self) -> u32;
}

pub(crate) fn takes_flow_share(listener: &Listener) -> bool {
    listener.protocol == Protocol::Udp && listener.port != Some(DNS_PORT)
}

/// A new limit resets a listener's flows, so the count is rounded to make that rare.
pub(crate) fn flow_share(listeners: u32) -> u32 {
    (NAMESPACE_FLOWS / listeners.next_power_of_two()).max(1)
}

/// Routes share a cluster for each port of a Service.
pub(crate) fn cluster_name(backend: &BackendId) -> Arc<str> {
    let mut name = format!("{}:{}", backend.service, backend.port);
    name += match backend.payload {
        Payload::Requests => "",
        Payload::Calls => "/grpc",
        Payload::Stream(_) => "/stream",
    };
    // One with other settings is another cluster, which is warm before any route uses it.
    if let Some((tls, client)) = &backend.tls {
        write!(name, "/tls-{}", ShortHash::of(&format!("{tls:?} {client:?}"))).ok();
    }
    name.into()
}

pub(crate) fn of_fleet(fleet: &Fleet, external_port: impl Fn(Port) -> u16) -> Option<Fragment> {
    let listener = bind(fleet, fleet.insecure?, external_port, Content::RedirectPort)?;
    Some(Fragment { owner: None, traffic: fleet.traffic.clone(), listeners: vec![listener] })
}

pub(crate) fn fragment(fleet: &Fleet, host: &Host<'_>, resolution: &impl Resolution) -> Option<Fragment> {
    let (builder, attachment) = (Builder { fleet, host, resolution }, host.attachment);
    let listener = &attachment.listener;
    let own = Some(attachment.port?).zip(builder.content());
    let redirect = fleet.insecure.zip(attachment.redirects.then(|| builder.redirect()).flatten());
    let external_port =
        |port: Port| if listener.is_http() { resolution.external_port(port) } else { port.number };
    let listeners = own
        .into_iter()
        .chain(redirect)
        .filter_map(|(port, content)| bind(fleet, port, external_port, content));
    let of_stream = host.entries.first().filter(|_| !listener.is_http()).map(|it| &it.rule.origin);
    let owner = owner(&of_stream.unwrap_or(&listener.origin).object, listener);
    Some(Fragment { owner: Some(owner), traffic: fleet.traffic.clone(), listeners: listeners.collect() })
        .filter(|it| !it.listeners.is_empty())
}

fn owner(object: &Object, listener: &Listener) -> Owner {
    Owner {
        kind: object.kind().into(),
        namespace: object.namespace().into(),
        name: object.key().name.clone(),
        listener: listener.name.to_string(),
    }
}

fn bind(
    fleet: &Fleet,
    mapping: PortMapping,
    external_port: impl Fn(Port) -> u16,
    content: Content,
) -> Option<envoy::Listener> {
    let address = SocketAddr::new(fleet.any_address(), mapping.target?);
    Some(envoy::Listener { address, external_port: external_port(mapping.port), content })
}

struct Builder<'a, R> {
    fleet: &'a Fleet,
    host: &'a Host<'a>,
    resolution: &'a R,
}

impl<R: Resolution> Builder<'_, R> {
    /// No chain names a certificate that is lacking: Envoy would hold up the whole port waiting for it.
    fn content(&self) -> Option<Content> {
        let (attachment, listener) = (self.host.attachment, &self.host.attachment.listener);
        let server_name = match (self.host.domain, listener.protocol) {
            (Some(domain), _) => ServerName::Is(domain.to_string()),
            (None, Protocol::Https | Protocol::Tls) => ServerName::Other,
            (None, _) => ServerName::Unread,
        };
        let tls = listener.tls.as_ref().and_then(|_| self.resolution.termination());
        let host = || {
            let is_shared = attachment.port == self.fleet.insecure;
            self.virtual_host(self.host.entries.iter().map(|it| self.route(it, is_shared)).collect())
        };
        let filter = match listener.protocol {
            _ if listener.tls.is_some() && tls.is_none() => {
                (listener.gateway.is_some() && self.host.is_own()).then_some(Filter::Close)?
            }
            Protocol::Http => return Some(Content::VirtualHost(host())),
            Protocol::Https if !self.host.is_own() => {
                return Some(Content::SecureHost(listener.id.clone(), host()));
            }
            Protocol::Udp => return Some(Content::UdpProxy(self.proxy())),
            Protocol::Tls | Protocol::Tcp => Filter::TcpProxy(self.proxy()),
            Protocol::Https => Filter::Http { virtual_host: host(), misdirected: self.misdirected() },
        };
        Some(Content::FilterChain(FilterChain { server_name, tls, filter }))
    }

    fn misdirected(&self) -> Vec<String> {
        let attachment = self.host.attachment;
        let listed = attachment.neighbours.as_ref().and_then(|it| it.all.as_deref());
        let the_rest = (listed.is_none() && attachment.listener.hostname.is_some()).then(|| "*".into());
        listed.unwrap_or(attachment.except()).iter().map(ToString::to_string).chain(the_rest).collect()
    }

    /// An HTTPS listener's presence on the insecure port.
    fn redirect(&self) -> Option<Content> {
        let Host { attachment, domain, entries, .. } = self.host;
        let is_served = |it: &Entry<'_>| it.permits_insecure && self.fleet.permits_insecure;
        let mut taken = attachment.neighbours.iter().flat_map(|it| &it.except_insecure);
        if !self.host.is_own() && taken.any(|other| domain.is_some_and(|domain| other.covers(domain))) {
            return None;
        }
        let redirect = envoy::Route::under("/", Action::RedirectToHttps { port: self.fleet.external_https? });
        // One catch-all stands for the redirects that come after the last route which is served.
        let needed = entries.iter().rposition(is_served).map_or(0, |last| last + 1);
        let route = |it: &Entry<'_>| {
            if is_served(it) {
                self.route(it, true)
            } else {
                envoy::Route { matches: it.matches.clone(), ..redirect.clone() }
            }
        };
        let mut routes: Vec<_> = entries[..needed].iter().map(route).collect();
        if routes.last().is_none_or(|last| last.matches != redirect.matches) {
            routes.push(redirect);
        }
        Some(Content::VirtualHost(self.virtual_host(routes)))
    }

    fn virtual_host(&self, routes: Vec<envoy::Route>) -> VirtualHost {
        VirtualHost {
            domain: self.host.domain.map(ToString::to_string),
            allowed_sources: self.host.attachment.listener.allowed_sources.clone(),
            routes,
        }
    }

    /// A stream has a cluster of its own, so that a change of backends closes no connection.
    fn proxy(&self) -> Proxy {
        let listener = &self.host.attachment.listener;
        let (protocol, by_default) = match listener.protocol {
            _ if takes_flow_share(listener) => {
                (UpstreamProtocol::Udp { max_flows: self.resolution.flow_share() }, UDP_IDLE_TIMEOUT)
            }
            Protocol::Udp => (UpstreamProtocol::Udp { max_flows: DNS_FLOWS }, DNS_IDLE_TIMEOUT),
            _ => (UpstreamProtocol::Plain, IDLE_TIMEOUT),
        };
        let cluster = Cluster {
            sends_proxy_protocol: listener.sends_proxy_protocol,
            ..Cluster::new(self.host.id.clone(), protocol)
        };
        Proxy {
            shares: if listener.gateway.is_some() { self.shares(&cluster) } else { Vec::new() },
            cluster,
            idle_timeout: listener.idle_timeout.unwrap_or(by_default),
            allowed_sources: listener.allowed_sources.clone(),
        }
    }

    /// Empty unless some backend is not valid and keeps its share, or is reached over TLS.
    fn shares(&self, own: &Cluster) -> Vec<(Option<Cluster>, u32)> {
        let (mut shares, mut joined) = (Vec::new(), 0);
        for backend in self.host.stream_backends() {
            match self.resolution.cluster(backend) {
                Some(cluster) if cluster.tls.is_none() => joined += backend.weight,
                other => shares.push((other, backend.weight)),
            }
        }
        shares.extend((joined > 0 && !shares.is_empty()).then(|| (Some(own.clone()), joined)));
        shares
    }
}
