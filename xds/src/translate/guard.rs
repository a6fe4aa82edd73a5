//! The requests that get 403: from a source that their host does not allow, or for a path that leaves its route
//! only once a backend decodes it, such as `/open/..%2Fprivate`.
//!
//! Envoy's own settings refuse or decode every encoded slash, which GitLab and image proxies need left alone.

use envoy_types::{
    pb::{
        envoy::{
            config::rbac::v3::{
                self as rules, Permission, Policy, Principal, permission,
                principal::{Identifier, Set},
                rbac::Action,
            },
            extensions::filters::http::rbac::v3::{Rbac, RbacPerRoute},
            r#type::matcher::v3::{PathMatcher, path_matcher},
        },
        google::protobuf::Any,
    },
    util::pack_any,
};
use ipnet::IpNet;

use super::{http::Filter, wire};

const NAME: &str = "traversal";
/// A segment `.` or `..` in a path that is normalized already, so one that an encoded slash or backslash hid.
const HIDDEN_DOT_SEGMENT: &str = r"(?i)\C*(?:/|%2f|%5c)\.\.?(?:(?:[/;]|%2f|%3b|%5c)\C*)?";

pub fn filter() -> Filter {
    let whole =
        deny("hidden-dot-segment", permission::Rule::UrlPath(traversal()), vec![Identifier::Any(true)]);
    Filter {
        name: NAME,
        idle: pack_any(Rbac::default()),
        in_table: per_route(whole.clone()),
        whole: pack_any(whole),
    }
}

/// A virtual host's entry, which replaces the table's and so repeats it.
pub fn allow_only(sources: &[IpNet]) -> (String, Any) {
    let ids = wire::ranges(sources).into_iter().map(|range| principal(Identifier::RemoteIp(range))).collect();
    let others = Identifier::NotId(Box::new(principal(Identifier::OrIds(Set { ids }))));
    (
        NAME.to_owned(),
        per_route(deny(
            "source",
            permission::Rule::Any(true),
            vec![others, Identifier::UrlPath(traversal())],
        )),
    )
}

fn traversal() -> PathMatcher {
    PathMatcher { rule: Some(path_matcher::Rule::Path(wire::regex(HIDDEN_DOT_SEGMENT))) }
}

fn deny(name: &str, rule: permission::Rule, any_of: Vec<Identifier>) -> Rbac {
    let policy = Policy {
        permissions: vec![Permission { rule: Some(rule) }],
        principals: any_of.into_iter().map(principal).collect(),
        ..Default::default()
    };
    let rules = rules::Rbac {
        action: Action::Deny.into(),
        policies: [(name.to_owned(), policy)].into(),
        ..Default::default()
    };
    Rbac { rules: Some(rules), ..Default::default() }
}

fn per_route(rbac: Rbac) -> Any {
    pack_any(RbacPerRoute { rbac: Some(rbac) })
}

fn principal(identifier: Identifier) -> Principal {
    Principal { identifier: Some(identifier) }
}
