//! What should be made and recorded for Gateways, besides their statuses.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use marline_kit::Key;

use super::Planner;
use crate::{
    envoys::Workload,
    incremental::Reads,
    model::{Kind, Object, gateway_of},
    source::{self, GatewayClaims},
};

/// What is to become of a Gateway's own Envoys.
pub(crate) enum OwnEnvoys {
    Run(Box<Workload>),
    /// The Gateway asks for what cannot be made. Any that run keep their address meanwhile.
    Leave,
    Remove,
}

impl Planner {
    pub(crate) fn own_envoys(&self, fleet: &Key) -> OwnEnvoys {
        let (key, reads) = (Arc::new(fleet.clone()), Reads::default());
        let (Some(own), Some(gateway)) =
            (source::own_fleet(self.observed.reading(&reads), &key), gateway_of(fleet))
        else {
            return OwnEnvoys::Remove;
        };
        let tenants = self.contests.get(&key).into_iter().flat_map(|it| it.contention.on_ports());
        let tenants: std::collections::BTreeSet<_> = tenants.collect();
        let decisions =
            tenants.into_iter().filter_map(|it| self.decided.get(it)).flat_map(|it| &it.decisions);
        let ports: BTreeMap<_, _> = decisions
            .filter_map(|it| it.port.as_ref().ok())
            .filter_map(|it| Some((it.port, it.target?)))
            .collect();
        match own.infrastructure.filter(|_| !ports.is_empty()) {
            Some(it) => OwnEnvoys::Run(Workload::of_gateway(fleet, gateway.key(), it, ports).into()),
            None => OwnEnvoys::Leave,
        }
    }

    /// The Service that marline would make for a Gateway, if it gets Envoys of its own.
    pub fn gateway_service(&self, gateway: &Key) -> Option<Service> {
        let fleet = self.tenants.get(&Object::new(Kind::Gateway, gateway.clone()))?.fleet.as_ref()?;
        let OwnEnvoys::Run(workload) = self.own_envoys(fleet) else { return None };
        serde_json::from_value(workload.service()).ok()
    }

    /// The entries of a fleet's ledger for Gateways and their ListenerSets.
    pub(super) fn gateway_entries(&self, fleet: &Key) -> BTreeMap<String, String> {
        let ledger = self.observed.ledgers.get(&source::ledger_of(fleet));
        let mut all: BTreeMap<_, _> =
            ledger.iter().flat_map(|it| GatewayClaims::all_in(it)).map(|it| (it.object(), it)).collect();
        all.retain(|object, claims| {
            let waits = |it: &Arc<crate::model::Tenant>| {
                it.gateway.as_ref().is_some_and(|it| it.refusal.is_some()) && it.fleet.is_some()
            };
            // One whose class is gone keeps what it had, for the class's return.
            self.tenants.get(object).is_some_and(|it| it.uid == claims.uid && waits(it))
        });
        let stores = &self.observed.gateway;
        for object in stores.of_kind(Kind::Gateway).chain(stores.of_kind(Kind::GatewayListenerSet)) {
            if let Some(decided) =
                self.decided.get(&object).filter(|it| it.tenant.fleet.as_deref() == Some(fleet))
            {
                all.remove(&object);
                all.extend(GatewayClaims::new(&decided.tenant, decided.held()).map(|it| (object, it)));
            }
        }
        all.iter()
            .filter_map(|(object, it)| Some((GatewayClaims::key(object), serde_json::to_string(it).ok()?)))
            .collect()
    }
}
