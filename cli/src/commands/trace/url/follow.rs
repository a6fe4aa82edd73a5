//! Takes a request through one port of one fleet, as Envoy would: by SNI, by `Host`, and then row by row.

use http::Method;
use marline_listeners::{Entrance, Row, Table, model::Problem};
use marline_xds::model::{Action, Branch, Path, PathEdit};

use super::{
    Request,
    answer::{Backend, Outcome, Reply},
    misses,
};
use crate::{
    routing::{self, fit, words},
    world::World,
};

/// `None` if none of the port's listeners is for it.
pub fn follow(port: &[&Table], request: &Request, world: &World) -> Option<Reply> {
    let first = if request.url.is_secure {
        closest(port, &request.server_name, |it| !matches!(it.entrance, Entrance::Plain | Entrance::Inner))
    } else {
        closest(port, &request.host, |it| matches!(it.entrance, Entrance::Plain | Entrance::Stream))
    }?;
    let problem = first.problem.as_deref().map(|it| cause(it, world));
    let mut reply = match &first.entrance {
        Entrance::Closed => {
            return Some(Reply::ending(
                first,
                Some(first),
                None,
                &problem.unwrap_or("it has no certificate".into()),
            ));
        }
        Entrance::Secure(misdirected) => {
            let is_own = |it: &Table| (&it.tenant, &it.listener) == (&first.tenant, &first.listener);
            let table = closest(port, &request.host, is_own);
            let own = table.and_then(|it| fit(it.domain.as_deref(), &request.host));
            let others = misdirected.iter().filter_map(|it| fit(Some(it), &request.host)).max();
            match table {
                _ if others > own => {
                    Reply::ending(first, Some(first), Some(421), "Host is not the URL's host")
                }
                Some(table) => in_table(port, table, request, world),
                None => Reply::ending(first, Some(first), Some(404), "no listener has that Host"),
            }
        }
        _ => in_table(port, first, request, world),
    };
    reply.notes.extend(problem);
    reply.notes.extend(first.is_restricted.then(|| "the listener admits only some clients".into()));
    Some(reply)
}

fn closest<'t>(all: &[&'t Table], name: &str, is_wanted: impl Fn(&Table) -> bool) -> Option<&'t Table> {
    let fits =
        all.iter().filter(|it| is_wanted(it)).filter_map(|it| Some((fit(it.domain.as_deref(), name)?, *it)));
    fits.max_by_key(|(fit, _)| *fit).map(|(_, table)| table)
}

fn in_table(port: &[&Table], table: &Table, request: &Request, world: &World) -> Reply {
    let is_stream = matches!(table.entrance, Entrance::Tls | Entrance::Stream);
    let ending =
        |status: u16, cause| Reply::ending(table, Some(table), (!is_stream).then_some(status), cause);
    let row = table.rows.iter().find(|it| misses::failure(&it.matches, request).is_none());
    let has_cors = |it: &Branch| it.edits.cors.is_some() && matches!(it.action, Action::Forward(_));
    let reply = match row {
        None => ending(404, "no rule matches"),
        Some(_) if !is_stream && request.hides_dot_segment() => {
            ending(403, "the path hides a dot segment from the routes")
        }
        Some(row) if !is_stream && request.is_preflight() && row.branches.iter().all(has_cors) => {
            ending(200, "it is a CORS preflight")
        }
        Some(row) => by_row(table, row, is_stream, request, world),
    };
    let mut misses = misses::of_rows(table, row, request);
    let by_hostname = misses::of_hostnames(port, table, row.is_some(), request);
    misses.splice(..0, by_hostname);
    Reply {
        rule: row.map(Into::into).unwrap_or_default(),
        filters: row.map(words::filters).unwrap_or_default(),
        misses,
        ..reply
    }
}

fn by_row(table: &Table, row: &Row, is_stream: bool, request: &Request, world: &World) -> Reply {
    let keeps_method = row.rule.is_none() && ![Method::GET, Method::HEAD].contains(&request.method);
    let status = if keeps_method { Some(308) } else { routing::status(row) };
    let backends = row.backends.iter().map(|it| Backend {
        status: it.status.filter(|_| !is_stream),
        ..Backend::new(it, it.problem.as_deref().map(|it| cause(it, world)))
    });
    let location =
        row.branches.first().filter(|_| status.is_some()).and_then(|it| location(it, row, request));
    let why = match &row.problem {
        Some(problem) => format!("the rule is refused, as {problem}"),
        None if row.backends.is_empty() => "the rule has no backend".into(),
        None => "no backend can take it".into(),
    };
    let reply = Reply::ending(table, Some(table), status.filter(|_| !is_stream), &why);
    Reply {
        outcome: if status.is_none() { Outcome::Forwarded } else { reply.outcome },
        cause: reply.cause.filter(|_| status.is_some() && location.is_none()),
        backends: backends.collect(),
        location,
        ..reply
    }
}

fn location(Branch { action, edits, .. }: &Branch, row: &Row, request: &Request) -> Option<String> {
    let (scheme, usual, port) = match *action {
        Action::RedirectToHttps { port } | Action::Redirect { is_secure: true, port, .. } => {
            ("https", 443, port)
        }
        Action::Redirect { port, .. } => ("http", 80, port),
        Action::Forward(_) | Action::Respond(_) => return None,
    };
    let path = match (&edits.path, &row.matches.path) {
        (Some(PathEdit::Whole(path)), _) => path.to_string(),
        (Some(PathEdit::Prefix(new)), Path::Prefix(old)) => {
            let matched = marline_xds::normalize_prefix(old).trim_end_matches('/').len();
            format!("{}{}", new.trim_end_matches('/'), request.path.get(matched..)?)
        }
        _ => request.path.clone(),
    };
    let (host, path) =
        (edits.host.as_deref().unwrap_or(&request.host), path.strip_prefix('/').unwrap_or(&path));
    let port = if port == usual { String::new() } else { format!(":{port}") };
    let query = request.query().map(|it| format!("?{it}")).unwrap_or_default();
    Some(format!("{scheme}://{host}{port}/{path}{query}"))
}

fn cause(problem: &Problem, world: &World) -> String {
    world.doubt(problem).unwrap_or_else(|| problem.to_string())
}
