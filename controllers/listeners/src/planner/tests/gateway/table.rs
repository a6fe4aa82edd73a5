//! What the conformance suite does not try.

use marline_xds::model::{Action, Content, VirtualHost};

use super::{super::Scene, scene};
use crate::model::Kind::{Gateway, GatewayListenerSet, HTTPRoute, TCPRoute};

const APP: &str = "backendRefs: [{name: app, port: 80}]";

impl Scene {
    fn route(&mut self, name: &str, birth: u8, fields: &str) {
        self.gateway_api(
            HTTPRoute,
            name,
            birth,
            Some(&format!("parentRefs: [{{namespace: a, name: gw}}], {fields}")),
        );
    }

    fn host(&mut self, id: &str) -> VirtualHost {
        self.settle();
        let Content::VirtualHost(host) = self.served.content(id) else { panic!() };
        host.clone()
    }
}

fn with_gateway() -> Scene {
    let mut scene = scene();
    scene.gateway("a/gw", 0, "own", &["HTTP:80"]);
    scene
}

#[test]
fn a_rule_that_cannot_be_served_is_refused_and_its_requests_fail() {
    let header = |it| format!("filters: [{{type: RequestHeaderModifier, requestHeaderModifier: {it}}}]");
    let table = [
        ("sessionPersistence: {}".to_owned(), "UnsupportedValue"),
        ("filters: [{type: ExternalAuth, externalAuth: {}}]".into(), "UnsupportedValue"),
        ("filters: [{type: ExtensionRef, extensionRef: {group: x.io, kind: Auth, name: a}}]".into(), "UnsupportedValue"),
        (header(r#"{set: [{name: a, value: "x\r\ny: z"}]}"#), "UnsupportedValue"),
        (header("{remove: [':path']}"), "UnsupportedValue"),
        (header("{add: [{name: Host, value: a}]}"), "UnsupportedValue"),
        (header("{set: [{name: Content-Length, value: '0'}]}"), "UnsupportedValue"),
        ("filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: 'a b'}}}]".into(), "UnsupportedValue"),
        ("filters: [{type: RequestRedirect, requestRedirect: {}}, {type: URLRewrite, urlRewrite: {}}]".into(), "IncompatibleFilters"),
    ];
    for (fields, reason) in table {
        let mut scene = with_gateway();
        scene.route("a/bad", 1, &format!("rules: [{{{APP}, {fields}}}]"));
        assert_eq!(scene.amiss(HTTPRoute, "a/bad", Some("parents")), [reason], "{fields}");
        let routes = scene.host("a/gw/gateway/l0").routes;
        assert_eq!(
            routes.iter().map(|it| it.for_all()).collect::<Vec<_>>(),
            [Some(&Action::Respond(500))],
            "{fields}"
        );
    }
}

#[test]
fn a_route_has_a_budget_for_its_expressions() {
    let rule =
        format!("{{{APP}, matches: [{{path: {{type: RegularExpression, value: '/.{{999}}.{{999}}'}}}}]}}");
    for (rules, reason, served) in [(9, "-", 9), (16, "UnsupportedValue", 9)] {
        let mut scene = with_gateway();
        scene.route("a/big", 1, &format!("rules: [{}]", vec![&*rule; rules].join(", ")));
        assert_eq!(scene.amiss(HTTPRoute, "a/big", Some("parents")), [reason]);
        assert_eq!(scene.host("a/gw/gateway/l0").routes.len(), served);
    }
}

#[test]
fn the_listener_sets_of_a_shared_gateway_have_its_grants() {
    let mut scene = scene();
    scene.fleet("grants: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: a}}, hostnames: ['*.a.test']}]");
    scene.gateway("a/gw", 0, "shared", &["HTTP:80 *.a.test"]);
    let listeners = super::listed(&["HTTP:80 b.a.test", "HTTP:80 b.test"]);
    scene.gateway_api(
        GatewayListenerSet,
        "b/set",
        1,
        Some(&format!("parentRef: {{namespace: a, name: gw}}, {listeners}")),
    );
    assert_eq!(scene.amiss(GatewayListenerSet, "b/set", Some("listeners")), ["-", "NotAllowed"]);
}

#[test]
fn a_route_is_shadowed_only_if_all_of_it_is() {
    let table = [
        ("rules: [{matches: [{path: {value: /api/}}]}]", "Outranked"),
        ("rules: [{matches: [{path: {value: /%61pi}}]}]", "Outranked"),
        ("rules: [{matches: [{path: {value: /api}}, {path: {value: /other}}]}]", "-"),
        ("rules: [{matches: [{path: {value: /api}, method: GET}]}]", "-"),
        ("rules: [{matches: [{path: {value: /api/v2}}]}]", "-"),
        ("hostnames: [a.test], rules: [{matches: [{path: {value: /api}}]}]", "-"),
        ("hostnames: [own.test]", "Outranked"),
    ];
    for (fields, expected) in table {
        let mut scene = scene();
        scene.gateway("a/gw", 0, "own", &["HTTP:80", "HTTP:80 own.test"]);
        let parent = "parentRefs: [{namespace: a, name: gw, sectionName: l0}]";
        scene.gateway_api(HTTPRoute, "b/new", 2, Some(&format!("{parent}, {fields}")));
        scene.route("a/old", 1, "rules: [{matches: [{path: {value: /api}}]}]");
        assert_eq!(scene.amiss(HTTPRoute, "b/new", Some("parents")), [expected], "{fields}");
        assert_eq!(scene.amiss(HTTPRoute, "a/old", Some("parents")), ["-"], "{fields}");
    }
}

#[test]
fn an_invalid_backend_keeps_its_share_until_it_is_granted() {
    let mut scene = with_gateway();
    scene.route(
        "a/web",
        1,
        "rules: [{backendRefs: [{name: app, port: 80, weight: 3}, {namespace: b, name: app, port: 80}]}]",
    );
    for (is_granted, shares, reason) in
        [(false, &[3, 1][..], "RefNotPermitted"), (true, &[4], "-"), (false, &[3, 1], "RefNotPermitted")]
    {
        scene.grant(is_granted);
        let branches = scene.host("a/gw/gateway/l0").routes.remove(0).branches;
        assert_eq!(branches.iter().map(|it| it.weight).collect::<Vec<_>>(), shares);
        assert_eq!(branches.last().unwrap().action == Action::Respond(500), !is_granted);
        assert_eq!(scene.amiss(HTTPRoute, "a/web", Some("parents")), [reason]);
    }
}

#[test]
fn on_a_shared_fleet_the_holder_keeps_its_claim_through_a_restart() {
    let mut scene = scene();
    scene.gateway("a/gw", 5, "shared", &["HTTP:80 a.test", "TCP:5000", "HTTP:80"]);
    assert_eq!(scene.amiss(Gateway, "a/gw", Some("listeners")), ["-", "-", "NotAllowed"]);
    scene.set("b/older", 1, &["HTTP a.test", "TCP:5000"]);
    scene.gateway("b/gw", 0, "shared", &["HTTPS:443 a.test"]);
    for _ in 0..2 {
        assert_eq!(scene.verdicts("b/older"), ["HostnameConflict", "ProtocolConflict"]);
        assert_eq!(scene.amiss(Gateway, "b/gw", Some("listeners")), ["HostnameConflict"]);
        assert_eq!(scene.amiss(Gateway, "a/gw", Some("listeners")), ["-", "-", "NotAllowed"]);
        scene.restart();
    }
}

#[test]
fn a_listener_that_loses_its_port_to_the_gateway_harms_no_sibling() {
    const LOST: &str = "ProtocolConflict";
    let table = [
        (&["HTTP:80 b.test", "TCP:80"], ["-", LOST]),
        (&["HTTPS:80 b.test", "HTTP:80 b.test"], [LOST, "-"]),
        (&["HTTP:81 b.test", "TCP:81"], [LOST, LOST]),
    ];
    for (listeners, expected) in table {
        let mut scene = with_gateway();
        let spec = format!("parentRef: {{name: gw}}, {}", super::listed(listeners));
        scene.gateway_api(GatewayListenerSet, "a/more", 1, Some(&spec));
        assert_eq!(scene.amiss(GatewayListenerSet, "a/more", Some("listeners")), expected, "{listeners:?}");
        assert_eq!(scene.amiss(Gateway, "a/gw", Some("listeners")), ["-"]);
    }
}

#[test]
fn a_gateway_whose_class_is_gone_says_so_and_serves_nothing() {
    let mut scene = scene();
    scene.gateway("a/gw", 0, "own", &["TCP:5000"]);
    scene.gateway_api(TCPRoute, "a/db", 1, Some(&format!("parentRefs: [{{name: gw}}], rules: [{{{APP}}}]")));
    scene.settle();
    assert!(scene.served.fragments.contains_key("a/gw/gateway/l0"));
    scene.class("own", None);
    assert_eq!(scene.amiss(Gateway, "a/gw", None), ["InvalidParameters"]);
    assert_eq!(scene.amiss(TCPRoute, "a/db", Some("parents")), ["Invalid"]);
    assert!(!scene.served.fragments.contains_key("a/gw/gateway/l0"));
}

#[test]
fn an_endpoint_or_a_new_hostname_touches_no_other_host() {
    let mut scene = with_gateway();
    scene.route("a/one", 1, &format!("hostnames: [one.test], rules: [{{{APP}}}]"));
    scene.settle();
    scene.endpoints("a/app", &["10.0.0.9"]);
    scene.plan();
    assert_eq!(scene.served.touched, ["endpoints of a/app:80"]);
    scene.route("a/two", 2, &format!("hostnames: [two.test], rules: [{{{APP}}}]"));
    scene.plan();
    assert_eq!(scene.served.touched, ["a/gw/gateway/l0@two.test"]);
}
