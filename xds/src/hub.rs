//! Where the caller and the Envoys' sessions meet.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
};

use envoy_types::pb::envoy::service::discovery::v3::{DeltaDiscoveryResponse, Resource};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    FleetId, Outcome, Report, Site, SiteId,
    fleet::{EnvoyId, Fleet},
    session::Session,
    translate,
};

/// The fleets whose [`Report`] may have changed, each with the sites whose [`Outcome`] may have.
pub type News = HashMap<FleetId, HashSet<SiteId>>;

/// The configuration of every fleet, and what their Envoys made of it. Clones share it.
///
/// A fleet that was never updated is served as empty, so fill it before [`Port::serve`](crate::Port::serve).
#[derive(Clone, Default)]
pub struct Xds {
    state: Arc<Mutex<State>>,
    has_news: Arc<Notify>,
}

#[derive(Default)]
struct State {
    fleets: HashMap<FleetId, Fleet>,
    news: News,
    last_envoy: EnvoyId,
}

impl Xds {
    /// Adds, replaces or (with `None`) removes sites. An Envoy gets all of one call or none of it, and
    /// nothing for a site that is as it was.
    pub fn update(&self, fleet: &FleetId, sites: impl IntoIterator<Item = (SiteId, Option<Site>)>) {
        let translated = sites.into_iter().map(|(id, site)| {
            let parts = site.map(|site| translate::site(&id, &site));
            (id, parts)
        });
        let translated: Vec<_> = translated.collect();
        self.state.lock().with(fleet, |fleet| fleet.update(translated));
    }

    /// What the Envoys made of a site as it was last given.
    pub fn outcome(&self, fleet: &FleetId, site: &str) -> Outcome {
        self.state.lock().fleets.get(fleet).map_or(Outcome::Pending, |fleet| fleet.outcome(site))
    }

    /// The state of a fleet's Envoys.
    pub fn report(&self, fleet: &FleetId) -> Report {
        self.state.lock().fleets.get(fleet).map(Fleet::report).unwrap_or_default()
    }

    /// All that a new Envoy of the fleet would be sent, but for secrets, by type and then by name.
    pub fn resources(&self, fleet: &FleetId) -> Vec<Resource> {
        self.state.lock().fleets.get(fleet).map(Fleet::resources).unwrap_or_default()
    }

    /// Waits until an Envoy has come, gone or answered. For one caller; nothing is lost if it is cancelled.
    pub async fn news(&self) -> News {
        self.has_news.notified().await;
        mem::take(&mut self.state.lock().news)
    }

    pub(crate) fn connect(&self, fleet: FleetId) -> Link {
        let wake = Arc::new(Notify::new());
        let id = {
            let mut state = self.state.lock();
            state.last_envoy += 1;
            state.last_envoy
        };
        let mut link = Link { xds: self.clone(), fleet, id, wake: wake.clone(), session: Session::default() };
        link.tell(|fleet| {
            fleet.connect(id, wake);
            Vec::new()
        });
        link.catch_up();
        link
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
    pub fn responses(&mut self) -> Vec<DeltaDiscoveryResponse> {
        loop {
            let responses = self.session.responses();
            if let Some(answers) = self.session.take_answers() {
                self.tell(|fleet| fleet.record(self.id, answers));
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

    fn tell(&self, act: impl FnOnce(&mut Fleet) -> Vec<SiteId>) {
        let mut state = self.xds.state.lock();
        let sites = state.with(&self.fleet, act);
        state.news.entry(self.fleet.clone()).or_default().extend(sites);
        self.xds.has_news.notify_one();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.tell(|fleet| fleet.disconnect(self.id));
    }
}
