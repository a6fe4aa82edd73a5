//! Keeping the Envoys of each fleet that has `spec.envoys`, and of each Gateway that has its own.
//!
//! What is made has marks and no owner reference, as the garbage collector would follow that when the CRD is deleted.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service, policy::v1::PodDisruptionBudget};
use kube::{Resource, core::NamespaceResourceScope};
use marline_kit::{
    Availability, Controller, Edit, Error, Index, Keeper, Key, Next, Obstacle, Outcome, Reconciler, Store,
    Verdict, Watch, Watched, Writer, is_paused,
};
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use super::{LOOK_AGAIN, Part, Shared};
use crate::{
    envoys::{self, LABEL, PodSettings, Workload},
    model::gateway_of,
    planner::OwnEnvoys,
    source::made_for,
};

pub struct EnvoyKeeper {
    shared: Arc<Shared>,
    settings: PodSettings,
    writer: Writer,
    keeper: Keeper,
    services: Store<Service>,
    deployments: Store<Deployment>,
    budgets: Store<PodDisruptionBudget>,
}

trait Made: Watched + Resource<Scope = NamespaceResourceScope> + Serialize {
    const OF_FLEET: Index<Self> =
        Index::new("fleet", |it| made_for(it.meta()).iter().map(Key::to_string).collect());
}
impl<K: Watched + Resource<Scope = NamespaceResourceScope> + Serialize> Made for K {}

/// What to report, and when to look again.
type Trouble = (Option<Verdict>, Outcome);

impl Reconciler for EnvoyKeeper {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        fn fleets<K: Made>(store: &Store<K>) -> Vec<Key> {
            store.list().iter().filter_map(|it| made_for(it.meta())).collect()
        }
        [
            self.shared.observed.fleets.keys(),
            fleets(&self.services),
            fleets(&self.deployments),
            fleets(&self.budgets),
        ]
        .concat()
    }

    async fn reconcile(&self, key: &Key) -> Outcome {
        let fleets = &self.shared.observed.fleets;
        if fleets.availability() != Availability::Synced || fleets.unreadable(key).is_some() {
            return Ok(Next::OnChange);
        }
        let wanted = match gateway_of(key) {
            None => fleets.get(key).and_then(|fleet| Workload::of_fleet(&fleet)),
            Some(_) if !self.shared.knows_gateways() => return Ok(Next::OnChange),
            Some(_) => match self.shared.planner.read().await.own_envoys(key) {
                OwnEnvoys::Run(workload) => Some(*workload),
                OwnEnvoys::Remove => None,
                OwnEnvoys::Leave => {
                    self.shared.report(key, Part::Envoys, None);
                    return Ok(Next::OnChange);
                }
            },
        };
        let (trouble, outcome) = match &wanted {
            Some(workload) => self.keep_all(workload).await.err().unwrap_or((None, Ok(Next::OnChange))),
            None => (None, Ok(Next::OnChange)),
        };
        let is_kept = trouble.is_none() && outcome.is_ok();
        self.shared.report(key, Part::Envoys, trouble);
        // Under a new name, the old Envoys stay until the new ones could be made.
        if is_kept {
            let name = wanted.map(|it| it.key);
            self.remove(&self.services, key, name.as_ref()).await?;
            self.remove(&self.deployments, key, name.as_ref()).await?;
            self.remove(&self.budgets, key, name.as_ref()).await?;
        }
        outcome
    }
}

impl EnvoyKeeper {
    pub fn new(
        writer: Writer,
        controller: &mut Controller<Key>,
        shared: &Arc<Shared>,
        settings: PodSettings,
    ) -> Self {
        fn watch<K: Made>(controller: &mut Controller<Key>) -> Store<K> {
            let store = Store::<K>::default();
            // An operator whose fleets are all run by hand may lack the right to these.
            let watch = Watch::new(&store).without_readiness().configure(|config| config.labels(LABEL));
            controller.watch(watch, |change| {
                change.both().filter_map(|it| made_for(it.meta())).collect::<Vec<_>>()
            });
            store
        }
        let (services, deployments, budgets) = (watch(controller), watch(controller), watch(controller));
        Self {
            shared: shared.clone(),
            settings,
            keeper: Keeper::new(writer.clone()),
            writer,
            services,
            deployments,
            budgets,
        }
    }

    /// The Service goes first: if that is someone else's, so are the Envoys behind it.
    async fn keep_all(&self, workload: &Workload) -> Result<(), Trouble> {
        self.keep(&self.services, workload, workload.service()).await?;
        let exists = self.deployments.get(&workload.key).is_some();
        self.keep(&self.deployments, workload, workload.deployment(&self.settings, exists)).await?;
        self.keep(&self.budgets, workload, workload.budget()).await?;
        let failure = self.deployments.get(&workload.key).and_then(|it| workload.rollout_failure(&it));
        failure.map_or(Ok(()), |failure| Err((Some(failure), Ok(Next::OnChange))))
    }

    async fn keep<K: Made>(
        &self,
        store: &Store<K>,
        workload: &Workload,
        manifest: Value,
    ) -> Result<(), Trouble> {
        let Workload { fleet, key, .. } = workload;
        let name = format!("{} {key}", K::kind(&()));
        let failed = |obstacle: Obstacle| (obstacle.verdict(&name, "spec"), obstacle.outcome());
        let taken = || (Some(workload.taken(&K::kind(&()))), Ok(Next::After(LOOK_AGAIN)));
        let Some(stored) = store.get(key) else {
            return match self.create(store, manifest).await {
                Err(Error::Stale)
                    if timeout(LOOK_AGAIN, store.catch_up()).await.is_ok() && store.get(key).is_none() =>
                {
                    Err(taken())
                }
                created => created.map_err(|error| failed(Obstacle::Failed(error))),
            };
        };
        if made_for(stored.meta()).as_ref() != Some(fleet) {
            return Err(taken());
        }
        match envoys::patch(&serde_json::to_value(&*stored).unwrap_or_default(), manifest) {
            Some(patch) => self.keeper.edit(store, &stored, Edit::Merge(patch)).await.map_err(failed),
            None => Ok(()),
        }
    }

    async fn create<K: Made>(&self, store: &Store<K>, manifest: Value) -> Result<(), Error> {
        store.shows(self.writer.create(&serde_json::from_value::<K>(manifest)?).await?).await;
        Ok(())
    }

    async fn remove<K: Made>(&self, store: &Store<K>, fleet: &Key, but: Option<&Key>) -> Result<(), Error> {
        for object in store.lookup(&K::OF_FLEET, &fleet.to_string()) {
            if Some(&Key::of(&*object)) != but
                && !is_paused(&*object)
                && object.meta().deletion_timestamp.is_none()
            {
                self.writer.delete(&*object).await?;
            }
        }
        Ok(())
    }
}
