//! Reading the planner's tables, as `trace`, `plan` and `graph` all do.

pub mod words;

use marline_listeners::Row;
use marline_xds::model::{Action, Expression, Path, Text};
use regex::bytes::RegexBuilder;

const UNAVAILABLE: u16 = 503;

/// How closely a domain fits a name, the higher the closer. `None` if it does not; no domain fits every name.
pub fn fit(domain: Option<&str>, name: &str) -> Option<usize> {
    match domain.map(|it| (it, it.strip_prefix('*'))) {
        None => Some(0),
        Some((domain, _)) if domain == name => Some(usize::MAX),
        Some((_, suffix)) => suffix.filter(|it| name.len() > it.len() && name.ends_with(it)).map(str::len),
    }
}

/// The status with which Envoy itself answers all of a row's requests, if there is one such.
pub fn status(row: &Row) -> Option<u16> {
    let mut statuses = row.backends.iter().filter(|it| it.weight > 0).map(|it| it.status);
    match statuses.next() {
        Some(first) => first.filter(|_| statuses.all(|it| it == first)),
        None => Some(match row.branches.first().map(|it| &it.action) {
            Some(Action::RedirectToHttps { .. }) => 301,
            Some(Action::Redirect { status, .. } | Action::Respond(status)) => *status,
            Some(Action::Forward(_)) | None => UNAVAILABLE,
        }),
    }
}

/// `path` is normalized, and has no query.
pub fn takes_path(wanted: &Path, path: &str) -> bool {
    match wanted {
        Path::Exact(written) => is_spelling(path, &marline_xds::normalize_path(written), written),
        Path::Prefix(written) => {
            let prefix = marline_xds::normalize_prefix(written);
            prefix == "/"
                || path.split_at_checked(prefix.len()).is_some_and(|(head, rest)| {
                    (rest.is_empty() || rest.starts_with('/'))
                        && is_spelling(head, &prefix, written.trim_end_matches('/'))
                })
        }
        Path::Expression(expression) => is_match(expression, path),
    }
}

pub fn takes_text(wanted: &Text, value: &str) -> bool {
    match wanted {
        Text::Exact(text) => **text == *value,
        Text::Expression(expression) => is_match(expression, value),
    }
}

/// Envoy is given a path with its escapes in upper case, in lower case, and as they were written.
fn is_spelling(sent: &str, upper: &str, written: &str) -> bool {
    let lower = || {
        let is_in_escape = |at: usize| upper.as_bytes()[at.saturating_sub(2)..at].contains(&b'%');
        upper
            .char_indices()
            .map(|(at, c)| if is_in_escape(at) { c.to_ascii_lowercase() } else { c })
            .collect::<String>()
    };
    sent.eq_ignore_ascii_case(upper) && (sent == upper || sent == written || sent == lower())
}

/// Envoy has RE2 read bytes.
fn is_match(expression: &Expression, value: &str) -> bool {
    let whole = RegexBuilder::new(&format!(r"\A(?:{expression})\z")).unicode(false).build();
    whole.is_ok_and(|it| it.is_match(value.as_bytes()))
}
