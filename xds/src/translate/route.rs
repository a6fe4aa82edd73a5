//! Route tables and their virtual hosts.

use envoy_types::pb::envoy::{
    config::route::v3::{
        self as pb, DirectResponseAction, HeaderMatcher, RedirectAction, RouteAction, RouteConfiguration,
        RouteMatch, VirtualHost, WeightedCluster,
        header_matcher::HeaderMatchSpecifier,
        redirect_action::{RedirectResponseCode, SchemeRewriteSpecifier},
        route,
        route_action::ClusterSpecifier,
        route_match::PathSpecifier,
        weighted_cluster::ClusterWeight,
    },
    r#type::matcher::v3::{StringMatcher, string_matcher::MatchPattern},
};

use super::{cluster::for_websockets, forwarded, http::FILTER_SETTINGS, retry, wire};
use crate::{Action, Cluster, Route, UpstreamProtocol, path::spellings, resource::Encoded};

const ANY_HOST: &str = "*";
const HTTPS_PORT: u16 = 443;
const MISDIRECTED: u32 = 421;
const UNAVAILABLE: u32 = 503;

/// One site's routes, with the clusters that they name.
#[derive(Clone, Copy)]
pub struct Routes<'a> {
    pub site: &'a str,
    pub routes: &'a [Route],
    pub clusters: &'a [Cluster],
}

/// A table with no hosts yet.
pub fn table(name: &str, external_port: u16) -> Encoded {
    let own = RouteConfiguration {
        name: name.to_owned(),
        ignore_port_in_host_matching: true,
        request_headers_to_add: forwarded::headers(external_port),
        ..Default::default()
    };
    Encoded::join(&[&Encoded::new(&own), &FILTER_SETTINGS])
}

impl Routes<'_> {
    /// The site's part of a plain port's table.
    pub fn plain_host(self, hostname: Option<&str>) -> Encoded {
        let virtual_hosts = vec![self.virtual_host(hostname.unwrap_or(ANY_HOST))];
        Encoded::new(&RouteConfiguration { virtual_hosts, ..Default::default() })
    }

    /// The table of one server name. Any other `Host` is told to open a connection of its own, where its own
    /// certificates apply.
    pub fn secure_table(self, hostname: &str, except: &[String], external_port: u16) -> Encoded {
        let misdirected = VirtualHost {
            name: "misdirected".to_owned(),
            domains: except.iter().cloned().chain([ANY_HOST.to_owned()]).collect(),
            routes: vec![route("/", Vec::new(), respond(MISDIRECTED))],
            ..Default::default()
        };
        let virtual_hosts = vec![self.virtual_host(hostname), misdirected];
        let hosts = Encoded::new(&RouteConfiguration { virtual_hosts, ..Default::default() });
        Encoded::join(&[&table(self.site, external_port), &hosts])
    }

    fn virtual_host(self, domain: &str) -> VirtualHost {
        let mut routes = Vec::new();
        for each in self.routes {
            for prefix in spellings(&each.prefix) {
                let cases = self.cases(&each.action).into_iter();
                routes.extend(cases.map(|(headers, action)| route(&prefix, headers, action)));
            }
        }
        let forwards = self.routes.iter().any(|route| matches!(route.action, Action::Forward { .. }));
        VirtualHost {
            name: self.site.to_owned(),
            domains: vec![domain.to_owned()],
            routes,
            retry_policy: forwards.then(retry::policy),
            ..Default::default()
        }
    }

    /// What to do for the requests with these headers, tried in order.
    fn cases(self, action: &Action) -> Vec<(Vec<HeaderMatcher>, route::Action)> {
        match action {
            // After a 301 a client repeats a POST as a GET.
            Action::RedirectToHttps { port } => {
                let other_than = |method| HeaderMatcher { invert_match: true, ..header(":method", method) };
                vec![
                    (
                        ["GET", "HEAD"].map(other_than).into(),
                        redirect(*port, RedirectResponseCode::PermanentRedirect),
                    ),
                    (Vec::new(), redirect(*port, RedirectResponseCode::MovedPermanently)),
                ]
            }
            Action::Forward { clusters, .. } if clusters.is_empty() => {
                vec![(Vec::new(), respond(UNAVAILABLE))]
            }
            Action::Forward { clusters, timeout, idle_timeout } => {
                let forward = |clusters: &[(String, u32)]| {
                    route::Action::Route(RouteAction {
                        cluster_specifier: Some(targets(clusters)),
                        // Zero means none; unset would mean 15 s.
                        timeout: Some(wire::duration(timeout.unwrap_or_default())),
                        idle_timeout: Some(wire::duration(*idle_timeout)),
                        ..Default::default()
                    })
                };
                let over_http1: Vec<_> =
                    clusters.iter().map(|(name, weight)| (self.over_http1(name), *weight)).collect();
                let websocket = (over_http1 != *clusters)
                    .then(|| (vec![header("upgrade", "websocket")], forward(&over_http1)));
                websocket.into_iter().chain([(Vec::new(), forward(clusters))]).collect()
            }
        }
    }

    fn over_http1(self, name: &str) -> String {
        let is_http2 = self.clusters.iter().any(|it| it.name == name && it.protocol == UpstreamProtocol::H2c);
        if is_http2 { for_websockets(name) } else { name.to_owned() }
    }
}

fn route(prefix: &str, headers: Vec<HeaderMatcher>, action: route::Action) -> pb::Route {
    let path = match prefix.trim_end_matches('/') {
        "" => PathSpecifier::Prefix("/".to_owned()),
        segments => PathSpecifier::PathSeparatedPrefix(segments.to_owned()),
    };
    pb::Route {
        r#match: Some(RouteMatch { path_specifier: Some(path), headers, ..Default::default() }),
        action: Some(action),
        ..Default::default()
    }
}

fn header(name: &str, value: &str) -> HeaderMatcher {
    let value =
        StringMatcher { match_pattern: Some(MatchPattern::Exact(value.to_owned())), ignore_case: true };
    HeaderMatcher {
        name: name.to_owned(),
        header_match_specifier: Some(HeaderMatchSpecifier::StringMatch(value)),
        ..Default::default()
    }
}

fn redirect(port: u16, code: RedirectResponseCode) -> route::Action {
    route::Action::Redirect(RedirectAction {
        scheme_rewrite_specifier: Some(SchemeRewriteSpecifier::HttpsRedirect(true)),
        port_redirect: if port == HTTPS_PORT { 0 } else { port.into() },
        response_code: code.into(),
        ..Default::default()
    })
}

fn targets(clusters: &[(String, u32)]) -> ClusterSpecifier {
    if let [(only, _)] = clusters {
        return ClusterSpecifier::Cluster(only.clone());
    }
    let clusters = clusters.iter().map(|(name, weight)| ClusterWeight {
        name: name.clone(),
        weight: Some(wire::number(*weight)),
        ..Default::default()
    });
    ClusterSpecifier::WeightedClusters(WeightedCluster { clusters: clusters.collect(), ..Default::default() })
}

fn respond(status: u32) -> route::Action {
    route::Action::DirectResponse(DirectResponseAction { status, ..Default::default() })
}
