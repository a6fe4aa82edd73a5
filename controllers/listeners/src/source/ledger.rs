//! The ConfigMap `<fleet>-claims`, which records the ports that each Service holds on a fleet.
//!
//! A Service's status has no field for them, and its owner could forge an annotation. The ConfigMap outlasts its
//! fleet, so that a fleet which is deleted and made again changes nobody's claim.

use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::{ResourceExt, api::ObjectMeta};
use marline_kit::Key;
use serde::{Deserialize, Serialize};

use super::{Objects, class_of, migration};
use crate::model::Port;

pub(crate) const LEDGER_LABEL: &str = "marline.dev/claims";

/// One entry, which is stored as JSON.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServiceClaim {
    pub uid: Option<String>,
    pub class: String,
    pub ports: Vec<Port>,
}

impl ServiceClaim {
    /// What a Service holds on the fleet that has its class.
    pub fn stored(objects: Objects<'_>, service: &Service, fleet: Option<&Key>) -> Option<Self> {
        let migrated = || {
            migration::claim(service)
                .filter(|(on, _)| fleet.is_none_or(|it| it == on))
                .map(|(_, claim)| claim)
        };
        let claim = match fleet {
            Some(fleet) => objects
                .ledger(&ledger_of(fleet))
                .map_or_else(migrated, |ledger| Self::in_ledger(&ledger, service)),
            None => {
                objects.ledgers().iter().find_map(|ledger| Self::in_ledger(ledger, service)).or_else(migrated)
            }
        };
        claim.filter(|claim| class_of(service) == Some(&claim.class))
    }

    /// `None` also if it is an earlier Service's of the same name.
    pub fn in_ledger(ledger: &ConfigMap, service: &Service) -> Option<Self> {
        let claim: Self =
            serde_json::from_str(ledger.data.as_ref()?.get(&entry_key(&Key::of(service)))?).ok()?;
        (claim.uid == service.uid()).then_some(claim)
    }
}

/// The ConfigMap that records the claims of a fleet's Services.
pub fn ledger_of(fleet: &Key) -> Key {
    Key { name: format!("{}-claims", fleet.name), ..fleet.clone() }
}

/// Whether a ConfigMap is such a one.
pub fn is_ledger(meta: &ObjectMeta) -> bool {
    meta.labels.as_ref().is_some_and(|labels| labels.contains_key(LEDGER_LABEL))
}

/// Neither a namespace nor a Service has a dot in its name.
pub(crate) fn entry_key(service: &Key) -> String {
    format!("{}.{}", service.namespace.as_deref().unwrap_or_default(), service.name)
}

pub(crate) fn services_in(ledger: &ConfigMap) -> impl Iterator<Item = Key> {
    let entries = ledger.data.iter().flatten().filter_map(|(key, _)| key.split_once('.'));
    entries.map(|(namespace, name)| Key::namespaced(namespace, name))
}

/// The Services whose entries differ between two versions of a ledger.
pub(crate) fn changed_entries(old: Option<&ConfigMap>, new: Option<&ConfigMap>) -> Vec<Key> {
    let entry =
        |ledger: Option<&ConfigMap>, service: &Key| ledger?.data.as_ref()?.get(&entry_key(service)).cloned();
    old.into_iter()
        .chain(new)
        .flat_map(services_in)
        .filter(|service| entry(old, service) != entry(new, service))
        .collect()
}

pub(crate) fn fleet_of_ledger(ledger: &Key) -> Option<Key> {
    Some(Key { name: ledger.name.strip_suffix("-claims")?.into(), ..ledger.clone() })
}
