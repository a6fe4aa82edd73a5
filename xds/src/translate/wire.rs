//! The small messages that every resource type uses.

use std::{net::SocketAddr, time::Duration};

use envoy_types::pb::{
    envoy::config::core::v3::{
        Address, AggregatedConfigSource, ApiVersion, ConfigSource, SocketAddress, address,
        config_source::ConfigSourceSpecifier,
        socket_address::{PortSpecifier, Protocol},
    },
    google::protobuf::{self, BoolValue, UInt32Value},
};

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

/// "Ask the stream that this came on."
pub fn ads() -> ConfigSource {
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
