//! The objects of a cluster or of a repository, still as JSON, so that one can be laid over the other.

mod admit;
mod apply;
mod change;
mod crd;
mod gateway;
mod kind;
pub mod live;
mod makers;
mod repository;
mod schema;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::Resource;
use marline_kit::{Key, Store};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    change::Difference,
    gateway::key_of,
    kind::{Id, Kind},
    makers::Maker,
    repository::{Defaults, Repository},
};
use crate::{
    finding::{Finding, Reason},
    input::{Field, Location, Origin},
};

#[derive(Clone, Default)]
pub struct World {
    objects: BTreeMap<Kind, BTreeMap<Key, Object>>,
    /// Whether it was read from a cluster.
    pub is_live: bool,
    /// Whether what is not here does not exist. A repository cannot say, nor can a tenant's view of a cluster.
    pub is_whole: bool,
    /// The kinds whose CRD the cluster lacks.
    pub uninstalled: BTreeSet<Kind>,
    /// The kinds that the cluster has, and that may not be listed whole, each with the namespaces in which it was.
    pub unlisted: BTreeMap<Kind, BTreeSet<String>>,
    /// Objects whose data is encrypted, or may not be read.
    pub sealed: BTreeSet<Id>,
    /// Those that the operator would have written for a base. A cluster has its own among its objects.
    pub ledgers: BTreeMap<Key, ConfigMap>,
    /// What the commit removes, and so is known not to exist.
    pub pruned: Option<Rc<Self>>,
}

#[derive(Clone)]
pub struct Object {
    pub json: Rc<Value>,
    /// Absent for one that only the cluster has.
    pub origin: Option<Origin>,
    /// Whether it has yet to be created, and so loses a contest of age to any that has been.
    pub is_new: bool,
    /// For a Secret that is not in Git itself. `origin` is then its maker's.
    pub maker: Option<Maker>,
}

impl World {
    pub fn get(&self, id: &Id) -> Option<&Object> {
        self.objects.get(&id.kind)?.get(&id.key)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.get(&kind).into_iter().flatten()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.objects.iter().flat_map(|(kind, objects)| objects.keys().map(|key| kind.id(key.clone())))
    }

    /// Whether it has all that a cluster has of a kind in a namespace.
    pub fn has_listed(&self, kind: Kind, namespace: Option<&str>) -> bool {
        self.is_live
            && self.unlisted.get(&kind).is_none_or(|seen| namespace.is_some_and(|it| seen.contains(it)))
    }

    /// Whether an object is not here, and yet may exist.
    pub fn may_lack(&self, id: &Id) -> bool {
        !self.has_listed(id.kind, id.key.namespace.as_deref())
            && self.get(id).is_none()
            && self.pruned.as_ref().is_none_or(|pruned| pruned.get(id).is_none())
    }

    pub fn insert(&mut self, id: Id, object: Object) -> Option<Object> {
        self.objects.entry(id.kind).or_default().insert(id.key, object)
    }

    pub fn remove(&mut self, id: &Id) -> Option<Object> {
        self.objects.get_mut(&id.kind)?.remove(&id.key)
    }

    /// Applies a JSON merge patch, as a controller would.
    pub fn patch(&mut self, id: &Id, patch: &Value) {
        if let Some(object) = self.objects.get_mut(&id.kind).and_then(|objects| objects.get_mut(&id.key)) {
            json_patch::merge(Rc::make_mut(&mut object.json), patch);
        }
    }

    /// Makes everything older than whatever is applied next.
    pub fn age(&mut self) {
        self.objects.values_mut().flat_map(BTreeMap::values_mut).for_each(|object| object.is_new = false);
    }

    pub fn locate(&self, id: &Id, field: &Field) -> Option<Location> {
        Some(self.get(id)?.origin.as_ref()?.locate(field))
    }

    /// The objects of a kind as a planner reads them. One that does not fit the type is a finding.
    pub fn store<K: Resource + DeserializeOwned>(&self, kind: Kind, findings: &mut Vec<Finding>) -> Store<K> {
        let typed = self.all(kind).map(|(key, object)| object.typed(kind, key));
        typed.filter_map(|object| object.map_err(|finding| findings.push(*finding)).ok()).collect()
    }
}

impl Object {
    pub fn typed<K: Resource + DeserializeOwned>(&self, kind: Kind, key: &Key) -> Result<K, Box<Finding>> {
        // Tracking the path is slow, so it waits for a failure.
        let mut typed = K::deserialize(&*self.json)
            .or_else(|_| serde_path_to_error::deserialize(&*self.json))
            .map_err(|error| {
                let (path, why) = (error.path().to_string(), error.inner().to_string());
                // A spec of Gateway API is read apart, and has its path in the message.
                let inner =
                    why.split_once(": ").filter(|it| kind.is_of_gateway_api() && it.0.starts_with("spec."));
                let (path, why) = inner.unwrap_or((&path, &why));
                let field = Field::from(path.trim_end_matches('.'));
                let location = self.origin.as_ref().map(|origin| origin.locate(&field));
                // serde quotes the value.
                let (why, location) = match kind {
                    Kind::Secret => (
                        "it must be text, and under data, base64",
                        location.map(|it| Location { excerpt: None, ..it }),
                    ),
                    _ => (why, location),
                };
                let error = Finding::error(
                    Reason::InvalidValue,
                    &format!("{field} cannot be read ({why}): correct it"),
                );
                crate::input::or_template(error.on(&kind.id(key.clone())).at(location))
            })?;
        let born = if self.is_new { Timestamp::MAX } else { Timestamp::UNIX_EPOCH };
        typed.meta_mut().creation_timestamp.get_or_insert(Time(born));
        Ok(typed)
    }
}
