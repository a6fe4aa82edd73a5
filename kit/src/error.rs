//! Why a call to the API server failed, sorted by what the caller should do about it.

use kube::core::Status;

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

    fn from_status(status: &Status) -> Self {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        // The message reads: conflict with "manager" using v1.
        let conflict = causes.find(|cause| cause.reason == "FieldManagerConflict");
        if let Some(manager) = conflict.and_then(|cause| cause.message.split('"').nth(1)) {
            return Self::Conflict { manager: manager.into() };
        }
        // The server reports an object that is too large for etcd as its own fault.
        let too_large = status.message.contains("too large") || status.message.contains("larger than max");
        match status.code {
            404 | 409 => Self::Stale,
            400 | 403 | 405 | 413 | 422 => Self::Refused(status.message.clone()),
            _ if too_large => Self::Refused(status.message.clone()),
            _ => Self::Unavailable(format!("{} ({})", status.message, status.code)),
        }
    }
}

/// The innermost cause of an error, on one line. kube's outer layers only repeat it.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let text = match innermost.downcast_ref::<Box<Status>>() {
        Some(status) => status.message.clone(),
        None => innermost.to_string(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
