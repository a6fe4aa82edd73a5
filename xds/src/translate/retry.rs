//! Trying again what is safe to repeat: any request that was not sent, and an idempotent one that got no answer.

use std::time::Duration;

use envoy_types::{
    pb::{
        envoy::{
            config::{
                cluster::v3::circuit_breakers::thresholds::RetryBudget,
                common::mutation_rules::v3::{HeaderMutation, header_mutation::Action},
                core::v3::TypedExtensionConfig,
                route::v3::{
                    RetryPolicy,
                    retry_policy::{RetryBackOff, RetryHostPredicate, retry_host_predicate::ConfigType},
                },
            },
            extensions::{
                common::matching::v3::{ExtensionWithMatcher, ExtensionWithMatcherPerRoute},
                filters::{
                    common::matcher::action::v3::SkipFilter,
                    http::header_mutation::v3::{self as mutation, Mutations},
                },
                retry::host::previous_hosts::v3::PreviousHostsPredicate,
            },
            r#type::matcher::v3::HttpRequestHeaderMatchInput,
        },
        xds::r#type::matcher::v3::{
            StringMatcher,
            matcher::matcher_list::{
                Predicate,
                predicate::{MatchType, PredicateList, single_predicate},
            },
            string_matcher::MatchPattern,
        },
    },
    util::pack_any,
};

use super::{http::Filter, wire};
use crate::model::Retry;

const NOT_SENT: &str = "connect-failure,refused-stream,reset-before-request";
const IDEMPOTENT: [&str; 5] = ["GET", "HEAD", "OPTIONS", "PUT", "DELETE"];
const RETRIES: u32 = 2;
const BACK_OFF: Duration = Duration::from_millis(5);
/// Below this many at once, retries need not stay within Envoy's budget of a fifth of the open requests.
const FREE_RETRIES: u32 = 128;

/// For a stream, whose attempts go round its endpoints with everyone else's.
pub const CONNECT_ATTEMPTS: u32 = 5;

/// For every method.
pub fn policy() -> RetryPolicy {
    let elsewhere = RetryHostPredicate {
        name: "elsewhere".to_owned(),
        config_type: Some(ConfigType::TypedConfig(pack_any(PreviousHostsPredicate {}))),
    };
    RetryPolicy {
        retry_on: NOT_SENT.to_owned(),
        num_retries: Some(wire::number(RETRIES)),
        retry_host_predicate: vec![elsewhere],
        host_selection_retry_max_attempts: 5,
        retry_back_off: Some(RetryBackOff {
            base_interval: Some(wire::duration(BACK_OFF)),
            max_interval: None,
        }),
        ..Default::default()
    }
}

/// A route's own policy.
pub fn as_asked(retry: &Retry) -> RetryPolicy {
    // Envoy counts an attempt's timeout as a reset, and refuses a wait of zero.
    let after_timeout = if retry.timeout.is_some() { ",reset" } else { "" };
    let wait = retry.backoff.unwrap_or(BACK_OFF).max(Duration::from_millis(1));
    RetryPolicy {
        retry_on: format!("{NOT_SENT},retriable-status-codes{after_timeout}"),
        num_retries: Some(wire::number(retry.attempts)),
        retriable_status_codes: retry.codes.iter().map(|&code| code.into()).collect(),
        per_try_timeout: retry.timeout.map(wire::duration),
        retry_back_off: Some(RetryBackOff { base_interval: Some(wire::duration(wait)), max_interval: None }),
        ..policy()
    }
}

pub fn budget() -> RetryBudget {
    RetryBudget { min_retry_concurrency: Some(wire::number(FREE_RETRIES)), ..Default::default() }
}

/// Widens the policy for idempotent methods, through a header that the router reads and removes. A policy cannot
/// depend on the method, and a second route for each would double the tables.
pub fn filter() -> Filter {
    let widen = HeaderMutation { action: Some(Action::Append(wire::header("x-envoy-retry-on", "reset"))) };
    let widen = mutation::HeaderMutation {
        mutations: Some(Mutations { request_mutations: vec![widen], ..Default::default() }),
        ..Default::default()
    };
    let extension = TypedExtensionConfig { name: "retry".to_owned(), typed_config: Some(pack_any(widen)) };

    let any = MatchType::OrMatcher(PredicateList { predicate: IDEMPOTENT.map(has_method).into() });
    let none = MatchType::NotMatcher(Box::new(Predicate { match_type: Some(any) }));
    let matcher = wire::when(Predicate { match_type: Some(none) }, wire::action(SkipFilter {}));
    let idle = ExtensionWithMatcher { extension_config: Some(extension), ..Default::default() };
    Filter {
        name: "retry",
        whole: pack_any(ExtensionWithMatcher { xds_matcher: Some(matcher.clone()), ..idle.clone() }),
        idle: pack_any(idle),
        in_table: pack_any(ExtensionWithMatcherPerRoute { xds_matcher: Some(matcher) }),
    }
}

fn has_method(method: &str) -> Predicate {
    let value =
        StringMatcher { match_pattern: Some(MatchPattern::Exact(method.to_owned())), ignore_case: false };
    wire::predicate(
        HttpRequestHeaderMatchInput { header_name: ":method".to_owned() },
        single_predicate::Matcher::ValueMatch(value),
    )
}
