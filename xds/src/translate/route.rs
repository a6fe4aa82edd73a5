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

use prost::Message;

use super::{
    Context, access_log, cluster::websocket_twin, forwarded, guard, http::FILTER_SETTINGS, retry, wire,
};
use crate::{
    model::{self, Action, Cluster, Traffic},
    path::spellings,
    resource::Encoded,
};

const ANY_HOST: &str = "*";
const HTTPS_PORT: u16 = 443;
const MISDIRECTED: u32 = 421;
const UNAVAILABLE: u32 = 503;

/// A table with no hosts yet.
pub fn table(name: &str, external_port: u16, traffic: &Traffic) -> Encoded {
    let own = RouteConfiguration {
        name: name.to_owned(),
        ignore_port_in_host_matching: true,
        request_headers_to_add: forwarded::headers(external_port, !traffic.forwarded_headers_from.is_empty()),
        ..Default::default()
    };
    Encoded::join([&Encoded::new(&own), &FILTER_SETTINGS])
}

/// The table of one server name. Any other `Host` is told to open a connection of its own, where its own
/// certificates apply.
pub fn secure_table(
    context: Context<'_>,
    served: &[model::VirtualHost],
    misdirected: &[String],
    external_port: u16,
) -> Encoded {
    let others = VirtualHost {
        name: "misdirected".to_owned(),
        domains: misdirected.iter().cloned().chain([ANY_HOST.to_owned()]).collect(),
        routes: vec![route("/", Vec::new(), respond(MISDIRECTED))],
        ..Default::default()
    };
    let others = RouteConfiguration { virtual_hosts: vec![others], ..Default::default() }.encode_to_vec();
    let own = served.iter().flat_map(|host| virtual_host(context, host)).chain(others).collect();
    Encoded::join([&table(context.id, external_port, context.traffic), &Encoded::of(own)])
}

/// A fragment's part of a plain port's table.
pub fn plain_host(context: Context<'_>, host: &model::VirtualHost) -> Encoded {
    Encoded::of(virtual_host(context, host))
}

/// One host for many tenants' names.
pub fn redirects(domains: &[&str], port: u16) -> Encoded {
    let routes = cases(&Action::RedirectToHttps { port }).into_iter();
    let host = VirtualHost {
        name: "redirects".to_owned(),
        domains: domains.iter().map(|&domain| domain.to_owned()).collect(),
        routes: routes.map(|(headers, action)| route("/", headers, action)).collect(),
        ..Default::default()
    };
    Encoded::new(&RouteConfiguration { virtual_hosts: vec![host], ..Default::default() })
}

/// Encoded as a field of a table. It is put together by field number because of the routes' metadata.
fn virtual_host(context: Context<'_>, host: &model::VirtualHost) -> Vec<u8> {
    let object = context.owner.map_or("", |owner| &owner.name);
    let domains = vec![host.domain.as_deref().unwrap_or(ANY_HOST).to_owned()];
    let mut bytes =
        VirtualHost { name: context.id.to_string(), domains, ..Default::default() }.encode_to_vec();
    for each in &host.routes {
        let metadata = access_log::route_metadata(context, &each.prefix).unwrap_or_default();
        for prefix in spellings(&each.prefix) {
            for (headers, action) in cases(&each.action) {
                let own =
                    pb::Route { name: object.to_owned(), ..route(&prefix, headers, action) }.encode_to_vec();
                bytes.extend(wire::field(3, &[&own[..], &metadata].concat()));
            }
        }
    }
    let forwards = host.routes.iter().any(|route| matches!(route.action, Action::Forward { .. }));
    let rest = VirtualHost {
        retry_policy: forwards.then(retry::policy),
        typed_per_filter_config: host.allowed_sources.as_deref().map(guard::allow_only).into_iter().collect(),
        ..Default::default()
    };
    bytes.extend(rest.encode_to_vec());
    bytes.extend(access_log::host_metadata(context).unwrap_or_default());
    wire::field(2, &bytes)
}

/// What to do for the requests with these headers, tried in order.
fn cases(action: &Action) -> Vec<(Vec<HeaderMatcher>, route::Action)> {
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
        Action::Forward { clusters, .. } if clusters.is_empty() => vec![(Vec::new(), respond(UNAVAILABLE))],
        Action::Forward { clusters, timeout, idle_timeout } => {
            let forward = |clusters: &[(Cluster, u32)]| {
                route::Action::Route(RouteAction {
                    cluster_specifier: Some(targets(clusters)),
                    // Zero means none; unset would mean 15 s.
                    timeout: Some(wire::duration(timeout.unwrap_or_default())),
                    idle_timeout: Some(wire::duration(*idle_timeout)),
                    ..Default::default()
                })
            };
            let over_http1 = |(cluster, weight): &(Cluster, u32)| {
                (websocket_twin(cluster).unwrap_or_else(|| cluster.clone()), *weight)
            };
            let over_http1: Vec<_> = clusters.iter().map(over_http1).collect();
            let websocket = (over_http1 != *clusters)
                .then(|| (vec![header("upgrade", "websocket")], forward(&over_http1)));
            websocket.into_iter().chain([(Vec::new(), forward(clusters))]).collect()
        }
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

fn targets(clusters: &[(Cluster, u32)]) -> ClusterSpecifier {
    if let [(only, _)] = clusters {
        return ClusterSpecifier::Cluster(only.name.to_string());
    }
    let clusters = clusters.iter().map(|(cluster, weight)| ClusterWeight {
        name: cluster.name.to_string(),
        weight: Some(wire::number(*weight)),
        ..Default::default()
    });
    ClusterSpecifier::WeightedClusters(WeightedCluster { clusters: clusters.collect(), ..Default::default() })
}

fn respond(status: u32) -> route::Action {
    route::Action::DirectResponse(DirectResponseAction { status, ..Default::default() })
}
