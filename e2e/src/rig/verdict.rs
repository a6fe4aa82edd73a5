//! The checks that every job gets when it ends, read from the audit log so that no write is missed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Result, ensure};

use super::{
    audit::{self, Mark},
    status,
};

struct Watched {
    log: PathBuf,
    allow_denials: bool,
}

fn watched() -> MutexGuard<'static, Vec<Watched>> {
    static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn watch(log: &Path) {
    watched().push(Watched { log: log.to_owned(), allow_denials: false });
}

pub(super) fn allow_denials(log: &Path) {
    for cluster in watched().iter_mut().filter(|cluster| cluster.log == log) {
        cluster.allow_denials = true;
    }
}

/// Fails if RBAC denied the operator anything, or a status was written that breaks the conventions.
pub fn check() -> Result<()> {
    let mut findings = BTreeSet::new();
    for cluster in watched().iter() {
        let (text, _) = audit::read(&cluster.log, Mark::default())?;
        for line in text.lines().filter(|line| line.contains("forbid") || line.contains("responseObject")) {
            let entry = audit::parse(line)?;
            if entry.by_operator() && entry.is_denied() && !cluster.allow_denials {
                findings.insert(format!("RBAC denied the operator: {entry}"));
            }
            if let Some(object) = entry.written_object()
                && let Err(error) = status::check_conventions(&object)
            {
                findings.insert(format!("{entry} broke the status conventions: {error:#}"));
            }
        }
    }
    ensure!(findings.is_empty(), "{}", findings.into_iter().take(10).collect::<Vec<_>>().join("\n"));
    Ok(())
}

/// Exempts the clusters started so far, for the test that provokes a finding.
pub(crate) fn forget() {
    watched().clear();
}
