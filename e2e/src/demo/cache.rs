//! The cache step: which Secrets are labelled, and how little is held.

use anyhow::{Context, Result, ensure};
use marline_api::cache::CacheTrackingPolicy;

use crate::rig::{Cluster, eventually, repo, wait_ready};

/// Shows what the policy in `config/samples` does.
pub async fn show(cluster: &Cluster) -> Result<()> {
    println!("\nCache: marline holds whole only the Secrets that it reads or that a rule labels");
    cluster.apply_path(&repo("config/samples/cache.yaml")).await?;
    let policies = cluster.all::<CacheTrackingPolicy>();
    let secrets = eventually("the rule's Secret is labelled and counted", || async {
        let status = wait_ready(&policies, "marline").await?.status.context("no status")?;
        ensure!([status.tracked, status.untracked, status.held_bytes].iter().all(|figure| *figure > Some(0)));
        let table =
            cluster.kubectl(&["get", "secrets", "-A", "-L", "tracked-by.marline.dev/marline"]).await?;
        let labelled = |name| table.lines().any(|row| row.contains(name) && row.trim_end().ends_with("true"));
        ensure!(labelled("session-key") && !labelled("backup-credentials"), "{table}");
        Ok(table)
    })
    .await?;
    print!("{secrets}{}", cluster.kubectl(&["get", "cachetrackingpolicies", "-o=wide"]).await?);
    Ok(())
}
