//! Manners for writing to someone else's object: respect a pause, repair drift, and never fight.

mod repeats;

use std::{fmt::Display, time::Duration};

use kube::{Resource, ResourceExt, api::GetParams, core::PartialObjectMeta};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use self::repeats::{FIRST_TRUCE, Repeats};
use crate::{
    Error, Kind, Next, Outcome, Reason, ShortHash, Store, Verdict, Version, Writer, writer::collection,
};

/// The annotation that, set to `"true"`, makes marline leave an object alone.
pub const PAUSED: &str = "marline.dev/paused";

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
        let (Edit::Apply(body) | Edit::Merge(body)) = &edit;
        let content = ShortHash::of(&body.to_string());
        let write = async {
            match edit {
                Edit::Apply(fields) => self.writer.apply(observed, fields).await,
                Edit::Merge(patch) => self.writer.merge(observed, patch).await,
            }
        };
        self.unless_contested(observed, None, content, write).await
    }

    /// Says that the last edit of an object lasted. The same edit, should it come again, then repairs nothing.
    pub fn confirm(&self, observed: &impl Resource) {
        self.repeats.lock().forget(&observed.uid().unwrap_or_default());
    }

    /// Replaces the whole `status`. A keeper remembers one write for each object, so statuses need their own.
    pub async fn replace_status<K: Kind>(&self, observed: &K, status: Value) -> Result<Version, Obstacle> {
        // A repair differs from the last one in its times.
        let mut undated = status.clone();
        for condition in undated.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            condition.as_object_mut().map(|fields| fields.remove("lastTransitionTime"));
        }
        let write = self.writer.replace_status(observed, status);
        self.unless_contested(observed, Some("status"), ShortHash::of(&undated.to_string()), write).await
    }

    async fn unless_contested<K: Kind>(
        &self,
        observed: &K,
        subresource: Option<&str>,
        content: ShortHash,
        write: impl Future<Output = Result<Version, Error>>,
    ) -> Result<Version, Obstacle> {
        if is_paused(observed) {
            return Err(Obstacle::Paused);
        }
        let uid = observed.uid().unwrap_or_default();
        let truce = self.repeats.lock().truce(&uid, content, Instant::now());
        if let Some(retry_in) = truce {
            let manager = self.rival(observed, subresource).await.unwrap_or_else(|| "another client".into());
            return Err(Obstacle::Contested { manager, retry_in });
        }
        let version = write.await;
        if matches!(version, Err(Error::Unavailable(_) | Error::NotLeader)) {
            self.repeats.lock().doubt(&uid, content);
        }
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
    async fn rival<K: Kind>(&self, object: &K, subresource: Option<&str>) -> Option<String> {
        let request = collection(object).get_metadata(&object.name_any(), &GetParams::default()).ok()?;
        let read = self.writer.client().request::<PartialObjectMeta>(request);
        let managers = timeout(Duration::from_secs(5), read).await.ok()?.ok()?.metadata.managed_fields?;
        let others = managers.into_iter().filter(|entry| {
            entry.subresource.as_deref() == subresource
                && entry.manager.as_deref() != Some(self.writer.manager())
        });
        others.max_by_key(|entry| entry.time.clone())?.manager
    }
}
