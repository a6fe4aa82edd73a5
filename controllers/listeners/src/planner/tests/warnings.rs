//! What is served, and yet may not work.

use marline_api::listeners::ListenerSet;
use marline_xds::UpstreamProtocol;

use super::{CLASS, OPEN, SHARED_PORTS, Scene, key, object};
use crate::{Acknowledged, EndpointSlice, Input};

impl Scene {
    /// The reasons of a set's conditions, Ready first.
    fn reasons(&mut self, set: &str) -> Vec<String> {
        self.settle();
        let set = self.observed.sets.get(&key(set)).unwrap();
        set.status.iter().flat_map(|status| &status.conditions).map(|it| it.reason.clone()).collect()
    }
}

fn routed(prefixes: &[&str]) -> String {
    let routes =
        prefixes.iter().map(|it| format!("{{pathPrefix: '{it}', backends: [{{name: app, port: 80}}]}}"));
    format!(
        "{{name: web, protocol: HTTP, hostname: a.test, routes: [{}]}}",
        routes.collect::<Vec<_>>().join(", ")
    )
}

#[test]
fn paths_that_cannot_mean_what_they_say_are_named() {
    let table = [
        (&["/", "/%7Euser", "/~users"][..], None),
        (&["/api/*"], Some("LiteralAsterisk")),
        (&["/(.*)"], Some("LiteralAsterisk")),
        (&["/a", "/a/"], Some("DuplicatePath")),
        (&["/~user", "/%7euser"], Some("DuplicatePath")),
    ];
    for (prefixes, warning) in table {
        let mut scene = Scene::open();
        scene.tenant("a", &["10.0.0.1"]);
        scene.set_in_full("a/set", 0, &routed(prefixes));
        assert_eq!(scene.reasons("a/set"), ["Programmed"].into_iter().chain(warning).collect::<Vec<_>>());
    }
}

#[test]
fn a_certificate_is_judged_by_its_names_and_dates_and_served_all_the_same() {
    let mut scene = Scene::open();
    scene.tenant("a", &["10.0.0.1"]);
    scene.set("a/right", 0, &["HTTPS a.test"]);
    scene.set("a/wrong", 0, &["HTTPS b.test"]);
    assert_eq!(scene.reasons("a/right"), ["Programmed"]);
    assert_eq!(scene.reasons("a/wrong"), ["Programmed", "CertificateNameMismatch"]);

    let set = ListenerSet::clone(&scene.observed.sets.get(&key("a/right")).unwrap());
    for (time, reason) in
        [("1970-01-02T00:00Z", "CertificateNotYetValid"), ("5000-01-01T00:00Z", "CertificateExpired")]
    {
        let status = scene.planner.set_status(&set, &Acknowledged, time.parse().unwrap()).unwrap();
        assert_eq!([&status.conditions[0].reason, &status.conditions[1].reason], ["Programmed", reason]);
    }
}

#[test]
fn terminating_endpoints_serve_only_while_none_is_ready() {
    const READY: &str = "{addresses: [10.0.0.1]}";
    const LEAVING: &str =
        "{addresses: [10.0.0.2], conditions: {ready: false, serving: true, terminating: true}}";
    const LEFT: &str =
        "{addresses: [10.0.0.3], conditions: {ready: false, serving: false, terminating: true}}";
    const STARTING: &str = "{addresses: [10.0.0.4], conditions: {ready: false}}";
    let table = [
        ([READY, LEAVING], Some("10.0.0.1:8000")),
        ([STARTING, LEAVING], Some("10.0.0.2:8000")),
        ([STARTING, LEFT], None),
    ];
    for (endpoints, expected) in table {
        let mut scene = Scene::open();
        scene.tenant("a", &[]);
        for (at, endpoint) in endpoints.iter().enumerate() {
            let fields =
                format!("addressType: IPv4, ports: [{{name: tcp, port: 8000}}], endpoints: [{endpoint}]");
            let labels = "labels: {kubernetes.io/service-name: app}";
            scene.observed.slices.insert(object::<EndpointSlice>(&format!("a/{at}"), labels, &fields));
        }
        scene.set("a/set", 0, &["TCP:5000"]);
        let warning = expected.is_none().then_some("NoReadyEndpoints");
        assert_eq!(scene.reasons("a/set"), ["Programmed"].into_iter().chain(warning).collect::<Vec<_>>());
        let used = scene.served.endpoints["a/set/l0"].keys().map(ToString::to_string);
        assert_eq!(used.collect::<Vec<_>>(), Vec::from_iter(expected));
    }
}

#[test]
fn app_protocol_matters_to_routes_and_not_to_streams() {
    for (declared, verdict) in
        [("grpc", "80"), ("HTTPS", "UnsupportedBackend"), ("kubernetes.io/wss", "UnsupportedBackend")]
    {
        let mut scene = Scene::open();
        scene.service("a/app", 0, &format!("ports: [{{name: tcp, port: 80, appProtocol: {declared}}}]"));
        scene.set("a/set", 0, &["HTTP a.test", "TCP:5000"]);
        assert_eq!(scene.verdicts("a/set"), [verdict, "5000"]);
        let protocols = |fragment| scene.served.protocols(fragment);
        assert_eq!(
            protocols("a/set/l0"),
            Vec::from_iter((declared == "grpc").then_some(UpstreamProtocol::H2c))
        );
        assert_eq!(protocols("a/set/l1"), [UpstreamProtocol::Plain]);
    }
}

#[test]
fn a_namespace_divides_its_flows_among_its_listeners() {
    let mut scene = Scene::open();
    let flows = |scene: &mut Scene, site: &str| {
        scene.settle();
        let UpstreamProtocol::Udp { max_flows } = scene.served.protocols(site)[0] else { panic!() };
        max_flows
    };
    scene.set("a/one", 0, &["UDP:53", "UDP:5000"]);
    scene.set("b/one", 0, &["UDP:5001"]);
    assert_eq!([flows(&mut scene, "a/one/l0"), flows(&mut scene, "a/one/l1")], [12_288, 8192]);
    scene.service(
        "a/game",
        0,
        &format!("type: LoadBalancer, {CLASS}, ports: [{{port: 5002, protocol: UDP}}]"),
    );
    scene.set("a/two", 0, &["UDP:5003"]);
    assert_eq!([flows(&mut scene, "a/one/l1"), flows(&mut scene, "b/one/l0")], [2048, 8192]);
    scene.delete_set("a/two");
    assert_eq!(flows(&mut scene, "a/one/l1"), 4096);
}

#[test]
fn a_load_balancer_with_no_address_publishes_none() {
    let mut scene = Scene::new(&format!("type: LoadBalancer, {SHARED_PORTS}"), OPEN);
    scene.tenant("a", &["10.0.0.1"]);
    scene.set("a/set", 0, &["HTTP a.test"]);
    assert_eq!(scene.reasons("a/set"), ["Programmed", "AddressPending"]);
    let address =
        |scene: &Scene| scene.observed.sets.get(&key("a/set")).unwrap().status.clone().unwrap().address;
    assert_eq!(address(&scene), None);

    scene.service("edge/envoy", 0, &format!("type: LoadBalancer, externalIPs: [192.0.2.1], {SHARED_PORTS}"));
    scene.pending.push(Input::Fleet(key("edge/envoy")));
    assert_eq!(scene.reasons("a/set"), ["Programmed"]);
    assert_eq!(address(&scene).unwrap(), "192.0.2.1");
}

#[test]
fn a_fleet_is_advised_to_shard_past_500_tls_hostnames() {
    let mut scene = Scene::open();
    scene.tenant("a", &[]);
    let is_advised = |scene: &mut Scene| {
        assert!(scene.plan().fleets.contains(&key("edge/envoy")));
        let fleet = scene.observed.fleets.get(&key("edge/envoy")).unwrap();
        let status = scene.planner.fleet_status(&fleet, &Acknowledged, Vec::new()).unwrap();
        assert_eq!(status.conditions[0].status, "True");
        status.conditions.iter().any(|it| it.reason == "ManyTlsHosts")
    };
    for set in 0..10 {
        let listeners: Vec<_> = (0..50).map(|at| format!("HTTPS h{set}-{at}.test")).collect();
        scene.set(&format!("a/set-{set}"), 0, &listeners);
    }
    assert!(!is_advised(&mut scene));
    scene.set("a/last", 0, &["TLS last.test"]);
    assert!(is_advised(&mut scene));
    scene.fleet(&format!("{OPEN}, traffic: {{tlsShards: 256}}"));
    assert!(!is_advised(&mut scene));
}
