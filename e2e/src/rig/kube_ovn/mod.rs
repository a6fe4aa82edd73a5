//! A stand-in for kube-ovn-controller v1.15, which cannot be installed from packages.
//!
//! It watches Vpcs and Subnets, accepts or refuses each one whole (`spec`), turns the accepted ones into
//! northbound rows (`rows`), writes what changed (`write`) and then reports back to the API server
//! (`controller`). It shares no code with marline, so that a misreading in one is not mirrored in the other.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use kube::{api::ListParams, runtime::watcher};
use tokio::{sync::Mutex, task::JoinHandle};

use super::{Cluster, Ovn, eventually, ovn};

mod controller;
mod rows;
mod spec;
mod write;

use controller::{Controller, Kind};

/// The running stand-in. It stops when dropped.
pub struct KubeOvn {
    controller: Arc<Mutex<Controller>>,
    task: JoinHandle<()>,
}

impl KubeOvn {
    /// Starts the stand-in on a cluster that has kube-ovn's CRDs, and waits for it to catch up.
    pub async fn start(cluster: &Cluster, _ovn: &Ovn) -> Result<Self> {
        Self::spawn(Controller::new(cluster.client(), Some(rows::Network::default()))).await
    }

    /// Like [`KubeOvn::start`] without OVN: it validates, fills gateways and sets status.
    pub async fn status_only(cluster: &Cluster) -> Result<Self> {
        Self::status_only_through(cluster.client()).await
    }

    /// [`KubeOvn::status_only`] for any cluster.
    pub async fn status_only_through(client: kube::Client) -> Result<Self> {
        Self::spawn(Controller::new(client, None)).await
    }

    async fn spawn(controller: Controller) -> Result<Self> {
        let watch = |kind| {
            let events = watcher(controller.api(kind), watcher::Config::default());
            // kube's own back-off grows to a minute, which would be counted as the operator's recovery.
            let pause_on_error = move |event: watcher::Result<_>| async move {
                if event.is_err() {
                    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                }
                Some((kind, event.ok()?))
            };
            events.filter_map(pause_on_error).boxed()
        };
        let mut batches = stream::select(watch(Kind::Vpc), watch(Kind::Subnet)).ready_chunks(1024);
        let controller = Arc::new(Mutex::new(controller));
        let shared = Arc::clone(&controller);
        let task = tokio::spawn(async move {
            loop {
                // Waking without an event retries whatever failed.
                let batch = tokio::time::timeout(std::time::Duration::from_millis(500), batches.next()).await;
                let mut controller = shared.lock().await;
                for (kind, event) in batch.ok().flatten().unwrap_or_default() {
                    controller.observe(kind, event);
                }
                controller.reconcile().await;
            }
        });
        let stand_in = Self { controller, task };
        stand_in.settle().await?;
        Ok(stand_in)
    }

    /// Waits until every Vpc and Subnet, as it is now, has been handled and packets are treated accordingly.
    pub async fn settle(&self) -> Result<()> {
        eventually("the kube-ovn stand-in catches up", || async {
            for kind in [Kind::Vpc, Kind::Subnet] {
                let api = self.controller.lock().await.api(kind);
                let list =
                    api.list_metadata(&ListParams::default()).await.context("listing kube-ovn's kinds")?;
                self.controller.lock().await.ensure_handled(kind, list.iter().map(|item| &item.metadata))?;
            }
            Ok(())
        })
        .await?;
        if self.controller.lock().await.writes_rows() {
            ovn::sync().await?;
        }
        Ok(())
    }

    /// Stops all writes, as if kube-ovn-controller were down.
    pub async fn pause(&self) {
        self.controller.lock().await.paused = true;
    }

    /// Ends a pause and waits for the stand-in to catch up.
    pub async fn resume(&self) -> Result<()> {
        self.controller.lock().await.paused = false;
        self.settle().await
    }

    /// Leaves one Subnet without any ACL, as it is for a moment whenever kube-ovn reconciles it. `None`
    /// restores them. Returns once packets are treated accordingly.
    pub async fn withhold_acls(&self, subnet: Option<&str>) -> Result<()> {
        self.controller.lock().await.withhold_acls(subnet)?;
        self.settle().await
    }

    /// Every refusal so far, such as `Vpc hub: bad route cidr "junk"`.
    pub async fn refusals(&self) -> Vec<String> {
        self.controller.lock().await.refusals.iter().cloned().collect()
    }

    /// Settles, then fails if anything was ever refused.
    pub async fn ensure_no_refusals(&self) -> Result<()> {
        self.settle().await?;
        let refusals = self.refusals().await;
        ensure!(refusals.is_empty(), "kube-ovn would have refused:\n{}", refusals.join("\n"));
        Ok(())
    }
}

impl Drop for KubeOvn {
    fn drop(&mut self) {
        self.task.abort();
    }
}
