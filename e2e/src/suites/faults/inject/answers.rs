//! Errors that a proxy gives in the API server's place. None of them says anything about the cluster.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{Scene, stillness::Stillness};
use crate::{
    rig::eventually,
    suites::faults::{
        proxy::{Answer, Call, Form, Proxy, Weather},
        stage::{LEASE, Stage},
    },
};

/// Long enough for a watch to try twice, and for a controller to act on what it made of that.
const SPELL: Duration = Duration::from_millis(2500);

type Calls = fn(&Call) -> bool;
const ALL: Calls = |_| true;
const ALL_BUT_THE_LEASE: Calls = |call| !call.is_about_the_lease();
const BUILT_IN: Calls = |call| {
    !(call.is_custom()
        || call.is_discovery()
        || call.is_about_the_lease()
        || call.has("customresourcedefinitions/"))
};
const FOREIGN: Calls = |call| call.is_custom() && !call.has("marline.dev");

pub fn answering(calls: Calls, answer: Answer) -> Weather {
    Weather::scripted(move |call| calls(call).then_some(answer))
}

/// Lets a weather last, for open watches too, and fails unless it befell some call.
async fn spell(proxy: &Proxy, still: &Stillness<'_>, what: &str, weather: Weather) -> Result<()> {
    proxy.set(weather);
    proxy.watches.end();
    let befalls = || async { (proxy.mishaps(|_, _| true) > 0).then_some(()).context("it has not") };
    eventually(&format!("{what} befalls a call"), befalls).await?;
    still.lasts(SPELL).await.with_context(|| format!("under {what}"))
}

/// While the operator runs, and with kinds coming back in several orders.
pub async fn errors(mut scene: Scene<'_>) -> Result<()> {
    scene.fill().await?;
    let (proxy, still) = (
        &scene.stage.proxy,
        Stillness::begin(&scene.stage.cluster, &scene.stage.proxy, &scene.stage.findings).await?,
    );

    spell(proxy, &still, "404 to everything", answering(ALL, Answer(404, Form::Html))).await?;
    spell(
        proxy,
        &still,
        "404 to all but our kinds",
        answering(|call| BUILT_IN(call) || FOREIGN(call), Answer(404, Form::Text)),
    )
    .await?;
    spell(proxy, &still, "404 to built-in kinds", answering(BUILT_IN, Answer(404, Form::Status))).await?;
    spell(proxy, &still, "404 to Secrets", answering(|call| call.has("/secrets"), Answer(404, Form::Status)))
        .await?;
    recover(scene.stage, &still).await?;

    spell(proxy, &still, "404 to other projects' kinds", answering(FOREIGN, Answer(404, Form::Event)))
        .await?;
    for form in [Form::Empty, Form::Html, Form::Json] {
        let weather = Weather::scripted(move |call| {
            call.is_discovery().then_some(Answer(200, form)).or(call.is_custom().then_some(Answer(404, form)))
        });
        spell(proxy, &still, &format!("discovery that is {form:?}"), weather).await?;
    }
    spell(proxy, &still, "a server that is starting", without_crds(Call::is_custom, false)).await?;
    spell(
        proxy,
        &still,
        "discovery that forgets kube-ovn",
        without_crds(|call| call.has("kubeovn.io"), true),
    )
    .await?;
    recover(scene.stage, &still).await?;

    let turn = AtomicUsize::new(0);
    let every_code = Weather::scripted(move |call| {
        let turn = ALL_BUT_THE_LEASE(call).then(|| turn.fetch_add(1, Ordering::Relaxed))?;
        // Seven is prime to the number of codes, so that each meets each form in time.
        Some(Answer(
            400 + u16::try_from(turn % 200).ok()?,
            *Form::OF_ERRORS.get(turn % 7).unwrap_or(&Form::Status),
        ))
    });
    spell(proxy, &still, "every code", every_code).await?;
    while proxy.mishaps(|_, _| true) < 600 {
        still.lasts(SPELL / 5).await.context("under every code")?;
    }
    spell(proxy, &still, "200 with a page", answering(ALL_BUT_THE_LEASE, Answer(200, Form::Html))).await?;
    recover(scene.stage, &still).await?;
    scene.walk().await
}

/// These calls get a 404, and discovery lists no CRD.
fn without_crds(calls: Calls, is_ready: bool) -> Weather {
    Weather::scripted(move |call| match call.uri.path() {
        "/readyz" => (!is_ready).then_some(Answer(500, Form::Text)),
        "/apis" => Some(Answer(200, Form::NoCrds)),
        _ => calls(call).then_some(Answer(404, Form::Text)),
    })
}

/// Both replicas start anew, with nothing in memory to fall back on.
pub async fn errors_at_start(mut scene: Scene<'_>) -> Result<()> {
    // All that brings a tenant's certificate, but not the metadata watch, which says that it exists.
    const CERTIFICATES: Calls = |call| {
        call.has("/acme/secrets") || (call.has("/secrets?") && call.has("labelSelector") && !call.has("xds"))
    };
    scene.fill().await?;
    let Stage { replicas: [first, second], cluster, proxy, findings, .. } = &mut *scene.stage;
    let still = Stillness::begin(cluster, proxy, findings).await?;
    first.stop().await?;
    second.stop().await?;
    proxy.set(answering(ALL, Answer(404, Form::Html)));
    let weathers = async {
        for (what, weather) in [
            ("404 to everything", answering(ALL, Answer(404, Form::Html))),
            ("403 to the Lease", answering(Call::is_about_the_lease, Answer(403, Form::Status))),
            ("a server that is starting", without_crds(|call| call.is_custom() || BUILT_IN(call), false)),
            ("404 to built-in kinds", answering(BUILT_IN, Answer(404, Form::Status))),
            ("404 to Secrets", answering(|call| call.has("/secrets"), Answer(404, Form::Status))),
            ("404 to certificates", answering(CERTIFICATES, Answer(404, Form::Status))),
            ("403 to certificates", answering(CERTIFICATES, Answer(403, Form::Status))),
            ("other JSON for certificates", answering(CERTIFICATES, Answer(200, Form::Json))),
        ] {
            spell(proxy, &still, what, weather).await?;
        }
        proxy.set(Weather::Fair);
        Ok(())
    };
    tokio::try_join!(weathers, first.restart(), second.restart())?;
    still.lasts(LEASE).await?;
    scene.walk().await
}

pub async fn recover(stage: &Stage, still: &Stillness<'_>) -> Result<()> {
    stage.proxy.set(Weather::Fair);
    for replica in &stage.replicas {
        eventually("every watch is back", || async {
            let metrics = replica.get("/metrics").await?;
            let behind = metrics
                .lines()
                .find(|line| line.starts_with("marline_watches_behind") && !line.ends_with(" 0"));
            ensure!(behind.is_none(), "{behind:?}");
            Ok(())
        })
        .await?;
    }
    still.lasts(SPELL * 2).await.context("after the errors")
}
