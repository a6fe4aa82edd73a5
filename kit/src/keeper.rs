//! Manners for writing to someone else's object: respect a pause, repair drift, and never fight.

use std::{collections::HashMap, fmt::Display, time::Duration};

use kube::{Resource, ResourceExt, api::GetParams, core::PartialObjectMeta};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{
    Error, Kind, Next, Outcome, Reason, ShortHash, Store, Verdict, Version, Writer, writer::collection,
};

/// The annotation that, set to `"true"`, makes marline leave an object alone.
pub const PAUSED: &str = "marline.dev/paused";

/// The same write this often in a row is a fight: the first write, and three repairs.
const FIGHT: u32 = 4;
const FIRST_TRUCE: Duration = Duration::from_secs(30);
/// Longer than Argo CD's slowest self-heal, which is five minutes.
const MEMORY: Duration = Duration::from_mins(10);

/// Whether an object asks to be left alone.
pub fn is_paused(object: &impl Resource) -> bool {
    object.annotations().get(PAUSED).is_some_and(|value| value == "true")
}

/// A change to an object.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    /// Keyed fields: see [`Writer::apply`].
    Apply(Value),
    /// Atomic lists, and removals that a mark drives: see [`Writer::merge`].
    Merge(Value),
}

/// Why an edit was not made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The object is annotated [`PAUSED`].
    Paused,
    /// Another manager owns the field, or keeps reverting it.
    Contested {
        /// That manager, as far as `managedFields` tells.
        manager: String,
        /// When the next attempt is due.
        retry_in: Duration,
    },
    /// The write failed.
    Failed(Error),
}

impl Obstacle {
    /// What to report, given names such as `Vpc hub` and `spec.staticRoutes`. Passing trouble, which the
    /// retry will clear, has no verdict.
    pub fn verdict(&self, object: impl Display, field: &str) -> Option<Verdict> {
        match self {
            Self::Paused => Some(Verdict::waiting(
                Reason::Paused,
                format!("{object} is left alone: remove its annotation {PAUSED} to resume"),
            )),
            Self::Contested { manager, .. } => Some(Verdict::stalled(
                Reason::FieldContested,
                format!(
                    "{manager} also sets {field} on {object}: remove that field from its source, \
                     or annotate the object {PAUSED}=true"
                ),
            )),
            Self::Failed(Error::Refused(why)) => Some(Verdict::waiting(
                Reason::WriteRefused,
                format!("the API server refused to change {field} on {object}: {why}"),
            )),
            Self::Failed(_) => None,
        }
    }

    /// When to try again.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Paused => Ok(Next::OnChange),
            Self::Contested { retry_in, .. } => Ok(Next::After(*retry_in)),
            Self::Failed(error) => Err(error.clone()),
        }
    }
}

/// Makes edits to objects that belong to others, and remembers which ones did not last.
pub struct Keeper {
    writer: Writer,
    repeats: Mutex<Repeats>,
}

impl Keeper {
    /// A keeper that writes with `writer`.
    pub fn new(writer: Writer) -> Self {
        Self { writer, repeats: Mutex::default() }
    }

    /// Makes an edit that the caller found to be needed, and waits until `store` shows it.
    pub async fn edit<K: Kind>(&self, store: &Store<K>, observed: &K, edit: Edit) -> Result<(), Obstacle> {
        store.shows(self.write(observed, edit).await?).await;
        Ok(())
    }

    /// Like [`Keeper::edit`], for an object that is in no store.
    pub async fn write<K: Kind>(&self, observed: &K, edit: Edit) -> Result<Version, Obstacle> {
        if is_paused(observed) {
            return Err(Obstacle::Paused);
        }
        let uid = observed.uid().unwrap_or_default();
        let (Edit::Apply(body) | Edit::Merge(body)) = &edit;
        let content = ShortHash::of(&body.to_string());
        let truce = self.repeats.lock().truce(&uid, content, Instant::now());
        if let Some(retry_in) = truce {
            let manager = self.rival(observed).await.unwrap_or_else(|| "another client".into());
            return Err(Obstacle::Contested { manager, retry_in });
        }
        let version = match edit {
            Edit::Apply(fields) => self.writer.apply(observed, fields).await,
            Edit::Merge(patch) => self.writer.merge(observed, patch).await,
        };
        let version = version.map_err(|error| match error {
            Error::Conflict { manager } => Obstacle::Contested { manager, retry_in: FIRST_TRUCE },
            other => Obstacle::Failed(other),
        })?;
        // A write that changed nothing was not reverted by anyone.
        if version != Version::of(observed.meta()) {
            self.repeats.lock().record(uid, content, Instant::now());
        }
        Ok(version)
    }

    /// Who else wrote last. Stores drop `managedFields`, so this asks the server.
    async fn rival<K: Kind>(&self, object: &K) -> Option<String> {
        let request = collection(object).get_metadata(&object.name_any(), &GetParams::default()).ok()?;
        let read = self.writer.client().request::<PartialObjectMeta>(request);
        let managers = timeout(Duration::from_secs(5), read).await.ok()?.ok()?.metadata.managed_fields?;
        let others = managers.into_iter().filter(|entry| {
            entry.subresource.is_none() && entry.manager.as_deref() != Some(self.writer.manager())
        });
        others.max_by_key(|entry| entry.time.clone())?.manager
    }
}

/// The last write to each object, by uid.
#[derive(Default)]
struct Repeats {
    last: HashMap<String, Repeat>,
    swept: Option<Instant>,
}

struct Repeat {
    content: ShortHash,
    count: u32,
    at: Instant,
}

impl Repeat {
    fn truce_ends(&self) -> Instant {
        let truce = self.count.checked_sub(FIGHT).map(|rounds| FIRST_TRUCE * (1 << rounds.min(5)));
        self.at + truce.unwrap_or_default()
    }

    fn is_remembered(&self, now: Instant) -> bool {
        now < self.truce_ends() + MEMORY
    }
}

impl Repeats {
    /// How long to hold this write back. A different write is never held, so a withdrawal always goes out.
    fn truce(&self, uid: &str, content: ShortHash, now: Instant) -> Option<Duration> {
        let last = self.last.get(uid).filter(|last| last.content == content)?;
        Some(last.truce_ends().saturating_duration_since(now)).filter(|left| !left.is_zero())
    }

    fn record(&mut self, uid: String, content: ShortHash, now: Instant) {
        if self.swept.is_none_or(|swept| now > swept + MEMORY) {
            self.last.retain(|_, last| last.is_remembered(now));
            self.swept = Some(now);
        }
        let same = self.last.get(&uid).filter(|last| last.content == content && last.is_remembered(now));
        let count = same.map_or(1, |last| last.count.saturating_add(1));
        self.last.insert(uid, Repeat { content, count, at: now });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fought(content: ShortHash, now: Instant) -> Repeats {
        let mut repeats = Repeats::default();
        for _ in 0..FIGHT {
            assert_eq!(repeats.truce("uid", content, now), None, "drift is repaired at once");
            repeats.record("uid".into(), content, now);
        }
        repeats
    }

    #[test]
    fn each_round_of_a_fight_doubles_the_truce() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let mut repeats = fought(content, now);
        assert_eq!(repeats.truce("uid", content, now), Some(FIRST_TRUCE));

        let later = now + FIRST_TRUCE;
        assert_eq!(repeats.truce("uid", content, later), None);
        repeats.record("uid".into(), content, later);
        assert_eq!(repeats.truce("uid", content, later), Some(2 * FIRST_TRUCE));
    }

    #[test]
    fn a_truce_holds_back_no_other_write_and_no_other_object() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let repeats = fought(content, now);
        assert_eq!(repeats.truce("uid", ShortHash::of("b"), now), None);
        assert_eq!(repeats.truce("other", content, now), None);
    }

    #[test]
    fn an_old_fight_is_forgotten() {
        let (content, now) = (ShortHash::of("a"), Instant::now());
        let mut repeats = fought(content, now);
        let later = now + FIRST_TRUCE + MEMORY;
        repeats.record("uid".into(), content, later);
        assert_eq!(repeats.truce("uid", content, later), None);
    }
}
