//! The entries of a fleet's ledger for Gateways and their ListenerSets, whose statuses have no field for a claim.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use marline_kit::{Key, ShortHash};
use serde::{Deserialize, Serialize};

use super::{Objects, ledger_of};
use crate::model::{Claim, Kind, Object, Tenant, gateway_of};

/// One entry, which is stored as JSON.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GatewayClaims {
    kind: Holder,
    namespace: String,
    name: String,
    pub uid: Option<String>,
    listeners: BTreeMap<Box<str>, Claim>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Holder {
    Gateway,
    ListenerSet,
}

impl GatewayClaims {
    /// `None` if it holds nothing.
    pub fn new(tenant: &Tenant, held: Vec<(Box<str>, Claim)>) -> Option<Self> {
        let listeners: BTreeMap<_, _> = held.into_iter().filter(|(_, it)| *it != Claim::default()).collect();
        (!listeners.is_empty()).then(|| Self {
            kind: if tenant.object.kind() == Kind::Gateway { Holder::Gateway } else { Holder::ListenerSet },
            namespace: tenant.object.namespace().into(),
            name: tenant.object.key().name.clone(),
            uid: tenant.uid.clone(),
            listeners,
        })
    }

    pub fn object(&self) -> Object {
        let kind = if self.kind == Holder::Gateway { Kind::Gateway } else { Kind::GatewayListenerSet };
        Object::new(kind, Key::namespaced(&self.namespace, &self.name))
    }

    /// It has no dot, which tells it from a Service's.
    pub fn key(object: &Object) -> String {
        format!("{}_{}_{}", object.kind(), object.namespace(), ShortHash::of(&object.key().name))
    }

    pub fn all_in(ledger: &ConfigMap) -> impl Iterator<Item = Self> {
        let entries = ledger.data.iter().flatten().filter(|(key, _)| !key.contains('.'));
        entries.filter_map(|(_, text)| serde_json::from_str(text).ok())
    }

    /// The objects whose entries differ between two versions of a ledger.
    pub fn changed(old: Option<&ConfigMap>, new: Option<&ConfigMap>) -> Vec<Object> {
        let differs = |object: &Object| entry(old, object) != entry(new, object);
        old.into_iter().chain(new).flat_map(Self::all_in).map(|it| it.object()).filter(differs).collect()
    }

    /// What a tenant holds on the fleet that it shares.
    pub fn stored(objects: Objects<'_>, tenant: &Tenant) -> Option<Vec<(Box<str>, Claim)>> {
        let fleet = tenant.fleet.as_ref().filter(|it| gateway_of(it).is_none())?;
        let ledger = objects.ledger_for(&tenant.object, &ledger_of(fleet));
        let claims: Self = serde_json::from_str(entry(ledger.as_deref(), &tenant.object)?).ok()?;
        (claims.uid == tenant.uid).then(|| claims.listeners.into_iter().collect())
    }
}

fn entry<'a>(ledger: Option<&'a ConfigMap>, object: &Object) -> Option<&'a String> {
    ledger?.data.as_ref()?.get(&GatewayClaims::key(object))
}
