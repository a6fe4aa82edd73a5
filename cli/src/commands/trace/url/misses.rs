//! Why a listener or a rule does not take a request.

use marline_listeners::{Entrance, Row, Table, Tiebreak};
use marline_xds::model::{Condition, Match, Path};

use super::{
    Request,
    answer::{Loss, Miss},
};
use crate::routing::{fit, takes_path, takes_text, words};

/// The first part of a match that the request fails.
pub fn failure(Match { path, conditions }: &Match, request: &Request) -> Option<(Loss, String)> {
    if !takes_path(path, &request.path) {
        return Some((
            Loss::Path,
            format!("it needs a path {}, and this is {}", words::path(path), request.path),
        ));
    }
    conditions.iter().find_map(|condition| {
        let (loss, values) = match condition {
            Condition::Grpc => (Loss::Header, request.header("content-type")),
            Condition::Method(_) => (Loss::Method, vec![request.method.as_str()]),
            Condition::Header(name, _) => (Loss::Header, request.header(name)),
            Condition::Query(name, _) => (Loss::Query, request.parameter(name).into_iter().collect()),
        };
        let holds = match condition {
            Condition::Grpc => request.is_grpc(),
            Condition::Method(it) => request.method == *it,
            Condition::Header(_, it) | Condition::Query(_, it) => {
                values.iter().any(|value| takes_text(it, value))
            }
        };
        let has = || {
            let quoted: Vec<_> = values.iter().map(|it| format!("{it:?}")).collect();
            if quoted.is_empty() { "none".into() } else { quoted.join(" and ") }
        };
        (!holds).then(|| (loss, format!("it needs {}, and this has {}", words::condition(condition), has())))
    })
}

/// The other rules of the table that took the request, the nearest first.
pub fn of_rows(table: &Table, winner: Option<&Row>, request: &Request) -> Vec<Miss> {
    let others =
        table.rows.iter().filter(|it| it.rule.is_some() && winner.is_none_or(|won| won.rule != it.rule));
    let misses = others.filter_map(|row| {
        let Some((loss, detail)) = failure(&row.matches, request) else {
            let step = winner?.beats(row)?;
            let miss =
                Miss::new(table, Some(row), Loss::Precedence, format!("the winner {}", advantage(step)));
            return Some((1, Miss { step: Some(step.into()), ..miss }));
        };
        let distance =
            if loss == Loss::Path { 2 + usize::from(!resembles(&row.matches.path, request)) } else { 0 };
        // With a winner, a path that is nothing like the request's was never in the running.
        (distance < 3 || winner.is_none()).then(|| (distance, Miss::new(table, Some(row), loss, detail)))
    });
    let mut misses: Vec<_> = misses.collect();
    misses.sort_by_key(|(distance, _)| *distance);
    misses.into_iter().map(|(_, miss)| miss).collect()
}

/// Whether it starts as the request's does. There is no telling for an expression.
fn resembles(wanted: &Path, request: &Request) -> bool {
    let first = |path: &str| path.split('/').nth(1).unwrap_or_default().to_ascii_lowercase();
    let (wanted, sent) = match wanted {
        Path::Exact(path) => (first(path), first(&request.path)),
        Path::Prefix(prefix) => (first(prefix), first(&request.path)),
        Path::Expression(_) => return true,
    };
    wanted.starts_with(&sent) || sent.starts_with(&wanted)
}

fn advantage(step: Tiebreak) -> &'static str {
    match step {
        Tiebreak::Hostname => "has a more specific hostname",
        Tiebreak::Grpc => "is a GRPCRoute",
        Tiebreak::PathType => "has a stricter kind of path: exact, then an expression, then a prefix",
        Tiebreak::PathLength => "has a longer prefix",
        Tiebreak::Method => "matches the method too",
        Tiebreak::Headers => "matches more headers",
        Tiebreak::QueryParameters => "matches more query parameters",
        Tiebreak::Age => "is older",
        Tiebreak::Name => "is as old, and first by namespace and name",
        Tiebreak::RuleOrder => "is an earlier rule of the same route",
    }
}

/// The rules on the same port that would match but for their hostname: those of wider listeners and, if nothing
/// took the request, those of other names.
pub fn of_hostnames(port: &[&Table], chosen: &Table, is_taken: bool, request: &Request) -> Vec<Miss> {
    let mut misses = Vec::<Miss>::new();
    for table in port.iter().filter(|it| !std::ptr::eq(**it, chosen)) {
        let is_sibling = (&table.tenant, &table.listener) == (&chosen.tenant, &chosen.listener);
        let detail = match (fit(table.domain.as_deref(), &request.host), is_sibling) {
            (Some(_), false) => format!("listener {} has a more specific hostname", chosen.listener),
            (None, true) if !is_taken => format!("it is for {}", table.domain.as_deref().unwrap_or_default()),
            _ => continue,
        };
        let is_new = |row: &&Row| row.rule.is_some() && chosen.rows.iter().all(|it| it.rule != row.rule);
        let row = table.rows.iter().filter(is_new).find(|it| failure(&it.matches, request).is_none());
        misses.extend(row.map(|row| Miss::new(table, Some(row), Loss::Hostname, detail)));
    }
    misses.dedup();
    misses
}

/// Of a listener, where none took the request. `None` unless it has the request's hostname or its port.
pub fn of_listener(table: &Table, is_on_port: bool, request: &Request) -> Option<Miss> {
    let (loss, detail) = match (fit(table.domain.as_deref(), &request.host).is_some(), is_on_port) {
        (true, false) => (Loss::Port, format!("it is on port {}", table.port)),
        (true, true) if table.entrance == Entrance::Plain => {
            (Loss::Protocol, "it speaks plain HTTP here".into())
        }
        (true, true) if !request.url.is_secure => (Loss::Protocol, "it speaks TLS".into()),
        (_, true) => (Loss::Hostname, format!("it is for {}", table.domain.as_deref()?)),
        (false, false) => return None,
    };
    Some(Miss::new(table, None, loss, detail))
}
