//! Finds the objects whose labels are wrong, and patches them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, core::PartialObjectMeta};
use marline_api::cache::TrackedKind;
use marline_kit::{Error, Keeper, Key, Next, Obstacle, Outcome, Store, Verdict, Writer, lean::Record};
use tracing::warn;

use super::caches::{Caches, KINDS, Object};
use crate::plan::{Policies, Progress, Relabel, Target, relabel};

/// The objects of one pass. A long backlog gives way in between to a new policy, and to shutdown.
const PASS: usize = 128;
const CONCURRENCY: usize = 8;
/// A refusal tends to hit every object alike, so each must not hurry.
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

/// By consumer, why an object is not as planned. Passing trouble has no verdict.
type Troubles = BTreeMap<String, Option<Verdict>>;

pub struct Labelling {
    keeper: Keeper,
    caches: Caches,
    namespaces: Store<PartialObjectMeta<Namespace>>,
    /// What every object has been held against.
    policies: Option<Policies>,
    backlog: BTreeSet<Object>,
    troubled: BTreeMap<Object, Troubles>,
}

impl Labelling {
    pub fn new(writer: Writer, caches: Caches, namespaces: Store<PartialObjectMeta<Namespace>>) -> Self {
        let keeper = Keeper::new(writer);
        Self {
            keeper,
            caches,
            namespaces,
            policies: None,
            backlog: BTreeSet::new(),
            troubled: BTreeMap::new(),
        }
    }

    pub fn forget(&mut self) {
        self.policies = None;
    }

    /// Looks at every object, if the policies say something new.
    pub fn adopt(&mut self, policies: &Policies) {
        if self.policies.replace(policies.clone()).is_none_or(|old| !old.say_the_same(policies)) {
            self.backlog.clear();
            self.troubled.clear();
            self.survey(None);
        }
    }

    /// Finds the work in one namespace, or in all.
    pub fn survey(&mut self, namespace: Option<&str>) {
        for kind in KINDS {
            let unsettled = |(key, record): (&Key, &Record)| {
                (!self.plan(kind, key, record).is_settled()).then(|| Object { kind, key: key.clone() })
            };
            let found: Vec<_> = self.caches.records(kind, |records| match namespace {
                Some(namespace) => records.in_namespace(namespace).filter_map(unsettled).collect(),
                None => records.iter().filter_map(unsettled).collect(),
            });
            self.backlog.extend(found);
        }
        let troubled = self.troubled.keys().filter(|object| object.key.namespace.as_deref() == namespace);
        self.backlog.extend(troubled.cloned());
    }

    /// Takes note of an object that has changed, or is due for another attempt.
    pub fn add(&mut self, object: &Object) {
        if self.unsettled(object).is_some() {
            self.backlog.insert(object.clone());
        } else {
            self.troubled.remove(object);
        }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Works off some of the backlog, and returns when to look at each of those objects again.
    pub async fn advance(&mut self) -> Vec<(Object, Outcome)> {
        let due: Vec<_> = std::iter::from_fn(|| self.backlog.pop_first()).take(PASS).collect();
        let settled = stream::iter(due).map(|object| self.settle(object)).buffer_unordered(CONCURRENCY);
        let mut outcomes = Vec::new();
        for (object, troubles, outcome) in settled.collect::<Vec<_>>().await {
            if troubles.is_empty() {
                self.troubled.remove(&object);
            } else {
                self.troubled.insert(object.clone(), troubles);
            }
            outcomes.push((object, outcome));
        }
        outcomes
    }

    pub fn progress(&self, consumer: &str) -> Progress {
        let troubles: Vec<_> = self.troubled.values().filter_map(|troubles| troubles.get(consumer)).collect();
        let lasting: Vec<_> = troubles.iter().copied().flatten().cloned().collect();
        if self.has_backlog() || (lasting.is_empty() && !troubles.is_empty()) {
            Progress::Labelling
        } else {
            Progress::Done(lasting)
        }
    }

    async fn settle(&self, object: Object) -> (Object, Troubles, Outcome) {
        let (record, plan) = self.unsettled(&object).unzip();
        let plan = plan.unwrap_or_default();
        let patch = plan.patch();
        let mut troubles: Troubles =
            plan.troubles.into_iter().map(|(whose, why)| (whose, Some(why))).collect();
        let mut outcome = Ok(Next::OnChange);
        if let Some((record, patch)) = record.zip(patch)
            && let Err(obstacle) = self.caches.patch(&self.keeper, &object, &record, patch).await
        {
            let field = format!("the label {}", plan.labels.into_keys().collect::<Vec<_>>().join(" and "));
            let verdict = obstacle.verdict(&object, &field);
            // A consumer whose policy has gone has no status to say it in.
            if let Some(verdict) = verdict.as_ref().filter(|_| !self.troubled.contains_key(&object)) {
                warn!(reason = verdict.reason, "{}", verdict.message);
            }
            troubles.extend(plan.consumers.into_iter().map(|consumer| (consumer, verdict.clone())));
            outcome = match obstacle {
                Obstacle::Failed(Error::Refused(_)) => Ok(Next::After(AFTER_REFUSAL)),
                other => other.outcome(),
            };
        }
        (object, troubles, outcome)
    }

    fn unsettled(&self, object: &Object) -> Option<(Record, Relabel)> {
        let record = self.caches.records(object.kind, |records| records.get(&object.key).cloned())?;
        let plan = self.plan(object.kind, &object.key, &record);
        (!plan.is_settled()).then_some((record, plan))
    }

    fn plan(&self, kind: TrackedKind, key: &Key, record: &Record) -> Relabel {
        let namespace = key.namespace.as_deref().and_then(|name| self.namespaces.get(&Key::cluster(name)));
        let target =
            Target { kind, key, record, namespace_labels: namespace.as_deref().map(ResourceExt::labels) };
        self.policies.as_ref().map(|policies| relabel(policies, target)).unwrap_or_default()
    }
}
