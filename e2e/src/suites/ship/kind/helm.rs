//! The chart, by the commands in `docs/install.md`.

use anyhow::{Result, ensure};

use super::{SYSTEM, as_documented};
use crate::rig::kind::Kind;

pub async fn from_install_to_uninstall(kind: &Kind) -> Result<()> {
    let is_served = async || {
        kind.kubectl(&format!("wait -n {SYSTEM} envoyfleet/public --for=condition=Ready --timeout=120s"))
            .await?;
        kind.kubectl(&format!("get -n {SYSTEM} envoyfleet/public -o jsonpath={{.metadata.uid}}")).await
    };
    as_documented(kind, "With Helm").await?;
    let before = is_served().await?;
    let upgrade = "upgrade marline config/chart -n marline-system --reuse-values --set replicas=1,controllers={listeners} --wait";
    kind.run("helm", &upgrade.split(' ').collect::<Vec<_>>()).await?;
    ensure!(is_served().await? == before, "the upgrade replaced the fleet");
    let roles = kind.kubectl("get clusterroles -o name").await?;
    ensure!(roles.contains("marline-listeners") && !roles.contains("marline-peering"), roles);

    as_documented(kind, "After an install with Helm").await?;
    ensure!(
        kind.kubectl("get crds -o name").await?.matches("marline.dev").count() == marline_api::crds().len()
    );
    kind.kubectl(&format!("delete namespace {SYSTEM}")).await?;
    kind.kubectl("delete -k crds").await.map(drop)
}
