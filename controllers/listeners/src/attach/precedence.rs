//! The order in which the matches of one host are tried, and the routes that never get their turn.

use std::{cmp::Reverse, collections::HashMap};

use marline_api::listeners::Hostname;
use marline_xds::{
    model::{Condition, Match, Path},
    normalize_path, normalize_prefix,
};

use super::Attachment;
use crate::model::{Kind, Object, RouteObject, Rule};

/// One match of one rule.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub rule: &'a Rule,
    pub matches: &'a Match,
    pub permits_insecure: bool,
    /// Of the hostname by which it got here: whether that is exact, and its length.
    pub specificity: (bool, usize),
}

/// Every match that a request for `domain` is held against. Each route comes with whether it permits insecure.
pub(crate) fn rank<'a>(
    attachment: &'a Attachment,
    domain: Option<&Hostname>,
    mut routes: Vec<(&'a RouteObject, bool)>,
) -> Vec<Entry<'a>> {
    let of = |name: &Hostname| (!name.is_wildcard(), name.len());
    // A ListenerSet's own rules have its listener's hostname, and so has a route there that names none.
    let listener = &attachment.listener;
    let unnamed =
        listener.hostname.as_ref().filter(|_| listener.gateway.is_none()).map(of).unwrap_or_default();
    routes.sort_by_cached_key(|(route, _)| {
        (route.created, route.object.key().to_string(), route.object.kind())
    });
    let attached = routes.into_iter().flat_map(|(route, permits_insecure)| {
        let written = route.hostnames.iter().filter(|it| domain.is_some_and(|domain| it.covers(domain)));
        let specificity = written.map(of).max().unwrap_or(unnamed);
        route.rules.iter().map(move |rule| (&**rule, permits_insecure, specificity))
    });
    let own = attachment.rules.iter().map(|rule| (&**rule, rule.permit_insecure, unnamed));
    let entries = own.chain(attached).flat_map(|(rule, permits_insecure, specificity)| {
        rule.matches.iter().map(move |matches| Entry { rule, matches, permits_insecure, specificity })
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_cached_key(|it| Reverse(it.rank()));
    entries
}

impl Entry<'_> {
    /// The higher goes first. The older route, and then the earlier rule, settles a tie.
    pub fn rank(&self) -> Rank {
        let is_grpc = self.rule.origin.object.kind() == Kind::GRPCRoute;
        let path = match &self.matches.path {
            Path::Exact(_) => (3, 0),
            // A call's service counts for more than its method.
            Path::Prefix(service) if is_grpc && &**service != "/" => (2, 0),
            Path::Expression(_) => (1, 0),
            Path::Prefix(prefix) => (0, normalize_prefix(prefix).len()),
        };
        let count = |is: fn(&Condition) -> bool| self.matches.conditions.iter().filter(|it| is(it)).count();
        Rank {
            hostname: self.specificity,
            is_grpc,
            path,
            methods: count(|it| matches!(it, Condition::Method(_))),
            headers: count(|it| matches!(it, Condition::Header(..))),
            query_parameters: count(|it| matches!(it, Condition::Query(..))),
        }
    }
}

/// What decides between two matches, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub hostname: (bool, usize),
    pub is_grpc: bool,
    pub path: (u8, usize),
    pub methods: usize,
    pub headers: usize,
    pub query_parameters: usize,
}

/// A path in one spelling.
#[derive(PartialEq, Eq, Hash)]
enum Spelt<'a> {
    Exact(String),
    Prefix(String),
    Expression(&'a str),
}

/// The route objects of which every match has one before it that takes all that it would, each with such a one's owner.
pub(crate) fn outranked(entries: &[Entry<'_>]) -> HashMap<Object, Object> {
    let (mut earlier, mut rivals) = (HashMap::<_, Vec<&Entry<'_>>>::new(), HashMap::new());
    for entry in entries {
        let (own, fixed) = match &entry.matches.path {
            Path::Exact(path) => (Spelt::Exact(normalize_path(path)), normalize_prefix(path)),
            Path::Prefix(path) => (Spelt::Prefix(normalize_prefix(path)), normalize_prefix(path)),
            Path::Expression(it) => (Spelt::Expression(it), "/".into()),
        };
        let ends = fixed.match_indices('/').map(|(at, _)| at.max(1)).chain([fixed.len()]);
        let wider = ends.filter_map(|end| earlier.get(&Spelt::Prefix(fixed[..end].into())));
        let covers =
            |it: &&&Entry<'_>| it.matches.conditions.iter().all(|it| entry.matches.conditions.contains(it));
        let rival = earlier
            .get(&own)
            .into_iter()
            .chain(wider)
            .flatten()
            .find(covers)
            .map(|it| &it.rule.origin.object);
        let object = &entry.rule.origin.object;
        if rival.is_some() {
            rivals.entry(object).or_insert(rival);
        } else {
            rivals.insert(object, None);
            earlier.entry(own).or_default().push(entry);
        }
    }
    let lost = rivals.into_iter().filter(|(object, _)| object.kind().is_route());
    lost.filter_map(|(object, rival)| Some((object.clone(), rival?.clone()))).collect()
}
