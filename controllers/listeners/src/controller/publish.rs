//! The writes: statuses, ledgers, and the ports of a fleet's Service.

use std::{fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use marline_api::{
    Condition,
    listeners::{EnvoyFleet, EnvoyFleetStatus, ListenerSet, ListenerSetStatus, Reason},
};
use marline_kit::{
    Error, Key, Next, Outcome, Patience, Reconciler, Runtime, StatusWriter, Verdict, Writer, is_paused,
    lean::LeanCache,
};

use super::{
    Shared, gateway_status,
    ledger::LedgerWriter,
    ports::{PortWriter, Written},
    service_status::ServiceStatuses,
};
use crate::{
    model::{Object, gateway_of},
    source::{Observed, SERVED, condition_of},
    status::{Answers, has_reason},
};

const MANAGER: &str = "marline-listeners";
const SET_CONDITIONS: [&str; 8] = [
    "Accepted",
    "Conflicted",
    "ResolvedRefs",
    "Programmed",
    "AddressAssigned",
    "EndpointsReady",
    "CertificateValid",
    "PathsValid",
];
/// Envoy usually answers well within this, which saves writing `Pending` first.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long Envoys get to find a new leader before the status counts them as gone.
const RECONNECT_GRACE: Duration = Duration::from_secs(10);

/// How long a fleet may be without Envoys before its tenants are told.
const NO_ENVOYS_GRACE: Duration = Duration::from_secs(15);
/// A timer does not follow the wall clock, by which certificates expire.
const LONGEST_TIMER: Duration = Duration::from_hours(6);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Fleet(Key),
    Set(Key),
    Service(Key),
    /// By its fleet.
    Ledger(Key),
    GatewayApi(Object),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet(key) => write!(f, "EnvoyFleet {key}"),
            Self::Set(key) => write!(f, "ListenerSet {key}"),
            Self::Service(key) => write!(f, "Service {key}"),
            Self::Ledger(key) => write!(f, "the claims on EnvoyFleet {key}"),
            Self::GatewayApi(object) => object.fmt(f),
        }
    }
}

pub struct Publisher {
    shared: Arc<Shared>,
    writer: Writer,
    ports: PortWriter,
    ledgers: LedgerWriter,
    fleets: StatusWriter<EnvoyFleet>,
    sets: StatusWriter<ListenerSet>,
    services: ServiceStatuses,
    /// The targets whose status is `Pending`.
    pending: Patience<Target>,
    without_envoys: Patience<Key>,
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
        let Some(since) = self.shared.term.borrow().leads_since else {
            return Ok(Next::OnChange);
        };
        let hold_back = |is_pending| self.pending.left(target, is_pending).map(Next::After);
        match target {
            Target::Fleet(key) if gateway_of(key).is_some() => {
                Ok(self.count_envoys(key, since.elapsed()).await.map_or(Next::OnChange, Next::After))
            }
            Target::GatewayApi(object) => {
                gateway_status::write(&self.shared, &self.writer, object, hold_back).await
            }
            Target::Fleet(key) => {
                let grace = self.count_envoys(key, since.elapsed()).await;
                let next = self.fleet(key, RECONNECT_GRACE.checked_sub(since.elapsed()), hold_back).await?;
                Ok(grace.filter(|_| matches!(next, Next::OnChange)).map_or(next, Next::After))
            }
            Target::Set(key) => self.set(key, hold_back).await,
            Target::Service(key) => {
                self.service(key, RECONNECT_GRACE.checked_sub(since.elapsed()), hold_back).await
            }
            Target::Ledger(fleet) => self.ledgers.write(&self.shared, fleet).await,
        }
    }
}

impl Publisher {
    pub fn new(runtime: &Runtime, shared: &Arc<Shared>, config_maps: LeanCache<ConfigMap>) -> Self {
        let writer = runtime.writer(MANAGER);
        Self {
            shared: shared.clone(),
            writer: writer.clone(),
            ports: PortWriter::new(writer.clone(), shared),
            fleets: StatusWriter::new(writer.clone(), &shared.observed.fleets)
                .owning(&["AddressAssigned", "TlsSharded"]),
            ledgers: LedgerWriter { writer: writer.clone(), config_maps },
            sets: StatusWriter::new(writer.clone(), &shared.observed.sets)
                .owning(&SET_CONDITIONS)
                .with_nested("listeners", &["name"]),
            services: ServiceStatuses::new(writer, &shared.observed.services),
            without_envoys: Patience::new(NO_ENVOYS_GRACE),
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
        let now = Timestamp::now();
        let Some((status, due)) = planner.read().await.set_status_until(&set, xds, now) else {
            return Ok(Next::OnChange);
        };
        let mut conditions = status.listeners.iter().flat_map(|listener| &listener.conditions);
        if let Some(later) = hold_back(conditions.any(is_pending)) {
            return Ok(later);
        }
        self.sets.write(&set, &status).await?;
        Ok(until(due, now))
    }

    /// Tells the tenants once a fleet has had no Envoy for a while. Returns how much of that while is left.
    async fn count_envoys(&self, key: &Key, as_leader: Duration) -> Option<Duration> {
        let Shared { planner, xds, .. } = &*self.shared;
        let is_empty = planner.read().await.has_fleet(key) && Answers::report(xds, key).envoys == 0;
        let left = self.without_envoys.left(key, is_empty).max(NO_ENVOYS_GRACE.checked_sub(as_leader));
        let has_none = is_empty && left.is_none();
        if planner.read().await.has_no_envoys(key) != has_none {
            self.shared.publish(&planner.write().await.note_no_envoys(key, has_none));
        }
        left.filter(|_| is_empty)
    }

    async fn fleet(
        &self,
        key: &Key,
        grace: Option<Duration>,
        hold_back: impl Fn(bool) -> Option<Next>,
    ) -> Outcome {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        let Some(fleet) = observed.fleets.get(key) else {
            self.pending.forget(&Target::Fleet(key.clone()));
            return self.fleets.report_unreadable(key).await.map(|()| Next::OnChange);
        };
        let obstacles = self.shared.obstacles_of(key);
        let Some(status) = planner.read().await.fleet_status(&fleet, xds, obstacles) else {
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
    async fn service(
        &self,
        key: &Key,
        grace: Option<Duration>,
        hold_back: impl Fn(bool) -> Option<Next>,
    ) -> Outcome {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        let Some(service) = observed.services.get(key) else {
            self.pending.forget(&Target::Service(key.clone()));
            self.services.forget(key);
            self.ports.forget(key);
            return Ok(Next::OnChange);
        };
        let Written::Nothing { retry } = self.ports.write(&service).await else { return Ok(Next::OnChange) };

        let status = planner.read().await.service_status(&service, xds);
        let mut next = Next::OnChange;
        if let Some(status) = status.filter(|_| !is_paused(&*service)) {
            let served = status.conditions.iter().flatten().find(|condition| condition.type_ == SERVED);
            // A rejection that an earlier leader heard stands while the Envoys find this one.
            let was_refused =
                condition_of(&service, SERVED).is_some_and(|it| has_reason(it, Reason::PortUnavailable));
            let waits = served.is_some_and(is_pending);
            if let Some(later) =
                grace.filter(|_| was_refused && waits).map(Next::After).or_else(|| hold_back(waits))
            {
                return Ok(later);
            }
            next = self.services.write(&service, status).await?;
        }
        retry.unwrap_or(Ok(next))
    }
}

pub fn until(due: Option<Timestamp>, now: Timestamp) -> Next {
    due.map_or(Next::OnChange, |due| Next::After(due.duration_since(now).unsigned_abs().min(LONGEST_TIMER)))
}

pub fn is_pending(condition: &Condition) -> bool {
    has_reason(condition, Reason::Pending)
}

/// Whether a status may differ from the last only because the Envoys have not all come back and answered.
fn awaits_envoys(before: &EnvoyFleetStatus, now: &EnvoyFleetStatus) -> bool {
    before.observed_generation == now.observed_generation
        && (now.connected_envoys < before.connected_envoys
            || now.rejections.len() < before.rejections.len()
            || (now.conditions.iter().any(is_pending) && !before.conditions.iter().any(is_pending)))
}
