//! Calls and watches that go wrong on the way.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Scene;
use crate::{
    rig::{eventually, stays},
    suites::faults::proxy::{Answer, Form, Mishap, Weather},
};

/// Some watches of each controller, none of them on marline's own kinds.
const BLIND: &[&str] = &["subnets", "endpointslices", "networkpolicies", "ciliumendpoints", "pods"];
/// What may be written all the same, by the cache controller and the keeper of certificates.
const UNAFFECTED: [&str; 3] = ["secrets", "cachetrackingpolicies", "events"];

/// Every change is missed, and the API server itself then refuses to go on from there.
pub async fn expire_watches(mut scene: Scene<'_>) -> Result<()> {
    let watches = scene.stage.proxy.watches.clone();
    let before = watches.expiries();
    watches.mute();
    scene.walk().await?;
    watches.expire(true);
    watches.end();
    eventually("the API server says that versions are too old", || async {
        ensure!(watches.expiries() >= before + 20, "it has, {} times", watches.expiries() - before);
        Ok(())
    })
    .await?;
    watches.expire(false);
    Ok(())
}

/// A controller that cannot see one of its kinds must write nothing.
pub async fn fail_watches(mut scene: Scene<'_>) -> Result<()> {
    let proxy = scene.stage.proxy.clone();
    proxy.set(Weather::Blind(BLIND));
    proxy.watches.end();
    eventually("each replica has tried each watch again", || async {
        for (replica, resource) in BLIND.iter().flat_map(|resource| [(0, resource), (1, resource)]) {
            let tries =
                proxy.mishaps(|call, _| call.replica == replica && call.uri.path().ends_with(resource));
            ensure!(tries >= 3, "{resource} was tried {tries} times");
        }
        Ok(())
    })
    .await?;
    let mark = scene.stage.cluster.audit_mark().await?;
    scene.walk().await?;
    scene.stage.cluster.kubectl(&["delete", "ciliumendpointslices", "--all"]).await?;
    stays("nothing is written on a stale view", Duration::from_secs(1), || async {
        let mut writes = scene.stage.cluster.operator_writes_since(mark).await?;
        writes.retain(|write| !UNAFFECTED.contains(&write.object.resource.as_str()));
        ensure!(writes.is_empty(), "{:?}", writes.iter().map(ToString::to_string).collect::<Vec<_>>());
        Ok(())
    })
    .await?;
    ensure!(scene.stage.replicas[0].metric("marline_watches_behind", &[("kind", "Subnet")]).await? > 0.0);

    proxy.set(Weather::Blind(&["pods"]));
    scene.has_effect(scene.goal).await.context("pods decide no link")?;
    proxy.set(Weather::Fair);
    Ok(())
}

/// As when a load balancer drops connections and tells neither end. New ones work.
pub async fn mute_watches(mut scene: Scene<'_>) -> Result<()> {
    scene.stage.proxy.watches.mute();
    scene.walk().await
}

pub async fn fail(scene: Scene<'_>) -> Result<()> {
    storm(scene, 3, &[Mishap::Conflict, Mishap::TooManyRequests, Mishap::ServerError, Mishap::LostReply])
        .await
}

pub async fn misanswer(scene: Scene<'_>) -> Result<()> {
    const ANSWERS: [Mishap; 4] = [
        Mishap::Answer(Answer(404, Form::Status)),
        Mishap::Answer(Answer(404, Form::Html)),
        Mishap::Answer(Answer(403, Form::Text)),
        Mishap::Answer(Answer(200, Form::Html)),
    ];
    storm(scene, 5, &ANSWERS).await
}

pub async fn hang(scene: Scene<'_>) -> Result<()> {
    storm(scene, 8, &[Mishap::Hang]).await
}

/// Goes on until each mishap has befallen a write, and then some watch as it reopens.
async fn storm(mut scene: Scene<'_>, one_in: usize, mishaps: &'static [Mishap]) -> Result<()> {
    let proxy = scene.stage.proxy.clone();
    proxy.set(Weather::Stormy { one_in, mishaps, dice: scene.dice.fork() });
    let befell_a_write =
        |wanted: &Mishap| proxy.mishaps(|call, mishap| call.is_write() && mishap == *wanted) > 0;
    while !mishaps.iter().all(befell_a_write) {
        scene.wander().await?;
    }
    proxy.watches.end();
    scene.walk().await?;
    while proxy.mishaps(|call, _| call.is_watch()) == 0 {
        proxy.watches.end();
        scene.endure(Duration::from_secs(1)).await?;
    }
    proxy.set(Weather::Fair);
    Ok(())
}
