//! A stand-in for kube-ovn-controller v1.15, which cannot be installed from packages.
//!
//! It watches Vpcs and Subnets, accepts or refuses each one whole (`spec`), turns the accepted ones into
//! northbound rows (`rows`), writes those one by one (`steps`) and then reports back to the API server
//! (`controller`). It shares no code with marline, so that a misreading in one is not mirrored in the other.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use kube::{api::ListParams, runtime::watcher};
use tokio::{
    sync::{Mutex, mpsc},
    task::JoinHandle,
};

use super::{Cluster, Ovn, eventually, eventually_within, ovn};

mod controller;
mod queue;
mod rows;
mod spec;
mod steps;

use controller::Controller;
use queue::Kind;
pub use steps::Step;

/// kube-ovn's gateways, by the priority of their policies.
#[derive(Clone, Copy)]
pub enum Gateway {
    /// A VpcEgressGateway.
    Egress = 29100,
    /// A VpcNatGateway.
    Nat = 29200,
}

/// The running stand-in. It stops when dropped.
pub struct KubeOvn {
    controller: Arc<Mutex<Controller>>,
    task: JoinHandle<()>,
}

impl KubeOvn {
    /// Starts the stand-in on a cluster that has kube-ovn's CRDs, and waits for it to catch up.
    pub async fn start(cluster: &Cluster, _ovn: &Ovn) -> Result<Self> {
        Self::spawn(Controller::new(cluster.client(), Some(steps::Northbound::default()))).await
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
                    tokio::time::sleep(Duration::from_millis(200)).await;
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
                let batch = tokio::time::timeout(Duration::from_millis(500), batches.next()).await;
                let mut controller = shared.lock().await;
                for (kind, event) in batch.ok().flatten().unwrap_or_default() {
                    controller.queue.observe(kind, event);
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
        eventually("the kube-ovn stand-in catches up", || self.is_level()).await?;
        if self.controller.lock().await.northbound.is_some() {
            ovn::sync().await?;
        }
        Ok(())
    }

    async fn is_level(&self) -> Result<()> {
        for kind in [Kind::Vpc, Kind::Subnet] {
            let api = self.controller.lock().await.api(kind);
            let list = api.list_metadata(&ListParams::default()).await.context("listing kube-ovn's kinds")?;
            self.controller.lock().await.ensure_handled(kind, list.iter().map(|item| &item.metadata))?;
        }
        Ok(())
    }

    /// Runs `work`, and after each transaction that comes of it waits until packets are treated accordingly and
    /// runs `check`. Returns how many there were.
    pub async fn in_steps(
        &self,
        work: impl Future<Output = Result<()>>,
        mut check: impl AsyncFnMut(&Step) -> Result<()>,
    ) -> Result<usize> {
        let (observer, mut steps) = mpsc::channel(1);
        self.observe(Some(observer)).await;
        let working = async {
            work.await?;
            eventually_within("the stand-in has made every step", Duration::from_mins(5), || self.is_level())
                .await?;
            self.observe(None).await;
            Ok(())
        };
        let checking = async move {
            let mut count = 0;
            while let Some((step, _go_on)) = steps.recv().await {
                ovn::sync().await?;
                check(&step).await.with_context(|| format!("after the step {step:?}"))?;
                count += 1;
            }
            anyhow::Ok(count)
        };
        Ok(tokio::try_join!(working, checking)?.1)
    }

    async fn observe(&self, observer: Option<controller::Observer>) {
        let mut controller = self.controller.lock().await;
        controller.queue.keeps_every_version = observer.is_some();
        controller.observer = observer;
    }

    /// Writes the policy of a gateway at `address`, which takes all that an IPv4 network sends.
    pub async fn add_gateway(&self, kind: Gateway, vpc: &str, network: &str, address: &str) -> Result<()> {
        let policy = rows::policy(kind as i64, &format!("ip4.src == {network}"), "reroute", &[address]);
        let mut controller = self.controller.lock().await;
        controller.northbound.as_mut().context("there is no OVN")?.put_gateway(vpc, policy);
        controller.commit().await?;
        ovn::sync().await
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
        self.controller.lock().await.withhold_acls(subnet).await?;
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
