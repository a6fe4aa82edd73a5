//! From an attached and resolved listener to its part of Envoy's configuration.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use marline_api::listeners::Protocol;
use marline_xds::{
    Termination, UpstreamProtocol,
    model::{
        self as envoy, Action, Cluster, Content, Filter, FilterChain, Fragment, Owner, Proxy, VirtualHost,
    },
};

use crate::{
    attach::Attachment,
    model::{Backend, Fleet, Listener, Port, PortMapping, Rule},
    resolve::BackendId,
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
    fn protocol(&self, backend: &Backend) -> Option<UpstreamProtocol>;
    fn termination(&self) -> Option<Termination>;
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
    format!("{}:{}", backend.service, backend.port).into()
}

pub(crate) fn of_fleet(fleet: &Fleet, external_port: impl Fn(Port) -> u16) -> Option<Fragment> {
    let listener = bind(fleet, fleet.insecure?, external_port, Content::RedirectPort)?;
    Some(Fragment { owner: None, traffic: fleet.traffic.clone(), listeners: vec![listener] })
}

pub(crate) fn fragment(
    fleet: &Fleet,
    attachment: &Attachment,
    resolution: &impl Resolution,
) -> Option<Fragment> {
    let (builder, listener) = (Builder { fleet, attachment, resolution }, &attachment.listener);
    let own = Some(attachment.port?).zip(builder.content());
    let redirect = fleet.insecure.zip(attachment.redirects.then(|| builder.redirect()).flatten());
    let external_port =
        |port: Port| if listener.is_http() { resolution.external_port(port) } else { port.number };
    let listeners = own
        .into_iter()
        .chain(redirect)
        .filter_map(|(port, content)| bind(fleet, port, external_port, content));
    let object = &listener.origin.object;
    let owner = Owner {
        kind: object.kind().into(),
        namespace: object.namespace().into(),
        name: object.key().name.clone(),
        listener: listener.name.to_string(),
    };
    Some(Fragment { owner: Some(owner), traffic: fleet.traffic.clone(), listeners: listeners.collect() })
        .filter(|it| !it.listeners.is_empty())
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
    attachment: &'a Attachment,
    resolution: &'a R,
}

impl<R: Resolution> Builder<'_, R> {
    /// `None` while a certificate is lacking: Envoy would hold up the whole port waiting for it.
    fn content(&self) -> Option<Content> {
        let listener = &self.attachment.listener;
        let tls = if listener.tls.is_some() { Some(self.resolution.termination()?) } else { None };
        let server_name = listener.hostname.as_ref().map(ToString::to_string);
        let filter = match listener.protocol {
            Protocol::Http => return Some(Content::VirtualHost(self.host(self.routes(|_| None)))),
            Protocol::Udp => return Some(Content::UdpProxy(self.proxy())),
            Protocol::Tls | Protocol::Tcp => Filter::TcpProxy(self.proxy()),
            Protocol::Https => Filter::Http {
                virtual_hosts: vec![self.host(self.routes(|_| None))],
                misdirected: self.attachment.except.iter().map(ToString::to_string).collect(),
            },
        };
        Some(Content::FilterChain(FilterChain { server_name, tls, filter }))
    }

    /// An HTTPS listener's presence on the insecure port.
    fn redirect(&self) -> Option<Content> {
        let redirect = Action::RedirectToHttps { port: self.fleet.external_https? };
        let mut routes = self.routes(|rule| {
            (!(rule.permit_insecure && self.fleet.permits_insecure)).then(|| redirect.clone())
        });
        // One catch-all stands for the redirects that come after the last route which is served.
        while routes.pop_if(|last| last.action == redirect).is_some() {}
        if routes.last().is_none_or(|last| last.prefix != "/") {
            routes.push(envoy::Route { prefix: "/".into(), action: redirect });
        }
        Some(Content::VirtualHost(self.host(routes)))
    }

    fn host(&self, routes: Vec<envoy::Route>) -> VirtualHost {
        let Listener { hostname, allowed_sources, .. } = &*self.attachment.listener;
        VirtualHost {
            domain: hostname.as_ref().map(ToString::to_string),
            allowed_sources: allowed_sources.clone(),
            routes,
        }
    }

    fn routes(&self, instead: impl Fn(&Rule) -> Option<Action>) -> Vec<envoy::Route> {
        let route = |rule: &Arc<Rule>| envoy::Route {
            prefix: rule.path_prefix.to_string(),
            action: instead(rule).unwrap_or_else(|| self.forward(rule)),
        };
        self.attachment.rules.iter().map(route).collect()
    }

    fn forward(&self, rule: &Rule) -> Action {
        let clusters = rule.backends.iter().filter(|backend| backend.weight > 0).filter_map(|backend| {
            let (name, protocol) =
                (cluster_name(&BackendId::of(self.attachment, backend)), self.resolution.protocol(backend)?);
            Some((Cluster { name, protocol, sends_proxy_protocol: false }, backend.weight))
        });
        let idle_timeout = self.attachment.listener.idle_timeout.unwrap_or(IDLE_TIMEOUT);
        Action::Forward { clusters: clusters.collect(), timeout: rule.timeout, idle_timeout }
    }

    /// A stream has a cluster of its own, so that a change of backends closes no connection.
    fn proxy(&self) -> Proxy {
        let listener = &self.attachment.listener;
        let (protocol, by_default) = match listener.protocol {
            _ if takes_flow_share(listener) => {
                (UpstreamProtocol::Udp { max_flows: self.resolution.flow_share() }, UDP_IDLE_TIMEOUT)
            }
            Protocol::Udp => (UpstreamProtocol::Udp { max_flows: DNS_FLOWS }, DNS_IDLE_TIMEOUT),
            _ => (UpstreamProtocol::Plain, IDLE_TIMEOUT),
        };
        Proxy {
            cluster: Cluster {
                name: listener.id.clone(),
                protocol,
                sends_proxy_protocol: listener.sends_proxy_protocol,
            },
            idle_timeout: listener.idle_timeout.unwrap_or(by_default),
            allowed_sources: listener.allowed_sources.clone(),
        }
    }
}
