//! The filters of a rule or of one of its backends.

use std::collections::HashSet;

use marline_api::foreign::gateway as api;
use marline_xds::model::{
    Cors, Edits, HeaderEdit, HeaderName, HeaderValue, MILLION, Match, Path, PathEdit, Text,
};

use super::{
    bad,
    listener::parse_hostname,
    matches::{expression, parse},
    references::wrong_kind,
};
use crate::model::{Backend, Fault, Filters, GatewayProblem, Origin, Redirect, Role};

const ANSWERED_AT_ONCE: &str =
    "a redirect is answered at once, so there is nothing to rewrite, mirror or allow by CORS";
const FIXED_HEADER: &str = "this header frames the message or steers Envoy, so leave it as it is";

/// `None` if there are none. `mirror` follows a reference to a backend, with its share of a million.
pub(super) fn filters(
    all: &[api::Filter],
    origin_of: impl Fn(usize) -> Origin,
    matches: &[Match],
    mirror: &mut dyn FnMut(Origin, &api::ObjectRef, u32) -> Backend,
) -> Result<Option<Box<Filters>>, Fault> {
    let (mut filters, mut is_rewritten) = (Filters::default(), false);
    for (at, filter) in all.iter().enumerate() {
        let (origin, edits) = (origin_of(at), &mut filters.edits);
        match (&*filter.type_, filter) {
            ("RequestHeaderModifier", api::Filter { request_header_modifier: Some(it), .. }) => {
                let origin = origin.at("requestHeaderModifier");
                let (hosts, set): (Vec<_>, _) =
                    it.set.iter().cloned().partition(|it| it.name.eq_ignore_ascii_case("host"));
                if let Some(host) = hosts.first() {
                    is_rewritten = true;
                    edits.host = Some(authority(&origin, &host.value)?);
                }
                edits.request_headers.extend(headers(&origin, &api::HeaderModifier { set, ..it.clone() })?);
            }
            ("ResponseHeaderModifier", api::Filter { response_header_modifier: Some(it), .. }) => {
                edits.response_headers.extend(headers(&origin.at("responseHeaderModifier"), it)?);
            }
            ("RequestMirror", api::Filter { request_mirror: Some(it), .. }) => {
                let share = share(&origin.at("requestMirror"), it)?;
                filters.mirrors.push(mirror(origin.at("requestMirror.backendRef"), &it.backend_ref, share));
            }
            ("RequestRedirect", api::Filter { request_redirect: Some(it), .. }) => {
                let origin = origin.at("requestRedirect");
                filters.redirect = Some(redirect(&origin, it)?);
                rewrite(&origin, it.hostname.as_deref(), it.path.as_ref(), matches, edits)?;
            }
            ("URLRewrite", api::Filter { url_rewrite: Some(it), .. }) => {
                is_rewritten = true;
                rewrite(&origin.at("urlRewrite"), it.hostname.as_deref(), it.path.as_ref(), matches, edits)?;
            }
            ("CORS", api::Filter { cors: Some(it), .. }) => {
                edits.cors = Some(cors(&origin.at("cors"), it)?.into());
            }
            ("ExtensionRef", api::Filter { extension_ref: Some(it), .. }) => {
                return Err(wrong_kind(&origin.at("extensionRef"), Role::Filter, it.type_or("", "")));
            }
            (other, _) => {
                let fix = "use one of the standard channel's filters, with the field of its type";
                return Err(bad(&origin.at("type"), other, fix));
            }
        }
        if filters.redirect.is_some()
            && (is_rewritten || !filters.mirrors.is_empty() || filters.edits.cors.is_some())
        {
            return Err(origin.has(GatewayProblem::IncompatibleFilters(ANSWERED_AT_ONCE)));
        }
    }
    Ok((!all.is_empty()).then(|| filters.into()))
}

/// Whether a rule's filters can go before those of its backend at `origin`.
pub(super) fn combine(origin: &Origin, of_rule: &Filters, of_backend: &Filters) -> Result<(), Fault> {
    let Edits { host, path, cors, .. } = &of_rule.edits;
    let is_for_forwarding = host.is_some() || path.is_some() || cors.is_some() || !of_rule.mirrors.is_empty();
    let why = if of_backend.redirect.is_some() && is_for_forwarding {
        ANSWERED_AT_ONCE
    } else if path.is_some() && of_backend.edits.path.is_some() {
        "the rule changes the path, so its backend cannot change it again"
    } else {
        return Ok(());
    };
    Err(origin.clone().has(GatewayProblem::IncompatibleFilters(why)))
}

fn headers(origin: &Origin, spec: &api::HeaderModifier) -> Result<Vec<HeaderEdit>, Fault> {
    let name = |text: &str| {
        Some(parse::<HeaderName>(origin, text)?)
            .filter(HeaderName::is_editable)
            .ok_or_else(|| bad(origin, text, FIXED_HEADER))
    };
    let removed = spec.remove.iter().map(|it| Ok(HeaderEdit::Remove(name(it)?)));
    let set = firsts(&spec.set).map(|it| Ok(HeaderEdit::Set(name(&it.name)?, parse(origin, &it.value)?)));
    let added = firsts(&spec.add).map(|it| Ok(HeaderEdit::Add(name(&it.name)?, parse(origin, &it.value)?)));
    removed.chain(set).chain(added).collect()
}

/// Of several entries for one header, only the first counts.
fn firsts(all: &[api::Header]) -> impl Iterator<Item = &api::Header> {
    let mut seen = HashSet::new();
    all.iter().filter(move |it| seen.insert(it.name.to_ascii_lowercase()))
}

fn authority(origin: &Origin, text: &str) -> Result<HeaderValue, Fault> {
    let is_valid =
        !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._:[]".contains(&it));
    if is_valid { parse(origin, text) } else { Err(bad(origin, text, "use a host, with or without a port")) }
}

fn share(origin: &Origin, spec: &api::Mirror) -> Result<u32, Fault> {
    let (part, whole) = match (spec.percent, &spec.fraction) {
        (None, None) => (1, 1),
        (Some(percent), None) => (percent, 100),
        (None, Some(it)) => (it.numerator, it.denominator.unwrap_or(100)),
        (Some(_), Some(_)) => return Err(bad(origin, "fraction", "give percent or fraction, and not both")),
    };
    let share = (u64::from(part) * u64::from(MILLION)).checked_div(whole.into()).filter(|_| part <= whole);
    share
        .and_then(|it| it.try_into().ok())
        .ok_or_else(|| bad(origin, &format!("{part}/{whole}"), "use a share from none to all"))
}

fn redirect(origin: &Origin, spec: &api::Redirect) -> Result<Redirect, Fault> {
    let is_secure = match spec.scheme.as_deref() {
        None => None,
        Some(scheme @ ("http" | "https")) => Some(scheme == "https"),
        Some(other) => return Err(bad(origin, other, "use http or https")),
    };
    match (spec.status_code.unwrap_or(302), spec.port) {
        (_, Some(0)) => Err(bad(origin, "0", "use a port from 1 to 65535")),
        (status @ (301..=303 | 307 | 308), port) => Ok(Redirect { is_secure, port, status }),
        (other, _) => Err(bad(origin, &other, "use 301, 302, 303, 307 or 308")),
    }
}

fn rewrite(
    origin: &Origin,
    hostname: Option<&str>,
    path: Option<&api::PathModifier>,
    matches: &[Match],
    edits: &mut Edits,
) -> Result<(), Fault> {
    if let Some(hostname) = hostname {
        edits.host = Some(authority(origin, &parse_hostname(origin, hostname)?)?);
    }
    let Some(path) = path else { return Ok(()) };
    let replacement = |text: &str| parse(origin, if text.is_empty() { "/" } else { text });
    edits.path = Some(match (&*path.type_, &path.replace_full_path, &path.replace_prefix_match) {
        ("ReplaceFullPath", Some(whole), None) => PathEdit::Whole(replacement(whole)?),
        ("ReplacePrefixMatch", None, Some(prefix))
            if matches.iter().all(|it| matches!(it.path, Path::Prefix(_))) =>
        {
            PathEdit::Prefix(replacement(prefix)?)
        }
        (other, ..) => {
            let fix =
                "use ReplaceFullPath, or ReplacePrefixMatch in a rule of PathPrefix matches, with its field";
            return Err(bad(origin, other, fix));
        }
    });
    Ok(())
}

fn cors(origin: &Origin, spec: &api::Cors) -> Result<Cors, Fault> {
    let source = |text: &String| {
        let lower = text.to_ascii_lowercase();
        // A browser leaves out its scheme's own port.
        let usual = if lower.starts_with("https:") { ":443" } else { ":80" };
        let text = lower.strip_suffix(usual).unwrap_or(&lower);
        if !text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.:/*".contains(&it)) {
            return Err(bad(
                origin,
                text,
                "use an origin such as https://www.example.com or https://*.example.com",
            ));
        }
        if text == "*" || !text.contains('*') {
            return Ok(Text::Exact(text.into()));
        }
        expression(origin, &text.replace('.', r"\.").replace('*', "[^/:]+")).map(Text::Expression)
    };
    let list = |all: &[String]| {
        parse(origin, &if all.iter().any(|it| it == "*") { "*".into() } else { all.join(", ") })
    };
    // With credentials, a browser takes * for the name of a header.
    let exposed: Vec<_> =
        spec.expose_headers.iter().filter(|it| !spec.allow_credentials || *it != "*").cloned().collect();
    Ok(Cors {
        origins: spec.allow_origins.iter().map(source).collect::<Result<_, _>>()?,
        methods: list(&spec.allow_methods)?,
        headers: list(&spec.allow_headers)?,
        exposed_headers: list(&exposed)?,
        max_age: spec.max_age.unwrap_or(5),
        allows_credentials: spec.allow_credentials,
    })
}
