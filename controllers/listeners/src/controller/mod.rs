//! The loops around the planner, and what they share.

mod credentials;
mod metrics;
mod ports;
mod program;
mod publish;
mod serve;
mod service_status;
mod watches;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::{Controller, Key, Queue, Runtime, Verdict, certs::SharedAuthority, lean::LeanCache};
use marline_xds::{Port, Validity, Xds};
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{RwLock, watch},
    time::Instant,
};

use self::{
    credentials::Credentials,
    program::Programmer,
    publish::{Publisher, Target},
};
use crate::{
    Observed,
    plan::{Change, Effects, Planner, Source},
};

/// Enough to hide the API server's latency, and too few to crowd others out.
const CONCURRENT_WRITES: usize = 8;

/// What the controller is given.
pub struct Settings {
    /// Where Envoys connect.
    pub xds_listener: TcpListener,
    /// Signs both ends' certificates.
    pub authority: SharedAuthority,
    /// How long those are valid. They are renewed after two thirds of it.
    pub certificate_lifetime: Duration,
    /// For listeners' certificates.
    pub secrets: LeanCache<Secret>,
    /// For listeners' client CAs.
    pub config_maps: LeanCache<ConfigMap>,
}

struct Shared {
    observed: Observed,
    /// Held for writing from a change until xDS has it, so that readers see the two agree.
    planner: RwLock<Planner>,
    xds: Xds,
    term: watch::Sender<Term>,
    /// For each fleet, why its Secret cannot be written.
    credential_trouble: Mutex<HashMap<Key, Verdict>>,
    /// The dates of the certificates that are served. A scrape cannot wait for the planner.
    validities: Mutex<HashMap<Source, Validity>>,
    to_program: Queue<Change>,
    to_publish: Queue<Target>,
}

/// One spell as leader. Until it has planned everything, it has nothing true to serve or to write.
#[derive(Clone, Copy, Default)]
struct Term {
    number: u64,
    planned_at: Option<Instant>,
}

impl Shared {
    fn publish(&self, effects: &Effects) {
        let services = effects.services.iter().cloned().map(Target::Service);
        let fleets = effects.fleets.iter().cloned().map(Target::Fleet);
        let sets = effects.sets.iter().cloned().map(Target::Set);
        services.chain(fleets).chain(sets).for_each(|target| self.to_publish.add(target));
    }
}

/// Starts the controller.
pub fn spawn(runtime: &Runtime, settings: Settings) {
    let Settings { xds_listener, authority, certificate_lifetime, secrets, config_maps } = settings;
    let mut program = Controller::new(runtime, "listeners");
    let mut publish = Controller::new(runtime, "listeners-status");
    let mut credentials = Controller::new(runtime, "listeners-credentials");

    let observed = Observed::default();
    // These two write on the planner's view, and are given all their work again by the plan that ends a rest.
    publish.depends_on(&observed.fleets);
    publish.depends_on(&observed.sets);
    publish.depends_on(&observed.services);
    publish.depends_on(&observed.slices);
    publish.depends_on(&observed.namespaces);
    credentials.depends_on(&observed.fleets);
    let shared = Arc::new(Shared {
        planner: RwLock::new(Planner::new(observed.clone())),
        observed,
        xds: Xds::default(),
        term: watch::Sender::default(),
        credential_trouble: Mutex::default(),
        validities: Mutex::default(),
        to_program: program.queue(),
        to_publish: publish.queue(),
    });
    metrics::export(&shared, &runtime.leadership());
    watches::start(&mut program, &shared);
    runtime.spawn("listeners-crds", watches::follow_crds(shared.clone()));
    let queue = program.queue();
    secrets.subscribe(move |key| queue.add(Change::Source(Source::Secret(key.clone()))));
    let queue = program.queue();
    config_maps.subscribe(move |key| queue.add(Change::Source(Source::ConfigMap(key.clone()))));

    let issuer = serve::Issuer { authority, lifetime: certificate_lifetime };
    let keeper = Credentials::new(runtime, &mut credentials, &shared, issuer.clone(), secrets.clone());
    let to_credentials = credentials.queue();
    credentials.spawn(Arc::new(keeper), 1);
    program.spawn_batched(Arc::new(Programmer {
        shared: shared.clone(),
        secrets,
        config_maps,
        to_credentials,
    }));
    publish.spawn(Arc::new(Publisher::new(runtime, &shared)), CONCURRENT_WRITES);
    runtime.spawn("xds", serve::run(Port::new(xds_listener), shared, runtime.leadership(), issuer));
}
