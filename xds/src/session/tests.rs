//! The protocol's order and bookkeeping, against a model of Envoy's side. The end-to-end suite covers Envoy.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    net::SocketAddr,
    time::Duration,
};

use envoy_types::pb::{
    envoy::service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse, Resource},
    google::rpc::Status,
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    Action, Binding, Cause, Certificate, Cluster, FleetId, Handler, Outcome, Route, Site, Stream,
    Termination, UpstreamProtocol, Xds, bootstrap::Revision, hub::Link, resource::Kind, secret::tests::issue,
};

const IDLE: Duration = Duration::from_hours(1);
const SECRETS: [&str; 2] = ["key-a", "key-b"];
const BACKENDS: [&str; 4] = ["backend-0", "backend-1", "backend-2", "backend-3"];

const TO_HTTP2: [&str; 5] = [
    "cluster backend-0",
    "cluster backend-0/websocket",
    "endpoints backend-0",
    "endpoints backend-0/websocket",
    "routes tcp-80",
];

struct Envoy {
    link: Link,
    inbox: VecDeque<DeltaDiscoveryResponse>,
    held: BTreeMap<(Kind, String), Resource>,
    asked: BTreeSet<(Kind, String)>,
    refuses: Vec<&'static str>,
    log: Vec<String>,
}

fn mentions(resource: &Resource, name: &str) -> bool {
    resource.resource.as_ref().unwrap().value.windows(name.len()).any(|window| window == name.as_bytes())
}

impl Envoy {
    fn connect(xds: &Xds, held: BTreeMap<(Kind, String), Resource>) -> Self {
        let asked = held.keys().filter(|(kind, _)| !kind.is_wildcard()).cloned().collect();
        let link = xds.connect(fleet(), Revision::Current);
        let mut envoy = Self { link, inbox: VecDeque::new(), held, asked, refuses: vec![], log: vec![] };
        for kind in Kind::ALL {
            let held = envoy.held.iter().filter(|((of, _), _)| *of == kind);
            let versions = held.map(|((_, name), resource)| (name.clone(), resource.version.clone()));
            envoy.say(DeltaDiscoveryRequest {
                resource_names_subscribe: versions.clone().map(|(name, _)| name).collect(),
                initial_resource_versions: versions.collect(),
                ..request(kind)
            });
        }
        envoy
    }

    fn say(&mut self, request: DeltaDiscoveryRequest) {
        self.link.session.receive(request);
        self.inbox.extend(self.link.responses().into_iter().map(DeltaDiscoveryResponse::from));
    }

    /// Handles one response, and says whether there was one.
    fn step(&mut self) -> bool {
        self.inbox.extend(self.link.responses().into_iter().map(DeltaDiscoveryResponse::from));
        let Some(response) = self.inbox.pop_front() else { return false };
        let kind = Kind::from_type_url(&response.type_url).unwrap();
        let mut answer = DeltaDiscoveryRequest { response_nonce: response.nonce, ..request(kind) };
        if response.resources.iter().any(|resource| self.refuses.contains(&resource.name.as_str())) {
            let is_tls = response.resources.iter().any(|resource| resource.name == "tcp-443");
            let complaint = if is_tls { "KEY_VALUES_MISMATCH" } else { "cannot bind" };
            answer.error_detail = Some(Status { message: complaint.into(), ..Default::default() });
            self.say(answer);
            return true;
        }
        for name in response.removed_resources {
            self.log.push(format!("-{} {name}", kind.as_str()));
            self.held.remove(&(kind, name));
        }
        for resource in response.resources {
            self.log.push(format!("{} {}", kind.as_str(), resource.name));
            self.held.insert((kind, resource.name.clone()), resource);
        }
        self.say(answer);
        self.resubscribe();
        for ((_, name), table) in self.held.iter().filter(|((kind, _), _)| *kind == Kind::Routes) {
            for backend in BACKENDS.into_iter().filter(|backend| mentions(table, backend)) {
                assert!(self.held.contains_key(&(Kind::Cluster, backend.into())), "{name} lacks {backend}");
            }
        }
        true
    }

    fn resubscribe(&mut self) {
        let mut needed = BTreeSet::new();
        for ((kind, name), resource) in &self.held {
            match kind {
                Kind::Cluster => needed.extend([(Kind::Endpoints, name.clone())]),
                Kind::Listener if name == "tcp-80" => needed.extend([(Kind::Routes, name.clone())]),
                Kind::Listener => needed.extend(
                    SECRETS
                        .into_iter()
                        .filter(|key| mentions(resource, key))
                        .map(|key| (Kind::Secret, key.into())),
                ),
                _ => {}
            }
        }
        let before = std::mem::replace(&mut self.asked, needed.clone());
        for (kind, name) in needed.difference(&before) {
            self.say(DeltaDiscoveryRequest {
                resource_names_subscribe: vec![name.clone()],
                ..request(*kind)
            });
        }
        for key @ (kind, name) in before.difference(&needed) {
            self.held.remove(key);
            self.say(DeltaDiscoveryRequest {
                resource_names_unsubscribe: vec![name.clone()],
                ..request(*kind)
            });
        }
    }

    /// Runs until nothing more is sent, and returns what was accepted on the way.
    fn settle(&mut self) -> Vec<String> {
        while self.step() {}
        std::mem::take(&mut self.log)
    }
}

fn request(kind: Kind) -> DeltaDiscoveryRequest {
    DeltaDiscoveryRequest { type_url: kind.type_url().into(), ..Default::default() }
}

fn fleet() -> FleetId {
    FleetId::new("system", "envoy")
}

fn site(port: u16, backend: &str, handler: Handler) -> Site {
    let endpoints = [(SocketAddr::from(([10, 0, 0, 1], 80)), 1)].into();
    Site {
        bindings: vec![Binding { address: ([0, 0, 0, 0], port).into(), handler }],
        clusters: vec![Cluster { name: backend.into(), protocol: UpstreamProtocol::Plain, endpoints }],
    }
}

fn http(hostname: &str, backend: &str) -> Site {
    let action = Action::Forward { clusters: vec![(backend.into(), 1)], timeout: None, idle_timeout: IDLE };
    let routes = vec![Route { prefix: "/".into(), action }];
    site(80, backend, Handler::Http { hostname: Some(hostname.into()), routes })
}

fn tcp(port: u16) -> Site {
    site(port, "stream", Handler::Tcp(Stream { cluster: "stream".into(), idle_timeout: IDLE }))
}

fn tls(secret: &str) -> Site {
    let (chain, key) = issue(|_| {});
    let certificate = Certificate::from_pem(secret, chain.as_bytes(), key.as_bytes()).unwrap();
    let tls = Some(Termination { certificate, client_cas: None });
    let stream = Stream { cluster: "stream".into(), idle_timeout: IDLE };
    site(443, "stream", Handler::Tls { hostname: format!("{secret}.test"), tls, stream })
}

fn put(xds: &Xds, id: &str, site: Site) {
    xds.update(&fleet(), [(id.into(), Some(site))]);
}

fn serving(sites: impl IntoIterator<Item = (&'static str, Site)>) -> (Xds, Envoy) {
    let xds = Xds::default();
    xds.update(&fleet(), sites.into_iter().map(|(id, site)| (id.into(), Some(site))));
    let mut envoy = Envoy::connect(&xds, BTreeMap::new());
    envoy.settle();
    (xds, envoy)
}

#[test]
fn a_backend_switch_makes_before_it_breaks() {
    let (xds, mut envoy) = serving([("a", http("a.test", "backend-0"))]);
    put(&xds, "a", http("a.test", "backend-1"));
    assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Pending);
    let log = envoy.settle();
    assert_eq!(log.first().unwrap(), "cluster backend-1");
    assert_eq!(log.last().unwrap(), "-cluster backend-0");
    assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Accepted);
}

#[test]
fn each_change_sends_only_what_it_must() {
    let mut site = http("a.test", "backend-0");
    let (xds, mut envoy) = serving([("a", site.clone()), ("b", http("b.test", "backend-1"))]);
    put(&xds, "a", site.clone());
    assert_eq!(envoy.settle(), [""; 0]);

    site.clusters[0].endpoints.clear();
    put(&xds, "a", site.clone());
    assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Accepted);
    assert_eq!(envoy.settle(), ["endpoints backend-0"]);

    site.clusters[0].protocol = UpstreamProtocol::H2c;
    put(&xds, "a", site);
    assert_eq!(xds.outcome(&fleet(), "b"), Outcome::Accepted);
    assert_eq!(envoy.settle(), TO_HTTP2);
}

#[test]
fn a_restart_resends_nothing() {
    let sites = [("a", http("a.test", "backend-0")), ("b", tls("key-a")), ("c", tcp(5000))];
    let (_, before) = serving(sites.clone());
    let (xds, _) = serving(sites.into_iter().rev());
    assert_eq!(Envoy::connect(&xds, before.held).settle(), [""; 0]);
}

#[test]
fn a_cluster_that_changed_during_a_restart_gets_its_endpoints_again() {
    let mut site = http("a.test", "backend-0");
    let (_, before) = serving([("a", site.clone())]);
    site.clusters[0].protocol = UpstreamProtocol::H2c;
    let (xds, _) = serving([("a", site)]);
    assert_eq!(Envoy::connect(&xds, before.held).settle(), TO_HTTP2);
}

#[test]
fn an_envoy_that_is_still_warming_a_cluster_gets_its_endpoints_again() {
    let (xds, before) = serving([("a", http("a.test", "backend-0"))]);
    let held = &before.held[&(Kind::Endpoints, "backend-0".into())];
    let mut link = xds.connect(fleet(), Revision::Current);
    link.session.receive(DeltaDiscoveryRequest {
        resource_names_subscribe: vec![held.name.clone()],
        initial_resource_versions: [(held.name.clone(), held.version.clone())].into(),
        ..request(Kind::Endpoints)
    });
    assert_eq!(
        DeltaDiscoveryResponse::from(link.responses().remove(0)).resources,
        std::slice::from_ref(held)
    );
}

#[test]
fn a_retained_certificate_serves_only_on_the_envoys_that_have_it() {
    let mut site = tls("key-a");
    let (_, before) = serving([("a", site.clone())]);
    let Handler::Tls { tls: Some(tls), .. } = &mut site.bindings[0].handler else { panic!() };
    tls.certificate = Certificate::retained("key-a");
    let xds = Xds::default();
    put(&xds, "a", site);

    let mut old = Envoy::connect(&xds, before.held);
    assert_eq!((old.settle(), xds.outcome(&fleet(), "a")), (vec![], Outcome::Accepted));
    let mut new = Envoy::connect(&xds, BTreeMap::new());
    assert!(new.settle().contains(&"-secret key-a".to_owned()));
    assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Rejected(Cause::BadCertificate));
}

#[test]
fn a_listener_that_fell_with_a_bad_rotation_is_sent_again_after_the_good_secret() {
    let (xds, mut envoy) = serving([("a", tls("key-a"))]);
    envoy.refuses.extend(["key-a", "tcp-443"]);
    xds.update(&fleet(), [("a".into(), Some(tls("key-a"))), ("b".into(), Some(tls("key-b")))]);
    assert!(envoy.step() && envoy.step());
    envoy.refuses.clear();
    envoy.settle();
    assert_eq!(xds.outcome(&fleet(), "b"), Outcome::Accepted);
}

#[test]
fn a_rejection_falls_on_its_own_site_until_a_retry_works() {
    let (xds, mut envoy) = serving([]);
    envoy.refuses.push("tcp-5001");
    xds.update(&fleet(), (5000..5005).map(|port| (port.to_string().into(), Some(tcp(port)))));
    envoy.settle();
    for port in 5000..5005 {
        let expected = if port == 5001 { Outcome::Rejected(Cause::CannotBind) } else { Outcome::Accepted };
        assert_eq!(xds.outcome(&fleet(), &port.to_string()), expected);
    }
    assert_eq!(xds.report(&fleet()).rejections[0].resource, "listener tcp-5001");

    envoy.refuses.clear();
    envoy.link.session.retry_listeners(Cause::CannotBind);
    assert_eq!(envoy.settle(), ["listener tcp-5001"]);
    assert_eq!(xds.outcome(&fleet(), "5001"), Outcome::Accepted);
    assert_eq!(xds.report(&fleet()).rejections, []);
}

#[test]
fn a_refused_secret_takes_only_its_own_chain_out() {
    let (xds, mut envoy) = serving([("a", tls("key-a"))]);
    let has_chain = |envoy: &Envoy, key| mentions(&envoy.held[&(Kind::Listener, "tcp-443".into())], key);
    envoy.refuses.push("key-b");
    put(&xds, "b", tls("key-b"));
    envoy.settle();
    assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Accepted);
    assert_eq!(xds.outcome(&fleet(), "b"), Outcome::Rejected(Cause::BadCertificate));
    assert!(has_chain(&envoy, "key-a") && !has_chain(&envoy, "key-b"));

    envoy.refuses.clear();
    put(&xds, "b", tls("key-b"));
    envoy.settle();
    assert_eq!(xds.outcome(&fleet(), "b"), Outcome::Accepted);
    assert!(has_chain(&envoy, "key-b"));
}

#[test]
fn a_silent_envoy_delays_no_other_and_later_gets_only_the_last_state() {
    let (xds, mut slow) = serving([("a", http("a.test", "backend-0"))]);
    let mut fast = Envoy::connect(&xds, BTreeMap::new());
    for backend in &BACKENDS[1..] {
        put(&xds, "a", http("a.test", backend));
        slow.inbox.extend(slow.link.responses().into_iter().map(DeltaDiscoveryResponse::from));
        fast.settle();
        assert_eq!(xds.outcome(&fleet(), "a"), Outcome::Accepted);
    }
    assert!(!slow.settle().contains(&"cluster backend-2".to_owned()));
    assert_eq!(slow.held, fast.held);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// `Envoy::step` asserts that no route ever names a missing cluster.
    #[test]
    fn any_interleaving_is_safe_and_converges(
        edits in prop::collection::vec((0..3usize, prop::option::of(0..BACKENDS.len()), 0..5usize, 0..6u8), 1..25),
    ) {
        let (xds, mut envoy) = serving([]);
        for (host, backend, steps, reconnect) in edits {
            let hostname = format!("{host}.test");
            xds.update(&fleet(), [(hostname.as_str().into(), backend.map(|index| http(&hostname, BACKENDS[index])))]);
            if reconnect == 0 {
                envoy = Envoy::connect(&xds, envoy.held);
                envoy.resubscribe();
            }
            for _ in 0..steps {
                envoy.step();
            }
        }
        envoy.settle();
        let mut fresh = Envoy::connect(&xds, BTreeMap::new());
        fresh.settle();
        prop_assert_eq!(envoy.held, fresh.held);
    }
}
