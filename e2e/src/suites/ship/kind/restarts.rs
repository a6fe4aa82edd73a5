//! Rolling restarts under traffic.

use std::{cell::Cell, collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use tokio::time::sleep;

use super::{
    SYSTEM,
    logs::pods,
    site::{HOST, Site, echoes},
    webhooks,
};
use crate::{
    rig::{eventually, eventually_within, kind::Kind, stays},
    traffic::Flow,
};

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
    // Enough that each old pod has some.
    let flows = try_join_all((0..12).map(|_| async {
        let flow = site.flow(53).await?;
        ensure!(flow.say("hello").await?.is_some(), "a new UDP flow got no answer");
        Ok(flow)
    }))
    .await?;
    let lost = Cell::new(0);
    tokio::select! {
        failed = try_join_all(flows.iter().map(|flow| keep_talking(flow, &lost))) => {
            failed.context("a UDP flow did not survive")?;
        }
        outcome = site.under_traffic(roll_envoys_that_hold_connections(site)) => outcome?,
    }
    println!("  {} UDP flows moved, and lost {} answers", flows.len(), lost.get());
    Ok(())
}

/// Returns only to fail. A move costs the answer that is under way, and a flow may meet both old pods.
async fn keep_talking(flow: &Flow, lost: &Cell<u32>) -> Result<()> {
    for _ in 0..=2 {
        while let Some(answer) = flow.say("hello").await? {
            ensure!(answer == "shop hello", "the answer is {answer}");
            sleep(Duration::from_millis(100)).await;
        }
        lost.update(|count| count + 1);
    }
    bail!("three datagrams got no answer")
}

async fn roll_envoys_that_hold_connections(site: &Site<'_>) -> Result<()> {
    let kind = site.kind;
    let (stream, mut http) = (site.connect(5017).await?, site.connect(80).await?.http().await?);
    let stream = tokio::sync::Mutex::new(stream);
    ensure!(http.get(HOST, "/").await?.header("connection") != "close", "Envoy closes before it drains");

    let old = roll(kind, "envoy").await?;
    // Longer than the drain's --delay and --handover, after which an idle pod ends.
    let open = || async { echoes(&mut *stream.lock().await).await };
    stays("a connection to an old pod lives on", Duration::from_secs(23), open).await?;
    ensure!(http.get(HOST, "/").await?.header("connection") == "close", "the client is not asked to leave");
    let serving = serving_pods(kind).await?;

    drop((stream, http));
    // Well short of the drain's --timeout.
    let gone = || ensure_gone(kind, "envoy", &old);
    eventually_within("the old pods end with their connections", Duration::from_secs(20), gone).await?;
    let only_new = serving.len() == 2 && !serving.iter().any(|pod| old.contains(pod));
    ensure!(only_new, "{serving:?} were serving while {old:?} drained");
    Ok(())
}

/// The Envoys on which kube-proxy leaves a UDP flow.
async fn serving_pods(kind: &Kind) -> Result<BTreeSet<String>> {
    let slices = format!("endpointslices -n {SYSTEM} -l kubernetes.io/service-name=envoy");
    let names = "{.items[*].endpoints[?(@.conditions.serving==true)].targetRef.name}";
    let listed = kind.kubectl(&format!("get {slices} -o jsonpath={names}")).await?;
    Ok(listed.split_whitespace().map(str::to_owned).collect())
}
