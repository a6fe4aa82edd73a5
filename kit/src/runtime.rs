//! The process around the controllers: its tasks, its Lease, its readiness and its end.

use std::{
    hash::{BuildHasher, RandomState},
    net::SocketAddr,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::FutureExt;
use kube::Client;
use parking_lot::Mutex;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

use crate::{
    Error, Leadership, LeaseSettings, Writer,
    lease::{Addresses, Elector},
    telemetry,
};

/// Leaves time to release the Lease within a pod's default grace period of 30 s.
const DRAIN: Duration = Duration::from_secs(20);
/// An API server that is starting refuses everything until it has read the roles.
const REFUSALS_PASS: Duration = Duration::from_secs(10);

/// Why the operator cannot go on.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// The first attempts at the Lease were refused.
    #[error("cannot use the Lease {lease}: {cause}; its namespace must exist and RBAC must allow it")]
    Lease {
        /// Which one.
        lease: String,
        /// What the server said.
        cause: String,
    },
    /// A task that should run forever has ended.
    #[error("the {0} task stopped; exiting so that a restart can recover")]
    TaskEnded(&'static str),
}

type Check = (String, Box<dyn Fn() -> bool + Send>);

/// A shared handle on the running operator.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    client: Client,
    namespace: String,
    identity: String,
    leadership: Leadership,
    addresses: Arc<Addresses>,
    checks: Mutex<Vec<Check>>,
    workers: TaskTracker,
    stopping: CancellationToken,
    failure: OnceLock<Failure>,
    resign: CancellationToken,
    elector: Mutex<Option<JoinHandle<()>>>,
}

impl Runtime {
    /// Starts contending for the Lease. Being refused for the first ten seconds is an error, not a silent wait;
    /// a server that is busy or away is waited for.
    pub async fn start(client: Client, lease: LeaseSettings) -> Result<Self, Failure> {
        let identity = new_identity(&lease.name);
        let (namespace, name) = (lease.namespace.clone(), lease.name.clone());
        let (mut elector, leadership) = Elector::new(client.clone(), lease, identity.clone());
        let began = Instant::now();
        loop {
            match elector.contend().await {
                Ok(()) => {}
                Err(Error::Refused(_)) if began.elapsed() < REFUSALS_PASS => {
                    sleep(Duration::from_secs(1)).await;
                    continue;
                }
                Err(Error::Refused(cause)) => {
                    return Err(Failure::Lease { lease: format!("{namespace}/{name}"), cause });
                }
                Err(error) => warn!(%error, "cannot read or write the Lease; retrying"),
            }
            break;
        }

        let leading = leadership.clone();
        telemetry::meter()
            .u64_observable_gauge("marline.leader")
            .with_description("1 on the replica that holds the Lease.")
            .with_callback(move |gauge| gauge.observe(leading.is_held().into(), &[]))
            .build();

        let resign = CancellationToken::new();
        Ok(Self(Arc::new(Shared {
            client,
            namespace,
            identity,
            leadership,
            addresses: elector.addresses.clone(),
            checks: Mutex::default(),
            workers: TaskTracker::new(),
            stopping: CancellationToken::new(),
            failure: OnceLock::new(),
            elector: Mutex::new(Some(tokio::spawn(elector.run(resign.clone())))),
            resign,
        })))
    }

    /// The client, for reads. Writes go through [`Runtime::writer`].
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    /// The namespace that holds the Lease.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// Whether this replica leads.
    pub fn leadership(&self) -> Leadership {
        self.0.leadership.clone()
    }

    /// Says where other replicas reach this one while it leads, from the next renewal of the Lease on. Returns
    /// what the leader has said, while that is another replica.
    pub fn advertise(&self, address: SocketAddr) -> tokio::sync::watch::Receiver<Option<SocketAddr>> {
        self.0.addresses.own.send_replace(Some(address));
        self.0.addresses.leader.subscribe()
    }

    /// A writer under a field manager. Use one manager per purpose: a shared one erases its own fields.
    pub fn writer(&self, manager: &'static str) -> Writer {
        Writer::new(self.client(), self.leadership(), manager, &self.0.identity)
    }

    /// Runs a task for the life of the process. If it ends or panics, the operator stops with an error.
    pub fn spawn(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.clone().supervise(name, task));
    }

    /// Like [`Runtime::spawn`], for a task that returns once [`Runtime::stopping`] does. The Lease is kept
    /// until it has.
    pub fn spawn_worker(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.0.workers.spawn(self.clone().supervise(name, task));
    }

    async fn supervise(self, name: &'static str, task: impl Future<Output = ()>) {
        let _ = AssertUnwindSafe(task).catch_unwind().await;
        if !self.0.stopping.is_cancelled() {
            let _ = self.0.failure.set(Failure::TaskEnded(name));
            self.0.stopping.cancel();
        }
    }

    /// Waits until shutdown begins.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    /// Holds readiness back until a check passes. `what` completes the sentence "waiting until …".
    pub fn ready_when(&self, what: impl Into<String>, check: impl Fn() -> bool + Send + 'static) {
        self.0.checks.lock().push((what.into(), Box::new(check)));
    }

    /// What readiness is still waiting for.
    pub fn unready(&self) -> Vec<String> {
        let checks = self.0.checks.lock();
        checks.iter().filter(|(_, passes)| !passes()).map(|(what, _)| what.clone()).collect()
    }

    /// Runs until `signal` or a failure; then lets running reconciles finish and releases the Lease.
    pub async fn run_until(&self, signal: impl Future<Output = ()>) -> Result<(), Failure> {
        self.0.stopping.run_until_cancelled(signal).await;
        info!("shutting down");
        self.0.stopping.cancel();
        self.0.workers.close();
        if timeout(DRAIN, self.0.workers.wait()).await.is_err() {
            warn!("a reconcile did not finish in {DRAIN:?}; the next leader will repeat it");
        }
        self.0.resign.cancel();
        let elector = self.0.elector.lock().take();
        if let Some(elector) = elector {
            let _ = elector.await;
        }
        self.0.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// A name that no other replica has, and that leads to the pod.
pub(crate) fn new_identity(without_a_host: &str) -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| without_a_host.into());
    format!("{host}_{:016x}", RandomState::new().hash_one(&host))
}
