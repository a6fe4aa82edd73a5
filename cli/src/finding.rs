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

/// The known word that `typed` is most likely a slip for.
pub fn suggestion<'k>(typed: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let typed = Some(typed.to_lowercase()).filter(|typed| typed.len() <= 64)?;
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}
