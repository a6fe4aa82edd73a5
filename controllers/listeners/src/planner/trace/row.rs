//! One of Envoy's routes, with the rule and the backends that it was made from.

use std::sync::Arc;

use marline_kit::Key;
use marline_xds::model::{Action, Branch, Edits, Match, VirtualHost};

use super::Tabulator;
use crate::{
    attach::{Entry, Rank},
    model::{Backend, BackendProblem, Fault, Origin, Problem},
    resolve::BackendId,
};

const UNAVAILABLE: u16 = 503;

/// What happens to the requests of one match, or to a whole stream.
pub struct Row {
    /// Which requests.
    pub matches: Match,
    /// `None` for a redirect to HTTPS, which no rule asks for.
    pub rule: Option<Origin>,
    /// Why the rule was refused.
    pub problem: Option<Arc<Problem>>,
    /// The rule's own changes.
    pub edits: Edits,
    /// As Envoy has them. A stream has none.
    pub branches: Vec<Branch>,
    /// Those with a weight.
    pub backends: Vec<BackendShare>,
    /// The weight of each is its share of a million.
    pub mirrors: Vec<BackendShare>,
    /// With the second at which its route was created.
    rank: Option<(Rank, Option<i64>)>,
}

/// A backend, and what becomes of its part of the traffic.
#[allow(missing_docs, reason = "the rest are as in a backendRef")]
pub struct BackendShare {
    pub service: Arc<Key>,
    pub port: u16,
    /// Zero if the others take its part.
    pub weight: u32,
    /// What Envoy answers in its place.
    pub status: Option<u16>,
    pub problem: Option<Arc<Problem>>,
    pub edits: Edits,
}

/// The steps of precedence, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
#[allow(missing_docs, reason = "each is what is compared")]
pub enum Tiebreak {
    Hostname,
    Grpc,
    PathType,
    PathLength,
    Method,
    Headers,
    QueryParameters,
    Age,
    Name,
    RuleOrder,
}

impl Row {
    /// The step at which it goes before a later row.
    pub fn beats(&self, later: &Self) -> Option<Tiebreak> {
        let ((a, a_created), (b, b_created)) = self.rank.zip(later.rank)?;
        let steps = [
            (a.hostname != b.hostname, Tiebreak::Hostname),
            (a.is_grpc != b.is_grpc, Tiebreak::Grpc),
            (a.path.0 != b.path.0, Tiebreak::PathType),
            (a.path.1 != b.path.1, Tiebreak::PathLength),
            (a.methods != b.methods, Tiebreak::Method),
            (a.headers != b.headers, Tiebreak::Headers),
            (a.query_parameters != b.query_parameters, Tiebreak::QueryParameters),
            (a_created != b_created, Tiebreak::Age),
            (self.rule.as_ref()?.object != later.rule.as_ref()?.object, Tiebreak::Name),
        ];
        Some(
            steps
                .into_iter()
                .find_map(|(differs, step)| differs.then_some(step))
                .unwrap_or(Tiebreak::RuleOrder),
        )
    }
}

impl Tabulator<'_> {
    /// A host's routes are its entries in order, but for its redirects to HTTPS.
    pub(super) fn rows(&self, host: VirtualHost) -> Vec<Row> {
        let rows = host.routes.into_iter().enumerate().map(|(at, route)| {
            let redirects =
                route.branches.iter().any(|it| matches!(it.action, Action::RedirectToHttps { .. }));
            self.row(self.host.entries.get(at).filter(|_| !redirects), route.matches, route.branches)
        });
        rows.collect()
    }

    pub(super) fn stream(&self) -> Vec<Row> {
        let entries = self.host.entries.iter().filter(|_| self.host.attachment.is_open);
        entries.map(|it| self.row(Some(it), it.matches.clone(), Vec::new())).collect()
    }

    fn row(&self, entry: Option<&Entry<'_>>, matches: Match, branches: Vec<Branch>) -> Row {
        let rule = entry.map(|it| it.rule);
        let route = rule.and_then(|it| self.planner.routes.get(&it.origin.object)).map(|it| &it.route);
        let filters = rule.and_then(|it| it.filters.as_deref());
        let failure =
            branches.iter().find_map(|it| if let Action::Respond(it) = it.action { Some(it) } else { None });
        let share = |it| self.share(it, failure, route.map_or(&[], |it| &it.bad_references));
        let backends = rule.iter().filter(|_| filters.is_none_or(|it| it.redirect.is_none()));
        let mut backends: Vec<_> =
            backends.flat_map(|it| &it.backends).filter(|it| it.weight > 0).map(share).collect();
        if route.is_none() && backends.iter().any(|it| it.weight > 0) {
            backends.iter_mut().filter(|it| it.weight == 0).for_each(|it| it.status = None);
        }
        let dropped = route.zip(rule).and_then(|(route, rule)| {
            let is_within = |it: &&Fault| it.origin.field.index() == rule.origin.field.index();
            route.refusal.as_deref().into_iter().chain(route.dropped.iter().filter(is_within)).last()
        });
        Row {
            matches,
            rule: rule.map(|it| it.origin.clone()),
            problem: dropped.map(|it| it.problem.clone()),
            edits: filters.map(|it| it.edits.clone()).unwrap_or_default(),
            mirrors: filters.iter().flat_map(|it| &it.mirrors).map(share).collect(),
            rank: entry.map(|it| (it.rank(), route.map(|it| it.created))),
            backends,
            branches,
        }
    }

    /// `failure` is the rule's answer for a backend that is not valid.
    fn share(&self, backend: &Backend, failure: Option<u16>, bad_references: &[Fault]) -> BackendShare {
        let upstream = self.host.attachment.upstream();
        let id = Arc::new(BackendId::of(&upstream, backend));
        let mut found = self.planner.backend_problems.get(&id).into_iter().flatten();
        let (is_valid, problem) = match self.planner.cluster(&upstream, backend, self.reads) {
            Ok(Some(_)) => {
                let is_empty =
                    |it: &Problem| matches!(it, Problem::Backend(_, BackendProblem::NoEndpoints(_)));
                (true, found.find(|it| is_empty(it) && !(self.is_unknown)(it)).cloned())
            }
            Ok(None) => {
                let field = backend.origin.field.to_string();
                let refusal =
                    bad_references.iter().find(|it| it.origin.field.to_string().starts_with(&field));
                (false, refusal.map(|it| &it.problem).or(found.next()).cloned())
            }
            Err(fault) => (false, Some(fault.problem)),
        };
        let failure =
            if is_valid { problem.as_ref().map(|_| UNAVAILABLE) } else { failure.or(Some(UNAVAILABLE)) };
        BackendShare {
            service: backend.service.clone(),
            port: backend.port,
            weight: if is_valid || backend.origin.object.kind().is_route() { backend.weight } else { 0 },
            status: backend.filters().and_then(|it| it.redirect).map(|it| it.status).or(failure),
            problem,
            edits: backend.filters().map(|it| it.edits.clone()).unwrap_or_default(),
        }
    }
}
