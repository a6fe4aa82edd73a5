//! An API server that asks for patience.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{
    Scene,
    answers::{answering, recover},
    stillness::Stillness,
};
use crate::{
    rig::eventually,
    suites::faults::proxy::{Answer, Call, Form, Mishap, Weather},
};

/// Every watch is told to wait, while the cluster changes.
pub async fn watches(mut scene: Scene<'_>) -> Result<()> {
    let proxy = scene.stage.proxy.clone();
    // A watch that was broken by the fault before may yet have to list.
    recover(scene.stage, &Stillness::begin(&scene.stage.cluster, &proxy, &scene.stage.findings).await?)
        .await?;
    let mark = scene.stage.cluster.audit_mark().await?;
    for form in [Form::Text, Form::Event] {
        proxy.set(answering(Call::is_watch, Answer(429, form)));
        proxy.watches.end();
        let is_of_subnets = |call: &Call, _: Mishap| call.replica == 0 && call.has("/subnets");
        let times = eventually("a watch is tried again", || async {
            let times = proxy.times_of_mishaps(is_of_subnets);
            ensure!(times.len() >= 2, "it was tried {} times", times.len());
            Ok(times)
        });
        let times = times.await?;
        ensure!(times[1] - times[0] >= Answer::RETRY_AFTER, "{form:?}: it waited {:?}", times[1] - times[0]);
    }
    let blind = scene.stage.cluster.audit_mark().await?;
    scene.walk().await?;
    let writes = scene.stage.cluster.operator_writes_since(blind).await?;
    ensure!(
        writes.iter().all(|write| write.object.resource == "cachetrackingpolicies"),
        "on a stale view: {writes:?}"
    );

    proxy.set(Weather::Fair);
    scene.has_effect(scene.goal).await?;
    let mut lists = scene.stage.cluster.audit_since(mark).await?;
    // Those of kinds that are not installed go on, and so do those for one object.
    lists.retain(|it| {
        it.by_operator() && it.verb == "list" && it.response.code == 200 && it.uri.contains("limit=")
    });
    let lists: BTreeSet<_> = lists.iter().map(|list| &list.uri).collect();
    ensure!(lists.is_empty(), "it listed again: {lists:?}");
    Ok(())
}
