//! Which fleet a LoadBalancer Service is on, and what it holds there.

use k8s_openapi::api::core::v1::Service;
use marline_api::listeners::EnvoyFleet;
use serde_json::{Value, json};

use super::{CLASS, OPEN, SHARED_PORTS, Scene, born, key, object};
use crate::{Acknowledged, Input};

impl Scene {
    fn balanced(&mut self, name: &str, class: &str, ports: &str) {
        self.service(name, 5, &format!("type: LoadBalancer, {class}, ports: [{ports}]"));
        self.settle();
    }

    fn status(&mut self, service: &str) -> Value {
        self.settle();
        json!(self.observed.services.get(&key(service)).unwrap().status)
    }

    fn address(&mut self, service: &str) -> Value {
        self.status(service)["loadBalancer"]["ingress"][0]["ip"].clone()
    }

    fn give_status(&mut self, service: &str, status: Value) {
        let old = Service::clone(&self.observed.services.get(&key(service)).unwrap());
        self.observed.services.insert(Service { status: serde_json::from_value(status).unwrap(), ..old });
        self.pending.push(Input::Service(key(service)));
    }

    /// A second fleet, older than the first.
    fn elder_fleet(&mut self, fields: &str) {
        self.service("edge/elder", 0, &format!("clusterIP: 10.96.0.2, {SHARED_PORTS}"));
        let spec = format!("spec: {{serviceName: elder, {OPEN}, {fields}}}");
        self.observed.fleets.insert(object::<EnvoyFleet>("edge/elder", &born(0), &spec));
        self.pending.push(Input::Fleet(key("edge/elder")));
    }

    fn delete_fleet(&mut self, name: &str) {
        self.observed.fleets.remove(&key(name));
        self.pending.push(Input::Fleet(key(name)));
    }
}

#[test]
fn a_hold_on_one_fleet_counts_for_nothing_on_another() {
    let mut scene = Scene::new(SHARED_PORTS, OPEN);
    scene.elder_fleet(CLASS);
    scene.tenant("young", &[]);
    scene.set("young/set", 9, &["TCP:5432"]);
    scene.balanced("old/db", CLASS, "{port: 5432}");
    assert_eq!(scene.address("old/db"), "10.96.0.2");

    scene.delete_fleet("edge/elder");
    scene.fleet(&format!("{OPEN}, {CLASS}"));
    assert_eq!(scene.verdicts("young/set"), ["5432"]);
    assert_eq!(scene.address("old/db"), Value::Null);
}

#[test]
fn a_service_keeps_its_ports_while_its_fleet_is_away() {
    let mut scene = Scene::open();
    scene.balanced("young/db", CLASS, "{port: 5432}");
    scene.balanced("young/db", CLASS, "{port: 5432}, {port: 1, protocol: SCTP}");
    scene.set("old/set", 1, &["TCP:5432"]);
    scene.delete_fleet("edge/envoy");
    assert_eq!(scene.address("young/db"), Value::Null);
    scene.restart();
    scene.settle();
    scene.fleet(&format!("{OPEN}, {CLASS}"));
    assert_eq!(scene.verdicts("old/set"), ["ProtocolConflict"]);
    assert_eq!(scene.address("young/db"), "10.96.0.1");
}

#[test]
fn an_older_fleet_cannot_take_a_class_from_its_holder() {
    let mut scene = Scene::open();
    scene.balanced("a/db", CLASS, "{port: 5432}");
    let fleet = EnvoyFleet::clone(&scene.observed.fleets.get(&key("edge/envoy")).unwrap());
    scene.observed.fleets.insert(EnvoyFleet {
        status: scene.planner.fleet_status(&fleet, &Acknowledged, Vec::new()),
        ..fleet
    });
    scene.elder_fleet(CLASS);
    assert_eq!(scene.address("a/db"), "10.96.0.1");
    let elder = scene.observed.fleets.get(&key("edge/elder")).unwrap();
    assert_eq!(
        scene.planner.fleet_status(&elder, &Acknowledged, Vec::new()).unwrap().conditions[0].reason,
        "DuplicateFleet"
    );
}

#[test]
fn another_providers_address_is_never_touched() {
    let foreign = "loadBalancerClass: cloud.example/nlb";
    let theirs = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
    let mut scene = Scene::open();
    scene.balanced("a/theirs", foreign, "{port: 5000}");
    scene.give_status("a/theirs", theirs.clone());

    // This one leaves for the other provider while nobody is watching.
    scene.balanced("a/moved", CLASS, "{port: 5001}");
    let mut moved = scene.status("a/moved");
    moved["loadBalancer"] = theirs["loadBalancer"].clone();
    scene.service("a/moved", 5, &format!("type: LoadBalancer, {foreign}, ports: [{{port: 5001}}]"));
    scene.give_status("a/moved", moved);
    assert_eq!(scene.status("a/moved"), theirs);

    scene.fleet(&format!("{OPEN}, {foreign}"));
    assert_eq!(scene.status("a/theirs"), theirs);
}

#[test]
fn a_new_services_ports_lead_nowhere_until_it_is_served() {
    let mut scene = Scene::open();
    scene.service("a/db", 5, &format!("type: LoadBalancer, {CLASS}, ports: [{{name: tcp, port: 5432}}]"));
    scene.endpoints("a/db", &["10.0.0.1"]);
    let endpoints = |scene: &Scene| scene.served.endpoints["a/db/service/marline-tcp-5432"].len();
    scene.plan();
    assert_eq!(endpoints(&scene), 0);
    scene.restart();
    scene.settle();
    assert_eq!(endpoints(&scene), 1);
}

#[test]
fn a_service_that_an_edit_closes_keeps_its_ports() {
    let mut scene = Scene::open();
    scene.balanced("young/db", CLASS, "{port: 5432}");
    scene.set("old/set", 1, &["TCP:5432"]);
    scene.balanced("young/db", &format!("{CLASS}, sessionAffinity: ClientIP"), "{port: 5432}");
    scene.restart();
    assert_eq!(
        (scene.address("young/db"), scene.verdicts("old/set")),
        (Value::Null, vec!["ProtocolConflict".into()])
    );
    assert!(!scene.served.fragments.contains_key("young/db/service/marline-tcp-5432"));
    scene.balanced("young/db", CLASS, "{port: 5432}");
    assert_eq!(scene.address("young/db"), "10.96.0.1");
}

#[test]
fn source_ranges_in_the_older_spelling_close_a_service_too() {
    let mut scene = Scene::open();
    let annotations = format!("annotations: {{{}: 192.0.2.0/24}}", crate::source::SOURCE_RANGES);
    let spec = format!("spec: {{type: LoadBalancer, {CLASS}, ports: [{{port: 5432}}]}}");
    scene.observed.services.insert(object::<Service>("a/db", &annotations, &spec));
    scene.pending.push(Input::Service(key("a/db")));
    assert_eq!(scene.status("a/db")["conditions"][0]["reason"], "UnsupportedSetting");
}

#[test]
fn a_backend_whose_every_endpoint_is_refused_gets_no_share() {
    let mut scene = Scene::open();
    scene.tenant("a", &["10.0.0.1"]);
    scene.service("a/canary", 0, "ports: [{name: tcp, port: 80}]");
    scene.endpoints("a/canary", &["127.0.0.1"]);
    let routes = "routes: [{backends: [{name: app, port: 80}, {name: canary, port: 80}]}]";
    scene.set_in_full("a/set", 1, &format!("{{name: web, protocol: HTTP, hostname: a.test, {routes}}}"));
    assert_eq!(scene.verdicts("a/set"), ["UnsupportedBackend"]);
    assert!(!format!("{:?}", scene.served.fragments["a/set/web"]).contains("canary"));
}

#[test]
fn a_claim_in_a_message_counts_only_until_there_is_a_ledger() {
    for (has_ledger, verdict) in [(false, "ProtocolConflict"), (true, "5432")] {
        let mut scene = Scene::open();
        scene.tenant("old", &[]);
        if has_ledger {
            scene.settle();
        }
        let message = "5432/TCP on EnvoyFleet edge/envoy, by class marline.dev/public";
        let status =
            json!({"conditions": [marline_kit::condition("marline.dev/Claimed", true, "Accepted", message)]});
        let fields =
            format!("spec: {{type: LoadBalancer, {CLASS}, ports: [{{port: 5432}}]}}, status: {status}");
        scene.observed.services.insert(object::<Service>("young/db", &born(9), &fields));
        scene.set("old/set", 1, &["TCP:5432"]);
        scene.restart();
        assert_eq!(scene.verdicts("old/set"), [verdict]);
        let ledger = scene.observed.ledgers.get(&key("edge/envoy-claims")).unwrap();
        assert_eq!(ledger.data.as_ref().unwrap().contains_key("young.db"), !has_ledger);
    }
}
