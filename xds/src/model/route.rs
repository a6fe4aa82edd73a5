//! What happens to HTTP requests.
//!
//! Envoy refuses a whole route table over one bad value, and tenants share tables. So each text here has a type
//! that only holds what Envoy takes.

use std::{sync::Arc, time::Duration};

use super::{Cluster, Expression, HeaderName, HeaderValue, Owner, UrlPath};

/// The whole of which a mirror takes a share.
pub const MILLION: u32 = 1_000_000;

/// What happens to the requests that match.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Which those are.
    pub matches: Match,
    /// They share the requests by weight. There is at least one.
    pub branches: Vec<Branch>,
    /// Whom logs and metrics name, and the name of the rule, if not the fragment's owner and the path.
    pub owner: Option<(Arc<Owner>, Arc<str>)>,
    /// Whether it is exempt from what [`Content::RedirectPort`](super::Content::RedirectPort) does to `Host`.
    pub keeps_host_port: bool,
}

impl Route {
    /// One action for all that is under a path.
    pub fn under(prefix: &str, action: Action) -> Self {
        Self {
            matches: Match::under(prefix),
            branches: vec![Branch { weight: 1, edits: Edits::default(), action }],
            owner: None,
            keeps_host_port: false,
        }
    }

    /// The action, if it takes every request of its host as it is.
    pub fn for_all(&self) -> Option<&Action> {
        match &self.branches[..] {
            [only] if self.matches == Match::under("/") && only.edits == Edits::default() => {
                Some(&only.action)
            }
            _ => None,
        }
    }
}

/// A path, and further conditions that must all hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the type's line says it")]
pub struct Match {
    pub path: Path,
    pub conditions: Box<[Condition]>,
}

impl Match {
    /// All that is under a path.
    pub fn under(prefix: &str) -> Self {
        Self { path: Path::Prefix(prefix.into()), conditions: Box::default() }
    }

    /// Its regular expressions.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_path = if let Path::Expression(it) = &self.path { Some(it) } else { None };
        let others = self.conditions.iter().filter_map(|it| match it {
            Condition::Header(_, text) | Condition::Query(_, text) => text.expression(),
            Condition::Grpc | Condition::Method(_) => None,
        });
        of_path.into_iter().chain(others)
    }
}

/// A condition on the path, less its query.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    /// The whole of it.
    Exact(UrlPath),
    /// On segment boundaries: `/a` takes `/a` and `/a/b`, not `/ab`.
    Prefix(Box<str>),
    /// The whole of it matches.
    Expression(Expression),
}

/// A condition on something other than the path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// It is a gRPC call, by its content type.
    Grpc,
    /// It has this method.
    Method(&'static str),
    /// A header's values, joined by commas, are as given.
    Header(HeaderName, Text),
    /// The first value of a query parameter is as given, before any decoding.
    Query(Box<str>, Text),
}

/// A condition on a whole value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the type's line says it")]
pub enum Text {
    Exact(Box<str>),
    Expression(Expression),
}

impl Text {
    /// The regular expression, if it is one.
    pub fn expression(&self) -> Option<&Expression> {
        if let Self::Expression(it) = self { Some(it) } else { None }
    }
}

/// One outcome of a route.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// Above zero.
    pub weight: u32,
    /// What is changed on the way.
    pub edits: Edits,
    /// The answer.
    pub action: Action,
}

/// Changes to a request and its response.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// In order.
    pub request_headers: Vec<HeaderEdit>,
    /// In order.
    pub response_headers: Vec<HeaderEdit>,
    /// For the backend, or in a redirect.
    pub host: Option<HeaderValue>,
    /// For the backend, or in a redirect.
    pub path: Option<PathEdit>,
    /// Has Envoy answer preflights, and add the headers that browsers ask for.
    pub cors: Option<Arc<Cors>>,
}

/// A change to one header.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the type's line says it")]
pub enum HeaderEdit {
    Set(HeaderName, HeaderValue),
    Add(HeaderName, HeaderValue),
    Remove(HeaderName),
}

/// A change to the path. The query stays.
#[derive(Clone, Debug, PartialEq)]
pub enum PathEdit {
    /// Replaces all of it.
    Whole(UrlPath),
    /// Replaces the segments that a [`Path::Prefix`] matched.
    Prefix(UrlPath),
}

/// Which other sites' pages may make requests. In each list, `*` is any.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the header of that name")]
pub struct Cors {
    pub origins: Vec<Text>,
    pub methods: HeaderValue,
    pub headers: HeaderValue,
    pub exposed_headers: HeaderValue,
    pub max_age: u32,
    pub allows_credentials: bool,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Proxy it, or answer 503 when there is no cluster.
    Forward(Forward),
    /// Redirect to the same host and path over HTTPS: 301 for GET and HEAD, and otherwise 308.
    RedirectToHttps {
        /// The port that clients reach HTTPS on.
        port: u16,
    },
    /// Redirect to the request's URL with these parts, and with the host and path of the [`Edits`].
    Redirect {
        /// HTTPS, or else HTTP.
        is_secure: bool,
        /// It is left out of the URL where it is the scheme's own.
        port: u16,
        /// 301, 302, 303, 307 or 308.
        status: u16,
    },
    /// Answer with this status.
    Respond(u16),
}

/// How a request is proxied.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forward {
    /// Clusters and their weights, each above zero.
    pub clusters: Vec<(Cluster, u32)>,
    /// The limit on the whole response.
    pub timeout: Option<Duration>,
    /// How long the request may stay silent.
    pub idle_timeout: Duration,
    /// In place of the fleet's policy.
    pub retry: Option<Retry>,
    /// Clusters that get a copy, each of so many in a [`MILLION`].
    pub mirrors: Vec<(Cluster, u32)>,
}

/// When a request is tried again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Besides the first.
    pub attempts: u32,
    /// The statuses that count as a failure.
    pub codes: Vec<u16>,
    /// The base of the wait between attempts.
    pub backoff: Option<Duration>,
    /// The limit on each attempt.
    pub timeout: Option<Duration>,
}
