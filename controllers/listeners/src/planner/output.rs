//! What a round gives to its caller.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use marline_kit::Key;
use marline_xds::{
    Update, UpstreamProtocol, Xds,
    model::{Endpoints, Fragment, FragmentId},
};

use crate::{
    model::{Kind, Object, Reference, gateway_of},
    status::fleet_id,
};

/// What may need writing.
#[derive(Debug, Default)]
pub struct Effects {
    /// The ListenerSets whose status may have changed.
    pub sets: BTreeSet<Key>,
    /// The Services whose ports or status may have.
    pub services: BTreeSet<Key>,
    /// The EnvoyFleets whose status may have, and the fleets of single Gateways whose Envoys may.
    pub fleets: BTreeSet<Key>,
    /// The EnvoyFleets, present or not, whose ledger may have.
    pub ledgers: BTreeSet<Key>,
    /// The objects of Gateway API whose status may have.
    pub gateway_api: BTreeSet<Object>,
    /// The certificates that no listener names any longer.
    pub released: Vec<Reference>,
}

impl Effects {
    /// A Gateway's own fleet has no ledger.
    pub(super) fn record_claims_on(&mut self, fleet: &Key) {
        self.ledgers.extend(gateway_of(fleet).is_none().then(|| fleet.clone()));
    }

    pub(super) fn report_on(&mut self, object: &Object) {
        let keys = match object.kind() {
            Kind::ListenerSet => &mut self.sets,
            Kind::Service => &mut self.services,
            Kind::EnvoyFleet => &mut self.fleets,
            _ => return self.gateway_api.extend([object.clone()]),
        };
        keys.insert(object.key().clone());
    }
}

/// Takes Envoy's configuration piece by piece, so that the whole is never held twice. `None` removes a piece.
pub trait Output {
    /// One listener's part of it.
    fn fragment(&mut self, fleet: &Key, id: &FragmentId, fragment: Option<&Fragment>);

    /// The endpoints of one cluster.
    fn endpoints(
        &mut self,
        fleet: &Key,
        cluster: &Arc<str>,
        endpoints: Option<(UpstreamProtocol, &Endpoints)>,
    );
}

/// For a caller that wants only statuses.
impl Output for () {
    fn fragment(&mut self, _: &Key, _: &FragmentId, _: Option<&Fragment>) {}

    fn endpoints(&mut self, _: &Key, _: &Arc<str>, _: Option<(UpstreamProtocol, &Endpoints)>) {}
}

/// A round's output, encoded for xDS.
pub struct Updates {
    xds: Xds,
    by_fleet: HashMap<Key, Update>,
}

impl Updates {
    /// No other may be applied to `xds` before this one is.
    pub fn new(xds: &Xds) -> Self {
        Self { xds: xds.clone(), by_fleet: HashMap::new() }
    }

    /// Offers it to the Envoys.
    pub fn apply(self) {
        self.by_fleet.into_iter().for_each(|(fleet, update)| self.xds.apply(&fleet_id(&fleet), update));
    }

    fn of(&mut self, fleet: &Key) -> &mut Update {
        self.by_fleet.entry(fleet.clone()).or_insert_with(|| Update::of(&self.xds, fleet_id(fleet)))
    }
}

impl Output for Updates {
    fn fragment(&mut self, fleet: &Key, id: &FragmentId, fragment: Option<&Fragment>) {
        self.of(fleet).fragment(id.clone(), fragment);
    }

    fn endpoints(
        &mut self,
        fleet: &Key,
        cluster: &Arc<str>,
        endpoints: Option<(UpstreamProtocol, &Endpoints)>,
    ) {
        self.of(fleet).endpoints(cluster, endpoints);
    }
}
