//! Spreading the hosts of a route table over several. Envoy rebuilds a whole table to change one host.
//!
//! A script hashes each request's host into a header, by which Envoy chooses a scope and so a table. A wildcard
//! can match a host of any hash, so it is in every table.

use std::{ops::Range, sync::Arc};

use envoy_types::{
    pb::{
        envoy::{
            config::route::v3::{
                RouteConfiguration, ScopedRouteConfiguration,
                scoped_route_configuration::key::{Fragment, fragment},
            },
            extensions::filters::network::http_connection_manager::v3::{
                ScopedRds, ScopedRoutes,
                http_connection_manager::RouteSpecifier,
                scoped_routes::{
                    ConfigSpecifier, ScopeKeyBuilder,
                    scope_key_builder::{FragmentBuilder, fragment_builder},
                },
            },
        },
        google::protobuf::Any,
    },
    util::pack_any,
};

use super::{Share, wire};
use crate::{
    model::Traffic,
    resource::{Encoded, Key, Kind, Resource},
};

/// A client cannot set it, as all of this family are cleared first.
const HEADER: &str = "x-envoy-marline-scope";
const COUNT: u8 = 64;
const PRIME: u32 = 65_521;

/// Whether a chain's table is spread. That of a chain for one `hostname` has nothing to spread.
pub fn apply_to(hostname: Option<&str>, traffic: &Traffic) -> bool {
    traffic.shards_routes && hostname.is_none()
}

/// The one table that a domain is in. `None` for a wildcard.
pub fn shard_of(domain: Option<&str>) -> Option<u8> {
    let bytes = domain.filter(|it| !it.starts_with('*'))?.bytes();
    let hash = bytes.fold(0, |hash, byte| (hash * 31 + u32::from(byte.to_ascii_lowercase())) % PRIME);
    u8::try_from(hash % u32::from(COUNT)).ok()
}

/// The same hash, of a `Host` less its port.
pub fn filter(table: &str) -> (&'static str, Any) {
    let script = format!(
        r#"function envoy_on_request(request)
  local headers = request:headers()
  local host, hash = headers:get(":authority"):lower(), 0
  for at = 1, #host do
    local byte = host:byte(at)
    if byte == 58 then break end
    hash = (hash * 31 + byte) % {PRIME}
  end
  headers:replace("{HEADER}", "{}" .. hash % {COUNT})
end"#,
        prefix(table)
    );
    ("scope", pack_any(wire::lua(script)))
}

/// Every chain has the same, so that they share one subscription.
pub fn specifier() -> RouteSpecifier {
    let extract_type = Some(fragment_builder::header_value_extractor::ExtractType::Index(0));
    let header =
        fragment_builder::HeaderValueExtractor { name: HEADER.into(), extract_type, ..Default::default() };
    let fragments =
        vec![FragmentBuilder { r#type: Some(fragment_builder::Type::HeaderValueExtractor(header)) }];
    let source = ScopedRds { scoped_rds_config_source: Some(wire::ads()), ..Default::default() };
    RouteSpecifier::ScopedRoutes(ScopedRoutes {
        name: "hosts".into(),
        scope_key_builder: Some(ScopeKeyBuilder { fragments }),
        rds_config_source: Some(wire::ads()),
        config_specifier: Some(ConfigSpecifier::ScopedRds(source)),
    })
}

/// The tables that a share is in.
pub fn keys(table: &str, share: &Share) -> impl Iterator<Item = Key> {
    shards(share).map(move |shard| Key { kind: Kind::Routes, name: name(table, shard).into() })
}

/// The scopes and tables that stand for one table. `join` makes a table of some of its shares.
pub fn spread(table: &str, shares: &[&Share], join: impl Fn(&[&Share]) -> Encoded) -> Vec<Arc<Resource>> {
    let mut members = vec![Vec::new(); COUNT.into()];
    for &share in shares {
        shards(share).for_each(|shard| members[usize::from(shard)].push(share));
    }
    let prefix = prefix(table);
    let each = (0..).zip(members).flat_map(|(shard, members)| {
        let name = name(table, shard);
        let fragments =
            vec![Fragment { r#type: Some(fragment::Type::StringKey(format!("{prefix}{shard}"))) }];
        let scope = ScopedRouteConfiguration {
            name: name.clone(),
            route_configuration_name: name.clone(),
            key: Some(envoy_types::pb::envoy::config::route::v3::scoped_route_configuration::Key {
                fragments,
            }),
            ..Default::default()
        };
        // The last name in a joined message stands.
        let own = RouteConfiguration {
            name: name.clone(),
            request_headers_to_remove: vec![HEADER.into()],
            ..Default::default()
        };
        let routes = Encoded::join([&join(&members), &Encoded::new(&own)]);
        [Resource::new(Kind::Scope, &*name, Encoded::new(&scope)), Resource::new(Kind::Routes, name, routes)]
    });
    each.collect()
}

fn shards(share: &Share) -> Range<u8> {
    share.shard.map_or(0..COUNT, |shard| shard..shard + 1)
}

fn name(table: &str, shard: u8) -> String {
    format!("{table}/{shard}")
}

/// A table's name holds a tenant's text, which has no place in a script.
fn prefix(table: &str) -> String {
    format!("{:.20}-", crate::resource::Version::of(table.as_bytes()).to_string())
}
