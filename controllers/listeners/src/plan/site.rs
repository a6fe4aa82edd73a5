//! The second stage: what Envoy is to do for one listener that has its seat.

use std::{cmp::Reverse, net::SocketAddr, time::Duration};

use marline_api::listeners::{Backend, Listener, Protocol, Route, Timeout, TlsMode, Transport};
use marline_xds::{self as xds, Action, Binding, Cluster, Handler, Site, Stream, UpstreamProtocol};

use super::{
    Certificates, Fault, Tenant,
    backends::{self, Resolved},
    front::{Front, Seat},
    tenant::Entry,
};
use crate::observed::Observed;

const IDLE_TIMEOUT: Duration = Duration::from_hours(1);
/// Each flow holds a socket, and a resolver starts a new flow for every query.
const UDP_IDLE_TIMEOUT: Duration = Duration::from_mins(1);

/// Builds the site of `entry`, and notes on it what is wrong with its references.
pub(crate) fn build(
    observed: &Observed,
    certificates: &Certificates,
    front: &Front,
    tenant: &Tenant,
    entry: &mut Entry,
) -> Option<Site> {
    let listener = &entry.listener;
    let mut builder =
        Builder { observed, front, tenant, listener, site: Site::default(), faults: Vec::new() };
    let handler = builder.handler(certificates, entry);
    let is_whole = handler.is_some();
    if let Ok(seat) = entry.ruling.seat {
        builder.bind(Some(seat), handler);
        let redirect = entry.ruling.redirects.then(|| builder.redirect()).flatten();
        builder.bind(front.insecure, redirect);
    }
    let Builder { site, faults, .. } = builder;
    entry.is_whole = is_whole;
    entry.bad_reference = faults.into_iter().min_by_key(Fault::is_waiting);
    (!site.bindings.is_empty()).then_some(site)
}

/// Keeps the insecure port open, for health checks and for redirects to come.
pub(crate) fn of_fleet(front: &Front) -> Option<Site> {
    let address = SocketAddr::new(front.any_address(), front.insecure?.bound?);
    Some(Site { bindings: vec![Binding { address, handler: Handler::RedirectPort }], clusters: Vec::new() })
}

struct Builder<'a> {
    observed: &'a Observed,
    front: &'a Front,
    tenant: &'a Tenant,
    listener: &'a Listener,
    site: Site,
    faults: Vec<Fault>,
}

impl Builder<'_> {
    fn bind(&mut self, seat: Option<Seat>, handler: Option<Handler>) {
        let address =
            seat.and_then(|seat| seat.bound).map(|port| SocketAddr::new(self.front.any_address(), port));
        self.site
            .bindings
            .extend(address.zip(handler).map(|(address, handler)| Binding { address, handler }));
    }

    /// `None` while a certificate is lacking: Envoy would hold up the whole port waiting for it.
    fn handler(&mut self, certificates: &Certificates, entry: &Entry) -> Option<Handler> {
        let listener = self.listener;
        let hostname = listener.hostname.as_ref().map(ToString::to_string);
        // A refused listener's Secret is not read.
        let tls = (entry.ruling.seat.is_ok())
            .then(|| certificates.termination(self.tenant.namespace(), listener, &mut self.faults))
            .flatten();
        Some(match listener.protocol {
            Protocol::Http => Handler::Http { hostname, routes: self.routes(|_| None) },
            Protocol::Https => {
                let routes = self.routes(|_| None);
                let except = entry.ruling.except.iter().map(ToString::to_string).collect();
                Handler::Https { hostname: hostname?, except, tls: tls?, routes }
            }
            Protocol::Tls => {
                let stream = self.stream();
                let tls = if listener.tls.as_ref()?.mode == TlsMode::Passthrough { None } else { Some(tls?) };
                Handler::Tls { hostname: hostname?, tls, stream }
            }
            Protocol::Tcp => Handler::Tcp(self.stream()),
            Protocol::Udp => Handler::Udp(self.stream()),
        })
    }

    /// An HTTPS listener's presence on the insecure port.
    fn redirect(&mut self) -> Option<Handler> {
        let redirect = Action::RedirectToHttps { port: self.front.external_https? };
        let is_allowed = self.front.spec.permit_insecure;
        let mut routes =
            self.routes(|route| (!(route.permit_insecure && is_allowed)).then(|| redirect.clone()));
        // One catch-all stands for the redirects that come after the last route which is served.
        while routes.pop_if(|last| last.action == redirect).is_some() {}
        if routes.last().is_none_or(|last| last.prefix != "/") {
            routes.push(xds::Route { prefix: "/".into(), action: redirect });
        }
        Some(Handler::Http { hostname: self.listener.hostname.as_ref().map(ToString::to_string), routes })
    }

    fn routes(&mut self, instead: impl Fn(&Route) -> Option<Action>) -> Vec<xds::Route> {
        let mut routes: Vec<_> = self.listener.routes.iter().flatten().collect();
        routes.sort_by_key(|route| Reverse(route.path_prefix.len()));
        let translate = |route: &Route| xds::Route {
            prefix: route.path_prefix.to_string(),
            action: instead(route).unwrap_or_else(|| self.forward(route)),
        };
        routes.into_iter().map(translate).collect()
    }

    /// Routes share a cluster for each port of a Service.
    fn forward(&mut self, route: &Route) -> Action {
        let mut clusters = Vec::new();
        for backend in &route.backends {
            let Some(resolved) = self.resolve(backend, Transport::Tcp) else { continue };
            let name = format!("{}/{}:{}", self.tenant.namespace(), backend.name, backend.port);
            if !self.site.clusters.iter().any(|cluster| cluster.name == name) {
                let protocol = resolved.protocol;
                self.site.clusters.push(Cluster {
                    name: name.clone(),
                    protocol,
                    endpoints: backends::weigh(&[(resolved, 1)]),
                });
            }
            clusters.push((name, backend.weight));
        }
        Action::Forward {
            clusters,
            timeout: route.timeout.as_ref().map(Timeout::duration),
            idle_timeout: self.idle_timeout(),
        }
    }

    /// A stream has a cluster of its own, so that a change of backends closes no connection.
    fn stream(&mut self) -> Stream {
        let (listener, transport) = (self.listener, self.listener.protocol.transport());
        let backends = listener.backends.iter().flatten();
        let resolved: Vec<_> = backends
            .filter_map(|backend| Some((self.resolve(backend, transport)?, backend.weight)))
            .collect();
        let name = self.tenant.site(&listener.name).to_string();
        self.site.clusters.push(Cluster {
            name: name.clone(),
            protocol: UpstreamProtocol::Plain,
            endpoints: backends::weigh(&resolved),
        });
        Stream { cluster: name, idle_timeout: self.idle_timeout() }
    }

    fn resolve(&mut self, backend: &Backend, transport: Transport) -> Option<Resolved> {
        let namespace = self.tenant.namespace();
        let resolved =
            backends::resolve(self.observed, self.front, namespace, backend, transport, &mut self.faults);
        resolved.filter(|_| backend.weight > 0)
    }

    fn idle_timeout(&self) -> Duration {
        let default = if self.listener.protocol == Protocol::Udp { UDP_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
        self.listener.idle_timeout.as_ref().map_or(default, Timeout::duration)
    }
}
