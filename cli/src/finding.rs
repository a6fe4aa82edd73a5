//! Something that a reviewer should be told.

use serde::Serialize;

use crate::{input::Location, world::Id};

/// From worst to mildest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// The API server would refuse it, or it would not be Ready.
    Error,
    Warning,
    /// It depends on something that the input lacks.
    NotEvaluated,
}

/// The reasons that are the commands' own. All others are a controller's.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
pub enum Reason {
    UnreadableFile,
    SymlinkLoop,
    InvalidSyntax,
    DuplicateKey,
    HelmTemplate,
    Kustomization,
    UnknownKind,
    UnknownField,
    InvalidValue,
    DuplicateObject,
    NotPruned,
    UnreadableBase,
    ListSetInGit,
    SyncWaveMismatch,
    Forbidden,
    NotReconciled,
    ParentNotFound,
    ParentNotEvaluated,
    TooManyFindings,
    OutsideRepository,
    Remote,
    RenderFailed,
    NotRendered,
    NotListed,
    RuleNotEvaluated,
    Regression,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub reason: String,
    pub object: Option<Id>,
    #[serde(flatten)]
    pub location: Option<Location>,
    pub cause: String,
    pub fix: Option<String>,
    /// What broke an object that was Ready at the base.
    #[serde(rename = "causedBy", skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<Box<Change>>,
    /// Those in which its object has it, if the input has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<String>,
}

/// What a commit does to one object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub object: Id,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// Such as `removes spec.fleet.namespace from ListenerSet shop/web`. It holds no value, which may be secret.
    #[serde(rename = "change")]
    pub words: String,
}

impl Finding {
    /// From a message in the controllers' form, `cause: fix`.
    pub fn new(severity: Severity, reason: &str, message: &str) -> Self {
        let (cause, fix) = split(message);
        Self {
            severity,
            reason: reason.into(),
            object: None,
            location: None,
            cause: cause.into(),
            fix: fix.map(Into::into),
            caused_by: None,
            environments: Vec::new(),
        }
    }

    pub fn error(reason: Reason, message: &str) -> Self {
        Self::new(Severity::Error, reason.into(), message)
    }

    pub fn warning(reason: Reason, message: &str) -> Self {
        Self::new(Severity::Warning, reason.into(), message)
    }

    pub fn not_evaluated(reason: Reason, message: &str) -> Self {
        Self::new(Severity::NotEvaluated, reason.into(), message)
    }

    pub fn at(self, location: impl Into<Option<Location>>) -> Self {
        Self { location: location.into(), ..self }
    }

    pub fn on(self, object: &Id) -> Self {
        Self { object: Some(object.clone()), ..self }
    }

    /// Leads the cause with the part of the object that it is in.
    pub fn within(self, part: impl std::fmt::Display) -> Self {
        Self { cause: format!("{part}: {}", self.cause), ..self }
    }
}

/// At the last colon that is not inside a quoted value or a piece of YAML.
fn split(message: &str) -> (&str, Option<&str>) {
    let (mut depth, mut is_quoted, mut last) = (0_usize, false, None);
    for (at, byte) in message.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'{' if !is_quoted => depth += 1,
            b'}' if !is_quoted => depth = depth.saturating_sub(1),
            b':' if depth == 0 && !is_quoted && message[at + 1..].starts_with(' ') => last = Some(at),
            _ => {}
        }
    }
    last.map_or((message, None), |at| (&message[..at], Some(&message[at + 2..])))
}
