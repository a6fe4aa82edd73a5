//! One fleet with a little of everything, as its users would read it.

use std::fmt::Write;

use k8s_openapi::api::core::v1::Service;
use marline_api::Condition;
use marline_xds::{FleetId, Xds};

use super::{CLASS, OPEN, SHARED_PORTS, Scene, key, wire};

fn write_conditions(text: &mut String, indent: &str, conditions: &[Condition]) {
    for Condition { type_, status, reason, message, .. } in conditions {
        writeln!(text, "{indent}{type_}={status} {reason}: {message}").unwrap();
    }
}

fn scene() -> Scene {
    let mut scene = Scene::new(SHARED_PORTS, &format!("{OPEN}, {CLASS}, externalPorts: {{https: 6443}}"));
    scene.tenant("shop", &["10.0.0.1", "10.0.0.2"]);
    scene.service("shop/canary", 0, "ports: [{name: tcp, port: 80, appProtocol: kubernetes.io/h2c}]");
    scene.endpoints("shop/canary", &["10.0.1.1"]);
    let split = "backends: [{name: app, port: 80, weight: 9}, {name: canary, port: 80}]";
    let listeners = format!(
        "{{name: web, protocol: HTTPS, hostname: www.shop.test, tls: {{secretName: tls}}, routes: [{{{split}}}, \
           {{pathPrefix: /.well-known, permitInsecure: true, timeout: 5s, backends: [{{name: acme, port: 80}}]}}]}}, \
         {{name: db, protocol: TCP, port: 17, idleTimeout: 8h, {split}}}"
    );
    scene.set_in_full("shop/site", 1, &listeners);
    scene.set("rival/site", 2, &["HTTP *.shop.test", "TLS bank.example"]);
    let balanced = |ports| format!("type: LoadBalancer, {CLASS}, ports: [{ports}]");
    scene.service("shop/dns", 3, &balanced("{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}"));
    scene.service("rival/mixed", 4, &balanced("{port: 17}, {port: 18}, {port: 19, protocol: SCTP}"));
    scene.settle();
    scene
}

#[test]
fn statuses() {
    let (scene, mut text) = (scene(), String::new());
    for set in scene.observed.sets.list() {
        let status = set.status.as_ref().unwrap();
        writeln!(
            text,
            "ListenerSet {}: {:?} at {:?}",
            super::Key::of(&*set),
            status.programmed,
            status.address
        )
        .unwrap();
        write_conditions(&mut text, "  ", &status.conditions);
        for listener in &status.listeners {
            writeln!(
                text,
                "  {}: port {:?}, external {:?}",
                listener.name, listener.port, listener.external_port
            )
            .unwrap();
            write_conditions(&mut text, "    ", &listener.conditions);
        }
    }
    for name in ["shop/dns", "rival/mixed"] {
        let Service { status: Some(status), .. } = &*scene.observed.services.get(&key(name)).unwrap() else {
            panic!()
        };
        writeln!(text, "Service {name}: {}", serde_json::json!(status.load_balancer)).unwrap();
        write_conditions(&mut text, "  ", status.conditions.as_ref().unwrap());
    }
    for port in
        scene.observed.services.get(&key("edge/envoy")).unwrap().spec.as_ref().unwrap().ports.iter().flatten()
    {
        writeln!(text, "Service edge/envoy: {}", serde_json::json!(port)).unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn xds() {
    let mut scene = scene();
    let listeners =
        ["HTTPS *.a.test", "TLS db.a.test", "HTTP plain.a.test", "HTTP:5000", "HTTPS:5443 own.a.test"];
    scene.tenant("a", &["10.0.2.1"]);
    scene.set("a/site", 5, &listeners);
    let through = "protocol: TLS, hostname: through.a.test, tls: {mode: Passthrough}, backends: [{name: app, port: 80}]";
    scene.set_in_full("a/more", 6, &format!("{{name: through, {through}}}"));
    scene.settle();

    let (xds, fleet, mut text) = (Xds::default(), FleetId::new("edge", "envoy"), String::new());
    scene.restart();
    scene.served.updates = Some(crate::Updates::new(&xds));
    scene.plan();
    scene.served.updates.unwrap().apply();
    for resource in xds.resources(&fleet) {
        let content = resource.resource.unwrap();
        let kind = content.type_url.rsplit('.').next().unwrap();
        writeln!(text, "{kind} {}\n  {}", resource.name, wire::text(&content.value).unwrap()).unwrap();
    }
    insta::assert_snapshot!(text);
}
