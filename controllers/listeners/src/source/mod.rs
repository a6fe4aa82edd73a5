//! From objects to the model, with one file for each kind. Beyond this stage only `status` and `envoys` see them.

mod endpoint_slice;
mod exposure;
mod fleet;
mod gateway;
mod gateway_claims;
mod ledger;
mod listener_set;
mod migration;
mod objects;
mod service;

use kube::api::ObjectMeta;

pub use self::{
    endpoint_slice::EndpointSlice,
    gateway::GatewayStores,
    ledger::{is_ledger, ledger_of},
    listener_set::{fleet_of, references_of},
    objects::{Input, Observed},
    service::SERVED,
};
pub(crate) use self::{
    endpoint_slice::{AddressType, Readiness, SERVICE_NAME},
    exposure::{addresses, open_ports},
    fleet::{
        MADE_FOR, fleet, fleet_of_class, fleet_of_service, held_class, made_for, service_of_fleet,
        topics_of_fleet,
    },
    gateway::{Infrastructure, admits, class, own_fleet, own_fleet_key, own_name, policy, route, with_store},
    gateway_claims::GatewayClaims,
    ledger::{LEDGER_LABEL, ServiceClaim, changed_entries, entry_key, fleet_of_ledger, services_in},
    objects::Objects,
    service::{
        CLAIMED, PORTS_ERROR, PROGRAMMED, SOURCE_RANGES, class_of, condition_of, ingress, is_marked, is_type,
        ports_of, services_of_class,
    },
};
use crate::model::{Claim, Kind, Object, Tenant};

/// `None` if the object is gone, or is not for marline.
pub(crate) fn tenant(objects: Objects<'_>, object: &Object) -> Option<(Tenant, Revision)> {
    match object.kind() {
        Kind::ListenerSet => objects
            .set(object.key())
            .map(|it| (listener_set::tenant(object, &it), Revision::of(&it.metadata))),
        Kind::Service => objects
            .service(object.key())
            .and_then(|it| Some((service::tenant(objects, object, &it)?, Revision::of(&it.metadata)))),
        Kind::Gateway | Kind::GatewayListenerSet => objects
            .document(object)
            .and_then(|it| Some((gateway::tenant(objects, object, &it)?, Revision::of(&it.metadata)))),
        _ => None,
    }
}

/// What the leader last recorded that a tenant holds, by the name of the listener.
pub(crate) fn stored_claims(objects: Objects<'_>, tenant: &Tenant) -> Vec<(Box<str>, Claim)> {
    let key = tenant.object.key();
    let claims = match tenant.object.kind() {
        Kind::ListenerSet => objects.set_status(key).map(|set| listener_set::claims(&set)),
        Kind::Service => {
            objects.service(key).map(|it| service::claims(objects, &it, tenant.fleet.as_deref()))
        }
        _ => GatewayClaims::stored(objects, tenant),
    };
    claims.unwrap_or_default()
}

pub(crate) use listener_set::claims as claims_of_set;

/// Which version of which object something was planned from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Revision {
    uid: u64,
    /// The generation or, for a Service, which is stored without one, the resourceVersion.
    number: Option<i64>,
}

impl Revision {
    pub fn of(meta: &ObjectMeta) -> Self {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        Self {
            uid: BuildHasherDefault::<DefaultHasher>::default().hash_one(&meta.uid),
            number: meta.generation.or_else(|| meta.resource_version.as_ref()?.parse().ok()),
        }
    }
}

fn created(meta: &ObjectMeta) -> i64 {
    meta.creation_timestamp.as_ref().map_or(i64::MAX, |time| time.0.as_second())
}
