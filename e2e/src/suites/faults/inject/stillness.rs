//! A time in which the cluster does not change, so that the operator has nothing to write.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    rig::{Cluster, audit::Mark, eventually, stays},
    suites::faults::{checks::Findings, proxy::Proxy, run::QUIET},
};

pub struct Stillness<'a> {
    cluster: &'a Cluster,
    proxy: &'a Proxy,
    findings: &'a Findings,
    since: Mark,
}

impl<'a> Stillness<'a> {
    pub async fn begin(cluster: &'a Cluster, proxy: &'a Proxy, findings: &'a Findings) -> Result<Self> {
        eventually("the operator falls silent", || async {
            let writes = proxy.writes();
            proxy.after_writes(1, QUIET).await;
            ensure!(proxy.writes() == writes, "it still writes");
            Ok(())
        })
        .await?;
        Ok(Self { cluster, proxy, findings, since: cluster.audit_mark().await? })
    }

    /// Fails if a rule is broken, or a write is so much as tried. The figures in our own statuses may move: a
    /// new reason would come with an Event, which counts.
    pub async fn lasts(&self, duration: Duration) -> Result<()> {
        stays("no rule is broken", duration, || async { self.findings.ensure_none() }).await?;
        let counts = |uri: &str| !(uri.starts_with("/apis/marline.dev/") && uri.contains("/status"));
        let mut writes = self.cluster.operator_writes_since(self.since).await?;
        writes.retain(|write| counts(&write.uri));
        ensure!(
            writes.is_empty(),
            "it wrote: {:?}",
            writes.iter().map(ToString::to_string).collect::<Vec<_>>()
        );
        let tried = self.proxy.mishaps(|call, _| call.is_write() && counts(call.uri.path()));
        ensure!(tried == 0, "it tried {tried} writes");
        Ok(())
    }
}
