//! Why changes have stopped arriving, sorted by what the watch does next.

use std::time::Duration;

use hyper::{HeaderMap, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::core::Status;

use crate::{cause, error::brief};

pub const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// A proxy that asks for hours must not blind us for that long.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
pub enum Break {
    /// No error leads here by itself: see [`Presence`](super::presence::Presence).
    #[error("the CRD is not installed")]
    CrdMissing,
    /// A 404, from whoever.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    /// Nothing is lost: go on from the same place after this long.
    #[error("{1}")]
    Wait(Duration, String),
    #[error("the connection was cut")]
    Cut,
    #[error("the API server did not answer in {0:?}")]
    Silence(Duration),
    /// Only a new list can go on.
    #[error("{0}")]
    Expired(String),
    #[error("{0}")]
    Failed(String),
}

impl Break {
    /// Of an error reply, or of an error event, which has no headers.
    pub fn of(status: &Status, headers: &HeaderMap) -> Self {
        let why = format!("{} ({})", brief(&status.message), status.code).trim_start().to_owned();
        match status.code {
            403 => Self::Forbidden(why),
            404 => Self::NotFound(why),
            410 => Self::Expired(why),
            429 => {
                let in_body = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
                let asked = retry_after(headers).unwrap_or(Duration::from_secs(in_body.into()));
                Self::Wait(asked.clamp(SHORTEST_WAIT, LONGEST_WAIT), why)
            }
            _ => Self::Failed(why),
        }
    }
}

impl From<kube::Error> for Break {
    fn from(error: kube::Error) -> Self {
        Self::Failed(cause(&error))
    }
}

impl From<serde_json::Error> for Break {
    /// serde's message may quote a Secret.
    fn from(_: serde_json::Error) -> Self {
        Self::Expired("the reply does not parse".into())
    }
}

/// It is in seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        Timestamp::now().duration_until(date).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_429_is_waited_out_for_as_long_as_it_asks_within_bounds() {
        for (header, in_body, seconds) in [
            (Some("7"), 3, 7),
            (None, 3, 3),
            (Some("soon"), 0, 1),
            (Some("0"), 0, 1),
            (Some("86400"), 0, 60),
            (Some("Fri, 31 Dec 2100 23:59:59 GMT"), 0, 60),
            (Some("Fri, 31 Dec 1999 23:59:59 GMT"), 0, 1),
        ] {
            let status =
                serde_json::from_value(json!({"code": 429, "details": {"retryAfterSeconds": in_body}}));
            let headers = header.map(|value| (RETRY_AFTER, value.parse().unwrap())).into_iter().collect();
            let broken = Break::of(&status.unwrap(), &headers);
            assert!(
                matches!(broken, Break::Wait(wait, _) if wait.as_secs() == seconds),
                "{header:?}: {broken:?}"
            );
        }
    }
}
