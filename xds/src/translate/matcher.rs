//! Which requests a route takes.

use envoy_types::pb::envoy::{
    config::route::v3::{
        HeaderMatcher, QueryParameterMatcher, RouteMatch,
        header_matcher::HeaderMatchSpecifier,
        query_parameter_matcher::QueryParameterMatchSpecifier,
        route_match::{GrpcRouteMatchOptions, PathSpecifier},
    },
    r#type::matcher::v3::{RegexMatcher, StringMatcher, regex_matcher, string_matcher::MatchPattern},
};

use super::wire;
use crate::{
    model::{Condition, Expression, Match, Path, Text},
    path::{exact_spellings, spellings},
};

/// One for each spelling of the path.
pub fn matchers(matches: &Match) -> Vec<RouteMatch> {
    let mut rest = RouteMatch::default();
    for condition in &matches.conditions {
        match condition {
            Condition::Grpc => rest.grpc = Some(GrpcRouteMatchOptions {}),
            Condition::Method(method) => rest.headers.push(header(":method", exact(method))),
            Condition::Header(name, value) => {
                rest.headers.push(header(if &**name == "host" { ":authority" } else { name }, text(value)));
            }
            Condition::Query(name, value) => rest.query_parameters.push(QueryParameterMatcher {
                name: name.to_string(),
                query_parameter_match_specifier: Some(QueryParameterMatchSpecifier::StringMatch(text(value))),
            }),
        }
    }
    let under = |prefix: String| {
        if prefix == "/" { PathSpecifier::Prefix(prefix) } else { PathSpecifier::PathSeparatedPrefix(prefix) }
    };
    let paths = match &matches.path {
        Path::Exact(path) => exact_spellings(path).into_iter().map(PathSpecifier::Path).collect(),
        Path::Prefix(prefix) => spellings(prefix).into_iter().map(under).collect(),
        Path::Expression(it) => vec![PathSpecifier::SafeRegex(expression(it))],
    };
    paths.into_iter().map(|path| RouteMatch { path_specifier: Some(path), ..rest.clone() }).collect()
}

pub fn header(name: &str, value: StringMatcher) -> HeaderMatcher {
    HeaderMatcher {
        name: name.to_owned(),
        header_match_specifier: Some(HeaderMatchSpecifier::StringMatch(value)),
        ..Default::default()
    }
}

pub fn in_any_case(value: &str) -> StringMatcher {
    StringMatcher { ignore_case: true, ..exact(value) }
}

pub fn text(text: &Text) -> StringMatcher {
    match text {
        Text::Exact(value) => exact(value),
        Text::Expression(it) => pattern(MatchPattern::SafeRegex(expression(it))),
    }
}

pub fn pattern(pattern: MatchPattern) -> StringMatcher {
    StringMatcher { match_pattern: Some(pattern), ignore_case: false }
}

fn exact(value: &str) -> StringMatcher {
    pattern(MatchPattern::Exact(value.to_owned()))
}

/// Its size was checked. Envoy's own limit is one that a UUID passes, and which nothing but RE2 can foretell.
#[expect(deprecated, reason = "the other way to lift the limit needs a new bootstrap")]
fn expression(expression: &Expression) -> RegexMatcher {
    let engine = regex_matcher::GoogleRe2 { max_program_size: Some(wire::number(u32::MAX)) };
    RegexMatcher {
        regex: expression.to_string(),
        engine_type: Some(regex_matcher::EngineType::GoogleRe2(engine)),
    }
}
