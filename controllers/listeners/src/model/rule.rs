//! Where traffic goes, and what is done to it on the way.

use std::{sync::Arc, time::Duration};

use marline_kit::Key;
use marline_xds::model::{Edits, Expression, Match, Retry, Text};

use super::{BackendTls, Origin};

/// Where some of a listener's traffic goes. A stream has one rule, for all of it.
#[derive(Debug, PartialEq)]
pub(crate) struct Rule {
    pub origin: Origin,
    pub name: Option<Box<str>>,
    /// It takes what any of them does.
    pub matches: Box<[Match]>,
    pub permit_insecure: bool,
    pub timeout: Option<Duration>,
    pub retry: Option<Box<Retry>>,
    pub filters: Option<Box<Filters>>,
    pub backends: Box<[Backend]>,
}

impl Rule {
    pub fn new(origin: Origin, matches: Box<[Match]>, backends: Box<[Backend]>) -> Self {
        Self {
            origin,
            name: None,
            matches,
            permit_insecure: false,
            timeout: None,
            retry: None,
            filters: None,
            backends,
        }
    }

    pub fn for_stream(origin: Origin, backends: Box<[Backend]>) -> Self {
        Self::new(origin, [Match::under("/")].into(), backends)
    }

    /// Each backend with filters gets a copy of the matches, and each match a copy of the origins of CORS.
    pub fn expression_cost(&self) -> u64 {
        let of_matches: u64 = self.matches.iter().flat_map(Match::expressions).map(Expression::cost).sum();
        let of_origins = |filters: Option<&Filters>| -> u64 {
            let origins = filters.iter().flat_map(|it| &it.edits.cors).flat_map(|it| &it.origins);
            origins.filter_map(Text::expression).map(Expression::cost).sum()
        };
        let of_rule = of_origins(self.filters.as_deref());
        let copies = self.backends.iter().filter_map(Backend::filters).map(Some).chain([None]);
        copies.map(|it| of_matches + of_origins(it).max(of_rule) * self.matches.len() as u64).sum()
    }

    /// Its backends, and those of its mirrors and of theirs, less the refused ones.
    pub fn reached(&self) -> impl Iterator<Item = &Backend> {
        let filters =
            self.filters.as_deref().into_iter().chain(self.backends.iter().filter_map(Backend::filters));
        self.backends.iter().chain(filters.flat_map(|it| &it.mirrors)).filter(|it| !it.is_refused)
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Filters {
    pub edits: Edits,
    pub redirect: Option<Redirect>,
    /// The weight of each is its share of a million.
    pub mirrors: Vec<Backend>,
}

/// Its host and path are among the edits. What is omitted comes from the listener.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Redirect {
    pub is_secure: Option<bool>,
    pub port: Option<u16>,
    pub status: u16,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Backend {
    pub origin: Origin,
    pub service: Arc<Key>,
    pub port: u16,
    pub weight: u32,
    /// Whether the reference to it is wrong or not permitted. It keeps its weight, and that traffic fails.
    pub is_refused: bool,
    pub filters: Option<Box<Filters>>,
    pub tls: Option<Arc<BackendTls>>,
}

impl Backend {
    pub fn new(origin: Origin, service: Arc<Key>, port: u16, weight: u32) -> Self {
        Self { origin, service, port, weight, is_refused: false, filters: None, tls: None }
    }

    pub fn filters(&self) -> Option<&Filters> {
        self.filters.as_deref()
    }
}
