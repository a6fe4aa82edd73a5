//! Leader election on a Lease, by compare-and-swap and local clocks only.
//!
//! A rival takes over once it has seen the same Lease for its whole duration. The holder counts from
//! before it sent its last renewal and stops a fifth early, so the two never overlap, whatever the
//! machines' wall clocks say.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{Error, absence, cause};

/// Where the holder takes the other replicas' calls. Its name comes first, since an older release that takes the
/// Lease over leaves the annotation as it is.
const ADDRESS: &str = "marline.dev/leader-address";

/// The addresses at which replicas find each other.
#[derive(Default)]
pub(crate) struct Addresses {
    pub own: watch::Sender<Option<SocketAddr>>,
    /// `None` unless another replica leads.
    pub leader: watch::Sender<Option<SocketAddr>>,
}

/// Which Lease, and for how long at a time.
#[derive(Debug, Clone)]
pub struct LeaseSettings {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// How long a rival waits for a silent holder.
    pub duration: Duration,
}

/// Whether this replica leads.
#[derive(Clone)]
pub struct Leadership(watch::Receiver<Option<Instant>>);

impl Leadership {
    /// Whether the Lease is ours at this instant.
    pub fn is_held(&self) -> bool {
        self.deadline().is_some()
    }

    /// Waits until the Lease is ours.
    pub async fn acquired(&self) {
        if self.0.clone().wait_for(|until| until.is_some_and(|until| until > Instant::now())).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Waits until the Lease is not ours.
    pub async fn lost(&self) {
        while let Some(deadline) = self.deadline() {
            let mut term = self.0.clone();
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = term.wait_for(Option::is_none) => return,
            }
        }
    }

    /// Makes a call that only the leader may make, and abandons it before the Lease can pass to another.
    pub async fn call<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let deadline = self.deadline().ok_or(Error::NotLeader)?;
        tokio::select! {
            // The deadline first: a process that was frozen must not go on with the call.
            biased;
            () = sleep_until(deadline) => Err(if self.is_held() {
                Error::Unavailable("the API server did not answer in time".into())
            } else {
                Error::NotLeader
            }),
            outcome = call => Ok(outcome?),
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.0.borrow().filter(|until| *until > Instant::now())
    }
}

pub(crate) struct Elector {
    api: Api<Lease>,
    settings: LeaseSettings,
    identity: String,
    until: watch::Sender<Option<Instant>>,
    /// The Lease as last read or written, and when that version was first seen.
    seen: Option<(Lease, Instant)>,
    pub addresses: Arc<Addresses>,
}

impl Elector {
    pub(crate) fn new(client: Client, settings: LeaseSettings, identity: String) -> (Self, Leadership) {
        let (until, leadership) = watch::channel(None);
        let api = Api::namespaced(client, &settings.namespace);
        (
            Self { api, settings, identity, until, seen: None, addresses: Arc::default() },
            Leadership(leadership),
        )
    }

    /// Contends until `stop`, then hands the Lease back.
    pub(crate) async fn run(mut self, stop: CancellationToken) {
        let (mut failing, mut began) = (false, Instant::now());
        // Counted from the start of an attempt, so that one call that hangs does not cost the Lease.
        while stop.run_until_cancelled(sleep_until(began + self.settings.duration / 7)).await.is_some() {
            began = Instant::now();
            let outcome = self.contend().await;
            if let (Err(error), false) = (&outcome, failing) {
                warn!(%error, "cannot read or write the Lease; retrying");
            }
            failing = outcome.is_err();
            if self.until.borrow().is_some_and(|until| until <= Instant::now()) {
                self.step_down();
            }
        }
        self.release().await;
    }

    /// One attempt to take or renew the Lease. Losing a race is no error.
    pub(crate) async fn contend(&mut self) -> Result<(), Error> {
        let outcome = timeout(self.settings.duration / 2, self.try_to_hold()).await;
        outcome.map_err(|_| Error::Unavailable("the API server did not answer in time".into()))?
    }

    async fn try_to_hold(&mut self) -> Result<(), Error> {
        let current = match self.api.get(&self.settings.name).await {
            Ok(lease) => Some(lease),
            Err(kube::Error::Api(status)) if absence::of_object(&status, &self.settings.name) => None,
            Err(error) => return Err(self.failure(error)),
        };
        let started = Instant::now();
        // Deleting the Lease does not tell its holder, so the last one seen stands. Its holder may have renewed
        // it since, so the deletion counts as one more change.
        let standing = current.clone().or_else(|| {
            let (mut last, _) = self.seen.clone()?;
            last.spec.as_mut()?.renew_time = None;
            Some(last)
        });
        if current.as_ref().is_some_and(|lease| lease.metadata.resource_version.is_none()) {
            return Err(Error::Unavailable("the reply is not a Lease".into()));
        }
        if let Some(lease) = &standing
            && self.belongs_to_a_rival(lease)
        {
            self.step_down();
            self.note_leader(address_of(lease));
            return Ok(());
        }
        let written = match current {
            Some(lease) => {
                self.api.replace(&self.settings.name, &PostParams::default(), &self.claim(lease)).await
            }
            None => self.api.create(&PostParams::default(), &self.claim(Lease::default())).await,
        };
        let is_ours = |lease: &Lease| {
            lease.spec.as_ref().is_some_and(|it| it.holder_identity.as_ref() == Some(&self.identity))
        };
        let written = match written {
            Ok(lease) if is_ours(&lease) => lease,
            Ok(_) => return Err(Error::Unavailable("the reply is not the Lease that was written".into())),
            Err(kube::Error::Api(status)) if status.code == 409 && Error::is_from_api_server(&status) => {
                return Ok(());
            }
            Err(error) => return Err(self.failure(error)),
        };
        self.seen = Some((written, started));
        self.note_leader(None);
        if self.until.send_replace(Some(started + self.settings.duration * 4 / 5)).is_none() {
            info!(identity = self.identity, "leading");
        }
        Ok(())
    }

    fn failure(&self, error: kube::Error) -> Error {
        let why = cause(&error);
        match error {
            kube::Error::Api(status) if absence::of_object(&status, &self.settings.namespace) => {
                Error::Refused(why)
            }
            other => match other.into() {
                Error::Stale => Error::Unavailable(why),
                error => error,
            },
        }
    }

    fn belongs_to_a_rival(&mut self, lease: &Lease) -> bool {
        let since = match self.seen.take() {
            Some((seen, since)) if seen.spec == lease.spec => since,
            _ => Instant::now(),
        };
        self.seen = Some((lease.clone(), since));
        let Some(spec) = &lease.spec else { return false };
        let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty() && *holder != self.identity)
            && since.elapsed() < seconds.map_or(self.settings.duration, Duration::from_secs)
    }

    fn note_leader(&self, address: Option<SocketAddr>) {
        self.addresses.leader.send_if_modified(|known| std::mem::replace(known, address) != address);
    }

    fn claim(&self, mut lease: Lease) -> Lease {
        if let Some(address) = *self.addresses.own.borrow() {
            lease.annotations_mut().insert(ADDRESS.into(), format!("{} {address}", self.identity));
        }
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let mut spec = lease.spec.unwrap_or_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
        }
        let seconds = i32::try_from(self.settings.duration.as_millis().div_ceil(1000)).unwrap_or(i32::MAX);
        Lease {
            metadata: ObjectMeta { name: Some(self.settings.name.clone()), ..lease.metadata },
            spec: Some(LeaseSpec { renew_time: now, lease_duration_seconds: Some(seconds), ..spec }),
        }
    }

    fn step_down(&self) {
        if self.until.send_replace(None).is_some() {
            warn!("lost the Lease; writing nothing until it is ours again");
        }
    }

    async fn release(self) {
        let held = self.until.send_replace(None).is_some();
        let Some((mut lease, _)) = self.seen.filter(|_| held) else { return };
        lease.spec.get_or_insert_default().holder_identity = None;
        let params = PostParams::default();
        let release = self.api.replace(&self.settings.name, &params, &lease);
        if let Ok(Ok(_)) = timeout(Duration::from_secs(2), release).await {
            info!("released the Lease");
        } else {
            warn!("could not release the Lease; the next leader will wait for it to expire");
        }
    }
}

fn address_of(lease: &Lease) -> Option<SocketAddr> {
    let (writer, address) = lease.annotations().get(ADDRESS)?.rsplit_once(' ')?;
    address
        .parse()
        .ok()
        .filter(|_| lease.spec.as_ref().and_then(|it| it.holder_identity.as_deref()) == Some(writer))
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_never_outlasts_the_lease() {
        let (_until, term) = watch::channel(Some(Instant::now() + Duration::from_secs(3)));
        let leadership = Leadership(term);
        let slow = async {
            sleep(Duration::from_secs(4)).await;
            Ok(())
        };
        assert_eq!(leadership.call(slow).await, Err(Error::NotLeader));

        let mut started = false;
        let late = async {
            started = true;
            Ok(())
        };
        assert_eq!(leadership.call(late).await, Err(Error::NotLeader));
        assert!(!started);
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_postpones_the_loss() {
        let start = Instant::now();
        let (until, term) = watch::channel(Some(start + Duration::from_secs(3)));
        let renew = async {
            sleep(Duration::from_secs(2)).await;
            until.send_replace(Some(start + Duration::from_secs(5)));
        };
        let leadership = Leadership(term);
        tokio::join!(leadership.lost(), renew);
        assert_eq!(start.elapsed().as_secs(), 5);
    }
}
