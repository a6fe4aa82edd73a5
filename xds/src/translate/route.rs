//! Route tables and their virtual hosts.

use envoy_types::pb::envoy::config::route::v3::{
    self as pb, DirectResponseAction, RedirectAction, RouteAction, RouteConfiguration, RouteMatch,
    VirtualHost, WeightedCluster, redirect_action::SchemeRewriteSpecifier, route,
    route_action::ClusterSpecifier, route_match::PathSpecifier, weighted_cluster::ClusterWeight,
};

use super::wire;
use crate::{Action, Route, resource::Encoded};

const ANY_HOST: &str = "*";
const HTTPS_PORT: u16 = 443;
const MISDIRECTED: u32 = 421;
const UNAVAILABLE: u32 = 503;

/// A table with no hosts yet.
pub fn table(name: &str) -> RouteConfiguration {
    RouteConfiguration { name: name.to_owned(), ignore_port_in_host_matching: true, ..Default::default() }
}

/// One site's part of a plain port's table.
pub fn plain_host(site: &str, hostname: Option<&str>, routes: &[Route]) -> Encoded {
    let virtual_hosts = vec![virtual_host(site, hostname.unwrap_or(ANY_HOST), routes)];
    Encoded::new(&RouteConfiguration { virtual_hosts, ..Default::default() })
}

/// The table of one server name. Any other `Host` is told to open a connection of its own, where its own
/// certificates apply.
pub fn secure_table(site: &str, hostname: &str, except: &[String], routes: &[Route]) -> Encoded {
    let misdirected = VirtualHost {
        name: "misdirected".to_owned(),
        domains: except.iter().cloned().chain([ANY_HOST.to_owned()]).collect(),
        routes: vec![route("/", respond(MISDIRECTED))],
        ..Default::default()
    };
    let virtual_hosts = vec![virtual_host(site, hostname, routes), misdirected];
    Encoded::new(&RouteConfiguration { virtual_hosts, ..table(site) })
}

fn virtual_host(site: &str, domain: &str, routes: &[Route]) -> VirtualHost {
    VirtualHost {
        name: site.to_owned(),
        domains: vec![domain.to_owned()],
        routes: routes.iter().map(|each| route(&each.prefix, action(&each.action))).collect(),
        ..Default::default()
    }
}

fn route(prefix: &str, action: route::Action) -> pb::Route {
    let path = match prefix.trim_end_matches('/') {
        "" => PathSpecifier::Prefix("/".to_owned()),
        segments => PathSpecifier::PathSeparatedPrefix(segments.to_owned()),
    };
    pb::Route {
        r#match: Some(RouteMatch { path_specifier: Some(path), ..Default::default() }),
        action: Some(action),
        ..Default::default()
    }
}

fn action(action: &Action) -> route::Action {
    match action {
        Action::RedirectToHttps { port } => route::Action::Redirect(RedirectAction {
            scheme_rewrite_specifier: Some(SchemeRewriteSpecifier::HttpsRedirect(true)),
            port_redirect: if *port == HTTPS_PORT { 0 } else { (*port).into() },
            ..Default::default()
        }),
        Action::Forward { clusters, .. } if clusters.is_empty() => respond(UNAVAILABLE),
        Action::Forward { clusters, timeout, idle_timeout } => route::Action::Route(RouteAction {
            cluster_specifier: Some(targets(clusters)),
            // Zero means none; unset would mean 15 s.
            timeout: Some(wire::duration(timeout.unwrap_or_default())),
            idle_timeout: Some(wire::duration(*idle_timeout)),
            ..Default::default()
        }),
    }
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
