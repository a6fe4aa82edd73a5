//! CacheTrackingPolicies.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, api::ObjectMeta, core::PartialObjectMeta};
use marline_api::cache::{CacheTrackingPolicy, MARLINE, TrackedKind};
use marline_cache::plan::{Policies, Progress, Target, relabel, verdict};
use marline_kit::{Key, Store, Verdict, lean::Record};
use marline_priority::plan::Namespace;
use serde_json::{Value, json};

use super::{Verdicts, of_verdict};
use crate::{
    finding::{Finding, Severity},
    world::{Id, Kind, World},
};

pub struct Cache {
    policies: Store<CacheTrackingPolicy>,
    /// The labels and annotations of every Secret and ConfigMap.
    pub objects: Vec<(Id, ObjectMeta)>,
}

impl Cache {
    pub fn load(world: &World, findings: &mut Vec<Finding>) -> Self {
        let mut objects = Vec::new();
        for kind in [Kind::Secret, Kind::ConfigMap] {
            for (key, object) in world.all(kind) {
                match object.typed::<PartialObjectMeta<k8s_openapi::api::core::v1::Secret>>(kind, key) {
                    Ok(object) => objects.push((kind.id(key.clone()), object.metadata)),
                    Err(finding) => findings.push(*finding),
                }
            }
        }
        Self { policies: world.store(Kind::CacheTrackingPolicy, findings), objects }
    }

    /// `read` are the objects that the other controllers use.
    pub fn run(
        &mut self,
        namespaces: &Store<Namespace>,
        read: &BTreeSet<Id>,
        world: &World,
        verdicts: &mut Verdicts,
    ) {
        let policies = Policies::of(&self.policies);
        let own = policies.settings(MARLINE).tracking;
        let (mut troubles, mut undecided) = (BTreeMap::<_, Vec<Verdict>>::new(), BTreeMap::new());
        for (id, metadata) in &mut self.objects {
            let namespace = id.key.namespace.as_ref().and_then(|name| namespaces.get(&Key::cluster(name)));
            let planned = relabel(
                &policies,
                Target {
                    kind: if id.kind == Kind::Secret { TrackedKind::Secret } else { TrackedKind::ConfigMap },
                    key: &id.key,
                    record: &Record::of(metadata),
                    namespace_labels: namespace.as_deref().map(ResourceExt::labels),
                },
            );
            patch(metadata, planned.patch());
            let record = read.contains(id).then(|| Record::of(metadata)).filter(|record| !record.is_paused());
            patch(
                metadata,
                own.as_ref().zip(record).and_then(|(tracking, record)| tracking.patch_on_read(&record)),
            );
            planned
                .troubles
                .into_iter()
                .for_each(|(consumer, trouble)| troubles.entry(consumer).or_default().push(trouble));
            undecided
                .extend(planned.undecided.into_iter().map(|consumer| (consumer, id.key.namespace.clone())));
        }
        for policy in self.policies.list() {
            let (id, consumer) = (Kind::CacheTrackingPolicy.id(Key::of(&*policy)), policy.spec.consumer());
            let verdict = verdict(
                &policies,
                &policy,
                Progress::Done(troubles.get(consumer).cloned().unwrap_or_default()),
            );
            verdicts.resource(&id, &verdict.readiness(), "Ready");
            if !verdict.is_working() {
                let field = if policies.is_governing(&policy) { "spec.track" } else { "spec.consumer" };
                verdicts.add(world, &id, &field.into(), of_verdict(Severity::Error, &verdict));
            } else if let Some(Some(namespace)) = undecided.get(consumer) {
                let message = format!(
                    "a namespaceSelector needs Namespace {namespace}, which is not in the input: add it, or use --live"
                );
                let reason = marline_api::priority::Reason::NamespaceNotFound.into();
                verdicts.add(
                    world,
                    &id,
                    &"spec.track".into(),
                    Finding::new(Severity::NotEvaluated, reason, &message),
                );
            }
        }
    }

    pub fn write_back(&self, world: &mut World) {
        for (id, ObjectMeta { labels, annotations, .. }) in &self.objects {
            world.patch(id, &json!({ "metadata": { "labels": labels, "annotations": annotations } }));
        }
    }
}

/// Applies a merge patch of labels and annotations.
fn patch(metadata: &mut ObjectMeta, patch: Option<Value>) {
    let Some(patch) = patch else { return };
    for (field, map) in [("labels", &mut metadata.labels), ("annotations", &mut metadata.annotations)] {
        for (key, value) in patch["metadata"][field].as_object().into_iter().flatten() {
            match value.as_str() {
                Some(value) => map.get_or_insert_default().insert(key.clone(), value.into()),
                None => map.get_or_insert_default().remove(key),
            };
        }
    }
}
