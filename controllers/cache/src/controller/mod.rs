//! Runs the plan against the cluster.

mod caches;
mod labelling;
mod reporting;

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, core::PartialObjectMeta};
use marline_api::cache::{CacheTrackingPolicy, MARLINE};
use marline_kit::{
    BatchReconciler, Controller, Next, Outcome, Runtime, Store, Watch,
    lean::{Settings, Trust},
};
use tokio::sync::{Mutex, watch};

pub use self::caches::Caches;
use self::{caches::Object, labelling::Labelling, reporting::Reporting};
use crate::plan::{Policies, Progress};

/// Starts the controller. On every replica, `steer` is given the settings of marline's own policy.
pub fn spawn(runtime: &Runtime, caches: &Caches, steer: watch::Sender<Settings>) {
    let mut controller = Controller::new(runtime, "cache");

    let policies = Store::<CacheTrackingPolicy>::default();
    let known = policies.clone();
    controller.watch(Watch::new(&policies).primary(), move |_| {
        let settings = Policies::of(&known).settings(MARLINE);
        steer.send_if_modified(|present| std::mem::replace(present, settings.clone()) != settings);
        [Work::Policies]
    });

    let namespaces = Store::<PartialObjectMeta<Namespace>>::default();
    let only_labels = |mut namespace: PartialObjectMeta<Namespace>| {
        namespace.metadata.annotations = None;
        Some(namespace)
    };
    controller.watch(Watch::new(&namespaces).trim(only_labels), |change| {
        change.affects(ResourceExt::labels).then(|| Work::Namespace(change.key.name.clone()))
    });

    let queue = controller.queue();
    caches.observe(move |object| queue.add(Work::Object(object)));

    let (queue, monitored) = (controller.queue(), caches.clone());
    runtime.spawn("cache monitor", async move { monitored.monitor(|| queue.add(Work::Policies)).await });

    let writer = runtime.writer(caches::MANAGER);
    let labelling = Labelling::new(writer.clone(), caches.clone(), namespaces);
    let reporting = Reporting::new(writer, caches.clone(), &policies);
    let steps = Mutex::new((labelling, reporting));
    controller.spawn_batched(Arc::new(Tracker { policies, caches: caches.clone(), steps }));
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Work {
    /// This replica has begun to lead: what it remembers is worthless.
    Everything,
    /// Nothing but what every pass does: go on labelling, then report.
    Policies,
    Namespace(String),
    Object(Object),
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("everything"),
            Self::Policies => f.write_str("policies"),
            Self::Namespace(name) => write!(f, "Namespace {name}"),
            Self::Object(object) => object.fmt(f),
        }
    }
}

struct Tracker {
    policies: Store<CacheTrackingPolicy>,
    caches: Caches,
    steps: Mutex<(Labelling, Reporting)>,
}

impl BatchReconciler for Tracker {
    type Key = Work;

    fn keys(&self) -> Vec<Work> {
        vec![Work::Everything]
    }

    async fn reconcile(&self, work: &[Work]) -> Vec<(Work, Outcome)> {
        let (labelling, reporting) = &mut *self.steps.lock().await;
        // Listed first, so that no status speaks for a spec that is newer than the plan.
        let listed = self.policies.list();
        let policies = Policies::of(&self.policies);
        let trust = self.caches.trust();
        let synced = trust == Trust::Following;
        let starting = trust == Trust::Loading || work.contains(&Work::Everything);
        if starting {
            reporting.forget();
        }
        if starting || !synced {
            labelling.forget();
        }

        let mut outcomes = Vec::new();
        if synced {
            labelling.adopt(&policies);
            for work in work {
                match work {
                    Work::Everything | Work::Policies => {}
                    Work::Namespace(name) => labelling.survey(Some(name)),
                    Work::Object(object) => labelling.add(object),
                }
            }
            let retries = labelling.advance().await;
            outcomes.extend(retries.into_iter().map(|(object, outcome)| (Work::Object(object), outcome)));
            if labelling.has_backlog() {
                outcomes.push((Work::Policies, Ok(Next::After(Duration::ZERO))));
            }
        }

        for policy in &listed {
            let progress =
                if synced { labelling.progress(policy.spec.consumer()) } else { Progress::Unsynced };
            outcomes.push((Work::Policies, reporting.report(&policies, policy, progress).await));
        }
        outcomes.push((Work::Policies, reporting.tidy().await));
        outcomes
    }
}
