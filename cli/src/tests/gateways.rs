//! `check`, `plan` and `graph` on Gateway API.

use serde_json::{Value, json};

use super::{Folder, gateway_case};

const CLASS: &str = "kind: GatewayClass\n";

/// The findings, less the one of the certificate that is not in the case.
fn findings(folder: &Folder, command: &str) -> Vec<String> {
    let report = folder.json(command);
    let all = report["findings"].as_array().unwrap().iter();
    let all = all.filter(|it| !it["cause"].as_str().unwrap().starts_with("Secret shop/wildcard is not in"));
    all.map(|it| format!("{} {} {}", it["line"], it["severity"], it["reason"]).replace('"', "")).collect()
}

fn changed(name: &str, from: &str, to: &str) -> Folder {
    assert!(gateway_case(name).contains(from), "{from}");
    Folder::with(&[
        ("old/a.yaml", gateway_case(name)),
        ("new/a.yaml", gateway_case(name).replacen(from, to, 1)),
    ])
}

#[test]
fn each_fault_is_found_at_its_line() {
    let table: [(_, _, &[&str]); 12] = [
        (CLASS, CLASS, &[]),
        ("marline.dev/gateway", "example.com/theirs", &[]),
        (
            CLASS,
            "kind: Other\n",
            &[
                "11 notEvaluated ParentNotFound",
                "24 notEvaluated ParentNotFound",
                "32 notEvaluated ParentNotFound",
            ],
        ),
        ("sectionName: http}", "sectionName: htp}", &["24 error NoMatchingParent"]),
        ("[shop.example.com]", "[shop.example.org]", &["32 error NoMatchingListenerHostname"]),
        ("{name: web, port: 80}", "{name: web, port: 81}", &["35 error BackendNotFound"]),
        ("{name: web, port: 80}", "{name: far, port: 80}", &["35 notEvaluated BackendNotFound"]),
        ("{name: web, port: 80}", "{name: web, port: http}", &["35 error InvalidValue"]),
        (
            "{name: web, port: 80}",
            "{name: web, namespace: far, port: 80}",
            &["35 notEvaluated RefNotPermitted"],
        ),
        ("kind: Service}]", "kind: Secret}]", &["38 error RefNotPermitted", "40 error RefNotPermitted"]),
        (r"\d+", r"(\d+", &["43 error UnsupportedValue"]),
        (
            "      backendRefs: [{name: api, port: 80}]",
            "      backendRef: []",
            &["45 error UnsupportedValue"],
        ),
    ];
    for (from, to, expected) in table {
        assert_eq!(findings(&changed("gateway.yaml", from, to), "check @new"), expected, "{to}");
    }
}

#[test]
fn a_shadowed_route_is_a_warning() {
    let route = "{apiVersion: gateway.networking.k8s.io/v1beta1, kind: HTTPRoute, metadata: {name: z, namespace: shop},
  spec: {parentRefs: [{name: public, sectionName: http}], rules: [{backendRefs: [{name: web, port: 80}]}]}}";
    let folder = Folder::with(&[("a.yaml", gateway_case("gateway.yaml")), ("b.yaml", route.into())]);
    assert_eq!(findings(&folder, "check @"), ["2 warning Outranked"]);
    assert_eq!(folder.run("check @").0, 0);
}

#[test]
fn what_names_a_pruned_gateway_is_an_error() {
    let folder = changed("gateway.yaml", "kind: Gateway\n", "kind: Other\n");
    assert_eq!(
        findings(&folder, "check @new --base @old"),
        ["24 error ParentNotFound", "32 error ParentNotFound"]
    );
}

#[test]
fn a_gateway_keeps_its_hostname_on_a_shared_fleet() {
    let (old, rival) = (
        "protocol: HTTPS\n      hostname: blog.example.com\n      tls: {secretName: blog}",
        "protocol: HTTP\n      hostname: wiki.example.org",
    );
    let report = changed("shared-fleet.yaml", old, rival).json("check @new --base @old");
    let first = &report["findings"][0];
    assert_eq!(first["object"], json!({"kind": "ListenerSet", "namespace": "edge", "name": "blog"}));
    assert_eq!(first["reason"], "HostnameConflict");
}

#[test]
fn the_two_listener_sets_are_told_apart_by_group() {
    let report = Folder::with(&[("a.yaml", gateway_case("shared-fleet.yaml"))]).json("check @");
    let sets = report["resources"].as_array().unwrap().iter().filter(|it| it["kind"] == "ListenerSet");
    let sets: Value = sets.map(|it| json!([it.get("group"), it["ready"]])).collect();
    assert_eq!(sets, json!([[null, false], ["gateway.networking.k8s.io", true]]));
}

#[test]
fn a_plan_says_which_requests_move() {
    let rule = "    - backendRefs: [{name: web, port: 80}]\n";
    let more = format!(
        "{rule}    - matches: [{{path: {{value: /api/v2}}}}, {{path: {{value: /same}}}}]\n      {}",
        &rule[6..]
    );
    let plans = [(rule, &*more), ("port: 80, hostname", "port: 8080, hostname"), (CLASS, CLASS)]
        .map(|(from, to)| changed("gateway.yaml", from, to).run("plan @new --base @old").1);
    insta::assert_snapshot!(plans.join("\n"));
}

#[test]
fn a_graph_has_gateways_routes_and_backends() {
    let folder = Folder::with(&[
        ("a.yaml", gateway_case("gateway.yaml")),
        ("b.yaml", gateway_case("shared-fleet.yaml")),
    ]);
    insta::assert_snapshot!(folder.run("graph @").1);
}
