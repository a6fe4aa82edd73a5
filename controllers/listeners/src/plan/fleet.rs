//! What is remembered of one fleet.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use marline_api::listeners::EnvoyFleet;
use marline_kit::{Key, Verdict};

use super::{
    Fault,
    claims::Contention,
    exposure::Exposure,
    front::{Front, fleet_of_class},
    port::Port,
};
use crate::observed::{Observed, service_of_fleet};

/// The site that keeps a fleet's insecure port open.
pub(crate) const FLEET_SITE: &str = "fleet";

pub(crate) struct FleetPlan {
    uid: Option<String>,
    generation: Option<i64>,
    pub service: Key,
    service_uid: Option<String>,
    pub class: Option<String>,
    /// The other fleet that has its class.
    pub class_taken_by: Option<Key>,
    pub front: Result<Front, Fault>,
    pub exposure: Exposure,
    pub contention: Contention,
    pub troubles: Troubles,
}

/// What the controller ran into, which no object shows.
#[derive(Default)]
pub(crate) struct Troubles {
    pub ports: PortTrouble,
    /// Whether its Envoys have all been gone for longer than it takes to reconnect.
    pub has_no_envoys: bool,
}

/// What keeps marline from changing the ports of a fleet's Service.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PortTrouble {
    pub obstacle: Option<Verdict>,
    /// The ports for which the cluster has no nodePort.
    pub unavailable: BTreeSet<Port>,
}

impl FleetPlan {
    pub fn observe(observed: &Observed, key: &Key) -> Option<Self> {
        let fleet = observed.fleets.get(key)?;
        let service = observed.services.get(&service_of_fleet(&fleet));
        let class = fleet.spec.load_balancer_class.as_ref().map(ToString::to_string);
        let front = Front::observe(observed, &fleet);
        let exposed = service.as_ref().filter(|_| front.is_ok());
        Some(Self {
            uid: fleet.metadata.uid.clone(),
            generation: fleet.metadata.generation,
            service: service_of_fleet(&fleet),
            service_uid: service.as_ref().and_then(|service| service.metadata.uid.clone()),
            class_taken_by: class
                .as_ref()
                .and_then(|class| fleet_of_class(observed, class))
                .filter(|by| by != key),
            class,
            exposure: exposed.map(|service| Exposure::observe(&fleet.spec, service)).unwrap_or_default(),
            front,
            contention: Contention::default(),
            troubles: Troubles::default(),
        })
    }

    /// Whether this was planned from the fleet as it now is.
    pub fn is_of(&self, fleet: &EnvoyFleet) -> bool {
        self.uid == fleet.metadata.uid && self.generation == fleet.metadata.generation
    }

    /// Whether tenants would be planned the same on both.
    pub fn offers_the_same(&self, other: &Self) -> bool {
        let mut shared = self.front.iter().flat_map(Front::shared);
        self.front == other.front
            && shared
                .all(|seat| self.exposure.external_port(seat.port) == other.exposure.external_port(seat.port))
    }

    pub fn has_seen(&self, service: &Service) -> bool {
        self.service_uid == service.metadata.uid
    }
}
