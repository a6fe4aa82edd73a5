//! What no control plane can save: the API server's write and watch event, and Envoy's own work.
//!
//! Envoy applies a change on one thread, so that thread's CPU time is the least that it can take. The kernel counts
//! it, and no code of marline's has a part in it.

use std::{
    fs,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use kube::{
    api::ListParams,
    core::{WatchEvent, params::WatchParams},
};
use marline_api::listeners::{ListenerSet, Protocol};
use serde_json::json;

use super::workload::Route;
use crate::rig::{Cluster, Envoy};

pub const NAMESPACE: &str = "floor";

/// The CPU time of its main thread so far.
pub fn work_of(envoy: &Envoy) -> Result<Duration> {
    let figures = fs::read_to_string(format!("/proc/{0}/task/{0}/schedstat", envoy.process().pid()))?;
    Ok(Duration::from_nanos(figures.split(' ').next().context("the kernel keeps no schedstat")?.parse()?))
}

/// The time from applying a ListenerSet that nothing serves to seeing it on a watch.
pub async fn write_and_watch(cluster: &Cluster, route: Route, protocol: Protocol) -> Result<Duration> {
    let mut set = route.set(protocol);
    (set["metadata"]["namespace"], set["spec"]["fleet"]) = (json!(NAMESPACE), json!({"name": "none"}));
    let sets = cluster.namespaced::<ListenerSet>(NAMESPACE);
    let own = format!("metadata.name={}", route.name());
    let version = sets.list_metadata(&ListParams::default().fields(&own)).await?.metadata.resource_version;
    let mut events =
        pin!(sets.watch(&WatchParams::default().fields(&own), &version.context("no version")?).await?);

    let started = Instant::now();
    let seen = async {
        ensure!(
            matches!(events.try_next().await?, Some(WatchEvent::Added(_))),
            "the watch did not show the set"
        );
        Ok(started.elapsed())
    };
    Ok(tokio::try_join!(cluster.apply_object(&set), seen)?.1)
}
