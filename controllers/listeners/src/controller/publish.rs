//! The writes: statuses, and the ports of a fleet's Service.

use std::{fmt, sync::Arc, time::Duration};

use marline_api::{
    Condition,
    listeners::{EnvoyFleet, EnvoyFleetStatus, ListenerSet, ListenerSetStatus, Reason},
};
use marline_kit::{
    Edit, Error, Keeper, Key, Next, Outcome, Patience, Reconciler, Runtime, StatusWriter, Verdict, Writer,
    is_paused,
};
use serde_json::json;

use super::{Shared, service_status::ServiceStatuses};
use crate::{Observed, plan::SERVED};

const MANAGER: &str = "marline-listeners";
/// Envoy usually answers well within this, which saves writing `Pending` first.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long Envoys get to find a new leader before the status counts them as gone.
const RECONNECT_GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Fleet(Key),
    Set(Key),
    Service(Key),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet(key) => write!(f, "EnvoyFleet {key}"),
            Self::Set(key) => write!(f, "ListenerSet {key}"),
            Self::Service(key) => write!(f, "Service {key}"),
        }
    }
}

pub struct Publisher {
    shared: Arc<Shared>,
    writer: Writer,
    keeper: Keeper,
    fleets: StatusWriter<EnvoyFleet>,
    sets: StatusWriter<ListenerSet>,
    services: ServiceStatuses,
    /// The targets whose status is `Pending`.
    pending: Patience<Target>,
}

impl Reconciler for Publisher {
    type Key = Target;

    /// The first plan of a term asks for all that is needed, but there is none while a CRD is missing.
    fn keys(&self) -> Vec<Target> {
        let Observed { fleets, sets, .. } = &self.shared.observed;
        match (fleets.is_missing(), sets.is_missing()) {
            (false, true) => fleets.keys().into_iter().map(Target::Fleet).collect(),
            (true, false) => sets.keys().into_iter().map(Target::Set).collect(),
            _ => Vec::new(),
        }
    }

    async fn reconcile(&self, target: &Target) -> Outcome {
        let observed = &self.shared.observed;
        if observed.sets.is_missing() || observed.fleets.is_missing() {
            return self.report_missing_crd(target).await.map(|()| Next::OnChange);
        }
        let Some(planned_at) = self.shared.term.borrow().planned_at else {
            return Ok(Next::OnChange);
        };
        let hold_back = |is_pending| self.pending.left(target, is_pending).map(Next::After);
        match target {
            Target::Fleet(key) => {
                self.fleet(key, RECONNECT_GRACE.checked_sub(planned_at.elapsed()), hold_back).await
            }
            Target::Set(key) => self.set(key, hold_back).await,
            Target::Service(key) => self.service(key, hold_back).await,
        }
    }
}

impl Publisher {
    pub fn new(runtime: &Runtime, shared: &Arc<Shared>) -> Self {
        let writer = runtime.writer(MANAGER);
        Self {
            shared: shared.clone(),
            keeper: Keeper::new(writer.clone()),
            fleets: StatusWriter::new(writer.clone(), &shared.observed.fleets),
            sets: StatusWriter::new(writer.clone(), &shared.observed.sets)
                .with_nested("listeners", &["name"]),
            services: ServiceStatuses::new(writer.clone(), &shared.observed.services),
            writer,
            pending: Patience::new(PATIENCE),
        }
    }

    /// The rest of the status stays, as it records what is held.
    async fn report_missing_crd(&self, target: &Target) -> Result<(), Error> {
        let Observed { fleets, sets, .. } = &self.shared.observed;
        let missing = |plural| {
            let message =
                format!("the CRD {plural}.marline.dev is not installed: nothing changes until it is");
            Verdict::waiting(marline_kit::Reason::DependencyMissing, message).readiness()
        };
        match target {
            Target::Fleet(key) if !fleets.is_missing() => {
                let Some(fleet) = fleets.get(key) else { return Ok(()) };
                let before = fleet.status.clone().unwrap_or_default();
                self.fleets
                    .write(&fleet, &EnvoyFleetStatus { conditions: missing("listenersets"), ..before })
                    .await
            }
            Target::Set(key) if !sets.is_missing() => {
                let Some(set) = sets.get(key) else { return Ok(()) };
                let before = set.status.clone().unwrap_or_default();
                self.sets
                    .write(&set, &ListenerSetStatus { conditions: missing("envoyfleets"), ..before })
                    .await
            }
            _ => Ok(()),
        }
    }

    async fn set(&self, key: &Key, hold_back: impl Fn(bool) -> Option<Next>) -> Outcome {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        let Some(set) = observed.sets.get(key) else {
            self.pending.forget(&Target::Set(key.clone()));
            return self.sets.report_unreadable(key).await.map(|()| Next::OnChange);
        };
        let Some(status) = planner.read().await.set_status(&set, xds) else { return Ok(Next::OnChange) };
        let mut conditions = status.listeners.iter().flat_map(|listener| &listener.conditions);
        if let Some(later) = hold_back(conditions.any(is_pending)) {
            return Ok(later);
        }
        self.sets.write(&set, &status).await.map(|()| Next::OnChange)
    }

    async fn fleet(
        &self,
        key: &Key,
        grace: Option<Duration>,
        hold_back: impl Fn(bool) -> Option<Next>,
    ) -> Outcome {
        let Shared { observed, planner, xds, credential_trouble, .. } = &*self.shared;
        let Some(fleet) = observed.fleets.get(key) else {
            self.pending.forget(&Target::Fleet(key.clone()));
            return self.fleets.report_unreadable(key).await.map(|()| Next::OnChange);
        };
        let trouble = credential_trouble.lock().get(key).cloned();
        let Some(status) = planner.read().await.fleet_status(&fleet, xds, trouble) else {
            return Ok(Next::OnChange);
        };
        let grace =
            grace.filter(|_| fleet.status.as_ref().is_some_and(|before| awaits_envoys(before, &status)));
        if let Some(later) =
            grace.map(Next::After).or_else(|| hold_back(status.conditions.iter().any(is_pending)))
        {
            return Ok(later);
        }
        self.fleets.write(&fleet, &status).await.map(|()| Next::OnChange)
    }

    /// Writes the ports or the status: the watch brings the Service back for the rest.
    async fn service(&self, key: &Key, hold_back: impl Fn(bool) -> Option<Next>) -> Outcome {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        let Some(service) = observed.services.get(key) else {
            self.pending.forget(&Target::Service(key.clone()));
            self.services.forget(key);
            return Ok(Next::OnChange);
        };
        let ports = planner.read().await.service_ports(&service, xds);
        let obstacle = match ports {
            None => None,
            // The whole list, not an apply: dropping a port from an apply would also delete it after its
            // owner has adopted it, and would not delete it after a restore.
            Some(ports) => match self
                .keeper
                .edit(&observed.services, &service, Edit::Merge(json!({"spec": {"ports": ports}})))
                .await
            {
                Ok(()) => return Ok(self.finish_ports(key).await),
                Err(obstacle) => Some(obstacle),
            },
        };
        let verdict = obstacle
            .as_ref()
            .and_then(|obstacle| obstacle.verdict(format_args!("Service {key}"), "spec.ports"));
        if verdict.is_some() || obstacle.is_none() {
            self.shared.publish(&planner.write().await.note_port_obstacle(&service, verdict));
        }

        let status = planner.read().await.service_status(&service, xds);
        let mut next = Next::OnChange;
        if let Some(status) = status.filter(|_| !is_paused(&*service)) {
            let served = status.conditions.iter().flatten().find(|condition| condition.type_ == SERVED);
            if let Some(later) = hold_back(served.is_some_and(is_pending)) {
                return Ok(later);
            }
            next = self.services.write(&service, status).await?;
        }
        obstacle.map_or(Ok(next), |obstacle| obstacle.outcome())
    }

    /// Makes the second write of a change that takes two. The keeper is not told, as it knows a fight by the
    /// same write coming again and again. If this one fails, the next reconcile tries it and reports.
    async fn finish_ports(&self, key: &Key) -> Next {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        if let Some(service) = observed.services.get(key).filter(|service| !is_paused(&**service)) {
            let ports = planner.read().await.service_ports(&service, xds);
            if let Some(ports) = ports
                && let Ok(version) = self.writer.merge(&*service, json!({"spec": {"ports": ports}})).await
            {
                observed.services.shows(version).await;
            }
        }
        Next::OnChange
    }
}

pub fn is_pending(condition: &Condition) -> bool {
    condition.reason == <&str>::from(Reason::Pending)
}

/// Whether a status may differ from the last only because the Envoys have not all come back and answered.
fn awaits_envoys(before: &EnvoyFleetStatus, now: &EnvoyFleetStatus) -> bool {
    before.observed_generation == now.observed_generation
        && (now.connected_envoys < before.connected_envoys
            || now.rejections.len() < before.rejections.len()
            || (now.conditions.iter().any(is_pending) && !before.conditions.iter().any(is_pending)))
}
