//! Other projects' CRDs in the input, and the objects that they would refuse.

use std::{collections::BTreeMap, rc::Rc};

use marline_api::schema::{Fault, Schema, Step};
use serde_json::Value;

use super::{Kind, Repository, schema};
use crate::{
    finding::Severity,
    input::{self, Reader},
};

#[derive(Clone)]
pub struct Crd {
    pub(super) kind: Kind,
    /// Those that are served.
    pub(super) versions: Rc<BTreeMap<String, Schema>>,
}

impl Crd {
    /// `None` unless a planner reads its kind. marline's own are built in.
    pub(super) fn of(value: &Value) -> Option<Self> {
        let spec = Some(&value["spec"]).filter(|_| value["kind"] == "CustomResourceDefinition")?;
        let kind = Kind::named(spec["group"].as_str()?, spec["names"]["kind"].as_str()?)
            .filter(|it| !it.is_ours())?;
        let served = spec["versions"].as_array()?.iter().filter(|it| it["served"] == true);
        let versions = served.filter_map(|it| Some((it["name"].as_str()?.into(), Schema::of_version(it))));
        Some(Self { kind, versions: Rc::new(versions.collect()) })
    }

    fn faults(&self, version: &str, object: &Value) -> Vec<Fault> {
        self.versions.get(version).map_or_else(
            || {
                let served: Vec<_> = self.versions.keys().map(String::as_str).collect();
                let message =
                    format!("the CRD in the input does not serve {version:?}: use {}", served.join(" or "));
                vec![Fault::invalid(message).under([Step::Key("apiVersion".into())])]
            },
            |schema| schema.faults(object),
        )
    }
}

impl Repository {
    /// Holds each object against its CRD: this environment's own, or else one of `others`.
    pub fn apply_crds(&mut self, others: &[Crd], reader: &mut Reader) {
        let crds: BTreeMap<_, _> = others.iter().chain(&self.crds).map(|it| (it.kind, it.clone())).collect();
        for (id, version) in &self.versions {
            let Some((crd, object)) = crds.get(&id.kind).zip(self.world.get(id)) else { continue };
            let Some(origin) = object.origin.as_ref().filter(|_| !self.world.sealed.contains(id)) else {
                continue;
            };
            let found = schema::findings(id, crd.faults(version, &object.json), origin);
            if found.iter().any(|it| it.severity == Severity::Error) {
                self.world.remove(id);
                self.refused.insert(id.clone());
            }
            reader.note(
                &mut self.findings,
                found.into_iter().map(|it| input::or_template(it).on(id)).collect(),
            );
        }
        self.crds = crds.into_values().collect();
    }

    /// The schema by which the API server would judge a change to an object.
    pub(super) fn schema_of(&self, id: &super::Id) -> Option<&Schema> {
        if id.kind.is_ours() {
            return Schema::of_kind(id.kind.into());
        }
        self.crds.iter().find(|it| it.kind == id.kind)?.versions.get(self.versions.get(id)?)
    }
}
