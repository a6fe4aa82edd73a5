//! Whether a watched kind exists. Taking it for gone can tear down all that its objects stand for.

use std::time::Duration;

use tokio::time::Instant;

use super::{Watched, broken::Break, source::Source};
use crate::absence::is_built_in;

/// How long discovery must deny a kind whose objects we did not see go. They are deleted before their CRD is.
const DOUBT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Presence {
    /// See [`Watch::primary`](super::Watch::primary).
    primary: bool,
    built_in: BuiltIn,
    /// See [`Watch::if_permitted`](super::Watch::if_permitted).
    may_lack_rights: bool,
    belief: Belief,
    /// The CRD that the objects belong to.
    crd_uid: Option<String>,
}

/// Whether the kind may be absent, should it be a built-in one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum BuiltIn {
    #[default]
    Required,
    /// Until it has been listed.
    Optional,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Belief {
    #[default]
    Served,
    DeniedSince(Instant),
    Missing,
}

impl Presence {
    pub fn new(primary: bool, built_in: BuiltIn, may_lack_rights: bool) -> Self {
        Self { primary, built_in, may_lack_rights, ..Self::default() }
    }

    pub fn served(&mut self) {
        (self.belief, self.built_in) = (Belief::Served, BuiltIn::Required);
    }

    /// Whether a 403 counts as an absence. It never does once there are objects to lose.
    pub fn accepts_refusal(&self, would_lose_objects: bool) -> bool {
        self.may_lack_rights && !would_lose_objects
    }

    pub fn missing(&mut self) {
        (self.belief, self.crd_uid) = (Belief::Missing, None);
    }

    /// Makes of a 404 either [`Break::CrdMissing`] or a failure like any other.
    pub async fn judge<K: Watched>(
        &mut self,
        source: &Source<K>,
        why: &str,
        would_lose_objects: bool,
        limit: Duration,
    ) -> Break {
        if self.belief == Belief::Missing {
            return Break::CrdMissing;
        }
        let disbelief = |because: &str| Break::Failed(format!("{why}; keeping what is known, as {because}"));
        if is_built_in(&K::group(&())) && self.built_in == BuiltIn::Required {
            return disbelief("the kind is built in");
        }
        let before = std::mem::take(&mut self.belief);
        match source.is_absent(limit).await {
            Ok(false) => disbelief("discovery lists the kind"),
            Err(unknown) => disbelief(&unknown.to_string()),
            Ok(true) => {
                let since = if let Belief::DeniedSince(since) = before { since } else { Instant::now() };
                self.belief = Belief::DeniedSince(since);
                // The right to read a primary kind's CRD gives a second opinion.
                let is_doubtful = would_lose_objects
                    || (self.primary && !matches!(source.crd(limit).await, Err(Break::NotFound(_))));
                if is_doubtful && since.elapsed() < DOUBT {
                    disbelief("discovery has only just dropped the kind")
                } else {
                    Break::CrdMissing
                }
            }
        }
    }

    /// Fails if the objects of a primary kind are going, or have gone, with their CRD. It asks the server,
    /// because no watch on the CRD is ordered with the watch on its objects.
    pub async fn check_crd<K: Watched>(&mut self, source: &Source<K>, limit: Duration) -> Result<(), Break> {
        if !self.primary {
            return Ok(());
        }
        let crd = source.crd(limit).await?;
        let was_replaced = self.crd_uid.is_some() && self.crd_uid != crd.uid;
        self.crd_uid = crd.uid;
        if was_replaced || crd.deletion_timestamp.is_some() { Err(Break::CrdMissing) } else { Ok(()) }
    }
}
