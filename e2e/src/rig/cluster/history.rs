//! Asking the audit log what happened.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use super::Cluster;
use crate::rig::{
    audit::{self, Entry, Mark},
    eventually, verdict,
};

impl Cluster {
    /// The present end of the audit log.
    pub async fn audit_mark(&self) -> Result<Mark> {
        // A request is logged just after it is answered, so send one more and wait for that to appear.
        static SENT: AtomicU64 = AtomicU64::new(0);
        let before = audit::end(&self.plane.audit_log)?;
        let path = format!("/version?mark={}.", SENT.fetch_add(1, Ordering::Relaxed));
        self.get(&path).await?;
        eventually("the audit log catches up", || async {
            let (text, end) = audit::read(&self.plane.audit_log, before)?;
            ensure!(text.contains(&path), "{path} is not in it");
            Ok(end)
        })
        .await
    }

    /// Every request since `mark`, but for the control plane's own.
    pub async fn audit_since(&self, mark: Mark) -> Result<Vec<Entry>> {
        if self.api_server.exit_status()?.is_none() {
            self.audit_mark().await?;
        }
        audit::read(&self.plane.audit_log, mark)?.0.lines().map(audit::parse).collect()
    }

    /// The operator's writes since `mark`, refused ones included, but for those to its Lease.
    pub async fn operator_writes_since(&self, mark: Mark) -> Result<Vec<Entry>> {
        let mut entries = self.audit_since(mark).await?;
        entries.retain(|entry| entry.by_operator() && entry.is_write() && entry.object.resource != "leases");
        Ok(entries)
    }

    /// Keeps a denial of the operator by RBAC from failing this test.
    pub fn allow_denials(&self) {
        verdict::allow_denials(&self.plane.audit_log);
    }
}
