//! Observe, plan, apply: first the network, then the statuses that describe what came of that.

mod patch;
mod watches;

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use kube::ResourceExt;
use marline_api::peering::{Reason, VpcPeering};
use marline_kit::{
    BatchReconciler, Controller, Edit, Keeper, Key, Kind, Next, Obstacle, Outcome, Patience, Runtime,
    StatusWriter, Store, Verdict,
};
use serde::Serialize;

use crate::{Cluster, PeeringPlan, Plan, Seed, Settings, Update, observe::indexes, plan};

const MANAGER: &str = "marline-peering";
const WRITES_AT_ONCE: usize = 16;
/// kube-ovn usually acknowledges within this, which spares a status and an Event for every link.
const GRACE: Duration = Duration::from_secs(5);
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
        "Established",
        "Transit",
    ]);
    controller.spawn_batched(Arc::new(Peering {
        cluster: cluster.clone(),
        keeper: Keeper::new(runtime.writer(MANAGER)),
        statuses: statuses.with_nested("peers", &["tenantNamespace", "vpcName"]),
        awaiting: Patience::new(GRACE),
    }));
    cluster
}

struct Peering {
    cluster: Cluster,
    keeper: Keeper,
    statuses: StatusWriter<VpcPeering>,
    /// The objects that wait for the dataplane.
    awaiting: Patience<Key>,
}

/// A write that was not made.
struct Setback {
    uid: String,
    verdict: Option<Verdict>,
    retry: Vec<(Seed, Outcome)>,
}

// Plans run one at a time, each on a cache that shows the writes of the last. That is all the locking that
// allocation needs.
impl BatchReconciler for Peering {
    type Key = Seed;

    fn keys(&self) -> Vec<Seed> {
        self.cluster.seeds()
    }

    async fn reconcile(&self, seeds: &[Seed]) -> Vec<(Seed, Outcome)> {
        let mut outcomes = Vec::new();
        let mut planned = plan(&self.cluster.observe(seeds.iter().cloned()));
        if planned.has_writes() {
            let setbacks = self.apply(planned).await;
            let mut observed = self.cluster.observe(seeds.iter().cloned());
            for Setback { uid, verdict, retry } in setbacks {
                observed.obstacles.extend(verdict.map(|verdict| (uid, verdict)));
                outcomes.extend(retry);
            }
            planned = plan(&observed);
        }

        // Grace is judged now, while the plan is fresh: the writes below can take longer than it lasts.
        planned.reports.retain(|report| {
            let key = Key::of(&*report.peering);
            let left = self.awaiting.left(&key, report.has(Reason::AwaitingDataplane));
            outcomes.extend(left.map(|left| (Seed::Object(key), Ok(Next::After(left)))));
            left.is_none()
        });
        let reports = stream::iter(planned.reports).map(|report| self.publish(report));
        outcomes.extend(reports.buffer_unordered(WRITES_AT_ONCE).collect::<Vec<_>>().await);
        for seed in seeds {
            if let Seed::Object(key) = seed
                && self.cluster.peerings.get(key).is_none()
            {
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
    async fn apply(&self, plan: Plan) -> Vec<Setback> {
        let Cluster { vpcs, subnets, machines, .. } = &self.cluster;
        // Vpcs first: a withdrawal closes the path at once, and kube-ovn acknowledges while the rest is written.
        let mut setbacks = self.write(vpcs, plan.vpcs, |vpc| vec![Seed::Vpc(vpc.name_any())]).await;
        setbacks.extend(
            self.write(subnets, plan.subnets, |one| vec![Seed::Vpc(indexes::vpc_of(one).into())]).await,
        );
        let networks = |machine: &_| {
            indexes::MACHINES_BY_PROVIDER.terms(machine).into_iter().map(Seed::Network).collect()
        };
        setbacks.extend(self.write(machines, plan.machines, networks).await);
        setbacks
    }

    async fn write<K: Kind + Serialize + Send>(
        &self,
        store: &Store<K>,
        updates: Vec<Update<K>>,
        seeds: fn(&K) -> Vec<Seed>,
    ) -> Vec<Setback> {
        let writes = stream::iter(updates).map(|update| async move {
            let object = &*update.observed;
            let (fields, written) = match patch::merge_patch(&update) {
                Ok(patch) => {
                    (patch::fields(&patch), self.keeper.edit(store, object, Edit::Merge(patch)).await)
                }
                Err(error) => ("spec".into(), Err(Obstacle::Failed(error.into()))),
            };
            let obstacle = written.err()?;
            Some(Setback {
                uid: object.uid().unwrap_or_default(),
                verdict: obstacle.verdict(format!("{} {}", K::kind(&()), Key::of(object)), &fields),
                retry: seeds(object).into_iter().map(|seed| (seed, obstacle.outcome())).collect(),
            })
        });
        writes.buffer_unordered(WRITES_AT_ONCE).filter_map(std::future::ready).collect().await
    }

    async fn publish(&self, report: PeeringPlan) -> (Seed, Outcome) {
        let key = Key::of(&*report.peering);

        let contends = report.has(Reason::LinkAllocationConflict) || report.has(Reason::PortNameConflict);
        let next = if contends { Next::After(LOOK_AGAIN) } else { Next::OnChange };
        (Seed::Object(key), self.statuses.write(&report.peering, &report.status).await.map(|()| next))
    }
}
