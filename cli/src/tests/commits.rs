//! What a commit is told: every fault, what is coming, what it breaks, and what it newly allows.

use serde_json::{Value, json};

use super::{Folder, case};

const FLEET: &str = "
{apiVersion: v1, kind: Service, metadata: {name: envoy, namespace: edge},
 spec: {ports: [{name: http, port: 80, targetPort: 10080}, {name: https, port: 443, targetPort: 10443}]}}
---
{apiVersion: marline.dev/v1alpha1, kind: EnvoyFleet, metadata: {name: envoy, namespace: edge}, spec: {serviceName: envoy,
 grants: [{namespaceSelector: {matchLabels: {tier: web}}, hostnames: ['*.shop.test'], ports: ['5000-5999']}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: web}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {tier: lab}}}
---
";
const SITE: &str = "
{apiVersion: v1, kind: Service, metadata: {name: store, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: marline.dev/v1alpha1, kind: ListenerSet, metadata: {name: site, namespace: shop}, spec: {
 fleet: {namespace: edge, name: envoy},
 listeners: [{name: web, protocol: HTTPS, hostname: www.shop.test, tls: {secretName: tls},
              routes: [{backends: [{name: store, port: 80}]}]}]}}
---
";
const CERTIFICATE: &str = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c, namespace: shop}, spec: {secretName: tls}}";

fn verdicts(report: &Value) -> Vec<String> {
    let each = report["findings"].as_array().unwrap().iter();
    each.map(|it| format!("{} {}", it["severity"], it["reason"]).replace('"', "")).collect()
}

/// The plan for a commit that makes one replacement.
fn commit(base: &str, from: &str, to: &str) -> Value {
    assert!(base.contains(from), "{from}");
    Folder::with(&[("old/a.yaml", base.into()), ("new/a.yaml", base.replacen(from, to, 1))])
        .json("plan @new --base @old")
}

fn changes(plan: &Value, section: &str) -> Vec<String> {
    let each = plan["changes"].as_array().unwrap().iter().filter(|it| it["section"] == section);
    each.map(|it| format!("{} {}: {}", it["change"], it["title"], it["detail"]).replace('"', "")).collect()
}

#[test]
fn every_fault_of_a_listener_is_told_even_without_its_fleet() {
    let site = SITE.replace("{name: store, port: 80}", "{name: stroe, port: 80}, {name: store, port: 81}");
    let [secret, misspelt, port] =
        ["notEvaluated SecretNotFound", "notEvaluated BackendNotFound", "error BackendNotFound"];
    for (fleet, expected) in [
        (FLEET.into(), vec![port, secret, misspelt]),
        (FLEET.replace("*.shop", "*.other"), vec!["error NotAllowed", port, secret, misspelt]),
        (String::new(), vec![port, "notEvaluated FleetNotFound", secret, misspelt]),
    ] {
        let report = Folder::with(&[("a.yaml", fleet + &site)]).json("check @");
        assert_eq!(verdicts(&report), expected);
        assert!(report.to_string().contains("did you mean store?"));
    }
}

#[test]
fn a_secret_that_will_be_made_is_coming() {
    let object = |type_: &str, name: &str, spec: &str| {
        format!("{{apiVersion: {type_}, metadata: {{name: {name}, namespace: shop}}, spec: {{{spec}}}}}")
    };
    let external = |name, spec| object("external-secrets.io/v1, kind: ExternalSecret", name, spec);
    let sealed = |spec| object("bitnami.com/v1alpha1, kind: SealedSecret", "tls", spec);
    let empty = "{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: shop}, data: {tls.crt: ''}}";
    for (maker, expected) in [
        (CERTIFICATE.into(), None),
        (format!("{CERTIFICATE}\n---\n{empty}"), None),
        (format!("{empty}\n---\n{CERTIFICATE}"), None),
        (external("tls", "dataFrom: [{extract: {key: k}}]"), None),
        (external("e", "target: {name: tls}, data: [{secretKey: tls.crt}, {secretKey: tls.key}]"), None),
        (sealed("encryptedData: {tls.crt: a, tls.key: b}"), None),
        (sealed("encryptedData: {cert: a, tls.key: b}"), Some("error InvalidCertificateRef")),
        (external("tls", "target: {name: other}"), Some("notEvaluated SecretNotFound")),
        (external("tls", "target: {creationPolicy: Merge}"), Some("notEvaluated SecretNotFound")),
        (CERTIFICATE.replace("shop", "lab"), Some("notEvaluated SecretNotFound")),
    ] {
        let folder = Folder::with(&[("a.yaml", [FLEET, SITE, &maker].concat())]);
        assert_eq!(verdicts(&folder.json("check @")), Vec::from_iter(expected), "{maker}");
        assert_eq!(folder.run("check @ --strict").0, u8::from(expected.is_some()), "{maker}");
    }
}

#[test]
fn a_regression_fails_and_names_its_cause_among_other_changes() {
    let others = (0..50).map(|at| {
        format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: n{at}, labels: {{v: old}}}}}}\n")
    });
    let base = [FLEET, SITE, CERTIFICATE, "\n", &others.collect::<Vec<_>>().concat()].concat();
    for (base, from, to, cause) in [
        (
            &*base,
            "namespace: edge, name: envoy}",
            "name: envoy}",
            "removes spec.fleet.namespace of ListenerSet shop/site",
        ),
        (&base, "shop, labels: {tier: web}", "shop", "removes metadata.labels.tier of Namespace shop"),
        (&base, "{name: store, namespace", "{name: stor, namespace", "removes Service shop/store"),
        (&base, CERTIFICATE, "", "removes the Certificate for Secret shop/tls"),
        // Its Secret is elsewhere, so it was never known to be Ready.
        (
            &base.replace(CERTIFICATE, ""),
            "edge, name: envoy}",
            "edge, name: envy}",
            "changes spec.fleet.name of ListenerSet shop/site",
        ),
    ] {
        let head = base.replacen(from, to, 1).replace("v: old", "v: new");
        let folder = Folder::with(&[("old/a.yaml", base), ("new/a.yaml", &head)]);
        let report = folder.json("check @new --base @old");
        assert_eq!(report["findings"][0]["causedBy"]["change"], cause, "{report:#}");
        assert_eq!(
            ["check", "plan"].map(|it| folder.run(&format!("{it} @new --base @old")).0),
            [1, 1],
            "{cause}"
        );
    }
    assert_eq!(commit(&base, SITE, "")["summary"]["errors"], 0, "what is removed has not regressed");
    assert_eq!(
        commit(&base.replace(CERTIFICATE, ""), "secretName: tls", "secretName: new")["summary"]["errors"],
        0
    );
}

#[test]
fn plan_says_who_may_newly_claim_what() {
    let both = |change: &str, what: &str| {
        ["namespace shop", "namespaces with tier=web"]
            .map(|who| format!("{change} {who}: {what}, on EnvoyFleet edge/envoy"))
            .to_vec()
    };
    let of_lab = |what: &str| format!("added namespace lab: {what}, on EnvoyFleet edge/envoy");
    let ports = "ports: ['5000-5999']}";
    let second =
        |grant: &str| format!("{ports}, {{namespaceSelector: {{matchLabels: {{tier: web}}}}, {grant}}}");
    for (from, to, expected) in [
        ("5000-5999", "22', '4000-6000".into(), both("added", "ports 22, 4000-4999, 6000")),
        ("5000-5999", "5000-5499".into(), both("removed", "ports 5500-5999")),
        ("5000-5999", "5000-5499', '5500-5999".into(), Vec::new()),
        ("*.shop.test", "*.test".into(), both("added", "hostname *.test")),
        ("*.shop.test", "*.shop.test', 'a.shop.test".into(), Vec::new()),
        (ports, second(""), both("added", "any exact hostname")),
        ("tier: lab", "tier: web".into(), vec![of_lab("hostname *.shop.test"), of_lab("ports 5000-5999")]),
    ] {
        assert_eq!(changes(&commit(FLEET, from, &to), "claims"), expected, "{to}");
    }
    let apart = FLEET.replace(ports, &second("hostnames: [a.test]"));
    assert_eq!(
        changes(&commit(&apart, "[a.test]", "[a.test], ports: ['5000']"), "claims"),
        both("added", "hostname a.test on port 5000")
    );
    let widened = changes(&commit(FLEET, "{matchLabels: {tier: web}}", "{}"), "claims");
    assert!(
        widened.len() == 2 && widened.iter().all(|it| it.starts_with("added every namespace")),
        "{widened:?}"
    );
}

#[test]
fn plan_says_what_it_cannot_judge() {
    let plan = commit(SITE, "www.shop.test", "api.shop.test");
    let told = "added ListenerSet shop/site: this commit changes spec.listeners[0].hostname, but EnvoyFleet edge/envoy is not in the input";
    assert_eq!(changes(&plan, "unjudged"), [told]);
    assert_eq!(
        commit(SITE, "{backends", "{pathPrefix: /, backends")["changes"],
        json!([]),
        "a default is no change"
    );
}

#[test]
fn what_is_not_ours_is_counted() {
    let others = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}}
--- {apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: c}, spec: {controllerName: a.test/b}}
--- {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: g}, spec: {gatewayClassName: c}}
--- {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: r}, spec: {parentRefs: [{name: g}]}}
";
    let folder = Folder::with(&[("a.yaml", others.into()), ("b.yaml", case("transit.yaml"))]);
    assert_eq!(
        folder.json("check @")["skipped"],
        json!({ "Gateway": 1, "GatewayClass": 1, "HTTPRoute": 1, "Ingress": 1 })
    );
    assert!(folder.run("check @").1.contains("1 HTTPRoute, 1 Ingress"));
}

#[test]
fn plan_tells_the_ports_of_a_hand_made_rule_or_that_it_cannot() {
    let subnet = |name: &str, cidr: &str, rest: &str| {
        format!(
            "--- {{apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {{name: {name}}}, spec: {{vpc: v, cidrBlock: {cidr}{rest}}}}}\n"
        )
    };
    let acl = ", private: true, acls: [{direction: to-lport, priority: 1100, action: allow-related, match: 'ip4.dst == 10.0.1.0/24 && tcp.dst == 19'}]";
    let vpc = "{apiVersion: kubeovn.io/v1, kind: Vpc, metadata: {name: v}}\n";
    let base = [vpc, &subnet("a", "10.0.0.0/24", ""), &subnet("b", "10.0.1.0/24", acl)].concat();
    let line = |change: &str, ports: &str| {
        format!("{change} v/a (10.0.0.0/24): -> v/b (10.0.1.0/24) on TCP {ports}")
    };
    assert_eq!(
        changes(&commit(&base, "== 19", ">= 20"), "reach"),
        [line("added", "20-65535"), line("removed", "19")]
    );
    assert_eq!(
        changes(&commit(&base.replace("== 19", ">= 20"), ">= 20", ">= 80"), "reach"),
        [line("removed", "20-79")]
    );
    assert_eq!(changes(&commit(&base, "== 19", "== 19 || ct.est"), "unjudged").len(), 1);
}
