//! The small messages that every resource type uses.

use std::{net::SocketAddr, time::Duration};

use envoy_types::{
    pb::{
        envoy::{
            config::core::v3::{
                Address, AggregatedConfigSource, ApiVersion, ConfigSource, HeaderValue, HeaderValueOption,
                SocketAddress, address,
                config_source::ConfigSourceSpecifier,
                header_value_option::HeaderAppendAction,
                socket_address::{PortSpecifier, Protocol},
            },
            r#type::matcher::v3::{RegexMatcher, StringMatcher, string_matcher::MatchPattern},
        },
        google::protobuf::{self, BoolValue, UInt32Value},
        xds::{
            core::v3::TypedExtensionConfig,
            r#type::matcher::v3::matcher::{OnMatch, on_match},
        },
    },
    util::pack_any,
};
use prost::{Message, Name};

pub const TRUE: Option<BoolValue> = Some(BoolValue { value: true });

pub fn number(value: u32) -> UInt32Value {
    UInt32Value { value }
}

pub fn duration(duration: Duration) -> protobuf::Duration {
    protobuf::Duration {
        seconds: duration.as_secs().try_into().unwrap_or(i64::MAX),
        nanos: duration.subsec_nanos().cast_signed(),
    }
}

/// "Ask the stream that this came on, and wait." An Envoy that gave up would be ready with nothing to serve.
pub fn ads() -> ConfigSource {
    ConfigSource { initial_fetch_timeout: Some(duration(Duration::ZERO)), ..ads_for_secrets() }
}

/// This must never change: Envoy knows a secret by its name and source, and does not ask again for a name that
/// it holds from another source. So it gives up after 15 s, and the route tables go last to make it wait.
pub fn ads_for_secrets() -> ConfigSource {
    ConfigSource {
        resource_api_version: ApiVersion::V3.into(),
        config_source_specifier: Some(ConfigSourceSpecifier::Ads(AggregatedConfigSource {})),
        ..Default::default()
    }
}

pub fn address(address: SocketAddr, protocol: Protocol) -> Address {
    let socket = SocketAddress {
        protocol: protocol.into(),
        address: address.ip().to_string(),
        port_specifier: Some(PortSpecifier::PortValue(address.port().into())),
        ipv4_compat: address.is_ipv6() && address.ip().is_unspecified(),
        ..Default::default()
    };
    Address { address: Some(address::Address::SocketAddress(socket)) }
}

/// Matches whole values. Envoy refuses an expression that compiles to more than 100 instructions.
pub fn regex(expression: &str) -> StringMatcher {
    let regex = RegexMatcher { regex: expression.to_owned(), ..Default::default() };
    StringMatcher { match_pattern: Some(MatchPattern::SafeRegex(regex)), ..Default::default() }
}

/// Sets a header. `format` is one of Envoy's format strings, and so never a tenant's text.
pub fn header(name: &str, format: &str) -> HeaderValueOption {
    HeaderValueOption {
        header: Some(HeaderValue { key: name.to_owned(), value: format.to_owned(), ..Default::default() }),
        append_action: HeaderAppendAction::OverwriteIfExistsOrAdd.into(),
        ..Default::default()
    }
}

/// An input or action of a matcher.
pub fn extension<M: Message + Name>(config: M) -> TypedExtensionConfig {
    TypedExtensionConfig { name: M::NAME.to_owned(), typed_config: Some(pack_any(config)) }
}

pub fn action<M: Message + Name>(config: M) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Action(extension(config))), ..Default::default() }
}
