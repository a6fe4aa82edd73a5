//! Refusing the paths that leave their route only once a backend decodes them, such as `/open/..%2Fprivate`.
//!
//! Envoy's own settings refuse or decode every encoded slash, which GitLab and image proxies need left alone.

use envoy_types::{
    pb::envoy::{
        config::rbac::v3::{
            self as rules, Permission, Policy, Principal, permission, principal, rbac::Action,
        },
        extensions::filters::http::rbac::v3::{Rbac, RbacPerRoute},
        r#type::matcher::v3::{PathMatcher, path_matcher},
    },
    util::pack_any,
};

use super::{http::Filter, wire};

/// A segment `.` or `..` in a path that is normalized already, so one that an encoded slash or backslash hid.
const HIDDEN_DOT_SEGMENT: &str = r"(?i)\C*(?:/|%2f|%5c)\.\.?(?:(?:[/;]|%2f|%3b|%5c)\C*)?";

pub fn filter() -> Filter {
    let path = PathMatcher { rule: Some(path_matcher::Rule::Path(wire::regex(HIDDEN_DOT_SEGMENT))) };
    let policy = Policy {
        permissions: vec![Permission { rule: Some(permission::Rule::UrlPath(path)) }],
        principals: vec![Principal { identifier: Some(principal::Identifier::Any(true)) }],
        ..Default::default()
    };
    let rules = rules::Rbac {
        action: Action::Deny.into(),
        policies: [("hidden-dot-segment".to_owned(), policy)].into(),
        ..Default::default()
    };
    Filter {
        name: "traversal",
        idle: pack_any(Rbac::default()),
        in_table: pack_any(RbacPerRoute { rbac: Some(Rbac { rules: Some(rules), ..Default::default() }) }),
    }
}
