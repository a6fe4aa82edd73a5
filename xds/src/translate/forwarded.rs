//! The headers that tell a backend who the client is. None of the client's own gets through, unless it is a
//! trusted proxy.

use envoy_types::{
    pb::envoy::{
        config::{
            common::mutation_rules::v3::{
                HeaderMutation,
                header_mutation::{Action, RemoveOnMatch},
            },
            core::v3::{HeaderValueOption, TypedExtensionConfig, header_value_option::HeaderAppendAction},
        },
        extensions::{
            filters::http::header_mutation::v3::{self as in_filter, HeaderMutationPerRoute, Mutations},
            filters::network::http_connection_manager::v3::HttpConnectionManager,
            http::early_header_mutation::header_mutation::v3 as early,
            http::original_ip_detection::xff::v3::{XffConfig, XffTrustedCidrs},
        },
        r#type::matcher::v3::{StringMatcher, string_matcher::MatchPattern},
    },
    util::pack_any,
};

use envoy_types::pb::google::protobuf::BoolValue;
use ipnet::IpNet;

use super::{http::Filter, wire};

/// The families in which Envoy writes headers itself. They are cleared before it does.
const ENVOYS_OWN: [&str; 2] = ["x-forwarded-", "x-envoy-"];

/// The rest, as whole names. Frameworks read `_` and `.` as `-`, so here `~` stands for any separator, and `^`
/// for any but `-`. There are several because Envoy limits the size of each.
const CLAIMS: [&str; 7] = [
    "x(?:^(?:forwarded|envoy)~|-(?:forwarded|envoy)^).*|x~forwarded|forwarded(?:~for.*)?",
    ".*(?:client|real|connecting|originating|remote|user|viewer|source)~?(?:ip(?:v6)?|addr(?:ess)?)",
    "x~(?:original~(?:forwarded.*|for|host|proto|ur[il]|method)|rewrite~url|host|(?:url~)?scheme)",
    "(?:x~)?(?:ssl~(?:client|cert).*|client~(?:cert.*|dn|verify)|arr~(?:clientcert|ssl)|tls~client.*)",
    "(?:x~)?(?:remote~(?:user|groups?|email|name|host|extra.*)|auth~request~.*|webauth~.*)",
    "x~(?:amzn~(?:mtls|oidc)|ms~client~principal|goog~authenticated).*",
    "proxy|x~authenticated~user.*|front~end~https|cloudfront~forwarded.*",
];

pub fn early_mutation() -> TypedExtensionConfig {
    clear(&ENVOYS_OWN)
}

/// The manager for connections from `proxies`. It keeps their `x-forwarded-*`, and takes for the client the last
/// address in `x-forwarded-for` that is not one of theirs.
pub fn trusting(manager: HttpConnectionManager, proxies: &[IpNet]) -> HttpConnectionManager {
    let detection = XffConfig {
        xff_trusted_cidrs: Some(XffTrustedCidrs { cidrs: wire::ranges(proxies) }),
        skip_xff_append: Some(BoolValue { value: false }),
        ..Default::default()
    };
    let detection = TypedExtensionConfig { name: "xff".to_owned(), typed_config: Some(pack_any(detection)) };
    HttpConnectionManager {
        original_ip_detection_extensions: vec![detection],
        early_header_mutation_extensions: vec![clear(&ENVOYS_OWN[1..])],
        ..manager
    }
}

fn clear(families: &[&str]) -> TypedExtensionConfig {
    let remove_family = |&prefix: &&str| {
        remove(StringMatcher {
            match_pattern: Some(MatchPattern::Prefix(prefix.to_owned())),
            ..Default::default()
        })
    };
    let config = early::HeaderMutation { mutations: families.iter().map(remove_family).collect() };
    TypedExtensionConfig { name: "forwarded".to_owned(), typed_config: Some(pack_any(config)) }
}

pub fn filter() -> Filter {
    let removals = CLAIMS.map(|names| remove(wire::regex(&expression(names))));
    let mutations = Mutations { request_mutations: removals.into(), ..Default::default() };
    Filter {
        name: "forwarded",
        idle: pack_any(in_filter::HeaderMutation::default()),
        in_table: pack_any(HeaderMutationPerRoute { mutations: Some(mutations.clone()) }),
        whole: pack_any(in_filter::HeaderMutation { mutations: Some(mutations), ..Default::default() }),
    }
}

/// What a route table adds to Envoy's own `x-forwarded-for` and `x-forwarded-proto`.
pub fn headers(external_port: u16, trusts_proxies: bool) -> Vec<HeaderValueOption> {
    // Only a trusted proxy's can be left by now.
    let action = if trusts_proxies {
        HeaderAppendAction::AddIfAbsent
    } else {
        HeaderAppendAction::OverwriteIfExistsOrAdd
    };
    let unless_sent = |header| HeaderValueOption { append_action: action.into(), ..header };
    vec![
        wire::header("x-real-ip", "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"),
        unless_sent(wire::header("x-forwarded-host", "%REQ(:AUTHORITY)%")),
        unless_sent(wire::header("x-forwarded-port", &external_port.to_string())),
    ]
}

/// Names are in lower case by now. `\C`, any byte, compiles to far less than `.` does.
fn expression(names: &str) -> String {
    names.replace(".*", r"\C*").replace('^', r"[!-,.\x5e-`|\x7e]").replace('~', r"[!-.\x5e-`|\x7e]")
}

fn remove(names: StringMatcher) -> HeaderMutation {
    HeaderMutation { action: Some(Action::RemoveOnMatch(RemoveOnMatch { key_matcher: Some(names) })) }
}
