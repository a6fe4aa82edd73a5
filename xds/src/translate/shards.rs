//! Spreading a port's server names over internal listeners. Envoy rebuilds a whole listener to add one chain.

use std::{collections::HashSet, num::NonZeroU16, ops::Range, sync::Arc};

use envoy_types::pb::{
    envoy::{
        config::listener::v3::{FilterChain, Listener},
        extensions::{
            filters::listener::tls_inspector::v3::TlsInspector,
            matching::{
                common_inputs::network::v3::ServerNameInput,
                input_matchers::consistent_hashing::v3::ConsistentHashing,
            },
        },
    },
    xds::{
        core::v3::TypedExtensionConfig,
        r#type::matcher::v3::{
            Matcher,
            matcher::{
                MatcherTree, MatcherType, OnMatch, matcher_list::predicate::single_predicate,
                matcher_tree::TreeType, on_match,
            },
        },
    },
};
use prost::Message;

use super::{Role, Share, Socket, internal, listener::chains, wire};
use crate::resource::{Encoded, Kind, Resource};

/// `xds.type.matcher.v3.ServerNameMatcher`, which envoy-types lacks.
#[derive(Message)]
struct ServerNameMatcher {
    #[prost(message, repeated, tag = "1")]
    domain_matchers: Vec<DomainMatcher>,
}

#[derive(Message)]
struct DomainMatcher {
    #[prost(string, repeated, tag = "1")]
    domains: Vec<String>,
    #[prost(message, optional, tag = "2")]
    on_match: Option<OnMatch>,
}

/// As Envoy's `ConsistentHashing` has it.
fn shard_of(server_name: &str, count: NonZeroU16) -> u16 {
    let hash = xxhash_rust::xxh64::xxh64(server_name.as_bytes(), 0);
    u16::try_from(hash % u64::from(count.get())).unwrap_or_default()
}

/// The count is in the name, so that the old shards serve until the port has moved to a new set of them.
fn name(socket: Socket, count: NonZeroU16, shard: u16) -> String {
    internal::name(&format!("{}/{shard}-of-{count}", socket.name()))
}

pub fn listener_of(socket: Socket, count: NonZeroU16, server_name: &str) -> String {
    name(socket, count, shard_of(server_name, count))
}

/// Adds the shards to `resources`, and returns the chains and the matcher with which the port finds them.
pub fn spread(
    socket: Socket,
    count: NonZeroU16,
    shares: &[&Share],
    resources: &mut Vec<Arc<Resource>>,
) -> Encoded {
    let named = || {
        shares
            .iter()
            .filter_map(|&it| if let Role::SniChain(name) = &it.role { Some((&**name, it)) } else { None })
    };
    let wildcards: HashSet<_> = named().filter_map(|(name, _)| name.strip_prefix('*')).collect();
    // A name that has no chain may hash to any shard.
    let everywhere: Vec<_> = shares.iter().copied().filter(|it| it.role == Role::DefaultChain).collect();
    let mut buckets = vec![(everywhere, Vec::new()); count.get().into()];
    for (name, share) in named() {
        let (members, listed) = &mut buckets[usize::from(shard_of(name, count))];
        members.push(share);
        // A name under a wildcard hashes to some other shard than the wildcard does.
        if !wildcards.is_empty() && name.match_indices('.').any(|(dot, _)| wildcards.contains(&name[dot..])) {
            listed.push(name.to_owned());
        }
    }

    let (mut filter_chains, mut domain_matchers) = (Vec::new(), Vec::new());
    for (shard, (members, domains)) in (0..).zip(buckets) {
        let mut head = internal::listener(name(socket, count, shard));
        head.listener_filters.push(wire::listener_filter(TlsInspector::default()));
        let content = Encoded::join([&Encoded::new(&head), &chains(&members)]);
        resources.push(Resource::new(Kind::Listener, &*head.name, content));
        filter_chains.push(FilterChain {
            name: shard.to_string(),
            ..internal::hop(&head.name, &head.name, true, resources)
        });
        domain_matchers
            .extend((!domains.is_empty()).then(|| DomainMatcher { domains, on_match: Some(choose(shard)) }));
    }
    let by_hash = by_hash(0..count.get(), count);
    let matcher = if domain_matchers.is_empty() { by_hash } else { by_name(domain_matchers, by_hash) };
    let filter_chain_matcher = match matcher.on_match {
        Some(on_match::OnMatch::Matcher(matcher)) => *matcher,
        _ => Matcher { on_no_match: Some(Box::new(matcher)), matcher_type: None },
    };
    Encoded::new(&Listener {
        filter_chains,
        filter_chain_matcher: Some(filter_chain_matcher),
        ..Default::default()
    })
}

/// A binary search. The matcher tells only whether the hash is at or above a threshold.
fn by_hash(shards: Range<u16>, count: NonZeroU16) -> OnMatch {
    let middle = shards.start.midpoint(shards.end);
    if middle == shards.start {
        return choose(middle);
    }
    let hash = ConsistentHashing { threshold: middle.into(), modulo: count.get().into(), seed: 0 };
    let upper =
        wire::predicate(ServerNameInput {}, single_predicate::Matcher::CustomMatch(wire::extension(hash)));
    nested(Matcher {
        on_no_match: Some(Box::new(by_hash(shards.start..middle, count))),
        ..wire::when(upper, by_hash(middle..shards.end, count))
    })
}

fn by_name(domain_matchers: Vec<DomainMatcher>, otherwise: OnMatch) -> OnMatch {
    let names = wire::any(
        "xds.type.matcher.v3.ServerNameMatcher",
        ServerNameMatcher { domain_matchers }.encode_to_vec(),
    );
    let names = TypedExtensionConfig { name: "names".to_owned(), typed_config: Some(names) };
    let tree = MatcherTree {
        input: Some(wire::extension(ServerNameInput {})),
        tree_type: Some(TreeType::CustomMatch(names)),
    };
    nested(Matcher {
        on_no_match: Some(Box::new(otherwise)),
        matcher_type: Some(MatcherType::MatcherTree(tree)),
    })
}

fn choose(shard: u16) -> OnMatch {
    let chain = wire::any("google.protobuf.StringValue", shard.to_string().encode_to_vec());
    let action = TypedExtensionConfig { name: "chain".to_owned(), typed_config: Some(chain) };
    OnMatch { on_match: Some(on_match::OnMatch::Action(action)), ..Default::default() }
}

fn nested(matcher: Matcher) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Matcher(Box::new(matcher))), ..Default::default() }
}
