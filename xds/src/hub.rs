//! Where the caller and the Envoys' sessions meet.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::{Arc, Weak},
};

use envoy_types::pb::envoy::service::discovery::v3::Resource;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    FleetId, Outcome, Report, Site, SiteId, Update,
    bootstrap::Revision,
    config::Config,
    fleet::{EnvoyId, Fleet},
    model::FragmentId,
    replica::Bulletin,
    response::Response,
    session::Session,
};

/// The fleets whose [`Report`] may have changed, each with the fragments whose [`Outcome`] may have.
pub type News = HashMap<FleetId, HashSet<FragmentId>>;

/// The configuration of every fleet, and what their Envoys made of it. Clones share it.
///
/// A fleet that was never updated is served as empty, so fill it before [`Port::serve`](crate::Port::serve).
#[derive(Clone, Default)]
pub struct Xds {
    state: Arc<Mutex<State>>,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct State {
    fleets: HashMap<FleetId, Fleet>,
    last_id: u64,
    /// For the report to the leader.
    subscriber: Weak<Inbox>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    news: Mutex<News>,
    has_news: Notify,
}

impl Inbox {
    pub async fn next(&self) -> News {
        self.has_news.notified().await;
        mem::take(&mut self.news.lock())
    }

    fn put(&self, fleet: &FleetId, fragments: impl IntoIterator<Item = FragmentId>) {
        self.news.lock().entry(fleet.clone()).or_default().extend(fragments);
        self.has_news.notify_one();
    }
}

impl Xds {
    /// Makes changes. An Envoy gets all of one call or none of it, and nothing for what is as it was.
    pub fn apply(&self, fleet: &FleetId, update: Update) {
        let mut state = self.state.lock();
        let changed = state.with(fleet, |fleet| fleet.update(update));
        if let Some(subscriber) = state.subscriber.upgrade().filter(|_| !changed.is_empty()) {
            subscriber.put(fleet, changed);
        }
    }

    /// [`Xds::apply`], for [`Site`]s: adds, replaces or (with `None`) removes them.
    pub fn update(&self, fleet: &FleetId, sites: impl IntoIterator<Item = (SiteId, Option<Site>)>) {
        let mut update = Update::default();
        sites.into_iter().for_each(|(id, site)| update.site(id, site));
        self.apply(fleet, update);
    }

    /// What the Envoys of every replica made of a fragment as it was last given.
    pub fn outcome(&self, fleet: &FleetId, fragment: &str) -> Outcome {
        self.state.lock().fleets.get(fleet).map_or(Outcome::Pending, |fleet| fleet.outcome(fragment))
    }

    /// The state of a fleet's Envoys, on every replica.
    pub fn report(&self, fleet: &FleetId) -> Report {
        self.state.lock().fleets.get(fleet).map(Fleet::report).unwrap_or_default()
    }

    /// How many of them started from a bootstrap that has no internal listeners.
    pub fn outdated(&self, fleet: &FleetId) -> usize {
        self.state.lock().fleets.get(fleet).map_or(0, Fleet::outdated)
    }

    /// All that a new Envoy of the fleet would be sent, but for secrets, by type and then by name.
    pub fn resources(&self, fleet: &FleetId) -> Vec<Resource> {
        self.state.lock().fleets.get(fleet).map(Fleet::resources).unwrap_or_default()
    }

    /// Waits until an Envoy has come, gone or answered. For one caller; nothing is lost if it is cancelled.
    pub async fn news(&self) -> News {
        self.inbox.next().await
    }

    /// Like [`Xds::news`], starting with everything. It replaces the last subscriber.
    pub(crate) fn subscribe(&self) -> Arc<Inbox> {
        let (mut state, inbox) = (self.state.lock(), Arc::<Inbox>::default());
        state.fleets.iter().for_each(|(id, fleet)| inbox.put(id, fleet.fragments()));
        state.subscriber = Arc::downgrade(&inbox);
        inbox
    }

    pub(crate) fn bulletin(&self, id: &FleetId, fragments: &HashSet<FragmentId>) -> Bulletin {
        self.state.lock().with(id, |fleet| Bulletin {
            fleet: id.to_string(),
            envoys: fleet.census(),
            answers: fragments.iter().map(|fragment| (fragment.clone(), fleet.answer(fragment))).collect(),
        })
    }

    pub(crate) fn config<T>(&self, fleet: &FleetId, look: impl FnOnce(&Config) -> T) -> T {
        match self.state.lock().fleets.get(fleet) {
            Some(fleet) => look(fleet.config()),
            None => look(&Config::default()),
        }
    }

    pub(crate) fn next_id(&self) -> u64 {
        let mut state = self.state.lock();
        state.last_id += 1;
        state.last_id
    }

    pub(crate) fn connect(&self, fleet: FleetId, revision: Revision) -> Link {
        let (id, wake) = (self.next_id(), Arc::new(Notify::new()));
        self.tell(&fleet, |fleet| {
            fleet.connect(id, revision, wake.clone());
            Vec::new()
        });
        let mut link = Link { xds: self.clone(), fleet, id, wake, session: Session::default() };
        link.catch_up();
        link
    }

    /// `act` returns the fragments whose outcome it may have changed.
    pub(crate) fn tell(&self, fleet: &FleetId, act: impl FnOnce(&mut Fleet) -> Vec<FragmentId>) {
        let mut state = self.state.lock();
        let fragments = state.with(fleet, act);
        state.subscriber.upgrade().inspect(|subscriber| subscriber.put(fleet, fragments.iter().cloned()));
        self.inbox.put(fleet, fragments);
    }
}

impl State {
    fn with<T>(&mut self, id: &FleetId, act: impl FnOnce(&mut Fleet) -> T) -> T {
        let fleet = self.fleets.entry(id.clone()).or_default();
        let result = act(fleet);
        if fleet.is_unused() {
            self.fleets.remove(id);
        }
        result
    }
}

/// Ties one Envoy's session to its fleet, for as long as it lives.
pub(crate) struct Link {
    xds: Xds,
    fleet: FleetId,
    id: EnvoyId,
    /// Notified when the fleet's configuration changes.
    pub wake: Arc<Notify>,
    pub session: Session,
}

impl Link {
    /// Whatever may be sent now. The session takes on new changes only when Envoy has answered all others.
    pub fn responses(&mut self) -> Vec<Response> {
        loop {
            let responses = self.session.responses();
            if let Some(answers) = self.session.take_answers() {
                self.xds.tell(&self.fleet, |fleet| fleet.record(self.id, answers));
            }
            if !self.session.is_idle() || !self.catch_up() {
                return responses;
            }
        }
    }

    fn catch_up(&mut self) -> bool {
        let changes = self.xds.state.lock().with(&self.fleet, |fleet| fleet.take_changes(self.id));
        self.session.adopt(changes)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.xds.tell(&self.fleet, |fleet| fleet.disconnect(self.id));
    }
}
