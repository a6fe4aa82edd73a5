//! The cache step: which Secrets are labelled, and how little is held.

use anyhow::{Context, Result, ensure};
use marline_api::cache::CacheTrackingPolicy;

use crate::rig::{Cluster, eventually, wait_ready};

/// Shows what the policy in `config/samples` does.
pub async fn show(cluster: &Cluster) -> Result<()> {
    println!("\n== CacheTrackingPolicy: only what is read, or labelled by a rule, is held whole");
    let policies = cluster.all::<CacheTrackingPolicy>();
    let secrets = eventually("the rule's Secret is labelled and counted", || async {
        let status = wait_ready(&policies, "marline").await?.status.context("no status")?;
        ensure!([status.tracked, status.untracked, status.held_bytes].iter().all(|figure| *figure > Some(0)));
        let table =
            cluster.kubectl(&["get", "secrets", "-A", "-L", "tracked-by.marline.dev/marline"]).await?;
        let labelled = |name| table.lines().any(|row| row.contains(name) && row.trim_end().ends_with("true"));
        ensure!(labelled("session-key") && !labelled("backup-credentials"), "{table}");
        let count = table.lines().filter(|row| row.trim_end().ends_with("true")).count();
        ensure!(status.tracked == Some(count as u64), "the figures have not refreshed yet");
        Ok(table)
    })
    .await?;
    print!("{secrets}{}", cluster.kubectl(&["get", "cachetrackingpolicies", "-o=wide"]).await?);
    Ok(())
}
