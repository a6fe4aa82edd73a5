//! Verdicts and conditions. Nothing here reads a clock, so planners can use it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

const MAX_MESSAGE: usize = 2048;

/// The reasons that any kind can report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Reason {
    /// A CRD that the controller needs is not installed.
    DependencyMissing,
    /// Another manager owns, or keeps reverting, a field that we must write.
    FieldContested,
    /// A target is annotated to be left alone.
    Paused,
    /// The API server refused a write.
    WriteRefused,
    /// The stored object does not parse.
    Unreadable,
}

/// How an object stands, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// `Ready=True`.
    Working,
    /// `Ready=False`: something has not synced yet, or someone else must act.
    Waiting,
    /// `Ready=False` and `Stalled=True`: this object's owner must change something.
    Stalled,
}

/// A standing, with the reason for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// How it stands.
    pub standing: Standing,
    /// A stable CamelCase word, from an enum.
    pub reason: &'static str,
    /// The object, the value and the fix.
    pub message: String,
}

impl Verdict {
    /// It works.
    pub fn working(reason: impl Into<&'static str>, message: impl Into<String>) -> Self {
        Self { standing: Standing::Working, reason: reason.into(), message: message.into() }
    }

    /// It waits.
    pub fn waiting(reason: impl Into<&'static str>, message: impl Into<String>) -> Self {
        Self { standing: Standing::Waiting, ..Self::working(reason, message) }
    }

    /// Its owner must change something.
    pub fn stalled(reason: impl Into<&'static str>, message: impl Into<String>) -> Self {
        Self { standing: Standing::Stalled, ..Self::working(reason, message) }
    }

    /// Whether it works.
    pub fn is_working(&self) -> bool {
        self.standing == Standing::Working
    }

    /// Whether this is its reason.
    pub fn is(&self, reason: impl Into<&'static str>) -> bool {
        self.reason == reason.into()
    }

    /// The first of the worst.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Option<Self> {
        verdicts.into_iter().min_by_key(|verdict| std::cmp::Reverse(verdict.standing))
    }

    /// A condition that is true if this works.
    pub fn condition(&self, type_: &str) -> Condition {
        condition(type_, self.is_working(), self.reason, self.message.clone())
    }

    /// `Ready`, and `Stalled` if it is.
    pub fn readiness(&self) -> Vec<Condition> {
        let stalled = (self.standing == Standing::Stalled)
            .then(|| condition("Stalled", true, self.reason, self.message.clone()));
        std::iter::once(self.condition("Ready")).chain(stalled).collect()
    }
}

/// A condition that has no time or generation until it is written.
pub fn condition(
    type_: &str,
    holds: bool,
    reason: impl Into<&'static str>,
    message: impl Into<String>,
) -> Condition {
    Condition {
        type_: type_.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into().into(),
        message: shorten(message.into(), MAX_MESSAGE),
        observed_generation: None,
        last_transition_time: Time(Timestamp::UNIX_EPOCH),
    }
}

/// Dates a condition: `now` if its status differs from that in `previous`, else as before.
pub fn stamp(condition: &mut Condition, previous: &[Condition], now: Timestamp) {
    let same = previous.iter().find(|old| old.type_ == condition.type_ && old.status == condition.status);
    // The server stores whole seconds.
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    condition.last_transition_time = same.map_or(Time(now), |old| old.last_transition_time.clone());
}

/// Cuts a text to `max` bytes, and shows that it was cut.
pub(crate) fn shorten(mut text: String, max: usize) -> String {
    if text.len() > max {
        text.truncate(text.floor_char_boundary(max.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_is_absent_unless_true() {
        let table = |verdict: Verdict| -> Vec<_> {
            verdict.readiness().iter().map(|c| format!("{}={}", c.type_, c.status)).collect()
        };
        assert_eq!(table(Verdict::working("Fine", "")), ["Ready=True"]);
        assert_eq!(table(Verdict::waiting(Reason::Paused, "")), ["Ready=False"]);
        assert_eq!(table(Verdict::stalled(Reason::Unreadable, "")), ["Ready=False", "Stalled=True"]);
    }

    #[test]
    fn the_first_of_the_worst_is_reported() {
        let all = [Verdict::waiting("A", ""), Verdict::stalled("B", ""), Verdict::stalled("C", "")];
        assert_eq!(Verdict::worst(all).unwrap().reason, "B");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(shorten("ééééé".into(), 8), "éé…");
    }
}
