//! Keeping the Envoys of each fleet that has `spec.envoys`.
//!
//! What is made has marks and no owner reference, as the garbage collector would follow that when the CRD is deleted.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service, policy::v1::PodDisruptionBudget};
use kube::{Resource, core::NamespaceResourceScope};
use marline_api::listeners::{EnvoyFleet, Envoys};
use marline_kit::{
    Availability, Controller, Edit, Error, Index, Keeper, Key, Next, Obstacle, Outcome, Reconciler, Store,
    Verdict, Watch, Watched, Writer, is_paused,
};
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use super::{Part, Shared};
use crate::{
    envoys::{self, LABEL, PodSettings, fleet_of},
    source::service_of_fleet,
};

const LOOK_AGAIN: Duration = Duration::from_secs(5);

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
        Index::new("fleet", |it| fleet_of(it.meta()).iter().map(Key::to_string).collect());
}
impl<K: Watched + Resource<Scope = NamespaceResourceScope> + Serialize> Made for K {}

/// What to report, and when to look again.
type Trouble = (Option<Verdict>, Outcome);

impl Reconciler for EnvoyKeeper {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        fn fleets<K: Made>(store: &Store<K>) -> Vec<Key> {
            store.list().iter().filter_map(|it| fleet_of(it.meta())).collect()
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
        let fleet = fleets.get(key);
        let wanted = fleet.as_deref().and_then(|fleet| Some((fleet, fleet.spec.envoys.as_ref()?)));
        let (trouble, outcome) = match wanted {
            Some((fleet, envoys)) => {
                self.keep_all(fleet, envoys).await.err().unwrap_or((None, Ok(Next::OnChange)))
            }
            None => (None, Ok(Next::OnChange)),
        };
        let is_kept = trouble.is_none() && outcome.is_ok();
        self.shared.report(key, Part::Envoys, trouble);
        // Under a new name, the old Envoys stay until the new ones could be made.
        if is_kept {
            let name = wanted.map(|(fleet, _)| service_of_fleet(fleet));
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
                change.both().filter_map(|it| fleet_of(it.meta())).collect::<Vec<_>>()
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
    async fn keep_all(&self, fleet: &EnvoyFleet, envoys: &Envoys) -> Result<(), Trouble> {
        let (owner, key) = (Key::of(fleet), service_of_fleet(fleet));
        self.keep(&self.services, &owner, &key, envoys::service_of(fleet).unwrap_or_default()).await?;
        let exists = self.deployments.get(&key).is_some();
        self.keep(
            &self.deployments,
            &owner,
            &key,
            envoys::deployment_of(fleet, envoys, &self.settings, exists),
        )
        .await?;
        self.keep(&self.budgets, &owner, &key, envoys::budget_of(fleet)).await?;
        let failure = self.deployments.get(&key).and_then(|it| envoys::rollout_failure(&it));
        failure.map_or(Ok(()), |failure| Err((Some(failure), Ok(Next::OnChange))))
    }

    async fn keep<K: Made>(
        &self,
        store: &Store<K>,
        fleet: &Key,
        key: &Key,
        manifest: Value,
    ) -> Result<(), Trouble> {
        let name = format!("{} {key}", K::kind(&()));
        let failed = |obstacle: Obstacle| (obstacle.verdict(&name, "spec"), obstacle.outcome());
        let taken = || (Some(envoys::taken(&name)), Ok(Next::After(LOOK_AGAIN)));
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
        if fleet_of(stored.meta()).as_ref() != Some(fleet) {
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
