//! What a route does. One of the model's can take several of Envoy's, which are tried in order.

use envoy_types::pb::envoy::{
    config::{
        core::v3::RuntimeFractionalPercent,
        route::v3::{
            self as pb, DirectResponseAction, HeaderMatcher, RedirectAction, RouteAction, RouteMatch,
            WeightedCluster,
            redirect_action::{PathRewriteSpecifier, RedirectResponseCode, SchemeRewriteSpecifier},
            route,
            route_action::{ClusterSpecifier, HostRewriteSpecifier, RequestMirrorPolicy},
            route_match::PathSpecifier,
            weighted_cluster::ClusterWeight,
        },
    },
    r#type::{
        matcher::v3::string_matcher::MatchPattern,
        v3::{FractionalPercent, fractional_percent::DenominatorType},
    },
};

use super::{
    cluster::websocket_twin,
    edits,
    matcher::{self, header, in_any_case},
    retry, wire,
};
use crate::model::{Action, Branch, Cluster, Edits, Forward, MILLION, PathEdit, Route};

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;
const UNAVAILABLE: u16 = 503;

/// The part of a million that a branch takes. Envoy draws one number for each request, and holds that against
/// the fractions of routes and of mirrors alike.
type Slice = std::ops::Range<u32>;

/// What to do for the requests with these headers.
type Case = (Vec<HeaderMatcher>, route::Action);

/// `domain` is that of its virtual host.
pub fn routes(route: &Route, domain: Option<&str>) -> Vec<pb::Route> {
    let (matchers, mut all) = (matcher::matchers(&route.matches), Vec::new());
    for (branch, slice) in slices(&route.branches) {
        let edited = edits::applied(&branch.edits);
        let runtime_fraction = (slice.end < MILLION).then(|| fraction(slice.end));
        for (matcher, path) in matchers.iter().flat_map(|it| rewrites(it, branch.edits.path.as_ref())) {
            for (headers, action) in cases(branch, path.as_ref(), &slice, domain) {
                let headers = [matcher.headers.clone(), headers].concat();
                let matcher =
                    RouteMatch { headers, runtime_fraction: runtime_fraction.clone(), ..matcher.clone() };
                all.push(pb::Route { r#match: Some(matcher), action: Some(action), ..edited.clone() });
            }
        }
    }
    all
}

fn slices(branches: &[Branch]) -> impl Iterator<Item = (&Branch, Slice)> {
    let total = branches.iter().map(|it| u64::from(it.weight)).sum::<u64>().max(1);
    let scaled = move |sum: u64| u32::try_from(sum * u64::from(MILLION) / total).unwrap_or(MILLION);
    branches.iter().scan(0, move |sum, branch| {
        let start = std::mem::replace(sum, *sum + u64::from(branch.weight));
        Some((branch, scaled(start)..scaled(*sum)))
    })
}

fn fraction(numerator: u32) -> RuntimeFractionalPercent {
    let share = FractionalPercent { numerator, denominator: DenominatorType::Million.into() };
    RuntimeFractionalPercent { default_value: Some(share), runtime_key: String::new() }
}

/// A change to the path, in Envoy's terms: it swaps the very characters that matched.
enum Rewrite {
    Whole(String),
    Matched(String),
}

fn rewrites(matcher: &RouteMatch, edit: Option<&PathEdit>) -> Vec<(RouteMatch, Option<Rewrite>)> {
    let with = |path, rewrite: String| {
        (RouteMatch { path_specifier: Some(path), ..matcher.clone() }, Some(Rewrite::Matched(rewrite)))
    };
    let stem = match edit {
        None => return vec![(matcher.clone(), None)],
        Some(PathEdit::Whole(path)) => {
            return vec![(matcher.clone(), Some(Rewrite::Whole(path.to_string())))];
        }
        Some(PathEdit::Prefix(path)) => path.trim_end_matches('/'),
    };
    match matcher.path_specifier.clone() {
        Some(PathSpecifier::PathSeparatedPrefix(prefix)) if stem.is_empty() => vec![
            with(PathSpecifier::Prefix(format!("{prefix}/")), "/".into()),
            with(PathSpecifier::Path(prefix), "/".into()),
        ],
        Some(prefix @ PathSpecifier::PathSeparatedPrefix(_)) => vec![with(prefix, stem.into())],
        Some(root @ PathSpecifier::Prefix(_)) => vec![with(root, format!("{stem}/"))],
        _ => vec![(matcher.clone(), None)],
    }
}

fn cases(branch: &Branch, path: Option<&Rewrite>, slice: &Slice, domain: Option<&str>) -> Vec<Case> {
    match &branch.action {
        Action::Respond(status) => vec![(Vec::new(), respond(*status))],
        Action::Forward(forward) if forward.clusters.is_empty() => vec![(Vec::new(), respond(UNAVAILABLE))],
        Action::Forward(forward) => forwards(forward, &branch.edits, path, slice),
        // After a 301 a client repeats a POST as a GET.
        Action::RedirectToHttps { port } => {
            let other_than =
                |method| HeaderMatcher { invert_match: true, ..header(":method", in_any_case(method)) };
            let with = |status| route::Action::Redirect(redirect(true, *port, status));
            vec![(["GET", "HEAD"].map(other_than).into(), with(308)), (Vec::new(), with(301))]
        }
        &Action::Redirect { is_secure, port, status } => {
            let exact = domain.filter(|it| !it.starts_with('*'));
            let action = RedirectAction {
                host_redirect: branch.edits.host.as_deref().or(exact).unwrap_or_default().to_owned(),
                path_rewrite_specifier: path.map(|path| match path {
                    Rewrite::Whole(path) => PathRewriteSpecifier::PathRedirect(path.clone()),
                    Rewrite::Matched(prefix) => PathRewriteSpecifier::PrefixRewrite(prefix.clone()),
                }),
                ..redirect(is_secure, port, status)
            };
            // Envoy can replace the port of a Host that it copies, but cannot take it off.
            let with_port = (action.host_redirect.is_empty() && action.port_redirect == 0).then(|| {
                let has_port = header(":authority", matcher::pattern(MatchPattern::Contains(":".into())));
                let spelt_out = RedirectAction { port_redirect: port.into(), ..action.clone() };
                (vec![has_port], route::Action::Redirect(spelt_out))
            });
            with_port.into_iter().chain([(Vec::new(), route::Action::Redirect(action))]).collect()
        }
    }
}

fn forwards(forward: &Forward, edits: &Edits, path: Option<&Rewrite>, slice: &Slice) -> Vec<Case> {
    let mirror = |(cluster, share): &(Cluster, u32)| {
        let part = u64::from(slice.end - slice.start) * u64::from(*share) / u64::from(MILLION);
        RequestMirrorPolicy {
            cluster: cluster.name.to_string(),
            runtime_fraction: (*share < MILLION)
                .then(|| fraction(slice.start + u32::try_from(part).unwrap_or(0))),
            disable_shadow_host_suffix_append: true,
            ..Default::default()
        }
    };
    let mut action = RouteAction {
        // Zero means none; unset would mean 15 s.
        timeout: Some(wire::duration(forward.timeout.unwrap_or_default())),
        idle_timeout: Some(wire::duration(forward.idle_timeout)),
        retry_policy: forward.retry.as_ref().map(retry::as_asked),
        request_mirror_policies: forward.mirrors.iter().map(mirror).collect(),
        host_rewrite_specifier: edits
            .host
            .as_ref()
            .map(|it| HostRewriteSpecifier::HostRewriteLiteral(it.to_string())),
        ..Default::default()
    };
    match path {
        Some(Rewrite::Whole(path)) => action.path_rewrite = wire::literal(path),
        Some(Rewrite::Matched(prefix)) => action.prefix_rewrite.clone_from(prefix),
        None => {}
    }
    let to = |clusters| {
        route::Action::Route(RouteAction { cluster_specifier: Some(targets(clusters)), ..action.clone() })
    };
    let over_http1 = |(cluster, weight): &(Cluster, u32)| {
        (websocket_twin(cluster).unwrap_or_else(|| cluster.clone()), *weight)
    };
    let over_http1: Vec<_> = forward.clusters.iter().map(over_http1).collect();
    let websocket = (over_http1 != forward.clusters)
        .then(|| (vec![header("upgrade", in_any_case("websocket"))], to(&over_http1)));
    websocket.into_iter().chain([(Vec::new(), to(&forward.clusters))]).collect()
}

fn redirect(is_secure: bool, port: u16, status: u16) -> RedirectAction {
    let (scheme, usual) = if is_secure {
        (SchemeRewriteSpecifier::HttpsRedirect(true), HTTPS_PORT)
    } else {
        (SchemeRewriteSpecifier::SchemeRedirect("http".into()), HTTP_PORT)
    };
    let code = match status {
        301 => RedirectResponseCode::MovedPermanently,
        303 => RedirectResponseCode::SeeOther,
        307 => RedirectResponseCode::TemporaryRedirect,
        308 => RedirectResponseCode::PermanentRedirect,
        _ => RedirectResponseCode::Found,
    };
    RedirectAction {
        scheme_rewrite_specifier: Some(scheme),
        port_redirect: if port == usual { 0 } else { port.into() },
        response_code: code.into(),
        ..Default::default()
    }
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

fn respond(status: u16) -> route::Action {
    route::Action::DirectResponse(DirectResponseAction { status: status.into(), ..Default::default() })
}
