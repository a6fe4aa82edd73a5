//! What must hold at every moment, and what must hold once a fault is over.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Result, ensure};

pub use self::{probes::Probes, state::State, witness::Consent};

mod probes;
mod state;
pub mod witness;

/// What must never happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    EntryWithoutConsent,
    PacketWithoutConsent,
    LinkRenumbered,
    ForeignEntryLost,
    SettledEntryLost,
    WriteWithoutLease,
    LinkFailed,
    ListenerFailed,
    ConnectionClosed,
}

/// The first instance of each breach.
#[derive(Clone, Default)]
pub struct Findings(Arc<Mutex<BTreeMap<Breach, String>>>);

impl Findings {
    pub fn add(&self, breach: Breach, what: impl Display) {
        self.all()
            .entry(breach)
            .or_insert_with(|| format!("at {}, {what}", k8s_openapi::jiff::Timestamp::now()));
    }

    pub fn has(&self, breach: Breach) -> bool {
        self.all().contains_key(&breach)
    }

    pub fn ensure_none(&self) -> Result<()> {
        let lines: Vec<_> = self.all().iter().map(|(breach, what)| format!("{breach:?}: {what}")).collect();
        ensure!(lines.is_empty(), "{}", lines.join("\n"));
        Ok(())
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<Breach, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
