//! The two ways to leave, and the way back.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{as_documented, effects, logs::pods, site::Site};
use crate::rig::{eventually, stays};

pub async fn operator_first(site: &mut Site<'_>) -> Result<()> {
    let kind = site.kind;
    let before = effects::networks(kind).await?;
    let unchanged = || async {
        let now = effects::networks(kind).await?;
        ensure!(now == before, "the networks were\n{before}\nand are\n{now}");
        effects::ensure_all(kind).await
    };
    site.under_traffic(async {
        as_documented(kind, "Back up").await?;
        as_documented(kind, "Keep the network").await?;
        ensure!(pods(kind, "marline").await?.is_empty(), "the operator still runs");
        ensure!(!kind.kubectl("get crds -o name").await?.contains("marline.dev"), "a CRD is left");
        stays("the network is as it was", Duration::from_secs(3), unchanged).await?;

        as_documented(kind, "Restore").await?;
        site.wait_until_working().await?;
        unchanged().await
    })
    .await?;
    site.logs.follow(kind).await
}

pub async fn resources_first(site: Site<'_>) -> Result<()> {
    let kind = site.kind;
    as_documented(kind, "Remove everything").await?;
    // At once: the documented commands do the waiting.
    effects::ensure_none(kind).await?;
    let now = effects::networks(kind).await?;
    ensure!(now == site.untouched, "the networks began as\n{}\nand end as\n{now}", site.untouched);
    eventually("the Envoys drop the site", || async {
        for _ in 0..10 {
            ensure!(site.secure().await.is_err(), "the certificate is still served");
        }
        Ok(())
    })
    .await?;
    // The next commands take the operator's roles away under it.
    site.logs.ensure_no_denial()?;

    as_documented(kind, "Then the operator").await?;
    let kinds = "namespaces,crds,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,\
                 validatingwebhookconfigurations";
    let left = kind.kubectl(&format!("get {kinds} -o name")).await?;
    let left: Vec<_> = left.lines().filter(|name| name.contains("marline")).collect();
    ensure!(left.is_empty(), "these are left: {left:?}");
    Ok(())
}
