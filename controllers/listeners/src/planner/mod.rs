//! Runs the stages, with no client and no clock, and after a change runs only the jobs that read it.
//!
//! Halfway through a round, the caller reads the certificates that turned out to be needed. What to
//! write is then asked for one object at a time, given the Envoys' answers.
//!
//! ```
//! use marline_listeners::{Acknowledged, Found, Observed, Planner, Role, Updates};
//!
//! let (observed, mut updates) = (Observed::default(), Updates::new(&marline_xds::Xds::default()));
//! let mut planner = Planner::new(observed.clone());
//! planner.start_over(Role::Leader);
//! planner.round_now(&mut updates, |planner, reference| planner.record(reference, Found::Nothing));
//! for set in observed.sets.list() {
//!     println!("{:?}", planner.set_status(&set, &Acknowledged, jiff::Timestamp::UNIX_EPOCH));
//! }
//! ```

mod attaching;
mod claiming;
mod faults;
mod gateway_views;
mod gateway_writes;
mod output;
mod reading;
mod resolving;
mod routing;
#[cfg(test)]
mod tests;
mod trace;
mod translating;
mod views;
mod writes;

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use futures::FutureExt;
use marline_kit::{Key, lean::Record};
use marline_xds::UpstreamProtocol;

pub(crate) use self::gateway_writes::OwnEnvoys;
use self::{
    claiming::Contest,
    reading::FleetRecord,
    routing::{Attached, Members},
};
pub use self::{
    output::{Effects, Output, Updates},
    trace::{BackendShare, Entrance, Row, Table, Tiebreak},
};
use crate::{
    attach::{Attachment, Bound, HostId},
    claims::{Decided, Request},
    incremental::{Facts, Jobs, Reads, Uses},
    model::{
        Addresses, Fault, Fleet, FleetKey, Kind, ListenerId, Object, OpenPort, Port, Problem, Reference,
        Tenant, TlsPolicy,
    },
    resolve::{BackendId, Checked, ServiceIndex},
    source::{self, Input, Observed, Revision},
    status::PortTrouble,
};

/// Whose word on claims counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Its own, as what it decided a moment ago may not be written yet.
    Leader,
    /// What the leader wrote, so that all replicas come to serve the same.
    Follower,
}

/// In the order in which they run. Each reads only what earlier ones make.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Job {
    Fleet(FleetKey),
    Tenant(Object),
    Admit(Object),
    Arbitrate(FleetKey),
    Attach(Object),
    Policy(Object),
    Route(Object),
    Backend(Arc<BackendId>),
    Fragment(HostId),
    StreamEndpoints(HostId),
    FleetFragment(FleetKey),
    Status(Object),
}

/// A fleet, and a namespace on it.
type Share = (FleetKey, Box<str>);

/// The plan for every fleet.
pub struct Planner {
    observed: Observed,
    role: Role,
    /// Whether this round takes every claim from what is stored.
    starts_over: bool,
    jobs: Jobs<Job>,
    effects: Effects,

    fleet_records: HashMap<FleetKey, FleetRecord>,
    fleets: Facts<FleetKey, Result<Fleet, Fault>>,
    addresses: Facts<FleetKey, Addresses>,
    open_ports: Facts<(FleetKey, Port), OpenPort>,
    revisions: HashMap<Object, Revision>,
    tenants: Facts<Object, Arc<Tenant>>,

    requests: HashMap<Object, Request>,
    contests: HashMap<FleetKey, Contest>,
    decided: Facts<Object, Decided>,

    attached: HashMap<Object, Arc<Tenant>>,
    attachments: Facts<ListenerId, Box<Attachment>>,
    udp_listeners: Uses<Share>,
    flow_shares: Facts<Share, u32>,
    tls_hosts: Uses<FleetKey>,

    policies: Facts<Object, Arc<TlsPolicy>>,
    /// By Service, the oldest first.
    policies_of: Facts<Key, Vec<Arc<TlsPolicy>>>,
    /// Each policy with each ancestor, and the same by policy.
    ancestries: Uses<(Object, Object)>,
    ancestors: Facts<Object, BTreeSet<Object>>,
    routes: Facts<Object, Arc<Bound>>,
    members: Facts<HostId, Members>,
    attached_routes: Facts<ListenerId, Attached>,
    /// The routes that nothing reaches on a host, each with one that goes before it.
    outranked: Facts<HostId, HashMap<Object, Object>>,
    /// The fleet of each host that is not a listener's own, and whether it is one of HTTP.
    placed: HashMap<HostId, (FleetKey, bool)>,
    /// The Gateway of each ListenerSet that is attached, and how many each Gateway has.
    set_parents: HashMap<Object, Object>,
    attached_sets: Facts<Object, u32>,

    backend_uses: Uses<Arc<BackendId>>,
    services: ServiceIndex,
    protocols: Facts<Arc<BackendId>, UpstreamProtocol>,
    backend_problems: Facts<Arc<BackendId>, Box<[Arc<Problem>]>>,
    reference_uses: Uses<Reference>,
    /// The references that changed, or gained or lost their users, in this round.
    to_read: BTreeSet<Reference>,
    certificates: Facts<Reference, Checked>,
    certificate_versions: HashMap<Reference, Record>,

    port_trouble: Facts<FleetKey, PortTrouble>,
    without_envoys: Facts<FleetKey, ()>,
}

impl Planner {
    /// A planner that has planned nothing yet. Begin with [`Planner::start_over`].
    pub fn new(observed: Observed) -> Self {
        Self {
            observed,
            role: Role::Leader,
            starts_over: false,
            jobs: Jobs::default(),
            effects: Effects::default(),
            fleet_records: HashMap::new(),
            fleets: Facts::new("fleet"),
            addresses: Facts::new("addresses"),
            open_ports: Facts::new("open port"),
            revisions: HashMap::new(),
            tenants: Facts::new("tenant"),
            requests: HashMap::new(),
            contests: HashMap::new(),
            decided: Facts::new("decided"),
            attached: HashMap::new(),
            attachments: Facts::new("attachment"),
            udp_listeners: Uses::default(),
            flow_shares: Facts::new("flow share"),
            tls_hosts: Uses::default(),
            policies: Facts::new("policy"),
            policies_of: Facts::new("policies of"),
            ancestries: Uses::default(),
            ancestors: Facts::new("ancestors"),
            routes: Facts::new("route"),
            members: Facts::new("members"),
            attached_routes: Facts::new("attached routes"),
            outranked: Facts::new("outranked"),
            placed: HashMap::new(),
            set_parents: HashMap::new(),
            attached_sets: Facts::new("attached sets"),
            backend_uses: Uses::default(),
            services: ServiceIndex::default(),
            protocols: Facts::new("protocol"),
            backend_problems: Facts::new("backend problems"),
            reference_uses: Uses::default(),
            to_read: BTreeSet::new(),
            certificates: Facts::new("certificate"),
            certificate_versions: HashMap::new(),
            port_trouble: Facts::new("port trouble"),
            without_envoys: Facts::new("without envoys"),
        }
    }

    /// Takes anything to have changed. Who holds what is read afresh from what is stored.
    pub fn start_over(&mut self, role: Role) {
        (self.role, self.starts_over) = (role, true);
        // A fragment reads no store.
        self.jobs.repeat(|job| !matches!(job, Job::Fragment(_)));
        self.to_read.extend(self.certificates.keys().cloned());
        let Observed { fleets, sets, services, ledgers, gateway, .. } = self.observed.clone();
        let kinds = [
            (fleets.keys(), Input::Fleet as fn(_) -> _),
            (sets.keys(), Input::Set),
            (services.keys(), Input::Service),
            (ledgers.keys(), Input::Ledger),
        ];
        kinds
            .into_iter()
            .flat_map(|(keys, input)| keys.into_iter().map(input))
            .chain(gateway.objects().into_iter().map(Input::Gateway))
            .for_each(|input| self.changed(&input));
        // A new leader gives the Envoys time to find it.
        for fleet in self.without_envoys.keys().cloned().collect::<Vec<_>>() {
            self.without_envoys.set(fleet, None, &mut self.jobs);
        }
    }

    /// Takes note of a change, for the next round.
    pub fn changed(&mut self, input: &Input) {
        self.jobs.changed(input.topic());
        match input {
            Input::Fleet(key) => {
                let (key, now) = (Arc::new(key.clone()), self.observed.fleets.get(key));
                let before = self.fleet_records.get(&key).into_iter().flat_map(|it| it.topics.clone());
                before
                    .chain(now.iter().flat_map(|it| source::topics_of_fleet(it)))
                    .for_each(|topic| self.jobs.changed(topic));
                self.jobs.add(Job::Fleet(key));
            }
            Input::Set(key) => self.jobs.add(Job::Tenant(Object::new(Kind::ListenerSet, key.clone()))),
            Input::Service(key) => {
                if self
                    .observed
                    .services
                    .get(key)
                    .is_some_and(|it| source::class_of(&it).is_some() || source::is_marked(&it))
                {
                    self.jobs.add(Job::Tenant(Object::new(Kind::Service, key.clone())));
                }
            }
            Input::Ledger(key) => self.effects.ledgers.extend(source::fleet_of_ledger(key)),
            Input::Certificates(reference) if self.reference_uses.count(reference) > 0 => {
                self.to_read.insert(reference.clone());
            }
            Input::Gateway(object) => {
                if let Some(gateway) =
                    self.observed.gateway.get(object).filter(|_| object.kind() == Kind::Gateway)
                {
                    self.jobs.add(Job::Fleet(source::own_fleet_key(&gateway.metadata)));
                }
                self.jobs.add(match object.kind() {
                    Kind::GatewayClass => Job::Status(object.clone()),
                    Kind::BackendTLSPolicy => Job::Policy(object.clone()),
                    kind if kind.is_route() => Job::Route(object.clone()),
                    _ => Job::Tenant(object.clone()),
                });
            }
            Input::Certificates(_)
            | Input::SetClaims(_)
            | Input::GatewayClaims(_)
            | Input::Grants(_)
            | Input::Profile(_)
            | Input::Endpoints(_)
            | Input::Namespace(_) => {}
        }
    }

    /// Plans what has changed. `read` must [record](Planner::record) each reference that it is given.
    pub async fn round(
        &mut self,
        output: &mut impl Output,
        read: impl AsyncFnOnce(&mut Self, &[Reference]),
    ) -> Effects {
        let references = self.run_until_certificates(output);
        read(self, &references).await;
        self.run(output, |_| true);
        mem::take(&mut self.effects)
    }

    /// [`Planner::round`], for a caller that has every object at hand.
    pub fn round_now(
        &mut self,
        output: &mut impl Output,
        mut read: impl FnMut(&mut Self, &Reference),
    ) -> Effects {
        let round = self.round(output, async |planner, all| all.iter().for_each(|it| read(planner, it)));
        round.now_or_never().unwrap_or_default()
    }

    fn run_until_certificates(&mut self, output: &mut impl Output) -> Vec<Reference> {
        self.run(output, |job| {
            !matches!(
                job,
                Job::Fragment(_) | Job::StreamEndpoints(_) | Job::FleetFragment(_) | Job::Status(_)
            )
        });
        self.starts_over = false;
        let (used, unused): (_, Vec<_>) =
            mem::take(&mut self.to_read).into_iter().partition(|it| self.reference_uses.count(it) > 0);
        for reference in &unused {
            self.certificate_versions.remove(reference);
            self.certificates.set(reference.clone(), None, &mut self.jobs);
        }
        self.effects.released.extend(unused);
        used
    }

    fn run(&mut self, output: &mut impl Output, is_wanted: impl Fn(&Job) -> bool) {
        while let Some(job) = self.jobs.next_if(&is_wanted) {
            let reads = Reads::default();
            // Each says whether what it is about still exists.
            let lives = match &job {
                Job::Fleet(key) => self.read_fleet(key, &reads),
                Job::Tenant(object) => self.read_tenant(object, &reads),
                Job::Admit(object) => self.admit(object, &reads),
                Job::Arbitrate(key) => {
                    self.arbitrate(key);
                    false
                }
                Job::Attach(object) => self.attach(object, &reads, output),
                Job::Policy(object) => self.read_policy(object, &reads),
                Job::Route(object) => self.read_route(object, &reads),
                Job::Backend(backend) => self.resolve_backend(backend, &reads, output),
                Job::Fragment(id) => self.translate(id, &reads, output),
                Job::StreamEndpoints(id) => self.resolve_stream(id, &reads, output).is_some(),
                Job::FleetFragment(key) => self.translate_fleet(key, &reads, output),
                Job::Status(object) => self.announce(object, &reads),
            };
            self.jobs.ran(job, lives.then_some(reads));
        }
        self.services = ServiceIndex::default();
    }

    fn usable_fleet(&self, key: &FleetKey, reads: &Reads) -> Option<&Fleet> {
        self.fleets.read(key, reads)?.as_ref().ok()
    }

    pub(crate) fn role(&self) -> Role {
        self.role
    }

    pub(crate) fn has_fleet(&self, fleet: &Key) -> bool {
        self.fleet_records.contains_key(fleet)
    }

    pub(crate) fn has_no_envoys(&self, fleet: &Key) -> bool {
        self.without_envoys.get(&Arc::new(fleet.clone())).is_some()
    }

    /// Records that a fleet's Envoys have all been gone for a while, or that one is back.
    pub(crate) fn note_no_envoys(&mut self, fleet: &Key, has_none: bool) -> Effects {
        self.without_envoys.set(fleet.clone().into(), has_none.then_some(()), &mut self.jobs);
        self.announce_all()
    }

    /// Only statuses read what the leader notes between rounds.
    fn announce_all(&mut self) -> Effects {
        self.run(&mut (), |job| matches!(job, Job::Status(_)));
        mem::take(&mut self.effects)
    }
}
