//! The loop that runs reconciles while this replica leads, and reports on each.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use opentelemetry::{KeyValue, metrics::Histogram};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tracing::{Instrument, debug, info_span, warn};

use super::{
    BatchReconciler, Controller, Outcome, Request,
    schedule::{ROOM, Schedule},
};
use crate::{Error, telemetry};

#[derive(Clone, Copy)]
pub struct Limits {
    pub batch: usize,
    pub concurrency: usize,
}

pub async fn run<R: BatchReconciler>(controller: Controller<R::Key>, reconciler: Arc<R>, limits: Limits) {
    let Controller { runtime, name, mut requests, gates, needs_lease, queue: _keep_open } = controller;
    let leadership = runtime.leadership();
    let durations = telemetry::seconds("marline.reconcile.duration", "How long reconciles take, by outcome.");
    let mut schedule = Schedule::new();
    let mut running = JoinSet::new();
    let mut inbox = Vec::new();
    let mut everything_is_due = true;

    loop {
        let leading = leadership.is_held();
        let active = (leading || !needs_lease) && gates.iter().all(|open| open());
        let now = Instant::now();
        for request in inbox.drain(..) {
            match request {
                Request::One(key) => schedule.add(key, now),
                Request::All => everything_is_due = true,
            }
        }
        inbox.shrink_to(ROOM);
        if !active {
            // Starting over later costs less than remembering every change until then.
            schedule.clear();
            everything_is_due = true;
        } else if std::mem::take(&mut everything_is_due) {
            reconciler.keys().into_iter().for_each(|key| schedule.add(key, now));
        }
        while running.len() < limits.concurrency {
            let keys = schedule.start(now, limits.batch);
            if keys.is_empty() {
                break;
            }
            running.spawn(reconcile(name, reconciler.clone(), keys, durations.clone()));
        }

        let next_due = schedule.next_due().filter(|_| running.len() < limits.concurrency);
        tokio::select! {
            biased;
            () = runtime.stopping() => break,
            () = leadership.lost(), if leading => {}
            () = leadership.acquired(), if !leading => {}
            Some(Ok((keys, outcomes))) = running.join_next() => {
                schedule.finish(&keys, outcomes, Instant::now());
                inbox.extend(std::iter::from_fn(|| requests.try_recv().ok()));
            }
            _ = requests.recv_many(&mut inbox, usize::MAX) => {}
            () = sleep_until(next_due.unwrap_or(now)), if next_due.is_some() => {}
        }
    }
    while running.join_next().await.is_some() {}
}

async fn reconcile<R: BatchReconciler>(
    controller: &'static str,
    reconciler: Arc<R>,
    keys: Vec<R::Key>,
    durations: Histogram<f64>,
) -> (Vec<R::Key>, Vec<(R::Key, Outcome)>) {
    let span =
        info_span!("reconcile", controller, key = keys.first().map(ToString::to_string), keys = keys.len());
    let started = Instant::now();
    let outcomes =
        AssertUnwindSafe(reconciler.reconcile(&keys)).catch_unwind().instrument(span.clone()).await;
    // A bug that one object triggers must not stop the work on the others.
    let outcomes = outcomes.unwrap_or_else(|_| {
        keys.iter()
            .map(|key| (key.clone(), Err(Error::Unavailable("the reconcile panicked".into()))))
            .collect()
    });

    let mut outcome = "ok";
    for (key, result) in &outcomes {
        match result {
            Ok(_) => {}
            Err(error @ (Error::Stale | Error::NotLeader)) => {
                debug!(parent: &span, %key, %error, "will retry");
            }
            Err(error) => {
                outcome = "error";
                warn!(parent: &span, %key, %error, "reconcile failed; will retry");
            }
        }
    }
    let labels = [KeyValue::new("controller", controller), KeyValue::new("outcome", outcome)];
    durations.record(started.elapsed().as_secs_f64(), &labels);
    (keys, outcomes)
}
