//! The second stage: what Envoy is to do for one listener that has its seat.

use std::{cmp::Reverse, net::SocketAddr, time::Duration};

use marline_api::listeners::{Backend, Listener, Protocol, Reason, Route, Timeout, TlsMode};
use marline_xds::{
    self as xds, Action, Binding, Cluster, Handler, Site, Stream, UpstreamProtocol, normalize_prefix,
};

use super::{
    Certificates, Fault, Source, Tenant,
    backends::{self, Payload, Resolved},
    exposure::Exposure,
    flows,
    front::{Front, Seat},
    tenant::{Entry, Findings},
};
use crate::observed::Observed;

const IDLE_TIMEOUT: Duration = Duration::from_hours(1);

/// What a site is built from, besides its listener.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub observed: &'a Observed,
    pub certificates: &'a Certificates,
    pub front: &'a Front,
    pub exposure: &'a Exposure,
    pub tenant: &'a Tenant,
    /// What each of its namespace's UDP listeners may have open.
    pub flow_share: u32,
}

/// Builds the site of `entry`, and says what is wrong with it.
pub(crate) fn build(context: Context<'_>, entry: &Entry) -> (Option<Site>, Findings) {
    let Context { observed, certificates, front, exposure, tenant, flow_share } = context;
    let listener = &entry.listener;
    let (site, faults) = (Site::default(), path_faults(listener));
    let mut builder = Builder { observed, front, exposure, tenant, flow_share, listener, site, faults };
    let handler = builder.handler(certificates, entry);
    let is_whole = handler.is_some();
    if let Ok(seat) = entry.ruling.seat {
        builder.bind(Some(seat), handler);
        let redirect = entry.ruling.redirects.then(|| builder.redirect()).flatten();
        builder.bind(front.insecure, redirect);
    }
    let Builder { site, faults, .. } = builder;
    let (mut warnings, faults): (Vec<_>, Vec<_>) =
        faults.into_iter().partition(|it| it.reason.warning().is_some());
    warnings.sort_by_key(|warning| warning.reason);
    warnings.dedup_by_key(|warning| warning.reason);
    warnings.shrink_to_fit();
    let sources = || Source::all_of(tenant.namespace(), listener).filter(|_| is_whole);
    let findings = Findings {
        bad_reference: faults.into_iter().min_by_key(Fault::is_waiting),
        is_whole,
        is_retained: sources().any(|source| certificates.is_retained(&source)),
        warnings,
        validities: sources()
            .filter_map(|source| certificates.validity(&source).map(|it| (source, it)))
            .collect(),
    };
    ((!site.bindings.is_empty()).then_some(site), findings)
}

/// Keeps the insecure port open, for health checks and for redirects to come.
pub(crate) fn of_fleet(front: &Front, exposure: &Exposure) -> Option<Site> {
    let binding = binding(front, exposure, front.insecure?, Handler::RedirectPort)?;
    Some(Site { bindings: vec![binding], clusters: Vec::new() })
}

fn binding(front: &Front, exposure: &Exposure, seat: Seat, handler: Handler) -> Option<Binding> {
    let address = SocketAddr::new(front.any_address(), seat.bound?);
    let external_port = exposure.external_port(seat.port);
    let is_http = matches!(handler, Handler::RedirectPort | Handler::Http { .. } | Handler::Https { .. });
    let handler = if is_http && external_port != address.port() {
        Handler::Behind { external_port, handler: handler.into() }
    } else {
        handler
    };
    Some(Binding { address, handler })
}

/// A listener's routes in the order in which they are tried, each with the path that it matches.
fn by_length(listener: &Listener) -> Vec<(String, &Route)> {
    let routes = listener.routes.iter().flatten();
    let mut routes: Vec<_> = routes.map(|route| (normalize_prefix(&route.path_prefix), route)).collect();
    routes.sort_by_key(|(path, route)| Reverse((path.len(), route.path_prefix.len())));
    routes
}

fn path_faults(listener: &Listener) -> Vec<Fault> {
    let (routes, mut faults) = (by_length(listener), Vec::new());
    for (at, (path, Route { path_prefix, .. })) in routes.iter().enumerate() {
        if path.contains('*') {
            let message = format!(
                "the * in pathPrefix {path_prefix} is literal, and matches only a *: \
                 leave it out, as a prefix takes every path under it"
            );
            faults.push(Fault::new(Reason::LiteralAsterisk, message));
        }
        if let Some((_, first)) = routes[..at].iter().find(|(other, _)| other == path) {
            let first = &first.path_prefix;
            let message =
                format!("pathPrefix {path_prefix} never matches, as {first} is the same path: remove one");
            faults.push(Fault::new(Reason::DuplicatePath, message));
        }
    }
    faults
}

struct Builder<'a> {
    observed: &'a Observed,
    front: &'a Front,
    exposure: &'a Exposure,
    tenant: &'a Tenant,
    flow_share: u32,
    listener: &'a Listener,
    site: Site,
    faults: Vec<Fault>,
}

impl Builder<'_> {
    fn bind(&mut self, seat: Option<Seat>, handler: Option<Handler>) {
        let bound =
            seat.zip(handler).and_then(|(seat, handler)| binding(self.front, self.exposure, seat, handler));
        self.site.bindings.extend(bound);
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
        let routes = by_length(self.listener).into_iter().map(|(_, route)| route);
        let translate = |route: &Route| xds::Route {
            prefix: route.path_prefix.to_string(),
            action: instead(route).unwrap_or_else(|| self.forward(route)),
        };
        routes.map(translate).collect()
    }

    /// Routes share a cluster for each port of a Service.
    fn forward(&mut self, route: &Route) -> Action {
        let mut clusters = Vec::new();
        for backend in &route.backends {
            let Some(resolved) = self.resolve(backend, Payload::Requests) else { continue };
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
            .filter_map(|backend| Some((self.resolve(backend, Payload::Stream(transport))?, backend.weight)))
            .collect();
        let name = self.tenant.site(&listener.name).to_string();
        self.site.clusters.push(Cluster {
            name: name.clone(),
            protocol: match listener.protocol {
                Protocol::Udp => UpstreamProtocol::Udp { max_flows: flows::limit(listener, self.flow_share) },
                _ => UpstreamProtocol::Plain,
            },
            endpoints: backends::weigh(&resolved),
        });
        Stream { cluster: name, idle_timeout: self.idle_timeout() }
    }

    fn resolve(&mut self, backend: &Backend, payload: Payload) -> Option<Resolved> {
        let namespace = self.tenant.namespace();
        let resolved =
            backends::resolve(self.observed, self.front, namespace, backend, payload, &mut self.faults);
        resolved.filter(|_| backend.weight > 0)
    }

    fn idle_timeout(&self) -> Duration {
        let default = if self.listener.protocol == Protocol::Udp {
            flows::idle_timeout(self.listener)
        } else {
            IDLE_TIMEOUT
        };
        self.listener.idle_timeout.as_ref().map_or(default, Timeout::duration)
    }
}
