//! The loops around the planner, and what they share.

mod certificates;
mod credentials;
mod envoys;
mod gateway_status;
mod ledger;
mod metrics;
mod pacing;
mod ports;
mod program;
mod publish;
mod serve;
mod service_status;
mod watches;

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::{
    Availability, Controller, Key, Next, Queue, Reason, Runtime, Verdict, certs::SharedAuthority,
    lean::LeanCache,
};
use marline_xds::{Validity, Xds};
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{RwLock, watch},
    time::Instant,
};

use self::{
    certificates::Certificates,
    credentials::Credentials,
    envoys::EnvoyKeeper,
    program::{Programmer, Work},
    publish::{Publisher, Target},
};
use crate::{
    envoys::PodSettings,
    model::{Reference, gateway_of},
    planner::{Effects, Planner},
    source::{Input, Observed},
};

/// Enough to hide the API server's latency, and too few to crowd others out.
const CONCURRENT_WRITES: usize = 8;
/// No watch shows when someone else's object gives up a name.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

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
    /// For the Envoys that marline runs.
    pub pods: PodSettings,
}

struct Shared {
    observed: Observed,
    /// Held for writing from a change until xDS has it, so that readers see the two agree.
    planner: RwLock<Planner>,
    xds: Xds,
    term: watch::Sender<Term>,
    /// The last [`Work::Flush`] that was asked for, and that was done.
    flushes: AtomicU64,
    flushed: watch::Sender<u64>,
    /// For each fleet, why some part of it cannot be written.
    obstacles: Mutex<HashMap<Key, BTreeMap<Part, Verdict>>>,
    /// The dates of the certificates that are served. A scrape cannot wait for the planner.
    validities: Mutex<HashMap<Reference, Validity>>,
    to_program: Queue<Work>,
    to_publish: Queue<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Credentials,
    Envoys,
    Ledger,
}

/// Until a replica has planned everything it has nothing true to serve, nor to write in a new spell as leader.
#[derive(Clone, Copy, Default)]
struct Term {
    number: u64,
    serves: bool,
    leads_since: Option<Instant>,
}

impl Shared {
    fn publish(&self, effects: &Effects) {
        let services = effects.services.iter().cloned().map(Target::Service);
        let fleets = effects.fleets.iter().cloned().map(Target::Fleet);
        let sets = effects.sets.iter().cloned().map(Target::Set);
        let ledgers = effects.ledgers.iter().cloned().map(Target::Ledger);
        let others = effects.gateway_api.iter().cloned().map(Target::GatewayApi);
        ledgers
            .chain(services)
            .chain(fleets)
            .chain(sets)
            .chain(others)
            .for_each(|target| self.to_publish.add(target));
    }

    /// Waits until every change that is queued has been planned and is with xDS.
    async fn flush(&self) {
        let number = self.flushes.fetch_add(1, Ordering::Relaxed) + 1;
        self.to_program.add(Work::Flush(number));
        self.flushed.subscribe().wait_for(|&last| last >= number).await.ok();
    }

    /// Whether what the plan lacks of Gateway API can be taken for gone.
    fn knows_gateways(&self) -> bool {
        let stores = &self.observed.gateway;
        let is_synced =
            [stores.classes.availability(), stores.gateways.availability()] == [Availability::Synced; 2];
        is_synced && self.term.borrow().leads_since.is_some()
    }

    fn obstacles_of(&self, fleet: &Key) -> Vec<Verdict> {
        self.obstacles.lock().get(fleet).map(|all| all.values().cloned().collect()).unwrap_or_default()
    }

    /// Reports on a fleet that the name of something which marline makes for it is taken.
    fn report_taken(&self, fleet: &Key, part: Part, object: impl Display) -> Next {
        let owner = if gateway_of(fleet).is_some() { "Gateway" } else { "fleet" };
        let message = format!("{object} exists and is not marline's: delete it, or rename the {owner}");
        self.report(fleet, part, Some(Verdict::stalled(Reason::FieldContested, message)));
        Next::After(LOOK_AGAIN)
    }

    fn report(&self, fleet: &Key, part: Part, obstacle: Option<Verdict>) {
        let mut all = self.obstacles.lock();
        let mut own = all.remove(fleet).unwrap_or_default();
        if own.remove(&part) != obstacle {
            self.to_publish
                .add(gateway_of(fleet).map_or_else(|| Target::Fleet(fleet.clone()), Target::GatewayApi));
        }
        own.extend(obstacle.map(|it| (part, it)));
        all.extend((!own.is_empty()).then(|| (fleet.clone(), own)));
    }
}

/// Starts the controller.
pub fn spawn(runtime: &Runtime, settings: Settings) {
    let Settings { xds_listener, authority, certificate_lifetime, secrets, config_maps, pods } = settings;
    let mut program = Controller::new(runtime, "listeners").on_every_replica();
    let mut publish = Controller::new(runtime, "listeners-status");
    let mut credentials = Controller::new(runtime, "listeners-credentials");
    let mut envoys = Controller::new(runtime, "listeners-envoys");

    let observed = watches::stores();
    // These write on the planner's view, and are given all their work again by the plan that ends a rest.
    publish.depends_on(&observed.fleets);
    publish.depends_on(&observed.sets);
    publish.depends_on(&observed.services);
    publish.depends_on(&observed.slices);
    publish.depends_on(&observed.namespaces);
    publish.depends_on(&observed.ledgers);
    watches::depend_on_gateway_api(&mut publish, &observed.gateway);
    for controller in [&mut credentials, &mut envoys] {
        controller.depends_on(&observed.fleets);
        watches::depend_on_gateway_api(controller, &observed.gateway);
    }
    let shared = Arc::new(Shared {
        planner: RwLock::new(Planner::new(observed.clone())),
        observed,
        xds: Xds::default(),
        term: watch::Sender::default(),
        flushes: AtomicU64::default(),
        flushed: watch::Sender::default(),
        obstacles: Mutex::default(),
        validities: Mutex::default(),
        to_program: program.queue(),
        to_publish: publish.queue(),
    });
    metrics::export(&shared, &runtime.leadership());
    watches::start(&mut program, &shared);
    runtime.spawn("listeners-crds", watches::follow_crds(shared.clone()));
    let queue = program.queue();
    secrets.subscribe(move |key| {
        queue.add(Work::Input(Input::Certificates(Reference::Secret(key.clone().into()))));
    });
    let queue = program.queue();
    config_maps.subscribe(move |key| {
        queue.add(Work::Input(Input::Certificates(Reference::ConfigMap(key.clone().into()))));
    });

    let issuer = serve::Issuer { authority, lifetime: certificate_lifetime };
    let keeper = Credentials::new(runtime, &mut credentials, &shared, issuer.clone(), secrets.clone());
    let per_fleet = vec![credentials.queue(), envoys.queue()];
    credentials.spawn(Arc::new(keeper), 1);
    let keeper = EnvoyKeeper::new(runtime.writer("marline-envoys"), &mut envoys, &shared, pods);
    envoys.spawn(Arc::new(keeper), CONCURRENT_WRITES);
    publish.spawn(Arc::new(Publisher::new(runtime, &shared, config_maps.clone())), CONCURRENT_WRITES);
    let certificates = Certificates { secrets, config_maps };
    program.spawn_batched(Arc::new(Programmer {
        shared: shared.clone(),
        leadership: runtime.leadership(),
        certificates: certificates.clone(),
        pacing: Mutex::default(),
        per_fleet,
    }));
    serve::spawn(runtime, xds_listener, shared, certificates, issuer);
}
