//! Listeners, matches and filters in words.

use marline_api::foreign::gateway::Listener;
use marline_listeners::{BackendShare, Row};
use marline_xds::model::{Action, Condition, Edits, HeaderEdit, MILLION, Match, Path, PathEdit, Text};

pub fn listener(Listener { name, protocol, hostname, port, .. }: &Listener) -> String {
    format!("{name}: {protocol} {}:{port}", hostname.as_deref().unwrap_or_default())
}

pub fn matches(Match { path: wanted, conditions }: &Match) -> String {
    [path(wanted)].into_iter().chain(conditions.iter().map(condition)).collect::<Vec<_>>().join(", ")
}

pub fn path(path: &Path) -> String {
    match path {
        Path::Exact(path) => format!("exactly {path}"),
        Path::Prefix(prefix) => format!("under {prefix}"),
        Path::Expression(expression) => format!("matching {expression}"),
    }
}

pub fn condition(condition: &Condition) -> String {
    let text = |text: &Text| match text {
        Text::Exact(value) => format!("= {value:?}"),
        Text::Expression(expression) => format!("matching {expression}"),
    };
    match condition {
        Condition::Grpc => "a gRPC call".into(),
        Condition::Method(method) => format!("method {method}"),
        Condition::Header(name, value) => format!("header {name} {}", text(value)),
        Condition::Query(name, value) => format!("query {name} {}", text(value)),
    }
}

pub fn backend(share: &BackendShare) -> String {
    format!("{}:{}", share.service, share.port)
}

/// All that a rule does besides choosing a backend.
pub fn filters(row: &Row) -> Vec<String> {
    let mut all = edits(&row.edits);
    all.extend(row.mirrors.iter().map(|it| {
        format!("mirror {}% to {}", f64::from(it.weight) * 100.0 / f64::from(MILLION), backend(it))
    }));
    let forward =
        row.branches.iter().find_map(|it| if let Action::Forward(it) = &it.action { Some(it) } else { None });
    all.extend(
        forward
            .and_then(|it| it.timeout)
            .map(|it| format!("time out after {}", humantime::format_duration(it))),
    );
    all.extend(
        forward
            .and_then(|it| it.retry.as_ref())
            .map(|it| format!("try up to {} times", u64::from(it.attempts) + 1)),
    );
    all
}

pub fn edits(Edits { request_headers, response_headers, host, path, cors }: &Edits) -> Vec<String> {
    let header = |side, edit: &HeaderEdit| match edit {
        HeaderEdit::Set(name, value) => format!("set {side} header {name} to {:?}", &**value),
        HeaderEdit::Add(name, value) => format!("add {:?} to {side} header {name}", &**value),
        HeaderEdit::Remove(name) => format!("remove {side} header {name}"),
    };
    let path = path.iter().map(|edit| match edit {
        PathEdit::Whole(path) => format!("replace the path with {path}"),
        PathEdit::Prefix(prefix) => format!("replace the prefix with {prefix}"),
    });
    host.iter()
        .map(|host| format!("replace the host with {host}"))
        .chain(path)
        .chain(request_headers.iter().map(|it| header("request", it)))
        .chain(response_headers.iter().map(|it| header("response", it)))
        .chain(cors.iter().map(|_| "answer for CORS".into()))
        .collect()
}
