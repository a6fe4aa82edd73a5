//! The matches of an HTTPRoute's or a GRPCRoute's rule.

use std::collections::HashSet;

use marline_api::foreign::gateway::{self as api, Method};
use marline_xds::model::{Condition, Expression, HeaderName, Match, Path, Text, UrlPath};

use super::bad;
use crate::model::{Fault, GatewayProblem, Kind, Origin};

/// CONNECT has no path to match.
const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "TRACE", "PATCH"];
const MAX_QUERY_NAME: usize = 256;

pub(super) fn matches(origin: &Origin, spec: &api::Match) -> Result<Match, Fault> {
    let (is_grpc, mut conditions) = (origin.object.kind() == Kind::GRPCRoute, Vec::new());
    let path = match (&spec.method, is_grpc) {
        (None, true) => Path::Prefix("/".into()),
        (Some(Method::Grpc(method)), true) => grpc_path(&origin.at("method"), method)?,
        (None, false) => path(&origin.at("path"), spec.path.as_ref())?,
        (Some(Method::Http(method)), false) => {
            let known = METHODS.into_iter().find(|it| it == method);
            let fix = "use GET, HEAD, POST, PUT, DELETE, OPTIONS, TRACE or PATCH";
            conditions.push(Condition::Method(known.ok_or_else(|| bad(&origin.at("method"), method, fix))?));
            path(&origin.at("path"), spec.path.as_ref())?
        }
        (Some(_), _) => return Err(bad(origin, "method", "write it as this kind of route has it")),
    };
    if is_grpc && (spec.path.is_some() || !spec.query_params.is_empty()) {
        return Err(bad(origin, "path", "a GRPCRoute matches only a method and headers"));
    }
    conditions.extend(is_grpc.then_some(Condition::Grpc));
    // Of several conditions on one name, only the first counts.
    let (mut seen, at) = (HashSet::new(), origin.at("headers"));
    for header in spec.headers.iter().filter(|it| seen.insert(it.name.to_ascii_lowercase())) {
        conditions.push(Condition::Header(parse::<HeaderName>(&at, &header.name)?, text(&at, header)?));
    }
    let (mut seen, at) = (HashSet::new(), origin.at("queryParams"));
    for parameter in spec.query_params.iter().filter(|it| seen.insert(&it.name)) {
        if !(1..=MAX_QUERY_NAME).contains(&parameter.name.len()) {
            return Err(bad(&at, &parameter.name, "use a name of up to 256 characters"));
        }
        conditions.push(Condition::Query(parameter.name.as_str().into(), text(&at, parameter)?));
    }
    Ok(Match { path, conditions: conditions.into() })
}

pub(super) fn parse<T: std::str::FromStr<Err = &'static str>>(
    origin: &Origin,
    text: &str,
) -> Result<T, Fault> {
    text.parse().map_err(|fix| bad(origin, text, fix))
}

pub(super) fn expression(origin: &Origin, text: &str) -> Result<Expression, Fault> {
    text.parse().map_err(|error| origin.clone().has(GatewayProblem::BadExpression(error)))
}

fn path(origin: &Origin, spec: Option<&api::Condition>) -> Result<Path, Fault> {
    let value = spec.and_then(|it| it.value.as_deref()).unwrap_or("/");
    match spec.and_then(|it| it.type_.as_deref()).unwrap_or("PathPrefix") {
        "PathPrefix" => Ok(Path::Prefix((*parse::<UrlPath>(origin, value)?).into())),
        "Exact" => parse(origin, value).map(Path::Exact),
        "RegularExpression" => expression(origin, value).map(Path::Expression),
        other => Err(bad(origin, other, "use Exact, PathPrefix or RegularExpression")),
    }
}

fn text(origin: &Origin, spec: &api::Condition) -> Result<Text, Fault> {
    let value = spec.value.as_deref().unwrap_or_default();
    match spec.type_.as_deref().unwrap_or("Exact") {
        "Exact" => Ok(Text::Exact(value.into())),
        "RegularExpression" => expression(origin, value).map(Text::Expression),
        other => Err(bad(origin, other, "use Exact or RegularExpression")),
    }
}

/// A call's path is `/service/method`.
fn grpc_path(origin: &Origin, spec: &api::GrpcMethod) -> Result<Path, Fault> {
    let (service, method) = (spec.service.as_deref(), spec.method.as_deref());
    match (spec.type_.as_deref().unwrap_or("Exact"), service, method) {
        (_, None, None) => Err(bad(origin, "{}", "name a service, a method or both")),
        ("Exact", ..) => {
            let is_name = |it: &&str| {
                !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric() || b"._".contains(&it))
            };
            if let Some(name) = service.into_iter().chain(method).find(|it| !is_name(it)) {
                return Err(bad(origin, name, "use letters, digits, dots and underscores"));
            }
            // Protobuf allows a leading dot, which is not sent.
            match (service.map(|it| it.trim_start_matches('.')), method.unwrap_or_default()) {
                (Some(service), "") => {
                    Ok(Path::Prefix((*parse::<UrlPath>(origin, &format!("/{service}"))?).into()))
                }
                (Some(service), method) => parse(origin, &format!("/{service}/{method}")).map(Path::Exact),
                (None, method) => expression(origin, &format!("/[^/]+/{}", method.replace('.', r"\.")))
                    .map(Path::Expression),
            }
        }
        ("RegularExpression", ..) => {
            let part = |text: Option<&str>| {
                let text = expression(origin, text.unwrap_or("[^/]+"))?;
                // Within the whole path, an anchor would never match.
                let text = text.strip_prefix('^').unwrap_or(&text);
                Ok::<_, Fault>(
                    text.strip_suffix('$').filter(|it| !it.ends_with('\\')).unwrap_or(text).to_owned(),
                )
            };
            expression(origin, &format!("/(?:{})/(?:{})", part(service)?, part(method)?))
                .map(Path::Expression)
        }
        (other, ..) => Err(bad(origin, other, "use Exact or RegularExpression")),
    }
}
