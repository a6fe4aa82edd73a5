//! An earlier release runs a cluster, and this build takes it over under traffic.
//!
//! Each of [`claims`], [`links`] and [`marks`] has the release store something, says what must keep working
//! meanwhile, and then has this build change it. The [`record`] covers whatever they stored, and the certificates.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use self::{claims::Claims, links::Links, open::Open, record::Record, release::Release, stage::Stage};
use crate::{
    rig::{eventually, stays},
    runner::{Suite, tests},
    tools::Tool,
};

mod claims;
mod dependencies;
mod links;
mod marks;
mod open;
mod record;
mod release;
mod stage;

const FIRST: Release = Release("b611e64");
/// Longer than a new leader waits for Envoys to come back before it writes a status.
const SETTLES: Duration = Duration::from_secs(12);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(20);

pub fn suite() -> Suite {
    let tools = &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy];
    Suite::new("upgrade", tools, tests![from_the_first_release => 400]).after(|| FIRST.build())
}

async fn from_the_first_release() -> Result<()> {
    let stage = Box::pin(Stage::start(FIRST)).await?;
    let claims = Claims::store(&stage).await?;
    let links = Links::store(&stage).await?;
    marks::store(&stage).await?;
    eventually("the release serves everything", || async { tokio::try_join!(claims.work(), links.work()) })
        .await?;
    let record = Record::at_rest(&stage.cluster).await?;
    let mut open = Open::new(&claims).await?;

    let upgrade = async {
        let replicas = Box::pin(links.migrate(&stage, stage.upgrade())).await?;
        claims.wait_for_envoy().await?;
        stays("all that the release stored stands", SETTLES, || record.ensure_kept(&stage.cluster)).await?;
        claims.change(&stage).await?;
        Ok(replicas)
    };
    let traffic = async || tokio::try_join!(claims.work(), open.work(), links.work()).map(drop);
    let _replicas = under(traffic, Box::pin(upgrade)).await?;

    claims.release(&stage).await?;
    links.release(&stage).await?;
    marks::release(&stage).await
}

/// Repeats `round` for as long as `work` takes. One failed round fails the test.
async fn under<T>(
    mut round: impl AsyncFnMut() -> Result<()>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut rounds = 0;
    let traffic = async {
        loop {
            round().await.with_context(|| format!("traffic failed after {rounds} rounds"))?;
            rounds += 1;
            sleep(BETWEEN_ROUNDS).await;
        }
    };
    let done = tokio::select! {
        failure = traffic => failure,
        done = work => done,
    }?;
    println!("{rounds} rounds of traffic");
    ensure!(rounds >= 20, "only {rounds} rounds of traffic ran");
    Ok(done)
}
