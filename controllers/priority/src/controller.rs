//! Applies the plan: first the annotations, then what came of them to each policy's status.

use std::{collections::BTreeMap, fmt};

use futures::{StreamExt, stream};
use marline_api::priority::PriorityNamespacePolicy;
use marline_kit::{Keeper, Key, Next, Obstacle, Outcome, Reconciler, Runtime, StatusWriter};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{
    annotation,
    failures::Failures,
    plan::{Action, NamespaceEdit, Observed, OwnWriter, plan},
};

const WRITES_AT_ONCE: usize = 8;

/// The one unit of work: a namespace is annotated if any policy chooses it, so all are planned together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Policies;

impl fmt::Display for Policies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("all policies")
    }
}

pub struct Prioritizer {
    observed: Observed,
    /// Empty while the slice writer has yet to find out.
    own_writer: watch::Receiver<Option<OwnWriter>>,
    keeper: Keeper,
    /// A keeper knows a fight by one edit that repeats, so a demotion's second edit goes through another.
    eraser: Keeper,
    statuses: StatusWriter<PriorityNamespacePolicy>,
    failures: Failures<String>,
}

impl Prioritizer {
    pub fn new(
        runtime: &Runtime,
        observed: Observed,
        own_writer: watch::Receiver<Option<OwnWriter>>,
    ) -> Self {
        let writer = runtime.writer("marline-priority");
        let statuses = StatusWriter::new(writer.clone(), &observed.policies).owning(&[]);
        Self {
            observed,
            own_writer,
            keeper: Keeper::new(writer.clone()),
            eraser: Keeper::new(writer),
            statuses,
            failures: Failures::default(),
        }
    }

    async fn apply(&self, NamespaceEdit { namespace, action }: &NamespaceEdit) -> Result<(), Obstacle> {
        let (store, key) = (&self.observed.namespaces, Key::of(&**namespace));
        match action {
            Action::Promote => self.keeper.edit(store, namespace, annotation::set()).await?,
            Action::Disown => self.keeper.edit(store, namespace, annotation::unmark()).await?,
            Action::Demote => {
                self.keeper.edit(store, namespace, annotation::withdraw()).await?;
                if let Some(restored) = store.get(&key).filter(|now| action.is_due(now)) {
                    self.eraser.edit(store, &restored, annotation::erase()).await?;
                }
            }
        }
        info!(namespace = key.name, ?action, "changed a namespace's priority");
        Ok(())
    }
}

impl Reconciler for Prioritizer {
    type Key = Policies;

    fn keys(&self) -> Vec<Policies> {
        vec![Policies]
    }

    async fn reconcile(&self, _: &Policies) -> Outcome {
        let plan = plan(&self.observed);
        let mut obstacles: BTreeMap<_, _> = stream::iter(plan.changes.clone())
            .map(|(name, change)| async move { Some((name, self.apply(&change).await.err()?)) })
            .buffer_unordered(WRITES_AT_ONCE)
            .filter_map(std::future::ready)
            .collect()
            .await;
        // There may be no policy left to say so.
        for message in plan.leftovers(&obstacles) {
            warn!("{message}");
        }
        let mut outcomes: Vec<_> = obstacles.values().map(Obstacle::outcome).collect();
        self.failures.retain(|name| obstacles.contains_key(name));
        for (name, obstacle) in &mut obstacles {
            self.failures.judge(name, obstacle);
        }

        let own_writer = self.own_writer.borrow().clone();
        let reports = own_writer.map(|own_writer| plan.reports(&self.observed, &own_writer, &obstacles));
        for report in reports.unwrap_or_default() {
            outcomes.push(self.statuses.write(&report.policy, &report.status).await.map(|()| Next::OnChange));
        }
        for key in self.observed.policies.keys() {
            outcomes.push(self.statuses.report_unreadable(&key).await.map(|()| Next::OnChange));
        }
        soonest(outcomes)
    }
}

fn soonest(outcomes: Vec<Outcome>) -> Outcome {
    outcomes.into_iter().try_fold(Next::OnChange, |soonest, outcome| {
        Ok(match (soonest, outcome?) {
            (Next::After(one), Next::After(other)) => Next::After(one.min(other)),
            (Next::OnChange, next) | (next, Next::OnChange) => next,
        })
    })
}
