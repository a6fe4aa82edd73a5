//! The small messages that every resource type uses.

use std::{net::SocketAddr, time::Duration};

use envoy_types::{
    pb::{
        envoy::{
            config::core::v3::{
                Address, AggregatedConfigSource, ApiVersion, CidrRange, ConfigSource, DataSource,
                HeaderValue, HeaderValueOption, SocketAddress, TransportSocket, address,
                config_source::ConfigSourceSpecifier,
                data_source::Specifier,
                header_value_option::HeaderAppendAction,
                socket_address::{PortSpecifier, Protocol},
                transport_socket,
            },
            config::listener::v3::{Filter, ListenerFilter, filter, listener_filter},
            extensions::filters::http::lua::v3::Lua,
            r#type::matcher::v3::{RegexMatcher, StringMatcher, string_matcher::MatchPattern},
        },
        google::protobuf::{self, Any, BoolValue, Struct, UInt32Value, Value, value},
        xds::{
            core::v3::TypedExtensionConfig,
            r#type::matcher::v3::{
                Matcher,
                matcher::{
                    MatcherList, MatcherType, OnMatch,
                    matcher_list::{
                        FieldMatcher, Predicate,
                        predicate::{MatchType, SinglePredicate, single_predicate},
                    },
                    on_match,
                },
            },
        },
    },
    util::pack_any,
};
use ipnet::IpNet;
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

/// A tenant's text, as a format string that stands for itself.
pub fn literal(text: &str) -> String {
    text.replace('%', "%%")
}

/// An input or action of a matcher.
pub fn extension<M: Message + Name>(config: M) -> TypedExtensionConfig {
    TypedExtensionConfig { name: M::NAME.to_owned(), typed_config: Some(pack_any(config)) }
}

pub fn action<M: Message + Name>(config: M) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Action(extension(config))), ..Default::default() }
}

pub fn predicate<M: Message + Name>(input: M, matcher: single_predicate::Matcher) -> Predicate {
    let single = SinglePredicate { input: Some(extension(input)), matcher: Some(matcher) };
    Predicate { match_type: Some(MatchType::SinglePredicate(single)) }
}

pub fn when(predicate: Predicate, then: OnMatch) -> Matcher {
    let matchers = vec![FieldMatcher { predicate: Some(predicate), on_match: Some(then) }];
    Matcher { matcher_type: Some(MatcherType::MatcherList(MatcherList { matchers })), on_no_match: None }
}

pub fn filter<M: Message + Name>(config: M) -> Filter {
    Filter { name: M::NAME.to_owned(), config_type: Some(filter::ConfigType::TypedConfig(pack_any(config))) }
}

pub fn listener_filter<M: Message + Name>(config: M) -> ListenerFilter {
    let config_type = Some(listener_filter::ConfigType::TypedConfig(pack_any(config)));
    ListenerFilter { name: M::NAME.to_owned(), config_type, ..Default::default() }
}

pub fn transport<M: Message + Name>(name: &str, config: M) -> TransportSocket {
    TransportSocket {
        name: name.to_owned(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(pack_any(config))),
    }
}

/// Envoy refuses a whole listener over one network that is listed twice, so they are merged.
pub fn ranges(networks: &[IpNet]) -> Vec<CidrRange> {
    let range = |net: IpNet| CidrRange {
        address_prefix: net.network().to_string(),
        prefix_len: Some(number(net.prefix_len().into())),
    };
    IpNet::aggregate(&networks.to_vec()).into_iter().map(range).collect()
}

pub fn any(type_name: &str, value: Vec<u8>) -> Any {
    Any { type_url: format!("type.googleapis.com/{type_name}"), value }
}

/// A field that holds text or an encoded message.
pub fn field(number: u32, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &content.to_vec(), &mut bytes);
    bytes
}

/// An encoded `Struct` of texts, in the order given.
pub fn structure<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let one = |(key, text): (&str, &str)| {
        let value = Value { kind: Some(value::Kind::StringValue(text.to_owned())) };
        Struct { fields: [(key.to_owned(), value)].into() }.encode_to_vec()
    };
    entries.into_iter().flat_map(one).collect()
}

pub fn lua(script: String) -> Lua {
    let source = DataSource { specifier: Some(Specifier::InlineString(script)), ..Default::default() };
    Lua { default_source_code: Some(source), ..Default::default() }
}
