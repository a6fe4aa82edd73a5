//! Observe, plan, apply: first the network, then the statuses that describe what came of that.

mod apply;
mod patch;
pub(crate) mod unsettled;
pub(crate) mod watches;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use marline_api::peering::{Reason, VpcPeering};
use marline_kit::{
    BatchReconciler, Controller, Key, Next, Outcome, Patience, Runtime, StatusWriter, Verdict,
};
use parking_lot::Mutex;

use self::{apply::Applier, unsettled::Unsettled};
use crate::{Cluster, PeeringPlan, Plan, Seed, Settings, plan};

const MANAGER: &str = "marline-peering";
const WRITES_AT_ONCE: usize = 16;
/// kube-ovn usually acknowledges within this, which spares a status and an Event for every link.
const GRACE: Duration = Duration::from_secs(5);
/// The same between the steps of a change, which only a Vpc that never comes to rest outlasts.
const GRACE_BETWEEN_STEPS: Duration = Duration::from_secs(20);
/// A block or a port name may be freed anywhere in the cluster, which no seed leads from.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

/// Starts the controller, and returns its view of the cluster for the webhooks.
pub fn spawn(runtime: &Runtime, settings: Settings) -> Cluster {
    let cluster = Cluster { settings: Arc::new(settings), ..Cluster::default() };
    let mut controller = Controller::new(runtime, "peering");
    watches::start(&mut controller, &cluster);

    let statuses = StatusWriter::new(runtime.writer(MANAGER), &cluster.peerings).owning(&[
        "Isolated",
        "GuestRoutes",
        "GatewayReserved",
        "Unobstructed",
        "Established",
        "Transit",
    ]);
    controller.spawn_batched(Arc::new(Peering {
        cluster: cluster.clone(),
        applier: Applier::new(runtime, cluster.clone()),
        statuses: statuses.with_nested("peers", &["tenantNamespace", "vpcName"]),
        unsettled: Arc::default(),
        stepping: Patience::new(GRACE_BETWEEN_STEPS),
        awaiting: Patience::new(GRACE),
    }));
    cluster
}

/// Runs a plan beside the runtime's workers, which must stay free for the Lease and for admission.
pub(crate) async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

struct Peering {
    cluster: Cluster,
    applier: Applier,
    statuses: StatusWriter<VpcPeering>,
    unsettled: Arc<Mutex<Unsettled>>,
    /// The objects that wait for our next write, and those that wait for the dataplane.
    stepping: Patience<Key>,
    awaiting: Patience<Key>,
}

// Plans run one at a time, each on a cache that shows the writes of the last. That is all the locking that
// allocation needs.
impl BatchReconciler for Peering {
    type Key = Seed;

    fn keys(&self) -> Vec<Seed> {
        self.cluster.seeds()
    }

    async fn reconcile(&self, seeds: &[Seed]) -> Vec<(Seed, Outcome)> {
        let mut planned = self.plan(seeds, BTreeMap::new()).await;
        let (mut outcomes, obstacles) = self.applier.apply(&mut planned).await;
        // A write that was made comes back as a change, and its status follows from that.
        if !obstacles.is_empty() {
            planned = self.plan(seeds, obstacles).await;
        }

        // Grace is judged before the writes below, which can take longer than it lasts.
        planned.reports.retain(|report| {
            let (key, is_waiting) = (Key::of(&*report.peering), report.has(Reason::AwaitingDataplane));
            let is_stepping =
                is_waiting && report.vpc.as_ref().is_some_and(|vpc| self.applier.is_midway(vpc));
            let left = self
                .stepping
                .left(&key, is_stepping)
                .or(self.awaiting.left(&key, is_waiting && !is_stepping));
            outcomes.extend(left.map(|left| (Seed::Object(key), Ok(Next::After(left)))));
            left.is_none()
        });
        let reports = stream::iter(planned.reports).map(|report| self.publish(report));
        outcomes.extend(reports.buffer_unordered(WRITES_AT_ONCE).collect::<Vec<_>>().await);
        for seed in seeds {
            if let Seed::Object(key) = seed
                && self.cluster.peerings.get(key).is_none()
            {
                self.stepping.forget(key);
                self.awaiting.forget(key);
                outcomes.push((
                    seed.clone(),
                    self.statuses.report_unreadable(key).await.map(|()| Next::OnChange),
                ));
            }
        }
        outcomes
    }
}

impl Peering {
    async fn plan(&self, seeds: &[Seed], obstacles: BTreeMap<String, Verdict>) -> Plan {
        let (cluster, unsettled, seeds) = (self.cluster.clone(), self.unsettled.clone(), seeds.to_vec());
        aside(move || {
            let mut unsettled = unsettled.lock();
            let observe = |seeds: &[Seed]| {
                let observed = unsettled.widen(seeds, |seeds| cluster.observe_network(seeds.iter().cloned()));
                crate::Observed { obstacles: obstacles.clone(), ..cluster.with_workloads(observed) }
            };
            let planned = crate::observe::until_whole(seeds, observe, plan);
            unsettled.note(&planned);
            planned
        })
        .await
    }

    async fn publish(&self, report: PeeringPlan) -> (Seed, Outcome) {
        let key = Key::of(&*report.peering);

        let contends = report.has(Reason::LinkAllocationConflict) || report.has(Reason::PortNameConflict);
        let next = if contends { Next::After(LOOK_AGAIN) } else { Next::OnChange };
        (Seed::Object(key), self.statuses.write(&report.peering, &report.status).await.map(|()| next))
    }
}
