//! Taking the port off `Host`, on the port that redirects, for all but the routes that must keep it.
//!
//! The manager's own setting knows no exceptions, and no other filter may change that header.

use envoy_types::{
    pb::{
        envoy::{
            config::{core::v3::TypedExtensionConfig, route::v3::Route},
            extensions::{
                common::matching::v3::ExtensionWithMatcher,
                filters::{
                    common::matcher::action::v3::SkipFilter,
                    http::lua::v3::{LuaPerRoute, lua_per_route::Override},
                },
            },
            r#type::matcher::v3::HttpRequestHeaderMatchInput,
        },
        google::protobuf::Any,
        xds::r#type::matcher::v3::{
            StringMatcher,
            matcher::matcher_list::{
                Predicate,
                predicate::{MatchType, single_predicate},
            },
            string_matcher::MatchPattern,
        },
    },
    util::pack_any,
};
use prost::Message;

use super::wire;

const NAME: &str = "host-port";
const SCRIPT: &str = r#"function envoy_on_request(request)
  local headers = request:headers()
  headers:replace(":authority", (headers:get(":authority"):gsub(":%d*$", "")))
end"#;

/// The script runs only for a `Host` with a colon.
pub fn filter() -> (&'static str, Any) {
    let script = pack_any(wire::lua(SCRIPT.into()));
    let colon = StringMatcher { match_pattern: Some(MatchPattern::Contains(":".into())), ignore_case: false };
    let has_port = wire::predicate(
        HttpRequestHeaderMatchInput { header_name: ":authority".into() },
        single_predicate::Matcher::ValueMatch(colon),
    );
    let has_none = Predicate { match_type: Some(MatchType::NotMatcher(Box::new(has_port))) };
    let filter = ExtensionWithMatcher {
        xds_matcher: Some(wire::when(has_none, wire::action(SkipFilter {}))),
        extension_config: Some(TypedExtensionConfig { name: NAME.into(), typed_config: Some(script) }),
        ..Default::default()
    };
    (NAME, pack_any(filter))
}

/// The encoded field with which a route turns the script off. A sharded chain's filters are made before its route is
/// known, so the filter itself cannot be left out.
pub fn exemption() -> Vec<u8> {
    let off = pack_any(LuaPerRoute { r#override: Some(Override::Disabled(true)), ..Default::default() });
    Route { typed_per_filter_config: [(NAME.to_owned(), off)].into(), ..Default::default() }.encode_to_vec()
}
