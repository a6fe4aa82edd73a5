//! Rolling restarts under traffic.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{
    SYSTEM,
    logs::pods,
    site::{HOST, Site, echoes},
    webhooks,
};
use crate::rig::{eventually, eventually_within, kind::Kind, stays};

const LATE: &str = "
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: late, namespace: storefront}
spec:
  fleet: {namespace: marline-system, name: envoy}
  listeners:
    - {name: web, protocol: HTTP, hostname: late.shop.example.com, routes: [{backends: [{name: shop, port: 80}]}]}
";

/// Returns the old pods.
async fn roll(kind: &Kind, name: &str) -> Result<Vec<String>> {
    let old = pods(kind, name).await?;
    ensure!(old.len() == 2, "{name} has the pods {old:?}");
    kind.kubectl(&format!("rollout restart -n {SYSTEM} deployment/{name}")).await?;
    kind.wait_for_rollout(SYSTEM, &format!("deployment/{name}")).await?;
    Ok(old)
}

async fn ensure_gone(kind: &Kind, name: &str, old: &[String]) -> Result<()> {
    let now = pods(kind, name).await?;
    ensure!(!now.iter().any(|pod| old.contains(pod)), "the pods are {now:?}");
    Ok(())
}

async fn late_host_gives(site: &Site<'_>, expected: &str) -> Result<()> {
    eventually(&format!("the late host gives {expected}"), || async {
        for _ in 0..10 {
            let reply =
                site.connect(80).await?.http().await?.get("late.shop.example.com", "/").await?.summary();
            ensure!(reply == expected, reply);
        }
        Ok(())
    })
    .await
}

pub async fn operator(site: &mut Site<'_>) -> Result<()> {
    let kind = site.kind;
    let mut kept = site.connect(5017).await?;
    echoes(&mut kept).await?;
    site.under_traffic(async {
        let old = roll(kind, "marline").await?;
        eventually("the old pods end", || ensure_gone(kind, "marline", &old)).await?;
        // The Envoys have found the new leader if a change reaches them.
        kind.apply(LATE).await?;
        late_host_gives(site, "shop").await?;
        kind.kubectl("delete -n storefront mls/late").await?;
        late_host_gives(site, "404").await
    })
    .await?;
    echoes(&mut kept).await?;
    site.logs.follow(kind).await?;
    webhooks::both_answer(kind).await
}

pub async fn envoys(site: &Site<'_>) -> Result<()> {
    let kind = site.kind;
    let (stream, mut http) = (site.connect(5017).await?, site.connect(80).await?.http().await?);
    let stream = tokio::sync::Mutex::new(stream);
    ensure!(http.get(HOST, "/").await?.header("connection") != "close", "Envoy closes before it drains");
    site.under_traffic(async {
        let old = roll(kind, "envoy").await?;
        // Longer than the drain's --delay, after which an idle pod ends.
        let open = || async { echoes(&mut *stream.lock().await).await };
        stays("a connection to an old pod lives on", Duration::from_secs(8), open).await?;
        ensure!(
            http.get(HOST, "/").await?.header("connection") == "close",
            "the client is not asked to leave"
        );

        drop((stream, http));
        // Well short of the drain's --timeout.
        let gone = || ensure_gone(kind, "envoy", &old);
        eventually_within("the old pods end with their connections", Duration::from_secs(30), gone).await
    })
    .await
}
