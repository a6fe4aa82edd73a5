//! Why a call to the API server failed, sorted by what the caller should do about it.

use kube::core::Status;

/// The reason in a `Status` that kube has made of some other body.
const MADE_UP: &str = "Failed to parse error data";

/// A failed call. Each kind is worth another attempt; they differ in what to tell the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The object changed or went since it was observed. Routine: observe again.
    #[error("the object changed since it was observed")]
    Stale,
    /// The Lease is not ours, or ran out during the call.
    #[error("this replica does not hold the Lease")]
    NotLeader,
    /// Server-side apply found the field owned by another manager.
    #[error("field manager {manager} owns the field")]
    Conflict {
        /// That manager.
        manager: String,
    },
    /// The server understood and said no: RBAC, admission or validation.
    #[error("{0}")]
    Refused(String),
    /// No verdict: the server is away, slow or overloaded.
    #[error("{0}")]
    Unavailable(String),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from_status(&status),
            other => Self::Unavailable(cause(&other)),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Refused(format!("the object cannot be written as JSON: {error}"))
    }
}

impl Error {
    /// The `outcome` label of a write that failed this way.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Stale | Self::NotLeader => "stale",
            Self::Conflict { .. } | Self::Refused(_) => "refused",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// Whether the body of an error was a `Status`. kube makes one up for a proxy's page, or reads one into any JSON.
    pub fn is_from_api_server(status: &Status) -> bool {
        status.is_failure() && status.reason != MADE_UP
    }

    fn from_status(status: &Status) -> Self {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        // The message reads: conflict with "manager" using v1.
        let conflict = causes.find(|cause| cause.reason == "FieldManagerConflict");
        if let Some(manager) = conflict.and_then(|cause| cause.message.split('"').nth(1)) {
            return Self::Conflict { manager: manager.into() };
        }
        // The server reports an object that is too large for etcd as its own fault.
        let too_large = status.message.contains("too large") || status.message.contains("larger than max");
        let names_an_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        match status.code {
            // A proxy's limit on size is as lasting as the server's. Its other errors say nothing of the object.
            413 => Self::Refused(describe(status)),
            _ if !Self::is_from_api_server(status) => Self::Unavailable(describe(status)),
            404 if names_an_object => Self::Stale,
            409 => Self::Stale,
            400 | 403 | 405 | 422 => Self::Refused(status.message.clone()),
            _ if too_large => Self::Refused(status.message.clone()),
            _ => Self::Unavailable(format!("{} ({})", status.message, status.code)),
        }
    }
}

/// The innermost cause of an error, on one line. kube's outer layers only repeat it.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let text = match innermost.downcast_ref::<Box<Status>>() {
        Some(status) => describe(status),
        None => innermost.to_string(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn describe(status: &Status) -> String {
    let code = if status.code == 0 { "an error".into() } else { format!("HTTP {}", status.code) };
    match brief(&status.message) {
        _ if Error::is_from_api_server(status) => status.message.clone(),
        text if text.is_empty() => code,
        text => format!("{code}: {text}"),
    }
}

/// The start of what may be a whole page of HTML, on one line.
pub(crate) fn brief(text: &str) -> String {
    crate::status::shorten(text.split_whitespace().collect::<Vec<_>>().join(" "), 400)
}

#[cfg(test)]
mod tests {
    use hyper::{Request, Response};
    use kube::{Client, client::Body};

    use super::*;

    /// What kube makes of a reply.
    async fn sorted(code: u16, body: &'static str) -> Error {
        let reply = move |_| async move {
            Response::builder().status(code).body(Body::from(body.as_bytes().to_vec()))
        };
        let client = Client::new(tower::service_fn(reply), "default");
        client.request_text(Request::default()).await.unwrap_err().into()
    }

    #[tokio::test]
    async fn a_proxys_error_is_neither_a_refusal_nor_a_sign_that_the_object_has_changed() {
        for code in [400, 403, 404, 405, 409, 422] {
            for body in ["", "<html>No</html>", r#"{"message": "no", "code": 404}"#] {
                assert!(matches!(sorted(code, body).await, Error::Unavailable(_)), "{code} {body}");
            }
        }
        let named = r#"{"status": "Failure", "code": 404, "reason": "NotFound", "details": {"name": "a"}}"#;
        assert_eq!(sorted(404, named).await, Error::Stale);
        let denied = r#"{"status": "Failure", "code": 400, "message": "a webhook says no"}"#;
        assert_eq!(sorted(400, denied).await, Error::Refused("a webhook says no".into()));
        assert_eq!(sorted(413, "too\nlarge").await, Error::Refused("HTTP 413: too large".into()));
    }
}
